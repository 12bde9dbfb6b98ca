import json

import gymnasium as gym
import numpy as np
import pytest
from scipy.io import wavfile

import activeloc
from activeloc.audio.config import EchoConfig
from activeloc.audio.hrtf import Hrtf, kemar, read_sofa
from activeloc.audio.materials import assign_materials
from activeloc.scenes.scene import MeshPart, Scene
from tests.support import box, python

POSE = activeloc.level_pose(2, 1.6, 1, 0)


def named(*names):
    return Scene.from_parts(
        "named",
        [
            MeshPart(name, np.eye(3), np.array([[0, 1, 2]]), np.zeros((3, 3), np.uint8))
            for name in names
        ],
    )


def test_bundled_materials_match_whole_words():
    scene = named("SofaC_01", "kitchen_TILES", "bedroom", "WoodFloor")
    found = assign_materials(scene, EchoConfig())
    assert found.names == ["upholstery", "tile", "default", "wood"] and found.default_share(
        scene
    ) == pytest.approx(0.25)


def test_a_users_table_is_read_as_saved_on_windows(tmp_path):
    table = {
        "materials": [{"name": "Felt", "labels": ["felt"], "absorption": [125, 0.2, 500, 0.6]}]
    }
    (tmp_path / "table.json").write_text(json.dumps(table), "utf-8-sig")
    found = assign_materials(
        named("RedFelted", "other"), EchoConfig(materials=tmp_path / "table.json")
    )
    np.testing.assert_allclose(found.absorption[:, :4], [(0.2, 0.4, 0.6, 0.6), (0.1,) * 4])
    (tmp_path / "table.json").write_text(json.dumps(table).replace("0.6", "60"))
    with pytest.raises(activeloc.ActiveLocError, match="absorption"):
        assign_materials(named("x"), EchoConfig(materials=tmp_path / "table.json"))


def test_soundspaces_materials(data):
    config = EchoConfig(materials=data / "acoustics/soundspaces/mp3d_material_config.json")
    assert assign_materials(named("curtain", "xyz"), config).names == ["Curtain", "Default"]


def test_the_bundled_hrtf_is_the_sofa_file(data):
    pytest.importorskip("sofar")
    np.testing.assert_allclose(
        read_sofa(data / "acoustics/kemar/MIT_KEMAR_normal_pinna.sofa").responses,
        kemar().responses,
        atol=1e-3,
    )


def test_a_cartesian_sofa_file_with_delays_at_another_rate(tmp_path, room_path):
    sofar = pytest.importorskip("sofar")
    sofa = sofar.Sofa("SimpleFreeFieldHRIR")
    sofa.Data_IR, sofa.Data_SamplingRate = np.tile(np.eye(64)[20], (3, 2, 1)), 48_000
    sofa.SourcePosition, sofa.Data_Delay = (
        [(1, 0, 0), (0, 1, 0), (0, -1, 0)],
        [(12, 12), (0, 24), (24, 0)],
    )
    sofa.SourcePosition_Type, sofa.SourcePosition_Units = "cartesian", "metre"
    sofar.write_sofa(str(tmp_path / "head.sofa"), sofa)
    heard = activeloc.make_echo_sensor(room_path, hrtf=tmp_path / "head.sofa").impulse_response(
        POSE, (2, 2.2, 1)
    )
    np.testing.assert_allclose(
        heard.argmax(axis=1), 44_100 * (0.6 / 343 + np.array([-12, 12]) / 48_000), atol=1
    )
    with pytest.raises(activeloc.ActiveLocError, match="SOFA"):
        activeloc.make_echo_sensor(room_path, hrtf=room_path)


def write_head(path, azimuth_sign=1, is_kept=lambda directions: slice(None), ears=(0, 1), **fields):
    """KEMAR, or a part of it, as a SOFA file."""
    sofar, head = pytest.importorskip("sofar"), kemar()
    rows = is_kept(head.directions)
    x, y, z = head.directions[rows].T
    sofa = sofar.Sofa("SimpleFreeFieldHRIR")
    sofa.Data_IR, sofa.Data_SamplingRate = head.responses[rows][:, ears], head.sample_rate
    angles = np.degrees([azimuth_sign * np.arctan2(y, x), np.arcsin(z.clip(-1, 1))])
    sofa.SourcePosition = np.column_stack([*angles, np.ones(len(x))])
    for name, value in fields.items():
        setattr(sofa, name, value)
    sofar.write_sofa(str(path), sofa)
    return path


def levels_db(head, directions):
    """(n, 2, bands) for the nearest measured directions, from 0.7 to 11 kHz."""
    responses = head.responses[(directions @ head.directions.T).argmax(axis=1)]
    power = np.square(np.abs(np.fft.rfft(responses, 128)))[..., 2:32]
    return 10 * np.log10(power.reshape(len(directions), 2, -1, 3).sum(axis=3))


@pytest.mark.parametrize(
    "fault",
    [
        {"azimuth_sign": -1},
        {"ears": (1, 0)},
        {"ears": (1, 0), "ReceiverPosition": [(0, -0.09, 0), (0, 0.09, 0)]},
        {"is_kept": lambda directions: directions[:, 1] > -1e-6},
        {"SourcePosition": [(0, 0, 1)], "is_kept": lambda d: abs(d[:, 2]) < 1e-6, "turned": True},
    ],
)
def test_mirrored_halved_and_turned_heads_hear_as_the_whole_one(tmp_path, fault):
    whole, fault = kemar(), dict(fault)
    level = whole.directions[abs(whole.directions[:, 2]) < 1e-6]
    if fault.pop("turned", False):
        fault["ListenerView"] = level * (1, -1, 1)
    head = read_sofa(write_head(tmp_path / "head.sofa", **fault))
    clear = level[abs(level[:, 1]) > 0.5]
    gaps = levels_db(head, clear) - levels_db(whole, clear)
    assert abs(gaps - gaps.mean()).max() < 0.5


def test_a_head_measured_only_in_front_is_completed(tmp_path):
    whole = kemar()
    is_front = (whole.directions[:, 0] > -1e-6) & (abs(whole.directions[:, 2]) < 1e-6)
    head = read_sofa(write_head(tmp_path / "head.sofa", is_kept=lambda _: is_front))
    behind = whole.directions[whole.directions[:, 0] < -0.6]
    front = Hrtf(whole.directions[is_front], whole.responses[is_front], 44_100, whole.lead)
    filled, unfilled = (
        levels_db(each, behind) - levels_db(whole, behind) for each in (head, front)
    )
    assert filled.std() < 0.5 * unfilled.std()
    ahead = write_head(tmp_path / "ahead.sofa", is_kept=lambda directions: directions[:, 0] > 0.9)
    with pytest.raises(activeloc.ActiveLocError, match="covers only"):
        read_sofa(ahead)


def test_azimuths_that_start_at_an_ear_are_refused(tmp_path):
    with pytest.raises(activeloc.ActiveLocError, match="azimuths"):
        read_sofa(write_head(tmp_path / "head.sofa", ListenerView=[(0, 1, 0)]))


@pytest.mark.parametrize("name", ["Anechoic", "Room_A"])
def test_the_surrey_head_hears_each_side_on_that_side(data, room_path, name):
    pytest.importorskip("sofar")
    ears = activeloc.make_echo_sensor(
        room_path, hrtf=data / f"acoustics/surrey/UniS_{name}_BRIR_16k.sofa"
    )
    energies = {}
    for ahead, left in ((0.5, 0.4), (-0.5, 0.4), (0.5, -0.4), (-0.5, -0.4)):
        direct = ears.impulse_response(POSE, (2 + ahead, 1.6 + left, 1))[:, :170]
        energies[ahead, left] = np.square(direct).sum(axis=1)
        assert energies[ahead, left].argmax() == abs(direct).argmax(axis=1).argmin() == (left < 0)
    assert energies[0.5, 0.4].sum() > 1.2 * energies[-0.5, 0.4].sum()


def test_the_soundspaces_engine_hears_left_on_the_left(room_path):
    pytest.importorskip("rlr_audio_propagation")
    ears = activeloc.make_echo_sensor(room_path, "soundspaces")
    for yaw, nearer in ((0, 0), (np.pi, 1)):
        heard = ears.impulse_response(activeloc.level_pose(2, 1.6, 1, yaw), (2, 2.4, 1))
        assert heard.shape == (2, 2646) and abs(heard).max(axis=1).argmax() == nearer
    env = gym.make(
        "ActiveLoc-v0", scene=room_path, echo="soundspaces", observations=("echo",), start_draws=1
    )
    assert env.reset(seed=0)[0]["echo"].any()


@pytest.mark.slow
def test_the_soundspaces_engine_survives_a_pose_on_the_worlds_axis(tmp_path):
    pytest.importorskip("rlr_audio_propagation")
    box((-2, -2, -1), (3, 2.5, 2)).export(tmp_path / "box.ply")
    script = (
        "import math, resource, activeloc\n"
        "from activeloc.audio.soundspaces import EchoConfig, SoundSpacesEchoes\n"
        "scene = activeloc.load_scene('box.ply', up='z')\n"
        "ears = SoundSpacesEchoes(scene, EchoConfig(), indirect_ray_count=20)\n"
        "resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))\n"
        "print(ears.impulse_response(activeloc.level_pose(0, 1.5, 1, math.pi / 2)).any())"
    )
    assert python("-c", script, cwd=tmp_path).stdout.endswith("True\n")


@pytest.fixture
def responses(tmp_path):
    """A 1.0 data set at 16 kHz. Each response is one click, whose time tells its node and angle."""
    folder, points = (
        tmp_path / "binaural_rirs/set/room",
        [(x, y) for x in (1.3, 1.8, 2.3) for y in (1.3, 1.8)],
    )
    for quarter in range(4):
        (folder / str(90 * quarter)).mkdir(parents=True)
        for node in range(len(points)):
            click = np.eye(900, dtype=np.float32)[[100 * node + 10 * quarter + 50] * 2].T
            wavfile.write(folder / str(90 * quarter) / f"{node}_{node}.wav", 16_000, click)
    (folder / "180/5_5.wav").write_bytes(b"")
    (tmp_path / "metadata/set/room").mkdir(parents=True)
    (tmp_path / "metadata/set/room/points.txt").write_text(
        "".join(f"{i}\t{x}\t{y}\t1.5\n" for i, (x, y) in enumerate(points))
    )
    return folder


def test_precomputed_angles_run_clockwise_from_y(room_path, responses):
    ears = activeloc.make_echo_sensor(
        room_path, "precomputed", folder=responses, sample_rate=32_000
    )
    clicks = [
        ears.impulse_response(activeloc.level_pose(1.8, 1.3, 1, yaw))[0].argmax()
        for yaw in (np.pi / 2, 0, -np.pi / 2, np.pi)
    ]
    assert clicks == [500, 520, 540, 560]
    assert not ears.impulse_response(activeloc.level_pose(2.3, 1.8, 1, -np.pi / 2)).any()
    with pytest.raises(activeloc.ActiveLocError, match="grid"):
        ears.impulse_response(activeloc.level_pose(1.55, 1.55, 1, 0))


def test_the_env_stays_on_precomputed_nodes(room_path, responses):
    options = {
        "scene": room_path,
        "echo": {"backend": "precomputed", "folder": responses},
        "observations": ("echo",),
    }
    with pytest.raises(activeloc.ActiveLocError, match="grid"):
        gym.make("ActiveLoc-v0", **options)
    env = gym.make("ActiveLoc-v0", preset="grid", **options)
    env.reset(options={"pose": (1.3, 1.3, 0)})
    infos = [env.step(0)[-1] for _ in range(3)]
    assert [(info["true_pose"][0, 3], info["collided"]) for info in infos] == [
        (1.8, False),
        (2.3, False),
        (2.3, True),
    ]


def test_soundspaces_is_not_given_a_head_that_needs_correction(data, room_path):
    pytest.importorskip("rlr_audio_propagation")
    from activeloc.audio.hrtf import needs_correction

    assert not needs_correction(data / "acoustics/kemar/MIT_KEMAR_normal_pinna.sofa")
    surrey = data / "acoustics/surrey/UniS_Anechoic_BRIR_16k.sofa"
    with pytest.raises(activeloc.ActiveLocError, match="mirrored ears or lacks directions"):
        activeloc.make_echo_sensor(room_path, "soundspaces", hrtf=surrey)
