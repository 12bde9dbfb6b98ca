"""The figures of the way from a recording to a robot.

    python -m benchmarks.recordings kitchen   # bags, against the folder that they were written from
    python -m benchmarks.recordings tracker   # the tracker on real frames, against Open3D
    python -m benchmarks.recordings long      # the cost of mapping a long bag
    python -m benchmarks.recordings advice    # advised views against random ones

It needs Linux and the extra `dev`. `tracker` and `kitchen` need ACTIVELOC_TEST_DATA, and the latter
Debian's python3-rosbag with its message packages. `long` needs 7 GB of temporary space.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import cv2
import numpy as np

import activeloc
from activeloc.benchmark.relocalization import relocalize
from activeloc.envs.config import EnvConfig
from activeloc.scenes.floor_plan import FloorPlan
from activeloc.sim.world import World
from benchmarks import peers
from benchmarks.common import data_path, on_cores
from tests.recordings import bags

_LENGTHS = (2500, 10_000)
_UNSEEN_HOMES = range(100, 106)
_QUERIES = 500


def kitchen(folder: Path) -> None:
    source = data_path("rgbd/redkitchen")
    original, messages = activeloc.read_recording(source), []
    cameras = {
        name: activeloc.Camera(640, 480, focal, focal, 320, 240)
        for name, focal in (("color", 525), ("depth", 585))
    }
    for shot, pose in zip(original.frames.shots, original.poses, strict=True):
        time, depth = bags.START + shot.number / 30, cv2.imread(shot.depth, cv2.IMREAD_UNCHANGED)
        messages += [
            bags.transform(time, "map", "camera", pose),
            bags.compressed(
                "/color/image/compressed", time, "camera", "jpeg", shot.color.read_bytes()
            ),
            bags.compressed_depth("/depth/image/compressedDepth", time, "camera", depth),
            *(bags.camera_info(f"/{n}/camera_info", time, "camera", cameras[n]) for n in cameras),
        ]
    paths = {name: bags.write_bag(folder / name, messages, name) for name in ("debian", "mcap")}
    for name, path in {"folder": source, **paths}.items():
        recording = activeloc.read_recording(path)
        split = recording.split(100 if name == "folder" else 20)  # The folder has every 5th frame.
        result = relocalize(activeloc.make_localizer("forest+icp"), *split)
        print(
            f"{name}: {len(recording.frames)} frames, poses within "
            f"{np.abs(recording.poses - original.poses).max():.0e}, {result.recall():.0%} within "
            f"5 cm/5°, median {100 * np.median(result.errors[:, 0]):.2f} cm {recording.corrections}"
        )


def tracker(_: Path) -> None:
    """Each query on its own, on one core, by both in turn."""
    mapping, queries = activeloc.read_recording(data_path("rgbd/redkitchen")).split(100)
    own = activeloc.Tracker(activeloc.PriorMap.build(mapping.frames, mapping.poses))

    def update(frame):
        own.reset()
        return own.update(frame).pose

    methods = {"Tracker": update, "Open3D": peers.GlobalRegistration(mapping.frames, mapping.poses)}
    rows = {name: [] for name in methods}
    update(mapping.frames[0])
    with on_cores(1):
        for frame, truth in zip(queries.frames, queries.poses, strict=True):
            for name, method in methods.items():
                start, pose = perf_counter(), method(frame)
                seconds = perf_counter() - start
                metres, degrees = (9, 9) if pose is None else activeloc.pose_error(pose, truth)
                rows[name].append((1000 * seconds, 100 * (metres <= 0.05 and degrees <= 5)))
    for name, each in rows.items():
        print("{}: {:.1f} ms, {:.0f}% within 5 cm/5°".format(name, *np.mean(each, axis=0)))


def long(folder: Path) -> None:
    """A camera goes along a building's mapping walk at 30 Hz, and turns 45° a second."""
    world = World("building:0", EnvConfig(resolution=(640, 480)))
    stops = world.mapping_poses[:: world.config.mapping.headings, :2, 3]
    print(f"{world.plan.area_m2:.0f} m² to walk on, {len(stops)} stops", flush=True)

    def messages(steps: range):
        for step in steps:
            row, share = divmod(step * (len(stops) - 1) / _LENGTHS[-1], 1)
            here, there = stops[int(row) : int(row) + 2]
            x, y = here + share * (there - here) * (np.linalg.norm(there - here) < 1)
            pose = activeloc.level_pose(x, y, 1.0, np.radians(1.5 * step))
            frame, time = world.sensors.capture(pose, step, False), bags.START + step / 30
            jpeg = cv2.imencode(".jpg", frame.rgb[..., ::-1])[1]
            depth = np.rint(1000 * frame.depth).astype(np.uint16)
            yield bags.transform(time, "map", "camera", pose)
            yield bags.camera_info("/color/camera_info", time, "camera", frame.camera)
            yield bags.compressed("/color/image/compressed", time, "camera", "jpeg", jpeg)
            yield bags.image("/depth/image", time, "camera", depth, "16UC1")

    for first, last in zip((0, *_LENGTHS), _LENGTHS, strict=False):
        part = bags.write_bag(folder / "walk", messages(range(first, last)), "ros1")
        part.rename(part.with_stem(f"walk_{last}"))
        command = ["-m", "activeloc", "map", part.parent, "--out", folder / "map"]
        usage = os.wait4(subprocess.Popen([sys.executable, *command]).pid, 0)[2]
        size = sum(each.stat().st_size for each in (folder / "map").rglob("*"))
        print(
            f"{last} frames: {usage.ru_utime + usage.ru_stime:.0f} CPU-seconds, peak "
            f"{usage.ru_maxrss * 1024 / 1e9:.2f} GB, map {size / 1e6:.0f} MB",
            flush=True,
        )


def advice(_: Path) -> None:
    """The failures are counted on other views, which are taken in the true scene."""
    totals = np.zeros(3, int)
    for number in _UNSEEN_HOMES:
        world, rng = World(f"home:{number}", EnvConfig()), np.random.default_rng(number)
        frames, poses = list(world.mapping_frames()), list(world.mapping_poses)
        prior = activeloc.PriorMap.build(frames, poses)
        queries = _shoot(world, _anywhere(world.plan, _QUERIES, rng), rng)
        counts = [_failures(prior, *queries)]
        for views in (activeloc.advise(prior).views, _anywhere(prior.floor_plan, 30, rng)):
            more, at = _shoot(world, views, rng)
            # The scene uncertainty of these maps is not needed.
            extended = activeloc.PriorMap.build(frames + more, poses + at, maps={"spacing_m": 10})
            counts.append(_failures(extended, *queries))
        totals += counts
        print("home:{}: {} fail, {} with advised views, {} with random".format(number, *counts))
    advised, random = totals[0] - totals[1:]
    print(f"Of {totals[0]} failures, advised views remove {advised}, and random ones {random}")


def _anywhere(plan: FloorPlan, count: int, rng: np.random.Generator) -> np.ndarray:
    places = plan.centres(rng.choice(np.argwhere(plan.free), count))
    return np.column_stack([places, rng.uniform(0, 2 * np.pi, count)])


def _shoot(world: World, views: np.ndarray, rng: np.random.Generator) -> tuple[list, list]:
    """From as near as the robot can really stand."""
    poses = [world.pose_at((*world.plan.nearest_free(x, y), yaw)) for x, y, yaw in views]
    return [world.sensors.capture(pose, int(rng.integers(2**62)), False) for pose in poses], poses


def _failures(prior: activeloc.PriorMap, frames: list, poses: list) -> int:
    tracker, count = activeloc.Tracker(prior, observations=["pose_estimate"], stop="icp"), 0
    for frame, pose in zip(frames, poses, strict=True):
        tracker.reset()
        found = tracker.update(frame).pose
        count += found is None or not prior.config.succeeds(*activeloc.pose_error(found, pose))
    return count


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        sections = {each.__name__: each for each in (kitchen, tracker, long, advice)}
        sections[sys.argv[1]](Path(temporary))
