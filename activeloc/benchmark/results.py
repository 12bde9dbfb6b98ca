"""What a benchmark run found, and its files."""

import contextlib
import functools
import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import pydantic

from activeloc.benchmark import metrics, tables
from activeloc.benchmark.causes import cause_of
from activeloc.benchmark.episodes import EpisodeSet
from activeloc.benchmark.method import Method
from activeloc.benchmark.tasks import Episode
from activeloc.core.errors import StorageError
from activeloc.core.storage import read_document, replacing, write_document
from activeloc.localizers.registry import LocalizerSpec
from activeloc.sim.conditions import Strengths

_FORMAT = ("activeloc-results", 2)


class Results(pydantic.BaseModel, frozen=True):
    episode_set: str
    fingerprint: str  # Of the episode set.
    changed_options: dict[str, Any]  # Where the run's task differs from the set's.
    config: dict[str, Any]
    versions: dict[str, str]
    scenes: list[str]  # No two are the same.
    looks: list[str | None] = []  # A hash of each mesh's colours and textures, as it was played.
    methods: list[Method]
    # For replays: the set or its file, and the localizers of a run in this process.
    _set: EpisodeSet | Path | None = None
    _localizers: dict[str, LocalizerSpec] = pydantic.PrivateAttr(default_factory=dict)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Results) and self.model_dump() == other.model_dump()

    def __getstate__(self) -> dict[str, Any]:
        """Without the localizers, which may be impossible to pickle."""
        return super().__getstate__() | {
            "__pydantic_private__": {"_set": self._set, "_localizers": {}}
        }

    @pydantic.field_validator("scenes")
    @classmethod
    def _number_namesakes(cls, names: list[str]) -> list[str]:
        return [
            f"{name} (scene {number})" if names.count(name) > 1 else name
            for number, name in enumerate(names, 1)
        ]

    @pydantic.field_validator("methods")
    @classmethod
    def _share_a_verdict(cls, methods: list[Method]) -> list[Method]:
        if len({method.verdict for method in methods}) > 1:
            raise StorageError(
                "These methods had different versions of the verdict. Run them again."
            )
        return methods

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        path = Path(folder, "results.json")
        try:
            results = cls.model_validate(read_document(path, _FORMAT))
        except pydantic.ValidationError as error:
            raise StorageError(f"{path} is damaged: {error.errors()[0]['msg']}.") from None
        results.remember(path.absolute().with_name("episodes.json"), {})
        return results

    def remember(
        self, episodes: EpisodeSet | Path, localizers: Mapping[str, LocalizerSpec]
    ) -> None:
        self._set, self._localizers = episodes, dict(localizers)  # type: ignore[misc]

    def localizer_spec(self, label: str) -> LocalizerSpec | None:
        return self._localizers.get(label)

    def played_set(self) -> EpisodeSet:
        found = EpisodeSet.load(self._set) if isinstance(self._set, Path) else self._set
        if found is None or found.fingerprint != self.fingerprint:
            raise StorageError("The episodes.json beside these results is not the set they played.")
        return found

    @property
    def rows(self) -> list[tuple[Method, int, Episode]]:
        """As in episodes.csv: each episode, with its method and the number of its scene."""
        return [
            (method, scene, each)
            for method in self.methods
            for scene, played in enumerate(method.episodes)
            for each in played
        ]

    @property
    def summary(self) -> list[dict[str, Any]]:
        """One dict of figures for each method."""
        return [method.summary for method in self.methods]

    @functools.cached_property
    def paired(self) -> list[dict[str, Any]]:
        """The differences between every two methods, on the same episodes."""
        return [
            {
                "method": later.name,
                "against": earlier.name,
                "accuracy": metrics.paired_difference(
                    later.episodes, earlier.episodes, lambda each: each.own.success
                ),
                "accuracy_within_20": metrics.paired_difference(
                    later.episodes, earlier.episodes, lambda each: metrics.solved_by(each, 20)
                ),
            }
            for earlier, later in itertools.combinations(self.methods, 2)
        ]

    @property
    def caption(self) -> str:
        changes = (
            f" Changed options: {', '.join(self.changed_options)}." if self.changed_options else ""
        )
        count = self.methods[0].summary["episodes"]
        size = f"{count} episodes in {len(self.scenes)} scene(s)"
        conditions = Strengths(**self.config.get("conditions", {}))
        task = f"Conditions: {conditions}. Verdict: version {self.methods[0].verdict}."
        return f"{self.episode_set} ({self.fingerprint}): {size}. {task}{changes}"

    @property
    def failures(self) -> dict[str, list[str]]:
        """What the plug-ins of each method raised, or how they crashed."""
        return {
            method.name: [str(each.failure) for each in method.failed]
            for method in self.methods
            if method.failed
        }

    @property
    def reuse(self) -> list[str]:
        """What became of the episodes that earlier runs had left in the folder."""
        return [f"{method.name}: {method.reuse}" for method in self.methods if method.reuse]

    def __str__(self) -> str:
        table = tables.markdown(tables.cells(self.summary))
        notes = map(tables.printable, (self.caption, tables.LEGEND, *self.reuse))
        return "\n".join((table, "", *notes))

    def save(self, folder: str | Path, episodes: EpisodeSet | None = None) -> None:
        """Writes results.json, episodes.csv, table.tex, report.html, figures/ and episodes.json.

        No older file is replaced until all the new ones are whole.
        """
        from activeloc.benchmark import figures, report

        with contextlib.suppress(StorageError):  # Only replays need it.
            episodes = episodes or self.played_set()
        document = {"summary": self.summary, "paired": self.paired, **self.model_dump(mode="json")}
        rows = [
            {
                "set": self.fingerprint,
                "localizer": method.localizer,
                "agent": method.agent,
                "floor_plan": method.floor_plan,
                "verdict": method.verdict,
                "scene": self.scenes[scene],
                "episode": each.index,
            }
            | each.own.model_dump(exclude={"path", "traceback", "calibration", "trace", "story"})
            | {
                f"default_rule_{name}": getattr(each.default, name)
                for name in ("success", "steps", "stopped")
            }
            | {"cause": cause_of(each.own)}
            for method, scene, each in self.rows
        ]
        texts = {
            "episodes.csv": tables.csv_text(rows),
            "table.tex": tables.latex(self.summary, self.caption),
        }
        with figures.drawing(), contextlib.ExitStack() as drafts:

            def draft(name: str) -> Path:
                return drafts.enter_context(replacing(Path(folder, name)))

            drawn = {
                "success": figures.success_figure(self.methods, self.config["max_steps"]),
                "paths": figures.paths_figure(self.methods, self.scenes),
                "uncertainty": figures.uncertainty_figure(self.methods, self.scenes),
            }
            texts["report.html"] = report.html_report(self, drawn)
            for name, kind in itertools.product(drawn, figures.VECTOR_FORMATS):
                drawn[name].savefig(draft(f"figures/{name}.{kind}"))
            write_document(draft("results.json"), _FORMAT, document)
            for name, text in texts.items():
                draft(name).write_text(text, "utf-8", newline="")
            if episodes is not None:
                episodes.save(Path(folder, "episodes.json"))
