import numpy as np
import pytest

import activeloc
from tests.support import rigid, shoot

CAMERA = activeloc.Camera.centred(160, 120)


@pytest.mark.parametrize("missing", [0, np.nan, np.inf])
def test_a_column_without_depth_is_no_wall(prior, missing):
    depth = np.full((120, 160), 3, np.float32)
    depth[:, 60:100] = missing
    scan = prior.model.ranges.read(depth, CAMERA)
    assert scan.ranges.min() >= 3 and scan.weights.tolist() == [1] * 5 + [0] * 6 + [1] * 5


def test_a_wall_that_runs_out_of_range_is_still_in_the_way(prior):
    depth = np.tile(np.linspace(0.1, 0.4, 160, dtype=np.float32), (120, 1))
    assert prior.model.ranges.read(depth * (depth > 0.2), CAMERA).ranges.max() < 0.5


def test_a_narrow_camera_has_no_beams_beside_its_image(prior):
    narrow = activeloc.Camera.centred(160, 120, 2.0)
    scan = prior.model.ranges.read(np.full((120, 160), 2, np.float32), narrow)
    assert scan.weights.tolist() == [0] * 4 + [1] * 8 + [0] * 4


@pytest.mark.parametrize("tilt_deg", [0, 4, -4])
def test_a_tilt_that_it_was_not_told_of_makes_no_obstacle_of_the_floor(prior, room_path, tilt_deg):
    pose = activeloc.level_pose(0.3, 1.5, 1, 0) @ rigid((tilt_deg, 0, 0))
    scan = prior.model.ranges.read(shoot(room_path, [pose])[0].depth, CAMERA)
    np.testing.assert_allclose(scan.ranges[7:9], 3.7, atol=0.1)


def test_the_wall_shows_behind_low_furniture(prior, room_path):
    scan = prior.model.ranges.read(
        shoot(room_path, [activeloc.level_pose(1, 2.55, 1, 0)])[0].depth, CAMERA
    )
    found = [each[8] for each in (scan.ranges, scan.heights, scan.reaches)]
    np.testing.assert_allclose(found, (2.1, 0.6, 3), atol=0.05)
