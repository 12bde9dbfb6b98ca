"""Trains the embedding by which ANL compares views.

Usage: python -m scripts.train_view_embedding

A frame must pick the nearest pose of ANL's grid, among the scene model's views from that grid.
"""

import math

import gymnasium as gym
import numpy as np
import torch

from activeloc.agents import view_embedding
from activeloc.agents.anl import pose_grid
from activeloc.agents.view_embedding import SHARPNESS, ViewEmbedding, model_thumbnails, thumbnail
from activeloc.core.parallel import progress
from activeloc.core.storage import write_stored
from activeloc.core.tensors import minimize, seeded, weights_of

TRAINING = [f"lounge:{n}" for n in range(15)] + [f"home:{n}" for n in range(8)]
VALIDATION = ["lounge:15", "lounge:16", "home:15"]
FRAMES = 2000  # Of each scene.
QUERIES, OTHERS = 128, 128  # Of a batch: frames, and grid views beside their own.
ROUNDS, STEPS = 8, 1000


def examples_of(scene):
    """The frames' thumbnails, the grid's, and the nearest state of each frame."""
    env = gym.make("ActiveLoc-v0", scene=scene, observations=["depth"]).unwrapped
    world, grid, rng = env.world, pose_grid(env.briefing), np.random.default_rng(0)
    cells = np.argwhere(world.plan.free)
    places = np.array([world.body.draw_pose(cells, rng) for _ in range(FRAMES)])
    frames = (
        world.sensors.capture(world.pose_at(place), seed, False)
        for seed, place in enumerate(places)
    )
    sites = np.linalg.norm(places[:, None, :2] - grid.sites, axis=2).argmin(axis=1)
    headings = np.rint(places[:, 2] / math.tau * grid.headings).astype(int) % grid.headings
    seen = np.array([*map(thumbnail, frames)])
    return seen, model_thumbnails(env.briefing, grid.places), sites * grid.headings + headings


def losses(network, scenes, rng):
    while True:
        seen, stored, states = scenes[rng.integers(len(scenes))]
        chosen = rng.choice(FRAMES, QUERIES, replace=False)
        others = rng.choice(len(stored), OTHERS)
        candidates, labels = np.unique(np.append(states[chosen], others), return_inverse=True)
        # Mirrored and recoloured, a scene is as good as a new one.
        views = np.concatenate([seen[chosen], stored[candidates]])
        views = views[:, :, :: rng.choice((-1, 1))][..., [*rng.permutation(3), 3, 4]]
        queries, keys = network(views).split([QUERIES, len(candidates)])
        logits = SHARPNESS * queries @ keys.T
        yield torch.nn.functional.cross_entropy(logits, torch.from_numpy(labels[:QUERIES]))


@torch.no_grad()
def bits_gained(network, seen, stored, states):
    """What one frame tells of its state, against a uniform belief."""
    logits = SHARPNESS * network(seen) @ network(stored).T
    loss = torch.nn.functional.cross_entropy(logits, torch.from_numpy(states)).item()
    return (math.log(len(stored)) - loss) / math.log(2)


if __name__ == "__main__":
    training, validation = (
        [examples_of(scene) for scene in progress(scenes, "Scenes")]
        for scenes in (TRAINING, VALIDATION)
    )
    with seeded():
        network = ViewEmbedding()
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 2e-3, total_steps=ROUNDS * STEPS)
    batches = losses(network, training, np.random.default_rng(0))
    for _ in range(ROUNDS):
        loss = minimize(optimizer, batches, STEPS, "Training", schedule)
        gains = ", ".join(f"{bits_gained(network, *each):.2f}" for each in validation)
        print(f"Loss {loss:.3f}; bits gained in validation {gains}", flush=True)
    write_stored(view_embedding.FOLDER, view_embedding.FORMAT, {}, weights_of(network))
