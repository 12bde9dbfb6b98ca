import csv
import json
import os
import signal
import subprocess
import sys
import time

import gymnasium as gym
import numpy as np
import pytest

import activeloc
from tests.support import HOME, python

torch = pytest.importorskip("torch")
pytest.importorskip("ray")

from activeloc.agents.policy import load_policy, new_network, save_policy
from activeloc.core.cluster import ray_session
from activeloc.core.tensors import weights_of
from activeloc.training import run
from activeloc.training.checkpoint import Checkpoint
from activeloc.training.config import RECIPES, TrainConfig
from activeloc.training.env import PolicyEnv
from activeloc.training.module import configure

TINY = {
    "scenes": [HOME],
    "batch": 128,
    "minibatch": 64,
    "epochs": 2,
    "envs_per_runner": 2,
    "runners": 0,
    "validation_episodes": 0,
    "localizer": "forest",
    "env": {"conditions": "ideal", "floor_plan": "exact", "maps": {"spacing_m": 0.4}},
}


def tiny(recipe, **changes):
    return TrainConfig().replace(**RECIPES[recipe]).replace(**TINY).replace(**changes)


def module_probabilities(module, episode):
    observations = {
        name: torch.tensor(np.array([step[name] for step in episode]))[None] for name in episode[0]
    }
    state = {name: torch.tensor(value)[None] for name, value in module.get_initial_state().items()}
    with torch.no_grad():
        return (
            module.forward_inference({"obs": observations, "state_in": state})[
                "action_dist_inputs"
            ][0]
            .softmax(-1)
            .numpy()
        )


def test_restored_and_exported_policies_equal_the_trained_one(world, isolated_network, tmp_path):
    config = tiny("recurrent", runners=1, learning_rate=0.003)
    env = PolicyEnv(dict(config.task))
    episode = [env.reset(seed=0)[0], *(env.step(action)[0] for action in (0, 1, 1, 0))]
    checkpoint = Checkpoint(config, 0, weights_of(new_network(config.policy)))
    with ray_session(None) as ray:
        assert ray.util.get_node_ip_address() == "127.0.0.1"
        assert "dashboard" not in ray._private.worker._global_node.all_processes
        with run.running(checkpoint) as algorithm:
            untrained = module_probabilities(algorithm.get_module(), episode)
            assert algorithm.env_runner_group.num_healthy_remote_workers() == 1
            algorithm.train()
            trained = module_probabilities(algorithm.get_module(), episode)
            checkpoint.update(algorithm, 128)
        checkpoint.save(tmp_path / "checkpoint")
        again = Checkpoint.load(tmp_path / "checkpoint")
        with run.running(again) as algorithm:
            (restored,) = algorithm.env_runner_group.foreach_env_runner(
                lambda runner: weights_of(runner.module.network), local_env_runner=False
            )
            np.testing.assert_allclose(
                module_probabilities(algorithm.get_module(), episode), trained, atol=1e-6
            )
            again.update(algorithm, 0)
    assert abs(trained - untrained).max() > 1e-3
    np.testing.assert_equal((restored, again.moments), (checkpoint.weights, checkpoint.moments))
    save_policy(tmp_path / "policy", config.policy, checkpoint.weights, {})
    agent = activeloc.make_agent(tmp_path)
    agent.reset(env.env.briefing)
    np.testing.assert_allclose([agent.probabilities(step) for step in episode], trained, atol=1e-5)


@pytest.mark.parametrize(
    "actions",
    [
        "continuous",
        pytest.param(("look_down", "right", "forward", "look_up"), marks=pytest.mark.slow),
    ],
)
def test_other_actions_are_trained_and_played(world, isolated_network, tmp_path, actions):
    config = tiny("ppo", steps=1, env={"actions": actions}, policy={"inputs": ["motion"]})
    agent = load_policy(run.train(config, tmp_path))
    untrained = new_network(config.policy)
    assert not torch.equal(agent.network.logits.weight, untrained.logits.weight)
    assert ("pitch" in agent.observations) == (actions != "continuous")
    env = gym.make("ActiveLoc-v0", scene=HOME, actions=actions, stop="agent").unwrapped
    observation, taken = env.reset(seed=0)[0], set()
    agent.reset(env.briefing)
    for _ in range(30):
        action = agent.act(observation)
        assert action in env.action_space
        taken.add(env.actions.decode(action))
        observation = env.step(action)[0]
    assert len(taken) >= 4 and None not in taken
    with pytest.raises(activeloc.ActiveLocError, match=r"look_down|continuous"):
        agent.reset(gym.make("ActiveLoc-v0", scene=HOME).unwrapped.briefing)


@pytest.mark.slow
def test_the_log_has_the_length_of_episodes_that_span_batches(world, isolated_network, tmp_path):
    run.train(tiny("anl", steps=300, policy={"belief_steps": 25}), tmp_path)
    rows = list(csv.DictReader((tmp_path / "progress.csv").read_text().splitlines()))
    assert [float(row["length"]) for row in rows] == [25, 25, 25]


@pytest.mark.parametrize("recipe", ["anl", "ppo-full"])
def test_recipes_that_need_the_default_actions_say_so(recipe):
    with pytest.raises(activeloc.ActiveLocError, match="knows only"):
        tiny(recipe, env={"actions": "continuous"})


def test_actions_given_to_the_policy_alone_are_refused():
    with pytest.raises(activeloc.ActiveLocError, match=r"env\.actions"):
        tiny("ppo", policy={"actions": "continuous"})


@pytest.mark.slow
def test_another_algorithm_runs(world, isolated_network):
    from ray.rllib.algorithms.impala import IMPALAConfig

    config = configure(IMPALAConfig(), scenes=[HOME], policy={"inputs": ["rgb", "echo"]})
    config = config.env_runners(num_env_runners=0, rollout_fragment_length=16).learners(
        num_learners=0
    )
    config = config.training(train_batch_size_per_learner=32).reporting(min_time_s_per_iteration=1)
    with ray_session(None):
        algorithm = config.build_algo()
        results = [algorithm.train() for _ in range(3)]
        algorithm.stop()
    assert any(
        np.isfinite(each["learners"].get("default_policy", {}).get("total_loss", np.nan))
        for each in results
    )


@pytest.mark.slow
def test_a_killed_run_resumes(world, isolated_network, tmp_path):
    settings = TINY | {"validation_episodes": 1, "validation_scenes": [HOME]}
    flags = [
        part
        for name, value in settings.items()
        for part in ("--set", f"{name}={json.dumps(value)}")
    ]
    command = [
        sys.executable,
        "-m",
        "activeloc",
        "train",
        "anl",
        "--out",
        tmp_path,
        "--steps",
        "100000",
        *flags,
    ]
    child, deadline, log = (
        subprocess.Popen(command, start_new_session=True),
        time.monotonic() + 150,
        tmp_path / "progress.csv",
    )
    while (
        not (log.exists() and len(log.read_text().splitlines()) > 1)
        and child.poll() is None
        and time.monotonic() < deadline
    ):
        time.sleep(0.05)
    os.killpg(child.pid, signal.SIGKILL)
    child.wait()
    reached = Checkpoint.load(tmp_path / "checkpoint").steps
    result = python(
        "-m", "activeloc", "train", "--out", tmp_path, "--resume", "--steps", reached + 1
    )
    assert result.returncode == 0, result.stderr
    last = list(csv.DictReader(log.read_text().splitlines()))[-1]
    assert (
        0 < reached < int(last["steps"]) < reached + 200
        and last["validation_steps"]
        and list(tmp_path.glob("tensorboard/events*"))
    )


@pytest.mark.slow
def test_imitation_moves_the_policy_towards_the_teacher(world, tmp_path):
    config = tiny(
        "ppo-full", steps=0, imitation_steps=900, policy={"inputs": ["guide"], "memory": True}
    )
    agent, env, chances = load_policy(run.train(config, tmp_path)), PolicyEnv(dict(config.task)), []
    for seed in range(100, 110):
        inputs, _ = env.reset(seed=seed)
        agent.reset(env.env.briefing)
        for _ in range(10):
            best = env.steps_by_action().argmin()
            chances.append(agent.probabilities(inputs)[best])
            inputs = env.step(best)[0]
    assert np.mean(chances) > 0.42


@pytest.mark.slow
def test_a_policy_that_sees_the_planner_starts_as_the_planner(world, tmp_path):
    config = tiny("ppo-full", steps=0, imitation_steps=600, imitation_epochs=20)
    agent, env = load_policy(run.train(config, tmp_path)), PolicyEnv(dict(config.task))
    inputs, planner, agreed = env.reset(seed=100)[0], activeloc.make_agent("planner"), []
    for each in (agent, planner):
        each.reset(env.env.briefing)
    for _ in range(15):
        action = planner.act(env.env.episode.state.fix.observation)
        agreed.append(agent.probabilities(inputs).argmax() == action)
        inputs = env.step(action)[0]
    assert np.mean(agreed) > 0.9


def test_damaged_mismatched_and_existing_runs_are_refused(tmp_path):
    config = tiny("ppo", steps=0)
    run.train(config, tmp_path)
    with pytest.raises(activeloc.ActiveLocError, match="already holds"):
        run.train(config, tmp_path)
    with pytest.raises(activeloc.ActiveLocError, match="other options: policy"):
        run.train(config.replace(policy={"memory": True}), tmp_path, resume=True)
    path = tmp_path / "policy/config.json"
    path.write_text(path.read_text().replace('"small"', '"paper"'))
    with pytest.raises(activeloc.ActiveLocError, match="do not fit"):
        activeloc.make_agent(tmp_path)
    (weights,) = tmp_path.glob("checkpoint/*.safetensors")
    weights.write_bytes(weights.read_bytes()[:-9])
    with pytest.raises(activeloc.ActiveLocError, match="damaged"):
        run.train(config, tmp_path, resume=True)


def test_the_paper_size_takes_every_input(world):
    inputs = ["camera_map", "world_map", "camera_uncertainty", "rgb", "depth", "echo", "motion"]
    env = PolicyEnv({"scenes": [HOME], "policy": {"size": "paper", "inputs": inputs}})
    seen, _ = env.reset(seed=0)
    features, _ = new_network(env.task.policy)(
        {name: torch.tensor(value)[None] for name, value in seen.items()}
    )
    assert (
        seen in env.observation_space
        and seen["world_map"].shape == (16384, 6)
        and features.shape == (1, 256)
    )


@pytest.mark.slow
def test_a_tune_job_runs(world, isolated_network, tmp_path):
    from ray import tune
    from ray.rllib.algorithms.ppo import PPOConfig

    config = configure(PPOConfig(), scenes=[HOME], policy={"inputs": ["motion"]})
    config = config.env_runners(num_env_runners=0).training(
        train_batch_size_per_learner=64, minibatch_size=32, num_epochs=1
    )
    run_config = tune.RunConfig(
        storage_path=str(tmp_path),
        stop={"training_iteration": 2},
        checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
    )
    with ray_session(None):
        (result,) = tune.Tuner("PPO", param_space=config, run_config=run_config).fit()
    assert result.error is None and result.metrics["num_env_steps_sampled_lifetime"] >= 128


@pytest.mark.slow
def test_train_joins_a_cluster(world, isolated_network, tmp_path):
    settings = [
        f"--set={name}={json.dumps(value)}" for name, value in (TINY | {"runners": 1}).items()
    ]
    with ray_session(None) as ray:
        address = ray.get_runtime_context().gcs_address
        result = python(
            "-m", "activeloc", "train", "--out", tmp_path, "--steps", 1, "--ray", address, *settings
        )
        actors = [each["ActorClassName"] for each in ray._private.state.actors().values()]
    assert result.returncode == 0 and "SingleAgentEnvRunner" in actors, result.stderr
    assert Checkpoint.load(tmp_path / "checkpoint").steps >= 128
