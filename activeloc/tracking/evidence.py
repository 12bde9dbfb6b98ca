"""The physical figures that say whether an estimate is right."""

import math
from typing import NamedTuple

import numpy as np

from activeloc.core.arrays import Array
from activeloc.geometry.alignment import Alignment
from activeloc.geometry.planar import Pose2D
from activeloc.geometry.poses import pose_error
from activeloc.tracking.belief import Belief
from activeloc.tracking.trail import Trail
from activeloc.tracking.trust import Trust

_IDENTITY = np.eye(4)


class Evidence(NamedTuple):
    """Shares are of the view. Those of the frame alone are as in `Alignment` and `Appearance`."""

    translation: float  # Metres and degrees by which ICP corrects the estimate,
    rotation: float
    trail_translation: float  # and by which the trail does, with this frame.
    trail_rotation: float
    jump: float  # Metres from where odometry alone would have put the trail.
    spread: float
    level_deviation: float  # Of the trail's position, in metres,
    upright_deviation: float
    scale_deviation: float  # and of its depth scale.
    scale_error: float
    seen: float
    agreement: float
    conflict: float
    occlusion: float
    misfit: float
    distance: float
    pattern_match: float
    pattern_conflict: float
    level: float
    gain: float
    tint: float
    same_color: float
    even_light: float
    shade_step: float
    tint_step: float
    color_variety: float
    shade_variety: float
    clash: float
    exact_color: float
    exact_light: float
    texture_match: float
    texture_conflict: float
    recent_views: float  # The trail's sums,
    recent_firm_views: float
    recent_refutation: float  # and among them that of the log odds under 0.
    recent_jump: float
    recent_agreement: float
    recent_conflict: float
    recent_occlusion: float
    recent_pattern_match: float
    recent_pattern_conflict: float
    recent_texture_match: float
    recent_texture_conflict: float
    recent_exact_color: float
    recent_shade_step: float
    recent_tint_step: float
    recent_clash: float
    recent_color_variety: float
    reach: float  # Metres from where the trail began. A twin ends at its walls.
    rival: float  # The log odds of the best other pose that was tried, over the estimate's.
    remoteness: float  # Metres from the nearest mapping pose.
    map_error: float  # Metres by which ICP strays from those poses.
    flatness: float  # As in `Residuals`.
    # The rest are 0 unless the camera is a robot's, on a floor plan.
    on_plan: float = 0.0
    open_plan: float = 0.0  # 1 if the plan ends where mapping did.
    plan_area: float = 0.0  # In square metres. A larger building has more look-alikes.
    elsewhere: float = 0.0  # The belief's share at other places of the plan,
    astray: float = 0.0  # and beyond it.
    by_scans: float = 0.0  # Its share here, were it not for matches with the model.
    plan_fit: float = 0.0
    tilt: float = 0.0  # Degrees and metres from the camera's nominal mount.
    height: float = 0.0
    intrusion: float = 0.0  # Metres by which the robot overlaps the plan's obstacles.


def gather(
    pose: Array, alignment: Alignment, trail: Trail, jump_m: float, rival: float, trust: Trust
) -> Evidence:
    track, looks = trail.track, alignment.appearance
    axes = track.pose[:3, :3]
    x, y, z = ((axes @ track.covariance[:3, :3]) * axes).sum(axis=1).tolist()
    figures = (
        *pose_error(alignment.correction, _IDENTITY),
        *pose_error(pose, track.pose),
        jump_m,
        alignment.spread,
        math.sqrt(x + y),
        math.sqrt(z),
        math.sqrt(track.covariance.item(-1)),
        abs(track.depth_scale - 1),
        alignment.seen,
        alignment.agreement,
        alignment.conflict,
        alignment.occlusion,
        alignment.misfit,
        alignment.distance_m,
        *looks._replace(gain=abs(looks.gain)),
        *trail.sums[1:].tolist(),
        trail.reach_m,
        rival,
        trust.remoteness_m(track.pose[:3, 3]),
        trust.residuals.drift_m,
        trust.residuals.flatness,
    )
    return Evidence(*figures)


def on_plan(
    evidence: Evidence, pose: Array, belief: Belief, pitch: float, radius_m: float
) -> Evidence:
    """With what the floor plan says of a robot's camera at that pose."""
    table, place = belief.table, Pose2D.of(pose)
    nominal, cell = table.pose_at(place, pitch), table.plan.cell(place.x, place.y)
    is_unmapped = table.plan.unknown[cell] and not table.plan.is_whole
    return evidence._replace(
        on_plan=1.0,
        plan_area=table.area_m2,
        open_plan=float(table.is_open),
        elsewhere=max(1 - belief.astray - belief.share_near(pose), 0.0),
        astray=belief.astray,
        by_scans=belief.share_by_scans(pose),
        plan_fit=belief.fit_at(np.array([place])).item(),
        tilt=pose_error(pose, nominal)[1],
        height=abs(pose.item(11) - nominal.item(11)),
        intrusion=0.0 if is_unmapped else max(radius_m - table.plan.clearance.item(cell), 0.0),
    )
