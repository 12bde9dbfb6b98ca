"""Halls with rows of equal racks, stacks and pillars, and the maps that a laser makes of them."""

import itertools

import cv2
import numpy as np
import yaml

from activeloc.scenes.floor_plan import CELL_M
from activeloc.scenes.generated import finishes
from activeloc.scenes.generated.layout import Dice, Lamp, Layout, Solid

_LASER_M = 0.18
_FREE, _UNKNOWN, _OCCUPIED = 254, 205, 0


def _box(finish, low, size, yaw_deg=0.0):
    return Solid("box", finish, 0, tuple(np.add(low, np.divide(size, 2))), size, yaw_deg)


def _unit(dice):
    """The (finish, corner, size) of the boxes of a rack or of a stack."""
    width, depth = dice.between(1, 2.6), dice.between(0.6, 1.1)
    frame, label = finishes.painted(dice, "metal"), finishes.artwork(dice, "cardboard", "plaid")
    boxes, levels = [], [0.0]
    if dice.chance(0.6):
        levels = [0.3 + 0.7 * level for level in range(1 + dice.below(3))]
        corners = itertools.product((0, width - 0.06), (0, depth - 0.06))
        boxes += [(frame, (x, y, 0), (0.06, 0.06, levels[-1])) for x, y in corners]
        boxes += [(frame, (0, 0, z - 0.05), (width, depth, 0.05)) for z in levels]
    for z, x in itertools.product(levels, np.arange(0, width - 0.5, 0.55)):
        if dice.chance(0.8):
            size = 0.5, dice.between(0.4, depth), dice.between(0.3, 0.6 if z else 1.8)
            boxes.append((dice.pick((label, finishes.CARDBOARD)), (x, 0, z), size))
    return boxes


def hall_layout(number):
    dice = Dice(number)
    width, depth, height = dice.between(8, 14), dice.between(11, 20), dice.between(2.8, 6)
    bay = dice.between(2.8, 4.8)
    floor = dice.pick((finishes.linoleum, finishes.tiles, finishes.carpet_tiles))(dice)
    wall = dice.pick((finishes.bare_wall, finishes.rich_wall))(dice)
    wall = wall._replace(repeat_m=bay / round(bay / wall.repeat_m))
    solids = [_box(floor, (0, 0, -0.1), (width, depth, 0.1))]
    solids += [_box(finishes.CEILING, (0, 0, height), (width, depth, 0.1))]
    solids += [_box(wall, (x, 0, 0), (0.1, depth, height)) for x in (-0.1, width)]
    solids += [_box(wall, (0, y, 0), (width, 0.1, height)) for y in (-0.1, depth)]
    pillar, jut = finishes.painted(dice, "concrete"), dice.between(0.2, 1.6)
    for y in np.arange(bay / 2, depth - 1, bay):
        solids += [_box(pillar, (0, y, 0), (jut, 0.3, height))]
        solids += [_box(pillar, (width - 0.3, y, 0), (0.3, 0.3, height))]
    for x in np.arange(jut + 1.3, width - 3.6, 3.8):
        unit, pitch = _unit(dice), dice.pick((bay, dice.between(2.1, 3)))
        for y in np.arange(1.5, depth - 2.3, pitch):
            for finish, low, size in dice.pick((unit,) * 6 + (_unit(dice), [])):
                solids.append(_box(finish, np.add(low, (x, y, 0)), size))
    spots = itertools.product(np.arange(2, width, 4), np.arange(bay / 2, depth, bay))
    lamps = [Lamp((x, y, height - 0.4), (1.0, 1.0, 0.97), (0,)) for x, y in spots]
    return Layout(["hall"], lamps, solids, [], None)


def write_laser_map(layout, folder):
    """It lacks all that stands higher than the laser, and is a little out of line."""
    origin, rng = np.full(2, -0.5), np.random.default_rng(len(layout.solids))
    columns, rows = ((np.array(layout.solids[0].size[:2]) + 1) / CELL_M).astype(int)
    is_solid = np.zeros((rows, columns), np.uint8)
    for solid in layout.solids:
        if abs(solid.centre[2] - _LASER_M) < solid.size[2] / 2:
            corners = solid.centre[:2] + np.outer((-0.5, 0.5), solid.size[:2]) - origin
            cv2.rectangle(is_solid, *(corners / CELL_M).astype(int).tolist(), 1, cv2.FILLED)
    _, regions = cv2.connectedComponents(1 - is_solid, connectivity=4)
    is_free = regions == 1 + np.bincount(regions.ravel())[1:].argmax()
    is_hit = cv2.dilate(is_free.astype(np.uint8), None) > 0
    shades = np.select([is_free, is_hit], [_FREE, _OCCUPIED], _UNKNOWN).astype(np.uint8)
    cv2.imwrite(str(folder / "map.pgm"), shades[::-1])
    facts = {"image": "map.pgm", "resolution": CELL_M, "negate": 0}
    facts |= {"occupied_thresh": 0.65, "free_thresh": 0.196}
    facts["origin"] = [*(origin + rng.normal(0, 0.04, 2)).tolist(), rng.normal(0, 0.004)]
    (folder / "map.yaml").write_text(yaml.safe_dump(facts))
    return folder / "map.yaml"
