"""Prints the manual's tables of speed and accuracy, one after another. It takes about a day.

Usage: python -m benchmarks

It starts Ray, so run it where there is no network, as `.ci/run` does.
"""

import subprocess
import sys

COMMANDS = (
    "speed",
    "conditions",
    "scenes",
    "features",
    "training",
    *(f"recordings {section}" for section in ("kitchen", "tracker", "long", "advice")),
    "acoustics",
    "viewpoints",
    "results",
    "paper",
)

if __name__ == "__main__":
    for command in COMMANDS:
        print(f"\n# {command}", flush=True)
        subprocess.check_call([sys.executable, "-m", *f"benchmarks.{command}".split()])
