"""The learning curves that a run's networks carry."""

import math
from pathlib import Path

import numpy as np

from activeloc.audiovisual.weights import ARCHITECTURES, holds_network, provenance_of
from activeloc.core.arrays import Array
from activeloc.core.storage import replacing

_COLUMNS = 4


def read_curves(folder: Path) -> dict[str, Array]:
    """Each network's (epochs, 2) training and validation loss. Brief phases are left out."""
    curves = {}
    for name in ARCHITECTURES:
        if holds_network(folder, name) and (rows := provenance_of(folder, name).get("curve")):
            curve = np.array(rows, float)
            phases = curve[:, 0].astype(int)
            lengths = np.bincount(phases)[phases]
            curves[name] = curve[lengths >= min(lengths.max(), 2), 1:]
    return curves


def curve_table(curves: dict[str, Array]) -> list[list[str]]:
    table = [["", "Epochs", "Training loss", "Validation: first", "At 80%", "Best"]]
    for name, curve in curves.items():
        training, validation = curve.T
        figures = (
            training[-1],
            validation[0],
            validation[: math.ceil(0.8 * len(curve))].min(),
            validation.min(),
        )
        cells = ("–" if math.isnan(each) else f"{each:.3f}" for each in figures)
        table.append([name, str(len(curve)), *cells])
    return table


def draw_curves(curves: dict[str, Array], path: Path) -> None:
    from matplotlib.figure import Figure

    rows = math.ceil(len(curves) / _COLUMNS)
    figure = Figure((10, 2.2 * rows), layout="constrained")
    for number, (name, curve) in enumerate(curves.items(), 1):
        axes = figure.add_subplot(rows, _COLUMNS, number, title=name, xlabel="Epoch")
        axes.plot(np.arange(len(curve)) + 1, curve, label=["training", "validation"])
    figure.axes[0].legend()
    with replacing(path) as draft:
        figure.savefig(draft, format="png", dpi=80)
