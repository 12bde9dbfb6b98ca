"""Measures the manual's figures of speed and accuracy, page by page.

Usage: python -m benchmarks [PAGE...]

Each command and its output are also written to results/PAGE.md. The page `speed` starts Ray, so
run it where there is no network, as `.ci/run` does.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from benchmarks.common import data_path

OUT = Path("results")
KITCHEN, TUM = "{data}/rgbd/redkitchen", "{data}/rgbd/rgbd_dataset_freiburg1_rpy"
WAREHOUSE = "{data}/scenes/warehouse"
SURREY_HEAD = "{data}/acoustics/surrey/UniS_Anechoic_BRIR_16k.sofa"


def repeated(option, *values):
    return " ".join(f"--{option} {value}" for value in values)


def first_homes(count):
    return repeated("scenes", *(f"home:{1000 + number}" for number in range(count)))


def map_and_track(recording, name, block):
    folder, split = f"{OUT}/{name}", f"--block {block} --frames"
    return (
        f"activeloc map {recording} {split} mapping --out {folder}/map",
        f"activeloc track {folder}/map {recording} {split} queries --out {folder}/track",
    )


PAGES = {
    "speed": (
        "benchmarks.speed peers avx2 sequential vector scaling",
        "benchmarks.recordings tracker",
        "benchmarks.conditions",
        "benchmarks.training",
        "benchmarks.scenes",
        "benchmarks.features",
    ),
    "benchmark": (
        "benchmarks.results",
        "benchmarks.paper methods --episodes 10",
        "benchmarks.viewpoints",
    ),
    "localizers": (
        f"activeloc relocalize {KITCHEN} "
        + repeated("localizer", "forest", "forest+icp", "dsac", "dsac-rgb", "features"),
    ),
    "tracking": (
        *map_and_track(KITCHEN, "kitchen", 100),
        *map_and_track(TUM, "freiburg", 1),
        f"activeloc bench --scenes {WAREHOUSE}/warehouse.glb --localizer sequential "
        f"--agent planner --episodes 100 --out {OUT}/warehouse "
        + repeated("set", f"floor_plan={WAREHOUSE}/map.yaml", "maps.spacing_m=0.8"),
        "benchmarks.recordings long",
    ),
    "recordings": ("benchmarks.recordings kitchen",),
    "your-building": ("benchmarks.recordings advice",),
    "acoustics": ("benchmarks.acoustics",),
    "audiovisual": (
        f"activeloc av noise --localizer echo {first_homes(4)} "
        + repeated("row", f"hrtf={SURREY_HEAD}", "directivity_db=0"),
        "activeloc bench --first-scenes 4 --episodes 50 --agent planner --localizer echo-odometry "
        f"--out {OUT}/echo-odometry "
        + repeated("set", "light=dark", "conditions.acoustics=1", "maps.spacing_m=0.8")
        + " --set success_m=0.5 --set success_deg=15",
        f"activeloc av absolute {first_homes(1)}",
        f"activeloc av places {first_homes(4)}",
        f"activeloc av relative {first_homes(3)} --out {OUT}/baselines",
        f"activeloc av depth {first_homes(3)} --out {OUT}/baselines",
    ),
}


def measure(page):
    with (OUT / f"{page}.md").open("w", buffering=1) as record:

        def say(line):
            print(line, end="", flush=True)
            record.write(line)

        for command in PAGES[page]:
            say(f"\n## {command}\n")
            data = data_path("") if "{data}" in command else None
            words = [word.format(data=data) for word in command.split()]
            arguments = [sys.executable, "-u", "-m", *words]
            with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as child:
                for line in child.stdout:
                    say(line)
            if child.returncode:
                sys.exit(f"This failed: {command}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="*", choices=PAGES)
    pages = parser.parse_args().pages or PAGES
    OUT.mkdir(exist_ok=True)
    for page in pages:
        measure(page)
