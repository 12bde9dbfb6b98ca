import copy
import multiprocessing
import os
import signal

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode

import activeloc
from activeloc.envs.vector import ActiveLocVectorEnv
from tests.support import HOME, FirstPose, python

OPTIONS = {"scene": HOME, "max_steps": 4}


def run(envs):
    results, ended = [envs.reset(seed=10)], np.zeros(3, bool)
    for actions in np.random.default_rng(0).integers(3, size=(12, 3)):
        if ended.any() and envs.metadata["autoreset_mode"] == AutoresetMode.DISABLED:
            results.append(envs.reset(options={"reset_mask": ended}))
        results.append(envs.step(actions))
        ended = results[-1][2] | results[-1][3]
    envs.close()
    return results


@pytest.mark.parametrize("team", [{"threads": 3}, {"workers": 2}])
@pytest.mark.parametrize("mode", list(AutoresetMode))
def test_equals_single_envs_in_every_autoreset_mode(world, mode, team):
    native = gym.make_vec("ActiveLoc-v0", 3, autoreset_mode=mode, **team, **OPTIONS)
    singles = gym.make_vec("ActiveLoc-v0", 3, "sync", {"autoreset_mode": mode}, **OPTIONS)
    assert (
        isinstance(native, ActiveLocVectorEnv)
        and native.observation_space == singles.observation_space
    )
    assert all(each is world for each in native.get_attr("world"))
    assert data_equivalence(run(native), run(singles), exact=True)


def check_async(context):
    workers = gym.make_vec("activeloc:ActiveLoc-v0", 3, "async", {"context": context}, **OPTIONS)
    assert data_equivalence(
        run(workers), run(gym.make_vec("ActiveLoc-v0", 3, **OPTIONS)), exact=True
    )


@pytest.mark.parametrize("context", ["fork", pytest.param("spawn", marks=pytest.mark.slow)])
def test_async_vector_env(world, context):
    """In a process of its own: other tests leave threads of Ray and OpenGL in this one."""
    result = python("-c", f"from tests.envs.test_vector import *; check_async({context!r})")
    assert result.returncode == 0, result.stderr


def test_one_bad_action_moves_no_env(world):
    envs = gym.make_vec("ActiveLoc-v0", 3, **OPTIONS)
    envs.reset(seed=0)
    with pytest.raises(activeloc.ActiveLocError, match="action"):
        envs.step(np.array([0, 1, 7]))
    assert list(envs.step(np.ones(3, int))[-1]["steps"]) == [1, 1, 1]


def test_workers_report_errors_and_their_own_death(world):
    before = set(multiprocessing.active_children())
    envs = gym.make_vec("ActiveLoc-v0", 2, workers=2, **OPTIONS)
    (worker,) = set(multiprocessing.active_children()) - before
    first, _ = envs.reset(seed=0)
    for mask in ([False, True], [True, True]):  # The second leaves a worker's answer unread.
        with pytest.raises(activeloc.ActiveLocError, match="noise_seed is an integer"):
            envs.reset(options={"noise_seed": "x", "reset_mask": mask})
    assert data_equivalence(envs.reset(seed=0)[0], first, exact=True)
    twin, turn = copy.deepcopy(envs), np.ones(2, int)
    assert data_equivalence(twin.step(turn), envs.step(turn), exact=True)
    os.kill(worker.pid, signal.SIGKILL)
    with pytest.raises(activeloc.ActiveLocError, match="has ended, with status -9"):
        envs.step(turn)
    envs.close()
    twin.close()
    assert set(multiprocessing.active_children()) <= before


def test_a_plug_in_stays_in_this_process(room_path):
    calls = []

    class Counting(FirstPose):
        def localize(self, frame, rng):
            calls.append(frame)

    options = {"scene": room_path, "localizer": Counting, "observations": ["depth"]}
    gym.make_vec("ActiveLoc-v0", 4, **options).reset(seed=0)
    assert len(calls) == 4
