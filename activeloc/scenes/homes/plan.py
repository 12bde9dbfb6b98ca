"""Arranges rooms around a hall or a living room."""

import dataclasses
import math
from typing import NamedTuple

from activeloc.scenes.homes.layout import Dice

WALL_M = 0.12
DOOR_M = 0.9

_SIZES = {  # The range of each kind's width and depth.
    "hall": ((1.2, 1.5), (5.0, 8.0)),
    "living": ((4.0, 5.2), (3.6, 4.6)),
    "bedroom": ((3.4, 4.2), (3.4, 4.2)),
    "kitchen": ((3.2, 4.2), (3.2, 4.0)),
    "study": ((2.8, 3.8), (2.8, 3.6)),
    "bathroom": ((2.2, 2.8), (2.4, 3.0)),
    "spare": ((2.8, 3.6), (2.8, 3.8)),
}


class Placement(NamedTuple):
    """A frame on the floor, turned by quarter turns."""

    x: float
    y: float
    turns: int

    def point(self, along: float, out: float) -> tuple[float, float]:
        cos, sin = ((1, 0), (0, 1), (-1, 0), (0, -1))[self.turns % 4]
        return self.x + cos * along - sin * out, self.y + sin * along + cos * out

    def moved(self, along: float, out: float, turns: int = 0) -> "Placement":
        return Placement(*self.point(along, out), self.turns + turns)

    def area(self, left: float, right: float, back: float, front: float) -> "Area":
        (x0, y0), (x1, y1) = self.point(left, back), self.point(right, front)
        return Area(min(x0, x1), max(x0, x1), min(y0, y1), max(y0, y1))


class Area(NamedTuple):
    x0: float
    x1: float
    y0: float
    y1: float

    def overlaps(self, other: "Area", margin: float = 0.0) -> bool:
        x_gap = max(self.x0 - other.x1, other.x0 - self.x1)
        return max(x_gap, self.y0 - other.y1, other.y0 - self.y1) < margin - 1e-6

    def holds(self, other: "Area") -> bool:
        return (
            max(self.x0 - other.x0, other.x1 - self.x1, self.y0 - other.y0, other.y1 - self.y1)
            < 1e-6
        )


@dataclasses.dataclass
class Room:
    """Wall 0 has the way in. Twins share a kind, a size and a `style`."""

    kind: str
    width: float
    depth: float
    style: int
    entrance: float
    origin: Placement = Placement(0.0, 0.0, 0)  # noqa: RUF009 (immutable)
    doors: list[tuple[int, float]] = dataclasses.field(default_factory=list)  # Wall, and centre.

    @property
    def area(self) -> Area:
        return self.origin.area(0, self.width, 0, self.depth)

    def wall(self, side: int) -> tuple[Placement, float]:
        """The frame at a wall's start, facing into the room, and the wall's length."""
        x, y = ((0, 0), (self.width, 0), (self.width, self.depth), (0, self.depth))[side]
        return self.origin.moved(x, y, side), self.depth if side % 2 else self.width


def plan_rooms(dice: Dice) -> list[Room]:
    count = dice.pick((2, 3) + (4,) * 4 + (5,) * 9 + (6,) * 9)
    kinds = ["living", "bedroom", "kitchen"][:count]
    others = ["twin", "twin", "study", "bathroom", "spare"]
    while len(kinds) < count:
        kind = dice.pick(others)
        others = [other for other in others if other != kind]
        kinds.append(kind)
    if count > 3 and dice.chance(0.92):
        kinds.insert(0, "hall")
    rooms = [_new_room(dice, kinds[0])]
    for kind in kinds[1:]:
        if kind == "twin":
            bedroom = next(room for room in rooms if room.kind == "bedroom")
            _attach(dice, rooms, dataclasses.replace(bedroom, doors=[]))
        else:
            _attach(dice, rooms, _new_room(dice, kind))
    return rooms


def _new_room(dice: Dice, kind: str) -> Room:
    width, depth = (dice.between(*limits) for limits in _SIZES[kind])
    entrance = dice.between(0.65, 1.0)
    return Room(kind, width, depth, dice.seed(), dice.pick((entrance, width - entrance)))


def _attach(dice: Dice, rooms: list[Room], room: Room) -> None:
    """Tries doors at random, and takes the one that keeps the home most compact."""
    parents = [rooms[0]] * 4 + [each for each in rooms if each.kind in ("living", "kitchen")]
    options: list[tuple[float, Room, int, float, Placement]] = []
    for attempt in range(5000):
        parent, side = dice.pick(parents), dice.below(4)
        wall, length = parent.wall(side)
        door = dice.between(0.6, length - 0.6)
        room.origin = wall.moved(door + room.entrance, -WALL_M, 2)
        if not any(room.area.overlaps(other.area, WALL_M) for other in rooms):
            areas = [each.area for each in (*rooms, room)]
            width = max(area.x1 for area in areas) - min(area.x0 for area in areas)
            depth = max(area.y1 for area in areas) - min(area.y0 for area in areas)
            sprawl = math.hypot(width, depth) + 1.5 * (parent is not rooms[0])
            options.append((sprawl, parent, side, door, room.origin))
        if options and attempt >= 80:
            break
    _, parent, side, door, room.origin = min(options, key=lambda option: option[0])
    parent.doors.append((side, door))
    room.doors.append((0, room.entrance))
    rooms.append(room)
