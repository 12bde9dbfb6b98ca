"""From a recording to what localizers read: the direct sound's time, and envelopes after it."""

import functools
import math
from typing import NamedTuple

import numpy as np
from scipy import fft

from activeloc.audio.config import EchoConfig
from activeloc.audio.signals import emitted_signal
from activeloc.core.arrays import Array

CHANNELS, BINS, BIN_S = 14, 160, 0.00025
LEVELS = 10  # The channels that are log energies.
TOP_HZ = 8000  # Above this, heads differ too much, and a recording at 16 kHz has nothing.

_BANDS_HZ = np.array([(200, 1800), (1000, 3400), (2200, 5600), (4000, TOP_HZ)])
_PERIOD_S = 0.08  # Transforms are a multiple of this long, so their grid is the same at any rate.
_BEFORE = 2  # Bins before the direct sound.
_LEVEL_BINS = slice(16, 80)  # 4 to 20 ms: after the direct sound, and before a late one is cut.
_FLOOR = 0.15  # Of the energy. Below it are noise and the chance nulls of diffuse sound.
_WEAKEST_DIRECT = 0.03  # Of the strongest arrival's energy. A near wall may outdo the direct sound.
_LEAST_CONTRAST = 16.0  # Of a peak's energy over the median. Noise alone reaches about 7.
_SHORTEST_S = 0.013  # After the direct sound has ended.
_CLIPPED_SAMPLES = 6
_CHUNK = 64

EXPLANATIONS = {
    "echo_not_finite": "holds NaN or infinity",
    "echo_silent": "is silent, in one channel or both",
    "echo_mono": "is mono, and both ears are needed",
    "echo_clipped": "is clipped. Lower the gain",
    "echo_no_chirp": "does not hold the chirp. Are the chirp and the sample rate right?",
    "echo_too_short": f"is too short: {1000 * _SHORTEST_S:g} ms must follow the direct sound",
}


class Diffuse(NamedTuple):
    """Sound of which only the mean power is known."""

    overlaps: Array  # From `MatchedFilter.overlaps`.
    powers: Array  # (n, 2, octaves, 2 × BINS)

    def in_mixes(self, mixes: Array) -> Array:
        """Its (n, m, 2, 2 × BINS) energy in (n, m, bands) weighted sums of the bands."""
        shares = np.einsum("nma,eoab,nmb->nemo", mixes, self.overlaps, mixes)
        return (shares @ self.powers).swapaxes(1, 2)


class MatchedFilter:
    """For one chirp and one length of recording. It also evens out the chirp's own spectrum."""

    def __init__(self, chirp: Array, sample_rate: int, samples: int) -> None:
        periods = math.ceil((samples + len(chirp)) / sample_rate / _PERIOD_S + 0.02)
        self.size = round(periods * _PERIOD_S * sample_rate)
        self._rate, self._samples, self.chirp_s = sample_rate, samples, len(chirp) / sample_rate
        # The analytic signal has this many points, about TOP_HZ a second.
        self._points = round(periods * _PERIOD_S * TOP_HZ)
        spectrum = fft.rfft(chirp.astype(float), self.size)
        power = np.square(np.abs(spectrum))
        self.inverse = (spectrum.conj() / (power + 1e-3 * power.max() + 1e-30)).astype(np.complex64)
        self.hz = (np.arange(self._points) * sample_rate / self.size).astype(np.float32)
        self.delays_s = (np.arange(2 * BINS) / 2 - _BEFORE) * BIN_S  # Of the envelopes' half bins.
        self._bands = _windows(self.hz, _BANDS_HZ)
        self._whole = _windows(self.hz, np.array([(-1500, TOP_HZ)]))[0] * (self.hz > 100)

    def spectra(self, recordings: Array) -> Array:
        """(n, 2, points) of the impulse responses, up to `TOP_HZ`, at unit gain."""
        peaks = np.abs(recordings).max(axis=(1, 2), keepdims=True)
        sound = (recordings / np.where(peaks > 0, peaks, 1)).astype(np.float32)
        spectra = fft.rfft(sound, self.size)[..., : self._points] * self.inverse[: self._points]
        return np.pad(spectra, ((0, 0), (0, 0), (0, self._points - spectra.shape[2])))

    def energy(self, spectra: Array) -> Array:
        """(n, points) of both ears together, in steps of half a bin."""
        return _energy(fft.ifft(spectra * self._whole)).sum(axis=1) + 1e-30

    def direct_sound(self, spectra: Array) -> tuple[Array, Array]:
        """Seconds to the first strong peak, and the strongest one's energy over the median."""
        energy = self.energy(spectra)
        step_s = self.size / self._rate / self._points
        energy = np.roll(energy, 4, axis=1)[:, : round(self._samples / self._rate / step_s) + 6]
        peak, usual = energy.max(axis=1), np.median(energy, axis=1)
        least = np.minimum(np.maximum(_WEAKEST_DIRECT * peak, _LEAST_CONTRAST * usual), peak)
        is_top = (energy[:, 1:-1] >= least[:, None]) & (energy[:, 1:-1] >= energy[:, 2:])
        first = is_top.argmax(axis=1)
        before, at, after = np.log(np.take_along_axis(energy, first[:, None] + (0, 1, 2), 1)).T
        between = (after - before) / np.maximum(2 * (2 * at - before - after), 1e-6)
        return (first - 3 + between.clip(-0.5, 0.5)) * step_s, peak / usual

    def overlaps(self, colours: Array) -> Array:
        """(2, octaves, bands, bands): what bands share of noises of (2, octaves, points) power."""
        products = np.einsum("eof,af,bf->eoab", colours, self._bands, self._bands)
        return (products * self.size / self._points**2).astype(np.float32)

    def envelopes(self, spectra: Array, direct_s: Array, diffuse: Diffuse | None = None) -> Array:
        """(n, CHANNELS, BINS). Dividing each band by its own level removes any colouring."""
        turns = (math.tau * (direct_s - _BEFORE * BIN_S)).astype(np.float32)[:, None] * self.hz
        aligned = spectra * (np.cos(turns) + 1j * np.sin(turns))[:, None]
        bands = fft.ifft(aligned[:, None] * self._bands[:, None])[..., : 2 * BINS]
        energy = _energy(bands)
        if diffuse:
            energy += diffuse.in_mixes(np.eye(len(_BANDS_HZ), dtype=np.float32)[None])
        gains = 1 / _level(energy)
        bands *= gains
        whole = _energy(bands.sum(axis=1, keepdims=True))
        if diffuse:
            whole += diffuse.in_mixes(gains[:, None, :, 0, 0])
        energy = _binned(np.concatenate([energy * gains**2, whole / _level(whole) ** 2], axis=1))
        between = _binned(bands[:, :2, 0] * bands[:, :2, 1].conj())
        between /= energy[:, :2].mean(axis=2) + 1
        levels = np.log(energy + _FLOOR).reshape(len(bands), -1, BINS) / 2
        return np.concatenate([levels, between.real, between.imag], axis=1)


def _windows(hz: Array, bands: Array) -> Array:
    shares = (hz - bands[:, :1]) / np.ptp(bands, axis=1, keepdims=True)
    return np.square(np.sin(np.pi * shares.clip(0, 1))).astype(np.float32)


def _energy(analytic: Array) -> Array:
    return np.square(analytic.real) + np.square(analytic.imag)


def _binned(values: Array) -> Array:
    return (values[..., ::2] + values[..., 1::2]) / 2


def _level(energy: Array) -> Array:
    """Of both ears. The mean amplitude, which one strong reflection sways less than the energy."""
    amplitudes = np.sqrt(energy[..., 2 * _LEVEL_BINS.start : 2 * _LEVEL_BINS.stop])
    return amplitudes.mean(axis=(2, 3), keepdims=True) + 1e-9


@functools.lru_cache(maxsize=8)
def matched_filter(config: EchoConfig, samples: int) -> MatchedFilter:
    return MatchedFilter(emitted_signal(config), config.sample_rate, samples)


def envelopes(recordings: Array, config: EchoConfig) -> Array:
    """(n, CHANNELS, BINS) float16, from (n, 2, samples) of any gain, colour and latency.

    Ten channels are the log energies of both ears, in four bands and in their sum. Four are the
    cosine and the sine of the phase between the ears in the two low bands.
    """
    matched = matched_filter(config, recordings.shape[2])
    found = np.empty((len(recordings), CHANNELS, BINS), np.float16)
    for first in range(0, len(recordings), _CHUNK):
        spectra = matched.spectra(recordings[first : first + _CHUNK])
        found[first : first + _CHUNK] = matched.envelopes(spectra, matched.direct_sound(spectra)[0])
    return found


def direct_time_s(config: EchoConfig) -> float:
    """When the direct sound arrives, if there is no latency."""
    return math.hypot(*config.speaker_m) / config.speed_of_sound


def without_latency(recordings: Array, config: EchoConfig) -> Array:
    """Each of (n, 2, samples) moved by whole samples, so that its direct sound is on time."""
    samples = recordings.shape[2]
    matched = matched_filter(config, samples)
    late_s = matched.direct_sound(matched.spectra(recordings))[0] - direct_time_s(config)
    moved = np.zeros_like(recordings)
    for row, late in enumerate(np.rint(late_s * config.sample_rate).clip(0, samples).astype(int)):
        moved[row, :, : samples - late] = recordings[row, :, late:]
    return moved


def complaint(subject: str, flaw: str) -> str:
    return f"{subject} {EXPLANATIONS[flaw]}.".replace("?.", "?")


class Inspection(NamedTuple):
    flaws: dict[str, float]  # Names from `EXPLANATIONS`, each with its figure. Usable if empty.
    direct_s: float = math.nan


def inspect(recording: Array, config: EchoConfig) -> Inspection:
    """Whether a (2, n) recording of the config's chirp, at its rate, can be used."""
    duration_s = recording.shape[1] / config.sample_rate
    if duration_s < _SHORTEST_S:
        return Inspection({"echo_too_short": duration_s})
    if not np.isfinite(recording).all():
        return Inspection({"echo_not_finite": float(np.mean(~np.isfinite(recording)))})
    if (recording == recording[:, :1]).all(axis=1).any():
        return Inspection({"echo_silent": 0.0})
    if config.receiver == "binaural" and np.array_equal(*recording):
        return Inspection({"echo_mono": 0.0})
    sizes = np.abs(recording)
    if (flat := np.count_nonzero(sizes >= 0.9999 * sizes.max())) >= _CLIPPED_SAMPLES:
        return Inspection({"echo_clipped": flat / sizes.size})
    matched = matched_filter(config, recording.shape[1])
    direct_s, contrast = (
        each.item() for each in matched.direct_sound(matched.spectra(recording[None]))
    )
    if contrast < _LEAST_CONTRAST:
        return Inspection({"echo_no_chirp": contrast})
    if duration_s - direct_s - matched.chirp_s < _SHORTEST_S:
        return Inspection({"echo_too_short": duration_s - direct_s})
    return Inspection({}, direct_s)
