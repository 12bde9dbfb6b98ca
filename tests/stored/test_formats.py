"""What a released version stored opens in this one.

`v1/` was written by commit ffc4857, and must never be written again. `expected.json` has what that
commit made of its own files.
"""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import activeloc
from tests.support import ROOT, require_resnet

V1 = Path(__file__).parent / "v1"
EXPECTED = json.loads((V1 / "expected.json").read_text())


@pytest.fixture(scope="module")
def query():
    with np.load(V1 / "query.npz") as arrays:
        readings = (arrays[name] for name in ("rgb", "depth", "echo"))
        return activeloc.Frame(activeloc.Camera.centred(160, 120), *readings)


def test_every_format_has_a_fixture():
    declared = {
        name
        for path in ROOT.glob("activeloc/**/*.py")
        for name in re.findall(r'FORMAT = \("([\w-]+)"', path.read_text())
    }
    stored = {json.loads(path.read_text()).get("format") for path in V1.parent.rglob("*.json")}
    ours_alone = {"activeloc-verdict", "activeloc-view-embedding"}
    assert len(declared) >= 15 and declared - stored == ours_alone


def test_a_map_tracks(query):
    prior = activeloc.PriorMap.load(V1.parent / "map-v1")
    fix = activeloc.Tracker(prior).update(query)
    with np.load(V1 / "query.npz") as arrays:
        assert activeloc.pose_error(fix.pose, arrays["pose"])[0] < 0.02
    assert prior.briefing.uncertainty.shape[1] == 4 and {"camera_map", "belief"} <= {
        *fix.observation
    }


@pytest.mark.parametrize("folder", ["forest", "refinement", "dsac", "features", "audiovisual"])
def test_localizers_answer_as_they_did(query, folder):
    if folder in ("dsac", "audiovisual"):
        require_resnet()
    localizer = activeloc.make_localizer(EXPECTED[folder]["localizer"])
    localizer.load(V1 / folder)
    estimate = localizer.localize(query, np.random.default_rng(0))
    distance, angle = activeloc.pose_error(estimate.pose, np.array(EXPECTED[folder]["pose"]))
    assert distance < 0.02 and angle < 1


def test_a_scene_model_keeps_its_floor_plan():
    model = activeloc.SceneModel.load(V1 / "model")
    assert {"faces": len(model.mesh.faces), "area_m2": model.ranges.plan.area_m2} == EXPECTED[
        "model"
    ]


def test_an_episode_set_runs():
    results = activeloc.run_benchmark(V1 / "episodes.json", agents="no-movement", workers=1)
    assert results.fingerprint == EXPECTED["episodes"]["fingerprint"] and not results.failures


def test_an_episode_set_keeps_its_fingerprint_when_saved_again(tmp_path):
    activeloc.EpisodeSet.load(V1 / "episodes.json").save(tmp_path / "set.json")
    again = activeloc.EpisodeSet.load(tmp_path / "set.json")
    assert again.fingerprint == EXPECTED["episodes"]["fingerprint"]


def test_results_keep_their_figures_and_report(tmp_path):
    results = activeloc.Results.load(V1 / "results")
    stored = json.loads((V1 / "results/results.json").read_text())["summary"]
    for now, then in zip(results.summary, stored, strict=True):
        assert now["accuracy"]["mean"] == then["accuracy"]["mean"]
        for figure in ("agent", "episodes", "steps_all", "false_stops", "median_position_error"):
            assert now[figure] == then[figure]
    assert "Verdict: version 1" in results.caption
    newer = results.methods[0].model_copy(update={"verdict": 2})
    with pytest.raises(activeloc.ActiveLocError, match="versions of the verdict"):
        activeloc.Results(**dict(results) | {"methods": [*results.methods, newer]})
    results.save(tmp_path)
    assert "turn-around" in (tmp_path / "report.html").read_text()


def test_a_policy_acts_as_it_did(env):
    pytest.importorskip("torch")
    agent = activeloc.make_agent(V1 / "policy-run")
    agent.reset(env.unwrapped.briefing)
    chances = agent.probabilities({"camera_uncertainty": np.array([0.5, -1], np.float32)})
    np.testing.assert_allclose(chances, EXPECTED["policy"]["probabilities"], atol=1e-5)


def test_a_training_checkpoint_has_its_moments():
    pytest.importorskip("torch")
    from activeloc.training.checkpoint import Checkpoint

    checkpoint = Checkpoint.load(V1 / "policy-run/checkpoint")
    assert (checkpoint.steps, checkpoint.config.minibatch) == (64, 32)
    assert len(checkpoint.moments) == 3 * len(checkpoint.weights)


def test_an_audio_visual_run_its_network_and_its_checkpoint(tmp_path):
    pytest.importorskip("torch")
    from activeloc.audiovisual import loop, objectives, sizes, training, weights
    from activeloc.core.tensors import on_device

    config, evidence = (
        training.stored_config(V1 / "av-run"),
        np.random.default_rng(0).normal(size=(256, 15)),
    )
    assert (config.seed, config.echoes) == (3, 128)
    resumed = weights.new_network("pose-gate", sizes.SIZES["small"], config.echo, seed=1)
    loop.train(
        resumed,
        objectives.gate_objective(resumed, evidence, evidence[:, :4]),
        [sizes.Phase(20, 3e-3, 64)],  # The checkpoint is of the last epoch.
        "Resuming",
        checkpoint=shutil.copytree(V1 / "av-checkpoint", tmp_path / "checkpoint"),
    )
    for gate in (weights.load_network(V1 / "av-run", "pose-gate"), resumed):
        choices = gate(on_device(evidence[:12])).argmax(dim=1)
        assert choices.tolist() == EXPECTED["av-network"]["choices"]


def test_an_episode_set_keeps_the_frame_of_a_mesh_that_is_now_levelled():
    assert activeloc.load_scene(V1 / "tilted.ply").world_from_file[2, 2] < 0.9999
    results = activeloc.run_benchmark(V1 / "tilted.json", agents="no-movement", workers=1)
    assert not results.failures and results.summary[0]["episodes"] == 3


def test_key_frames_and_views_open():
    from activeloc.mapping.key_frames import KeyFrames

    pose, kept = activeloc.level_pose(1, 2, 1, 0), KeyFrames.load(V1.parent / "key-frames-v1")
    assert (kept.poses[0] == pose).all() and (kept[0].depth == 1.5).all()
    np.testing.assert_allclose(kept[0].rgb[8, 8], (200, 100, 50), atol=3)
    views = pytest.importorskip("activeloc.audiovisual.views").Views.load(V1.parent / "views-v1")
    assert (views.poses[0] == pose).all() and (views.image == (200, 100, 50)).all()
    assert views.camera == kept[0].camera
