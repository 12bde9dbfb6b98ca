import json
import shutil

import pytest

import activeloc
from activeloc.benchmark import keys, report
from activeloc.core import sources
from tests.benchmark.support import Stepper, make_set, outcomes, untimed, write_room
from tests.support import ROOT


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_a_built_in_method_is_reused_until_the_looks_change(tmp_path):
    """A set of version 1 does not know its mesh's looks, so the keys alone must notice."""
    made = make_set(mesh := write_room(tmp_path / "mesh.glb", 0), 3)
    old = made.model_copy(update={"scenes": [made.scenes[0].model_copy(update={"looks": None})]})

    def run(episodes):
        return activeloc.run_benchmark(episodes, agents="random", out=tmp_path / "out", workers=1)

    first, again = run(old), run(old)
    assert "reused" not in str(first) and "reused 3 of 3 episodes" in str(again)
    assert "reused 3 of 3" in (tmp_path / "out/report.html").read_text()
    assert untimed(again) == untimed(first)
    write_room(mesh, 10)
    repainted = run(old)
    assert repainted.methods[0].reused == 0 and repainted.looks != first.looks
    assert untimed(repainted) != untimed(first)
    assert make_set(mesh, 3).fingerprint != made.fingerprint
    with pytest.raises(activeloc.ActiveLocError, match=r"textures.*draw new episodes"):
        run(made)


def test_keys_cover_the_package_policies_and_named_files(tmp_path, monkeypatch):
    package, seen = tmp_path / "package", set()
    policy = shutil.copytree(ROOT / "activeloc/assets/policies/ppo", tmp_path / "policy")
    (package / "assets").mkdir(parents=True)
    (tmp_path / "rirs/0").mkdir(parents=True)
    (tmp_path / "rirs/points.txt").write_text("0 1 1 1\n")
    monkeypatch.setattr(sources, "ASSETS", package / "assets")
    echo = {"backend": "precomputed", "folder": tmp_path / "rirs", "hrtf": tmp_path / "ears.sofa"}
    config = activeloc.EnvConfig(preset="grid", echo=echo)
    edited = ["package/a.py", "package/assets/a.npz", "ears.sofa", "rirs/0/0_0.wav"]
    for name in [*edited, "policy/config.json"]:
        for text in ("one", "other"):
            (tmp_path / name).write_text(text)
            seen.add((keys.software_key(), keys.options_key(config), keys.policy_key(policy)))
    assert len(seen) == 10


@pytest.mark.slow
def test_a_plug_in_resumes_only_if_interrupted_and_unchanged(episodes, tmp_path):
    weights, plug, out = tmp_path / "weights", tmp_path / "plug", tmp_path / "out"

    one, seeds = episodes.first(1), []

    class Learned(Stepper):
        def __init__(self):
            self.action = int(weights.read_text())

        def seed(self, number):
            seeds.append(number)
            if plug.exists() and len(seeds) > 50:  # Each episode is played under two stop rules.
                raise KeyboardInterrupt

        def act(self, observation):
            return self.action if self.played % 3 else 2  # It remembers earlier episodes.

    def run():
        return activeloc.run_benchmark(one, agents=Learned, out=out, workers=1, max_steps=2)

    def interrupt():
        plug.touch()
        seeds.clear()
        with pytest.raises(KeyboardInterrupt):
            run()
        plug.unlink()

    def paths(results):
        return [each.path for each in outcomes(results.methods[0])]

    weights.write_text("0")
    forward, finished = run(), files_in(out)
    interrupt()
    assert files_in(out) == finished
    resumed = run()
    assert resumed.methods[0].reused == 25 and "interrupted run" in str(resumed)
    assert untimed(resumed) == untimed(forward)
    weights.write_text("1")
    turning = run()
    assert turning.methods[0].reuse is None and paths(turning) != paths(forward)
    interrupt()
    weights.write_text("0")
    afresh = run()
    assert "reused nothing" in str(afresh) and paths(afresh) == paths(forward)


def test_older_files_stay_until_all_the_new_ones_are_whole(tmp_path, monkeypatch):
    results = activeloc.Results.load(ROOT / "tests/stored/v1/results")
    results.save(tmp_path)
    before = files_in(tmp_path)
    monkeypatch.setattr(report, "html_report", lambda *_: "\ud800")  # It cannot be written.
    with pytest.raises(UnicodeError):
        results.model_copy(update={"episode_set": "newer"}).save(tmp_path)
    assert files_in(tmp_path) == before and json.loads(before["results.json"])["methods"]
