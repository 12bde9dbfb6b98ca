"""What the tracker thought at each step of an episode, packed for the report's viewer."""

import base64
import itertools
import json
import math
import zlib
from typing import Any, NamedTuple

from activeloc.core.arrays import Array
from activeloc.envs.episode import Episode
from activeloc.geometry.planar import Pose2D
from activeloc.tracking.belief import modes_of
from activeloc.tracking.verdict import Verdict

_PLACES = 6


class Moment(NamedTuple):
    true: Pose2D
    estimated: Array | None
    error_m: float
    verdict: Verdict  # Its reasons take a while, and so are asked for after the clock has stopped.
    samples: Array | None

    @classmethod
    def of(cls, episode: Episode) -> Moment:
        state, belief = episode.state, episode.tracker.belief
        samples = None if belief is None else belief.samples
        return cls(state.pose2d, state.fix.pose, state.error[0], state.fix.verdict, samples)


def pack_story(moments: list[Moment]) -> str:
    """Base64 of deflated JSON, with a list for each step.

    That has the true and the estimated place, the error in cm, the probability in ‰, the reasons,
    and the belief's likeliest places, each followed by its percent. A place is x and y in cm, and
    the yaw in degrees.
    """
    text = json.dumps([*map(_row, moments)], separators=(",", ":"))
    return base64.b64encode(zlib.compress(text.encode())).decode()


def _row(moment: Moment) -> list[Any]:
    estimated, verdict = moment.estimated, moment.verdict
    modes = () if moment.samples is None else itertools.islice(modes_of(moment.samples), _PLACES)
    return [
        _place(moment.true),
        None if estimated is None else _place(Pose2D.of(estimated)),
        None if estimated is None else round(100 * moment.error_m),
        math.floor(1000 * verdict.probability),
        [
            f"{name} {figure:.2g}"
            for name, figure in verdict.reasons.items()
            if name != "probability"
        ],
        [[*_place(place), round(100 * share)] for share, place in modes],
    ]


def _place(place: Pose2D) -> list[int]:
    return [round(100 * place.x), round(100 * place.y), round(math.degrees(place.yaw))]
