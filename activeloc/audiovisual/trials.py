"""Asks the audio and the visual experts on one scene's grid. Tables and gates both use this."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from activeloc.audio.backends import make_echo_sensor
from activeloc.audio.config import EchoConfig
from activeloc.audio.frontend import without_latency
from activeloc.audiovisual.datasets import (
    draw_acoustics,
    grid_poses,
    record_echoes,
    record_views,
    scattered_poses,
)
from activeloc.audiovisual.gates import ExpertPoses, make_matcher
from activeloc.audiovisual.networks import Network
from activeloc.audiovisual.objectives import PAIRED_M, relative_poses
from activeloc.audiovisual.predictions import MATCHER
from activeloc.audiovisual.retrieval import GatedRetrieval
from activeloc.audiovisual.views import Views
from activeloc.core.arrays import Array
from activeloc.core.config import Options
from activeloc.envs.config import EnvConfig
from activeloc.envs.preparation import model_of
from activeloc.geometry.frame import Frame
from activeloc.mapping.model import SceneModel
from activeloc.scenes.loading import SceneSource
from activeloc.sim.world import World

_PAIRS = 1000  # In each light.
_RANDOM_QUERIES = 200


def _in_both_lights(views: Views) -> Views:
    return Views.joined([views, views.in_the_dark()])


class Setup(Options):
    """How a table's scenes are mapped and queried."""

    world: dict[str, Any] = Field(default_factory=dict)  # The env's options, for both.
    queries: dict[str, Any] = Field(default_factory=dict)  # Echo options of the queries alone.
    acoustics: Annotated[float, Field(ge=0, le=2)] = 0.0  # That condition's strength, for queries.

    @classmethod
    def of(cls, queries: Any = None, acoustics: Any = 0.0, **world: Any) -> Setup:
        setup = cls(world=world, queries=queries or {}, acoustics=acoustics)
        EnvConfig(**world).echo.replace(**setup.queries)  # A misspelt option should not wait.
        return setup

    def world_of(self, scene: SceneSource, echo: EchoConfig) -> World:
        return World(scene, EnvConfig(echo=echo).replace(**self.world))

    def heard(self, world: World, poses: Array) -> Array:
        """Echoes that share no random numbers with mapping's, or with each other."""
        echo = world.config.echo
        echo = echo.replace(**{"seed": echo.seed ^ 1} | self.queries)
        rng = np.random.default_rng([4, echo.seed])
        drawn = [draw_acoustics(self.acoustics, rng) for _ in poses]
        return record_echoes(make_echo_sensor(world.scene, **dict(echo)), poses, drawn)

    def queried(self, world: World, poses: Array, columns: Sequence[str], **options: Any) -> Views:
        """With echoes as the front end passes them on."""
        views = record_views(world, poses, columns, **{"seed": 1} | options)
        return views.replace(echo=without_latency(self.heard(world, poses), world.config.echo))


class Split(NamedTuple):
    mapping: Views
    queries: Views  # Each twice: in full light, and then in the dark.
    model: SceneModel | None = None

    @classmethod
    def of_grid(cls, world: World, seed: int = 0, setup: Setup | None = None) -> Split:
        """A fifth of the places are queried, and the others mapped."""
        poses = grid_poses(world)
        is_query = Views(poses, np.zeros(len(poses))).held_out(seed=seed)
        mapping = record_views(world, poses[~is_query], seed=2 * seed)
        return cls(mapping, _queries(world, poses[is_query], setup))

    @classmethod
    def of_walk(cls, world: World, setup: Setup | None = None) -> Split:
        """As in the env: the mapping walk, its scene model, and queries anywhere."""
        queries = _queries(world, scattered_poses(world, _RANDOM_QUERIES), setup)
        return cls(record_views(world, world.mapping_poses), queries, model_of(world))

    @property
    def is_dark(self) -> Array:
        return np.arange(len(self.queries)) >= len(self.queries) // 2


def _queries(world: World, poses: Array, setup: Setup | None) -> Views:
    views = record_views(world, poses, ("image", "depth"), seed=1)
    return _in_both_lights(views.replace(echo=(setup or Setup()).heard(world, poses)))


class PlaceTrial(NamedTuple):
    """How far from the query each expert's retrieval is, and the pose from matching."""

    echo_m: float
    image_m: float
    matched_m: float
    evidence: Array


def place_trials(split: Split, weights: Path, matcher: str = "sift") -> list[list[PlaceTrial]]:
    """With the echo's descriptor, and then with its matcher if the gate can judge that."""
    experts = GatedRetrieval(weights=weights, matcher=matcher)
    if split.model is None and MATCHER not in experts.given:  # Only mapped views may be retrieved.
        experts = GatedRetrieval(weights=weights, matcher=matcher, simulation=0)
    experts.fit(split.mapping.frames(), split.mapping.poses, split.model)
    queries = split.queries
    echoes = without_latency(queries.columns["echo"], experts.network("echo-descriptor").echo)

    def trial(frame: Frame, echo: Array, pose: Array, matches: bool) -> PlaceTrial:
        hearing = experts.hear(echo, matches=matches)
        sighting = experts.sight(frame.without("depth"), hearing)
        answers = np.array([*experts.poses[[hearing.row, sighting.row]], sighting.pose])
        if split.model and matches:  # A walk leaves most places far from any mapped view.
            answers[0] = hearing.estimate.pose
        distances = np.linalg.norm(answers[:, :3, 3] - pose[:3, 3], axis=1)
        return PlaceTrial(*distances, evidence=sighting.evidence)  # type: ignore[misc]

    asked = list(zip(queries.frames(), echoes, queries.poses, strict=True))
    kinds = (False, True) if MATCHER in experts.given else (False,)
    return [[trial(*query, matches) for query in asked] for matches in kinds]


class PairTrials(NamedTuple):
    views: Views
    pairs: Array  # Each twice: in full light, and then with both images dark.
    truth: Array
    experts: ExpertPoses


def pair_trials(
    world: World, audio: Network, matcher: str = "sift", setup: Setup | None = None
) -> PairTrials:
    """Each node's headings are turned at random, or all rotations would be right angles."""
    grid = (setup or Setup()).queried(world, grid_poses(world, turned=True), ("image",))
    pairs = np.random.default_rng(0).permutation(grid.pairs(PAIRED_M + 1e-3))[:_PAIRS]
    views, pairs = _in_both_lights(grid), np.vstack([pairs, pairs + len(grid)])
    experts = ExpertPoses.gather(audio, make_matcher(matcher), views, pairs)
    return PairTrials(views, pairs, relative_poses(views, pairs), experts)
