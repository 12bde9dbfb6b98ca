import shutil

import numpy as np
import pytest
from PIL import Image
from scipy.io import wavfile

import activeloc
from activeloc.benchmark.relocalization import relocalize
from activeloc.recordings.ace import write_ace
from tests.recordings.support import POSES, ace, save, scannet, seven_scenes, shoot, tum
from tests.support import python


@pytest.mark.parametrize("write", [seven_scenes, scannet, tum, ace])
def test_every_layout_reads_back_registered(room_path, tmp_path, write):
    write(tmp_path, room_path)
    recording = activeloc.read_recording(tmp_path)
    np.testing.assert_allclose(recording.poses, POSES, atol=1e-5)
    for frame, pose in zip(recording.frames, POSES, strict=True):
        rgb, depth = shoot(room_path, frame.camera, pose)
        assert abs(frame.depth - depth).max() < 6e-4 and abs(frame.rgb - rgb.astype(int)).mean() < 2
    assert [len(part.poses) for part in recording.split(10 if write is scannet else 4)] == [4, 2]


@pytest.fixture
def folder(room_path, tmp_path):
    scannet(tmp_path, room_path)
    return tmp_path


def test_bad_frames_are_skipped_and_named(folder):
    (folder / "color/0.jpg").unlink()
    save(folder / "pose/1.txt", np.full((4, 4), -np.inf))
    save(folder / "depth/2.png", np.ones((60, 80)))
    (folder / "depth/3.png").write_bytes((folder / "depth/3.png").read_bytes()[:99])
    recording = activeloc.read_recording(folder)
    np.testing.assert_allclose(recording.poses, POSES[4:], atol=1e-6)
    for reason, name in zip(
        recording.skipped, ("0.jpg", "1.txt", "2.png is 80×60", "3.png"), strict=True
    ):
        assert name in reason


def test_a_wrong_depth_scale_is_found(folder):
    for path in folder.glob("depth/*"):
        save(path, 5.0 * np.array(Image.open(path)))
    with pytest.raises(activeloc.ActiveLocError, match="fits at 5000"):
        activeloc.read_recording(folder)
    assert activeloc.read_recording(folder, 5000).frames[0].depth.max() < 4


@pytest.mark.parametrize("name", ["{}", "{:04d}", "seq-01-frame-{:06d}", "cam0_{}"])
def test_files_pair_by_number_however_they_are_padded(room_path, tmp_path, name):
    ace(tmp_path, room_path)
    for path in list(tmp_path.glob("train/*/*")):
        number = 8 + int(path.name[6:12])
        stem = name.format(number) if path.parent.name == "poses" else str(number)
        path.rename(path.with_name(stem + path.suffix))
    recording = activeloc.read_recording(tmp_path)
    np.testing.assert_allclose(recording.poses, POSES, atol=1e-9)
    assert not recording.corrections


def test_a_missing_file_costs_only_its_own_frame(room_path, tmp_path):
    ace(tmp_path, room_path)
    (tmp_path / "train/poses/frame-000001.pose.txt").unlink()
    (tmp_path / "train/rgb/frame-000002.color.png").unlink()
    recording = activeloc.read_recording(tmp_path)
    np.testing.assert_allclose(recording.poses, np.delete(POSES, [1, 2], axis=0), atol=1e-9)
    assert "000001.pose.txt" in recording.skipped[0] and "000002.color" in recording.skipped[1]


@pytest.mark.parametrize(
    ("write", "poses", "times", "has_own_split"),
    [
        (seven_scenes, "*/*.pose.txt", range(6), True),
        (scannet, "pose/*", (0, 1, 2, 3, 10, 11), False),
        (tum, "groundtruth.txt", 1305031102 + np.arange(6), False),
        (ace, "*/poses/*", range(6), True),
    ],
)
def test_a_recording_without_poses(room_path, tmp_path, write, poses, times, has_own_split):
    write(tmp_path, room_path)
    for path in list(tmp_path.glob(poses)):
        path.unlink()
    with pytest.raises(activeloc.ActiveLocError, match="pose"):
        activeloc.read_recording(tmp_path)
    intrinsics = {seven_scenes: 585, tum: 525}.get(write)
    if intrinsics:
        with pytest.raises(activeloc.ActiveLocError, match="--intrinsics"):
            activeloc.read_recording(tmp_path, require_poses=False)
    recording = activeloc.read_recording(tmp_path, intrinsics=intrinsics, require_poses=False)
    assert recording.poses is None and recording.has_own_split == has_own_split
    assert recording.times.tolist() == list(times)


def test_frames_without_a_pose_can_be_kept(folder):
    (folder / "pose/0.txt").unlink()
    save(folder / "pose/1.txt", np.full((4, 4), -np.inf))
    recording = activeloc.read_recording(folder, require_poses=False)
    assert np.isnan(recording.poses[:2]).all() and not recording.skipped
    np.testing.assert_allclose(recording.poses[2:], POSES[2:], atol=1e-6)


@pytest.mark.parametrize(
    "text",
    [
        "120",
        "120 120",
        "fx,fy,cx,cy\r\n120,120,79.5,59.5\r\n",
        "120,0;120,0;79,5;59,5",
        "[[120, 0, 79.5],\n [0, 120, 59.5],\n [0, 0, 1]]  # K",
        "120 0 0 0 120 0 79.5 59.5 1",
        "120 0 79.5 0\n0 120 59.5 0\n0 0 1 0",
        "120 0 79.5\n0 120 59.5\n0 0 1\n0 0 0 0 0",
        "480 480 319.5 239.5",
    ],
)
def test_the_forms_of_a_calibration(room_path, tmp_path, text):
    ace(tmp_path, room_path)
    for path in tmp_path.glob("*/calibration/*"):
        path.write_text(text)
    assert activeloc.read_recording(tmp_path).frames[0].camera == activeloc.Camera.centred(160, 120)


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda pose: np.savetxt(pose[0], pose[1][:3], delimiter=","),
        lambda pose: np.savetxt(pose[0], pose[1].reshape(1, 16), delimiter=";"),
        lambda pose: np.savetxt(pose[0], pose[1].T),
    ],
)
def test_the_forms_of_a_pose(room_path, tmp_path, rewrite):
    ace(tmp_path, room_path)
    for path in tmp_path.glob("*/poses/*"):
        rewrite((path, np.loadtxt(path)))
    np.testing.assert_allclose(activeloc.read_recording(tmp_path).poses, POSES, atol=1e-9)


@pytest.mark.parametrize(
    "camera",
    [activeloc.Camera(1296, 968, 1000, 1000, 646.3, 489.9), activeloc.Camera.centred(648, 484)],
)
def test_resized_colour_keeps_its_place(folder, room_path, camera):
    np.savetxt(folder / "intrinsic/intrinsic_color.txt", camera.intrinsics)
    for number, pose in zip((0, 1, 2, 3, 10, 11), POSES, strict=True):
        image = Image.fromarray(shoot(room_path, camera, pose)[0]).resize((400, 300))
        image.save(folder / f"color/{number}.jpg", quality=95)
    frame = activeloc.read_recording(folder).frames[0]
    assert abs(frame.rgb - shoot(room_path, frame.camera, POSES[0])[0].astype(int)).mean() < 2


@pytest.fixture(scope="module")
def tum_original(room_path, tmp_path_factory):
    tum(root := tmp_path_factory.mktemp("tum"), room_path)
    return root


@pytest.mark.parametrize(
    "change",
    [
        lambda index, fields: " ".join([*fields, str(index)]),
        lambda index, fields: ",".join([str(index), *fields]),
        lambda index, fields: " ".join(fields).replace(".", ","),
        lambda index, fields: " ".join([fields[0] + "000000000", *fields[1:]]),
        lambda index, fields: " ".join([*fields[:4], fields[7], *fields[4:7]]),
    ],
    ids=["id last", "id first", "decimal commas", "nanoseconds", "w first"],
)
def test_the_forms_of_a_tum_track(tum_original, tmp_path, change):
    track = shutil.copytree(tum_original, tmp_path / "copy") / "groundtruth.txt"
    rows = track.read_text("utf-8").splitlines()[1:]
    track.write_text("\n".join(change(index, row.split()) for index, row in enumerate(rows)))
    np.testing.assert_allclose(activeloc.read_recording(track.parent).poses, POSES, atol=1e-6)


def test_a_track_on_another_clock_is_named(tum_original, tmp_path):
    track = shutil.copytree(tum_original, tmp_path / "copy") / "groundtruth.txt"
    track.write_text(track.read_text("utf-8").replace("1305031", ""), "utf-8")
    with pytest.raises(activeloc.ActiveLocError, match=r"102\.000 to 107\.000.*one clock"):
        activeloc.read_recording(track.parent)


@pytest.mark.slow
def test_exported_echoes_relocalize(room_path, tmp_path):
    pytest.importorskip("torch")
    python("-m", "activeloc", "export", room_path, "--out", tmp_path / "set", "--queries", 30)
    split = activeloc.read_recording(tmp_path / "set").split()
    assert np.median(relocalize(activeloc.make_localizer("echo"), *split).errors[:, 0]) < 0.7


def test_exported_cameras_and_echoes_come_back(room_path, tmp_path):
    camera = activeloc.Camera(160, 120, 110, 115, 84, 57)
    echo = np.random.default_rng(0).uniform(-1, 1, (2, 300)).astype(np.float32)
    frames = [activeloc.Frame(camera, *shoot(room_path, camera, pose), echo) for pose in POSES]
    write_ace(tmp_path, zip(frames, POSES, strict=True), 44_100)
    wavfile.write(tmp_path / "echo/frame-000001.echo.wav", 44_100, (echo.T * 2**15).astype("i2"))
    first, second = activeloc.read_recording(tmp_path).frames[:2]
    assert first.camera == camera and np.array_equal(first.echo, echo)
    np.testing.assert_allclose(second.echo, echo, atol=1e-4)


@pytest.mark.slow
def test_the_real_recordings_need_no_option(data):
    kitchen = activeloc.read_recording(data / "rgbd/redkitchen")
    assert len(kitchen.frames) == 200 and not kitchen.corrections
    assert kitchen.frames.shots[0].color_zoom == 525 / 585
    desk = activeloc.read_recording(data / "rgbd/rgbd_dataset_freiburg1_rpy")
    assert len(desk.frames) == 72 and not desk.corrections
    assert desk.frames.shots[0].intrinsics.distortion
