"""`run_sweep`: the benchmark under each condition alone, at rising strengths."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from activeloc.benchmark import figures, tables
from activeloc.benchmark.episodes import Starts
from activeloc.benchmark.results import Results
from activeloc.benchmark.runner import run_benchmark
from activeloc.benchmark.selection import select_episodes
from activeloc.core.errors import ConfigError, unknown_name
from activeloc.core.storage import replacing
from activeloc.sim.conditions import Strengths

CONDITIONS = tuple(Strengths.model_fields)
STRENGTHS = (0.5, 1.0, 2.0)

_RUN_OPTIONS = ("localizers", "agents", "workers", "ray", "timeout")


class Sweep(NamedTuple):
    runs: dict[str, dict[float, Results]]  # By condition and strength. All share the run at 0.

    @property
    def rows(self) -> list[dict[str, Any]]:
        return [
            {"condition": condition, "strength": strength}
            | {name: summary[name] for name in ("localizer", "agent", "floor_plan", "episodes")}
            | {"accuracy": summary["accuracy"]["mean"]}
            | dict(zip(("low", "high"), summary["accuracy"]["interval"], strict=True))
            | {name: summary[name] for name in ("false_stops", "steps_all", "failures")}
            | summary["causes"]
            for condition, runs in self.runs.items()
            for strength, results in runs.items()
            for summary in results.summary
        ]

    def __str__(self) -> str:
        table = []
        for condition, runs in self.runs.items():
            for strength, results in runs.items():
                header, *rows = tables.cells(results.summary)
                table += [[condition, f"{strength:g}", *row] for row in rows]
        return tables.markdown([["Condition", "Strength", *header], *table])

    def save(self, folder: str | Path) -> None:
        """Writes sweep.csv, and the figure as sweep.png, .pdf and .svg."""
        with replacing(Path(folder, "sweep.csv")) as draft:
            draft.write_text(tables.csv_text(self.rows), "utf-8", newline="")
        with figures.drawing():
            figure = self._figure()
            for kind in ("png", *figures.VECTOR_FORMATS):
                with replacing(Path(folder, f"sweep.{kind}")) as draft:
                    figure.savefig(draft, dpi=110)

    def _figure(self) -> Figure:
        figure = Figure((max(1.5 * len(self.runs) + 1, 6), 5), layout="constrained")
        panels = figure.subplots(2, len(self.runs), sharex=True, sharey="row", squeeze=False)
        for (upper, lower), (condition, runs) in zip(panels.T, self.runs.items(), strict=True):
            lines, strengths = [], list(runs)
            for curve in zip(*(results.summary for results in runs.values()), strict=True):
                means = [100 * each["accuracy"]["mean"] for each in curve]
                lows, highs = (
                    [100 * each["accuracy"]["interval"][end] for each in curve] for end in (0, 1)
                )
                lines += upper.plot(strengths, means, "o-", markersize=3)
                upper.fill_between(strengths, lows, highs, alpha=0.15)
                false = [100 * each["false_stops"] for each in curve]
                lower.plot(strengths, false, "o-", markersize=3)
            upper.set(title=condition, ylim=(-2, 102))
            for axes in (upper, lower):
                axes.grid(alpha=0.3)
        top = max(5, *(axes.get_ylim()[1] for axes in panels[1]))  # There may be no false stop.
        for axes in panels[1]:
            axes.set_ylim(-0.02 * top, top)
        panels[0, 0].set_ylabel("Accuracy, %")
        panels[1, 0].set_ylabel("False stops, %")
        figure.supxlabel("Strength, where 1 is real", fontsize="medium")
        names = [f"{each.name}, plan {each.floor_plan}" for each in runs[0].methods]
        labels = [figures.wrapped(name, 60) for name in names]
        figure.legend(lines, labels, loc="outside upper center", ncols=min(len(lines), 3))
        return figure


def run_sweep(
    scenes: Any = "test",
    conditions: Sequence[str] = CONDITIONS,
    strengths: Sequence[float] = STRENGTHS,
    episodes: int | None = None,
    out: str | Path | None = None,
    starts: Starts | None = None,
    first_scenes: int | None = None,
    **options: Any,
) -> Sweep:
    """Every run plays the same episodes. The other arguments are those of `run_benchmark`."""
    for name in conditions:
        if name not in CONDITIONS:
            raise ConfigError(unknown_name("condition", name, CONDITIONS))
    if not conditions:
        raise ConfigError("A sweep needs at least one condition.")
    steps = sorted({0.0, *map(float, strengths)})
    wanted = {(name, step): Strengths(**{name: step}) for name in conditions for step in steps}
    shared = {name: options.pop(name) for name in _RUN_OPTIONS if name in options}
    chosen = select_episodes(scenes, episodes, starts, first_scenes, options)
    done: dict[Strengths, Results] = {}
    for each in dict.fromkeys(wanted.values()):
        folder = out and Path(out, str(each).replace(" ", "-"))
        run: dict[str, Any] = shared | options | {"conditions": dict(each)}
        done[each] = run_benchmark(chosen, episodes=episodes, out=folder, **run)
    sweep = Sweep({name: {step: done[wanted[name, step]] for step in steps} for name in conditions})
    if out is not None:
        sweep.save(out)
    return sweep
