"""The echoes that the scene model predicts on a lattice, and a heard one's match with them."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy import spatial, special

from activeloc.audio.expectation import expected_envelopes
from activeloc.audiovisual.lattice import Lattice
from activeloc.audiovisual.loop import mixed_precision
from activeloc.audiovisual.networks import Network
from activeloc.audiovisual.voting import likeness_of, voted
from activeloc.core.arrays import Array, pick_fields
from activeloc.core.parallel import thread_map
from activeloc.localizers.protocol import Estimate
from activeloc.mapping.acoustics import RoomAcoustics, expecting_ears, fit_room
from activeloc.mapping.model import SceneModel

MATCHER = "echo-matcher"
ASTRAY = 0.03  # The share of echoes that say nothing of the pose, as where the model is wrong.
VOTERS = 128

_OWN_SEED = 0x1A77 << 28  # The uncertainty maps ask with echoes from the same model.
_CHUNK = 256
_GUESSED_M = 1.0, 2.0  # From the mapping poses: where the model starts to be a guess, and is one.


def predict(
    matcher: Network, model: SceneModel, poses: Array, echoes: Array, density: float, seed: int
) -> dict[str, Array]:
    """The arrays of `Predictions`, from the model and the mapping echoes with their poses."""
    room = fit_room(model, matcher.echo, poses, echoes)
    ears = expecting_ears(model, matcher.echo.replace(seed=seed ^ _OWN_SEED), room, poses)
    if ranges := model.ranges:
        lattice = Lattice.on_plan(ranges.plan, ranges.camera_height_m, density)
    else:
        lattice = Lattice.around(poses[:, :3, 3], ears.scene, density)
    pitch = float(np.arcsin(np.median(poses[:, 2, 2]).clip(-1, 1)))

    def expect(rows: Array) -> Array:
        return expected_envelopes(ears, lattice.poses(lattice.planar(rows), pitch))

    keys = []
    for batch in _chunks(np.arange(lattice.size), 64 * _CHUNK):  # Envelopes take much memory.
        envelopes = np.vstack(thread_map(expect, _chunks(batch, _CHUNK), "Predicting echoes"))
        with mixed_precision():
            keys.append(matcher(matcher.features({"envelope": envelopes}))[1].cpu())
    gaps = spatial.KDTree(poses[:, :2, 3]).query(lattice.places[:, :2])[0]
    return lattice._asdict() | {
        "guessed": np.interp(gaps, _GUESSED_M, (0, 1)).astype(np.float32),
        "keys": np.vstack(keys),
        "pitch": np.array([pitch]),
        "materials": np.array(room[:2]),
        "ceiling": np.array([] if room.ceiling_z is None else [room.ceiling_z]),
    }


class Predictions(NamedTuple):
    lattice: Lattice
    keys: Array  # (poses, n), from the matcher.
    pitch: float  # Of mapping.
    room: RoomAcoustics
    guessed: Array  # (places,) from 0 to 1: how far the model there is from anything seen.

    @classmethod
    def among(cls, arrays: Mapping[str, Array]) -> Predictions | None:
        """None for a map that has none."""
        if "keys" not in arrays:
            return None
        absorption, scattering = map(tuple, arrays["materials"].tolist())
        room = RoomAcoustics(absorption, scattering, *arrays["ceiling"].tolist())
        lattice = pick_fields(Lattice, arrays)
        guessed = arrays.get("guessed", np.zeros(len(lattice.places), np.float32))  # Earlier maps.
        return cls(lattice, arrays["keys"], arrays["pitch"].item(), room, guessed)

    def evidence(self, matcher: Network, echo: Array) -> Array:
        """The log of its likelihood over the mean one, by row. The last is for off the lattice."""
        query = matcher(matcher.features({"echo": echo[None]}))[0][0].cpu().numpy()
        chances = special.softmax(likeness_of(self.keys, query))
        return np.log(np.append((1 - ASTRAY) * len(chances) * chances, np.float32(0)) + ASTRAY)

    def likeliest(self, evidence: Array, count: int = VOTERS) -> tuple[Array, Array]:
        """The (count, 3) planar poses of most evidence, and their chances."""
        rows = np.argpartition(evidence[:-1], -min(count, len(self.keys)))[-count:]
        return self.lattice.planar(rows), np.exp(evidence[rows]) / len(self.keys)

    def estimate(self, planar: Array, chances: Array, pitch: float | None) -> Estimate:
        """An echo tells no pitch. It is the frame's, or else that of mapping."""
        return voted(self.lattice.poses(planar, self.pitch if pitch is None else pitch), chances)


def _chunks(rows: Array, size: int) -> list[Array]:
    return np.split(rows, range(size, len(rows), size))
