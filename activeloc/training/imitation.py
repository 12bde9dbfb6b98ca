"""A warm start: the policy imitates the planner if it sees that, or else a privileged teacher."""

import math
from collections.abc import Iterator

import joblib
import numpy as np
import torch

from activeloc.agents.network import PolicyNetwork
from activeloc.agents.policy import new_network, policy_agent
from activeloc.core.arrays import Array
from activeloc.core.parallel import progress, usable_cores
from activeloc.core.tensors import minimize, set_weights, weights_of
from activeloc.training.config import TrainConfig
from activeloc.training.env import PolicyEnv

Episode = dict[str, Array]

# The share of each round's episodes that the policy drives, to learn from its own mistakes.
_POLICY_SHARES = (0.0, 0.7, 0.7)
_SHARDS = 8
_SLIPS = 0.08
_REGRET_STEPS = 0.5
_SEQUENCE_STEPS = 32
_SEQUENCES = 16
_LEARNING_RATE = 1.5e-3


def imitate(config: TrainConfig, network: PolicyNetwork) -> None:
    episodes: list[Episode] = []
    random = torch.Generator().manual_seed(config.seed)
    steps = math.ceil(config.imitation_steps / (len(_POLICY_SHARES) * _SHARDS))
    for turn, share in enumerate(_POLICY_SHARES):
        weights = weights_of(network)
        jobs = (
            joblib.delayed(_collect)(config, weights, share, steps, (turn, shard))
            for shard in range(_SHARDS)
        )
        shards = joblib.Parallel(
            usable_cores() if config.runners is None else max(config.runners, 1),
            return_as="generator",
        )(jobs)
        episodes += [
            episode for shard in progress(shards, "Demonstrating", _SHARDS) for episode in shard
        ]
        is_last = turn == len(_POLICY_SHARES) - 1
        _fit(
            network,
            episodes,
            config.imitation_epochs if is_last else math.ceil(config.imitation_epochs / 2),
            random,
        )


def _collect(
    config: TrainConfig,
    weights: dict[str, Array],
    policy_share: float,
    steps: int,
    shard: tuple[int, int],
) -> list[Episode]:
    rng, env = np.random.default_rng([config.seed, *shard]), PolicyEnv(dict(config.task))
    student = policy_agent(config.policy, new_network(config.policy))
    set_weights(student.network, weights)
    episodes = []
    while steps > 0:
        inputs, _ = env.reset(seed=int(rng.integers(2**62)))
        student.reset(env.env.briefing)
        rows: list[Episode] = []
        is_student, has_ended = rng.random() < policy_share, False
        while not has_ended and len(rows) < _SEQUENCE_STEPS:
            advice = _advice(env, inputs)
            chances = (
                student.probabilities(inputs).astype(float) if is_student else advice + _SLIPS / 3
            )
            rows.append(inputs | {"advice": advice})
            inputs, _, terminated, truncated, _ = env.step(
                int(rng.choice(3, p=chances / chances.sum()))
            )
            has_ended = terminated or truncated
        episodes.append(
            {name: np.array([row[name] for row in rows], np.float16) for name in rows[0]}
        )
        steps -= len(rows)
    return episodes


def _advice(env: PolicyEnv, inputs: dict[str, Array]) -> Array:
    """A chance for each action. None is 0, so that PPO can still try it."""
    if "planner" in inputs:
        return inputs["planner"].astype(float) * (1 - _SLIPS) + _SLIPS / 3
    costs = env.steps_by_action().astype(float)
    advice = np.exp((costs.min() - costs) / _REGRET_STEPS)
    return advice / advice.sum()


def _fit(
    network: PolicyNetwork, episodes: list[Episode], epochs: int, random: torch.Generator
) -> None:
    """Episodes of like length are batched together, so that little is padding."""
    lengths = torch.tensor([len(episode["advice"]) for episode in episodes])
    total = epochs * math.ceil(len(episodes) / _SEQUENCES)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, _LEARNING_RATE, total_steps=max(total, 20), pct_start=0.15
    )

    def losses() -> Iterator[torch.Tensor]:
        while True:
            jitter = 3 * torch.rand(len(lengths), generator=random)
            batches = (lengths + jitter).argsort().split(_SEQUENCES)
            for index in torch.randperm(len(batches), generator=random):
                chosen = [episodes[each] for each in batches[index]]
                batch = {
                    name: torch.nn.utils.rnn.pad_sequence(
                        [torch.from_numpy(each[name]) for each in chosen], True
                    ).float()
                    for name in chosen[0]
                }
                likelihoods = network.logits(network(batch)[0]).log_softmax(dim=-1)
                yield -(batch["advice"] * likelihoods).sum() / (_SEQUENCES * lengths.float().mean())

    minimize(optimizer, losses(), total, "Imitating", schedule)
