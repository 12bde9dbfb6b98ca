"""From episodes to figures."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from activeloc.benchmark import calibration
from activeloc.benchmark.causes import CAUSES, cause_of
from activeloc.benchmark.intervals import difference_interval, share_interval
from activeloc.benchmark.tasks import Episode
from activeloc.core.arrays import Array

THRESHOLDS = ((0.02, 2.0), (0.05, 5.0), (0.1, 5.0), (0.5, 15.0), (0.2, 90.0))
BUDGETS = (10, 20, 50)

ByScene = Sequence[Sequence[Episode]]


def is_within(episode: Episode, metres: float, degrees: float) -> bool:
    position, rotation = episode.own.position_error, episode.own.rotation_error
    return (
        position is not None and rotation is not None and position <= metres and rotation <= degrees
    )


def is_right_stop(episode: Episode) -> bool:
    return episode.own.stopped and episode.own.success


def is_false_stop(episode: Episode) -> bool:
    return episode.own.stopped and not episode.own.success


def solved_by(episode: Episode, budget: int) -> bool:
    """Whether the run's stop rule stopped the episode, rightly, within that many steps."""
    return episode.default.stopped and episode.default.success and episode.default.steps <= budget


def budget_curve(episodes: ByScene, most_steps: int) -> Array:
    steps = [
        each.default.steps for scene in episodes for each in scene if solved_by(each, most_steps)
    ]
    return np.bincount(np.array(steps, int), minlength=most_steps + 1).cumsum() / sum(
        map(len, episodes)
    )


def calibration_curve(episodes: ByScene) -> Array:
    return calibration.curve(each.default.calibration for scene in episodes for each in scene)


def summarize(episodes: ByScene) -> dict[str, Any]:
    """One method's figures. None stands for a figure that no episode defines."""

    def share(test: Callable[[Episode], bool]) -> dict[str, Any]:
        by_scene = [[float(test(each)) for each in scene] for scene in episodes]
        return {
            "mean": float(np.concatenate(by_scene).mean()),
            "interval": share_interval(by_scene),
        }

    own = [each.own for scene in episodes for each in scene]
    default = [each.default for scene in episodes for each in scene]
    causes = [*map(cause_of, own)]
    return {
        "episodes": len(own),
        "accuracy": share(lambda each: each.own.success),
        "accuracy_at": {
            f"{100 * metres:g} cm/{degrees:g}°": share(
                functools.partial(is_within, metres=metres, degrees=degrees)
            )
            for metres, degrees in THRESHOLDS
        },
        "accuracy_within": {
            str(budget): share(functools.partial(solved_by, budget=budget)) for budget in BUDGETS
        },
        "steps_successful": _mean([each.steps for each in own if each.success]),
        "steps_all": _mean([each.steps for each in own]),
        "median_position_error": _median([each.position_error for each in own]),
        "median_rotation_error": _median([each.rotation_error for each in own]),
        "right_stops": _mean([is_right_stop(each) for scene in episodes for each in scene]),
        "false_stops": _mean([is_false_stop(each) for scene in episodes for each in scene]),
        "stop_precision": _mean([each.success for each in default if each.stopped]),
        "stop_recall": _ratio(
            sum(each.accepted_estimates for each in default),
            sum(each.right_estimates for each in default),
        ),
        "calibration_error": calibration.expected_error(calibration_curve(episodes)),
        "causes": {name: causes.count(name) for name in CAUSES},
        "collisions": _mean([each.collisions for each in own]),
        "ms_per_step": _ratio(
            1000 * sum(each.seconds for each in own if each.steps),
            sum(each.steps for each in own if not each.failure),
        ),
        "failures": sum(each.failed is not None for scene in episodes for each in scene),
    }


def paired_difference(
    first: ByScene, second: ByScene, test: Callable[[Episode], bool]
) -> dict[str, Any]:
    """How much more often `test` holds for the first method, on the same episodes."""
    gaps = [
        [float(test(a)) - test(b) for a, b in zip(*pair, strict=True)]
        for pair in zip(first, second, strict=True)
    ]
    return {"mean": float(np.concatenate(gaps).mean()), "interval": difference_interval(gaps)}


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def _mean(values: Sequence[float]) -> float | None:
    return _ratio(sum(values), len(values))


def _median(errors: Sequence[float | None]) -> float | None:
    median = float(np.median([np.inf if error is None else error for error in errors]))
    return median if np.isfinite(median) else None
