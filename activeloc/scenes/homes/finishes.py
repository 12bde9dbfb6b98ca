"""Chooses what a home's surfaces look and sound like."""

from activeloc.scenes.homes.layout import Color, Dice, Finish
from activeloc.scenes.homes.patterns import any_color

_WOODS = ((196, 158, 110), (160, 112, 70), (112, 74, 48), (214, 188, 146), (138, 108, 84))


def plain(material: str, color: Color, glows: bool = False) -> Finish:
    return Finish(material, "plain", color, color, 0.0, glows=glows)


WHITE_WOOD = plain("wood", (240, 238, 232))
CEILING = plain("ceiling", (246, 245, 240))
CERAMIC = plain("ceramic", (244, 246, 248))
STEEL = plain("metal", (176, 180, 186))
BLACK = plain("plastic", (28, 28, 32))
LINEN = plain("fabric", (238, 234, 226))
MIRROR = plain("glass", (186, 208, 216))
LAMPSHADE = plain("fabric", (255, 240, 200), glows=True)
LEAVES = Finish("plant", "foliage", (34, 84, 38), (92, 150, 66), 0.5)


def wood(dice: Dice) -> Finish:
    color = dice.pick(_WOODS)
    return Finish("wood", "wood", color, color, 1.0, dice.seed())


def painted(dice: Dice, material: str) -> Finish:
    return plain(material, any_color(dice, (0.15, 0.7), (0.45, 0.95)))


def cloth(dice: Dice, material: str) -> Finish:
    pattern = dice.pick(("fabric", "fabric", "stripes", "plaid", "flowers"))
    color, accent = (
        any_color(dice, (0.2, 0.65), (0.35, 0.8)),
        any_color(dice, (0.05, 0.4), (0.7, 0.95)),
    )
    return Finish(material, pattern, color, accent, dice.between(0.4, 0.8), dice.seed())


def bare_wall(dice: Dice) -> Finish:
    color = any_color(dice, (0.02, 0.2), (0.82, 0.95))
    return Finish("plaster", "plaster", color, color, 2.0, dice.seed())


def rich_wall(dice: Dice) -> Finish:
    if dice.chance(0.2):
        return Finish("brick", "bricks", (168, 92, 70), (205, 198, 186), 1.2, dice.seed())
    color, accent = (
        any_color(dice, (0.05, 0.3), (0.75, 0.95)),
        any_color(dice, (0.25, 0.55), (0.45, 0.75)),
    )
    pattern = dice.pick(("stripes", "flowers", "flowers", "plaid"))
    return Finish("wallpaper", pattern, color, accent, dice.between(0.6, 1.0), dice.seed())


def tiles(dice: Dice) -> Finish:
    color, accent = (
        any_color(dice, (0.02, 0.25), (0.75, 0.95)),
        any_color(dice, (0.1, 0.5), (0.3, 0.7)),
    )
    return Finish("tile", "tiles", color, accent, dice.between(0.8, 1.6), dice.seed())


def planks(dice: Dice) -> Finish:
    return wood(dice)._replace(material="parquet", pattern="planks", repeat_m=2.2)


def carpet(dice: Dice) -> Finish:
    color = any_color(dice, (0.08, 0.3), (0.45, 0.75))
    return Finish("carpet", "fabric", color, color, 1.0, dice.seed())


def artwork(dice: Dice, material: str, pattern: str) -> Finish:
    """A one-off: a rug, a painting or a row of books."""
    color, accent = any_color(dice, (0.3, 0.7), (0.4, 0.9)), any_color(dice, (0.2, 0.7), (0.3, 0.8))
    return Finish(material, pattern, color, accent, 0.0, dice.seed())


def outdoors(dice: Dice) -> Finish:
    return Finish("glass", "landscape", (140, 186, 238), (74, 124, 62), 0.0, dice.seed(), True)
