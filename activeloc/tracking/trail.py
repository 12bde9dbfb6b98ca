"""The recent frames that agree with one another, by odometry, on where the camera is."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from activeloc.core.arrays import Array
from activeloc.geometry.alignment import Alignment
from activeloc.geometry.frame import Frame
from activeloc.geometry.track import Track, novelty

_MEMORY = 0.85
_VIEWS = 6
_FIRM = 0.035  # A spread.


class View(NamedTuple):
    frame: Frame
    next_from_own: Array  # 4×4, from its camera to that of the next view, or of the newest frame.
    age: float  # In new views.
    number: int


class Recent(NamedTuple):
    """The last few frames that differ from one another, the newest first."""

    views: tuple[View, ...] = ()
    last: Frame | None = None
    number: int = 0  # Of that last frame.

    def after(self, frame: Frame) -> Recent:
        motion, views = frame.previous_from_current, self.views
        if motion is None or self.last is None:
            return Recent((), frame, self.number + 1)
        back, newness = np.linalg.inv(motion), novelty(motion)
        if self.last.depth is not None and (not views or views[0].age >= 1):
            views = (View(self.last, np.eye(4), 0.0, self.number), *views[: _VIEWS - 1])
        aged = [view._replace(age=view.age + newness) for view in views]
        if aged:
            aged[0] = aged[0]._replace(next_from_own=back @ aged[0].next_from_own)
        return Recent(tuple(aged), frame, self.number + 1)


class Trail(NamedTuple):
    track: Track
    sums: Array  # Of `_terms_of`, fading with each new view.
    numbers: frozenset[int]  # Of the recent frames that are in those.
    start: Array  # Its first position.

    @classmethod
    def of(cls, track: Track, alignment: Alignment, number: int) -> Trail:
        return cls(track, _terms_of(alignment), frozenset({number}), track.pose[:3, 3])

    @property
    def log_odds(self) -> float:
        return self.sums.item(0)

    @property
    def reach_m(self) -> float:
        return math.dist(self.track.pose[:3, 3], self.start)

    def moved(self, previous_from_current: Array) -> Trail:
        memory = _MEMORY ** novelty(previous_from_current)
        return self._replace(track=self.track.moved(previous_from_current), sums=memory * self.sums)

    def extended(self, track: Track, alignment: Alignment, jump_m: float, recent: Recent) -> Trail:
        newness = novelty(recent.last.previous_from_current if recent.last else None)
        numbers = self.numbers.intersection(view.number for view in recent.views) | {recent.number}
        return Trail(track, self.sums + newness * _terms_of(alignment, jump_m), numbers, self.start)

    def followed_back(self, recent: Recent, align: Callable[[Frame, Track], Alignment]) -> Trail:
        """With the recent views that it lacks. In a twin of this place they would not fit."""
        missed = [row for row, view in enumerate(recent.views) if view.number not in self.numbers]
        track, sums = self.track, self.sums
        for row, view in enumerate(recent.views[: missed[-1] + 1] if missed else ()):
            track = track.moved(view.next_from_own)
            if row in missed:
                alignment = align(view.frame, track)
                sums = sums + _MEMORY**view.age * _terms_of(alignment)
                track = track.corrected(alignment) if alignment.is_in_line else track
        numbers = self.numbers.union(view.number for view in recent.views)
        return self._replace(sums=sums, numbers=numbers)


def _terms_of(alignment: Alignment, jump_m: float = 0.0) -> Array:
    """The log odds, and then the `recent_` fields of `Evidence`."""
    looks, share = alignment.appearance, alignment.agreement * alignment.seen
    return np.array(
        (
            alignment.log_odds,
            1,
            alignment.spread < _FIRM,
            max(-alignment.log_odds, 0),
            jump_m,
            share,
            alignment.conflict,
            alignment.occlusion,
            looks.pattern_match * alignment.seen,
            looks.pattern_conflict,
            looks.texture_match * alignment.seen,
            looks.texture_conflict,
            share * looks.exact_color,
            share * looks.shade_step,
            share * looks.tint_step,
            share * looks.clash,
            share * looks.color_variety,
        )
    )
