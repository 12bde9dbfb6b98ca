"""The envelopes to expect at a pose: the mean energy of diffuse sound, and not one draw of it."""

import numpy as np
from scipy import fft

from activeloc.audio import frontend
from activeloc.audio.builtin import TracedEchoes
from activeloc.audio.signals import BANDS
from activeloc.core.arrays import Array

_CHUNK = 64


def expected_envelopes(ears: TracedEchoes, poses: Array) -> Array:
    """As `frontend.envelopes`, at (n, 4, 4) poses, without noise or the chance of diffuse sound."""
    config = ears.config
    matched = frontend.matched_filter(config, config.samples)
    found = np.empty((len(poses), frontend.CHANNELS, frontend.BINS), np.float16)
    times_s = frontend.direct_time_s(config) + matched.delays_s
    spread, colours = ears.diffuse_tables(times_s, matched.hz)
    overlaps = matched.overlaps(colours)
    for first in range(0, len(poses), _CHUNK):
        responses, energies = map(
            np.array, zip(*map(ears.parts, poses[first : first + _CHUNK]), strict=True)
        )
        spectra = fft.rfft(responses, matched.size)[..., : len(matched.hz)]
        powers = (energies.transpose(2, 0, 1) @ spread).swapaxes(0, 1)
        powers = powers.reshape(len(spectra), 2, BANDS, -1)
        direct_s = matched.direct_sound(spectra)[0]
        diffuse = frontend.Diffuse(overlaps, powers)
        found[first : first + _CHUNK] = matched.envelopes(spectra, direct_s, diffuse)
    return found
