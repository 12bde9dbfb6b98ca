"""Whether the tracker's probability means what it says."""

from collections.abc import Iterable

import numpy as np
import numpy.typing as npt

from activeloc.core.arrays import Array

BINS = 10

type Tally = list[tuple[int, int, float, int]]


def tally(chances: npt.ArrayLike, are_right: npt.ArrayLike) -> Tally:
    """Each tenth of probability that occurs: its frames, their sum, and how many were right."""
    chances = np.asarray(chances, float)
    bins = np.minimum(BINS * chances, BINS - 1).astype(int)
    frames, sums, right = (
        np.bincount(bins, each) for each in (None, chances, np.asarray(are_right))
    )
    return [
        (row, int(frames[row]), round(float(sums[row]), 4), int(right[row]))
        for row in np.flatnonzero(frames).tolist()
    ]


def curve(tallies: Iterable[Tally]) -> Array:
    """(n, 3): each tenth that occurs has its frames, their mean probability and share right."""
    totals = np.zeros((BINS, 3))
    for row, *sums in (entry for each in tallies for entry in each):
        totals[int(row)] += sums
    totals = totals[totals[:, 0] > 0]
    return np.column_stack([totals[:, 0], totals[:, 1:] / totals[:, :1]])


def expected_error(points: Array) -> float | None:
    """A `curve`'s mean gap between the probability and the share of right estimates."""
    frames, said, found = points.T
    return float(frames @ np.abs(said - found) / frames.sum()) if len(points) else None
