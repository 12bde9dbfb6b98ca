"""The built-in echo sensor: image sources and ray tracing on the scene's own mesh."""

import copy
import functools
import zlib
from pathlib import Path
from typing import Self

import numpy as np
import numpy.typing as npt

from activeloc.audio import hrtf
from activeloc.audio.config import EchoConfig
from activeloc.audio.materials import Assignment, assign_materials
from activeloc.audio.mirrors import Mirrors, mirrors_of
from activeloc.audio.scattering import spread_directions, trace_rays
from activeloc.audio.sensor import EchoSensor
from activeloc.audio.signals import band_responses
from activeloc.audio.speaker import Beam, beam_of, directivity_db
from activeloc.audio.specular import ARRIVAL_SIZE, find_arrivals
from activeloc.audio.surfaces import Furnishing, Room, room_of
from activeloc.audio.synthesis import add_arrival, work_shape, write_diffuse
from activeloc.audio.tables import Ears, Head, Listener, Timing, other_ears, timing_tables
from activeloc.audio.variation import Acoustics
from activeloc.core.arrays import Array, frozen, scratch
from activeloc.core.cache import file_digest
from activeloc.core.errors import ConfigError
from activeloc.geometry.vectors import position_of, rotation_of, row, scale, single, transpose
from activeloc.kernels.jit import kernel
from activeloc.kernels.lanes import WIDTH
from activeloc.scenes.props import Props
from activeloc.scenes.scene import Scene

_MOST_ARRIVALS = 2048


class TracedEchoes(EchoSensor):
    """A pure function of scene, pose and config. It holds no state, so threads may share it."""

    def __init__(
        self,
        scene: Scene,
        config: EchoConfig,
        materials: Assignment | None = None,
        mirrors: Mirrors | None = None,
    ) -> None:
        super().__init__(config)
        self.scene, self.materials = scene, materials or assign_materials(scene, config)
        self._room = room_of(scene, mirrors or mirrors_of(scene), self.materials)
        self._furnishings: dict[Props, Furnishing] = {}  # Its copies share these.
        self._props: tuple[Furnishing, Array] | None = None
        content = config.hrtf and config.hrtf.is_file() and file_digest(config.hrtf)
        self._head = _head(config.hrtf, content, config.receiver, config.sample_rate)
        self._ears, self._timing = self._head.ears, _timing(self._head, config)
        self._beam, self._directions = (
            beam_of(directivity_db(config)),
            spread_directions(config.rays),
        )
        # A shell keeps its scene's vertices, and so its diffuse sound.
        self._seed, self._scene_seed = config.seed, zlib.crc32(scene.vertices.tobytes())

    def among(self, props: Props, poses: Array) -> Self:
        own = np.array(poses, np.float32)
        if own.shape != props.home.shape:
            raise ConfigError(f"These props need poses of {props.home.shape}, not {own.shape}.")
        if props not in self._furnishings:
            materials = assign_materials(props.mesh, self.config)
            self._furnishings[props] = Furnishing(self._room, props, materials)
        other = copy.copy(self)
        other._props = self._furnishings[props], frozen(own)
        return other

    def _vary(self, acoustics: Acoustics) -> None:
        super()._vary(acoustics)
        config, self._ears = self.config, self._head.ears
        if acoustics.head_change and config.receiver == "binaural":
            self._ears = other_ears(self._head, acoustics.head, acoustics.head_change)
        speed = config.speed_of_sound * acoustics.speed_scale
        self._timing = self._timing._replace(samples_per_metre=config.sample_rate / speed)
        self._room = self._room._replace(absorption_scale=float(acoustics.absorption_scale))
        self._beam = beam_of(directivity_db(config) * acoustics.directivity_scale)
        self._seed = config.seed ^ acoustics.seed

    def default_material_share(self) -> float:
        """The share of the scene's area that took the default material."""
        return self.materials.default_share(self.scene)

    def escaped_share(self, pose: npt.ArrayLike, speaker: npt.ArrayLike | None = None) -> float:
        """The share of rays that left the mesh through holes or a missing ceiling."""
        return self._trace(*self._place(pose, speaker))[1]

    def parts(self, pose: Array) -> tuple[Array, Array]:
        """The (2, n) response without diffuse sound, and that sound's (bins, 16) energy."""
        responses, _, energy = self._trace(*self._place(pose, None), draws_diffuse=False)
        return responses[0] + responses[1], energy.copy()

    def diffuse_tables(self, times_s: Array, hz: Array) -> tuple[Array, Array]:
        """(16, bins, times) from `parts`' energy to power, and each lane's (2, 8, hz) spectrum."""
        timing, head = self._timing, self._head
        places = np.interp(times_s * self.config.sample_rate, range(len(timing.bins)), timing.bins)
        tents = (1 - np.abs(places - np.arange(len(timing.bin_shares))[:, None])).clip(0)
        fields = np.array([np.interp(hz, head.frequencies, ear) for ear in head.diffuse])
        spread = (timing.bin_shares.T[..., None] * tents).astype(np.float32)
        return spread, fields[:, None] * band_responses(hz)

    def _respond(self, pose: Array, speaker: Array) -> Array:
        return self._trace(pose, speaker)[0]

    def _trace(
        self, pose: Array, speaker: Array, draws_diffuse: bool = True
    ) -> tuple[Array, float, Array]:
        timing, seeds = self._timing, (self._seed, self._seed ^ self._scene_seed)
        room = self._room
        if self._props:
            furnishing, poses = self._props
            # A path's farthest point is half its length from the middle between its ends.
            reach_m = (len(timing.bins) + self._ears.lead) / timing.samples_per_metre / 2
            room = furnishing.furnish(room, poses, (pose[:3, 3] + speaker[0]) / 2, reach_m)
        work = (
            scratch("energy", (len(timing.bin_shares), WIDTH), np.float32),
            scratch("mirrors", (2, len(room.mirrors.planes)), np.int64),
            scratch("arrivals", (_MOST_ARRIVALS, ARRIVAL_SIZE), np.float32),
            scratch("filters", work_shape(timing), np.float32),
        )
        out = np.zeros((2, 2, self.config.samples), np.float32)
        escaped = _trace(
            room,
            self._ears,
            timing,
            self._beam,
            self._directions,
            seeds,
            pose,
            speaker,
            work,
            draws_diffuse,
            out,
        )
        return out, escaped, work[0]


@functools.lru_cache(maxsize=4)
def _head(path: Path | None, content: object, receiver: str, rate: int) -> Head:
    measured = hrtf.read_sofa(path) if path else hrtf.kemar()
    return Head(hrtf.omnidirectional(rate) if receiver == "omni" else measured.resampled(rate))


_timing = functools.lru_cache(maxsize=4)(timing_tables)


@kernel
def _trace(
    room: Room,
    ears: Ears,
    timing: Timing,
    beam: Beam,
    directions: Array,
    seeds: tuple[int, int],
    pose: Array,
    speaker: Array,
    work: tuple[Array, Array, Array, Array],
    draws_diffuse: bool,
    out: Array,
) -> float:
    bins, mirrors, arrivals, filters = work
    bins[:], mirrors[:] = 0, 0
    right, down, forward = transpose(rotation_of(pose))
    axes = single(forward), single(scale(right, -1.0)), single(scale(down, -1.0))
    listener = Listener(
        axes, single(position_of(pose)), single(row(speaker, 0)), single(row(speaker, 1)), beam
    )
    escaped = trace_rays(room, ears, timing, listener, directions, seeds[0], bins, mirrors[0])
    if draws_diffuse:
        write_diffuse(timing, listener, seeds[1], bins, out[1])
    for index in range(find_arrivals(room, listener, mirrors[0], mirrors[1], arrivals)):
        add_arrival(ears, timing, listener, arrivals, index, filters, out[min(index, 1)])
    return escaped
