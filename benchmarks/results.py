"""The tables of docs/benchmark.md, but for the paper's.

Usage: python -m benchmarks.results [sets] [large] [agents]

Each run is kept under `results`, and a second call resumes.
"""

import sys
from pathlib import Path

import activeloc
from activeloc.benchmark.tables import number, with_interval
from benchmarks.common import SCENES, data_path, print_table

OUT = Path("results")
SCENES_OF_A_SET, EPISODES = 10, 30
# Each run's set, agents and options.
SETS = {
    "random": ("test-random-v1", "planner", {}),
    "lounge": ("test-lounge-v1", "planner", {}),
    "hard": ("test-hard-v1", "planner", {}),
    "dark": ("test-hard-v1", "planner", {"light": "dark"}),
    "mapped": ("test-hard-v1", "planner", {"floor_plan": "mapped"}),
    "real": ("test-real-v1", ("planner", "ppo-full", "recurrent", "random"), {}),
}
AGENTS = "random", "active-markov", "planner", "ppo", "ppo-full", "oracle"
HEADER = "Accuracy %", "Right stops %", "False stops %", "Steps, successes", "Steps, all"
HEADER += ("Collisions",)
VERDICT_HEADER = "Recall %", "Calibration error, points"


def summaries(name, scenes, agents, localizer="sequential", episodes=EPISODES, **options):
    return activeloc.run_benchmark(
        scenes, localizer, agents, episodes, OUT / name, first_scenes=SCENES_OF_A_SET, **options
    ).summary


def cells_of(found):
    return (
        with_interval(found["accuracy"]),
        *(number(found[key], 100) for key in ("right_stops", "false_stops")),
        *(number(found[key]) for key in ("steps_successful", "steps_all", "collisions")),
    )


def verdict_cells_of(found):
    return number(found["stop_recall"], 100, 0), number(found["calibration_error"], 100)


def sets():
    rows = (
        (name, f"`{found['agent']}`", *cells_of(found), *verdict_cells_of(found))
        for name, (scenes, agents, options) in SETS.items()
        for found in summaries(name, scenes, agents, **options)
    )
    print_table(("Set", "Agent", *HEADER, *VERDICT_HEADER), rows)


def large():
    warehouse, hospital = (f"scenes/{name}/{name}.glb" for name in ("warehouse", "hospital"))
    runs = {
        "large": "test-large-v1",
        "meshes": [*map(data_path, (*SCENES, warehouse))],
        "hospital": [data_path(hospital)],
    }
    rows = (
        (name, *cells_of(found), *verdict_cells_of(found))
        for name, scenes in runs.items()
        for found in summaries(name, scenes, "planner", maps={"spacing_m": 1.2}, max_steps=300)
    )
    print_table(("Scenes", *HEADER, *VERDICT_HEADER), rows)


def agents():
    found = summaries("agents", "test-hard-v1", AGENTS, "forest", episodes=10)
    print_table(("Agent", *HEADER), [(f"`{each['agent']}`", *cells_of(each)) for each in found])


if __name__ == "__main__":
    sections = {"sets": sets, "large": large, "agents": agents}
    for section in sys.argv[1:] or sections:
        sections[section]()
