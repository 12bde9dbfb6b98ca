"""How far a scene model can be trusted, and where."""

from typing import NamedTuple

import numpy as np

from activeloc.core.arrays import Array
from activeloc.geometry.alignment import Residuals


class Trust(NamedTuple):
    """A mapping camera's errors grow with range, so a model is best near where it was made."""

    residuals: Residuals
    viewpoints: Array  # The (n, 3) mapping positions. A map that did not keep them has none.

    def remoteness_m(self, position: Array) -> float:
        if not len(self.viewpoints):
            return 0.0
        return float(np.square(self.viewpoints - position).sum(axis=1).min()) ** 0.5
