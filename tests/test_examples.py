import pytest

from tests.support import ROOT, python


@pytest.mark.parametrize(
    ("script", "printed"),
    [
        pytest.param("custom_agent.py", "DoorSeeker", marks=pytest.mark.slow),
        ("custom_localizer.py", "Median error"),
        pytest.param("robot.py", "Localized at", marks=pytest.mark.slow),
    ],
)
def test_scripts(world, tmp_path, script, printed):
    result = python(ROOT / "examples" / script, cwd=tmp_path)
    assert printed in result.stdout, result.stderr


@pytest.mark.slow
@pytest.mark.parametrize("script", ["sb3_ppo.py", "one_file_ppo.py"])
def test_other_libraries_train_what_the_benchmark_runs(world, tmp_path, script):
    pytest.importorskip("stable_baselines3")
    result = python(ROOT / "examples" / script, 512, 1, cwd=tmp_path)
    rows = [line for line in result.stdout.splitlines() if line.startswith("| forest")]
    assert [row.split("|")[-2].strip() for row in rows] == ["0", "0"], result.stderr


@pytest.mark.slow
def test_own_rllib_config_stays_on_this_machine(world, isolated_network):
    result = python(ROOT / "examples/rllib_ppo.py", 1)
    assert "Mean return: -" in result.stdout, result.stderr
    assert "external connectivity" not in result.stdout + result.stderr


@pytest.mark.slow
def test_the_tour_records_a_video(world, tmp_path):
    moviepy = pytest.importorskip("moviepy")
    result = python(ROOT / "examples/observations.py", cwd=tmp_path)
    assert "world_map" in result.stdout, result.stderr
    with moviepy.VideoFileClip(next(tmp_path.glob("videos/*.mp4"))) as video:
        assert video.n_frames >= 12 and (video.get_frame(0) != video.get_frame(1)).any()


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("observations", "audio/wav"),
        pytest.param("custom_agent", "DoorSeeker", marks=pytest.mark.slow),
        pytest.param("custom_localizer", "forest: median error 0.", marks=pytest.mark.slow),
        pytest.param("your_building", "Localized at", marks=pytest.mark.slow),
        pytest.param("rllib_training", "mine", marks=pytest.mark.slow),
    ],
)
def test_notebooks(world, request, tmp_path, name, shown):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    if "rllib" in name:
        request.getfixturevalue("isolated_network")
    notebook = nbformat.read(ROOT / f"examples/{name}.ipynb", 4)
    nbclient.execute(notebook, cwd=str(tmp_path))
    assert shown in str([cell.get("outputs") for cell in notebook.cells])
