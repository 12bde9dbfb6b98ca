import collections
import itertools
import pickle
import re

import gymnasium as gym
import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial import KDTree

import activeloc
from activeloc.audio.config import EchoConfig
from activeloc.audio.materials import assign_materials
from activeloc.scenes.generated import home
from activeloc.scenes.generated.families import is_generated, layout_of
from activeloc.scenes.generated.layout import Layout
from activeloc.scenes.generated.meshing import mesh_of
from activeloc.sim.config import WorldConfig
from activeloc.sim.walk import mapping_poses
from activeloc.sim.world import World

BUILDINGS = ["building:6", "building:13", "building:11"]  # A small office, hotel and ward.
BUILDING_CASES = [
    BUILDINGS[0],
    *(pytest.param(each, marks=pytest.mark.slow) for each in BUILDINGS[1:]),
]
LOUNGES = ["lounge:100", "lounge:101", "lounge:102"]
WALL_M = 0.12


def bounds(solid):
    half = np.array(solid.size[:2] if solid.yaw_deg % 180 == 0 else solid.size[1::-1]) / 2
    return np.array([solid.centre[:2] - half, solid.centre[:2] + half])


def floors(layout):
    """(rooms, 2, 2): the corners of each floor, between its walls."""
    slabs = {solid.room: solid for solid in layout.solids if solid.centre[2] < 0}
    inset = np.array([[WALL_M / 2], [-WALL_M / 2]])
    return np.array([bounds(slabs[room]) + inset for room in range(len(layout.rooms))])


def areas(layout):
    return np.diff(floors(layout), axis=1)[:, 0].prod(axis=1)


def inside(points, floor):
    return ((points > floor[0]) & (points < floor[1])).all(axis=1)


def rooms_overlap(layout):
    return any(
        (np.minimum(a[1], b[1]) - np.maximum(a[0], b[0]) > 1e-3 - WALL_M).all()
        for a, b in itertools.combinations(floors(layout), 2)
    )


def test_names():
    assert all(map(is_generated, ["home:0", "lounge:3", "building:12", "lounge:x"]))
    assert not any(map(is_generated, ["lounge", "lounge.glb", "C:/lounge:3", "flat:3", ""]))
    assert activeloc.load_scene("lounge:0100").name == "lounge:100"


@pytest.mark.parametrize("family", ["home", "lounge", "building"])
@pytest.mark.parametrize("number", ["", "-1", "1.5", "x", " 3", "3:4", "٣", "9" * 5000])
def test_a_bad_number_is_refused(family, number):
    with pytest.raises(activeloc.ActiveLocError, match=f"named like '{family}:3'"):
        activeloc.load_scene(f"{family}:{number}")


@pytest.mark.parametrize("name", ["office:3", "Lounge:3", "lounge3", "building"])
def test_an_unknown_family_is_told_the_known_ones(name):
    with pytest.raises(activeloc.ActiveLocError, match="'lounge:N' or 'building:N'"):
        activeloc.load_scene(name)


@pytest.mark.parametrize("name", ["lounge:100", "building:11"])
def test_a_layout_is_repeatable_and_can_be_stored(name):
    layout = layout_of(name)
    assert Layout.from_json(layout.to_json()) == layout == layout_of(name)


@pytest.mark.parametrize("number", [1000, 1019])
def test_the_generator_gives_the_stored_homes_and_knows_their_things(number):
    made, stored = home.generate_layout(number), layout_of(f"home:{number}")
    assert made == stored and ("bed", True) in made.things


def test_a_lounge_is_one_open_room_with_annexes():
    annexes = set()
    for number in [*range(100, 140), 254]:  # In 254's first draft, two annexes overlap.
        layout = layout_of(f"lounge:{number}")
        assert 35.9 < areas(layout)[0] < 44.1 and not rooms_overlap(layout)
        kinds = {layout.things[s.thing].kind for s in layout.solids if s.room == 0 and s.thing}
        assert {"sofa", "coffee table", "dining table", "chair"} <= kinds and layout.rooms[1:]
        annexes.update(layout.rooms[1:])
    assert annexes == {"corridor", "balcony", "alcove"}


@pytest.mark.parametrize("number", range(100, 109))
def test_a_building_has_rows_of_equal_rooms(number):
    layout = layout_of(f"building:{number}")
    assert 300 <= areas(layout).sum() <= 1500 and not rooms_overlap(layout)
    sizes = collections.Counter(zip(layout.rooms, areas(layout).round(1), strict=True))
    (kind, _), count = sizes.most_common(1)[0]
    assert kind == ("office", "guest room", "patient room")[number % 3] and count >= 4


@pytest.mark.parametrize("name", [*LOUNGES, *BUILDING_CASES])
def test_every_room_is_reached_closed_and_has_materials(name):
    world = World(name, WorldConfig())
    free = world.plan.centres(np.argwhere(world.plan.free))
    for floor in floors(layout_of(name)):
        assert inside(free, floor).sum() * 0.05**2 > 0.1 * np.prod(floor[1] - floor[0])
    renderer = activeloc.make_renderer(world.scene, activeloc.Camera.centred(64, 48, 0.5))
    assert all(renderer.render(pose)[1].all() for pose in world.mapping_poses[::7])
    assert assign_materials(world.scene, EchoConfig()).default_share(world.scene) == 0


@pytest.mark.parametrize("name", BUILDING_CASES)
def test_a_buildings_walk_covers_the_corridors_and_a_third_of_the_rooms(name):
    world, layout = World(name, WorldConfig()), layout_of(name)
    plan, stops = world.plan, world.mapping_poses[::6, :2, 3]
    assert plan.free[plan.cells(stops)].all()
    is_corridor = np.array(layout.rooms) == "corridor"
    visited = [inside(stops, floor).any() for floor in floors(layout)[~is_corridor]]
    assert sum(visited) == round(len(visited) / 3)
    free = plan.centres(np.argwhere(plan.free))
    in_corridors = np.any([inside(free, floor) for floor in floors(layout)[is_corridor]], axis=0)
    assert KDTree(stops).query(free[in_corridors])[0].max() < 1.8
    # A loop encloses something far larger than any furniture: a block of rooms.
    blocks = np.bincount(ndimage.label(~plan.free, np.ones((3, 3)))[0].ravel())[2:]
    assert blocks.max() * 0.05**2 > 8


def test_the_route_goes_with_the_scene_and_gives_way_to_the_options():
    scene = activeloc.load_scene("building:11")
    by_name, copied = World("building:11", WorldConfig()), pickle.loads(pickle.dumps(scene))
    assert copied.route == scene.route
    np.testing.assert_array_equal(World(copied, WorldConfig()).mapping_poses, by_name.mapping_poses)
    full = World(scene, WorldConfig(mapping={"coverage": "full"}))
    np.testing.assert_array_equal(full.mapping_poses, mapping_poses(full.plan, full.config))


def test_a_robot_too_wide_for_the_doors_still_maps_the_corridors():
    world = World("building:11", WorldConfig(motion={"radius_m": 0.6}))
    stops = world.mapping_poses[:, :2, 3]
    assert world.plan.free[world.plan.cells(stops)].all() and np.ptp(stops, axis=0).max() > 10


@pytest.mark.parametrize("name", ["lounge:100", "building:11"])
def test_each_thing_has_parts_of_its_own(name):
    layout, vertices = layout_of(name), collections.defaultdict(list)
    for part in activeloc.load_scene(name).parts():
        if match := re.fullmatch(r"(movable|fitted) / (.+) (\d+) / \w+", part.name):
            assert layout.things[int(match[3])] == (match[2], match[1] == "movable")
            vertices[int(match[3])].append(part.vertices[:, :2])
    assert sorted(vertices) == list(range(len(layout.things))) and len(vertices) > 15
    for thing, pieces in vertices.items():
        corners = np.concatenate([bounds(solid) for solid in layout.solids if solid.thing == thing])
        points = np.concatenate(pieces)
        np.testing.assert_allclose(points.min(axis=0), corners.min(axis=0), atol=1e-3)
        np.testing.assert_allclose(points.max(axis=0), corners.max(axis=0), atol=1e-3)


def test_a_home_taken_apart_by_thing_has_the_same_triangles():
    def triangles(parts):
        rows = np.concatenate([np.c_[p.vertices, p.colors][p.faces].reshape(-1, 18) for p in parts])
        return rows[np.lexsort(rows.T)]

    layout = layout_of("home:100")
    apart = mesh_of(layout, by_thing=True)[0]
    assert any(part.name.startswith("movable / sofa") for part in apart)
    np.testing.assert_array_equal(triangles(apart), triangles(mesh_of(layout)[0]))


@pytest.mark.slow
def test_a_lounges_hard_starts_see_mapped_surfaces_and_are_still_hard():
    options = {"starts": "hard", "observations": ("depth",), "start_draws": 1}
    env, mapped, right = gym.make("ActiveLoc-v0", scene="lounge:7", **options).unwrapped, [], []
    for seed in range(200):
        observation, info = env.reset(seed=seed)
        depth = observation["depth"].squeeze()
        expected = env.prior_map.model.render(info["true_pose"], env.config.camera)[1]
        mapped.append((abs(expected - depth) < 0.05)[depth > 0].sum() / max((depth > 0).sum(), 1))
        right.append(info["is_success"])  # What `no-movement` answers with.
    assert np.median(mapped) >= 0.6 and np.mean(right) < 0.2
