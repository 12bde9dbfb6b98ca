"""Data sets of any scene for the audio-visual tasks: on a grid, or scattered. Extra `learn`."""

import dataclasses
import functools
import math
import os
from collections.abc import Callable, Sequence
from typing import Any

import joblib
import numpy as np

from activeloc.audio.sensor import EchoSensor
from activeloc.audio.variation import Acoustics
from activeloc.audiovisual.views import Views, surround_depth
from activeloc.core.arrays import Array
from activeloc.core.parallel import progress, thread_map, usable_cores
from activeloc.envs.config import EnvConfig
from activeloc.geometry.planar import Pose2D
from activeloc.scenes.loading import SceneSource, expand_sources
from activeloc.sim.body import Body
from activeloc.sim.world import World


def world_of(scene: SceneSource, **options: Any) -> World:
    """`options` are the env's, such as `light="dark"` and `echo={"snr_db": 10}`."""
    return World(scene, EnvConfig(**options))


def grid_poses(world: World, turned: bool = False) -> Array:
    """Four headings on each node of a 0.5 m grid. `turned` turns each node's four at random."""
    nodes: Any = Body(world.plan, EnvConfig(preset="grid").motion).nodes
    firsts = turned * np.random.default_rng(0).uniform(0, math.tau, len(nodes))
    return np.array(
        [
            world.pose_at(Pose2D(x, y, first + quarter * math.pi / 2))
            for (x, y), first in zip(nodes, firsts, strict=True)
            for quarter in range(4)
        ]
    )


def scattered_poses(world: World, count: int, seed: int = 0) -> Array:
    """Uniform over the free space and over headings."""
    cells, rng = np.argwhere(world.plan.free), np.random.default_rng(seed)
    return np.array([world.pose_at(world.body.draw_pose(cells, rng)) for _ in range(count)])


def record_echoes(ears: EchoSensor, poses: Array, acoustics: Sequence[Acoustics]) -> Array:
    """Each under its own acoustics, whose seed is also that of its noise."""

    def record(row: int) -> Array:
        own = acoustics[row]
        return ears.varied(own).record(poses[row], seed=own.seed).astype(np.float16)

    return np.array(thread_map(record, range(len(poses)), "Recording echoes"))


def draw_acoustics(strength: float, rng: np.random.Generator) -> Acoustics:
    """With random numbers of its own, even at strength 0."""
    return dataclasses.replace(Acoustics.draw(strength, rng), seed=int(rng.integers(2**62)))


def record_views(
    world: World,
    poses: Array,
    columns: Sequence[str] = ("image", "depth", "echo"),
    face_side: int = 16,
    number: int = 0,
    seed: int = 0,
) -> Views:
    """Of the columns "image", "depth", "echo" and "surround". `number` labels the scene."""
    sensors, seeds = (
        world.sensors,
        np.random.default_rng([3, seed]).integers(2**62, size=len(poses)),
    )

    def record(row: int) -> dict[str, Any]:
        readings: dict[str, Any] = {}
        if "image" in columns:
            frame = sensors.capture(poses[row], int(seeds[row]), with_echo=False)
            readings |= {"image": frame.rgb, "depth": frame.depth}
        if "echo" in columns:
            readings["echo"] = sensors.ears.record(poses[row], seed=seeds[row]).astype(np.float16)
        if "surround" in columns:
            readings["surround"] = surround_depth(world.scene, poses[row], face_side).astype(
                np.float16
            )
        return readings

    rows = thread_map(record, range(len(poses)), "Recording")
    recorded = {name: np.array([row[name] for row in rows]) for name in columns}
    return Views(poses, np.full(len(poses), number), camera=sensors.camera, **recorded)


def for_each_scene[Result](
    work: Callable[[SceneSource], Result], scenes: Sequence[SceneSource], label: str
) -> list[Result]:
    """In a process for each core."""
    names = expand_sources(scenes)
    workers = min(usable_cores(), len(names))
    pool = joblib.Parallel(workers, return_as="generator")
    if workers > 1:
        work = functools.partial(_on_cores, usable_cores() // workers, work)
    return list(progress(pool(map(joblib.delayed(work), names)), label, len(names)))


def _on_cores[Result](
    cores: int, work: Callable[[SceneSource], Result], scene: SceneSource
) -> Result:
    """Or each process would start a thread for every core."""
    os.environ["LOKY_MAX_CPU_COUNT"] = str(cores)
    return work(scene)
