"""`train`: PPO over many homes, with logs, validation and checkpoints."""

import contextlib
import csv
import logging
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.callbacks.callbacks import RLlibCallback
from tensorboardX import SummaryWriter
from tqdm.auto import tqdm

from activeloc.agents.policy import new_network, policy_agent, save_policy
from activeloc.agents.registry import stop_rule_of
from activeloc.benchmark.play import play_episode
from activeloc.core.cluster import ray_session
from activeloc.core.errors import ConfigError
from activeloc.core.locks import sole_use
from activeloc.core.parallel import usable_cores
from activeloc.core.storage import CONFIG_FILE
from activeloc.core.tensors import best_device, set_weights, weights_of
from activeloc.envs.env import ActiveLocEnv
from activeloc.training.checkpoint import Checkpoint
from activeloc.training.config import TrainConfig
from activeloc.training.imitation import imitate
from activeloc.training.module import configure

_FREE_ON_RESUME = {"steps", "runners", "validation_scenes", "validation_episodes", "validate_every"}
_COLUMNS = (
    "steps",
    "steps_per_s",
    "return",
    "length",
    "success",
    "validation_success",
    "validation_steps",
)


def stored_config(out: str | Path) -> TrainConfig:
    return Checkpoint.load(Path(out, "checkpoint")).config


def train(
    config: TrainConfig, out: str | Path, resume: bool = False, ray: str | None = None
) -> Path:
    """Trains, and returns the folder of the exported policy. `ray` is a cluster's address."""
    out = Path(out)
    # PyTorch's threads spin while they wait, and crawl when any other process wants a core.
    torch.set_num_threads(max(usable_cores() // 2, 1))
    # RLlib reseeds the global generators, which are the caller's.
    with sole_use(out), torch.random.fork_rng(range(torch.cuda.device_count())):
        checkpoint = _resumed(config, out) if resume else _started(config, out)
        _export(checkpoint, out / "policy")
        if checkpoint.steps < config.steps:
            with ray_session(ray), running(checkpoint) as algorithm:
                _optimize(algorithm, checkpoint, out)
    return out / "policy"


def ppo_config(config: TrainConfig, first_step: int = 0) -> Any:
    runners = usable_cores() if config.runners is None else config.runners
    # A resumed run goes on to other scenes of a stream.
    stream = {"seed": (config.env.stream.seed + first_step) % 10**8}
    return (
        configure(PPOConfig(), **dict(config.task.replace(env={"stream": stream})))
        .env_runners(
            num_env_runners=runners,
            num_envs_per_env_runner=config.envs_per_runner,
            num_cpus_per_env_runner=min(0.5, usable_cores() / max(runners, 1)),
        )
        .learners(num_gpus_per_learner=int(best_device().type == "cuda"))
        .training(
            lr=config.learning_rate,
            clip_param=config.clip,
            gamma=config.discount,
            lambda_=config.gae_lambda,
            entropy_coeff=config.entropy,
            train_batch_size_per_learner=config.batch,
            minibatch_size=config.minibatch,
            num_epochs=config.epochs,
            use_kl_loss=False,
            vf_loss_coeff=0.5,
            vf_clip_param=100.0,
            grad_clip=0.5,
        )
        .callbacks(_Endings)
        .fault_tolerance(restart_failed_env_runners=False)  # A plug-in that raises must be seen.
        .debugging(seed=(config.seed * 100_003 + first_step) % 2**30, log_level="ERROR")
    )


@contextlib.contextmanager
def running(checkpoint: Checkpoint) -> Iterator[Any]:
    """RLlib's PPO in the state of a checkpoint."""
    logging.getLogger("ray").setLevel(logging.ERROR)
    algorithm = ppo_config(checkpoint.config, checkpoint.steps).build_algo()
    try:
        checkpoint.restore(algorithm)
        yield algorithm
    finally:
        algorithm.stop()


class _Endings(RLlibCallback):
    def on_episode_end(self, *, episode: Any, metrics_logger: Any, **kwargs: Any) -> None:
        metrics_logger.log_value("success", float(episode.get_infos(-1)["is_success"]), window=100)
        # RLlib's own count has a step too many for each batch that the episode runs past.
        metrics_logger.log_value("length", float(episode.t), window=100)


def _started(config: TrainConfig, out: Path) -> Checkpoint:
    if any((out / name / CONFIG_FILE).exists() for name in ("checkpoint", "policy")):
        raise ConfigError(
            f"{out} already holds a run. Continue it with --resume, or choose another folder."
        )
    network = new_network(config.policy, config.seed)
    if config.imitation_steps:
        imitate(config, network)
    checkpoint = Checkpoint(config, 0, weights_of(network))
    if config.imitation_steps:
        _export(checkpoint, out / "warm-start")
    checkpoint.save(out / "checkpoint")
    return checkpoint


def _resumed(config: TrainConfig, out: Path) -> Checkpoint:
    checkpoint = Checkpoint.load(out / "checkpoint")
    changed = [
        name
        for name, value in config
        if name not in _FREE_ON_RESUME and value != getattr(checkpoint.config, name)
    ]
    if changed:
        raise ConfigError(f"The run in {out} was made with other options: {', '.join(changed)}.")
    checkpoint.config = config
    return checkpoint


def _export(checkpoint: Checkpoint, folder: Path) -> None:
    provenance = {
        "steps": checkpoint.steps,
        "config": checkpoint.config.model_dump(mode="json", exclude_defaults=True),
    }
    save_policy(folder, checkpoint.config.policy, checkpoint.weights, provenance)


def _optimize(algorithm: Any, checkpoint: Checkpoint, out: Path) -> None:
    config, log = checkpoint.config, out / "progress.csv"
    with (
        log.open("a", newline="") as file,
        SummaryWriter(str(out / "tensorboard"), purge_step=checkpoint.steps + 1) as board,
        tqdm(
            desc="Training", total=config.steps, initial=checkpoint.steps, unit="step", disable=None
        ) as bar,
    ):
        rows = csv.DictWriter(file, _COLUMNS)
        if file.tell() == 0:
            rows.writeheader()
        while checkpoint.steps < config.steps:
            began, before = time.perf_counter(), checkpoint.steps
            sampled = algorithm.train()["env_runners"]
            checkpoint.update(algorithm, int(sampled["num_env_steps_sampled"]))
            checkpoint.save(out / "checkpoint")
            _export(checkpoint, out / "policy")
            row = {
                "steps_per_s": (checkpoint.steps - before) / (time.perf_counter() - began),
                "return": sampled.get("episode_return_mean", np.nan) / config.reward_scale,
                "length": sampled.get("length", np.nan),
                "success": sampled.get("success", np.nan),
            }
            is_due = checkpoint.steps // config.validate_every > before // config.validate_every
            if config.validation_episodes and (is_due or checkpoint.steps >= config.steps):
                row |= _validate(checkpoint)
            row = {
                name: round(float(value), 4) for name, value in row.items() if np.isfinite(value)
            }
            for name, value in row.items():
                board.add_scalar(name, value, checkpoint.steps)
            rows.writerow({"steps": checkpoint.steps} | row)
            file.flush()
            bar.update(checkpoint.steps - before)
            bar.set_postfix(success=row.get("success"), length=row.get("length"))


def _validate(checkpoint: Checkpoint) -> dict[str, float]:
    config = checkpoint.config
    agent = policy_agent(config.policy, new_network(config.policy))
    set_weights(agent.network, checkpoint.weights)
    stop = stop_rule_of(agent, config.env.stop)
    options = config.env.replace(observations=agent.observations, stop=stop, start_draws=1)
    env = ActiveLocEnv(config.validation_scenes, config.localizer, config=options)
    outcomes = [
        play_episode(env, agent, seed, agent_seed=seed)
        for seed in range(config.validation_episodes * env.scene_count)
    ]
    return {
        "validation_success": float(np.mean([each.success for each in outcomes])),
        "validation_steps": float(np.mean([each.steps for each in outcomes])),
    }
