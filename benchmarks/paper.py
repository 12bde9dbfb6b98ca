"""The table of Fang et al. on `test-lounge-v1`, beside their own figures.

Usage: python -m benchmarks.paper [methods] [dsac] [ablations] [--episodes N] [--out FOLDER]

`ablations` first trains twelve policies, for many hours. A second call resumes from the folder.
Name runs in its place, such as `no-world-map-2`, to share them out among cores or machines.
It starts Ray, so run it where there is no network, as `.ci/run` does.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy import stats

import activeloc
from activeloc.benchmark.tables import number, with_interval
from benchmarks.common import print_table

RULES = "icp", "verified"
SEEDS, ABLATION_STEPS = range(3), 500_000
# Accuracy and steps in the paper's synthetic scenes.
METHODS = {
    "anl": (3.25, 100),
    "no-movement": (9.35, 0),
    "turn-around": (25.0, 12),
    "camera-descent-1": (61.55, 22.9),
    "camera-descent-2": (55.3, 22.6),
    "scene-descent": (57.65, 18.56),
    "ppo": (83.05, 17.33),
}
DSAC = 14.9, 0
ABLATIONS = {
    "no-camera-map": (67.65, 17.4),
    "no-world-map": (66.4, 16.27),
    "no-exploration": (72.5, 18.57),
    "ppo": METHODS["ppo"],
}
RUNS = {f"{recipe}-{seed}": (recipe, seed) for recipe in ABLATIONS for seed in SEEDS}
# What the paper says helps: a recipe that has it, and one that lacks only that.
CLAIMS = {
    "Camera map": ("no-exploration", "no-camera-map"),
    "World map": ("no-exploration", "no-world-map"),
    "Exploration reward": ("ppo", "no-exploration"),
}
HEADER = "Paper: %", "Steps", "`icp`: %", "Steps", "`verified`: %", "Steps"


def summaries(agents, episodes, out, localizer="forest", **options):
    """For each agent, its figures under both rules. One that stops by itself is run once."""
    found = {}
    for rule in RULES:
        chosen = {
            label: spec
            for label, spec in agents.items()
            if (label, RULES[0]) not in found or found[label, RULES[0]]["stop"] != "agent"
        }
        if chosen:
            results = activeloc.run_benchmark(
                "test-lounge-v1", localizer, chosen, episodes, out / rule, stop=rule, **options
            )
            found |= {(row["agent"], rule): row for row in results.summary}
    return {
        label: [found.get((label, rule), found[label, RULES[0]]) for rule in RULES]
        for label in agents
    }


def cells_of(summary):
    return with_interval(summary["accuracy"]), number(summary["steps_successful"])


def row_of(name, paper, by_rule):
    return f"`{name}`", *map(str, paper), *(cell for each in by_rule for cell in cells_of(each))


def methods(episodes, out):
    found = summaries({name: name for name in METHODS}, episodes, out)
    print_table(("Agent", *HEADER), [row_of(name, METHODS[name], found[name]) for name in METHODS])


def dsac(episodes, out):
    """Standing still reads no uncertainty map, so a coarse one will do."""
    found = summaries({"still": "no-movement"}, episodes, out, "dsac", maps={"spacing_m": 4})
    print_table(("Localizer", *HEADER), [row_of("dsac", DSAC, found["still"])])


def run_figures(name, episodes, out):
    """Trains a run, unless it is done. For each rule, its accuracy in percent and its steps."""
    from activeloc.training.config import RECIPES, TrainConfig
    from activeloc.training.run import train

    (recipe, seed), folder = RUNS[name], out / "runs" / name
    config = TrainConfig().replace(**RECIPES[recipe], seed=seed, steps=ABLATION_STEPS)
    policy = train(config, folder, resume=(folder / "checkpoint").exists())
    by_rule = summaries({name: policy}, episodes, out / name)[name]
    return [x for row in by_rule for x in (100 * row["accuracy"]["mean"], row["steps_successful"])]


def runs(names, episodes, out):
    found = {name: run_figures(name, episodes, out) for name in names}
    print_table(("Run", *HEADER[2:]), [(f"`{name}`", *map(number, found[name])) for name in names])
    return found


def with_margins(test, middles, sign=""):
    """Each with half of the 95% interval of a t-test."""
    margins = test.confidence_interval().high - middles
    return [f"{mid:{sign}.1f} ± {half:.1f}" for mid, half in zip(middles, margins, strict=True)]


def ablations(episodes, out):
    found = runs(RUNS, episodes, out)
    seeds = {name: np.array([found[f"{name}-{seed}"] for seed in SEEDS]) for name in ABLATIONS}
    rows = []
    for recipe, paper in ABLATIONS.items():
        cells = with_margins(stats.ttest_1samp(seeds[recipe], 0), seeds[recipe].mean(0))
        rows.append((f"`{recipe}`", *map(str, paper), *cells))
    print_table(("Recipe", *HEADER), rows)
    rows = []
    for part, (having, lacking) in CLAIMS.items():
        papers = np.subtract(ABLATIONS[having], ABLATIONS[lacking])
        welch = stats.ttest_ind(seeds[having], seeds[lacking], equal_var=False)
        cells = with_margins(welch, seeds[having].mean(0) - seeds[lacking].mean(0), "+")
        rows.append((part, *(f"{each:+.1f}" for each in papers), *cells))
    print_table(("What it adds", *HEADER), rows)


if __name__ == "__main__":
    sections = {"methods": methods, "dsac": dsac, "ablations": ablations}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", choices=[*sections, *RUNS])
    parser.add_argument("--episodes", type=int, default=100, help="In each scene.")
    parser.add_argument("--out", type=Path, default=Path("results/paper"))
    arguments = parser.parse_args()
    for name in arguments.sections or sections:
        if name in RUNS:
            runs([name], arguments.episodes, arguments.out / "ablations")
        else:
            sections[name](arguments.episodes, arguments.out / name)
