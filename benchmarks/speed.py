"""Prints the tables of docs/speed.md.

Usage: python -m benchmarks.speed [peers] [avx2] [sequential] [scan] [vector] [scaling] [memory]
"""

import dataclasses
import importlib.util
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import trimesh

import activeloc
from activeloc.scenes.generated.home import generate_layout
from activeloc.scenes.generated.meshing import mesh_of
from activeloc.scenes.scene import MeshPart, Scene, area_vectors
from benchmarks import peers
from benchmarks.common import (
    data_path,
    milliseconds,
    on_cores,
    print_machine,
    print_table,
    random_poses,
    resident_mb,
)
from tests.support import write_quad_ply

RESOLUTIONS = ((160, 120), (640, 480))
NO_ECHO = tuple(name for name in activeloc.EnvConfig().observations if name != "echo")
HOME = "home:77"
AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi,+bmi2,+lzcnt,+popcnt,+f16c,+movbe",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


def step_milliseconds(scene, steps=1000, **options):
    """Random actions from random starts, to the stop or for 20 steps. Resets are not timed."""
    env = gym.make("ActiveLoc-v0", scene=scene, max_steps=20, **options)
    env.reset(seed=0)
    has_ended, times = False, []
    with on_cores(1):
        for action in np.random.default_rng(0).integers(3, size=steps + 100):
            if has_ended:
                env.reset()
            start = time.perf_counter()
            has_ended = any(env.step(action)[2:4])
            times.append(time.perf_counter() - start)
    return 1000 * np.mean(times[100:])


def versus(ours, theirs):
    return f"{ours:.2f} / {theirs:.1f} = **{theirs / ours:.1f}×**"


def against_peers():
    house, office = (
        activeloc.load_scene(data_path(name)) for name in ("small_house", "office_scan")
    )
    poses, rows = random_poses(house, 40), {}
    for resolution in RESOLUTIONS:
        camera = activeloc.Camera.centred(*resolution)
        step = step_milliseconds(house, resolution=resolution, observations=NO_ECHO)
        icp_step = step_milliseconds(
            house, 500, resolution=resolution, observations=NO_ECHO, stop="icp"
        )
        home_step = step_milliseconds(HOME, resolution=resolution)
        with on_cores(1):
            frame = milliseconds(activeloc.make_renderer(house, camera).render, poses)
            embree = milliseconds(peers.embree_depth(house, camera), poses)
            reference = peers.ReferenceStep(house, camera)
            pyrender = milliseconds(reference.renderer.render, poses)
            reference_step = milliseconds(reference, poses, rounds=1)
            reference.renderer.context.delete()
            habitat = "not installed"
            if importlib.util.find_spec("habitat_sim"):
                renderer = activeloc.make_renderer(house, camera, "habitat")
                habitat = versus(frame, milliseconds(renderer.render, poses))
        for label, cell in {
            ("Textured RGB-D frame, `small_house`", "pyrender"): versus(frame, pyrender),
            ("The same", "habitat-sim"): habitat,
            ("The same", "Embree, depth only"): versus(frame, embree),
            ("Step without echo, `small_house`", "reference step"): versus(step, reference_step),
            ('The same, with `stop="icp"`', "reference step"): versus(icp_step, reference_step),
            (f"Default step, `{HOME}`", "reference step"): versus(home_step, reference_step),
        }.items():
            rows.setdefault(label, []).append(cell)
    places = random_poses(office, 40)
    with on_cores(1):
        ears = activeloc.make_echo_sensor(office)
        echo = versus(
            milliseconds(lambda pose: ears.record(pose, seed=1), places),
            peers.soundspaces_milliseconds(office, places),
        )
    rows["Echo at a new place, `office_scan`", "SoundSpaces, quick"] = [echo, ""]
    print_table(
        ("Work", "Peer", "160×120", "640×480"), [(*label, *cells) for label, cells in rows.items()]
    )


def with_avx2():
    """The same table, with kernels compiled as for a laptop."""
    command = [sys.executable, "-m", "benchmarks.speed", "peers"]
    subprocess.check_call(command, env=os.environ | AVX2, cwd=Path(__file__).parents[1])


def sequential_cost():
    rows = []
    for label, options in (("Default", {}), ("Without echo", {"observations": NO_ECHO})):
        forest, sequential = (
            step_milliseconds(HOME, 600, localizer=name, **options)
            for name in ("forest", "sequential")
        )
        rows.append(
            (label, f"{forest:.2f}", f"{sequential:.2f}", f"**{sequential / forest:.2f}×**")
        )
    print_table((f"A step on `{HOME}`, ms", "`forest`", "`sequential`", "Ratio"), rows)


def large_scan():
    """A home as a Replica-style PLY of 4 million triangles, from an empty cache to a first step."""
    scene = activeloc.load_scene(HOME)
    with tempfile.TemporaryDirectory() as folder:
        triangles = write_scan(scene, Path(folder, "mesh.ply"), 4_000_000)
        script = (
            "import gymnasium, sys;"
            "env = gymnasium.make('activeloc:ActiveLoc-v0', scene=sys.argv[1]);"
            "env.reset(seed=0); env.step(0);"
            "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
        )
        start, environment = time.perf_counter(), os.environ | {"ACTIVELOC_CACHE": folder}
        peak_kb = int(
            subprocess.check_output([sys.executable, "-c", script, folder], env=environment)
        )
        seconds = time.perf_counter() - start
        print(f"\n{triangles:,} triangles: {seconds:.0f} s, {peak_kb / 1e6:.2f} GB.")


def write_scan(scene, path, least_triangles):
    """Cuts each triangle into three quads, and those into grids of like size."""
    a, b, c = scene.vertices[scene.faces].swapaxes(0, 1)
    middle, turns = (a + b + c) / 3, ((a, b, c), (b, c, a), (c, a, b))
    quads = np.vstack(
        [np.stack([p, (p + q) / 2, middle, (p + r) / 2], axis=1) for p, q, r in turns]
    )
    sizes, cell_m = np.sqrt(np.linalg.norm(area_vectors(quads[:, :3]), axis=1)), 0.05
    while (
        2 * np.square(counts := np.ceil(sizes / cell_m).astype(int).clip(1)).sum() < least_triangles
    ):
        cell_m *= 0.99
    vertices, faces = [], []
    for count in np.unique(counts):
        u, v = (each.ravel() / count for each in np.indices((count + 1, count + 1)))
        shares = np.stack([(1 - u) * (1 - v), u * (1 - v), u * v, (1 - u) * v], axis=1)
        grids = shares @ quads[counts == count]
        firsts = np.arange(len(u)).reshape(count + 1, -1)[:-1, :-1].reshape(-1, 1)
        offsets = sum(map(len, vertices)) + len(u) * np.arange(len(grids))[:, None, None]
        faces.append((offsets + firsts + (0, count + 1, count + 2, 1)).reshape(-1, 4))
        vertices.append(grids.reshape(-1, 3))
    vertices, faces = np.vstack(vertices), np.vstack(faces)
    write_quad_ply(
        path, vertices, 128 + 100 * np.sin(vertices * (5, 7, 9) + np.roll(vertices, 1, 1)), faces
    )
    return 2 * len(faces)


def vector_rates():
    """Rounds alternate between one env and many, so that both see the same machine."""

    env, rng, has_ended = gym.make("ActiveLoc-v0", scene=HOME), np.random.default_rng(0), True

    def step_or_reset(action):  # As a vector env counts its steps.
        nonlocal has_ended
        has_ended = not env.reset() if has_ended else any(env.step(action)[2:4])

    def rate(step, shape, cores):
        with on_cores(cores):
            return (
                1000
                * np.prod(shape[1:])
                / milliseconds(step, rng.integers(3, size=shape), rounds=1)
            )

    rows = []
    for label, count, options in (
        ("16", 16, {}),
        ("64", 64, {}),
        ("16, on threads", 16, {"threads": 2}),
        ("16, Gymnasium's async", 16, {"vectorization_mode": "async"}),
    ):
        many = gym.make_vec("ActiveLoc-v0", count, scene=HOME, **options)
        many.reset(seed=0)
        rounds = [
            (rate(step_or_reset, (256,), 1), rate(many.step, (512 // count, count), 2))
            for _ in range(4)
        ]
        single, several = np.mean(rounds, axis=0)
        many.close()
        rows.append((label, f"{single:.0f}", f"{several:.0f}", f"**{several / single:.2f}×**"))
    print_table(("Envs", "One env, steps/s", "On two cores, steps/s", "Ratio"), rows)
    print(f"\nSerial share of the work of 16 envs: {serial_share():.1%}.")


def serial_share():
    """What a batch takes beyond the work on its envs."""
    many, shared = gym.make_vec("ActiveLoc-v0", 16, scene=HOME, workers=1), []
    many.reset(seed=0)
    run = many._crew.run

    def timed(*arguments):
        start, results = time.perf_counter(), run(*arguments)
        shared.append(time.perf_counter() - start)
        return results

    many._crew.run = timed
    whole_ms = milliseconds(many.step, np.random.default_rng(0).integers(3, size=(20, 16)), 1)
    return 1 - 1000 * np.mean(shared[1:]) / whole_ms


def subdivided(scene):
    """Ten times the triangles: every face is cut in 4, and half of those in 4 again."""
    parts = []
    for part in scene.parts():
        uv = np.zeros((len(part.vertices), 2)) if part.uv is None else part.uv
        fields, faces = np.hstack([part.vertices, part.colors, uv]), part.faces
        fields, faces = trimesh.remesh.subdivide(fields, faces)
        fields, faces = trimesh.remesh.subdivide(fields, faces, np.arange(len(faces)) % 2 == 0)
        parts.append(
            MeshPart(
                part.name,
                fields[:, :3],
                faces,
                fields[:, 3:6].astype(np.uint8),
                fields[:, 6:],
                part.image,
            )
        )
    return Scene.from_parts("subdivided", parts)


def terrace(count):
    """Copies of one home in a row, joined by a gap cut through all their walls."""
    layout = generate_layout(77)
    xs, ys = (np.array([solid.centre[axis] for solid in layout.solids]) for axis in (0, 1))
    pitch, middle, parts = float(np.ptp(xs)) + 0.3, float(np.median(ys)), []
    for part in mesh_of(layout)[0]:
        corners = part.vertices[part.faces]
        in_gap = (np.abs(corners[..., 1].mean(axis=1) - middle) < 0.7) & (
            corners[..., 2].max(axis=1) > 0.02
        )
        part = dataclasses.replace(
            part, faces=part.faces[~in_gap | (corners[..., 2].min(axis=1) > 2.2)]
        )
        parts += [
            dataclasses.replace(part, vertices=part.vertices + (index * pitch, 0, 0))
            for index in range(count)
            if len(part.faces)
        ]
    path = trimesh.creation.box(
        bounds=[(xs.min(), middle - 0.5, -0.05), (xs.min() + count * pitch, middle + 0.5, -0.005)]
    )
    return Scene.from_parts(
        "terrace",
        [*parts, MeshPart("floor", path.vertices, path.faces, np.full((8, 3), 150, np.uint8))],
    )


def prepare_in_child(count):
    """Prints area, seconds and peak memory beyond that of the loaded program."""
    gym.make("ActiveLoc-v0", scene=data_path("office_scan"))
    idle, start = resident_mb(), time.perf_counter()
    env = gym.make("ActiveLoc-v0", scene=terrace(count) if count else HOME)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(env.unwrapped.briefing.plan.area_m2, time.perf_counter() - start, peak - idle)


def scaling():
    house = activeloc.load_scene(data_path("small_house"))
    dense = subdivided(house)
    small, large = step_milliseconds(house), step_milliseconds(dense)
    rows = [
        (
            f"Default step, {len(house.faces):,} and {len(dense.faces):,} triangles",
            f"{small:.2f} ms",
            f"{large:.2f} ms",
            f"**{large / small:.2f}×**",
        )
    ]
    results = []
    for count in (0, 1, 10):
        with tempfile.TemporaryDirectory() as cache, on_cores(2):
            command = [
                sys.executable,
                "-c",
                f"from benchmarks import speed; speed.prepare_in_child({count})",
            ]
            environment = os.environ | {
                "ACTIVELOC_CACHE": cache,
                "ACTIVELOC_TEST_DATA": str(data_path("").resolve()),
            }
            output = subprocess.check_output(
                command, env=environment, cwd=Path(__file__).parents[1]
            )
        results.append([float(word) for word in output.split()])
    for label, unit, one, ten in zip(
        ("Floor area", "Preparation, two cores", "Its peak memory"),
        ("m²", "s", "MB"),
        *results[1:],
        strict=True,
    ):
        rows.append((label, f"{one:.1f} {unit}", f"{ten:.1f} {unit}", f"**{ten / one:.1f}×**"))
    print_table(("Scaling", "Small", "Large", "Ratio"), rows)
    script = f"import gymnasium as g; g.make('activeloc:ActiveLoc-v0', scene='{HOME}').reset()"
    start_up = (
        milliseconds(lambda _: subprocess.check_call([sys.executable, "-c", script]), [None]) / 1000
    )
    print(
        f"\nPreparing {HOME}: {results[0][1]:.1f} s. "
        f"Import, make and reset with warm caches: {start_up:.2f} s."
    )


def memory():
    def run(env, steps):
        env.reset(seed=0)
        for action in np.random.default_rng(0).integers(3, size=steps):
            if any(env.step(action)[2:4]):
                env.reset()
        return env

    env = run(gym.make("ActiveLoc-v0", scene=HOME), 10_000)
    before = resident_mb()
    others = [run(gym.make("ActiveLoc-v0", scene=HOME), 50) for _ in range(20)]
    loaded = resident_mb()
    run(env, 100_000)
    print(
        f"\nOne more env: {(loaded - before) / len(others):.2f} MB. "
        f"100,000 steps: {resident_mb() - loaded:+.1f} MB."
    )


if __name__ == "__main__":
    sections = {
        "peers": against_peers,
        "avx2": with_avx2,
        "sequential": sequential_cost,
        "scan": large_scan,
        "vector": vector_rates,
        "scaling": scaling,
        "memory": memory,
    }
    print_machine()
    for section in sys.argv[1:] or sections:
        sections[section]()
