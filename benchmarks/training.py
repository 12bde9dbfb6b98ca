"""Steps a second of `activeloc train ppo`, learner included, in this checkout and in others.

Usage: python -m benchmarks.training [CHECKOUT...]

It starts Ray, so run it where there is no network, as `.ci/run` does.
"""

import csv
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.common import print_machine, print_table

COMMAND = "-m activeloc train ppo --steps 10240 --scenes home:77 --set validation_episodes=0"


def rate(checkout):
    with tempfile.TemporaryDirectory() as out:
        subprocess.check_call([sys.executable, *COMMAND.split(), "--out", out], cwd=checkout)
        with Path(out, "progress.csv").open() as file:
            _, *warm = csv.DictReader(file)
    return statistics.harmonic_mean(float(row["steps_per_s"]) for row in warm)


if __name__ == "__main__":
    print_machine()
    checkouts = Path(__file__).parents[1], *map(Path, sys.argv[1:])
    print_table(("Checkout", "Steps a second"), [(c.name, f"{rate(c):.0f}") for c in checkouts])
