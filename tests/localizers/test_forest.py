import json

import numpy as np
import pytest

import activeloc
from activeloc.benchmark.relocalization import relocalize
from tests.support import rigid, shoot


def test_follows_the_protocol():
    activeloc.check_localizer("forest")


def test_localizes_new_views_near_the_walk(world, prior):
    forest, rng, hits = prior.localizer, np.random.default_rng(0), []
    for pose in world.mapping_poses[::3]:
        x, y = pose[:2, 3] + rng.uniform(-0.1, 0.1, 2)
        truth = activeloc.level_pose(x, y, 1, rng.uniform(0, 7))
        estimate = forest.localize(world.sensors.capture(truth, 5, False), rng)
        hits.append(
            estimate is not None
            and prior.config.succeeds(*activeloc.pose_error(estimate.pose, truth))
        )
    assert np.mean(hits) > 0.65


@pytest.mark.parametrize(
    ("name", "least"), [pytest.param("forest", 0.85, marks=pytest.mark.slow), ("forest+icp", 0.94)]
)
def test_real_kinect_frames(data, name, least):
    split = activeloc.read_recording(data / "rgbd/redkitchen").split()
    assert relocalize(activeloc.make_localizer(name), *split).recall() >= least


@pytest.mark.slow
def test_icp_does_not_follow_a_depth_that_lags(data):
    split = activeloc.read_recording(data / "rgbd/rgbd_dataset_freiburg1_rpy").split(1)
    plain, refined = (relocalize(activeloc.make_localizer(n), *split) for n in ("forest", "icp"))
    assert refined.recall() >= plain.recall() - 0.01


@pytest.mark.parametrize("gains", [(0.5, 0.5, 0.5), (1.2, 1.15, 1.1)])
def test_another_light_costs_the_forest_little(world, prior, gains):
    rng, poses = (
        np.random.default_rng(0),
        world.mapping_poses[::4] @ rigid((0, 20, 0), (0.1, 0, 0.1)),
    )
    found = np.zeros(2)
    for frame, pose in zip(shoot(world.scene, poses), poses, strict=True):
        for row, rgb in enumerate((frame.rgb, (frame.rgb * gains).clip(0, 255).astype(np.uint8))):
            estimate = prior.localizer.localize(
                activeloc.Frame(frame.camera, rgb, frame.depth), rng
            )
            found[row] += (
                estimate is not None and activeloc.pose_error(estimate.pose, pose)[0] < 0.05
            )
    assert found[1] > 0.8 * found[0] > 0.5 * len(poses)


@pytest.mark.parametrize("depth", [0.0, np.nan, np.inf, -1.0, 1e30])
def test_useless_depth_gives_no_estimate(world, depth, prior):
    frame = activeloc.Frame(
        world.sensors.camera, np.zeros((120, 160, 3), np.uint8), np.full((120, 160), depth)
    )
    assert prior.localizer.localize(frame, np.random.default_rng(0)) is None


def test_stored_forests_are_checked(world, tmp_path, prior):
    prior.localizer.save(tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    for change, message in (
        ({"version": 99}, "Upgrade"),
        ({"checksum": "0"}, "damaged"),
        ({"options": {"depth": 20}}, "description"),
    ):
        (tmp_path / "config.json").write_text(json.dumps(config | change))
        with pytest.raises(activeloc.ActiveLocError, match=message):
            activeloc.make_localizer("forest").load(tmp_path)
