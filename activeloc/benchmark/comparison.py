"""Paired differences between two runs of one task."""

import itertools
from typing import Any

from activeloc.benchmark import metrics, tables
from activeloc.benchmark.results import Results
from activeloc.core.errors import ConfigError
from activeloc.envs.config import EnvConfig
from activeloc.tracking.config import without_retired

_FIGURES = {
    "Accuracy": lambda each: each.own.success,
    "Right stops": metrics.is_right_stop,
    "False stops": metrics.is_false_stop,
    "≤ 20": lambda each: metrics.solved_by(each, 20),
}


def comparison_table(first: Results, second: Results) -> str:
    """Methods of one name are paired. If there are none, every two are."""
    _require_one_task(first, second)
    pairs = list(itertools.product(first.methods, second.methods))
    table = [["Second run", "First run", "Episodes", *_FIGURES, "Steps"]]
    for before, after in [pair for pair in pairs if pair[0].name == pair[1].name] or pairs:
        count = min(len(before.episodes[0]), len(after.episodes[0]))
        theirs, ours = ([scene[:count] for scene in each.episodes] for each in (before, after))
        shares = [metrics.paired_difference(ours, theirs, test) for test in _FIGURES.values()]
        steps = metrics.summarize(ours)["steps_all"] - metrics.summarize(theirs)["steps_all"]
        names = [tables.printable(each.name) for each in (after, before)]
        figures = [*map(tables.with_interval, shares), tables.number(steps)]
        table.append([*names, str(count * len(ours)), *figures])
    note = "The second less the first, on the same episodes. Shares are in points [95% interval]."
    return f"{tables.markdown(table)}\n\n{note}"


def _require_one_task(first: Results, second: Results) -> None:
    one, other = _task_of(first), _task_of(second)
    if names := [name for name in one if one[name] != other[name]]:
        raise ConfigError(f"These runs are of different tasks. They differ in {', '.join(names)}.")


def _task_of(results: Results) -> dict[str, Any]:
    options = dict(EnvConfig(**without_retired(results.config)))
    return options | {
        "the episode set": results.fingerprint,
        "the scenes' looks": [each for each in results.looks if each],
        "the verdict's version": results.methods[0].verdict,
    }
