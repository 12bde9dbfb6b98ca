"""Prints the checks of docs/acoustics.md: python -m benchmarks.acoustics"""

import numpy as np
import trimesh
from scipy import io, signal

import activeloc
from activeloc.scenes.scene import MeshPart, Scene
from benchmarks.common import data_path, print_table, random_poses

RATE = 44_100
SOUND_M_S = 343.0
ROOMS = ((5.0, 4.0, 2.7), (8.3, 6.1, 3.4), (3.1, 7.7, 2.4))
DECHORATE_ROOM = (5.705, 5.965, 2.355)


def shoebox(size, ceiling=True):
    box = trimesh.creation.box(bounds=[(0, 0, 0), size])
    box.update_faces(ceiling | (box.face_normals[:, 2] < 0.5))
    return Scene.from_parts(
        "box", [MeshPart("box", box.vertices, box.faces, np.zeros((8, 3), np.uint8))]
    )


def omni_response(size, listener, speaker, **options):
    ears = activeloc.make_echo_sensor(
        shoebox(size), receiver="omni", air_absorption=False, **options
    )
    return ears.impulse_response(activeloc.level_pose(*listener, 0), speaker)[0].astype(float)


def peak_near(response, sample, reach=3):
    """The time in samples, and the height, of the band-limited peak near `sample`."""
    fine = signal.resample(response, 16 * len(response))
    first = round(16 * (sample - reach))
    best = first + fine[first : first + 32 * reach].argmax()
    return best / 16, fine[best]


def image_source_errors(size, seed):
    """(n, 2) samples and dB by which first and second reflections differ from pyroomacoustics'.

    Only arrivals 40 samples from any other are compared, since overlapping ones have no own peak.
    Both programs stop at two reflections.
    """
    import pyroomacoustics as pra

    speaker, listener = np.random.default_rng(seed).uniform(0.15, 0.85, (2, 3)) * size
    room = pra.ShoeBox(
        size, fs=RATE, materials=pra.Material(0.2), max_order=2, air_absorption=False
    )
    room.add_source(speaker).add_microphone(listener).image_source_model()
    images = room.sources[0]
    distances = np.linalg.norm(images.images.T - listener, axis=1)
    delays, gains = distances * RATE / SOUND_M_S, images.damping[0] / distances
    response = omni_response(
        size, listener, speaker, absorption=0.2, scattering=0.0, duration_s=0.1, max_reflections=2
    )
    is_alone = (np.abs(delays[:, None] - delays) < 40).sum(axis=1) == 1
    chosen = is_alone & (images.orders > 0)
    peaks = np.array([peak_near(response, delay) for delay in delays[chosen]])
    return np.column_stack(
        [peaks[:, 0] - delays[chosen], 20 * np.log10(peaks[:, 1] / gains[chosen])]
    )


def reverberation_error(size, absorption):
    """T30 over Eyring's time, less 1."""
    volume, area = np.prod(size), 2 * np.dot(size, np.roll(size, 1))
    eyring = 24 * np.log(10) * volume / (-SOUND_M_S * area * np.log(1 - absorption))
    listener, speaker = np.multiply(size, (0.3, 0.35, 0.4)), np.multiply(size, (0.7, 0.6, 0.55))
    response = omni_response(
        size, listener, speaker, absorption=absorption, scattering=1.0, duration_s=1.1 * eyring
    )
    decay = 10 * np.log10(np.cumsum(response[::-1] ** 2)[::-1] / np.sum(response**2) + 1e-30)
    fitted = np.flatnonzero((decay < -5) & (decay > -35))
    return -60 / np.polyfit(fitted / RATE, decay[fitted], 1)[0] / eyring - 1


def dechorate_errors_ms(path):
    """(5, 12): simulated less annotated arrival times, for five surfaces and twelve microphones."""
    data = io.loadmat(path)
    speaker, speed, errors = data["src"][:, 0], data["c"].item(), []
    for microphone, annotated in zip(data["mics"].T, data["T_reflct"].T, strict=True):
        response = omni_response(
            DECHORATE_ROOM,
            microphone,
            speaker,
            absorption=0.1,
            scattering=0.0,
            speed_of_sound=speed,
            max_reflections=2,
        )
        # Arrivals are the peaks that stand out; each annotation is compared with the nearest.
        metres = np.arange(len(response)) * speed / RATE
        peaks, _ = signal.find_peaks(response * metres, height=0.55)
        errors.append(
            [
                (peaks / RATE - time)[np.abs(peaks / RATE - time).argmin()]
                for time in annotated[[0, 1, 3, 4, 5]]
            ]
        )
    return 1000 * np.array(errors).T


def envelopes_db(ears, poses):
    """(poses, 2, 30): each ear's energy in 2 ms bins."""
    responses = np.array([ears.impulse_response(pose)[:, : 30 * 88] for pose in poses])
    return 10 * np.log10(np.square(responses).reshape(len(poses), 2, 30, 88).sum(axis=3) + 1e-9)


def stability_db(scene, count):
    """Mean changes of the envelope: with 100 times the rays, after 1 cm, and after 50 cm."""
    ears, poses = activeloc.make_echo_sensor(scene), random_poses(scene, count, clearance_m=0.2)
    converged = activeloc.make_echo_sensor(scene, rays=100 * ears.config.rays)
    ahead = [
        [pose + np.outer(pose[:, 2], (0, 0, 0, metres)) for pose in poses] for metres in (0.01, 0.5)
    ]
    others = envelopes_db(converged, poses), *(envelopes_db(ears, moved) for moved in ahead)
    return [float(np.abs(envelopes_db(ears, poses) - other).mean()) for other in others]


def against_soundspaces(scene, count=20):
    poses = random_poses(scene, count)
    ours, theirs = (
        envelopes_db(activeloc.make_echo_sensor(scene, backend), poses)
        for backend in ("builtin", "soundspaces")
    )
    gap = np.clip(theirs, -60, None) - np.clip(ours, -60, None)
    shapes = [
        each[..., 3:] - each[..., 3:].mean(axis=(1, 2), keepdims=True)
        for each in (ours.clip(-60), theirs.clip(-60))
    ]
    correlation = np.corrcoef(*(each.ravel() for each in shapes))[0, 1]
    return (
        gap[..., 0].mean(),
        gap[..., 3:10].mean(),
        gap[..., 10:].mean(),
        np.abs(shapes[0] - shapes[1]).mean(),
        correlation,
    )


def main():
    errors = np.abs(
        np.vstack([image_source_errors(size, seed) for size in ROOMS for seed in range(5)])
    )
    print(f"{len(errors)} arrivals; samples and dB off at worst: {errors.max(axis=0).round(2)}")
    for absorption in (0.05, 0.15, 0.3):
        shares = [reverberation_error(size, absorption) for size in ROOMS]
        print(f"T30 over Eyring at {absorption}: {min(shares):+.1%} to {max(shares):+.1%}")
    gaps = np.abs(dechorate_errors_ms(data_path("acoustics/dechorate/data_rooge.mat")))
    print(f"dEchorate, ms: {np.median(gaps):.2f}; by surface {np.median(gaps, axis=1).round(2)}")
    scenes = {
        name: activeloc.load_scene(data_path(name))
        for name in ("small_house", "office_scan", "staircase")
    }
    scenes["home:77"] = activeloc.load_scene("home:77")
    rows = [
        (f"`{name}`", *(f"{each:.2f}" for each in stability_db(scene, 40)))
        for name, scene in scenes.items()
    ]
    print_table(("Mean change, dB", "100× the rays", "1 cm on", "50 cm on"), rows)
    scenes |= {"closed box": shoebox(ROOMS[0]), "open box": shoebox(ROOMS[0], ceiling=False)}
    rows = [
        (f"`{name}`", *(f"{each:.2f}" for each in against_soundspaces(scene)))
        for name, scene in scenes.items()
    ]
    print_table(
        (
            "SoundSpaces less ours, dB",
            "Direct",
            "6–20 ms",
            "20–60 ms",
            "Shape, mean gap",
            "Shape, correlation",
        ),
        rows,
    )


if __name__ == "__main__":
    main()
