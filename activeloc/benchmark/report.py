"""The self-contained HTML report."""

import base64
import hashlib
import io
import itertools
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

import jinja2
from matplotlib.figure import Figure
from PIL import Image

from activeloc.benchmark import tables
from activeloc.benchmark.causes import cause_of
from activeloc.benchmark.figures import colors_of
from activeloc.benchmark.method import Method
from activeloc.benchmark.tasks import Episode, SceneMap

_FOLDER = Path(__file__).parent
_MOST_BYTES = 9_000_000  # With the tables and the page, a report stays under 10 MB.
_ENTRY_BYTES = 60  # Of an episode, besides its story.


class Reported(Protocol):
    """What the viewer reads of `Results`. The template reads more."""

    @property
    def methods(self) -> list[Method]: ...
    @property
    def rows(self) -> list[tuple[Method, int, Episode]]: ...
    @property
    def scenes(self) -> list[str]: ...
    @property
    def config(self) -> dict[str, Any]: ...
    @property
    def versions(self) -> dict[str, str]: ...


def html_report(results: Reported, figures: Mapping[str, Figure]) -> str:
    environment = jinja2.Environment(loader=jinja2.FileSystemLoader(_FOLDER), autoescape=True)
    pictures = {name: _picture(figures[name]) for name in ("success", "paths")}
    script = (_FOLDER / "viewer.js").read_text("utf-8")
    return environment.get_template("report.jinja").render(
        results=results,
        tables=tables,
        pictures=pictures,
        viewer=_viewer_data(results, _MOST_BYTES - sum(map(len, pictures.values()))),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        settings=json.dumps({"versions": results.versions, "config": results.config}, indent=1),
    )


def _viewer_data(results: Reported, room: int) -> dict[str, Any]:
    """If not all episodes fit, every method keeps as many: its failures, then the first ones."""
    plans: dict[str, int] = {}  # Methods with one localizer share theirs.
    methods = {
        id(method): {
            "name": tables.printable(method.name),
            "plans": [
                each and [plans.setdefault(_plan(each), len(plans)), *each.extent]
                for each in method.maps
            ],
            "episodes": [],
        }
        for method in results.methods
    }
    room -= sum(map(len, plans))
    rows, turns = results.rows, {key: itertools.count() for key in methods}
    told = [row for row, (*_, episode) in enumerate(rows) if episode.own.story]
    told.sort(key=lambda row: (cause_of(rows[row][2].own) is None, rows[row][2].index))
    turn_of = {row: next(turns[id(rows[row][0])]) for row in told}
    for row in sorted(told, key=turn_of.__getitem__):
        method, scene, episode = rows[row]
        if (room := room - len(episode.own.story or "") - _ENTRY_BYTES) < 0:
            break
        entry = row, scene, episode.index, cause_of(episode.own), episode.own.story
        methods[id(method)]["episodes"].append(entry)  # type: ignore[attr-defined]
    return {
        "scenes": [*map(tables.printable, results.scenes)],
        "plans": list(plans),
        "methods": list(methods.values()),
        "shown": sum(len(each["episodes"]) for each in methods.values()),
    }


def _plan(scene_map: SceneMap) -> str:
    png = io.BytesIO()
    Image.fromarray(colors_of(scene_map)[::-1]).save(png, "png")
    return _data_url(png)


def _picture(figure: Figure) -> str:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=90)
    return _data_url(png)


def _data_url(png: io.BytesIO) -> str:
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
