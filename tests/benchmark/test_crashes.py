import ctypes
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

import activeloc
from tests.benchmark.support import Stepper, outcomes
from tests.support import ROOT, FirstPose, python


def hold_the_gil():
    return sum(range(10**15))


@pytest.mark.slow
def test_an_agent_that_exits_crashes_or_hangs_fails_that_episode_alone(episodes, tmp_path):
    def agent(fault):
        class Faulty(Stepper):
            def act(self, observation):
                if self.played == 3:  # Each episode is played under two stop rules.
                    fault()
                return 1

        return Faulty

    faults = {
        "SystemExit": sys.exit,
        "status 0": lambda: os._exit(0),
        "signal 11": lambda: ctypes.string_at(0),
        "time limit": hold_the_gil,
    }
    agents = {name: agent(fault) for name, fault in faults.items()} | {"sound": Stepper}
    activeloc.run_benchmark(
        episodes.first(1), agents=agents, episodes=3, out=tmp_path, workers=1, timeout=1
    )
    *faulty, sound = activeloc.Results.load(tmp_path).methods
    assert not sound.failed
    for method in faulty:
        before, broken, after = outcomes(method)
        assert method.agent in broken.failure and " in act" in broken.traceback
        assert [before.path, after.path] == [each.path for each in outcomes(sound)[::2]]


@pytest.mark.slow
def test_an_agent_that_always_hangs_is_given_up(episodes):
    class Stuck(Stepper):
        def act(self, observation):
            time.sleep(1000)

    results = activeloc.run_benchmark(episodes.first(1), agents=Stuck, episodes=25, timeout=0.1)
    (reasons,) = results.failures.values()
    assert [text.startswith("Not played") for text in reasons] == [False] * 3 + [True] * 22


def test_a_localizer_that_dies_fails_alone_and_fitting_may_be_slow(episodes):
    class Dies(FirstPose):
        def fit(self, frames, poses, model=None):
            os.abort()

    class Slow(FirstPose):
        def fit(self, frames, poses, model=None):
            time.sleep(1.5)
            super().fit(frames, poses)

    results = activeloc.run_benchmark(
        episodes.first(1),
        {"dies": Dies, "exits": sys.exit, "slow": Slow},
        "random",
        2,
        workers=1,
        timeout=1,
    )
    assert [row["failures"] for row in results.summary] == [2, 2, 0]
    assert " in fit" in results.methods[0].failed[0].traceback


def test_the_command_reports_a_module_that_exits(episodes, tmp_path):
    episodes.first(1).save(tmp_path / "set.json")
    (tmp_path / "mine.py").write_text("raise SystemExit(0)")
    command = "-m activeloc bench --scenes set.json --agent mine:Agent random --episodes 2"
    result = python(*command.split(), "--workers", 1, cwd=tmp_path)
    assert result.returncode == 1 and "mine:Agent failed 2 episode(s)" in result.stderr
    assert [row["failures"] for row in activeloc.Results.load(tmp_path / "results").summary] == [
        2,
        0,
    ]


def test_plug_ins_keep_their_callers_variables(episodes):
    lock, calls, locked = threading.Lock(), [], []

    class Counted(FirstPose):
        def localize(self, frame, rng):
            calls.append("localize")

    class Talker(Stepper):
        def act(self, observation):
            calls.append("act")
            return 3

    class Unpicklable(Stepper):
        def reset(self, briefing):
            with lock:
                locked.append(os.getpid())

    one = episodes.first(1)
    activeloc.run_benchmark(one, Counted, Talker, workers=1, max_steps=1, stop="icp")
    assert calls.count("act") >= 27 and calls[-2:] == ["localize", "act"]
    results = activeloc.run_benchmark(one, agents=Unpicklable, episodes=1, workers=1)
    assert not results.failures and set(locked) == {os.getpid()}


@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc")
@pytest.mark.parametrize("workers", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_workers_die_with_their_parent(episodes, tmp_path, workers):
    episodes.save(tmp_path / "set.json")
    (tmp_path / "script.py").write_text(
        "import os, activeloc\n"
        "class Stuck:\n"
        "    def act(self, observation): return 1\n"
        "    def reset(self, briefing):\n"
        "        open(f'{os.getpid()}.pid', 'w').close()\n"
        "        sum(range(10**15))\n"
        f"activeloc.run_benchmark('set.json', agents=Stuck, workers={workers})\n"
    )
    parent = subprocess.Popen(
        [sys.executable, "script.py"], cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(ROOT)}
    )

    def eventually(test, seconds):
        deadline = time.monotonic() + seconds
        while not test() and time.monotonic() < deadline:
            time.sleep(0.05)
        return test()

    def is_running(file):
        try:
            return "zombie" not in Path("/proc", file.stem, "status").read_text()
        except OSError:
            return False

    try:
        assert eventually(lambda: len(list(tmp_path.glob("*.pid"))) == workers, 100)
        assert all(map(is_running, tmp_path.glob("*.pid")))
    finally:
        parent.kill()
        parent.wait()
    assert eventually(lambda: not any(map(is_running, tmp_path.glob("*.pid"))), 10)
