"""Echoes predicted from the scene model, whose materials are fitted to the mapping echoes."""

import functools
from typing import NamedTuple

import numpy as np

from activeloc.audio.builtin import TracedEchoes
from activeloc.audio.config import EchoConfig
from activeloc.audio.frontend import LEVELS, envelopes
from activeloc.audio.materials import Assignment
from activeloc.audio.mirrors import Mirrors, mirrors_from
from activeloc.audio.signals import BANDS
from activeloc.core.arrays import Array
from activeloc.core.parallel import thread_map
from activeloc.mapping.closure import Closure, Kind, close
from activeloc.mapping.model import SceneModel
from activeloc.scenes.scene import FaceNames, MeshPart, Scene, scene_arrays

_RAYS = 96
_EXPECTED_RAYS = 192  # With no diffuse sound drawn, the rays are the only noise that is left.
_OWN_SEED = 0x5EED << 44  # A prediction must not share the random numbers of what it predicts.
_FITTED_ECHOES = 40
_ABSORPTIONS = (0.05, 0.12, 0.25, 0.45, 0.7)
_SCATTERINGS = (0.05, 0.1, 0.2, 0.35, 0.6)
_CEILINGS_ABOVE_HEAD_M = np.arange(0.5, 3.5, 0.06)


class RoomAcoustics(NamedTuple):
    """What a camera cannot tell. The defaults are usual figures, one for each `Kind`."""

    absorption: tuple[float, ...] = (0.12, 0.12, 0.12, 0.12, 0.25)
    scattering: tuple[float, ...] = (0.2, 0.2, 0.2, 0.35, 0.6)
    ceiling_z: float | None = None  # Of a ceiling that was heard and not seen.

    def materials(self) -> Assignment:
        absorption = np.outer(self.absorption, np.ones(BANDS))
        return Assignment([kind.name for kind in Kind], absorption, np.array(self.scattering))


@functools.lru_cache(maxsize=4)
def _closure(model: SceneModel, head_z: float | None) -> Closure:
    if ranges := model.ranges:
        head_z = ranges.plan.storeys[ranges.plan.storey] + ranges.camera_height_m
    return close(model, float(np.median(model.mesh.vertices[:, 2])) if head_z is None else head_z)


@functools.lru_cache(maxsize=4)
def _mesh(
    model: SceneModel, head_z: float | None, ceiling_z: float | None
) -> tuple[Scene, Mirrors]:
    closure = _closure(model, head_z)
    quads, kinds, planes, *_ = closure.under(closure.ceiling_z or ceiling_z)
    vertices = quads.reshape(-1, 3)
    faces = (4 * np.arange(len(quads))[:, None, None] + ((0, 1, 2), (0, 2, 3))).reshape(-1, 3)
    names = FaceNames([kind.name for kind in Kind], np.repeat(kinds, 2))
    part = MeshPart("model", vertices, faces, np.zeros(vertices.shape, np.uint8), face_names=names)
    scene = Scene("closed model", scene_arrays([part], np.eye(4)))
    return scene, mirrors_from(scene, np.repeat(planes, 2))


@functools.lru_cache(maxsize=4)
def model_ears(
    model: SceneModel,
    echo: EchoConfig,
    room: RoomAcoustics = RoomAcoustics(),
    head_z: float | None = None,
    rays: int = _RAYS,
) -> TracedEchoes:
    """In the closed model. `head_z` is needed only where the model has no floor plan."""
    config = echo.replace(backend="builtin", folder=None, rays=rays, seed=echo.seed ^ _OWN_SEED)
    scene, mirrors = _mesh(model, None if model.ranges else head_z, room.ceiling_z)
    return TracedEchoes(scene, config, room.materials(), mirrors)


def expecting_ears(
    model: SceneModel, echo: EchoConfig, room: RoomAcoustics, poses: Array
) -> TracedEchoes:
    """For `expected_envelopes`, in a model that was mapped from `poses`."""
    return model_ears(model, for_envelopes(echo), room, head_height(poses), _EXPECTED_RAYS)


def simulated_echoes(
    model: SceneModel, poses: Array, echo: EchoConfig, room: RoomAcoustics = RoomAcoustics()
) -> Array:
    ears = model_ears(model, echo, room, head_height(poses))

    def record(row: int) -> Array:
        return ears.record(poses[row], seed=row ^ _OWN_SEED).astype(np.float16)

    return np.array(thread_map(record, range(len(poses)), "Simulating echoes"))


def for_envelopes(echo: EchoConfig) -> EchoConfig:
    """No longer than envelopes need. They do not depend on the chirp or the rate."""
    return echo.replace(
        waveform=None, chirp_s=0.001, chirp_hz=(20, 10_000), sample_rate=22_050, duration_s=0.042
    )


def fit_room(model: SceneModel, echo: EchoConfig, poses: Array, echoes: Array) -> RoomAcoustics:
    """The materials, and a ceiling that was not seen, that best explain some mapping echoes."""
    rows = np.random.default_rng(0).permutation(len(poses))[:_FITTED_ECHOES]
    heard, head_z = envelopes(echoes[rows], echo)[:, :LEVELS], head_height(poses)

    @functools.cache
    def misfit(room: RoomAcoustics) -> float:
        ears = model_ears(model, for_envelopes(echo), room, head_z)
        # With diffuse sound that is drawn, as the heard is. The log of its mean would be too high.
        predicted = envelopes(np.array([ears.record(pose) for pose in poses[rows]]), ears.config)
        gaps = predicted[:, :LEVELS].astype(np.float32) - heard
        return float(np.square(gaps).mean())

    room = RoomAcoustics()
    if _closure(model, None if model.ranges else head_z).ceiling_z is None:
        heights = (None, *(head_z + _CEILINGS_ABOVE_HEAD_M).tolist())
        room = min((room._replace(ceiling_z=each) for each in heights), key=misfit)
    for kind in Kind:
        trials = (_with(room.scattering, kind, each) for each in _SCATTERINGS)
        room = min((room._replace(scattering=each) for each in trials), key=misfit)
    for kind in Kind:
        trials = (_with(room.absorption, kind, each) for each in _ABSORPTIONS)
        room = min((room._replace(absorption=each) for each in trials), key=misfit)
    return room


def _with(values: tuple[float, ...], index: int, value: float) -> tuple[float, ...]:
    return (*values[:index], value, *values[index + 1 :])


def head_height(poses: Array) -> float:
    return float(np.median(poses[:, 2, 3]))
