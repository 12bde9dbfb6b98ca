import numpy as np
import pytest
import yaml
from PIL import Image

import activeloc
from activeloc.mapping.range_table import RangeTable
from activeloc.mapping.scan import BEAMS, Scan
from activeloc.scenes.floor_plan import FloorPlan
from activeloc.scenes.ros_map import read_ros_map, write_ros_map
from tests.support import FirstPose, handheld_recording, rigid

FREE, UNKNOWN, WALL = 254, 205, 0
METADATA = {"resolution": 0.05, "origin": [0, 0, 0], "negate": 0}
METADATA |= {"occupied_thresh": 0.65, "free_thresh": 0.196, "image": "map.png"}


def two_rooms(resolution=0.05):
    """6 × 4 m. A wall one pixel thick at x = 2, a pillar at (4, 3), and a blind spot at (5, 1)."""
    y, x = (np.indices((round(4 / resolution), round(6 / resolution))) + 0.5) * resolution
    shades = np.full(x.shape, FREE, np.uint8)
    shades[(abs(x - 5) < 0.3) & (abs(y - 1) < 0.3)] = UNKNOWN
    shades[(abs(x - 4) < 0.3) & (abs(y - 3) < 0.3)] = WALL
    shades[:, round(2 / resolution)] = WALL
    return shades[::-1]


def save(folder, pixels, **changes):
    metadata = METADATA | changes
    Image.fromarray(pixels).save(folder / metadata["image"])
    (folder / "map.yaml").write_text(yaml.safe_dump(metadata))
    return folder / "map.yaml"


def same(first, second):
    return all(np.allclose(each, second.arrays()[name]) for name, each in first.arrays().items())


@pytest.mark.parametrize("resolution", [0.01, 0.03, 0.05, 0.1])
@pytest.mark.parametrize("yaw", [0, 0.5, np.pi / 2, -2.4])
def test_any_resolution_and_origin(tmp_path, resolution, yaw):
    path = save(tmp_path, two_rooms(resolution), resolution=resolution, origin=[-7.02, 5e6, yaw])

    def place(x, y):
        return (rigid((0, 0, np.degrees(yaw)), (-7.02, 5e6, 0)) @ (x, y, 0, 1))[:2]

    plan = read_ros_map(path, 0.15, ground_m=0.4)
    assert plan.is_free(*place(4, 1)) and plan.is_free(*place(5, 3))
    assert not plan.is_free(*place(1, 2)), "the wall holds"
    assert plan.clearance[plan.cell(*place(4, 2))] == pytest.approx(0.7, abs=0.06)
    for point, is_unknown in (((4, 3), False), ((5, 1), True)):
        cell = plan.cell(*place(*point))
        assert plan.clearance[cell] == 0 and plan.unknown[cell] == is_unknown
    assert plan.ground_at(*place(4, 1)) == pytest.approx(0.4) and plan.storeys == (0.4,)
    assert not (plan.free[[0, -1]].any() or plan.free[:, [0, -1]].any())
    smaller = read_ros_map(path, 0.15, near=np.array([place(1, 2), place(1, 1), place(4, 1)]))
    assert smaller.area_m2 == pytest.approx(1.7 * 3.7, rel=0.06)


def with_alpha(shades):
    alpha = np.where(shades == UNKNOWN, 0, 255).astype(np.uint8)
    return np.dstack([*[np.where(shades == WALL, 0, 255).astype(np.uint8)] * 3, alpha])


@pytest.mark.parametrize(
    ("encode", "changes"),
    [
        (lambda s: s, {"image": "the map.pgm", "resolution": "5e-2", "negate": False}),
        (lambda s: s, {"free_thresh": 0.25}),  # As nav2's saver wrote it.
        (lambda s: 255 - s, {"negate": 1}),
        (lambda s: s.astype(np.uint16) * 257, {"image": "map.pgm"}),
        (lambda s: np.dstack([s] * 3), {}),
        (with_alpha, {"mode": "Scale"}),
        (lambda s: np.select([s == FREE, s == WALL], [3, 100], 255).astype("u1"), {"mode": "raw"}),
        (
            lambda s: np.select([s == FREE, s == WALL], [140, 100], 120).astype("u1"),
            {"free_thresh": 0.5, "occupied_thresh": 0.6},
        ),
    ],
)
def test_every_encoding_gives_one_plan(tmp_path, encode, changes):
    plain = read_ros_map(save(tmp_path, two_rooms()), 0.15)
    assert same(plain, read_ros_map(save(tmp_path, encode(two_rooms()), **changes), 0.15))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("map.png", "gone.png", "gone.png: No such file"),
        ("negate: 0", "", "negate: Field required"),
        ("negate: 0", "negate: [", "not the YAML file"),
        ("negate: 0", "negate: 0\nmode: binary", "mode: .*trinary"),
        ("0.05", "0,05", "resolution: .*number"),
        ("0.05", "50", "metres a pixel"),
        ("0.05", "0.001", "no room for a robot"),
        ("0.196", "0", "no free cell"),
    ],
)
def test_a_bad_map_is_named(tmp_path, old, new, message):
    path = save(tmp_path, two_rooms())
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(activeloc.ActiveLocError, match=message):
        read_ros_map(path, 0.15)


def test_a_real_map_is_written_back_pixel_for_pixel(data, tmp_path):
    plan = read_ros_map(data / "scenes/warehouse/map.yaml", 0.15)
    write_ros_map(plan, tmp_path / "out.yaml")
    assert same(plan, read_ros_map(tmp_path / "out.yaml", 0.15))
    real = np.asarray(Image.open(data / "scenes/warehouse/map_rotated.png").convert("L"))[::-1]
    written = np.asarray(Image.open(tmp_path / "out.pgm"))[::-1]
    origin = yaml.safe_load((tmp_path / "out.yaml").read_text())["origin"]
    column, row = np.rint((np.array(origin[:2]) - (-7, -10.5)) / 0.05).astype(int)
    for is_kind, shade in ((real < 89, WALL), (real > 205, FREE)):
        assert (written[tuple((np.argwhere(is_kind) - (row, column)).T)] == shade).all()


def test_a_prior_map_takes_a_ros_map_and_gives_it_back(room_path, tmp_path):
    """The poses' frame is far from the origin, and its floor is not at 0."""
    frames, poses = handheld_recording(room_path, 12, pitch_deg=-35)
    shades = np.pad(np.full((64, 80), FREE, np.uint8), 1)
    path = save(tmp_path, shades, origin=[4.5e5 - 0.05, 5.4e6 - 0.05, 0])
    far, coarse = rigid((0, 0, 0), (4.5e5, 5.4e6, -1.4)), {"spacing_m": 2, "headings": 2}
    prior = activeloc.PriorMap.build(frames, far @ poses, FirstPose, path, maps=coarse)
    x, y, z, _ = prior.world_from_recording @ far @ (1, 1.6, 0, 1)
    plan = prior.floor_plan
    assert plan.clearance[plan.cell(x, y)] == pytest.approx(1, abs=0.03)
    assert plan.ground_at(x, y) == pytest.approx(z, abs=0.01)
    assert prior.save_floor_plan(tmp_path / "out.yaml")
    assert same(read_ros_map(path, 0.15), read_ros_map(tmp_path / "out.yaml", 0.15))
    with pytest.raises(activeloc.ActiveLocError, match="plan's frame"):
        activeloc.PriorMap.build(frames, poses, FirstPose, path)
    tilted = far @ rigid((25, 0, 0)) @ poses
    with pytest.raises(activeloc.ActiveLocError, match="25° from"):
        activeloc.PriorMap.build(frames, tilted, FirstPose, path)


def test_a_robot_keeps_to_a_ros_map_but_not_to_a_plan_that_ends_with_mapping(tmp_path):
    shades = two_rooms()
    shades[shades == 0] = 205  # Unknown all round, as behind the walls of any laser map.
    given = read_ros_map(save(tmp_path, shades), 0.15)
    write_ros_map(FloorPlan(given.arrays() | {"is_whole": np.array(False)}), tmp_path / "out.yaml")
    mapped = read_ros_map(tmp_path / "out.yaml", 0.15)
    whole, partial = (RangeTable(each, 1.0, (0.2, 5)) for each in (given, mapped))
    assert partial.is_open and not whole.is_open
    scan, outside = Scan(*np.ones((4, BEAMS), np.float32), 2.0), np.array([(99, 99, 0)])
    assert whole.misfit(outside, scan) > whole.unplaced * BEAMS, "the belief must not drift there"
