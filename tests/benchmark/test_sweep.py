import csv

import pytest
from PIL import Image

import activeloc
from activeloc.benchmark.episodes import BUNDLED, _geometry_digest
from activeloc.benchmark.sweep import run_sweep
from activeloc.sim.conditions import Census, Conditions, Wanted
from tests.benchmark.support import outcomes
from tests.support import python


@pytest.mark.slow
def test_a_sweep_plays_the_same_episodes_under_each_strength(room_path, episodes, tmp_path):
    run = {"agents": "no-movement", "episodes": 20, "first_scenes": 1, "workers": 1}
    sweep = run_sweep(episodes, ["light", "motion"], [2], out=tmp_path, **run)
    plain = activeloc.run_benchmark(episodes, **run)
    errors = {
        (condition, strength): [each.position_error for each in outcomes(results.methods[0])]
        for condition, runs in sweep.runs.items()
        for strength, results in runs.items()
    }
    expected = [each.position_error for each in outcomes(plain.methods[0])]
    assert errors["light", 0] == errors["motion", 2] == expected != errors["light", 2]
    rows = list(csv.DictReader((tmp_path / "sweep.csv").read_text().splitlines()))
    assert [(row["condition"], float(row["strength"])) for row in rows] == list(errors)
    assert float(rows[0]["accuracy"]) == plain.summary[0]["accuracy"]["mean"]
    assert Image.open(tmp_path / "sweep.png").width > 500
    assert "Conditions: light 2." in str(activeloc.Results.load(tmp_path / "light-2"))


def test_every_table_names_the_plan(episodes, tmp_path):
    run = {"agents": "no-movement", "episodes": 1, "first_scenes": 1, "workers": 1}
    results = activeloc.run_benchmark(episodes, out=tmp_path, floor_plan="walls", **run)
    assert "| walls" in str(results)
    for name in ("episodes.csv", "table.tex", "report.html"):
        assert "walls" in (tmp_path / name).read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--sweep", "--condition", "lihgt"], "Did you mean 'light'"),
        (["--sweep", "--strength", "1", "5"], "cannot be 5"),
        (["--condition", "light"], "need --sweep"),
        (["--scenes", "test-real-v2"], "Did you mean 'test-real-v1'"),
    ],
)
def test_a_bad_sweep_or_set_is_named(arguments, message, tmp_path):
    result = python("-m", "activeloc", "bench", *arguments, cwd=tmp_path)
    assert result.returncode and message in result.stderr


@pytest.mark.parametrize(
    ("name", "fingerprint", "scenes", "task"),
    [
        ("test-lounge-v1", "31470dd5deaf4b3b", 20, ("ideal", "exact", 100)),
        ("test-real-v1", "5253b4e23df20a54", 20, ("real", "walls", 100)),
        pytest.param(
            "test-large-v1", "2f4721dac78deb08", 5, ("real", "walls", 300), marks=pytest.mark.slow
        ),
    ],
)
def test_the_newer_sets_have_not_moved(name, fingerprint, scenes, task):
    stored = activeloc.EpisodeSet.bundled(name)
    config, first = stored.config, stored.scenes[0]
    assert name in BUNDLED and (stored.name, stored.fingerprint) == (name, fingerprint)
    assert [len(scene.starts) for scene in stored.scenes] == [100] * scenes
    assert (str(config.conditions), config.floor_plan, config.max_steps) == task
    assert _geometry_digest(activeloc.load_scene(first.source)) == first.geometry


def test_a_seed_still_draws_the_conditions_that_the_sets_were_frozen_with():
    real = Wanted(activeloc.EnvConfig(conditions="real").conditions)
    drawn = Conditions.draw(real, 1, Census(25, 50.0))
    assert (drawn.light.seed, drawn.furniture.seed, drawn.people.count) == (
        1121323794,
        1821912379,
        2,
    )
    assert (drawn.mount.pitch_deg, drawn.depth.scale) == pytest.approx((-0.9869877, 1.0078928))
