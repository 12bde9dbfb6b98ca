"""What an agent can do, and how an env's actions stand for that."""

import enum
import operator
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from activeloc.core.errors import ConfigError
from activeloc.tracking.config import TrackerConfig


class Action(enum.IntEnum):
    """The default actions. An env with others takes these by their meaning, where it has them."""

    FORWARD = 0
    LEFT = 1
    RIGHT = 2
    STOP = 3


class Move(NamedTuple):
    """As shares of the robot's `forward_m`, `turn_deg` to the left, and `look_deg` upwards."""

    forward: float = 0.0
    turn: float = 0.0
    look: float = 0.0

    @property
    def nearest_action(self) -> Action | None:
        """Of the three default moves, if it is like any."""
        if self.forward > abs(self.turn):
            return Action.FORWARD
        return (Action.LEFT if self.turn > 0 else Action.RIGHT) if self.turn else None


MOVES = {
    "forward": Move(forward=1),
    "left": Move(turn=1),
    "right": Move(turn=-1),
    "back": Move(forward=-1),
    "look_up": Move(look=1),
    "look_down": Move(look=-1),
}
_NAMES = tuple(action.name.lower() for action in Action)


class ActionSet:
    """Numbers in the order of the option `actions`, or vectors of (forward, turn).

    Under `stop="agent"`, stop is one more number, or a third figure that is above 0.
    """

    def __init__(self, config: TrackerConfig) -> None:
        self.can_stop, self.is_continuous = config.stop == "agent", config.actions == "continuous"
        moves = _NAMES[:3] + ("back",) if self.is_continuous else config.actions
        self.names: tuple[str, ...] = (*moves, *["stop"] * self.can_stop)

    @property
    def space(self) -> spaces.Space[Any]:
        if self.is_continuous:
            return spaces.Box(-1, 1, (2 + self.can_stop,))
        return spaces.Discrete(len(self.names))

    def encode(self, name: str | int) -> Any:
        """The action that has a name, or that does what an `Action` does."""
        name = name if isinstance(name, str) else _NAMES[name]
        if name not in self.names:
            raise ConfigError(f"The env has no action {name!r}, only {', '.join(self.names)}.")
        if not self.is_continuous:
            return self.names.index(name)
        forward, turn, _ = MOVES.get(name, Move())
        return np.array((forward, turn, 1 if name == "stop" else -1)[: 2 + self.can_stop], "f4")

    def decode(self, action: Any) -> Move | None:
        """None is the stop."""
        if isinstance(action, Action):
            action = self.encode(action)
        if self.is_continuous:
            return self._from_vector(action)
        try:
            number = operator.index(action)
        except TypeError:
            number = -1
        if not 0 <= number < len(self.names):
            choices = ", ".join(f"{index} ({name})" for index, name in enumerate(self.names))
            raise ConfigError(f"The action must be one of {choices}, not {action!r:.80}.")
        return MOVES.get(self.names[number])

    def plain(self, action: Any) -> int | list[float]:
        """A valid action as JSON can hold it."""
        action = self.encode(action) if isinstance(action, Action) else action
        if self.is_continuous:
            return np.array(action, float).clip(-1, 1).tolist()
        return operator.index(action)

    def _from_vector(self, action: Any) -> Move | None:
        """A Gaussian policy strays past ±1, so it is clipped."""
        try:
            vector = np.array(action, float)
        except TypeError, ValueError:
            vector = np.zeros(0)
        if vector.shape != (2 + self.can_stop,) or np.isnan(vector).any():
            form = "(forward, turn, stop)" if self.can_stop else "(forward, turn)"
            raise ConfigError(
                f"With actions='continuous', an action is {form}, each from -1 to 1, "
                f"not {action!r:.80}."
            )
        forward, turn, *stop = vector.clip(-1, 1).tolist()
        return None if stop and stop[0] > 0 else Move(forward, turn)
