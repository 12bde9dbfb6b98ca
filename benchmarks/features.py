"""What each feature costs from the command line and from Python, on a small and a large scene.

Usage: python -m benchmarks.features [SCENE...]

Each is timed in a new process, with what the features above it have left in the cache.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.common import print_machine, print_table

SCENES = "lounge:431", "building:431"
REAL = "--set conditions=real --set floor_plan=walls"
EXPORT = "export {scene} --out recording --queries 50"
FEATURES = {
    "Load a scene": ("inspect {scene}", "a.load_scene(scene)"),
    "Map a recording": (
        "map recording --out {side}",
        "m, _ = a.read_recording('recording').split()\n"
        "a.PriorMap.build(m.frames, m.poses).save(side)",
    ),
    "Track 50 frames": (
        "track {side} recording",
        "tracker = a.Tracker(a.PriorMap.load(side))\n"
        "[tracker.update(frame) for frame in a.read_recording('recording').split()[1].frames]",
    ),
    "Advise": ("advise {side}", "a.advise(a.PriorMap.load(side))"),
    "Prepare under real conditions": (
        f"prepare {{scene}} --localizer sequential {REAL}",
        "gym.make('ActiveLoc-v0', scene=scene, localizer='sequential', **real)",
    ),
    "Five such episodes": (
        f"bench --scenes {{scene}} --starts random --localizer sequential --agent planner {REAL} "
        "--episodes 5 --workers 1",
        "a.run_benchmark(scene, 'sequential', 'planner', 5, starts='random', workers=1, **real)",
    ),
}
PRELUDE = """
import sys, activeloc as a, gymnasium as gym
scene, side, real = sys.argv[1], 'python', {'conditions': 'real', 'floor_plan': 'walls'}
"""


def cost(arguments, folder, side):
    """CPU-seconds and peak memory, those of its workers included."""
    environment = os.environ | {"ACTIVELOC_CACHE": str(Path(folder, f"{side}-cache"))}
    child = subprocess.Popen(
        [sys.executable, *arguments], cwd=folder, env=environment, stdout=subprocess.DEVNULL
    )
    _, status, used = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"This failed: {arguments}")
    return f"{used.ru_utime + used.ru_stime:.1f} s, {used.ru_maxrss * 1024 / 1e9:.1f} GB"


def rows(scene, folder):
    def command(line, side):
        return cost(["-m", "activeloc", *line.format(scene=scene, side=side).split()], folder, side)

    yield "Export a recording", command(EXPORT, "export"), ""
    for name, (line, code) in FEATURES.items():
        yield name, command(line, "command"), cost(["-c", PRELUDE + code, scene], folder, "python")


if __name__ == "__main__":
    print_machine()
    for scene in sys.argv[1:] or SCENES:
        with tempfile.TemporaryDirectory() as folder:
            print_table((f"`{scene}`", "Command", "Python"), rows(scene, folder))
