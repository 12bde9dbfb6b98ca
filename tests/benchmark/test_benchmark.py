import csv
import html.parser
import json
import os
import shutil
import signal
import subprocess
import sys
import time

import pytest

import activeloc
from activeloc.benchmark import metrics
from activeloc.benchmark.episodes import _geometry_digest
from activeloc.benchmark.play import Outcome
from activeloc.benchmark.tasks import Episode
from tests.benchmark.support import untimed
from tests.support import Crasher, Spinner

HOSTILE = "=<script>x</script>_50%&$\\a\x1b[31m|"


@pytest.fixture(scope="module")
def local(episodes):
    return activeloc.run_benchmark(episodes, agents=["random", "turn-around"], workers=1)


@pytest.mark.parametrize("stride", [5, pytest.param(1, marks=pytest.mark.slow)])
def test_the_fixed_sets_have_not_moved(stride):
    hard, uniform = (activeloc.EpisodeSet.bundled(starts) for starts in ("hard", "random"))
    assert (hard.fingerprint, uniform.fingerprint) == ("6f21f2be5be27f19", "f03693957058a48b")
    assert [(scene.source, len(scene.starts)) for scene in hard.scenes] == [
        (f"home:{n}", 100) for n in range(1000, 1020)
    ]
    for scene in hard.scenes[::stride]:
        assert _geometry_digest(activeloc.load_scene(scene.source)) == scene.geometry
    assert hard.config == activeloc.EnvConfig(), "the set's task is the default task"


def test_a_set_moves_with_its_meshes_and_notices_changes(room_path, tmp_path):
    (tmp_path / "old").mkdir()
    made = activeloc.EpisodeSet.make(shutil.copy(room_path, tmp_path / "old"), 3, "random")
    made.save(tmp_path / "old/set.json")
    path = (tmp_path / "old").rename(tmp_path / "new") / "set.json"
    assert (
        activeloc.run_benchmark(path, agents="no-movement", workers=1).fingerprint
        == made.fingerprint
    )
    path.write_text(path.read_text().replace('"max_steps": 100', '"max_steps": 99'))
    with pytest.raises(activeloc.ActiveLocError, match="fingerprint"):
        activeloc.EpisodeSet.load(path)


def test_results_do_not_depend_on_the_workers(episodes, local):
    assert untimed(
        activeloc.run_benchmark(episodes, agents=["random", "turn-around"], workers=2)
    ) == untimed(local)


@pytest.mark.slow
def test_a_killed_run_resumes_to_the_same_table(episodes, local, tmp_path):
    episodes.save(tmp_path / "set.json")
    command = [
        sys.executable,
        "-m",
        "activeloc",
        "bench",
        "--scenes",
        "set.json",
        "--agent",
        "random",
        "turn-around",
        "--workers",
        "1",
    ]
    child, deadline = subprocess.Popen(command, cwd=tmp_path), time.monotonic() + 100
    while (
        not (finished := list(tmp_path.glob("results/blocks/*.json")))
        and time.monotonic() < deadline
    ):
        time.sleep(0.005)
    child.send_signal(signal.SIGKILL)
    child.wait()
    written = finished[0].stat().st_mtime_ns
    assert not (tmp_path / "results/results.json").exists()
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert (
        untimed(activeloc.Results.load(tmp_path / "results")) == untimed(local)
        and finished[0].stat().st_mtime_ns == written
    )
    assert sum(row["reused"] for row in activeloc.Results.load(tmp_path / "results").summary) >= 25


@pytest.mark.slow
def test_a_two_node_ray_cluster_gives_the_local_results(
    isolated_network, episodes, local, monkeypatch
):
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "object_store_memory": 10**8, "node_ip_address": "127.0.0.1"}
    cluster = Cluster(True, head_node_args=node | {"include_dashboard": False})
    try:
        cluster.add_node(**node)
        spread = activeloc.run_benchmark(
            episodes, agents=["random", "turn-around"], ray=cluster.address
        )
    finally:
        cluster.shutdown()
    assert untimed(spread) == untimed(local)


def test_a_plug_in_that_raises_fails_alone_and_names_stay_text(episodes, tmp_path):
    results = activeloc.run_benchmark(
        episodes, agents={HOSTILE: Crasher, "spin": Spinner}, episodes=4, out=tmp_path, workers=1
    )
    crashed, spun = results.summary
    assert (
        crashed["failures"] >= 2
        and spun["failures"] == 0
        and "boom" in next(iter(results.failures.values()))[0]
    )
    tags = []
    parser = type(
        "Tags", (html.parser.HTMLParser,), {"handle_starttag": lambda _, *tag: tags.append(tag)}
    )()
    parser.feed(report := (tmp_path / "report.html").read_text())
    scripts = [dict(attributes).get("type") for name, attributes in tags if name == "script"]
    assert scripts == ["application/json", None], "the viewer's data and code, and no user's"
    assert "&lt;b&gt;boom" in report and HOSTILE not in report
    assert ", in act" in report, "the traceback"
    assert all(
        dict(attributes)["src"].startswith("data:") for name, attributes in tags if name == "img"
    )
    assert r"\_50\%\&\$\textbackslash{}a" in (
        tmp_path / "table.tex"
    ).read_text() and "\x1b" not in str(results)
    with (tmp_path / "episodes.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 16 and rows[0]["agent"] == "'" + HOSTILE
    document = json.loads((tmp_path / "results.json").read_text())
    assert (
        document["fingerprint"] == episodes.fingerprint
        and document["summary"][0]["agent"] == HOSTILE
    )
    assert not [name for name in os.listdir(tmp_path) if name.startswith(".")]


def test_metrics_by_hand():
    def episode(steps, metres, stopped=True):
        outcome = Outcome(
            success=metres <= 0.05,
            steps=steps,
            position_error=metres,
            rotation_error=1,
            stopped=stopped,
        )
        return Episode(index=0, own=outcome, default=outcome)

    row = metrics.summarize(
        [[episode(4, 0.01), episode(30, 0.03)], [episode(6, 0.3), episode(100, 0.04, False)]]
    )
    assert row["accuracy"]["mean"] == 0.75
    assert [figure["mean"] for figure in row["accuracy_within"].values()] == [0.25, 0.25, 0.5]
    assert [figure["mean"] for figure in row["accuracy_at"].values()] == [0.25, 0.75, 0.75, 1, 0.75]
    assert (row["steps_successful"], row["steps_all"], row["false_stops"]) == (134 / 3, 35, 0.25)
    assert (row["stop_precision"], row["median_position_error"]) == pytest.approx((2 / 3, 0.035))


def test_an_agents_seed_tells_nothing_of_its_start(episodes):
    seeds = []

    class Listener(Spinner):
        def seed(self, number):
            seeds.append(number)

    scene = episodes.scenes[1]
    for starts in (scene.starts, scene.starts[::-1]):
        other = episodes.model_copy(
            update={"scenes": [scene.model_copy(update={"starts": starts})]}
        )
        activeloc.run_benchmark(other, agents=Listener, workers=1, max_steps=1)
    assert seeds[:27] == seeds[27:] and len(set(seeds)) > 20
