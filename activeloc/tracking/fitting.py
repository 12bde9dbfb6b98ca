"""The slow stages of a prior map. Each is cached where its inputs have a key."""

import contextlib
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from activeloc.core.arrays import Array, frozen
from activeloc.core.cache import cached_arrays, cached_folder
from activeloc.core.plugins import plugin_errors
from activeloc.core.sources import stage_key
from activeloc.geometry.alignment import Residuals
from activeloc.geometry.frame import Frame
from activeloc.localizers.protocol import Localizer
from activeloc.localizers.refinement import ModelWrapper
from activeloc.localizers.registry import cache_key, copy_of, sensors_of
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
    survey: Survey, model: SceneModel, trust: Trust, localizer: Any, key: str | None = None
) -> Localizer:
    """Fits a new localizer, or loads it. `key` is a hash of the survey and the model."""
    if isinstance(localizer, ModelWrapper):  # So its model and its inner map are kept only once.
        inner = fit_localizer(survey, model, trust, localizer.inner, key)
        localizer.adopt(inner, model, trust.residuals)
        return cast(Localizer, localizer)

    def fit(unfitted: Any) -> Any:
        frames = survey.frames("echo" in sensors_of(unfitted))
        with plugin_errors(unfitted, "fit"):
            unfitted.fit(frames, survey.poses.copy(), model)
        return unfitted

    def fit_and_save(folder: Path) -> None:
        fitted = fit(copy_of(localizer))
        with plugin_errors(fitted, "save"):
            fitted.save(folder)

    if key is None or (own_key := cache_key(localizer)) is None:
        return cast(Localizer, fit(localizer))
    folder = cached_folder("localizers", stage_key(own_key, key), fit_and_save)
    with plugin_errors(localizer, "load"):
        localizer.load(folder)
    # It may read its files later, and the cache keeps an entry for as long as its path lives.
    with contextlib.suppress(TypeError):  # A class with slots has no weak references.
        weakref.finalize(localizer, bool, folder)
    return cast(Localizer, localizer)
