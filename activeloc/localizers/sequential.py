"""`sequential`: a localizer that remembers, over any other."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from activeloc.audio.config import EchoConfig
from activeloc.core.arrays import Array
from activeloc.core.errors import ConfigError
from activeloc.geometry.frame import Frame
from activeloc.geometry.poses import shifted
from activeloc.geometry.track import Track, is_same_pose, novelty
from activeloc.localizers.protocol import Estimate, Localizer, PlanBelief, Sighting
from activeloc.localizers.refinement import ModelWrapper, ranked_estimate
from activeloc.localizers.registry import forget
from activeloc.mapping.acoustics import model_ears

_TRACKS = 2
_ALIGNMENTS = 4  # In one frame. They are what a step costs.
_MEMORY = 0.7  # Old evidence fades, so that a wrong belief can be overturned.
_HOPELESS, _SUPPORTED = -1.5, 0.2
_SETTLED = 6.0
_REFUTED = -1.0  # One frame's log odds, past which a track's history no longer counts.
_LEAST_CHANCE, _LIKELY = 0.003, 0.02
_ECHO_BINS = 12
_USUAL_ECHO_GAP_DB = 3.0


class _Candidate(NamedTuple):
    track: Track
    score: float = 0.0


def _is_among(pose: Array, candidates: list[_Candidate]) -> bool:
    return any(is_same_pose(pose, each.track.pose) for each in candidates)


class Sequential(ModelWrapper):
    """Keeps a few poses, moves them by odometry, and weighs and refines them with each frame.

    The inner localizer's estimates join as new hypotheses. So do the likely places of `belief`,
    which a tracker sets before each frame, and then weighs by the `sightings`.
    A frame without odometry starts afresh.
    """

    def __init__(self, inner: Localizer) -> None:
        super().__init__(inner)
        self.sensors = (*self.sensors, "odometry")
        self.belief: PlanBelief | None = None
        self.sightings: list[Sighting] = []
        self._kept: list[_Candidate] = []

    def reset(self) -> None:
        self._kept, self.belief, self.sightings = [], None, []
        forget(self.inner)

    def localize(self, frame: Frame, rng: np.random.Generator) -> Estimate | None:
        self.sightings, candidates = [], []
        if (motion := frame.previous_from_current) is None:
            self._kept = []
        else:
            memory = 1 - (1 - _MEMORY) * novelty(motion)
            for track, score in self._kept:
                moved, log_odds = self._weigh(frame, track.moved(motion))
                score = memory * score + novelty(motion) * log_odds
                candidates.append(
                    _Candidate(moved, score if log_odds > _REFUTED else min(score, log_odds))
                )
        tried = list(candidates)
        for pose in self._newcomers(frame, rng):
            # With a track that is well borne out, one newcomer is enough to catch a mistake.
            is_settled = any(each.score > _SETTLED for each in candidates[: len(self._kept)])
            if len(candidates) < (
                len(self._kept) + 1 if is_settled else _ALIGNMENTS
            ) and not _is_among(pose, tried):
                candidates.append(self._weigh(frame, Track(pose)))
                tried += candidates[-1], _Candidate(Track(pose))
        ranked: list[_Candidate] = []
        for candidate in sorted(candidates, key=self._standing, reverse=True):
            if not _is_among(candidate.track.pose, ranked):
                ranked.append(candidate)
        # With no floor plan to propose them again, keep weak tracks for longer.
        least = _SUPPORTED if self.belief else _HOPELESS
        self._kept = [each for each in ranked if each.score > least][:_TRACKS]
        scored = [(self._standing(each), each.track.pose) for each in ranked]
        if scored and self.is_shape_only:
            scored[0] = scored[0][0], self.polished(frame, scored[0][1])
        return ranked_estimate(scored)

    def _newcomers(self, frame: Frame, rng: np.random.Generator) -> list[Array]:
        """The poses most worth an alignment, first."""
        proposals = self.proposals(frame, rng, _ALIGNMENTS)
        if self.belief is None:
            return proposals
        modes = list(itertools.islice(self.belief.likely_poses(frame.pitches[1]), _ALIGNMENTS))
        likely = [pose for pose in proposals if self.belief.chance(pose) > _LIKELY]
        # In turns, so that a belief that is sure and wrong cannot shut the localizer out.
        first = [*modes[:1], *proposals[:1]][:: 1 if rng.random() < 0.6 else -1]
        return [*likely[:1], *first, *modes[1:], *likely[1:], *proposals[1:]]

    def _standing(self, candidate: _Candidate) -> float:
        chance = self.belief.chance(candidate.track.pose) if self.belief else 1.0
        return candidate.score + 0.7 * math.log(max(chance, _LEAST_CHANCE))

    def _weigh(self, frame: Frame, track: Track) -> _Candidate:
        refined, alignment = self.refine(frame, track)
        self.sightings.append(Sighting(refined.pose, alignment.log_odds))
        return _Candidate(refined if alignment.is_in_line else track, alignment.log_odds)


def _early_envelope_db(recording: Array) -> Array:
    """Each ear's energy in bins of a thirtieth, after the direct sound, less its mean level."""
    size = recording.shape[1] // 30
    energy = (
        np.square(recording[:, 2 * size : (2 + _ECHO_BINS) * size])
        .reshape(2, _ECHO_BINS, size)
        .sum(axis=2)
    )
    levels = 10 * np.log10(energy + 1e-3 * energy.mean() + 1e-12)
    return levels - levels.mean()


class EchoSequential(Sequential):
    """Also compares the echo with one traced in the scene model. It expects the default echo."""

    def __init__(self, inner: Localizer) -> None:
        super().__init__(inner)
        self.sensors = (*self.sensors, "echo")

    def _weigh(self, frame: Frame, track: Track) -> _Candidate:
        track, score = super()._weigh(frame, track)
        if frame.echo is None:
            return _Candidate(track, score)
        expected = model_ears(self.model, EchoConfig()).record(
            shifted(track.pose, -self.model.origin)
        )
        if frame.echo.shape != expected.shape:
            raise ConfigError(
                f"sequential-echo needs the default echo of {expected.shape}, "
                f"not {frame.echo.shape}."
            )
        gap = np.abs(_early_envelope_db(frame.echo) - _early_envelope_db(expected)).mean()
        return _Candidate(track, score + float(np.clip(_USUAL_ECHO_GAP_DB - gap, -2, 2)) / 2)
