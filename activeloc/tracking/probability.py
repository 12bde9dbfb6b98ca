"""The chance that an estimate is within some limits: a small network on its `Evidence`.

`python -m scripts.verdict` trains it.
"""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from activeloc.core.arrays import Array
from activeloc.core.paths import ASSETS
from activeloc.core.storage import read_stored
from activeloc.tracking.evidence import Evidence

FOLDER = ASSETS / "verdict"
FORMAT = ("activeloc-verdict", 1)
VERSION = 2  # Of the stop rule, which results name. The first had fixed limits.

_MEASURED_ERRORS = [
    Evidence._fields.index(name) for name in ("trail_translation", "trail_rotation")
]
_MEASURING_SHARE = 0.07  # Of a limit: how finely ICP tells whether an estimate is past it.
# What kind of map there is cannot be mended, and so is never a reason.
_OF_THE_MAP = "flatness", "on_plan", "open_plan", "plan_area"
_OF_ANY_PLAN = (*_OF_THE_MAP, *Evidence._field_defaults)
_MOST_REASONS = 3
_WORTH_NAMING = 0.3  # Of the log odds.


def inputs_of(figures: Array, network: Mapping[str, Array]) -> Array:
    """Figures span orders of magnitude. Those beyond all that training saw are drawn in."""
    squashed = np.arcsinh(figures / network["unit"]).clip(network["least"], network["most"])
    return (squashed - network["mean"]) / network["deviation"]


def logits_of(inputs: Any, network: Mapping[str, Any], log_limits: Any) -> Any:
    """(members, n, 3): that the place is right, and then that each error is within its limit.

    The errors are log-logistic. This is written to run on NumPy's arrays and on PyTorch's.
    """
    hidden = (inputs @ network["first"] + network["first_bias"]).clip(0)
    hidden = (hidden @ network["second"] + network["second_bias"]).clip(0)
    out = hidden @ network["last"] + network["last_bias"]
    return out[..., :3] + (1 + abs(out[..., 3:])) * log_limits


def log_limits_of(metres: Any, degrees: Any) -> Array:
    """Against 5 cm and 5°. The place has no limit."""
    return np.log(np.stack([np.ones_like(metres), metres / 0.05, degrees / 5], axis=-1))


def probabilities(
    figures: Array, limits: tuple[float, float], network: Mapping[str, Array] | None = None
) -> Array:
    """For (n, fields) of `Evidence`. The members' mean is modest where they disagree."""
    network = network or shipped_network()
    logits = logits_of(inputs_of(figures, network), network, _log_limits(limits))
    # Training seldom sees a large error that ICP can measure, so that needs no learning.
    margins = (1 - figures[:, _MEASURED_ERRORS] / limits).min(axis=1) / _MEASURING_SHARE
    return np.minimum(_chance(logits).prod(axis=2).mean(axis=0), _chance(margins))


def _chance(log_odds: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)


def doubts(evidence: Evidence, limits: tuple[float, float]) -> dict[str, float]:
    """The figures that would raise the probability most, were they as in a usual right stop."""
    usual, figures = shipped_network()["usual"], np.array(evidence)
    mended = np.where(np.eye(len(figures), dtype=bool), usual, figures)
    chances = probabilities(np.vstack([mended, figures]), limits).clip(1e-12, 1 - 1e-12)
    log_odds = np.log(chances / (1 - chances))
    gains = log_odds[:-1] - log_odds[-1]
    gains[np.isin(Evidence._fields, _OF_THE_MAP if evidence.on_plan else _OF_ANY_PLAN)] = 0
    return {
        Evidence._fields[field]: float(figures[field])
        for field in np.argsort(-gains)[:_MOST_REASONS]
        if gains[field] > _WORTH_NAMING
    }


@functools.cache
def shipped_network() -> dict[str, Array]:
    return {name: each.astype(float) for name, each in read_stored(FOLDER, FORMAT)[1].items()}


@functools.lru_cache(16)
def _log_limits(limits: tuple[float, float]) -> Array:
    return log_limits_of(*map(np.float64, limits))
