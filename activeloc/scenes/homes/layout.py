"""A home as plain data, which is all that its mesh depends on."""

import json
import random
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

Choice = TypeVar("Choice")
Color = tuple[int, int, int]


class Finish(NamedTuple):
    material: str  # Names the acoustic material.
    pattern: str
    color: Color
    accent: Color
    repeat_m: float  # 0 stretches the pattern once over each side.
    seed: int = 0
    glows: bool = False


class Solid(NamedTuple):
    shape: str  # box, cushion, cylinder, cone or ball
    finish: Finish
    room: int
    centre: tuple[float, float, float]
    size: tuple[float, float, float]
    yaw_deg: float


class Lamp(NamedTuple):
    position: tuple[float, float, float]
    color: tuple[float, float, float]


class Layout(NamedTuple):
    rooms: list[str]  # The kind of each.
    lamps: list[Lamp]  # One a room.
    solids: list[Solid]

    def to_json(self) -> str:
        finishes = list(dict.fromkeys(solid.finish for solid in self.solids))
        solids = [(each.shape, finishes.index(each.finish), *each[2:]) for each in self.solids]
        return json.dumps([self.rooms, self.lamps, finishes, solids], separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str) -> "Layout":
        def tuples(row: list) -> list:  # type: ignore[type-arg]
            return [tuple(each) if isinstance(each, list) else each for each in row]

        rooms, lamps, finishes, solids = json.loads(text)
        palette = [Finish(*tuples(finish)) for finish in finishes]
        return cls(
            rooms,
            [Lamp(*tuples(lamp)) for lamp in lamps],
            [Solid(shape, palette[finish], *tuples(rest)) for shape, finish, *rest in solids],
        )


class Dice:
    """Draws only on `random.random`, whose sequence Python promises never to change."""

    def __init__(self, seed: int) -> None:
        self.unit = random.Random(seed).random

    def between(self, low: float, high: float) -> float:
        return round(low + (high - low) * self.unit(), 3)

    def below(self, count: int) -> int:
        return int(self.unit() * count)

    def chance(self, probability: float) -> bool:
        return self.unit() < probability

    def pick(self, choices: Sequence[Choice]) -> Choice:
        return choices[self.below(len(choices))]

    def seed(self) -> int:
        return self.below(2**30)
