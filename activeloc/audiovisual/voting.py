"""From the likeness of mapped poses to an estimate."""

import numpy as np

from activeloc.core.arrays import Array
from activeloc.geometry.poses import straightened
from activeloc.localizers.protocol import Estimate, Hypothesis

_SAME_M, _SAME_COSINE = 0.6, 0.85
_HYPOTHESES = 4


def voted(poses: Array, weights: Array) -> Estimate:
    """The means of the heaviest groups of like poses."""
    spots, headings = poses[:, :3, 3], poses[:, :3, 2]
    distances = np.linalg.norm(spots[:, None] - spots, axis=2)
    are_alike = (distances < _SAME_M) & (headings @ headings.T > _SAME_COSINE)
    found: list[Hypothesis] = []
    while weights.any() and len(found) < _HYPOTHESES:
        members = weights * are_alike[(are_alike @ weights).argmax()]
        mean = straightened(np.average(poses, axis=0, weights=members))
        found.append(Hypothesis(mean, float(members.sum())))
        weights = weights - members
    return Estimate(found[0].pose, min(found[0].weight, 1.0), found)


def likeness_of(known: Array, own: Array) -> Array:
    """Not by BLAS, whose threads would then spin against PyTorch's and double a query's time."""
    return np.einsum("ij,j->i", known, own)
