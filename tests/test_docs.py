"""The code in the README and the manual runs. What a page leaves to its reader is supplied."""

import re
import shlex

import pytest
import typer.main

import activeloc
from activeloc.cli.main import app, command_line
from activeloc.recordings.ace import write_ace
from tests.support import ROOT, handheld_recording, python

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# A small room stands in for each scene, and one episode for the benchmark.
SHORTER = {
    '"home:3"': '"my_flat.glb"',
    '"lounge:3"': '"my_flat.glb"',
    "num_envs=16": "num_envs=2",
    '"test",': '"my_flat.glb", episodes=1, workers=1,',
}
READERS_OWN = """
import math, numpy as np, gymnasium as gym, activeloc
from tests.support import Spinner as MyAgent, handheld_recording
x, y, z, yaw, folder, rng = 2.0, 1.7, 1.0, 0.3, "saved", np.random.default_rng(0)
frames, poses = handheld_recording("my_flat.glb")
frame, pose = frames[0], poses[0]
env = gym.make("ActiveLoc-v0", scene="my_flat.glb")
obs, _ = env.reset(seed=0)
"""
RLLIB = "from ray.rllib.algorithms.ppo import PPOConfig\n"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("activeloc ")]


@pytest.fixture
def folder(room_path, tmp_path):
    for name in ("my_flat", "a", "b"):
        (tmp_path / f"{name}.glb").write_bytes(room_path.read_bytes())
    (tmp_path / "my_module.py").write_text("from tests.support import Spinner as MyAgent")
    write_ace(tmp_path / "RECORDING", zip(*handheld_recording(room_path), strict=True), 44_100)
    return tmp_path


@pytest.mark.parametrize(
    "page", [each for each in PAGES if blocks(each, "python")], ids=lambda p: p.name
)
def test_python(world, folder, page, monkeypatch):
    code = "\n".join(blocks(page, "python"))
    if "grids" in code:
        pytest.importorskip("torch")
    if "PPOConfig" in code:
        pytest.importorskip("ray")
        code = RLLIB + code.replace('["train"]', '["my_flat.glb"]')
    if page.name != "README.md":
        for long, short in SHORTER.items():
            code = code.replace(long, short)
        code = READERS_OWN + code
    monkeypatch.chdir(folder)
    exec(code, {})


@pytest.mark.parametrize("page", [each for each in PAGES if commands(each)], ids=lambda p: p.name)
def test_every_command_parses(page):
    for arguments in commands(page):
        command = typer.main.get_command(app)
        arguments = command_line(["0" if each == "N" else each for each in arguments])
        while hasattr(command, "commands"):
            command = command.commands[arguments.pop(0)]
        assert command.make_context("activeloc", arguments).params


@pytest.mark.slow
def test_the_readmes_commands_run(world, folder):
    """Each is cut short. Those that install are what CI itself does."""
    shorter = {
        "demo": ["--episodes", 1],
        "inspect": [],
        "bench": ["--scenes", "my_flat.glb", "--episodes", 1, "--workers", 1],
        "train": ["--scenes", "my_flat.glb", "--steps", 0, "--set", "imitation_steps=0"],
        "map": [],
        "advise": ["--views", 3],
        "track": [],
    }
    for command, *arguments in commands(ROOT / "README.md"):
        if command != "play":  # It waits for keys.
            result = python(
                "-m", "activeloc", command, *arguments, *shorter.pop(command), cwd=folder
            )
            assert result.returncode == 0, result.stderr
    assert not shorter


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), (page.name, target)
            if anchor:
                titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in titles]
                assert anchor in slugs, (page.name, target, anchor)


def test_the_api_page_has_every_name_and_command():
    listed = set(re.findall(r"`(\w+)`", (ROOT / "docs/api.md").read_text()))
    assert {*activeloc.__all__, *typer.main.get_command(app).commands} <= listed
