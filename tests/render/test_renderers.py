import gc
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import activeloc
from activeloc.benchmark.play import play_episode
from activeloc.envs.env import ActiveLocEnv
from activeloc.geometry.raycast import MISS, cast_rays
from activeloc.render.noise import NoiseConfig, degrade
from activeloc.scenes.scene import MeshPart, Scene
from benchmarks.common import random_poses

CAMERA = activeloc.Camera(161, 119, 115.0, 122.0, 83.2, 55.6)


@pytest.fixture(params=["builtin", "pyrender", "habitat"])
def backend(request):
    if request.param != "builtin":
        pytest.importorskip({"habitat": "habitat_sim"}.get(request.param, request.param))
    return request.param


@pytest.fixture(params=["home", "small_house"])
def scene(request, home):
    if request.param == "home":
        return home
    return activeloc.load_scene(
        request.getfixturevalue("data") / "scenes/small_house/small_house.glb"
    )


def rays(camera, pose):
    return camera.unproject(np.ones((camera.height, camera.width))).reshape(-1, 3) @ pose[:3, :3].T


def wall(image, repeats=1):
    """A square at x = 2, from -1 to 1, upright as seen from the origin."""
    vertices = np.array([(2, 1, -1), (2, -1, -1), (2, -1, 1), (2, 1, 1)], float)
    uv = repeats * np.array([(0, 0), (1, 0), (1, 1), (0, 1)], float)
    return Scene.from_parts(
        "wall",
        [
            MeshPart(
                "",
                vertices,
                np.array([(0, 1, 2), (0, 2, 3)]),
                np.full((4, 3), 255, np.uint8),
                uv,
                image,
            )
        ],
    )


def test_depth_matches_embree(scene):
    open3d = pytest.importorskip("open3d")
    caster = open3d.t.geometry.RaycastingScene()
    caster.add_triangles(
        open3d.core.Tensor(scene.vertices.copy()), open3d.core.Tensor(scene.faces.astype(np.uint32))
    )
    for pose in random_poses(scene, 10):
        bundle = np.hstack(np.broadcast_arrays(pose[:3, 3], rays(CAMERA, pose))).astype(np.float32)
        expected = np.nan_to_num(
            caster.cast_rays(open3d.core.Tensor(bundle))["t_hit"].numpy(), posinf=0
        )
        assert (
            np.mean(
                abs(activeloc.make_renderer(scene, CAMERA).render(pose)[1].ravel() - expected)
                < 1e-3
            )
            > 0.999
        )


@given(st.integers(0, 10**6), st.sampled_from([0.02, 0.3, 5.0]))
def test_any_triangles_from_any_pose_match_rays(seed, size):
    rng = np.random.default_rng(seed)
    corners = (rng.normal(0, 1.5, (600, 1, 3)) + rng.normal(0, size, (600, 3, 3))).reshape(-1, 3)
    soup = Scene.from_parts(
        "soup",
        [MeshPart("", corners, np.arange(1800).reshape(-1, 3), np.zeros((1800, 3), np.uint8))],
    )
    pose = np.eye(4)
    pose[:3, :3] = Rotation.random(None, seed).as_matrix()
    distances, faces = cast_rays(soup.bvh, np.zeros(3), rays(CAMERA, pose), 1e3)
    depth = activeloc.make_renderer(soup, CAMERA).render(pose)[1].ravel()
    assert np.mean(abs(depth - np.where(faces == MISS, 0, distances)) < 2e-3) > 0.998


@pytest.mark.parametrize("backend", ["pyrender", "habitat"], indirect=True)
def test_back_ends_agree(scene, backend):
    ours, theirs = (activeloc.make_renderer(scene, CAMERA, name) for name in ("builtin", backend))
    for pose in random_poses(scene, 6):
        (rgb, depth), (their_rgb, their_depth) = ours.render(pose), theirs.render(pose)
        assert np.mean(abs(depth - their_depth) < 5e-3) > 0.99
        assert abs(rgb - their_rgb.astype(int)).mean() < 1.5


def test_conventions(backend):
    image = np.zeros((64, 64, 3), np.uint8)
    image[:32, :32, 0] = image[32:, 32:, 2] = 255
    renderer = activeloc.make_renderer(
        wall(image), activeloc.Camera(80, 60, 40, 40, 39.5, 29.5), backend
    )
    rgb, depth = renderer.render(activeloc.level_pose(0, 0, 0, 0))
    assert (rgb.dtype, rgb.shape, depth.dtype, depth.shape) == (
        np.uint8,
        (60, 80, 3),
        np.float32,
        (60, 80),
    )
    assert [tuple(rgb[at]) for at in ((20, 30), (40, 50), (0, 0))] == [
        (255, 0, 0),
        (0, 0, 255),
        (0, 0, 0),
    ]
    np.testing.assert_allclose(depth, np.pad(np.full((40, 40), 2), ((10, 10), (20, 20))), atol=1e-3)
    assert renderer.render(activeloc.level_pose(4, 0, 0, np.pi))[1].any(), (
        "triangles have two sides"
    )
    assert depth[30, 40] == pytest.approx(2, abs=1e-3), "results are not overwritten"
    with pytest.raises(activeloc.ActiveLocError):
        renderer.render(np.full((4, 4), np.nan))


def test_far_textures_do_not_alias():
    chequers = (
        (np.indices((64, 64)).sum(axis=0) % 2 * 255).astype(np.uint8)[..., None].repeat(3, axis=2)
    )
    rgb, depth = activeloc.make_renderer(wall(chequers, 7), CAMERA).render(
        activeloc.level_pose(0, 0, 0, 0.3)
    )
    assert abs(rgb[depth > 0] - 127.5).max() <= 2


def test_noise_has_the_stated_sizes():
    rgb, depth = np.full((301, 401, 3), 100, np.uint8), np.full((301, 401), 3, np.float32)
    depth[0, :3] = 0, 0.1, 6
    degrade(rgb, depth, NoiseConfig(), (0.2, 5.0), 0.5, seed=7)
    assert not depth[0, :3].any() and depth[-1, -1] != 3
    assert depth[1:].std() == pytest.approx(0.0012 + 0.0019 * 2.6**2, rel=0.02)
    assert rgb.mean() == pytest.approx(50, abs=0.05) and rgb.std() == pytest.approx(2, rel=0.03)


@pytest.mark.parametrize("backend", ["pyrender", "habitat"], indirect=True)
def test_whole_episodes_run(room_path, backend):
    agent = activeloc.make_agent("planner")
    env = ActiveLocEnv(room_path, renderer=backend, starts="hard", observations=agent.observations)
    outcomes = [play_episode(env, agent, seed) for seed in range(4)]
    assert all(each.stopped and each.success for each in outcomes)
    assert sum(each.steps for each in outcomes) > 0


def test_a_renderer_outlives_the_others(room_path):
    pytest.importorskip("pyrender")
    camera, pose = activeloc.Camera.centred(32, 24), activeloc.level_pose(2, 1.7, 1, 0)
    kept = activeloc.make_renderer(room_path, camera, "pyrender")
    expected = kept.render(pose)
    for _ in range(3):
        activeloc.make_renderer(room_path, camera, "pyrender").render(pose)
        gc.collect()
        np.testing.assert_equal(kept.render(pose), expected)


def test_threads_that_race_for_the_first_frame_share_one_context(room_path):
    pytest.importorskip("pyrender")
    program = (
        "import sys, activeloc, concurrent.futures as futures, numpy as np\n"
        "scene, camera = activeloc.load_scene(sys.argv[1]), activeloc.Camera.centred(32, 24)\n"
        "make = lambda _: activeloc.make_renderer(scene, camera, 'pyrender')\n"
        "renderers = list(futures.ThreadPoolExecutor(4).map(make, range(4)))\n"
        "assert all(each.render(activeloc.level_pose(2, 2, 1, 0))[1].all() for each in renderers)"
    )
    assert subprocess.run([sys.executable, "-c", program, room_path], check=False).returncode == 0


def test_pytorch_still_trains_after_opengl_has_drawn(room_path):
    pytest.importorskip("pyrender")
    pytest.importorskip("torch")
    program = (
        "import sys, activeloc, torch\n"
        "activeloc.make_renderer(sys.argv[1], activeloc.Camera.centred(32, 24), 'pyrender')\n"
        "torch.optim.Adam([torch.zeros(1, requires_grad=True)]).step()"
    )
    assert subprocess.run([sys.executable, "-c", program, room_path], check=False).returncode == 0
