import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import activeloc
from activeloc.scenes.generated.home import generate_layout
from activeloc.scenes.generated.layout import Layout
from activeloc.scenes.loading import floor_plan_of
from tests.scenes.buildings import flat, gable, hall, joined, raised, scene_of, shell
from tests.support import box


@given(st.floats(2, 7), st.floats(2, 7), st.floats(-5, 5), st.floats(0, 1.5))
def test_an_empty_room_is_free_up_to_the_agents_radius(width, depth, height, yaw):
    room = box((0, 0, height), (width, depth, height + 2.5))
    plan = floor_plan_of(
        scene_of(room.apply_transform(trimesh.transformations.rotation_matrix(yaw, (0, 0, 1))))
    )
    assert (width - 0.45) * (depth - 0.45) <= plan.area_m2 <= (width - 0.25) * (depth - 0.25)
    assert plan.storeys == pytest.approx([height], abs=1e-3)


def test_tables_block_and_rugs_and_lamps_do_not():
    table, rug, lamp = (
        box((1, 1, 0.7), (2, 2, 0.75)),
        box((3, 1, 0), (4, 2, 0.02)),
        box((1, 3, 1.8), (2, 3.5, 2)),
    )
    plan = floor_plan_of(scene_of(box((0, 0, 0), (5, 4, 2.5)), table, rug, lamp))
    assert [plan.is_free(*at) for at in ((1.5, 1.5), (3.5, 1.5), (1.5, 3.2), (-9, 99))] == [
        False,
        True,
        True,
        False,
    ]
    assert plan.ground_at(3.5, 1.5) == pytest.approx(0.02, abs=1e-4)
    assert not plan.is_clear((0.5, 1.5), (2.5, 1.5)) and plan.is_clear((0.5, 0.5), (4.5, 0.5))


def test_a_sloping_floor_with_holes_and_no_ceiling():
    room = box((0, 0, 0), (5, 4, 2.5)).subdivide_to_size(0.2)
    centres = room.triangles_center
    room.update_faces(
        (centres[:, 2] < 2.49) & (np.linalg.norm(centres - (2.5, 2, 0), axis=1) > 0.4)
    )
    room.vertices[:, 2] += 0.04 * room.vertices[:, 0] + np.random.default_rng(0).normal(
        0, 0.005, len(room.vertices)
    )
    plan = floor_plan_of(scene_of(room))
    assert plan.area_m2 > 15.5 and plan.is_free(2.5, 2)
    assert plan.ground_at(4.5, 1) - plan.ground_at(0.5, 1) == pytest.approx(0.16, abs=0.02)


def test_storeys():
    house = scene_of(box((0, 0, 0), (4, 4, 2.6)), box((0, 0, 2.9), (6, 4, 5.5)))
    assert floor_plan_of(house).storeys == pytest.approx((0, 2.9), abs=1e-3)
    assert [floor_plan_of(house, floor).storey for floor in (None, 0, 1)] == [1, 0, 1]
    with pytest.raises(activeloc.ActiveLocError, match="no floor 2"):
        floor_plan_of(house, 2)


def test_no_floor_and_too_much_floor():
    with pytest.raises(activeloc.ActiveLocError, match="has no floor"):
        floor_plan_of(scene_of(trimesh.Trimesh([(0, 0, 0), (3, 0, 0), (0, 0, 3)], [(0, 1, 2)])))
    with pytest.raises(activeloc.ActiveLocError, match="past the limit"):
        floor_plan_of(scene_of(box((0, 0, 0), (900, 900, 3))))


@pytest.mark.parametrize(
    "number", [100, 101, *(pytest.param(each, marks=pytest.mark.slow) for each in range(102, 106))]
)
def test_every_room_of_a_home_can_be_reached(number):
    layout, plan = generate_layout(number), floor_plan_of(activeloc.load_scene(f"home:{number}"))
    assert (
        2 <= sum(kind != "hall" for kind in layout.rooms) <= 6 and ndimage.label(plan.free)[1] == 1
    )
    free = plan.centres(np.argwhere(plan.free))
    for room in range(len(layout.rooms)):
        floor = next(solid for solid in layout.solids if solid.room == room)
        assert (np.abs(free - floor.centre[:2]) < min(floor.size[:2]) / 2).all(axis=1).any()
    assert Layout.from_json(layout.to_json()) == layout == generate_layout(number)


def assert_is_in_the_flat(plan):
    free = plan.centres(np.argwhere(plan.free))
    assert (free > -0.3).all() and (free < (9, 5)).all()
    assert plan.storeys[plan.storey] == pytest.approx(0, abs=1e-3)
    assert plan.area_m2 == pytest.approx(floor_plan_of(scene_of(flat())).area_m2, abs=0.6)


@pytest.mark.parametrize("ceiling", [True, False])
@pytest.mark.parametrize(
    ("door", "lawn_m", "soil_m", "fence"),
    [
        (False, -0.06, 0.1, False),
        (True, -0.02, 0.1, False),
        (True, -0.02, 0.1, True),
        (True, -0.6, 0.1, True),
        (False, -0.1, 2.5, False),
    ],
)
def test_a_house_on_a_lawn_is_walked_indoors(ceiling, door, lawn_m, soil_m, fence):
    grounds = [box((-8, -8, lawn_m - soil_m), (17, 13, lawn_m))]
    if fence:
        grounds.append(shell(24, 20, 1.7, ceiling=False).apply_translation((-7.5, -7.5, lawn_m)))
    roof = [gable(2.7)] * ceiling
    assert_is_in_the_flat(floor_plan_of(scene_of(flat(ceiling, door), *grounds, *roof)))


@pytest.mark.parametrize("height", [0.1, 0.3, 1.8])
def test_no_agent_is_put_on_the_roof(home, height):
    plan, usual = floor_plan_of(home, camera_height_m=height), floor_plan_of(home)
    assert plan.storeys == usual.storeys == pytest.approx([0], abs=1e-3)
    assert (plan.area_m2 > usual.area_m2) == (height < 1)
    assert plan.area_m2 == pytest.approx(usual.area_m2, rel=0.4)


def test_an_agent_taller_than_the_rooms_is_refused():
    house = scene_of(flat(door=True), box((-8, -8, -0.1), (17, 13, -0.02)))
    with pytest.raises(activeloc.ActiveLocError, match="Lower camera_height_m"):
        floor_plan_of(house, camera_height_m=2.7)


def test_only_a_low_agent_fits_a_crawl_space():
    space = scene_of(shell(5, 4, 0.8))
    assert floor_plan_of(space, camera_height_m=0.2).storeys == pytest.approx([0], abs=1e-3)
    with pytest.raises(activeloc.ActiveLocError, match="has no floor"):
        floor_plan_of(space)


@pytest.mark.parametrize(
    "top",
    [raised(shell(9, 5, 1.2, ceiling=False), 2.8), gable(2.7), box((1, 1, 2.7), (2, 2, 4.5))],
    ids=["parapet", "attic", "chimney"],
)
def test_what_lies_over_the_ceiling_is_not_chosen(top):
    assert_is_in_the_flat(floor_plan_of(scene_of(flat(), top)))


def test_the_tops_of_racks_are_no_storey():
    assert floor_plan_of(scene_of(hall(9))).storeys == pytest.approx([0], abs=1e-3)


def test_a_bare_floor_and_low_walls_serve_where_there_is_nothing_else():
    lawn = box((-8, -8, -0.1), (17, 13, -0.02))
    assert floor_plan_of(scene_of(lawn)).area_m2 == pytest.approx(24.7 * 20.7, rel=0.01)
    model = joined(shell(9, 5, 1.3, ceiling=False), lawn)
    assert floor_plan_of(scene_of(model)).area_m2 == pytest.approx(8.7 * 4.7, rel=0.04)


def test_a_bed_that_is_larger_than_the_floor_beside_it_is_no_floor():
    plan = floor_plan_of(scene_of(shell(3.4, 2.4, 2.5), box((0, 0, 0), (2.2, 2.4, 0.55))))
    assert plan.storeys == pytest.approx([0], abs=1e-3) and plan.is_free(2.8, 1.2)


@pytest.mark.parametrize("lawn_m", [-0.06, -0.6])
def test_a_house_with_no_ceiling_is_found_on_a_wide_block_of_soil(lawn_m):
    soil = box((-25, -25, lawn_m - 2.5), (30, 30, lawn_m))
    assert_is_in_the_flat(floor_plan_of(scene_of(flat(ceiling=False), soil)))


@pytest.mark.parametrize("jitter_m", [-3e-4, 3e-4])
def test_the_agent_cannot_drive_on_to_a_low_bed(tmp_path, jitter_m):
    """Rounding, as in a compressed file, decides which cells the bed's sides are in."""
    bed = box((1, 1, 0), (2.5 + jitter_m, 3 + jitter_m, 0.35))
    trimesh.Scene([box((0, 0, 0), (5, 4, 2.5)), bed.apply_translation((0.025, 0.026, 0))]).export(
        tmp_path / "a.ply"
    )
    plan = floor_plan_of(activeloc.load_scene(tmp_path / "a.ply", up="z", scale=1))
    assert plan.ground[plan.free].max() < 0.01 and 11 < plan.area_m2 < 13.5
