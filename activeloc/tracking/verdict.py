"""Camera uncertainty, and the rules that say whether an estimate can be trusted."""

import dataclasses
import functools

import numpy as np

from activeloc.core.arrays import Array
from activeloc.geometry.alignment import Alignment
from activeloc.geometry.frame import Frame
from activeloc.geometry.poses import pose_error
from activeloc.geometry.track import Track, is_same_pose
from activeloc.localizers.protocol import Estimate, Sighting
from activeloc.mapping.model import SceneModel
from activeloc.tracking import evidence, probability
from activeloc.tracking.belief import Belief
from activeloc.tracking.config import TrackerConfig
from activeloc.tracking.evidence import Evidence
from activeloc.tracking.trail import Recent, Trail
from activeloc.tracking.trust import Trust

Reasons = dict[str, float]

MAX_UNCERTAINTY = (1.0, 45.0)
JUDGED_HYPOTHESES = 4
_IDENTITY = np.eye(4)
_LEAST_AGREEMENT = 0.02
_PROMISING = 0.5  # Log odds, under which no rival is worth an alignment.
_WORTH_A_LOOK_BACK = 1.5
_RIVAL_WEIGHT = 0.4  # Of the strongest hypothesis's.
_NO_RIVAL = -6.0


@dataclasses.dataclass(frozen=True)
class Verdict:
    config: TrackerConfig
    lacks: Reasons = dataclasses.field(default_factory=dict)  # Why there was nothing to judge.
    alignment: Alignment | None = None  # Of the frame with the scene model, from the estimate.
    track: Track | None = None  # The best guess from that and the recent frames.
    evidence: Evidence | None = None

    @property
    def camera_uncertainty(self) -> tuple[float, float]:
        """In metres and degrees; the maximum if ICP had nothing to hold."""
        if self.alignment is None or self.alignment.agreement < _LEAST_AGREEMENT:
            return MAX_UNCERTAINTY
        distance, angle = pose_error(self.alignment.correction, _IDENTITY)
        return min(MAX_UNCERTAINTY[0], distance), min(MAX_UNCERTAINTY[1], angle)

    @functools.cached_property
    def probability(self) -> float:
        if self.evidence is None:
            return 0.0
        return probability.probabilities(np.array([self.evidence]), self._limits).item()

    @functools.cached_property
    def localized(self) -> bool:
        if self.config.stop == "icp":
            return not self.reasons
        return self.probability >= self.config.stopping.probability

    @functools.cached_property
    def reasons(self) -> Reasons:
        if self.evidence is None:
            return self.lacks
        if self.config.stop == "icp":
            (distance, angle), limits = self.camera_uncertainty, self.config.stopping
            tests = (
                ("translation", distance, limits.translation_m),
                ("rotation", angle, limits.rotation_deg),
            )
            return {name: figure for name, figure, most in tests if figure > most}
        if self.localized:
            return {}
        return {"probability": self.probability} | probability.doubts(self.evidence, self._limits)

    @property
    def _limits(self) -> tuple[float, float]:
        return self.config.success_m, self.config.success_deg


@dataclasses.dataclass(frozen=True)
class Judge:
    """Judges one estimate after another by the scene model. Each step gives the next judge."""

    model: SceneModel
    trust: Trust
    config: TrackerConfig
    trail: Trail | None = None
    recent: Recent = Recent()  # noqa: RUF009

    def moved(self, frame: Frame) -> Judge:
        trail, motion = self.trail, frame.previous_from_current
        trail = None if trail is None or motion is None else trail.moved(motion)
        return dataclasses.replace(self, trail=trail, recent=self.recent.after(frame))

    def align(self, frame: Frame, pose: Array) -> Alignment:
        depth_scale = self.trail.track.depth_scale if self._is_on_trail(pose) else 1.0  # type: ignore[union-attr]
        return self.model.align(frame, pose, self.trust.residuals, depth_scale=depth_scale)

    def rivals(self, frame: Frame, estimate: Estimate, own: Sighting) -> list[Sighting]:
        """The localizer's next hypothesis at another place, if it is worth a look."""
        hypotheses = estimate.hypotheses[:JUDGED_HYPOTHESES]
        least = _RIVAL_WEIGHT * max(weight for _, weight in hypotheses)
        for pose, weight in hypotheses if own.log_odds > _PROMISING else ():
            if weight >= least and not is_same_pose(pose, own.pose):
                alignment = self.model.align(frame, pose, self.trust.residuals)
                return [Sighting(pose @ alignment.correction, alignment.log_odds)]
        return []

    def judge(
        self,
        frame: Frame,
        pose: Array,
        alignment: Alignment,
        sightings: list[Sighting],
        belief: Belief | None,
    ) -> tuple[Verdict, Judge]:
        """`alignment` is from `align`. `sightings` are the frame's at other poses."""
        kept, jump_m, recent = self.trail, 0.0, self.recent
        is_on_trail = self._is_on_trail(pose)
        if kept and is_on_trail:
            track = kept.track.corrected(alignment, pose)
            jump_m = pose_error(track.pose, kept.track.pose)[0]
            trail = kept.extended(track, alignment, jump_m, recent)
        else:
            trail = Trail.of(Track(pose).corrected(alignment), alignment, recent.number)
        if alignment.log_odds > _WORTH_A_LOOK_BACK:
            trail = trail.followed_back(recent, self._align_from)
        # One stray estimate should not wipe out a good trail.
        kept = kept if kept and not is_on_trail and kept.log_odds - 1 > trail.log_odds else trail
        refined = trail.track.pose
        others = (odds for other, odds in sightings if not is_same_pose(other, refined, 0.7))
        lead = max(others, default=-np.inf) - alignment.log_odds
        found = evidence.gather(pose, alignment, trail, jump_m, max(lead, _NO_RIVAL), self.trust)
        if belief is not None:
            mount = frame.pitches[1], self.config.motion.radius_m
            found = evidence.on_plan(found, refined, belief, *mount)
        verdict = Verdict(self.config, {}, alignment, trail.track, found)
        return verdict, dataclasses.replace(self, trail=kept)

    def _align_from(self, frame: Frame, track: Track) -> Alignment:
        residuals = self.trust.residuals
        return self.model.align(frame, track.pose, residuals, depth_scale=track.depth_scale)

    def _is_on_trail(self, pose: Array) -> bool:
        return self.trail is not None and is_same_pose(pose, self.trail.track.pose, 1.5)
