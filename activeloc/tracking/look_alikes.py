"""Finds the places that a map's localizer takes for one another."""

from typing import NamedTuple

import numpy as np

from activeloc.core.arrays import Array
from activeloc.core.parallel import thread_map
from activeloc.geometry.planar import Pose2D
from activeloc.localizers.registry import copy_of, forget, localize_safely, sensors_of, view_for
from activeloc.tracking.prior_map import PriorMap
from activeloc.tracking.sensors import ModelSensors

_MOST_TRIES = 400
_WIDTH = 160
_LEAST_SHOWN = 0.5  # Of a view. The rest was never mapped, and may well tell the two apart.
_SAME = 1.5, 1.0  # Metres and radians.


class LookAlike(NamedTuple):
    here: Pose2D
    there: Pose2D
    views: int  # Of those tried, how many near one were placed near the other.


def find_look_alikes(prior: PriorMap, failing: Array) -> list[LookAlike]:
    """Tries (n, 3) views again. The pairs that are most often confused come first."""
    config, plan = prior.config, prior.floor_plan
    sensors = ModelSensors(prior.model, prior.camera.at_most(_WIDTH), config)
    tried = np.random.default_rng(0).permutation(failing)[:_MOST_TRIES]

    def taken_for(row: int) -> Pose2D | None:
        """Another place, if the view fits the model there as a stop would have to."""
        view, localizer = Pose2D(*tried[row]), copy_of(prior.localizer)
        pose = plan.camera_pose(view, config.camera_height_m, config.camera_pitch)
        frame = sensors.capture(pose, row, "echo" in sensors_of(localizer))
        if np.mean(frame.require_depth() > 0) < _LEAST_SHOWN:
            return None
        forget(localizer)
        found = localize_safely(localizer, view_for(localizer, frame), np.random.default_rng(row))
        if found is None or _is_same(view, Pose2D.of(found.pose)):
            return None
        alignment = prior.model.align(frame, found.pose, prior.trust.residuals)
        is_alike = alignment.overlap > _LEAST_SHOWN and alignment.is_convincing
        return Pose2D.of(found.pose) if is_alike else None

    pairs: list[LookAlike] = []
    others = thread_map(taken_for, range(len(tried)), "Comparing places")
    for here, there in zip(map(Pose2D._make, tried.tolist()), others, strict=True):
        if there is None:
            continue
        for row, pair in enumerate(pairs):
            ends = (here, there), (there, here)
            if any(_is_same(pair.here, one) and _is_same(pair.there, two) for one, two in ends):
                pairs[row] = pair._replace(views=pair.views + 1)
                break
        else:
            pairs.append(LookAlike(here, there, 1))
    return sorted(pairs, key=lambda pair: -pair.views)


def _is_same(one: Pose2D, other: Pose2D) -> bool:
    return bool(one.is_near(np.array([other]), *_SAME)[0])
