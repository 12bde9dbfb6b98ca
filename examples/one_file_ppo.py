"""PPO in one file, to read and to change. Usage: one_file_ppo.py [STEPS [EPISODES]]"""

import dataclasses
import sys

import gymnasium as gym
import numpy as np
import torch
from torch import nn

import activeloc


@dataclasses.dataclass
class Settings:
    steps: int = 50_000
    episodes: int = 40  # Of the benchmark at the end.
    inputs: tuple[str, ...] = ("camera_uncertainty", "guide", "motion")
    scene: str = "home:3"  # Or the endless "homes".
    envs: int = 8
    rollout: int = 64  # Steps of each env between updates.
    epochs: int = 4
    minibatch: int = 128
    learning_rate: float = 5e-4
    discount: float = 0.97
    gae_lambda: float = 0.8
    clip: float = 0.2
    entropy: float = 0.003
    reward_scale: float = 0.1
    seed: int = 0


class Policy(nn.Module):
    def __init__(self, envs, inputs):
        super().__init__()
        self.encoder = activeloc.FlatEncoder(envs.single_observation_space, inputs=inputs)
        self.logits = nn.Linear(self.encoder.features_dim, envs.single_action_space.n)
        self.value = nn.Linear(self.encoder.features_dim, 1)
        nn.init.zeros_(self.logits.weight)

    def forward(self, vectors):
        features = self.encoder(torch.as_tensor(vectors))
        choices = torch.distributions.Categorical(logits=self.logits(features))
        return choices, self.value(features).squeeze(-1)


@torch.no_grad()
def collect(envs, policy, vectors, settings):
    """A rollout's observations, actions, log chances, advantages and returns; and where it ends."""
    rows, errors, goes_on, lengths = [], [], [], []
    for _ in range(settings.rollout):
        choices, values = policy(vectors)
        actions = choices.sample()
        rows.append((torch.tensor(vectors), actions, choices.log_prob(actions), values))
        vectors, rewards, terminated, truncated, infos = envs.step(actions.numpy())
        reached = vectors.copy()  # An episode that timed out still has a value.
        for index in np.flatnonzero(terminated | truncated):
            reached[index] = infos["final_obs"][index]
            lengths.append(infos["final_info"]["steps"][index])
        ahead = settings.discount * policy(reached)[1] * torch.tensor(~terminated)
        errors.append(torch.tensor(settings.reward_scale * rewards).float() + ahead - values)
        goes_on.append(torch.tensor(~(terminated | truncated)))
    fading = settings.discount * settings.gae_lambda
    for step in reversed(range(settings.rollout - 1)):
        errors[step] += fading * goes_on[step] * errors[step + 1]
    *columns, values = map(torch.cat, zip(*rows, strict=True))
    advantages = torch.cat(errors)
    return (*columns, advantages, advantages + values), vectors, lengths


def improve(policy, optimizer, rollout, settings):
    for _ in range(settings.epochs):
        for rows in torch.randperm(len(rollout[0])).split(settings.minibatch):
            vectors, actions, before, advantages, returns = (each[rows] for each in rollout)
            choices, values = policy(vectors)
            advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
            ratios = (choices.log_prob(actions) - before).exp()
            clipped = ratios.clamp(1 - settings.clip, 1 + settings.clip)
            gains = torch.minimum(ratios * advantages, clipped * advantages)
            losses = 0.5 * (values - returns) ** 2 - gains - settings.entropy * choices.entropy()
            optimizer.zero_grad()
            losses.mean().backward()
            nn.utils.clip_grad_norm_(policy.parameters(), 0.5)
            optimizer.step()


def train(settings):
    torch.manual_seed(settings.seed)
    envs = gym.make_vec(
        "ActiveLoc-v0",
        settings.envs,
        scene=settings.scene,
        starts="hard",
        observations=activeloc.FlatAgent.observations_for(inputs=settings.inputs),
        autoreset_mode="SameStep",
    )
    envs = activeloc.VectorFlatObservation(envs, inputs=settings.inputs)
    policy = Policy(envs, settings.inputs)
    optimizer = torch.optim.Adam(policy.parameters(), settings.learning_rate, eps=1e-5)
    vectors, _ = envs.reset(seed=settings.seed)
    for done in range(0, settings.steps, settings.envs * settings.rollout):
        rollout, vectors, lengths = collect(envs, policy, vectors, settings)
        improve(policy, optimizer, rollout, settings)
        if lengths:
            print(f"After {done} steps, episodes take {np.mean(lengths):.0f}", flush=True)
    return policy


if __name__ == "__main__":
    settings = Settings(*map(int, sys.argv[1:]))
    policy = train(settings)

    def make_agent():
        return activeloc.FlatAgent(
            lambda vector: policy(vector)[0].sample().item(), inputs=settings.inputs
        )

    agents = {"one-file": make_agent, "random": "random"}
    print(activeloc.run_benchmark("home:15", agents=agents, episodes=settings.episodes))
