"""The tables of docs/benchmark.md, but for the paper's.

Usage: python -m benchmarks.results [sets] [agents]

Each run is kept under `results`, and a second call resumes.
"""

import sys
from pathlib import Path

import activeloc
from activeloc.benchmark.tables import number, with_interval
from benchmarks.common import data_path, print_table

OUT = Path("results")
BEST, DEFAULT = ("sequential", "planner"), ("forest", "random")
AGENTS = "random", "active-markov", "planner", "ppo", "ppo-full", "oracle"
REAL_AGENTS = "random", "planner", "ppo-full", "recurrent"


def coarse(spacing_m, **options):
    return {"maps": {"spacing_m": spacing_m}, **options}


def runs():
    """Each row's name, scenes, episodes in each, method and options."""
    warehouse, hospital = (f"scenes/{name}/{name}.glb" for name in ("warehouse", "hospital"))
    meshes = [*map(data_path, ("small_house", "office_scan", "staircase", warehouse))]
    return (
        ("hard", "test-hard-v1", 50, BEST, {}),
        ("mapped", "test-hard-v1", 20, BEST, {"floor_plan": "mapped"}),
        ("dark", "test-hard-v1", 30, BEST, {"light": "dark"}),
        ("real", "test-real-v1", 30, BEST, {}),
        ("large", "test-large-v1", 8, BEST, coarse(1.2)),
        ("hard-default", "test-hard-v1", 20, DEFAULT, {}),
        ("meshes", meshes, 40, BEST, coarse(0.8, max_steps=300)),
        ("meshes-default", meshes, 40, DEFAULT, coarse(0.8)),
        ("hospital", [data_path(hospital)], 20, BEST, coarse(1.2, max_steps=300)),
    )


def sets():
    def row(name, scenes, episodes, method, options):
        (found,) = activeloc.run_benchmark(
            scenes, *method, episodes, OUT / name, first_scenes=10, **options
        ).summary
        return (
            name,
            *(str(found[key]) for key in ("episodes", "localizer", "agent", "floor_plan")),
            *(number(found[key], 100) for key in ("right_stops", "false_stops")),
            number(found["steps_all"]),
            number(found["stop_recall"], 100, 0),
            number(found["calibration_error"], 100),
        )

    header = "Set", "Episodes", "Localizer", "Agent", "Plan", "Right stops %", "False stops %"
    header += "Steps, all", "Recall %", "Calibration error, points"
    print_table(header, (row(*run) for run in runs()))


def agents():
    compare("test-hard-v1", "forest", AGENTS, 10, OUT / "agents")
    compare("test-real-v1", "sequential", REAL_AGENTS, 30, OUT / "real-agents")


def compare(*run):
    results = activeloc.run_benchmark(*run, first_scenes=10)
    rows = [
        (
            f"`{found['agent']}`",
            with_interval(found["accuracy"]),
            *(number(found[key], 100) for key in ("right_stops", "false_stops")),
            *(number(found[key]) for key in ("steps_successful", "steps_all", "collisions")),
        )
        for found in results.summary
    ]
    header = "Agent", "Accuracy %", "Right stops %", "False stops %", "Steps, successes"
    print_table((*header, "Steps, all", "Collisions"), rows)


if __name__ == "__main__":
    sections = {"sets": sets, "agents": agents}
    for section in sys.argv[1:] or sections:
        sections[section]()
