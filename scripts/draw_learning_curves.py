"""Draws docs/recurrent-curve.png. Usage: python scripts/draw_learning_curves.py RUN..."""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

BIN_STEPS = 10_000
PANELS = ("success", 100, "Episodes that end right, %"), ("length", 1, "Steps an episode")

figure = Figure((9, 3.2), layout="constrained")
panels = figure.subplots(1, len(PANELS))
for run in map(Path, sys.argv[1:]):
    rows = np.genfromtxt(run / "progress.csv", delimiter=",", names=True)
    bins = np.split(rows, np.flatnonzero(np.diff(rows["steps"] // BIN_STEPS)) + 1)
    steps = [each["steps"].mean() / 1000 for each in bins]
    for axes, (column, scale, label) in zip(panels, PANELS, strict=True):
        axes.plot(steps, [scale * np.nanmean(each[column]) for each in bins], label=run.name)
        axes.set(xlabel="Thousands of steps of PPO", ylabel=label)
        axes.grid(True, alpha=0.3)
panels[0].legend(frameon=False)
figure.savefig("docs/recurrent-curve.png", dpi=100)
