"""`echo` and `echo-odometry`: match what is heard with what the scene model predicts."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from activeloc.audiovisual.base import mapped_echoes
from activeloc.audiovisual.predictions import ASTRAY, MATCHER, VOTERS, Predictions, predict
from activeloc.audiovisual.retrieval import EchoRetrieval
from activeloc.audiovisual.weights import holds_network
from activeloc.core.arrays import Array
from activeloc.core.errors import ConfigError
from activeloc.geometry.frame import Frame
from activeloc.geometry.planar import Pose2D
from activeloc.localizers.protocol import Estimate, Map
from activeloc.mapping.acoustics import RoomAcoustics
from activeloc.mapping.model import SceneModel

_REMEMBERED = 24
_CANDIDATES = 384
_JITTER = 0.03, 0.03, 0.04  # Metres and radians.
_TEMPER = 0.3  # Echoes from nearly one place err together.
_ALLOWANCE = 2.0  # Log odds, for each further echo at a place where the model is a guess.


class EchoMatching(EchoRetrieval):
    """Predicts an echo for every pose of a lattice. A network compares the heard one with each.

    With no scene model to predict from, or with weights that have no matcher, it retrieves.
    """

    @property
    def given(self) -> tuple[str, ...]:  # type: ignore[override]
        matches = self.options.simulation and holds_network(self._weights, MATCHER)
        return (*[MATCHER] * bool(matches), *EchoRetrieval.given)

    @property
    def room(self) -> RoomAcoustics:
        """What was fitted to the mapping echoes."""
        return self._predictions.room if self._predictions else RoomAcoustics()

    def log_likelihood(self, frame: Frame, poses: Array) -> Array:
        """Of the frame's echo at (n, 3) x, y and yaw, over that at an average pose of the map.

        It is never below log 0.03, and all 0 for an echo that cannot be used.
        """
        planar = np.array(poses, float)
        if planar.shape[1:] != (3,) or not np.isfinite(planar).all():
            raise ConfigError("poses must be (n, 3) finite x, y and yaw.")
        if (predictions := self._predictions) is None:
            raise ConfigError("A likelihood needs a map that was made with depth and simulation.")
        if (evidence := self._evidence(frame, predictions)) is None:
            return np.zeros(len(planar))
        planar[:, :2] -= self._origin[:2]
        return evidence[predictions.lattice.rows(planar)]

    def _fit(self, frames: Sequence[Frame], poses: Array, model: SceneModel | None) -> None:
        self._map, self._networks = Map(), {}
        if MATCHER not in self.given or not self._can_simulate(frames, model):
            self._networks = {name: self.network(name) for name in EchoRetrieval.given}
            return super()._fit(frames, poses, model)
        matcher, options = self.network(MATCHER), self.options
        echoes = mapped_echoes(frames, matcher.echo)
        model = model or SceneModel.fuse(frames, poses)
        self._map = Map(**predict(matcher, model, poses, echoes, options.simulation, options.seed))

    def _localize(self, frame: Frame, rng: np.random.Generator) -> Estimate | None:
        if (predictions := self._predictions) is None:
            return super()._localize(frame, rng)
        if (evidence := self._evidence(frame, predictions)) is None:
            return None
        return predictions.estimate(*predictions.likeliest(evidence), frame.pitch)

    def _evidence(self, frame: Frame, predictions: Predictions) -> Array | None:
        echo = self._heard(frame)
        return None if echo is None else predictions.evidence(self.network(MATCHER), echo)

    @property
    def _predictions(self) -> Predictions | None:
        return Predictions.among(self._map.arrays)

    @property
    def _kept(self) -> list[str]:
        return [MATCHER] if MATCHER in self._networks else list(EchoRetrieval.given)

    def _works_with(self, networks: object) -> bool:
        return networks in ([MATCHER], list(EchoRetrieval.given))


class _Heard(NamedTuple):
    odometer: Pose2D
    evidence: Array

    def __deepcopy__(self, memo: dict[int, Any]) -> _Heard:
        return self


class EchoOdometry(EchoMatching):
    """Weighs each pose by the last few echoes, which odometry places relative to it.

    A frame without odometry starts afresh.
    """

    sensors = ("echo", "odometry")

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.reset()

    def reset(self) -> None:
        self._odometer = Pose2D(0.0, 0.0, 0.0)
        self._recent: list[_Heard] = []
        self._survivors = np.zeros((0, 3))

    def _evidence(self, frame: Frame, predictions: Predictions) -> Array | None:
        """A guessed room's errors return in every echo, and would add up to rule it out."""
        evidence = super()._evidence(frame, predictions)
        if evidence is not None and self._recent:
            evidence[:-1] += _ALLOWANCE * predictions.guessed.repeat(len(predictions.lattice.yaws))
        return evidence

    def _localize(self, frame: Frame, rng: np.random.Generator) -> Estimate | None:
        if (predictions := self._predictions) is None:
            return super()._localize(frame, rng)
        if (odometry := frame.planar_odometry) is None:
            self.reset()
        else:
            self._odometer = self._odometer.moved(*odometry.tolist())
            self._survivors = np.column_stack(Pose2D(*self._survivors.T).moved(*odometry.tolist()))
        lattice, candidates = predictions.lattice, self._survivors
        if (evidence := self._evidence(frame, predictions)) is not None:
            self._recent = [*self._recent, _Heard(self._odometer, evidence)][-_REMEMBERED:]
            fresh = predictions.likeliest(evidence, _CANDIDATES)[0]
            nearby = candidates + _JITTER * rng.standard_normal(candidates.shape)
            candidates = np.vstack([candidates, nearby, fresh])
        if len(candidates) == 0:
            return None
        scores = np.zeros(len(candidates))
        for then, evidence in self._recent:
            earlier = Pose2D(*candidates.T).moved(*then.relative_to(self._odometer))
            scores += evidence[lattice.rows(np.column_stack(earlier))]
        # The best in each cell, or one mode would crowd the others out.
        order = np.argsort(-scores)
        kept = order[np.sort(np.unique(lattice.rows(candidates[order]), return_index=True)[1])]
        self._survivors, scores = candidates[kept[:_CANDIDATES]], scores[kept[:_CANDIDATES]]
        scores *= _TEMPER if len(self._recent) > 1 else 1.0
        # All the poses that are no candidates together weigh as the lattice would with no echo.
        chances = special.softmax(np.append(scores, np.log(lattice.size * ASTRAY)))
        return predictions.estimate(self._survivors[:VOTERS], chances[:-1][:VOTERS], frame.pitch)
