"""Draws docs/calibration.png from benchmark results: draw_calibration.py LABEL=FOLDER ..."""

import sys

from matplotlib.figure import Figure

import activeloc
from activeloc.benchmark.metrics import calibration_curve

figure = Figure((6.4, 4), layout="constrained")
axes = figure.subplots()
axes.plot((0, 100), (0, 100), color="grey", linewidth=0.8)
for label, _, folder in (argument.rpartition("=") for argument in sys.argv[1:]):
    (method,) = (each for each in activeloc.Results.load(folder).methods if each.agent == "planner")
    frames, said, found = calibration_curve(method.episodes).T
    (line,) = axes.plot(100 * said, 100 * found, label=label, linewidth=1)
    axes.scatter(100 * said, 100 * found, 8 + 150 * frames / frames.sum(), color=line.get_color())
axes.set(xlabel="Probability, %", ylabel="Estimates within 5 cm and 5°, %")
axes.grid(alpha=0.3)
figure.legend(loc="outside right upper", frameon=False)
figure.savefig("docs/calibration.png", dpi=100)
