import csv
import json
import pickle
import shutil

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import activeloc
from activeloc.benchmark import causes
from activeloc.benchmark.play import Outcome
from activeloc.cli.main import app
from tests.support import ROOT, FirstPose, python


class Witness:
    """Moves at random, stops by itself, and writes down what it saw."""

    observations, stop = ("depth", "odometry", "belief"), "agent"

    def __init__(self, log):
        self.log, self.rng = log, np.random.default_rng(0)

    def reset(self, briefing):
        self.steps, self.can_stop = 0, briefing.config.stop == "agent"

    def act(self, observation):
        self.steps += 1
        move = self.rng.uniform(-1.5, 1.5, 2).astype(np.float32)
        if not self.can_stop:  # Its second run, under the benchmark's own rule.
            return move
        with self.log.open("a") as file:
            print(json.dumps(sum(float(each.sum()) for each in observation.values())), file=file)
        return np.append(move, self.steps - 4.5)


@pytest.fixture(scope="module")
def run(episodes, tmp_path_factory):
    out = tmp_path_factory.mktemp("results")
    log = out / "seen.txt"
    localizers, agents = {"ours": "sequential", "mine": FirstPose}, {"it": lambda: Witness(log)}
    options = {"conditions": {"light": 1, "people": 2, "motion": 1}, "actions": "continuous"}
    results = activeloc.run_benchmark(
        episodes.first(1), localizers, agents, 2, out, workers=1, **options
    )
    return results, out, np.reshape([*map(json.loads, log.read_text().splitlines())], (4, 5))


def test_each_row_gives_what_its_agent_saw(run):
    results, out, seen = run
    rows = list(csv.DictReader((out / "episodes.csv").read_text().splitlines()))
    for number, row in enumerate(rows):
        steps = list(activeloc.replay(results, number))
        assert len(steps) == int(row["steps"]) + 1 == 5 and steps[0].action is None
        sums = [sum(float(each.sum()) for each in step.observation.values()) for step in steps]
        assert sums == seen[number].tolist()
        assert steps[-1].info["position_error"] == float(row["position_error"])
        assert steps[-1].fix.localized == steps[-1].info["localized"]
    for row in rows[2:]:  # Its one answer is wrong wherever it stops.
        is_near = float(row["position_error"]) <= 0.5 and float(row["rotation_error"]) <= 15
        assert row["cause"] == (causes.NEAR_MISS if is_near else causes.LOOK_ALIKE)
    assert results == activeloc.Results.load(out) == pickle.loads(pickle.dumps(results))


def test_the_command_replays_in_another_process(run, tmp_path):
    result = python("-m", "activeloc", "replay", run[1], 1, "--out", tmp_path / "episode.gif")
    assert "Step 4: error" in result.stdout, result.stderr
    assert Image.open(tmp_path / "episode.gif").n_frames == 5


def test_what_cannot_be_replayed_says_why(run, tmp_path):
    _, out, _ = run
    old = next((ROOT / "tests/stored/v1").rglob("results.json")).parent
    for folder, row, message in (
        (out, 4, "rows 0 to 3"),
        (out, -1, "rows 0 to 3"),
        (out, 2, "Give it again"),
        (old, 0, "no actions to replay"),
    ):
        with pytest.raises(activeloc.ActiveLocError, match=message):
            activeloc.replay(folder, row)
    assert len(list(activeloc.replay(out, 2, FirstPose))) == 5
    with pytest.raises(activeloc.ActiveLocError, match="no longer matches at step 0"):
        list(activeloc.replay(out, 0, FirstPose))
    shutil.copy(out / "results.json", tmp_path)
    with pytest.raises(activeloc.ActiveLocError, match=r"episodes\.json"):
        activeloc.replay(tmp_path, 0)


def test_compare_pairs_methods_and_refuses_another_task(run, tmp_path):
    results, out, _ = run
    ours, mine = results.methods
    renamed = ours.model_copy(update={"localizer": "mine"})
    results.model_copy(update={"methods": [renamed]}).save(tmp_path / "better")
    table = CliRunner().invoke(app, ["compare", str(out), str(tmp_path / "better")]).output
    cells = [each.strip() for each in table.splitlines()[2].split("|")]
    gain = 100 * (ours.summary["accuracy"]["mean"] - mine.summary["accuracy"]["mean"])
    assert cells[1:4] == ["mine + it", "mine + it", "2"] and cells[4].startswith(f"{gain:.1f} [")
    assert gain > 0
    results.model_copy(update={"config": results.config | {"light": 0.5}}).save(tmp_path / "dim")
    error = CliRunner().invoke(app, ["compare", str(out), str(tmp_path / "dim")]).exception
    assert "differ in light" in str(error)


WALK, STANDING = [(step / 5, 0) for step in range(40)], [(0, 0)] + [(1, 1)] * 39


@pytest.mark.parametrize(
    ("facts", "cause"),
    [
        ({"success": True, "stopped": True}, None),
        ({"success": True, "path": STANDING}, causes.UNACCEPTED),
        ({"right_estimates": 2, "path": WALK}, causes.UNACCEPTED),
        ({"right_estimates": 2, "path": STANDING}, causes.STUCK),
        ({"path": WALK}, causes.UNMAPPED),
        ({"stopped": True, "position_error": 0.07, "rotation_error": 1}, causes.NEAR_MISS),
        ({"stopped": True, "position_error": 0.07, "rotation_error": 179}, causes.LOOK_ALIKE),
        ({"failure": "boom"}, causes.PLUGIN),
    ],
)
def test_causes(facts, cause):
    assert causes.cause_of(Outcome(**facts)) == cause
