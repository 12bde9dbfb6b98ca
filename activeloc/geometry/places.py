"""A level camera's place on the floor."""

import math
from typing import NamedTuple

import numpy as np

from activeloc.core.arrays import Array
from activeloc.geometry.poses import wrap_angle


class Place(NamedTuple):
    x: float
    y: float
    yaw: float

    def ahead(self, metres: float) -> "Place":
        return Place(
            self.x + metres * math.cos(self.yaw), self.y + metres * math.sin(self.yaw), self.yaw
        )

    def turned(self, radians: float) -> "Place":
        return Place(self.x, self.y, wrap_angle(self.yaw + radians))

    def seen_from(self, origin: "Place") -> tuple[float, float, float]:
        """Forward, left and turn."""
        cos, sin = math.cos(origin.yaw), math.sin(origin.yaw)
        x, y = self.x - origin.x, self.y - origin.y
        return cos * x + sin * y, cos * y - sin * x, wrap_angle(self.yaw - origin.yaw)

    def moved(self, forward: float, left: float, turn: float) -> "Place":
        """Undoes `seen_from`, and leaves the yaw unwrapped. The fields may be arrays."""
        cos, sin = np.cos(self.yaw), np.sin(self.yaw)
        x, y = self.x + cos * forward - sin * left, self.y + sin * forward + cos * left
        return Place(x, y, self.yaw + turn)

    def is_near(self, places: Array, metres: float, radians: float) -> Array:
        """Which of (n, 3) places are this one, to within those limits."""
        squares = np.square(places[:, 0] - self.x) + np.square(places[:, 1] - self.y)
        return (squares < metres**2) & (np.cos(places[:, 2] - self.yaw) > math.cos(radians))
