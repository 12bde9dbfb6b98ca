"""Measures views on a coarse lattice first, and on finer ones only where neighbours disagree."""

from collections.abc import Callable

import numpy as np

from activeloc.core.arrays import Array
from activeloc.core.parallel import thread_map
from activeloc.scenes.floor_plan import FloorPlan

_COARSEST_M = 1.7
_REACH = 1.6  # In spacings: the eight neighbours.
_LEAST_WITNESSES = 2
_SIGHT_STEPS = 32


def by_view(
    plan: FloorPlan, spacing_m: float, headings: int, fails: Callable[[Array, int, int], bool]
) -> Array:
    """(sites, headings) float32. `fails` takes a site's place, its number and a heading's."""
    places = plan.centres(plan.sites(spacing_m))
    squares = ((places - plan.origin) // spacing_m).astype(int)
    found, is_done = np.zeros((len(places), headings), np.float32), np.zeros(len(places), bool)

    def settle(job: tuple[int, Array]) -> None:
        site, witnesses = job
        is_open = np.ones(headings, bool)
        if len(witnesses) >= _LEAST_WITNESSES:
            found[site], is_open = found[witnesses[0]], np.ptp(found[witnesses], axis=0) > 0
        for heading in np.flatnonzero(is_open).tolist():
            found[site, heading] = fails(places[site], site, heading)

    for level in reversed(range(max(int(np.log2(_COARSEST_M / spacing_m)), 0) + 1)):
        firsts = np.unique(squares >> level, axis=0, return_index=True)[1]
        sites = (firsts[~is_done[firsts]] if level else np.flatnonzero(~is_done)).tolist()
        reach_m, done = _REACH * spacing_m * 2**level, np.flatnonzero(is_done)
        jobs = [
            (site, done[_in_sight(plan, places[site], places[done], reach_m)]) for site in sites
        ]
        thread_map(settle, jobs, f"Trying views {spacing_m * 2**level:.1f} m apart")
        is_done[sites] = True
    return found


def _in_sight(plan: FloorPlan, place: Array, others: Array, reach_m: float) -> Array:
    """The rows of those within reach that no obstacle parts from the place."""
    near = np.flatnonzero(np.hypot(*(others - place).T) < reach_m)
    ways = np.linspace(place, others[near], _SIGHT_STEPS).reshape(-1, 2)
    return near[(plan.clearance[plan.cells(ways)] > 0).reshape(_SIGHT_STEPS, len(near)).all(axis=0)]
