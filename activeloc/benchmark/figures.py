"""A run's figures, for its report and for papers."""

import contextlib
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

from activeloc.benchmark import metrics, tables
from activeloc.benchmark.method import Method
from activeloc.benchmark.tasks import Episode, SceneMap
from activeloc.core.arrays import Array
from activeloc.tracking.maps import UNKNOWN

VECTOR_FORMATS = ("pdf", "svg")

_BLOCKED, _UNKNOWN = "#0c0d10", "#6d727c"
_UNCERTAINTY = ScalarMappable(
    Normalize(0, 100), matplotlib.colormaps["viridis_r"].with_extremes(under=_BLOCKED, bad=_UNKNOWN)
)
_SCENES_SHOWN = 5
_PATHS_SHOWN = 8
_RIGHT, _FAILED = "#ffffff", "#ff5a3c"
_OUTLINE = [withStroke(linewidth=2, foreground="black", alpha=0.6)]
# Names are users' text. Journals refuse Type 3 fonts.
_STYLE: Any = {"text.parse_math": False, "text.usetex": False, "pdf.fonttype": 42}


@contextlib.contextmanager
def drawing() -> Iterator[None]:
    """Figures are made and saved within this."""
    with matplotlib.rc_context(_STYLE):
        yield


def wrapped(name: str, width: int) -> str:
    """Cutting names short could make two of them the same."""
    return textwrap.fill(tables.printable(name), width)


def colors_of(scene_map: SceneMap) -> Array:
    """RGBA bytes, with rows along +Y."""
    percent = np.ma.masked_equal(scene_map.percent, 100 * UNKNOWN)
    return _UNCERTAINTY.to_rgba(percent, bytes=True)


def success_figure(methods: Sequence[Method], most_steps: int) -> Figure:
    figure = Figure((9, 4), layout="constrained")
    axes, lines = figure.subplots(), []
    for method in methods:
        curve = 100 * metrics.budget_curve(method.episodes, most_steps)
        lines += axes.plot(curve, "--" if method.privileged else "-")
    axes.set(xlabel="Steps", ylabel="Right stops, %", xlim=(0, most_steps), ylim=(0, 101))
    axes.grid(alpha=0.3)
    names = [wrapped(method.name, 40) for method in methods]
    figure.legend(lines, names, loc="outside right upper", frameon=False)
    return figure


def uncertainty_figure(methods: Sequence[Method], scenes: list[str]) -> Figure:
    """A row for each localizer."""
    return _maps({method.localizer: method for method in methods}, scenes, {})[0]


def paths_figure(methods: Sequence[Method], scenes: list[str]) -> Figure:
    """A row for each method, with the first episodes of each ending."""
    keys = {
        label: Line2D([], [], color=color, marker="o", path_effects=_OUTLINE)
        for label, color in (("Right stop, from its start", _RIGHT), ("Any other ending", _FAILED))
    }
    figure, panels = _maps({method.name: method for method in methods}, scenes, keys)
    for method, row in zip(methods, panels, strict=True):
        for axes, episodes in zip(row, method.episodes, strict=False):
            _draw_paths(axes, episodes)
    return figure


def _draw_paths(axes: Any, episodes: list[Episode]) -> None:
    for is_right, color in ((False, _FAILED), (True, _RIGHT)):
        paths = [each.own.path for each in episodes if metrics.is_right_stop(each) == is_right]
        for path in [*filter(None, paths)][:_PATHS_SHOWN]:
            style = {"markevery": [0], "markersize": 3, "path_effects": _OUTLINE}
            axes.plot(*np.array(path).T, "o-", color=color, linewidth=1, **style)


def _maps(rows: dict[str, Method], scenes: list[str], keys: dict[str, Any]) -> tuple[Figure, Any]:
    columns = min(len(scenes), _SCENES_SHOWN)
    figure = Figure((max(2.3 * columns + 1.4, 5), 2.3 * len(rows) + 0.8), layout="constrained")
    panels = figure.subplots(len(rows), columns, squeeze=False)
    for axes, scene in zip(panels[0], scenes, strict=False):
        axes.set_title(wrapped(scene, 28), fontsize=10)
    for (name, method), row in zip(rows.items(), panels, strict=True):
        row[0].set_ylabel(wrapped(name, 28))
        for axes, scene_map in zip(row, method.maps, strict=False):
            axes.set(xticks=[], yticks=[])
            if scene_map is not None:
                image = colors_of(scene_map)
                axes.imshow(image, origin="lower", extent=scene_map.extent, interpolation="none")
                axes.add_artist(_scale_bar(axes, scene_map.extent[1] - scene_map.extent[0]))
    label = "Views expected to fail, %"
    figure.colorbar(_UNCERTAINTY, ax=panels, label=label, aspect=14 * len(rows))
    keys = keys | {"Blocked": Patch(color=_BLOCKED), "Never mapped": Patch(color=_UNKNOWN)}
    across = 4 if columns > 2 else 2
    figure.legend(keys.values(), keys, loc="outside lower center", ncols=across, frameon=False)
    return figure, panels


def _scale_bar(axes: Any, across_m: float) -> Any:
    metres = max(each for each in (0.1, 0.5, 1, 2, 5, 10, 20, 50) if each <= max(across_m / 4, 0.1))
    style = {"color": "white", "frameon": False, "size_vertical": across_m / 150}
    return AnchoredSizeBar(axes.transData, metres, f"{metres:g} m", "lower left", **style)
