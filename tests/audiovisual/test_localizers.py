import dataclasses
import functools
import shutil

import gymnasium as gym
import numpy as np
import pytest
from typer.testing import CliRunner

import activeloc
from activeloc.cli.main import app
from activeloc.localizers.matching import RootSift
from tests.support import python

pytest.importorskip("torch")

from activeloc.audio.config import EchoConfig
from activeloc.audiovisual.datasets import scattered_poses, world_of
from activeloc.audiovisual.sizes import SIZES
from activeloc.audiovisual.trials import Setup, Split
from activeloc.audiovisual.views import Views
from activeloc.audiovisual.weights import SHIPPED, network_checksum, new_network, save_network
from activeloc.envs.preparation import prepare_scene
from activeloc.geometry.planar import Pose2D
from activeloc.geometry.poses import planar_pose
from activeloc.geometry.raycast import cast_rays
from activeloc.localizers.evaluation import query_errors
from activeloc.localizers.registry import copy_of
from activeloc.mapping.acoustics import model_ears

UNSEEN_HOME = "home:15"
QUICK = {"simulation": 0.2, "epoch_share": 0.1}


class CountingMatcher(RootSift):
    matched = 0

    def match(self, first, second):
        CountingMatcher.matched += 1
        return super().match(first, second)


@pytest.fixture(scope="module")
def unseen():
    return world_of(UNSEEN_HOME)


@pytest.fixture(scope="module")
def split(unseen):
    return Split.of_grid(unseen)


@pytest.fixture(scope="module")
def prior():
    """Of a quarter of the usual poses."""
    factory = functools.partial(activeloc.make_localizer, "echo-odometry", simulation=0.25)
    config = activeloc.EnvConfig(observations=("odometry",))
    return prepare_scene(UNSEEN_HOME, config, factory).prior_map


def gap_m(fix, pose):
    return np.inf if fix.pose is None else activeloc.pose_error(fix.pose, pose)[0]


def heard_at(world, poses, **setup):
    return [activeloc.Frame(echo=echo) for echo in Setup(**setup).heard(world, poses)]


@pytest.fixture(scope="module")
def gated(split):
    localizer = activeloc.make_localizer("av-retrieval", simulation=0)
    localizer.fit(split.mapping.frames(), split.mapping.poses)
    return localizer


def test_the_shipped_weights_are_small():
    assert 0 < sum(path.stat().st_size for path in SHIPPED.rglob("*")) < 15e6


@pytest.mark.parametrize(
    "name", ["echo-odometry", "posenet", "av-regression", "av-retrieval", "echo+sequential"]
)
def test_follow_the_protocol(name):
    activeloc.check_localizer(functools.partial(activeloc.make_localizer, name, **QUICK))


def test_the_echo_localizes_in_the_dark_in_an_unseen_home(split, gated):
    dark = split.queries[split.is_dark]
    errors, _ = query_errors(gated, dark.frames(), dark.poses)
    by_chance = np.linalg.norm(dark.positions[:, None] - split.mapping.positions, axis=2)
    assert np.mean(errors[:, 0] < 1) > 3 * np.mean(by_chance < 1)


def test_one_echo_finds_the_place_whatever_the_tracers_seed_or_the_acoustics(unseen, prior):
    poses, tracker = scattered_poses(unseen, 120), activeloc.Tracker(prior)

    def share_within_1_m(frames):
        return np.mean(
            np.less(list(map(gap_m, map(tracker.update, frames), poses, strict=True)), 1)
        )

    usual = share_within_1_m(heard_at(unseen, poses))
    assert usual > 0.33  # A guess gets under 0.1.
    assert share_within_1_m(heard_at(unseen, poses, acoustics=1)) > usual / 2
    # The world's own sensor has the tracer's seed of mapping, and so would gain from any leak.
    as_mapped = [activeloc.Frame(echo=unseen.sensors.ears.record(each, seed=1)) for each in poses]
    interval = 1.96 * np.sqrt(usual * (1 - usual) / len(poses))
    assert share_within_1_m(as_mapped) == pytest.approx(usual, abs=interval)


def test_rooms_that_were_not_mapped_are_closed_by_their_walls_and_not_their_furniture(
    unseen, prior
):
    poses = scattered_poses(unseen, 1000)
    gaps = np.linalg.norm(poses[:, None, :3, 3] - unseen.mapping_poses[:, :3, 3], axis=2)
    far = poses[gaps.min(axis=1) > 2]
    closed, true = (
        cast_rays(scene.bvh, far[:, :3, 3] + (0, 0, 1.2), far[:, :3, 2], 20)[0]
        for scene in (model_ears(prior.model, EchoConfig()).scene, unseen.scene)
    )
    assert np.mean(np.abs(closed - true) < 0.08) > 0.76  # The plan's bare outline gives 0.71.


def test_the_likelihood_is_high_at_the_true_pose(unseen, prior):
    poses = scattered_poses(unseen, 40)
    planar = list(map(planar_pose, poses))
    frames, likelihood = heard_at(unseen, poses), prior.localizer.log_likelihood
    table = np.array([likelihood(frame, planar) for frame in frames])
    assert np.median(table.diagonal()) > 3 > 0 > np.median(table)
    assert likelihood(frames[0], [(1e3, 0, 0)]) == pytest.approx(np.log(0.03))
    assert not likelihood(activeloc.Frame(echo=0 * frames[0].echo), planar).any()
    with pytest.raises(activeloc.ActiveLocError, match="x, y and yaw"):
        likelihood(frames[0], poses)


def test_further_echoes_make_allowance_for_rooms_that_were_not_mapped(unseen, prior):
    poses, localizer = scattered_poses(unseen, 200), copy_of(prior.localizer)
    gaps = np.linalg.norm(poses[:, None, :2, 3] - unseen.mapping_poses[:, :2, 3], axis=2).min(1)
    planar, (frame,) = list(map(planar_pose, poses)), heard_at(unseen, poses[:1])
    first = localizer.log_likelihood(frame, planar)
    localizer.localize(frame, np.random.default_rng(0))
    gains = localizer.log_likelihood(frame, planar) - first
    assert gains[gaps < 0.7].max() == 0 and np.median(gains[gaps > 2.3]) > 1
    localizer.reset()
    np.testing.assert_equal(localizer.log_likelihood(frame, planar), first)


def test_odometry_joins_echoes_and_a_tracker_says_why_one_is_useless(unseen, prior):
    tracker, first, last = activeloc.Tracker(prior), [], []
    for start in scattered_poses(unseen, 20):
        turns = [Pose2D(*planar_pose(start)).moved(turn=0.7 * step) for step in range(6)]
        poses = np.array([unseen.pose_at(each) for each in turns])
        tracker.reset()
        frames = heard_at(unseen, poses, acoustics=2)
        fixes = [tracker.update(each.with_odometry((0, 0, 0.7))) for each in frames]
        first.append(gap_m(fixes[0], poses[0]))
        last.append(gap_m(fixes[-1], poses[-1]))
    assert np.mean(np.less(last, 0.5)) > np.mean(np.less(first, 0.5))
    tracker.reset()
    mono = tracker.update(activeloc.Frame(echo=frames[0].echo[[0, 0]]))
    assert mono.pose is None and mono.reasons.keys() == {"no_estimate", "echo_mono"}


def test_with_weights_that_have_no_matcher_echo_retrieves(split, tmp_path):
    for name in ("echo-descriptor", "echo-relative"):
        save_network(tmp_path, name, new_network(name, SIZES["small"], EchoConfig()))
    few, loaded = split.mapping[:8], activeloc.make_localizer("echo")
    localizer = activeloc.make_localizer("echo", weights=tmp_path, simulation=0.01)
    localizer.fit(few.frames(), few.poses)
    localizer.save(tmp_path / "saved")
    loaded.load(tmp_path / "saved")
    answers = [each.localize(few.frames()[0], None).pose for each in (localizer, loaded)]
    np.testing.assert_allclose(*answers)


def test_the_gated_echo_is_matched_unless_the_gate_is_an_earlier_one(split, tmp_path):
    earlier = dataclasses.replace(SIZES["standard"], cross_checks=False)
    shutil.copytree(SHIPPED, tmp_path, dirs_exist_ok=True)
    for name in ("echo-matcher", "place-gate"):
        save_network(tmp_path, name, new_network(name, earlier, EchoConfig()))
    few = split.mapping[:4]
    for weights in (SHIPPED, tmp_path):
        localizer = activeloc.make_localizer("av-retrieval", weights=weights, simulation=0.05)
        localizer.fit(few.frames(), few.poses)
        assert localizer.hear(few.echo[0]).has_matched == (weights == SHIPPED)
        assert gap_m(localizer.localize(few.frames()[0], None), few.poses[0]) < 1.5


def test_saved_views_fine_tune_the_networks_that_hear(split, tmp_path):
    views = split.mapping[:120].replace(image=None, depth=None)
    views.save(tmp_path / "views")
    np.testing.assert_equal(Views.load(tmp_path / "views").columns, views.columns)
    options = ["--recording", tmp_path / "views", "--out", tmp_path / "run"]
    result = CliRunner().invoke(app, ["av", "train", *map(str, options)], catch_exceptions=False)
    assert "Validation" in result.output and (tmp_path / "run/curves.png").exists()
    for name, is_tuned in (("echo-descriptor", True), ("echo-matcher", False), ("gem", False)):
        checksums = {network_checksum(folder, name) for folder in (SHIPPED, tmp_path / "run")}
        assert len(checksums) == 1 + is_tuned


def test_bad_recordings_give_an_error_or_no_estimate(split, gated):
    frame, rng = split.queries[:1].frames()[0], np.random.default_rng(0)
    pose, scene = split.queries.poses[0], activeloc.load_scene(UNSEEN_HOME)

    def localize(echo):
        return gated.localize(dataclasses.replace(frame, echo=echo), rng)

    def at_rate(rate, **options):
        return activeloc.make_echo_sensor(scene, sample_rate=rate, **options).record(pose)

    np.testing.assert_allclose(
        localize(frame.echo / 512).pose, localize(frame.echo).pose, atol=1e-4
    )
    for wrong in (None, frame.echo[:1], frame.echo.T, frame.echo[:, :2000], at_rate(16_000)):
        with pytest.raises(activeloc.ActiveLocError, match="two channels of 60 ms at 44100 Hz"):
            localize(wrong)
    for useless in (0 * frame.echo, np.nan * frame.echo, rng.normal(size=(2, 2646))):
        assert localize(useless) is None
    with pytest.raises(activeloc.ActiveLocError, match="frame 0 is silent"):
        activeloc.make_localizer("echo").fit(
            [dataclasses.replace(frame, echo=0 * frame.echo)], [pose]
        )


def test_the_matcher_is_pluggable_and_a_saved_file_does_not_import_it(split, tmp_path):
    name, few = f"{__name__}:CountingMatcher", split.mapping[:8]
    localizer = activeloc.make_localizer("av-retrieval", simulation=0, matcher=name)
    localizer.fit(few.frames(), few.poses)
    assert localizer.localize(few.frames()[0], np.random.default_rng(0))
    assert type(localizer._matcher).matched == 1
    localizer.save(tmp_path)
    with pytest.raises(activeloc.ActiveLocError, match="CountingMatcher"):
        activeloc.make_localizer("av-retrieval").load(tmp_path)


@pytest.mark.slow
def test_in_the_env_a_regressor_learns_the_room_without_depth(room_path):
    factory = functools.partial(
        activeloc.make_localizer, "av-regression", simulation=2, epoch_share=0.6
    )
    options = {"observations": ("collided",), "start_draws": 1}
    env = gym.make("ActiveLoc-v0", scene=room_path, localizer=factory, **options)
    infos = [env.reset(seed=seed)[1] for seed in range(150)]
    assert np.median([info["position_error"] for info in infos]) < 0.7  # A guess is 1.3 m off,
    assert np.median([info["rotation_error"] for info in infos]) < 30  # and 90°.


@pytest.mark.slow
def test_training_and_every_table_from_the_command_line(room_path, tmp_path):
    rooms = f'["{room_path}"]'
    settings = {
        "scenes": rooms,
        "image_scenes": rooms,
        "gate_scenes": rooms,
        "echoes": 128,
        "images": 96,
        "epoch_share": 0.02,
    }
    script = (
        "import sys; from activeloc.cli.main import app\n"
        "for line in sys.argv[1:]: app(['av', *line.split('|')], standalone_mode=False)"
    )
    tables = "depth|--picture|depth.png", "relative", "places", "absolute|--localizer|echo", "noise"
    result = python(
        "-c",
        script,
        "train|" + "|".join(f"--set|{name}={value}" for name, value in settings.items()),
        *(f"{table}|--scenes|{room_path}|--weights|runs/audiovisual" for table in tables),
        cwd=tmp_path,
    )
    for row in ("EchoNet, shared decoder", "Attention fusion", "NetVLAD", "| echo ", "No noise"):
        assert row in result.stdout, result.stderr
    assert "nan" not in result.stdout and (tmp_path / "depth.png").exists()
    again = python("-m", "activeloc", "av", "train", "--set", "seed=1", cwd=tmp_path)
    assert again.returncode == 1 and "other options" in again.stderr
