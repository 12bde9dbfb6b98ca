"""`Tracker`: from frames to fixes, on a prior map."""

import math
import numbers
from typing import Any, Self

import numpy as np

from activeloc.core.arrays import Array
from activeloc.core.errors import ConfigError
from activeloc.geometry.frame import Frame
from activeloc.geometry.track import is_same_pose
from activeloc.localizers.protocol import Estimate, Localizer, Sighting
from activeloc.localizers.registry import (
    copy_of,
    flaws_for,
    forget,
    is_stateful,
    likelihood_of,
    localize_safely,
    sensors_of,
    view_for,
)
from activeloc.localizers.sequential import Sequential
from activeloc.mapping.scan import NO_SCAN
from activeloc.tracking.belief import Belief
from activeloc.tracking.briefing import Briefing
from activeloc.tracking.fix import Fix
from activeloc.tracking.maps import find_covered
from activeloc.tracking.observations import Snapshot, observe
from activeloc.tracking.odometry import estimate_motion
from activeloc.tracking.prior_map import PriorMap
from activeloc.tracking.verdict import JUDGED_HYPOTHESES, Judge, Verdict


class Tracker:
    """Says where a camera is, whether that is sure, and what an agent observes there.

    The same frames and seed give the same fixes. `options` change the map's `observations`,
    `actions`, `stop`, `stopping` or `max_steps` for this tracker.
    """

    def __init__(self, prior: PriorMap, seed: int = 0, **options: Any) -> None:
        if not isinstance(prior, PriorMap):
            raise ConfigError(f"A tracker needs a PriorMap, not {prior!r:.80}.")
        if not isinstance(seed, numbers.Integral) or seed < 0:
            raise ConfigError(f"A seed is an integer of at least 0, not {seed!r}.")
        self.prior_map: PriorMap = prior.with_options(**options)
        self._seed: int = int(seed)
        self._last: Snapshot | None = None
        self._localizer: Localizer = copy_of(prior.localizer)
        self.reset()

    @property
    def briefing(self) -> Briefing:
        """For `agent.reset`. It needs a map with a floor plan."""
        return self.prior_map.briefing

    @property
    def belief(self) -> Belief | None:
        """After the last frame. It needs a floor plan, and under `stop="icp"` a use."""
        return self._last.belief if self._last else None

    def reset(self) -> None:
        """Forgets every frame."""
        self._frames = 0
        self._start_afresh()

    def update(self, frame: Frame, collided: bool = False) -> Fix:
        """Takes the next frame. `collided` says that the last move was blocked."""
        prior, config = self.prior_map, self.prior_map.config
        frame = self._with_motion(self._with_pitches(self._checked(frame)))
        belief = self._moved_belief(frame)
        if isinstance(localizer := self._localizer, Sequential):
            localizer.belief = belief if prior.model.ranges else None  # A hand is on no plan.
        hypotheses = max(config.maps.hypotheses, JUDGED_HYPOTHESES)
        estimate = localize_safely(localizer, view_for(localizer, frame), self._rng(0), hypotheses)
        self._frames += 1
        verdict, belief = self._judged(frame, estimate, belief)
        self._last = Snapshot(
            frame, bool(collided), estimate, verdict, belief, *self._recent(frame, estimate)
        )
        pose = None if estimate is None else prior.recording_from_world @ estimate.pose
        return Fix(pose, self.observe(), estimate, verdict)

    def observe(self) -> dict[str, Array]:
        """The last fix's observation again, in fresh arrays."""
        if self._last is None:
            raise ConfigError("The tracker has had no frame yet.")
        return observe(self._last, self.prior_map)

    def __copy__(self) -> Self:
        """An independent tracker. All else that it holds is replaced and never changed."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        if is_stateful(self._localizer):
            twin._localizer = copy_of(self._localizer)
        return twin

    def _start_afresh(self) -> None:
        forget(self._localizer)
        self._last = None
        prior = self.prior_map
        self._judge = Judge(prior.model, prior.trust, prior.config)

    def _checked(self, frame: Frame) -> Frame:
        if not isinstance(frame, Frame):
            raise ConfigError(f"A tracker takes an activeloc.Frame, not a {type(frame).__name__}.")
        if frame.depth is None and "depth" in sensors_of(self._localizer):
            raise ConfigError("This frame has no depth, and the map's localizer needs it.")
        return frame

    def _with_pitches(self, frame: Frame) -> Frame:
        now = self.prior_map.config.camera_pitch if frame.pitch is None else float(frame.pitch)
        return frame.with_pitches(self._last.frame.pitches[1] if self._last else now, now)

    def _with_motion(self, frame: Frame) -> Frame:
        """The frame with odometry if it continues the last one, and otherwise without."""
        if self._last is None:
            return frame if frame.odometry is None else frame.without("odometry")
        if frame.odometry is not None:
            return frame
        prior = self.prior_map
        motion = estimate_motion(
            self._last.frame, frame, prior.config.motion, prior.trust.residuals
        )
        if motion is None:
            self._start_afresh()
            return frame
        return frame.with_odometry(motion)

    def _rng(self, stream: int) -> np.random.Generator:
        """The localizer has its own, so that no estimate depends on whether a belief is kept."""
        return np.random.Generator(np.random.PCG64(self._seed << 64 | stream << 63 | self._frames))

    @property
    def _judges_alone(self) -> bool:
        """The paper's rule needs neither the recent frames nor the floor plan."""
        return self.prior_map.config.stop == "icp"

    def _moved_belief(self, frame: Frame) -> Belief | None:
        prior, localizer = self.prior_map, self._localizer
        is_used = isinstance(localizer, Sequential) or not self._judges_alone
        if not ((prior.model.ranges and is_used) or "belief" in prior.config.observations):
            return None
        belief = self.belief or Belief.on(prior.ranges)
        scan = NO_SCAN
        if frame.depth is not None:
            scan = belief.table.read(frame.depth, frame.camera, frame.pitches[1])
        belief = belief.after(frame.planar_odometry, scan, self._rng(1))
        likelihood = likelihood_of(localizer, frame)
        return belief.heard(likelihood) if likelihood else belief

    def _judged(
        self, frame: Frame, estimate: Estimate | None, belief: Belief | None
    ) -> tuple[Verdict, Belief | None]:
        """The verdict, and the belief once it knows how the frame matched the scene model."""
        prior, localizer = self.prior_map, self._localizer
        judge = self._judge
        if not self._judges_alone:
            self._judge = judge = judge.moved(frame)
        if estimate is None:
            return Verdict(prior.config, {"no_estimate": 0.0} | flaws_for(localizer, frame)), belief
        if frame.depth is None:
            return Verdict(prior.config, {"no_depth": 0.0}), belief
        alignment = judge.align(frame, estimate.pose)
        own = Sighting(estimate.pose @ alignment.correction, alignment.log_odds)
        if isinstance(localizer, Sequential):
            others = [each for each in localizer.sightings if not is_same_pose(each.pose, own.pose)]
        else:
            others = judge.rivals(frame, estimate, own)
        belief = belief and belief.seen_from([own, *others])
        on_plan = belief if prior.model.ranges and not self._judges_alone else None
        verdict, later = judge.judge(frame, estimate.pose, alignment, others, on_plan)
        self._judge = judge if self._judges_alone else later
        return verdict, belief

    def _recent(
        self, frame: Frame, estimate: Estimate | None
    ) -> tuple[tuple[tuple[float, float], ...], tuple[Array, ...]]:
        """The `positions` and `covered` of a `Snapshot`."""
        prior, maps = self.prior_map, self.prior_map.config.maps
        positions, covered = (self._last.positions, self._last.covered) if self._last else ((), ())
        position = (
            (estimate.pose.item(3), estimate.pose.item(7)) if estimate else (math.nan, math.nan)
        )
        if "world_map" in prior.config.observations:
            points = prior.uncertainty.points
            is_covered = np.zeros(len(points), bool)
            if estimate and frame.depth is not None:
                is_covered = find_covered(points, frame, estimate.pose, maps.point_radius_m) >= 0
            covered = (is_covered, *covered)[: maps.history]
        return (position, *positions)[: maps.history], covered
