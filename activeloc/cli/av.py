"""`activeloc av`: trains the audio-visual networks, and prints their tables."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from activeloc.cli.common import allow_local_plugins, parse_settings
from activeloc.core.errors import ConfigError
from activeloc.core.extras import import_torch

if TYPE_CHECKING:
    from activeloc.audiovisual.training import Trainer
    from activeloc.audiovisual.trials import Setup
    from activeloc.core.arrays import Array

app = typer.Typer(help="Audio-visual localization: training, and the tables.", no_args_is_help=True)

_SCENES = [f"home:{number}" for number in range(1000, 1005)]
_ABSOLUTE = [
    "posenet",
    "posenet-quaternion",
    "av-regression",
    "echo-regression",
    "echo",
    "echo-retrieval",
    "av-retrieval",
]
_RUN = Path("runs/audiovisual")
_PICTURED = 4

Scenes = Annotated[list[str] | None, typer.Option(help="The default is five test homes.")]
Weights = Annotated[
    Path | None, typer.Option(help="A run's folder. The default is the shipped one.")
]
Out = Annotated[Path, typer.Option(help="For the networks that must be trained. It resumes.")]
Baselines = Annotated[bool, typer.Option(help="Also the rows that are first trained into --out.")]
Matcher = Annotated[str, typer.Option(help="sift, or module:Class.")]


Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="NAME=VALUE",
        help="An env option, such as echo.snr_db=20. For the queries alone: an echo option, such "
        "as queries.hrtf=head.sofa, or acoustics=1.",
    ),
]


@app.command()
def train(
    out: Out = _RUN,
    recording: Annotated[
        list[Path] | None,
        typer.Option(help="A recording with echoes, or saved Views, to fine-tune on."),
    ] = None,
    weights: Annotated[
        Path | None, typer.Option(help="The run to fine-tune. The default is the shipped one.")
    ] = None,
    network: Annotated[
        list[str] | None, typer.Option(help="Only these, and those that they start from.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="Any option, such as size=paper."),
    ] = None,
) -> None:
    """Train the scene-independent networks, or fine-tune them on recordings."""
    import_torch()
    from activeloc.audiovisual import curves
    from activeloc.audiovisual.training import ESSENTIAL, Trainer, stored_config
    from activeloc.audiovisual.training_data import AvConfig
    from activeloc.audiovisual.weights import SHIPPED, holds_network

    config, names = stored_config(out) or AvConfig(), network or ESSENTIAL
    if recording:
        config = _trainer(weights).config.replace(recordings=recording, start_from=weights)
    elif weights:
        raise ConfigError("--weights is the run that --recording fine-tunes. Give a recording.")
    config = config.replace(**parse_settings(settings))
    if config.recordings:
        names = [name for name in names if holds_network(config.start_from or SHIPPED, name)]
    trainer = Trainer(config, out)
    for name in names:
        trainer.network(name)
        print(f"{name} is in {out / name}", flush=True)
    if found := curves.read_curves(out):
        _print(curves.curve_table(found))
        curves.draw_curves(found, out / "curves.png")


@app.command()
def depth(
    scenes: Scenes = None,
    weights: Weights = None,
    baselines: Baselines = True,
    out: Out = _RUN,
    picture: Annotated[Path | None, typer.Option(help="A PNG of predicted and true depth.")] = None,
    settings: Settings = None,
) -> None:
    """Surround depth from echoes, and the encoder's ablations."""
    networks = _trainer(weights, out).network
    from activeloc.audiovisual import tables

    views = tables.surround_views(scenes or _SCENES, networks("surround"), _setup(settings))
    _print(tables.depth_table(views, networks, baselines))
    if picture:
        shown = views[len(views) // (2 * _PICTURED) :: max(len(views) // _PICTURED, 1)]
        _draw(
            tables.predicted_depth(networks("surround"), shown),
            shown.columns["surround"],
            picture,
        )


@app.command()
def relative(
    scenes: Scenes = None,
    weights: Weights = None,
    baselines: Baselines = True,
    out: Out = _RUN,
    matcher: Matcher = "sift",
    settings: Settings = None,
) -> None:
    """Relative pose: median errors of direction and rotation, and the share within 20°."""
    networks = _trainer(weights, out).network
    from activeloc.audiovisual import tables

    _print(tables.relative_table(scenes or _SCENES, networks, baselines, matcher, _setup(settings)))


@app.command()
def places(
    scenes: Scenes = None,
    weights: Weights = None,
    matcher: Matcher = "sift",
    settings: Settings = None,
) -> None:
    """Place recognition: the share of first retrievals within 1 m."""
    trainer = _trainer(weights)
    from activeloc.audiovisual import tables

    _print(
        tables.place_table(
            scenes or _SCENES, trainer.network, trainer.weights, matcher, _setup(settings)
        )
    )


@app.command()
def absolute(
    scenes: Scenes = None,
    weights: Weights = None,
    localizer: Annotated[list[str] | None, typer.Option(help="The default is all seven.")] = None,
    walk: Annotated[
        bool, typer.Option("--walk", help="Map as the env does, not on the grid.")
    ] = False,
    simulate: Annotated[
        bool, typer.Option(help="Add views simulated from the scene model.")
    ] = True,
    settings: Settings = None,
) -> None:
    """Absolute pose: median errors."""
    networks = _trainer(weights).network
    from activeloc.audiovisual import tables

    _print(
        tables.absolute_table(
            scenes or _SCENES,
            networks,
            localizer or _ABSOLUTE,
            walk,
            _setup(settings),
            weights=weights,
            simulation=float(simulate),
        )
    )


@app.command()
def noise(
    scenes: Scenes = None,
    weights: Weights = None,
    localizer: Annotated[
        list[str] | None, typer.Option(help="The default is echo and echo-retrieval.")
    ] = None,
    row: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="One more row, with this echo option changed."),
    ] = None,
    settings: Settings = None,
) -> None:
    """Errors from the echo alone, against noise and other acoustics."""
    networks, setup = _trainer(weights).network, _setup(settings)
    from activeloc.audiovisual import tables

    extra = {each: _setup([*(settings or ()), f"queries.{each}"]) for each in row or ()}
    names = localizer or ["echo", "echo-retrieval"]
    _print(tables.noise_table(scenes or _SCENES, networks, names, setup, extra, weights=weights))


def _setup(settings: list[str] | None) -> Setup:
    from activeloc.audiovisual.trials import Setup

    return Setup.of(**parse_settings(settings))


def _trainer(weights: Path | None, out: Path | None = None) -> Trainer:
    """Baselines are trained with the options that made the weights."""
    import_torch()
    from activeloc.audiovisual.training import Trainer, stored_config
    from activeloc.audiovisual.weights import SHIPPED

    allow_local_plugins()
    if (config := stored_config(weights or SHIPPED)) is None:
        raise ConfigError(f"{weights} is not the folder of a run of `activeloc av train`.")
    return Trainer(config, out or weights or SHIPPED, weights or SHIPPED)


def _print(table: list[list[str]]) -> None:
    from activeloc.benchmark.tables import markdown

    print(markdown(table))


def _draw(predicted: Array, truth: Array, path: Path) -> None:
    import numpy as np
    from matplotlib.figure import Figure

    from activeloc.core.storage import replacing

    figure = Figure((10, 0.8 * len(truth) + 0.5), layout="constrained")
    axes = figure.subplots(len(truth), 2, squeeze=False)
    for column, (title, depths) in enumerate((("From the echo", predicted), ("True", truth))):
        axes[0, column].set_title(f"{title}: left, ahead, right, behind, up, down", size=10)
        for each, faces in zip(axes[:, column], depths, strict=True):
            image = each.imshow(np.hstack(faces[[1, 0, 3, 2, 4, 5]]), "magma_r", vmin=0, vmax=4)
            each.set_axis_off()
    figure.colorbar(image, ax=axes, label="Metres")
    with replacing(path) as draft:
        figure.savefig(draft, format="png")
