"""One localizer with one agent, and their episodes."""

import functools
from typing import Any

import pydantic

from activeloc.benchmark import metrics
from activeloc.benchmark.play import Outcome
from activeloc.benchmark.tasks import Episode, SceneMap


class Method(pydantic.BaseModel, frozen=True):
    localizer: str
    builtin_localizer: str | None = None  # Its name, where `localizer` is only a label.
    agent: str
    stop: str
    verdict: int = 1  # The version of the stop rule "verified".
    floor_plan: str = "exact"
    privileged: bool
    own_answer: bool
    episodes: list[list[Episode]]  # By scene.
    maps: list[SceneMap | None]
    reused: int = 0  # Episodes that an earlier run played,
    reuse: str | None = None  # and why they were taken, or why stored ones were not.

    @property
    def name(self) -> str:
        return f"{self.localizer} + {self.agent}"

    @property
    def failed(self) -> list[Outcome]:
        """One outcome for each episode that a plug-in could not finish."""
        return [each.failed for scene in self.episodes for each in scene if each.failed]

    @functools.cached_property
    def summary(self) -> dict[str, Any]:
        marks = self.model_dump(exclude={"episodes", "maps", "reuse", "builtin_localizer"})
        return marks | metrics.summarize(self.episodes)
