"""The slow stages of a prior map. Each is cached where its inputs have a key."""

import contextlib
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from activeloc.core.arrays import Array, frozen
from activeloc.core.cache import cached_arrays, cached_folder
from activeloc.core.plugins import plugin_errors
from activeloc.core.sources import stage_key
from activeloc.geometry.alignment import Residuals
from activeloc.geometry.frame import Frame
from activeloc.localizers.protocol import Localizer
from activeloc.localizers.registry import LocalizerSpec, make_localizer, sensors_of
from activeloc.mapping.model import SceneModel, model_arrays
from activeloc.mapping.residuals import measure_residuals
from activeloc.scenes.scene import Scene
from activeloc.tracking.trust import Trust


class Survey(NamedTuple):
    """Mapping frames in a level world. They are asked for only if the cache cannot serve."""

    frames: Callable[[bool], Sequence[Frame]]  # With echoes, if its argument is true.
    poses: Array
    key: str | None = None  # A hash of the poses and the images.


def fuse_model(survey: Survey, voxel_m: float) -> SceneModel:
    def fuse() -> dict[str, Array]:
        return model_arrays(survey.frames(False), survey.poses, voxel_m)

    key = survey.key and stage_key(survey.key, voxel_m)
    return SceneModel(Scene("model", cached_arrays("models", key, fuse) if key else fuse()))


def trust_in(model: SceneModel, survey: Survey, voxel_m: float) -> Trust:
    def measure() -> dict[str, Array]:
        return {"all": np.array(measure_residuals(model, survey.frames(False), survey.poses))}

    key = survey.key and stage_key(survey.key, voxel_m)
    found = cached_arrays("residuals", key, measure) if key else measure()
    return Trust(Residuals(*found["all"].tolist()), frozen(survey.poses[:, :3, 3]))


def fit_localizer(
    survey: Survey, model: SceneModel, spec: LocalizerSpec, key: str | None = None
) -> Localizer:
    """`key` is a hash of the survey, the model and the unfitted localizer."""

    def fit() -> Any:
        fitted = make_localizer(spec)
        frames = survey.frames("echo" in sensors_of(fitted))
        with plugin_errors(fitted, "fit"):
            fitted.fit(frames, survey.poses.copy(), model)
        return fitted

    def fit_and_save(folder: Path) -> None:
        fitted = fit()
        with plugin_errors(fitted, "save"):
            fitted.save(folder)

    if key is None:
        return fit()
    localizer: Any = make_localizer(spec)
    folder = cached_folder("localizers", key, fit_and_save)
    with plugin_errors(localizer, "load"):
        localizer.load(folder)
    # It may read its files later, and the cache keeps an entry for as long as its path lives.
    with contextlib.suppress(TypeError):  # A class with slots has no weak references.
        weakref.finalize(localizer, bool, folder)
    return localizer
