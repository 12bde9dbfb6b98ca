"""The table of Fang et al. on `test-lounge-v1`, beside their own figures.

Usage: python -m benchmarks.paper [methods] [dsac] [ablations] [--episodes N] [--out FOLDER]

`ablations` first trains twelve policies, for many hours. A second call resumes from the folder.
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


def row_of(name, paper, by_rule, cells=cells_of):
    return f"`{name}`", *map(str, paper), *(cell for each in by_rule for cell in cells(each))


def methods(episodes, out):
    found = summaries({name: name for name in METHODS}, episodes, out)
    print_table(("Agent", *HEADER), [row_of(name, METHODS[name], found[name]) for name in METHODS])


def dsac(episodes, out):
    """Standing still reads no uncertainty map, so a coarse one will do."""
    found = summaries({"still": "no-movement"}, episodes, out, "dsac", maps={"spacing_m": 4})
    print_table(("Localizer", *HEADER), [row_of("dsac", DSAC, found["still"])])


def trained(recipe, seed, out):
    from activeloc.training.config import RECIPES, TrainConfig
    from activeloc.training.run import train

    config = TrainConfig().replace(**RECIPES[recipe], seed=seed, steps=ABLATION_STEPS)
    folder = out / f"{recipe}-{seed}"
    return train(config, folder, resume=(folder / "checkpoint").exists())


def over_seeds(seeds):
    """The means of accuracy and steps, each with half of Student's 95% interval."""
    values = np.array([(100 * s["accuracy"]["mean"], s["steps_successful"]) for s in seeds])
    halves = stats.sem(values) * stats.t.ppf(0.975, len(values) - 1)
    return [f"{mean:.1f} ± {half:.1f}" for mean, half in zip(values.mean(0), halves, strict=True)]


def ablations(episodes, out):
    rows = []
    for recipe, paper in ABLATIONS.items():
        agents = {f"seed {seed}": trained(recipe, seed, out / "runs") for seed in SEEDS}
        by_rule = zip(*summaries(agents, episodes, out / recipe).values(), strict=True)
        rows.append(row_of(recipe, paper, by_rule, over_seeds))
    print_table(("Recipe", *HEADER), rows)


if __name__ == "__main__":
    sections = {"methods": methods, "dsac": dsac, "ablations": ablations}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", choices=sections)
    parser.add_argument("--episodes", type=int, default=100, help="In each scene.")
    parser.add_argument("--out", type=Path, default=Path("results/paper"))
    arguments = parser.parse_args()
    for section in arguments.sections or sections:
        sections[section](arguments.episodes, arguments.out / section)
