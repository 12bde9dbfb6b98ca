"""The robot in its world: moves in, frames out."""

import functools
import hashlib
import math
import statistics
import struct
from typing import Any, NamedTuple

import numpy as np

from activeloc.agents.actions import Move
from activeloc.audio.sensor import EchoSensor
from activeloc.core.arrays import Array
from activeloc.geometry.frame import Frame
from activeloc.geometry.planar import Pose2D
from activeloc.geometry.poses import tilted, wrap_angle
from activeloc.render.camera_flaws import Gains
from activeloc.render.overlay import draw_props
from activeloc.sim.body import slipped
from activeloc.sim.conditions import Conditions, Wanted
from activeloc.sim.stage import Arrangement
from activeloc.sim.world import World
from activeloc.tracking.sensors import echo_seed

_NORMAL = statistics.NormalDist()
_USUAL_DEPTH_M = 4.0  # At which going forward blurs the view.


class _Noise(NamedTuple):
    """One step's randomness. It is a hash of seed and step, so a copy needs no generator."""

    motion: float
    odometry: list[float]
    sensor_seed: int
    second_motion: float  # For a turn that comes with a move.

    @classmethod
    def at(cls, seed: int, step: int) -> _Noise:
        words = _words(f"{seed} {step}")
        return cls(_normal(words[0]), [*map(_normal, words[1:4])], words[4] >> 2, _normal(words[5]))


def _words(text: str) -> tuple[int, ...]:
    return struct.unpack("<6Q", hashlib.blake2b(text.encode(), digest_size=48).digest())


def _normal(word: int) -> float:
    return _NORMAL.inv_cdf(((word >> 12) + 0.5) / 2**52)


class Simulator:
    """Holds the true pose. Its attributes are replaced and never changed, so `copy.copy` works."""

    def __init__(
        self,
        world: World,
        start: Pose2D,
        seed: int,
        with_echo: bool = True,
        wanted: Wanted | None = None,
    ) -> None:
        self.world, self._seed, self._with_echo = world, seed, with_echo
        self.pose2d, self.steps, self.collided = start, 0, False
        self.pitch = world.config.camera_pitch  # Nominal, and up from level.
        self.arrangement: Arrangement | None = None
        self._gains: Gains | None = None
        wanted = wanted or Wanted(world.config.conditions)
        stage = world.stage_for(wanted)
        self.conditions = Conditions.draw(wanted, int(seed), stage.census if stage else None)
        if stage:
            self.arrangement, self.conditions = stage.arrange(self.conditions, _spot(start))
        self._sense(_Noise.at(seed, 0), None, (0.0, 0.0))

    def step(self, move: Move) -> Frame:
        """Moves, and gives the new `frame`."""
        self.steps += 1
        before, pitch, noise = self.pose2d, self.pitch, _Noise.at(self._seed, self.steps)
        self._drive(move, noise)
        if move.look:
            self.pitch = self.world.body.look(pitch, move.look)
        if self.arrangement and (people := self.conditions.people):
            seed = _words(f"people {people.seed} {self.steps}")[0] >> 1
            self.arrangement = self.arrangement.after_a_stride(_spot(self.pose2d), seed)
        forward, _, turn = motion = self.pose2d.relative_to(before)
        swept = turn + math.copysign(forward / _USUAL_DEPTH_M, turn), self.pitch - pitch
        self._sense(noise, self._odometry(motion, noise), swept)
        return self.frame

    def __getstate__(self) -> dict[str, Any]:
        return {name: each for name, each in vars(self).items() if name != "_ears"}

    def __copy__(self) -> Simulator:
        twin = object.__new__(Simulator)
        vars(twin).update(vars(self))
        return twin

    def _drive(self, move: Move, noise: _Noise) -> None:
        body, start = self.world.body, self.pose2d
        end = body.aim(start, move, (noise.motion, noise.second_motion))
        if (motion := self.conditions.motion) and not body.config.grid:
            end = slipped(end, move, motion.slip, self._draws("slip", 4))
        self.pose2d, is_blocked = body.arrive(start, end, self.arrangement)
        self.collided = is_blocked and move.forward != 0

    def _draws(self, purpose: str, count: int) -> list[float]:
        return [*map(_normal, _words(f"{purpose} {self._seed} {self.steps}")[:count])]

    def _camera_pose(self) -> Array:
        plan = self.arrangement.plan if self.arrangement else self.world.plan
        height_m, mount = self.world.config.camera_height_m, self.conditions.mount
        if mount is None:
            return plan.camera_pose(self.pose2d, height_m, self.pitch)
        nod, sway = (mount.shake_deg * draw for draw in self._draws("shake", 2))
        pitch, roll = math.radians(mount.pitch_deg + nod), math.radians(mount.roll_deg + sway)
        level = plan.camera_pose(self.pose2d, height_m + mount.height_m)
        return tilted(level, self.pitch + pitch, roll)

    def _sense(self, noise: _Noise, odometry: Array | None, swept: tuple[float, float]) -> None:
        self.true_pose = pose = self._camera_pose()
        own, seed, around = self.world.sensors, noise.sensor_seed, self.arrangement
        clean = (around.stage.sensors if around else own).render_in_tiles(pose)
        if around:
            draw_props(around.stage.props, around.poses, own.camera, pose, *clean)
        rgb, depth, self._gains = own.develop(
            clean, pose, own.config.light, self.conditions, (self._gains, swept), seed
        )
        echo = None
        if self._with_echo:
            ears = self._ears.among(around.stage.props, around.poses) if around else self._ears
            echo = ears.record(pose, seed=echo_seed(seed))
        self.frame = Frame(own.camera, rgb, depth, echo, odometry, pitch=self.pitch)

    @functools.cached_property
    def _ears(self) -> EchoSensor:
        ears = (self.arrangement.stage if self.arrangement else self.world).sensors.ears
        sound = self.conditions.acoustics
        return ears.varied(sound.acoustics) if sound else ears

    def _odometry(self, motion: tuple[float, float, float], noise: _Noise) -> Array:
        config = self.world.config.noise
        if flaws := self.conditions.motion:
            (forward, left, turn), scale = motion, flaws.distance_scale
            motion = forward * scale, left * scale, wrap_angle(turn * flaws.turn_scale)
        sigmas = config.odometry_m, config.odometry_m, math.radians(config.odometry_deg)
        moves = zip(motion, sigmas, noise.odometry, strict=True)
        return np.array([move + sigma * draw for move, sigma, draw in moves], np.float32)


def _spot(pose2d: Pose2D) -> tuple[float, float]:
    return float(pose2d.x), float(pose2d.y)
