"""Measures how a sensor usually differs from the model, on the frames that made the model."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from activeloc.core.arrays import Array
from activeloc.geometry.alignment import Alignment, Residuals
from activeloc.geometry.frame import Frame
from activeloc.geometry.images import DEPTH
from activeloc.geometry.poses import pose_of_twist
from activeloc.mapping.model import SceneModel

_SAMPLED_FRAMES = 24
_USUAL_MISFIT = 0.45  # In deviations. Up to this, a sensor is as good as ICP expects.
_AT_EDGES = 0.006  # The share of any view that falls on the wrong side of an edge.
_FLATNESS_WIDTH, _FLAT = 16, 0.002
_NUDGE = (0.015,) * 3 + (0.005,) * 3
_HARMLESS_M = 0.008
_CLEARLY = 1.1  # Shape alone must do better by this factor.
_SHAPE_ALONE = 500.0


def measure_residuals(model: SceneModel, frames: Sequence[Frame], poses: Array) -> Residuals:
    """Where colour is so out of line with depth as to mislead ICP, shape goes alone."""
    chosen = np.unique(np.linspace(0, len(poses) - 1, _SAMPLED_FRAMES).astype(int)).tolist()
    samples = [(frames[row], poses[row]) for row in chosen]

    # From the pose itself, ICP would seem exact wherever it has nothing to go by.
    nudges = np.random.default_rng(0).normal(size=(len(samples), 6)) * _NUDGE

    def error_m(weight: float) -> float:
        errors = []
        for (frame, pose), nudge in zip(samples, map(pose_of_twist, nudges), strict=True):
            found = model.align(frame, pose @ nudge, Residuals(color_weight=weight))
            errors.append(math.hypot(*(nudge @ found.correction)[:3, 3]))
        return float(np.median(errors))

    error = error_m(1.0)
    misleads = error > _HARMLESS_M and error > _CLEARLY * error_m(0.0)
    residuals = Residuals(color_weight=float(not misleads))
    alignments = [model.align(*sample, residuals) for sample in samples]
    figures = [
        (each.misfit, math.hypot(*each.correction[:3, 3]), *each.appearance.flaws, *_strays(each))
        for each in alignments
        if each.has_hold
    ]
    if not figures:
        return Residuals()
    misfit, *flaws = np.median(figures, axis=0).tolist()
    return Residuals(residuals.color_weight, max(misfit / _USUAL_MISFIT, 1.0), *flaws)._replace(
        flatness=flatness([frame for frame, _ in samples])
    )


def flatness(frames: Sequence[Frame]) -> float:
    """Under real light no two places look quite the same. Without shading, many do."""
    steps = []
    for frame in frames:
        image, _ = frame.binned(_FLATNESS_WIDTH)
        grey, has_depth = sum(map(image.plane, range(3))), image.plane(DEPTH) > 0
        steps.append(np.diff(np.log(grey + 1.0), axis=0)[has_depth[1:] & has_depth[:-1]])
    every = np.abs(np.concatenate(steps))
    return float(np.count_nonzero(every < _FLAT) / max(len(every), 1))


def _strays(alignment: Alignment) -> tuple[float, float]:
    return max(alignment.conflict - _AT_EDGES, 0), max(alignment.occlusion - _AT_EDGES, 0)


def stored_residuals(document: Mapping[str, Any]) -> Residuals:
    """Older formats have a colour noise alone, which was huge where ICP went by shape."""
    if "residuals" not in document:
        return Residuals(color_weight=float(document["color_noise"] < _SHAPE_ALONE))
    return Residuals(**{name: float(each) for name, each in document["residuals"].items()})
