import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

import activeloc
from activeloc.cli.common import parse_settings
from activeloc.envs.config import WorldConfig
from activeloc.scenes.loading import floor_plan_of
from activeloc.scenes.orientation import levelling_of
from tests.scenes.buildings import flat, hall, joined, raised, scanned, scene_of, shell
from tests.support import box

INCH, FOOT = 0.0254, 0.3048
Y_UP = (-90, 0, 0)


@pytest.fixture
def load(tmp_path):
    """Saves a mesh turned and in a unit. Gives the scene, and its world from the mesh's frame."""

    def load(mesh, degrees=(0, 0, 0), unit=1, suffix="ply", **options):
        turn = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix().round(12) / unit
        path = tmp_path / f"mesh.{suffix}"
        trimesh.Trimesh(mesh.vertices @ turn.T, mesh.faces, process=False).export(path)
        scene = activeloc.load_scene(path, **options)
        return scene, scene.world_from_file[:3, :3] @ turn

    return load


def assert_upright(world_from_mesh, within=1e-6):
    np.testing.assert_allclose(world_from_mesh[2], (0, 0, 1), atol=within)


@pytest.mark.parametrize(
    ("degrees", "unit"),
    [
        ((0, 0, 0), INCH),
        ((180, 0, 0), FOOT),
        (Y_UP, 0.01),
        ((90, 0, 0), 0.001),
        ((0, 90, 0), 1),
        ((0, -90, 0), INCH),
    ],
)
@pytest.mark.parametrize("ceiling", [True, False])
def test_every_axis_and_unit_is_found(load, degrees, unit, ceiling):
    scene, world_from_mesh = load(flat(ceiling), degrees, unit)
    assert_upright(world_from_mesh)
    np.testing.assert_allclose(levelling_of(scene.world_from_file), np.eye(3), atol=1e-12)


def test_a_level_mesh_keeps_its_numbers(load, home):
    scene, _ = load(trimesh.Trimesh(home.vertices, home.faces, process=False), shading=False)
    np.testing.assert_array_equal(scene.world_from_file, np.eye(4))
    np.testing.assert_array_equal(scene.vertices[scene.faces], home.vertices[home.faces])


@pytest.mark.parametrize("degrees", [(0, 3, 0), (10, 0, 0), (-75, 12, 0), (130, 40, 25)])
def test_a_tilted_mesh_is_levelled(load, degrees):
    scene, world_from_mesh = load(flat(), degrees)
    assert_upright(world_from_mesh, 1e-4)
    plan = floor_plan_of(scene)
    assert len(plan.storeys) == 1
    assert plan.area_m2 == pytest.approx(floor_plan_of(scene_of(flat())).area_m2, rel=0.04)


def test_a_noisy_scan_is_levelled_only_if_it_is_tilted(load):
    scan = scanned(flat(ceiling=False))
    assert_upright(load(scan, (8, -14, 30))[1], 5e-3)
    np.testing.assert_array_equal(load(scan)[1], np.eye(3))


@pytest.mark.parametrize("pitch", [0.06, 0.4])
def test_a_pitched_ceiling_and_a_hillside_are_no_tilt(load, pitch):
    house, hill = flat(), box((-20, -20, -0.3), (30, 25, -0.2))
    house.vertices[:, 2] += pitch * house.vertices[:, 1] * (house.vertices[:, 2] > 2.5)
    hill.vertices[:, 2] += 0.1 * (hill.vertices[:, 0] - 9)
    np.testing.assert_array_equal(load(joined(house, hill))[1], np.eye(3))


def test_a_floor_that_slopes_between_plumb_walls_is_no_tilt(load):
    ramp = flat()
    ramp.vertices[:, 2] += 0.07 * ramp.vertices[:, 0]
    np.testing.assert_array_equal(load(ramp)[1], np.eye(3))


def test_a_named_axis_is_levelled_and_a_vector_is_taken_as_it_is(load):
    assert_upright(load(flat(), (10, 0, 0), up="z")[1], 1e-4)
    scene, _ = load(flat(), (10, 0, 0), up=[0, 0, 2])
    np.testing.assert_array_equal(scene.world_from_file, np.eye(4))
    scene, world_from_mesh = load(flat(), (30, 0, 0), up=np.array((0, -1, 3**0.5)))
    np.testing.assert_allclose(world_from_mesh, np.eye(3), atol=1e-9)
    expected = Rotation.from_euler("x", -30, degrees=True).as_matrix()
    np.testing.assert_allclose(levelling_of(scene.world_from_file), expected, atol=1e-9)


def test_a_vector_is_an_option_like_any_other():
    config = WorldConfig(**parse_settings(["up=[0,0.2,1]"]))
    assert config.up == (0, 0.2, 1)
    assert {config} == {WorldConfig.from_json(config.to_json())}


@pytest.mark.parametrize("up", ["w", [0, 0, 0], [0, 1], [0, 1, np.nan], 1])
def test_a_bad_up_is_named(room_path, up):
    with pytest.raises(activeloc.ActiveLocError, match=r"Option up cannot be.*or a vector"):
        activeloc.load_scene(room_path, up=up)


@pytest.mark.parametrize(("height", "unit"), [(6, 1), (9, 1), (13, 1), (9, 0.01), (7, INCH)])
def test_a_hall_keeps_its_height(load, height, unit):
    assert_upright(load(hall(height), Y_UP, unit, "glb")[1])


@pytest.mark.parametrize("storeys", [2, 3, 5])
def test_a_tall_house_in_inches_is_not_in_centimetres(load, storeys):
    assert_upright(load(joined(*(raised(flat(), 2.8 * k) for k in range(storeys))), unit=INCH)[1])


def test_stairs_to_a_cellar_and_signs_under_the_ceiling_do_not_turn_a_ward_over(load):
    signs = (box((x, 8, 2.3), (x + 0.1, 9, 2.9)) for x in range(1, 17))
    steps = (box((19, k / 4, -(k + 1) / 6), (20, (k + 1) / 4, -k / 6)) for k in range(18))
    scene, world_from_mesh = load(joined(shell(18, 11, 3), *signs, *steps), Y_UP, suffix="glb")
    assert_upright(world_from_mesh)
    assert floor_plan_of(scene).storeys == pytest.approx([0], abs=1e-3)


def test_a_lawn_hides_neither_unit_nor_tilt(load):
    house = joined(flat(), box((-50, -50, -2.1), (50, 50, -0.1)))
    assert_upright(load(house, (-80, 0, 0), INCH)[1], 1e-4)


@pytest.mark.parametrize(
    ("mesh", "unit", "message"),
    [
        (flat(), 0.07, "units high.*Give scale="),
        (box((0, 0, 0), (20, 16, 9)), 1, "may be.*(metres.*feet|feet.*metres).*Give scale="),
    ],
)
def test_an_unknown_or_ambiguous_unit_is_asked_for(load, mesh, unit, message):
    with pytest.raises(activeloc.ActiveLocError, match=message):
        load(mesh, unit=unit)
    assert_upright(load(mesh, unit=unit, scale=unit)[1])


@pytest.mark.parametrize(
    "strays",
    [
        [box((1, 1, 3e5), (1.2, 1.3, 3e5 + 0.1))],
        [box((x, -x, 0), (x + 1, 1 - x, 1)) for x in (60, 120, 180, -9e3)],
        [trimesh.Trimesh([(500, 0, 0), (500, 90, 0), (500, 0, 90)], [(0, 1, 2)])],
        [trimesh.Trimesh([(1, 1, 0), (1, 1.1, 0), (2e4, 0, 1e4)], [(0, 1, 2)])],
    ],
    ids=["book", "trail", "backdrop", "spike"],
)
def test_stray_triangles_are_left_out(load, strays):
    scene, clean = load(joined(flat(), *strays), unit=0.01)[0], load(flat(), unit=0.01)[0]
    np.testing.assert_array_equal(scene.vertices[scene.faces], clean.vertices[clean.faces])
    assert scene.left_out[0].startswith(f"{sum(len(each.faces) for each in strays)} of")


def test_a_stray_part_is_named_and_a_shed_is_kept(tmp_path):
    book, shed = box((0, 0, 900), (0.2, 0.3, 900.1)), box((18, 0, 0), (19, 1, 2))
    trimesh.Scene({"flat": flat(), "book": book, "shed": shed}).export(tmp_path / "flat.glb")
    scene = activeloc.load_scene(tmp_path / "flat.glb")
    (line,) = scene.left_out
    assert "book" in line and "899 m" in line
    assert scene.vertices.max(axis=0) == pytest.approx((19, 5.1, 2.7))


@pytest.mark.parametrize(
    ("name", "area_m2"),
    [
        ("hospital/hospital.glb", 1062),
        ("warehouse/warehouse.glb", 185),
        ("phone_scan/room.glb", 2.1),
    ],
)
def test_real_buildings_need_no_hint(data, name, area_m2):
    scene = activeloc.load_scene(data / "scenes" / name)
    np.testing.assert_array_equal(scene.world_from_file[2], (0, 1, 0, 0))
    assert floor_plan_of(scene).area_m2 == pytest.approx(area_m2, rel=0.02)


@pytest.mark.parametrize(
    "name", ["small_house/small_house.glb", "office_scan/WACRO8.obj", "staircase/model.gltf"]
)
@pytest.mark.slow
def test_real_scenes_are_found_upright_either_way(data, tmp_path, name):
    scene = activeloc.load_scene(data / "scenes" / name)
    np.testing.assert_array_equal(scene.world_from_file[2], (0, 1, 0, 0))
    trimesh.Trimesh(scene.vertices, scene.faces, process=False).export(tmp_path / "z_up.glb")
    np.testing.assert_array_equal(
        activeloc.load_scene(tmp_path / "z_up.glb").world_from_file, np.eye(4)
    )
