"""Compares the colours of two aligned views patch by patch, whatever the light on each."""

from typing import NamedTuple

import numpy as np

from activeloc.core.arrays import Array
from activeloc.geometry.patches import grey_of
from activeloc.geometry.vectors import Vector
from activeloc.kernels import lanes
from activeloc.kernels.jit import inline, subroutine
from activeloc.kernels.lanes import WIDTH, Floats, Mask, Pointer

GRAIN = 0.8  # The noise of a binned pixel's grey level.
SUMS = 11
_COUNT, _OURS, _THEIRS, _SHADE, _SQUARES = 0, 1, 4, 7, 8
_LEAST_PIXELS = 12
_FAINT = 2.0  # Levels. A pattern of less contrast is hardly one.
_BLUR_EXCUSES = 0.35  # Of a pattern's variance. The model has less detail than a camera.
_ALIKE = 0.04  # A ratio of colours, as a logarithm.
_EXACT = 0.012  # Likewise. Under one light, two rooms of one paint differ by more.
_CLASH = 0.07  # A step in tint that no light makes.
_WHOLE_PIXELS = 60
_LARGEST_STEP = 0.25  # Likewise. One odd thing must not outweigh the rest of the view.


class Appearance(NamedTuple):
    """Of the pixels that agree in shape. Gains and steps are logarithms of ratios."""

    pattern_match: float  # The share of the view where both show one pattern,
    pattern_conflict: float  # and where their patterns differ.
    level: float  # The observed grey level.
    gain: float  # From the observed brightness to the reference's.
    tint: float  # How far the channels' gains are from that.
    same_color: float  # The share that needs no gain,
    even_light: float  # and that needs only the view's mean gains.
    shade_step: float  # The mean change of gain from a patch to the next. Light changes slowly,
    tint_step: float  # and its colour more slowly still.
    color_variety: float  # The same step in the reference's own colours, which so put it to a test,
    shade_variety: float  # and in its brightness.
    clash: float  # The share of the steps in tint that only another thing explains.
    exact_color: float  # As `same_color` and `even_light`, but finer.
    exact_light: float
    texture_match: float  # As for patterns, in the patches that have no edge in depth or hole.
    texture_conflict: float

    @property
    def flaws(self) -> tuple[float, float, float]:
        return self.pattern_conflict, self.shade_step, self.tint_step

    def less(self, pattern_conflict: float, shade_step: float, tint_step: float) -> Appearance:
        return self._replace(
            pattern_conflict=max(self.pattern_conflict - pattern_conflict, 0.0),
            shade_step=max(self.shade_step - shade_step, 0.0),
            tint_step=max(self.tint_step - tint_step, 0.0),
        )


@inline
def add_pixels(sums: Pointer, counts: Mask, ours: Vector, theirs: Vector, shade: Floats) -> None:
    grey = grey_of(ours)
    terms = (lanes.splat(1.0),) + ours + theirs + (shade, grey * grey, shade * shade, grey * shade)
    for field in range(SUMS):
        total = lanes.load(sums, field * WIDTH) + lanes.where(counts, terms[field], 0.0)
        lanes.store(sums, field * WIDTH, total)


@inline
def _patterns(sums: Array) -> tuple[float, float]:
    """From 0 to 1: how clearly a patch has the reference's pattern, and how clearly another."""
    count = np.float64(sums[_COUNT])
    grey = (sums[_OURS] + sums[_OURS + 1] + sums[_OURS + 2]) / (3 * count)
    shade = sums[_SHADE] / count
    gain = shade / max(grey, 0.05)
    ours = (sums[_SQUARES] / count - grey * grey) * gain * gain
    theirs = sums[_SQUARES + 1] / count - shade * shade
    shared = (sums[_SQUARES + 2] / count - grey * shade) * gain
    grain = (GRAIN * gain) ** 2
    total = max(ours + theirs, 0.0) + 2 * _FAINT**2 + grain
    differing = (ours + theirs - 2 * shared - 2 * grain) / total
    return max(2 * shared / total, 0.0) ** 2, min(max(differing - _BLUR_EXCUSES, 0.0), 1.0)


@inline
def _log_color(sums: Array, start: int) -> None:
    """In place: the logarithms of the brightness, and of red and of blue against it."""
    least = 0.05 * sums[_COUNT]
    red, green, blue = sums[start] + least, sums[start + 1] + least, sums[start + 2] + least
    grey = (red + green + blue) / 3
    sums[start] = np.log(grey / sums[_COUNT])
    sums[start + 1], sums[start + 2] = np.log(red / grey), np.log(blue / grey)


@inline
def _gains(sums: Array) -> Vector:
    return (
        sums[_THEIRS] - sums[_OURS],
        sums[_THEIRS + 1] - sums[_OURS + 1],
        sums[_THEIRS + 2] - sums[_OURS + 2],
    )


@inline
def _unlikeness(a: Vector, b: Vector) -> float:
    return max(abs(a[0] - b[0]), 2 * abs(a[1] - b[1]), 2 * abs(a[2] - b[2]))


@inline
def _tint_step(a: Vector, b: Vector) -> float:
    return min(np.hypot(a[1] - b[1], a[2] - b[2]), _LARGEST_STEP)


@subroutine
def compare_patches(patches: Array, seen: int) -> tuple[float, ...]:
    """An `Appearance`, from the (rows, columns, SUMS) of `add_pixels`, which it overwrites."""
    rows, columns, _ = patches.shape
    matching = differing = textured = retextured = pixels = level = gain = red = blue = 0.0
    for patch in range(rows * columns):
        sums = patches[patch // columns, patch % columns]
        count = sums[_COUNT]
        if count >= _LEAST_PIXELS:
            is_same, is_other = _patterns(sums)
            matching, differing = matching + count * is_same, differing + count * is_other
            if count >= _WHOLE_PIXELS:
                textured, retextured = textured + count * is_same, retextured + count * is_other
            _log_color(sums, _OURS)
            _log_color(sums, _THEIRS)
            gains = _gains(sums)
            pixels, level = pixels + count, level + count * sums[_OURS]
            gain, red, blue = (
                gain + count * gains[0],
                red + count * gains[1],
                blue + count * gains[2],
            )
    pixels = max(pixels, 1.0)
    mean = gain / pixels, red / pixels, blue / pixels
    same = even = exact_color = exact_light = 0.0
    pairs = shade_step = tint_step = variety = shade_variety = clash = 0.0
    for patch in range(rows * columns):
        row, column = patch // columns, patch % columns
        sums = patches[row, column]
        if sums[_COUNT] < _LEAST_PIXELS:
            continue
        gains = _gains(sums)
        off, uneven = _unlikeness(gains, (0.0, 0.0, 0.0)), _unlikeness(gains, mean)
        same += sums[_COUNT] * (off < _ALIKE)
        even += sums[_COUNT] * (uneven < _ALIKE)
        exact_color += sums[_COUNT] * (off < _EXACT)
        exact_light += sums[_COUNT] * (uneven < _EXACT)
        for down, across in ((row + 1, column), (row, column + 1)):
            if down < rows and across < columns and patches[down, across, _COUNT] >= _LEAST_PIXELS:
                other = patches[down, across]
                weight, beside = min(sums[_COUNT], other[_COUNT]), _gains(other)
                pairs += weight
                shade_step += weight * min(abs(gains[0] - beside[0]), _LARGEST_STEP)
                shade_variety += weight * min(abs(sums[_THEIRS] - other[_THEIRS]), _LARGEST_STEP)
                step = _tint_step(gains, beside)
                tint_step, clash = tint_step + weight * step, clash + weight * (step > _CLASH)
                variety += weight * _tint_step(
                    (sums[_THEIRS], sums[_THEIRS + 1], sums[_THEIRS + 2]),
                    (other[_THEIRS], other[_THEIRS + 1], other[_THEIRS + 2]),
                )
    pairs, share = max(pairs, 1.0), 1 / max(seen, 1)
    return (
        matching * share,
        differing * share,
        np.exp(level / pixels),
        gain / pixels,
        np.hypot(mean[1], mean[2]),
        same / pixels,
        even / pixels,
        shade_step / pairs,
        tint_step / pairs,
        variety / pairs,
        shade_variety / pairs,
        clash / pairs,
        exact_color / pixels,
        exact_light / pixels,
        textured * share,
        retextured * share,
    )
