"""What an agent may know of a mapped building."""

import dataclasses
import math
from collections.abc import Mapping

import numpy as np

from activeloc.core.arrays import Array, Shared
from activeloc.core.errors import ConfigError
from activeloc.geometry.camera import Camera
from activeloc.geometry.planar import Pose2D
from activeloc.mapping.model import SceneModel
from activeloc.mapping.range_table import RangeTable
from activeloc.mapping.scan import Scan
from activeloc.scenes.floor_plan import CELL_M, FloorPlan
from activeloc.tracking.config import TrackerConfig
from activeloc.tracking.maps import MapFrame, Window
from activeloc.tracking.uncertainty import SceneUncertainty

_MOST_TILT_DEG, _MOST_HEIGHT_ERROR_M = 14.0, 0.25


@dataclasses.dataclass(frozen=True, eq=False)
class Briefing(Shared):
    """The same for every episode on a map. Its coordinates are those of the map's level world."""

    config: TrackerConfig  # Action sizes are in `config.motion`.
    camera: Camera  # Of the observations `rgb` and `depth`.
    plan: FloorPlan
    ranges: RangeTable  # The range scans that the plan predicts.
    map_frame: MapFrame
    model: SceneModel
    measured: SceneUncertainty

    @property
    def sites(self) -> Array:
        """The (n, 2) positions at which scene uncertainty is measured."""
        return self.measured.sites

    @property
    def site_of_cell(self) -> Array:
        """For each free cell of the plan, its site."""
        return self.measured.site_of_cell

    @property
    def uncertainty(self) -> Array:
        """(n, headings): 1 where the localizer fails on a single view. Heading 0 is +X."""
        return self.measured.by_view

    @property
    def chances(self) -> Array:
        """(n, headings): that the tracker localizes, when it comes there in an episode."""
        return self.measured.chances

    def chances_at(self, places: Array) -> Array:
        """For (n, 3) x, y and yaw; 0 off the plan."""
        cells, count = self.plan.cells(places[:, :2]), self.chances.shape[1]
        headings = np.rint(places[:, 2] / math.tau * count).astype(int) % count
        return self.chances[self.site_of_cell[cells], headings] * self.plan.free[cells]

    @property
    def window(self) -> Window:
        """`window.frame(pose_estimate)` has the coordinates of `camera_map` and `world_map`."""
        return self.measured.window

    def belief_of(self, observation: Mapping[str, Array]) -> Array:
        """The (n, 3) x, y and yaw of the samples in the observation `belief`."""
        if "belief" not in observation:
            raise ConfigError("This agent needs 'belief' among the observations.")
        x, y, cos, sin = observation["belief"].T
        centre, scale = self.map_frame
        places = centre[0] + x * scale, centre[1] + y * scale, np.arctan2(sin, cos)
        return np.column_stack(places)[(cos != 0) | (sin != 0)]

    def scan_of(self, observation: Mapping[str, Array]) -> Scan:
        """From the observation `depth`, and `pitch` if there is one."""
        pitch = observation["pitch"].item() if "pitch" in observation else self.config.camera_pitch
        return self.ranges.read(observation["depth"], self.camera, pitch)

    def place_of(self, encoded: Array) -> Pose2D:
        """Decodes `pose_estimate`, or a row of `pose_hypotheses`."""
        x, y, _, cos, sin = encoded[:5].tolist()
        centre, scale = self.map_frame
        return Pose2D(centre[0] + x * scale, centre[1] + y * scale, math.atan2(sin, cos))

    def relative_uncertainty(self, translation_m: float, rotation_deg: float) -> float:
        """Camera uncertainty as one number, in units of the stop rule's limits."""
        limits = self.config.stopping
        return float(translation_m / limits.translation_m + rotation_deg / limits.rotation_deg)

    def is_plausible(self, encoded: Array) -> bool:
        """Whether an encoded pose has about the camera's pitch and height, and is off obstacles."""
        (x, y, _), (centre, scale) = self.place_of(encoded), self.map_frame
        (row, column), z = self.plan.cell(x, y), centre[2] + encoded.item(2) * scale
        nearby = np.s_[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2]
        tilt = math.acos(encoded.item(5)) - abs(self.config.camera_pitch)
        heights = z - self.plan.ground[nearby] - self.config.camera_height_m
        return bool(
            abs(math.degrees(tilt)) <= _MOST_TILT_DEG
            and np.abs(heights).min() <= _MOST_HEIGHT_ERROR_M
            and self.plan.clearance[nearby].max() > CELL_M
        )
