import shutil

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import map_coordinates
from scipy.spatial.transform import Rotation

import activeloc
from activeloc.benchmark.relocalization import relocalize
from activeloc.recordings.ace import write_ace
from activeloc.recordings.checks import check_posed_frames
from tests.recordings.support import save, shoot, tum
from tests.support import python

CAMERA = activeloc.Camera.centred(120, 90, 0.8)
OPENGL = np.diag([1.0, -1, -1, 1])
# Its columns are forward, left and up, as OpenCV's camera has them.
X_FORWARD = np.array([[0, -1, 0, 0], [0, 0, -1, 0], [1, 0, 0, 0], [0, 0, 0, 1.0]])


def hand_held(index):
    pose = activeloc.level_pose(
        2 + 0.5 * np.cos(0.5 * index), 1.6 + 0.3 * np.sin(0.9 * index), 1.3, 0.27 * index
    )
    tilt = Rotation.from_rotvec([-0.3 + 0.15 * np.sin(index), 0, 0.1 * np.cos(1.7 * index)])
    pose[:3, :3] = pose[:3, :3] @ tilt.as_matrix()
    return pose


POSES = np.array([hand_held(index) for index in range(24)])


def scaled(poses, units):
    return poses * np.where(np.arange(16).reshape(4, 4) % 4 == 3, [[units]] * 3 + [[1]], 1)


@pytest.fixture(scope="module")
def frames(room_path):
    renderer = activeloc.make_renderer(room_path, CAMERA)
    return [activeloc.Frame(CAMERA, *renderer.render(pose)) for pose in POSES]


@pytest.fixture
def write(frames, tmp_path):
    def write(poses=POSES, frames=frames):
        write_ace(tmp_path, zip(frames, poses, strict=True), 44_100)
        return tmp_path

    return write


@pytest.mark.parametrize(
    ("stored", "words"),
    [
        (POSES @ OPENGL, "opengl"),
        (POSES @ X_FORWARD, "x-forward"),
        (np.linalg.inv(POSES), "opencv,inverse"),
        (scaled(POSES, 1000), "opencv,mm"),
        (np.linalg.inv(POSES @ OPENGL), "opengl,inverse"),
        (scaled(POSES @ X_FORWARD, 100), "x-forward,cm"),
        (np.diag([-1, 1, 1, 1]) @ POSES @ np.diag([1, -1, 1, 1]), "unity"),
    ],
)
def test_a_pose_format_is_found_and_can_be_given(write, stored, words):
    found = activeloc.read_recording(folder := write(stored))
    assert found.corrections == (f"The poses fit the depth as --pose-format {words}.",)
    given = activeloc.read_recording(folder, pose_format=words)
    np.testing.assert_allclose([found.poses, given.poses], [POSES, POSES], atol=1e-9)
    assert not given.corrections


def test_an_option_that_the_data_contradicts_is_not_overruled(write):
    with pytest.raises(activeloc.ActiveLocError, match="fits with --pose-format opencv"):
        activeloc.read_recording(write(), pose_format="opengl")
    with pytest.raises(activeloc.ActiveLocError, match="Did you mean 'opengl'"):
        activeloc.read_recording(write(), pose_format="opnegl")


def test_poses_of_any_scale_are_named(write):
    folder = write(np.linalg.inv(scaled(POSES, 2.7)))
    with pytest.raises(activeloc.ActiveLocError, match=r"--pose-format opencv,inverse,2\.(69|7)"):
        activeloc.read_recording(folder)
    poses = activeloc.read_recording(folder, pose_format="inverse,2.7").poses
    np.testing.assert_allclose(poses, POSES, atol=1e-9)


@pytest.mark.parametrize("kind", ["poses", "depth", "rgb"])
def test_files_that_are_one_frame_off_find_their_partners(write, frames, kind):
    paths = sorted((folder := write(POSES @ OPENGL)).glob(f"{kind}/*"))
    contents = [path.read_bytes() for path in paths]
    for path, content in zip(paths, contents[1:] + contents[:1], strict=True):
        path.write_bytes(content)
    recording = activeloc.read_recording(folder)
    assert len(recording.frames) == 23 and len(recording.skipped) == 1
    for frame, pose in zip(recording.frames, recording.poses, strict=True):
        (row,) = np.flatnonzero(abs(POSES - pose).max(axis=(1, 2)) < 1e-9)
        assert np.array_equal(frame.rgb, frames[row].rgb)
        assert abs(frame.depth - frames[row].depth).max() < 1e-3


def test_poses_that_no_cause_explains_stop_unless_trusted(write):
    folder = write(shuffled := np.random.default_rng(0).permutation(POSES))
    with pytest.raises(activeloc.ActiveLocError, match="No usual choice"):
        activeloc.read_recording(folder)
    poses = activeloc.read_recording(folder, pose_format="unchecked").poses
    np.testing.assert_allclose(poses, shuffled, atol=1e-9)


def test_a_short_split_in_other_axes_is_noticed(frames, tmp_path):
    write_ace(tmp_path / "train", zip(frames, POSES, strict=True), 44_100)
    write_ace(tmp_path / "test", zip(frames[:2], POSES[:2] @ OPENGL, strict=True), 44_100)
    with pytest.raises(activeloc.ActiveLocError, match=r"test.depth.*does not fit"):
        activeloc.read_recording(tmp_path)


def test_noise_and_frames_that_do_not_overlap_change_nothing(write, frames, tmp_path):
    rng, noisy = np.random.default_rng(0), POSES.copy()
    noisy[:, :3, :3] @= Rotation.from_rotvec(rng.normal(0, 0.01, (24, 3))).as_matrix()
    noisy[:, :3, 3] += rng.normal(0, 0.02, (24, 3))
    np.testing.assert_allclose(activeloc.read_recording(write(noisy)).poses, noisy, atol=1e-9)
    for first in range(0, 12, 3):
        pair = slice(first, None, 12)
        write_ace(tmp_path / str(first), zip(frames[pair], POSES[pair], strict=True), 44_100)
        assert not activeloc.read_recording(tmp_path / str(first)).corrections


@pytest.mark.parametrize("focal", [70, pytest.param(106, marks=pytest.mark.slow)])
def test_a_wrong_focal_length_is_named(write, focal):
    for path in (folder := write(POSES @ OPENGL)).glob("calibration/*"):
        path.write_text(str(focal))
    with pytest.raises(activeloc.ActiveLocError, match=r"about 9[56].*--intrinsics"):
        activeloc.read_recording(folder)
    for intrinsics in (96, "96,96,59.5,44.5", CAMERA, [[96, 0, 59.5], [0, 96, 44.5], [0, 0, 1]]):
        assert activeloc.read_recording(folder, intrinsics=intrinsics).frames[0].camera == CAMERA


def test_a_layouts_usual_intrinsics_are_checked(room_path, tmp_path):
    tum(tmp_path, room_path, activeloc.Camera.centred(640, 480, 0.6))
    with pytest.raises(activeloc.ActiveLocError, match=r"525 pixels, and fits at about 38[2-6]"):
        activeloc.read_recording(tmp_path)


def test_published_distortion_is_dropped_from_an_undistorted_copy(room_path, tmp_path):
    camera = activeloc.Camera(640, 480, 517.3, 516.5, 318.6, 255.3)
    (folder := tmp_path / "freiburg1_copy").mkdir()
    tum(folder, room_path, camera)
    recording = activeloc.read_recording(folder)
    assert np.array_equal(recording.frames[0].rgb, shoot(room_path, camera, recording.poses[0])[0])


def test_lens_distortion_is_undone(write, frames, room_path):
    k1, wide = -0.2, activeloc.Camera(640, 480, 384, 384, 319.5, 239.5)
    rows, columns = np.indices((90, 120))
    bent = straight = np.array([(rows - CAMERA.cy) / CAMERA.fy, (columns - CAMERA.cx) / CAMERA.fx])
    for _ in range(30):
        straight = bent / (1 + k1 * np.square(straight).sum(axis=0))
    pixels, taken = straight * 384 + np.reshape([239.5, 319.5], (2, 1, 1)), []
    for pose in POSES[:8]:
        rgb, depth = shoot(room_path, wide, pose)
        planes = [
            map_coordinates(each, pixels, order=0) for each in (*rgb.transpose(2, 0, 1), depth)
        ]
        taken.append(activeloc.Frame(CAMERA, np.dstack(planes[:3]), planes[3]))
    folder = write(POSES[:8], taken)
    frame = activeloc.read_recording(folder, intrinsics=(*CAMERA.intrinsics, k1, 0, 0, 0)).frames[2]
    for sensor in ("rgb", "depth"):
        truth = getattr(frames[2], sensor).astype(float)
        after, before = (abs(getattr(each, sensor) - truth).mean() for each in (frame, taken[2]))
        assert after < 0.4 * before


@pytest.mark.parametrize("has_poses", [True, False])
@pytest.mark.parametrize("color_share", [1, 525 / 585])
def test_colour_is_registered_only_if_it_is_not_yet(room_path, tmp_path, color_share, has_poses):
    camera = activeloc.Camera(320, 240, 292.5, 292.5, 160, 120)
    color_camera = activeloc.Camera(320, 240, *[292.5 * color_share] * 2, 160, 120)
    save(
        tmp_path / "camera-intrinsics.txt", np.array([[292.5, 0, 160], [0, 292.5, 120], [0, 0, 1]])
    )
    for index, pose in enumerate(POSES[:16]):
        save(tmp_path / f"frame-{index}.color.png", shoot(room_path, color_camera, pose)[0])
        save(tmp_path / f"frame-{index}.depth.png", 1000 * shoot(room_path, camera, pose)[1])
        if has_poses:
            save(tmp_path / f"frame-{index}.pose.txt", pose)
    frame = activeloc.read_recording(tmp_path, require_poses=False).frames[0]
    assert abs(frame.rgb - shoot(room_path, camera, POSES[0])[0].astype(int)).mean() < 1.5


def write_float_depth(folder, depths, suffix):
    shutil.rmtree(folder / "depth")
    (folder / "depth").mkdir()
    for index, depth in enumerate(depths):
        path, depth = folder / f"depth/{index}{suffix}", np.float32(depth)
        np.save(path, depth) if suffix == ".npy" else Image.fromarray(depth).save(path)


@pytest.mark.parametrize(
    ("units", "pose_units", "suffix"),
    [
        (1, 1, ".tiff"),
        (100, 1, ".npy"),
        (1000, 1, ".tiff"),
        (1000, 1000, ".npy"),
        (100, 100, ".npy"),
    ],
)
def test_float_depth_in_any_unit(write, frames, units, pose_units, suffix):
    folder = write(scaled(POSES, pose_units))
    write_float_depth(folder, [units * frame.depth for frame in frames], suffix)
    recording = activeloc.read_recording(folder)
    np.testing.assert_allclose(recording.frames[3].depth, frames[3].depth, rtol=1e-6)
    np.testing.assert_allclose(recording.poses, POSES, atol=1e-9)


def test_float_depth_that_could_be_in_two_units_needs_poses(write, frames):
    folder = write(scaled(POSES, 0.3))
    write_float_depth(folder, [300 * frame.depth for frame in frames], ".npy")
    depth = activeloc.read_recording(folder).frames[0].depth
    np.testing.assert_allclose(depth, 0.3 * frames[0].depth, rtol=1e-6)
    shutil.rmtree(folder / "poses")
    with pytest.raises(activeloc.ActiveLocError, match="centimetres or in millimetres"):
        activeloc.read_recording(folder, require_poses=False)


def test_depth_along_the_rays_becomes_z_depth(write, frames):
    ranges = [np.linalg.norm(CAMERA.unproject(frame.depth), axis=2) for frame in frames]
    write_float_depth(folder := write(), ranges, ".npy")
    depth = activeloc.read_recording(folder).frames[0].depth
    np.testing.assert_allclose(depth, frames[0].depth, rtol=1e-5)


@pytest.mark.parametrize("units", [100, 1000])
def test_a_frame_refuses_depth_that_is_not_in_metres(frames, units):
    for frame in frames:
        with pytest.raises(activeloc.ActiveLocError, match="metres"):
            activeloc.Frame(CAMERA, frame.rgb, units * frame.depth)


@pytest.mark.parametrize("nothing", [0, 65.535, 1000, np.inf, np.nan])
def test_a_frame_may_see_mostly_nothing(frames, nothing):
    depth = frames[0].depth.copy()
    depth[5:] = nothing
    assert activeloc.Frame(CAMERA, frames[0].rgb, depth).depth[0, 0] == depth[0, 0]


def test_frames_from_python_are_checked_too(frames):
    check_posed_frames(frames, POSES)
    with pytest.raises(activeloc.ActiveLocError, match="'opengl,mm'"):
        check_posed_frames(frames, scaled(POSES @ OPENGL, 1000))


@pytest.mark.parametrize("store", [np.copy, np.linalg.inv])
def test_survey_coordinates_lose_nothing(write, store):
    far = POSES.copy()
    far[:, :3, 3] += (32_691_234.5, 5_334_567.25, 512)
    recording = activeloc.read_recording(write(store(far)))
    np.testing.assert_allclose(recording.poses, far, rtol=0, atol=1e-6)
    result = relocalize(activeloc.make_localizer("forest+icp"), *recording.split(1))
    assert np.median(result.errors[:, 0]) < 0.005


def test_the_command_takes_the_options_and_says_what_it_corrected(write):
    shutil.rmtree((folder := write(POSES @ OPENGL)) / "calibration")
    command = ("-m", "activeloc", "relocalize", folder, "--block", 1)
    assert "--intrinsics" in python(*command).stderr
    printed = python(*command, "--intrinsics", "96,96").stdout
    assert "--pose-format opengl" in printed and "forest+icp: median 0." in printed
