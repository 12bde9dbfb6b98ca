"""Why an episode did not end in a right stop."""

import numpy as np

from activeloc.benchmark.play import Outcome

UNMAPPED, STUCK, UNACCEPTED, LOOK_ALIKE, NEAR_MISS, PLUGIN = CAUSES = (
    "never reached a mapped view",
    "stuck",
    "right but not accepted",
    "stopped at a look-alike",
    "stopped a near miss",
    "the plug-in failed",
)

_NEAR_M, _NEAR_DEG = 0.5, 15.0
_STUCK_STEPS, _STUCK_M = 24, 0.3  # Two full turns, by default.


def cause_of(outcome: Outcome) -> str | None:
    """None for a right stop."""
    metres, degrees = outcome.position_error, outcome.rotation_error
    if outcome.failure:
        return PLUGIN
    if outcome.success:
        return None if outcome.stopped else UNACCEPTED
    if outcome.stopped and metres is not None and degrees is not None:
        return NEAR_MISS if metres <= _NEAR_M and degrees <= _NEAR_DEG else LOOK_ALIKE
    last = outcome.path[-_STUCK_STEPS - 1 :]
    if len(last) > _STUCK_STEPS and np.ptp(last, axis=0).max() < _STUCK_M:
        return STUCK
    return UNACCEPTED if outcome.right_estimates else UNMAPPED
