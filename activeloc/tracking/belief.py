"""Roughly where the robot is on the floor plan, even in rooms that were never mapped."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Self

import numpy as np

from activeloc.core.arrays import Array, Shared
from activeloc.geometry.planar import Pose2D
from activeloc.geometry.track import planar_novelty
from activeloc.kernels.lanes import WIDTH
from activeloc.localizers.protocol import Sighting
from activeloc.mapping.range_table import RangeTable
from activeloc.mapping.scan import NO_SCAN, Scan
from activeloc.tracking import particles

SAMPLES = 64
SAME = 0.35, 0.3  # Metres and radians.

_TEMPER = 0.3  # Neighbouring beams err together.
_CARRIED = 1e-3  # The chance, in each step, that the robot is carried off or the truth is dropped.
_LOST, _FOUND = 0.2, 0.01  # Shares astray: at which to search, and below which old scans are spent.
_OUTSIDE, _OFF_PLAN = 0.5, 0.02  # The chance that no search can succeed, on open plans and others.
_SEARCHED_SCANS, _SEARCH_EVERY = 8, 2.5
_FEWEST, _MOST_PER_M2, _MOST = 512, 300, 60_000  # Particles.
_JITTER_M, _JITTER_RAD, _JITTER_SHARE = 0.018, 0.012, 0.04
_SIGHTING_PARTICLES, _JOINING = 16, 5e-5
# However well a place matches the model, a room that was never mapped may be its twin.
_CREDIT, _MOST_CREDIT, _CREDIT_SHARE = 2.5, 4.5, 0.7  # The share is of a frame's log odds.
# An open plan is all mapped, so a place on it that the model does not confirm is soon in doubt.
_CONFIRMED, _FADING, _DOUBT = 0.7, 0.08, 0.4
_PLAIN_MATCH = 1.3  # The log odds that any bare wall of the right paint would give.

type _Particles = tuple[Array, Array, Array]  # Places, weights and credit.
_NO_PARTICLES = np.zeros((3, 0), np.float32), np.zeros(0, np.float32), np.zeros(0, np.float32)


@dataclasses.dataclass(frozen=True, eq=False)
class Belief(Shared):
    """Weighted particles, moved by odometry and weighed by range scans and by the scene model.

    The weights sum to less than 1. The rest is `astray`: the robot is where no particle is, on the
    plan or off it. When that grows, the whole plan is searched.
    """

    table: RangeTable
    places: Array  # (3, n) float32: x, y and yaw
    weights: Array  # float32
    credit: Array  # The logarithm of what matching the scene model has given each weight.
    astray: float = 1.0
    odometer: Pose2D = Pose2D(0.0, 0.0, 0.0)  # noqa: RUF009
    scans: tuple[tuple[Pose2D, Scan], ...] = ()  # Those that no particle has explained.
    scan: Scan = NO_SCAN
    temper: float = _TEMPER  # Of that scan.
    since_search: float = math.inf  # In new views.
    is_coarse: bool = False  # Whether that search found far more places than there are particles.

    @classmethod
    def on(cls, table: RangeTable) -> Self:
        return cls(table, *_NO_PARTICLES)

    def after(self, odometry: Array | None, scan: Scan, rng: np.random.Generator) -> Self:
        """After a move of (forward, left, turn), and the scan at its end."""
        forward, left, turn = move = (0.0,) * 3 if odometry is None else tuple(odometry.tolist())
        newness = 1.0 if odometry is None else planar_novelty(*move)
        places, weights, credit = self._resampled(rng.random())
        jitter = (
            newness * _JITTER_M + _JITTER_SHARE * math.hypot(forward, left),
            newness * _JITTER_RAD + _JITTER_SHARE * abs(turn),
        )
        places = particles.moved(places, move, jitter, int(rng.integers(2**62)))
        odometer = self.odometer.moved(*move)
        scans = self.scans if self.astray > _FOUND or self.is_coarse else ()
        if not scans or planar_novelty(*odometer.relative_to(scans[-1][0])) < 0.5:
            scans = scans[:-1]
        moved = dataclasses.replace(
            self,
            odometer=odometer,
            scans=(*scans, (odometer, scan))[-_SEARCHED_SCANS:],
            scan=scan,
            temper=_TEMPER * newness,
            since_search=self.since_search + newness,
        )
        is_due = moved.since_search >= _SEARCH_EVERY
        if self.is_coarse and is_due:  # With more scans, the places that fit are fewer.
            return moved._with([_NO_PARTICLES], 1.0)._searched()
        weights = weights * np.exp(moved.temper * moved.fit_at(places.T))
        astray = self.astray + _CARRIED * newness
        if self.table.is_open:
            credit = credit * (1 - _FADING * newness)
            doubted = weights * (credit < _CONFIRMED) * (_DOUBT * newness)
            weights, astray = weights - doubted, astray + float(doubted.sum())
        moved = moved._with([(places, weights, credit)], astray)
        return moved._searched() if is_due and moved.astray > _LOST else moved

    def seen_from(self, sightings: Sequence[Sighting]) -> Self:
        """Weighed by how the frame matched the scene model at some poses. A good one joins."""
        parts, newness = (
            [(self.places, self.weights.copy(), self.credit.copy())],
            self.temper / _TEMPER,
        )
        for pose, log_odds in sightings:
            if abs(log_odds) < 0.1 or not self.is_upright(pose):
                continue
            (_, weights, credit), place = parts[0], Pose2D.of(pose)
            near, evidence = np.flatnonzero(place.is_near(self.places.T, *SAME)), min(log_odds, 7)
            if self.table.is_open and evidence > 0:
                evidence = max(evidence - _PLAIN_MATCH, 0)
            most = min(max(_CREDIT_SHARE * evidence, _CREDIT), _MOST_CREDIT)
            gains = np.minimum(0.5 * newness * max(evidence, -5), (most - credit[near]).clip(0))
            weights[near] *= np.exp(gains)
            credit[near] += gains
            if evidence > 0.5:
                exponent = 1.2 * evidence + _TEMPER * self.fit_at(np.array([place])).item()
                share = _JOINING * (60 if self.table.is_open else 1)
                weight = math.exp(exponent) * newness * (self.astray + _CARRIED) * share
                one = np.array([*place, weight, min(evidence, most)], np.float32)
                joining = one[:, None].repeat(_SIGHTING_PARTICLES, axis=1)
                parts.append((joining[:3], joining[3], joining[4]))
        return self._with(parts, self.astray)

    def heard(self, log_likelihood: Callable[[Array], Array]) -> Self:
        """Weighed by a likelihood of (n, 3) places, over that of an average one."""
        exponent = 2 * self.temper * log_likelihood(self.places.T).astype(np.float32)
        return self._with(
            [(self.places, self.weights * np.exp(exponent), self.credit)], self.astray
        )

    def fit_at(self, places: Array) -> Array:
        """By how much better the last scan fits at each place than where the plan says nothing."""
        return self.table.unplaced * float(self.scan.weights.sum()) - self.table.misfit(
            places, self.scan
        )

    def is_upright(self, pose: Array) -> bool:
        """Whether the robot's camera could have about that height and roll."""
        ground = self.table.plan.ground_at(pose.item(3), pose.item(7))
        height_error = pose.item(11) - ground - self.table.camera_height_m
        return abs(height_error) < 0.25 and abs(pose.item(8)) < 0.2 and pose.item(9) < 0

    def share_near(self, pose: Array) -> float:
        return self._sum_near(pose, self.weights)

    def share_by_scans(self, pose: Array) -> float:
        weights = self.weights * np.exp(-self.credit.clip(0))
        return self._sum_near(pose, weights) / (float(weights.sum()) + self.astray)

    def _sum_near(self, pose: Array, weights: Array) -> float:
        return float(weights[Pose2D.of(pose).is_near(self.places.T, *SAME)].sum())

    def chance(self, pose: Array) -> float:
        return self.share_near(pose) + 0.5 * self.astray if self.is_upright(pose) else 0.0

    def likely_poses(self, pitch: float) -> Iterator[Array]:
        return (
            self.table.pose_at(place, pitch) for _, place in modes_of(self._sampled(self.weights))
        )

    @functools.cached_property
    def samples(self) -> Array:
        """Places of one `SAMPLES`th of the belief each. There are none for what is in doubt."""
        is_open = self.table.is_open
        return self._sampled(
            self.weights * (self.credit >= _CONFIRMED) if is_open else self.weights
        )

    def _sampled(self, weights: Array) -> Array:
        return self.places.T[particles.draw(weights, 1 / SAMPLES, 0.5, SAMPLES)]

    def _with(self, parts: list[_Particles], astray: float) -> Self:
        places, weights, credit = (
            parts[0] if len(parts) == 1 else map(np.hstack, zip(*parts, strict=True))
        )
        total = float(weights.sum()) + astray
        weights, astray = weights * (1 / total), max(astray / total, 1e-9)
        return dataclasses.replace(
            self, places=places, weights=weights, credit=credit, astray=astray
        )

    def _searched(self) -> Self:
        """Most of what is astray is spread over the whole plan, and weighed by the scans since."""
        table = self.table
        places, misfits = table.search(self.scans)
        beams = sum(float(scan.weights.sum()) for _, scan in self.scans)
        left = _OUTSIDE if table.is_open else _OFF_PLAN
        weights = np.exp(_TEMPER * (table.unplaced * beams - misfits))
        weights *= self.astray * (1 - left) / table.states
        found = places, weights, np.zeros_like(weights)
        searched = self._with([(self.places, self.weights, self.credit), found], self.astray * left)
        thinned = searched._with([searched._resampled(0.5)], searched.astray)
        rivals = searched._rivals(float(np.sqrt(searched.weights).sum()))
        is_coarse = rivals > 2 * len(thinned.weights) and len(self.scans) < _SEARCHED_SCANS
        return dataclasses.replace(
            thinned, since_search=0.0, is_coarse=is_coarse and not table.is_open
        )

    def _rivals(self, sum_of_roots: float) -> float:
        """The number of particles that count."""
        return sum_of_roots**2 / (1 - self.astray + 1e-9)

    def _resampled(self, offset: float) -> _Particles:
        """By the weights' square roots, so that unlikely rivals live on. Few rivals need few."""
        roots = np.sqrt(self.weights)
        if not (total := float(roots.sum())):
            return _NO_PARTICLES
        polled = self.places[:2, particles.draw(roots, total / SAMPLES, offset, SAMPLES)]
        count: float = _FEWEST
        if np.abs(polled - polled[:, SAMPLES // 2, None]).max() > 2 * SAME[0]:
            most = min(_MOST_PER_M2 * self.table.area_m2 + count, _MOST)
            count = min(max(1.5 * self._rivals(total), count), most)
        count = int(count) // WIDTH * WIDTH
        # A shade closer, so that rounding cannot put the last mark past the end.
        rows = particles.draw(roots, total / count * (1 - 1e-5), offset, count)
        weights = roots.take(rows) * (total / count)
        return self.places.take(rows, axis=1), weights, self.credit.take(rows)


def modes_of(samples: Array) -> Iterator[tuple[float, Pose2D]]:
    """The chances and the means of the clusters of a belief's samples, the likeliest first."""
    spots, headings = samples[:, 0] + 1j * samples[:, 1], np.exp(1j * samples[:, 2])
    are_near = (np.abs(spots[:, None] - spots) < SAME[0]) & (
        np.abs(headings[:, None] - headings) < SAME[1]
    )
    while are_near.any():
        members = are_near[are_near.sum(axis=1).argmax()].copy()
        spot, heading = spots[members].mean(), headings[members].sum()
        yield (
            members.sum() / SAMPLES,
            Pose2D(*map(float, (spot.real, spot.imag, np.angle(heading)))),
        )
        are_near[:, members] = False
