"""Plays episodes, and records each frame's evidence beside the true error of its estimate."""

import dataclasses
import math
import tempfile
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial import KDTree

import activeloc
from activeloc.agents.actions import MOVES, ActionSet
from activeloc.envs.preparation import prepare_scene
from activeloc.geometry.planar import Pose2D
from activeloc.geometry.poses import pose_of_twist, tilted
from activeloc.localizers.refinement import IcpRefined
from activeloc.scenes.generated.families import layout_of
from activeloc.sim.conditions import Conditions, Strengths, Wanted
from activeloc.sim.simulator import Simulator
from activeloc.sim.world import World
from scripts.verdict.halls import hall_layout, write_laser_map
from scripts.verdict.scenes import LOOKS, scene_of

CONDITIONS = ("light", "camera", "depth", "mount", "motion", "furniture", "people")
LOCALIZERS = ("sequential", "forest", "forest+icp", "sloppy")
# The columns that follow the evidence.
TRUTH = ("metres", "degrees", "localizer", "episode", "dark", "mapping", *CONDITIONS)

# By the kind of scene: its mapping strengths, plans and looks, and the share of its episodes whose
# conditions are as its name says.
_KINDS = {
    "ideal": ((0.0,), ("exact", "exact", "mapped"), LOOKS[:1], 0.85),
    "real": ((1.0,), ("walls", "walls", "walls", "mapped"), LOOKS[:1], 0.75),
    "unlit": ((0.0,), ("exact", "exact", "walls", "mapped"), LOOKS[1:] + LOOKS[1:2] * 2, 0.8),
    "varied": ((0.0, 0.0, 0.0, 1.0, 1.5), ("exact", "walls", "mapped"), LOOKS + LOOKS[1:3], 0.0),
}
_LONGEST, _LONGEST_IN_BUILDINGS = 50, 100
_ROOM_M = 1.8
_SURE = 0.992  # The shipped network's probability at which an episode has no more to teach.


class Sloppy:
    """Stands for a user's localizer: it is off by a few centimetres, and for a while alike."""

    def __init__(self, inner, rng):
        self.inner, self.sensors = inner, inner.sensors
        self.size_m, self.bias = 0.01 * math.exp(rng.uniform(0, 2.5)), rng.normal(size=6)

    def localize(self, frame, rng):
        if (estimate := self.inner.localize(frame, rng)) is None:
            return None
        error = (
            self.size_m * (0.7 * self.bias + 0.7 * rng.normal(size=6)) * (1, 1, 1, 0.7, 0.7, 0.7)
        )
        return activeloc.Estimate(estimate.pose @ pose_of_twist(error))


def _tracker(prior, number, rng):
    """By its number in `LOCALIZERS`."""
    refined = object.__new__(IcpRefined)
    vars(refined).update(vars(prior.localizer))
    localizers = prior.localizer, prior.localizer.inner, refined, Sloppy(refined, rng)
    return activeloc.Tracker(dataclasses.replace(prior, localizer=localizers[number]))


def _draw_conditions(rng):
    """Often each on its own, so that clean colours say nothing of the depth's scale."""
    kind = rng.random()
    if kind < 0.58:
        return dict.fromkeys(CONDITIONS, float(kind > 0.28))
    return {name: rng.choice((0, rng.uniform(0.3, 2)), p=(0.55, 0.45)) for name in CONDITIONS}


def _row(fix, true_pose, *facts):
    return (*fix.verdict.evidence, *activeloc.pose_error(fix.pose, true_pose), *facts)


def _twin_bedrooms(name, config):
    """Their middles, if the mapping walk enters one and misses another."""
    layout = layout_of(name)
    lamps = [each for each in layout.lamps if layout.rooms[each.rooms[0]] == "bedroom"]
    middles = [*{each.rooms[0]: each.position[:2] for each in lamps}.values()]
    if len(middles) < 2:
        return []
    gaps, _ = KDTree(World(name, config).mapping_poses[:, :2, 3]).query(middles)
    return middles if gaps.min() < _ROOM_M < gaps.max() else []


def robot_rows(name, seed, frames, kind, in_twins=False):
    rng = np.random.default_rng(seed)
    *options, usual_share = _KINDS[kind]
    mapping, plan, look = (each[rng.integers(len(each))] for each in options)
    is_building = name.startswith("building")
    folder = tempfile.TemporaryDirectory()
    if name.startswith("hall") and plan != "mapped" and rng.random() < 0.6:
        plan = write_laser_map(hall_layout(int(name.partition(":")[2])), Path(folder.name))
    config = activeloc.EnvConfig(
        conditions={"mapping": mapping},
        floor_plan=plan,
        observations=activeloc.make_agent("planner").observations,
        maps={"spacing_m": 1.2 if is_building or name.startswith("hall") else 0.8},
        robot=rng.choice(
            [None] * (4 if kind == "varied" else 15) + ["locobot", "stretch", "vacuum"]
        ),
        resolution=(160, 120),
    )
    if in_twins and not (twins := _twin_bedrooms(name, config)):
        return []
    scene = prepare_scene(scene_of(name, look), config, "sequential")
    world, prior, rows = scene.world, scene.prior_map, []
    folder.cleanup()
    cells = np.argwhere(world.plan.free)
    remoteness, _ = KDTree(prior.trust.viewpoints[:, :2]).query(world.plan.centres(cells))
    remote = cells[remoteness >= np.quantile(remoteness, 0.75)]  # Where the look-alikes are.
    if in_twins:
        gaps, _ = KDTree(twins).query(world.plan.centres(cells))
        cells = remote = cells[gaps < max(_ROOM_M, gaps.min() + 0.5)]
    for episode in range(frames):
        strengths, is_dark = _draw_conditions(rng), rng.random() < 0.12
        if rng.random() < usual_share:
            strengths = dict.fromkeys(CONDITIONS, float(kind == "real"))
        given = strengths | ({"light": {"dimmest": 0.02, "brightest": 0.02}} if is_dark else {})
        start = world.body.draw_pose(remote if rng.random() < 0.7 else cells, rng)
        wanted = Wanted.of(config.conditions, given)
        simulator = Simulator(world, start, int(rng.integers(2**62)), False, wanted)
        # The forest alone seldom answers in a changed light, and so would teach little there.
        others = 0.1 if is_dark or strengths["light"] else 0.45
        key = rng.choice((1, 1, 1, 1, 2, 3)) if rng.random() < others else 0
        tracker, planner = _tracker(prior, key, rng), activeloc.make_agent("planner")
        planner.reset(prior.briefing)
        is_random, carried_at = rng.random() < (0.4 if key else 0.12), rng.integers(1, 300)
        facts = key, seed * frames + episode, is_dark, mapping, *strengths.values()
        for step in range(_LONGEST_IN_BUILDINGS if is_building else _LONGEST):
            fix = tracker.update(simulator.frame, simulator.collided)
            if fix.verdict.evidence:
                rows.append(_row(fix, simulator.true_pose, *facts))
            # As in use, an episode lingers where the rule is in doubt. Calibration needs that.
            is_sure = fix.probability > _SURE
            if is_sure and rng.random() < 0.7:
                break
            move = MOVES[rng.choice(("forward", "left", "right"))]
            if not is_random:
                move = ActionSet(config).decode(planner.act(fix.observation))
            if step == carried_at or (is_sure and rng.random() < 0.15):
                simulator.pose2d = world.body.draw_pose(cells, rng)
            simulator.step(move)
        if len(rows) >= frames:
            break
    return rows


def handheld_rows(name, seed, frames):
    """A shaky camera in one part of a scene, with flaws that the env's conditions lack.

    Its colour is out of line with its depth, both lag the pose by chance, its depth is warped,
    and each frame has a white balance and glare of its own.
    """
    rng = np.random.default_rng(seed)
    config = activeloc.EnvConfig(focal_per_width=rng.uniform(0.7, 0.95))
    world = World(scene_of(name, LOOKS[seed % 3 // 2]), config)
    spots = world.plan.centres(np.argwhere(world.plan.free & (world.plan.clearance > 0.4)))
    strengths = {"light": 0.3, "camera": rng.uniform(0.5, 2), "depth": rng.uniform(0.5, 1.5)}
    flaws = Conditions.draw(Wanted(Strengths(**strengths)), seed, None)
    skew, harshness = rng.normal(size=6) * rng.uniform(0, 0.01), rng.uniform(0.3, 1.3)

    def waves(size, knots, channels=1):
        drawn = 1 + harshness * size * rng.normal(size=(*knots, channels))
        return cv2.resize(drawn, config.resolution, interpolation=cv2.INTER_CUBIC)

    def lagged(pose):
        return pose @ pose_of_twist(harshness * rng.normal(size=6) * ((0.003,) * 3 + (0.008,) * 3))

    def walk(start, count):
        pose, turn = start._replace(yaw=rng.uniform(0, math.tau)), rng.uniform(0.05, 0.2)
        phases = rng.uniform(0, math.tau, 5)
        for step in range(count):
            ahead, left, rise, pitch, roll = np.sin(phases + step * np.array((3, 4, 5, 7, 9)) / 40)
            x, y, _ = start.moved(0.35 * ahead, 0.35 * left)
            level = world.plan.camera_pose((x, y, pose.yaw + step * turn), 1.4 + 0.25 * rise)
            yield tilted(level, 0.3 * pitch - 0.3, 0.15 * roll)

    def shoot(pose):
        color_pose, noise = lagged(pose) @ pose_of_twist(skew), int(rng.integers(2**62))
        clean = [world.sensors.render_in_tiles(each) for each in (color_pose, lagged(pose))]
        clean = clean[0][0], clean[1][1]
        rgb, depth, _ = world.sensors.develop(clean, pose, 1.0, flaws, (None, (0.3, 0.1)), noise)
        light = waves(0.04, (1, 1), 3) * waves(0.02, (5, 7), 3) * waves(0.05, (5, 7))[..., None]
        depth = depth * waves(0.005, (9, 12)) * waves(0.004, (1, 1))
        return activeloc.Frame(config.camera, (rgb * light).clip(0, 255).astype(np.uint8), depth)

    def place_near(middle, metres):
        near = spots[np.linalg.norm(spots - middle, axis=1) < metres]
        return Pose2D(*rng.choice(near), 0.0)

    middle, rows = rng.choice(spots), []
    poses = [pose for _ in range(2) for pose in walk(place_near(middle, 1), 36)]
    options = {"up": (0, 0, 1), "check": False, "maps": {"spacing_m": 10, "headings": 1}}
    prior = activeloc.PriorMap.build([*map(shoot, poses)], poses, **options)
    prior = prior.with_options(observations=["collided"])
    for episode in range(frames // 12):
        trackers = {key: _tracker(prior, key, rng) for key in (0, rng.choice((1, 1, 1, 2, 3)))}
        strength = dict.fromkeys(CONDITIONS, 0) | strengths
        for pose in walk(place_near(middle, rng.choice((1, 1, 1, 8))), rng.choice((3, 9))):
            frame = shoot(pose)
            for key, tracker in trackers.items():
                if (fix := tracker.update(frame)).verdict.evidence:
                    facts = key, seed * frames + episode, 0, 1, *strength.values()
                    rows.append(_row(fix, pose, *facts))
    return rows
