"""Timing and scenes for the benchmarks."""

import contextlib
import gc
import os
import platform
import resource
import statistics
import sys
import time
from pathlib import Path

import numpy as np

import activeloc
from activeloc.scenes.loading import floor_plan_of

SCENES = {
    "small_house": "scenes/small_house/small_house.glb",
    "office_scan": "scenes/office_scan/WACRO8.obj",
    "staircase": "scenes/staircase/model.gltf",
}


def data_path(name):
    root = os.environ.get("ACTIVELOC_TEST_DATA")
    if not root:
        sys.exit("Set ACTIVELOC_TEST_DATA to the folder that docs/architecture.md describes.")
    return Path(root, SCENES.get(name, name))


def random_poses(scene, count, seed=0, clearance_m=0.0):
    plan, rng = floor_plan_of(scene), np.random.default_rng(seed)
    places = rng.choice(
        plan.centres(np.argwhere(plan.free & (plan.clearance > clearance_m))), count
    )
    return [
        activeloc.level_pose(x, y, plan.ground_at(x, y) + 1, rng.uniform(0, 2 * np.pi))
        for x, y in places
    ]


@contextlib.contextmanager
def on_cores(count):
    """Pins every thread, those of the peers' pools too."""

    def pin(cores):
        for thread in os.listdir("/proc/self/task"):
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread), cores)

    cores = sorted(os.sched_getaffinity(0))
    pin(cores[:count])
    try:
        yield
    finally:
        pin(cores)


def milliseconds(work, inputs, rounds=3):
    """The mean time of a call over the inputs, in the median round, after a warm-up call."""
    work(inputs[0])
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        for each in inputs:
            work(each)
        times.append((time.perf_counter() - start) * 1000 / len(inputs))
    return statistics.median(times)


def resident_mb():
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20


def print_table(header, rows):
    print("\n| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(row) + " |", flush=True)


def print_machine():
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    model = next(
        (line.partition(":")[2].strip() for line in lines if "model name" in line),
        platform.machine(),
    )
    print(f"{model}, {os.cpu_count()} cores, Python {platform.python_version()}")
