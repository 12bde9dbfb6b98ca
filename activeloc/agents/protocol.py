"""What an agent is."""

import abc
import functools
import weakref
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np

from activeloc.agents.actions import Action, ActionSet
from activeloc.agents.look_ahead import LookAhead
from activeloc.core.arrays import Array
from activeloc.core.errors import ConfigError
from activeloc.tracking.briefing import Briefing
from activeloc.tracking.config import StopRule

type Observed = Mapping[str, Array]


def per_scene[Prepared](prepare: Callable[[Briefing], Prepared]) -> Callable[[Briefing], Prepared]:
    """Keeps a function's result for as long as its briefing lives."""
    results: weakref.WeakKeyDictionary[Briefing, Prepared] = weakref.WeakKeyDictionary()

    @functools.wraps(prepare)
    def recall(briefing: Briefing) -> Prepared:
        if briefing not in results:
            results[briefing] = prepare(briefing)
        return results[briefing]

    return recall


class Answer(NamedTuple):
    pose: Array | None  # 4×4; None stands for the localizer's estimate at that step.
    step: int


class Agent(Protocol):
    """Any class with these two methods is an agent.

    It may also have:

    - `stop`: the stop rule that it needs. The default is "verified".
    - `observations`: the names that it reads. The default is all of them.
    - `seed(number)`, which the benchmark calls before each episode.
    - `answer()`: an `Answer` to be judged in place of the localizer's last estimate.
    - `privileged = True`, to be given `env.unwrapped.look_ahead` as a second argument of `reset`.
    """

    def reset(self, briefing: Briefing) -> None: ...

    def act(self, observation: Observed) -> Any: ...


class BaseAgent(abc.ABC):
    """Keeps the briefing and a seeded generator."""

    stop: StopRule = "verified"
    observations: tuple[str, ...] = ("collided",)
    privileged = False
    briefing: Briefing

    def __init__(self, seed: int = 0) -> None:
        self.seed(seed)

    def seed(self, number: int) -> None:
        self.rng = np.random.default_rng(number)

    def reset(self, briefing: Briefing, look_ahead: LookAhead | None = None) -> None:
        self.briefing, self.actions = briefing, ActionSet(briefing.config)
        self.begin()

    def begin(self) -> None:  # noqa: B027
        """Sets up one episode."""

    @abc.abstractmethod
    def act(self, observation: Observed) -> Any: ...

    def finish(self) -> Action:
        """Stops where the env lets an agent stop, and otherwise looks around."""
        return Action.STOP if self.briefing.config.stop == "agent" else Action.LEFT


class StepAgent(BaseAgent):
    """Chooses among the default actions, in an env with any actions that include its `moves`."""

    moves: tuple[str, ...] = ("forward", "left", "right")

    def reset(self, briefing: Briefing, look_ahead: LookAhead | None = None) -> None:
        names = ActionSet(briefing.config).names
        if missing := [name for name in self.moves if name not in names]:
            raise ConfigError(
                f"{type(self).__name__} needs the actions {', '.join(self.moves)}, "
                f"and the env has no {' and no '.join(missing)}."
            )
        super().reset(briefing)

    def act(self, observation: Observed) -> Any:
        choice = self.choose(observation)
        is_left_with_no_move = choice == Action.STOP and not self.actions.can_stop
        return Action.STOP if is_left_with_no_move else self.actions.encode(choice)

    @abc.abstractmethod
    def choose(self, observation: Observed) -> int | str:
        """An `Action`, its number, or the name of another of the env's moves."""
