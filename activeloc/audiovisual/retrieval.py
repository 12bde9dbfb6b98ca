"""`echo-retrieval` and `av-retrieval`: find the most alike mapped view, and the pose from it."""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import special

from activeloc.audio.expectation import expected_envelopes
from activeloc.audiovisual.base import AudioVisual, mapped_echoes
from activeloc.audiovisual.gates import make_matcher, pose_numbers, prefers_image
from activeloc.audiovisual.networks import Network
from activeloc.audiovisual.objectives import PAIRED_M, RIGHT_RETRIEVAL_M, SHARPNESS
from activeloc.audiovisual.predictions import MATCHER, Predictions, predict
from activeloc.audiovisual.voting import likeness_of, voted
from activeloc.audiovisual.weights import holds_network, load_network
from activeloc.core.arrays import Array, pick_fields
from activeloc.core.tensors import on_device
from activeloc.geometry.frame import Frame
from activeloc.localizers.matching import Landmarks
from activeloc.localizers.protocol import Estimate, Map
from activeloc.mapping.acoustics import expecting_ears, fit_room, simulated_echoes
from activeloc.mapping.model import SceneModel

_RETRIEVED = 24
_GATED = "echo-descriptor", "echo-relative", "netvlad", "place-gate"
_TURN_M = 0.2  # What a radian counts for, in finding the mapped view nearest to a pose.
_PNP_TRIES = 100


def describe(network: Network, readings: Array) -> Array:
    """The descriptors of echoes or of images."""
    return network(network.features(dict.fromkeys(network.trunks, readings))).cpu().numpy()


class EchoRetrieval(AudioVisual):
    """Localizes by the echo alone. The best retrievals each give a pose, and those vote."""

    sensors: tuple[str, ...] = ("echo",)
    given: ClassVar[tuple[str, ...]] = ("echo-descriptor", "echo-relative")
    simulated_per_m2 = 80.0

    def _fit(self, frames: Sequence[Frame], poses: Array, model: SceneModel | None) -> None:
        simulated = self._simulated_poses(frames, poses, model)
        self._map = Map(**self._described(frames, poses, simulated))

    def _described(
        self, frames: Sequence[Frame], poses: Array, simulated: tuple[SceneModel, Array] | None
    ) -> dict[str, Array]:
        descriptor, relative = map(self.network, EchoRetrieval.given)
        echoes = mapped_echoes(frames, self._echo)
        parts = [{"echo": echoes}]
        if simulated:
            (model, added), echo = simulated, self._echo
            room = fit_room(model, echo, poses, echoes)
            if descriptor.reads_envelopes and relative.reads_envelopes:
                ears = expecting_ears(model, echo, room, poses)
                parts.append({"envelope": expected_envelopes(ears, added)})
            else:
                parts.append({"echo": simulated_echoes(model, added, echo, room)})
            poses = np.vstack([poses, added])
        return {
            "poses": poses,
            "echo_descriptors": np.vstack(
                [descriptor(descriptor.features(each)).cpu() for each in parts]
            ),
            "embeddings": np.vstack([relative.features(each)["echo"].cpu() for each in parts]),
        }

    def _localize(self, frame: Frame, rng: np.random.Generator) -> Estimate | None:
        echo = self._heard(frame)
        return None if echo is None else voted(*self._retrieved(echo, self.echo_likeness(echo)))

    @property
    def poses(self) -> Array:
        """Of the mapped views: the frames first, and then the simulated ones."""
        return self._map.arrays["poses"]

    def echo_likeness(self, echo: Array) -> Array:
        """To each mapped view."""
        own = describe(self.network("echo-descriptor"), echo[None])[0]
        return likeness_of(self._map.arrays["echo_descriptors"], own)

    def _retrieved(self, echo: Array, likeness: Array) -> tuple[Array, Array]:
        """The pose that each of the best retrievals gives, and its chance."""
        known, relative = self._map.arrays, self.network("echo-relative")
        rows = np.argsort(-likeness)[:_RETRIEVED]
        own = relative.features({"echo": echo[None]})["echo"].expand(len(rows), -1)
        moves = relative({"echo": on_device(known["embeddings"][rows])}, {"echo": own})
        moves = moves.cpu().numpy()
        # An echo unlike any in training can throw the regressor kilometres off.
        moves[np.linalg.norm(moves[:, :3, 3], axis=1) > 2 * PAIRED_M] = np.eye(4)
        poses = known["poses"][rows] @ moves
        return poses, special.softmax(SHARPNESS * likeness[rows].astype(float))


class Hearing(NamedTuple):
    """What the audio expert finds."""

    likeness: Array  # Of the descriptors, to each mapped view.
    row: int  # The retrieved view.
    estimate: Estimate
    spots: Array  # (n, 2) that voted,
    chances: Array  # and their weights.
    has_matched: bool


class Sighting(NamedTuple):
    """What the visual expert finds."""

    row: int  # The retrieved frame.
    pose: Array  # From matching with it, or failing that its own.
    evidence: Array  # For the gate.


class GatedRetrieval(EchoRetrieval):
    """A gate chooses between the echo's answer, and that of NetVLAD and feature matching.

    The echo is matched as `echo` does it, if the weights' gate has learned to judge that.
    """

    sensors = ("rgb", "echo")

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._matcher = make_matcher(self.options.matcher)

    @property
    def given(self) -> tuple[str, ...]:  # type: ignore[override]
        matches = self.options.simulation and holds_network(self._weights, MATCHER)
        matches = matches and load_network(self._weights, MATCHER).size.cross_checks
        return (*_GATED, *[MATCHER] * bool(matches))

    def hear(self, echo: Array, pitch: float | None = None, matches: bool = True) -> Hearing:
        """Of a recording without latency. Without `matches`, by the descriptor whatever the map."""
        likeness, predictions = self.echo_likeness(echo), Predictions.among(self._map.arrays)
        if not (matches and predictions):
            poses, chances = self._retrieved(echo, likeness)
            row = int(likeness.argmax())
            return Hearing(likeness, row, voted(poses, chances), poses[:, :2, 3], chances, False)
        planar, chances = predictions.likeliest(predictions.evidence(self.network(MATCHER), echo))
        estimate = predictions.estimate(planar, chances, pitch)
        gaps = np.linalg.norm(self.poses[:, :3, 2:] - estimate.pose[:3, 2:], axis=1)
        row = int((gaps @ (_TURN_M, 1)).argmin())
        return Hearing(likeness, row, estimate, planar[:, :2], chances, True)

    def sight(self, frame: Frame, hearing: Hearing) -> Sighting:
        known, matcher, heard = self._map.arrays, self._matcher, hearing.likeness
        likeness = likeness_of(
            known["image_descriptors"], describe(self.network("netvlad"), frame.rgb[None])[0]
        )
        row = int(likeness.argmax())
        matched, _, inliers = pick_fields(Landmarks, known).locate(
            matcher, matcher.detect(frame.rgb), frame.camera, [row], _PNP_TRIES
        )
        pose = known["poses"][row] if matched is None else matched
        move = pose_numbers((np.linalg.inv(known["poses"][row]) @ pose)[None])[0]
        # Each expert's confidence, and how much less it likes the other's frame than its own.
        dissents = (
            heard.max() - heard[row],
            likeness[row] - likeness[heard[: len(likeness)].argmax()],
        )
        support = np.log1p(inliers), likeness[row], heard.max(), *dissents
        checks = _cross_checks(hearing, known["poses"][: len(likeness), :2, 3], likeness)
        light = np.log1p(frame.rgb[::4, ::4].mean())
        return Sighting(row, pose, np.array([*move, *support, *checks, light]))

    def _fit(self, frames: Sequence[Frame], poses: Array, model: SceneModel | None) -> None:
        self._networks, predictions = {}, {}
        if MATCHER in self.given and self._can_simulate(frames, model):
            matcher, options = self.network(MATCHER), self.options
            echoes, model = (
                mapped_echoes(frames, matcher.echo),
                model or SceneModel.fuse(frames, poses),
            )
            predictions = predict(matcher, model, poses, echoes, options.simulation, options.seed)
        simulated = None if predictions else self._simulated_poses(frames, poses, model)
        self._map = Map(
            **self._described(frames, poses, simulated),
            **predictions,
            **Landmarks.find(self._matcher, frames, poses)._asdict(),
            image_descriptors=describe(self.network("netvlad"), [each.rgb for each in frames]),  # type: ignore[arg-type]
        )

    def _localize(self, frame: Frame, rng: np.random.Generator) -> Estimate | None:
        if (echo := self._heard(frame)) is None:
            return None
        hearing = self.hear(echo, frame.pitch)
        sighting = self.sight(frame, hearing)
        sees, chance = prefers_image(self.network("place-gate"), sighting.evidence[None])
        return Estimate(sighting.pose, float(chance[0])) if sees[0] else hearing.estimate

    @property
    def _kept(self) -> list[str]:
        return [*_GATED, *[MATCHER] * (MATCHER in self._networks)]

    def _works_with(self, networks: object) -> bool:
        return networks in ([*_GATED], [*_GATED, MATCHER])


def _cross_checks(hearing: Hearing, spots: Array, likeness: Array) -> list[float]:
    """What each expert makes of the other's place. `likeness` is the image's, at (n, 2) `spots`."""
    seen, heard = spots[likeness.argmax()], hearing.estimate.pose[:2, 3]

    def is_near(points: Array, spot: Array) -> Array:
        return np.linalg.norm(points - spot, axis=1) < RIGHT_RETRIEVAL_M

    return [
        float(hearing.has_matched),
        *(
            np.log(hearing.chances[is_near(hearing.spots, each)].sum() + 1e-3)
            for each in (heard, seen)
        ),
        np.log1p(np.linalg.norm(seen - heard)),
        *(
            likeness.max() - likeness[rows].max(initial=likeness.min())
            for rows in (is_near(spots, heard), ~is_near(spots, seen))
        ),
    ]
