"""Head-related impulse responses: the bundled KEMAR table, or any SOFA file."""

import dataclasses
from pathlib import Path

import numpy as np

from activeloc.core.arrays import Array
from activeloc.core.errors import ConfigError
from activeloc.core.extras import import_extra
from activeloc.core.paths import ASSETS

KEMAR_TABLE = ASSETS / "kemar.npz"

_LEAD_S = 0.0007  # Kept before the arrival at the head's centre: the nearer ear hears it earlier.
_LENGTH_S = 0.0029


@dataclasses.dataclass(frozen=True)
class Hrtf:
    directions: Array  # (n, 3) unit vectors towards the sound: forward, left and up
    responses: Array  # (n, 2, taps): left and right
    sample_rate: float
    lead: int  # The tap at which sound reaches the head's centre.

    def resampled(self, sample_rate: float) -> "Hrtf":
        """The same frequency responses at another rate."""
        if sample_rate == self.sample_rate:
            return self
        taps, lead = round(_LENGTH_S * sample_rate), round(_LEAD_S * sample_rate)
        frequencies = np.fft.rfftfreq(2 * taps, 1 / sample_rate)
        times = (
            np.arange(self.responses.shape[2]) - self.lead
        ) / self.sample_rate + lead / sample_rate
        analysis = np.exp(-2j * np.pi * np.outer(times, frequencies)) * (
            frequencies < self.sample_rate / 2
        )
        responses = self.responses @ np.fft.irfft(analysis)[:, :taps]
        return Hrtf(self.directions, responses, sample_rate, lead)


def omnidirectional(sample_rate: float) -> Hrtf:
    return Hrtf(np.array([[1.0, 0, 0]]), np.ones((1, 2, 1)), sample_rate, 0)


def kemar() -> Hrtf:
    """Gardner and Martin's measurement at the MIT Media Lab, 1994."""
    with np.load(KEMAR_TABLE) as table:
        directions, responses = table["directions"].astype(float), table["responses"].astype(float)
        return Hrtf(directions, responses, table["sample_rate"].item(), table["lead"].item())


def read_sofa(path: Path) -> Hrtf:
    """Reads free-field responses, less their common lead-in, and scaled to a mean energy of 1."""
    sofar = import_extra("sofar", "sofa")
    try:
        sofa = sofar.read_sofa(str(path), verify=False, verbose=False)
        responses, rate = (
            np.asarray(sofa.Data_IR, float),
            float(np.ravel(sofa.Data_SamplingRate)[0]),
        )
        directions = _unit_vectors(sofa.SourcePosition, sofa.SourcePosition_Type)
        delays = np.broadcast_to(np.asarray(sofa.Data_Delay, float), responses.shape[:2])
    except Exception as error:  # netCDF raises many kinds.
        raise ConfigError(f"Cannot read {path} as SOFA impulse responses: {error}") from error
    is_usable = np.isfinite(responses).all() and responses.any() and np.isfinite(directions).all()
    if responses.shape[:-1] != (len(directions), 2) or not is_usable:
        raise ConfigError(
            f"{path} must hold finite responses of two ears for each source position."
        )
    size = 2 * (responses.shape[2] + round(delays.max() + _LENGTH_S * rate))
    shifts = np.exp(-2j * np.pi * delays[..., None] * np.fft.rfftfreq(size))
    responses = np.fft.irfft(np.fft.rfft(responses, size) * shifts)
    front = responses[directions[:, 0].argmax()]
    lead, taps = round(_LEAD_S * rate), round(_LENGTH_S * rate)
    arrival = round(np.abs(front).argmax(axis=1).mean())
    fade = np.sin(np.pi / 2 * np.minimum(np.arange(taps, 0, -1) / (taps / 8), 1)) ** 2
    responses = np.roll(responses, lead - arrival, axis=2)[..., :taps] * fade
    return Hrtf(
        directions, responses / np.sqrt(np.square(responses).sum(axis=2).mean()), rate, lead
    )


def _unit_vectors(positions: Array, kind: str) -> Array:
    positions = np.atleast_2d(np.asarray(positions, float))
    if kind.lower() == "cartesian":
        return positions / np.linalg.norm(positions, axis=1, keepdims=True)
    azimuth, elevation = np.radians(positions[:, :2].T)
    level = np.cos(elevation)
    return np.stack([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)], axis=1)
