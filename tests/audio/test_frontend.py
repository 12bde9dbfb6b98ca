import numpy as np
import pytest
from scipy import signal
from scipy.io import wavfile

import activeloc
from activeloc.audio.config import EchoConfig
from activeloc.audio.expectation import expected_envelopes
from activeloc.audio.frontend import BIN_S, LEVELS, envelopes, inspect
from activeloc.audio.signals import emitted_signal
from activeloc.audio.variation import Acoustics
from benchmarks import acoustics

POSE, ECHO = activeloc.level_pose(2, 1.5, 1, 0.3), EchoConfig()


def sensor(**options):
    """With no diffuse sound, which would differ between rates."""
    options = {"scattering": 0.0, "absorption": 0.3, "max_reflections": 2} | options
    return activeloc.make_echo_sensor(acoustics.shoebox(acoustics.ROOMS[0]), **options)


def likeness(first, second):
    """Of the first 20 ms."""
    levels = envelopes(np.array([first, second]), ECHO)[:, :LEVELS, 8:80]
    return np.corrcoef(levels.reshape(2, -1))[0, 1]


@pytest.fixture(scope="module")
def usual():
    return sensor().record(POSE, seed=1)


def test_a_walls_peak_is_at_its_distance_whatever_the_latency():
    ears, pose = sensor(max_reflections=2), activeloc.level_pose(4.2, 2, 1.35, 0)
    for latency_s in (0, 0.00004, 0.0173):
        heard = ears.varied(Acoustics(latency_s=latency_s)).record(pose, seed=1)
        assert inspect(heard, ECHO).direct_s == pytest.approx(latency_s + 0.1 / 343, abs=3e-5)
        whole = envelopes(heard[None], ECHO)[0, LEVELS - 1]
        assert (8 + whole[8:].argmax() - 2) * BIN_S == pytest.approx(1.4 / 343, abs=BIN_S)


def test_envelopes_hardly_mind_gain_colour_or_latency_but_do_mind_the_place(usual):
    other = Acoustics(speaker_db=(-20, -10, 3, -4, 5, -3, 4, -8), latency_s=0.0123)
    assert likeness(usual, 1e-4 * sensor().varied(other).record(POSE, seed=2)) > 0.9
    assert likeness(usual, sensor().record(activeloc.level_pose(2.4, 1.5, 1, 0.3))) < 0.7


def test_expected_envelopes_have_the_mean_energy_of_drawn_ones():
    ears = sensor(scattering=0.7, absorption=0.2, max_reflections=20, rays=2000)
    drawn = [ears.varied(Acoustics(seed=seed)).record(POSE) for seed in range(1, 41)]
    each, (expected,) = (
        np.exp(2 * own[:, :LEVELS, 16:].astype(float))
        for own in (envelopes(np.array(drawn), ECHO), expected_envelopes(ears, POSE[None]))
    )
    gaps = np.log(expected / each.mean(axis=0))
    assert gaps.std() < 0.4 * np.log(each[0] / each[1:].mean(axis=0)).std()
    # A band is divided by its mean amplitude, whose square for noise is π/4 of its energy.
    np.testing.assert_allclose(gaps.mean(axis=1), np.log(np.pi / 4), atol=0.1)


@pytest.mark.parametrize(
    ("rate", "dtype", "peak"),
    [(48_000, np.int16, 9000), (16_000, np.int32, 1e9), (96_000, np.float32, 1e-3)],
)
def test_a_wav_file_of_any_rate_and_start_reads_as_the_usual_echo(
    usual, tmp_path, rate, dtype, peak
):
    native = sensor(sample_rate=rate, duration_s=0.1).record(POSE)
    for heard in (native, signal.resample_poly(sensor().record(POSE), rate, 44_100, axis=1)):
        heard = np.pad(heard / abs(heard).max(), ((0, 0), (rate // 3, rate // 5)))
        heard += 1e-3 * np.random.default_rng(0).normal(size=heard.shape)
        wavfile.write(tmp_path / "echo.wav", rate, (peak * heard.T).astype(dtype))
        echo = activeloc.read_echo(tmp_path / "echo.wav")
        assert echo.shape == (2, 2646) and likeness(echo, usual) > 0.93
        assert inspect(echo, ECHO).direct_s == pytest.approx(0.1 / 343, abs=3e-5)


def test_a_long_sweep_from_a_wav_file(usual, tmp_path):
    sweep = signal.chirp(np.arange(4800) / 48_000, 100, 0.1, 16_000, "logarithmic")
    wavfile.write(tmp_path / "sweep.wav", 48_000, (2e4 * np.pad(sweep, 999)).astype(np.int16))
    ears = sensor(waveform=tmp_path / "sweep.wav", duration_s=0.2)
    assert len(emitted_signal(ears.config)) == pytest.approx(4410, abs=3)
    heard = ears.record(POSE, seed=1)
    assert likeness(activeloc.read_echo(heard.T, chirp=tmp_path / "sweep.wav"), usual) > 0.93


def test_a_bad_recording_gets_its_reason(usual, tmp_path):
    rng = np.random.default_rng(0)
    for reason, heard in (
        ("is silent", 0 * usual),
        ("is silent", usual * [[1], [0]]),
        ("is mono", usual[0]),
        ("is mono", usual[[0, 0]]),
        ("is clipped", usual.clip(-0.4 * usual.max(), 0.4 * usual.max())),
        ("is too short", usual[:, :400]),
        ("is too short", usual[:, :0]),
        ("is too short", np.pad(usual, ((0, 0), (2300, 0)))[:, :2646]),
        ("NaN", usual * np.nan),
        ("does not hold the chirp", rng.normal(size=(2, 44_100))),
        ("4 channels", usual[[0, 1, 0, 1]]),
    ):
        with pytest.raises(activeloc.ActiveLocError, match=reason):
            activeloc.read_echo(heard)
    (tmp_path / "text.wav").write_text("RIFF")
    with pytest.raises(activeloc.ActiveLocError, match="as a WAV file"):
        activeloc.read_echo(tmp_path / "text.wav")
    with pytest.raises(activeloc.ActiveLocError, match=r"text\.wav"):
        EchoConfig(waveform=str(tmp_path / "text.wav"))


def test_a_frame_may_have_no_image(usual):
    frame = activeloc.Frame(echo=usual, odometry=(0.2, 0, 0))
    assert frame.rgb is None and frame.without("odometry").echo.shape == usual.shape
    with pytest.raises(activeloc.ActiveLocError, match="no image"):
        activeloc.make_localizer("features").fit([frame], [POSE])
    with pytest.raises(activeloc.ActiveLocError, match="camera and its rgb"):
        activeloc.Frame()
