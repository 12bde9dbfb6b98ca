import numpy as np
import pytest
from PIL import Image
from scipy.io import wavfile

from tests.support import HOME, python


def activeloc(*arguments, cwd):
    return python("-m", "activeloc", *arguments, cwd=cwd)


def test_demo(world, tmp_path):
    result = activeloc(
        "demo", "--scene", HOME, "--episodes", 2, "--set", "max_steps=5", cwd=tmp_path
    )
    assert result.returncode == 0 and "Episode 2" in result.stdout, result.stderr
    assert Image.open(tmp_path / "demo.gif").n_frames >= 4


def test_audio(room_path, tmp_path):
    result = activeloc(
        "audio", room_path, "--pose", 2, 1.6, -1.5, "--set", "echo.sample_rate=16000", cwd=tmp_path
    )
    rate, samples = wavfile.read(tmp_path / "echo.wav")
    assert (rate, samples.shape) == (16_000, (960, 2)) and np.abs(samples).max() == pytest.approx(
        0.9
    )
    assert "left the mesh: 0%" in result.stdout and Image.open(tmp_path / "echo.png").width > 500


def test_bench_finds_a_plug_in_in_the_current_folder(room_path, tmp_path):
    (tmp_path / "mine.py").write_text(
        "class Right:\n def reset(self, briefing): pass\n def act(self, obs): return 2\n"
    )
    result = activeloc(
        "bench",
        "--scenes",
        room_path,
        "--agent",
        "mine:Right",
        "random",
        "--episodes",
        2,
        cwd=tmp_path,
    )
    assert result.returncode == 0 and "mine:Right" in result.stdout, result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("demo", "--scene", "absent.glb"), "no scene file"),
        (("demo", "--set", "ligth=1"), "Did you mean 'light'"),
        (("bench", "--agent", "orakle"), "Did you mean 'oracle'"),
        (("audio", HOME, "--pose", 99, 99, 0), "not in free space"),
    ],
)
def test_errors_take_one_line(tmp_path, arguments, message):
    result = activeloc(*arguments, cwd=tmp_path)
    assert result.returncode == 1 and message in result.stderr and result.stderr.count("\n") == 1
