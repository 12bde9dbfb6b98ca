"""Trains the stop rule's network on generated scenes, none of which is a test scene."""

from pathlib import Path

import joblib
import numpy as np
import typer

from activeloc.benchmark.calibration import curve, expected_error, tally
from activeloc.core.storage import write_stored
from activeloc.scenes.generated.families import layout_of
from activeloc.tracking.config import StoppingConfig
from activeloc.tracking.evidence import Evidence
from activeloc.tracking.probability import FOLDER, FORMAT, probabilities, shipped_network
from scripts.verdict.episodes import CONDITIONS, TRUTH, handheld_rows, robot_rows
from scripts.verdict.fitting import fit

# Each scene's family and kind, in turn. Validation's stride is prime to their number.
_SCENES = (
    *(("home", kind) for kind in ("ideal", "real", "varied", "handheld")),
    *(("twins", kind) for kind in ("ideal", "real", "unlit")),
    ("hall", "unlit"),
    ("building", "real"),
    *(("home", kind) for kind in ("ideal", "real", "unlit")),
    *(("twins", kind) for kind in ("ideal", "real")),
    ("lounge", "varied"),
    ("lounge", "handheld"),
    ("hall", "varied"),
    ("building", "unlit"),
)
# Look-alikes are commonest in these, so more of them follow.
_LARGE_SCENES = ("building", "real"), ("building", "unlit"), ("building", "real"), ("hall", "unlit")
_FIRST_LARGE = 1000
_FIRST_SCENE, _VALIDATION_EVERY = 2000, 7
_TRIES = 20  # Numbers that are set aside for each scene. Few homes have twins.
_FRAMES = 1000


def rows_of(number, folder):
    path = folder / f"{number}.npy"
    if not path.exists():
        turns = _SCENES if number < _FIRST_LARGE else _LARGE_SCENES
        (family, kind), first = turns[number % len(turns)], _FIRST_SCENE + _TRIES * number
        if family == "twins":
            names = (f"home:{each}" for each in range(first, first + _TRIES))
            tried = (robot_rows(name, number, _FRAMES, kind, in_twins=True) for name in names)
            rows = next(filter(None, tried), [])
        elif kind == "handheld":  # Each camera is different, so there are several.
            seeds, name = range(4 * number, 4 * number + 4), f"{family}:{first}"
            rows = [row for seed in seeds for row in handheld_rows(name, seed, _FRAMES // 3)]
        elif family == "building":  # The smallest of a few, as a large one takes minutes to map.
            names = [f"building:{each}" for each in range(first, first + 3)]
            name = min(names, key=lambda each: len(layout_of(each).solids))
            rows = robot_rows(name, number, 2 * _FRAMES, kind)
        else:
            rows = robot_rows(f"{family}:{first}", number, _FRAMES, kind)
        np.save(path, np.array(rows, np.float32).reshape(-1, len(Evidence._fields + TRUTH)))
    return np.load(path)


def split(rows):
    figures, truth = np.split(rows.astype(float), [len(Evidence._fields)], axis=1)
    return figures, truth[:, :2], dict(zip(TRUTH, truth.T, strict=True))


def score(rows, network):
    figures, errors, _ = split(rows)
    chances, is_right = (
        probabilities(figures, (0.05, 5), network),
        (errors <= (0.05, 5)).all(axis=1),
    )
    error = expected_error(curve([tally(chances, is_right)]))
    stops = chances >= StoppingConfig().probability
    loss = -np.log(np.where(is_right, chances, 1 - chances).clip(1e-5)).mean()
    return (
        f"{len(rows)} frames: precision {is_right[stops].mean():.2%}, recall "
        f"{stops[is_right].mean():.1%}, calibration error {error:.1%}, log loss {loss:.4f}"
    )


def main(
    folder: Path,
    scenes: int = 126,
    large_scenes: int = 40,
    resume: bool = False,
    hold_out: bool = False,
    workers: int = -1,
):
    """FOLDER keeps the frames. --resume starts from the shipped network.

    --hold-out trains on less, and ships nothing.
    """
    folder.mkdir(parents=True, exist_ok=True)
    numbers = *range(scenes), *range(_FIRST_LARGE, _FIRST_LARGE + large_scenes)
    parts = joblib.Parallel(workers)(joblib.delayed(rows_of)(each, folder) for each in numbers)
    validation = np.vstack(parts[::_VALIDATION_EVERY])
    del parts[::_VALIDATION_EVERY]
    training = np.vstack(parts)
    network = fit(*split(training)[:2], shipped_network() if resume and not hold_out else None)
    print(f"Trained on {len(training)} frames. Validation:", score(validation, network))
    for stride in (2, 4) if hold_out else ():
        fewer = fit(*split(np.vstack(parts[::stride]))[:2])
        print(f"With 1/{stride} of the scenes: {score(validation, fewer)}", flush=True)
    if not hold_out:
        write_stored(FOLDER, FORMAT, {"evidence": Evidence._fields}, network)
    for name in ("dark", "mapping", *CONDITIONS) if hold_out else ():
        without = fit(*split(training[split(training)[2][name] == 0])[:2])
        tried = validation[split(validation)[2][name] > 0]
        print(f"{name}, trained with it: {score(tried, network)}")
        print(f"{name}, trained without: {score(tried, without)}", flush=True)


if __name__ == "__main__":
    typer.run(main)
