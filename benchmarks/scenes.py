"""What a new scene costs.

Usage: python -m benchmarks.scenes [preparation] [stream]
"""

import os
import resource
import sys
import tempfile
import time
from pathlib import Path

import gymnasium as gym
from joblib.externals.loky import ProcessPoolExecutor

import activeloc
from benchmarks import peers
from benchmarks.common import (
    data_path,
    milliseconds,
    on_cores,
    print_machine,
    print_table,
    random_poses,
    resident_mb,
)

STREAMED, CACHE_GB = 300, 0.5


def folder_mb(folder):
    return sum(each.stat().st_size for each in Path(folder).rglob("*") if each.is_file()) / 1e6


def cost_of(scene):
    """CPU-seconds, the cache's megabytes and peak memory, from an empty cache to a first frame."""
    with tempfile.TemporaryDirectory() as cache:
        os.environ["ACTIVELOC_CACHE"] = cache
        small = {"mapping": {"spacing_m": 3}, "maps": {"spacing_m": 3}}
        gym.make("activeloc:ActiveLoc-v0", scene="home:0", **small).reset()  # Loads the kernels.
        before_mb, start = folder_mb(cache), time.process_time()
        gym.make("ActiveLoc-v0", scene=scene).reset()
        peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
        return time.process_time() - start, folder_mb(cache) - before_mb, peak_gb


def preparation():
    house = activeloc.load_scene(data_path("small_house"))
    with on_cores(1):
        reference = peers.ReferenceStep(house, activeloc.Camera.centred(160, 120))
        step_s = milliseconds(reference, random_poses(house, 40), rounds=1) / 1000
    rows = []
    for scene in ("home:77", data_path("scenes/hospital/hospital.glb")):
        with ProcessPoolExecutor(1) as fresh:
            seconds, stored_mb, peak_gb = fresh.submit(cost_of, scene).result()
        figures = f"{seconds:.1f}", f"{seconds / step_s:.0f}", f"{stored_mb:.0f}", f"{peak_gb:.2f}"
        rows.append((f"`{Path(scene).stem}`", *figures))
    print_table(("Scene", "CPU-seconds", "Reference steps", "Cache, MB", "Peak memory, GB"), rows)


def stream():
    """One episode in each home. They are mapped coarsely, which is several times quicker."""
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(ACTIVELOC_CACHE=cache, ACTIVELOC_CACHE_GB=str(CACHE_GB))
        env = gym.make(
            "ActiveLoc-v0",
            scene="homes",
            stream={"episodes": 1, "scenes": 1},
            observations=["depth"],
            resolution=(48, 36),
            mapping={"voxel_m": 0.12, "spacing_m": 1.5},
        )
        rows = []
        for count in range(1, STREAMED + 1):
            env.reset()
            env.step(0)
            if count in (1, 30, 100, 200, STREAMED):
                rows.append((str(count), f"{resident_mb():.0f}", f"{folder_mb(cache):.0f}"))
        print_table(("Homes", "Resident memory, MB", f"Cache of {CACHE_GB} GB, MB"), rows)


if __name__ == "__main__":
    sections = {"preparation": preparation, "stream": stream}
    print_machine()
    for section in sys.argv[1:] or sections:
        sections[section]()
