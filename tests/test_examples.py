import re

import pytest

from tests.support import ROOT, python


@pytest.mark.parametrize(
    ("script", "printed"),
    [("custom_agent.py", "DoorSeeker"), ("custom_localizer.py", "Median error")],
)
def test_scripts(world, script, printed):
    result = python(ROOT / "examples" / script)
    assert printed in result.stdout, result.stderr


def test_stable_baselines(world):
    pytest.importorskip("stable_baselines3")
    result = python(ROOT / "examples/sb3_ppo.py", 512)
    assert "policy_gradient_loss" in result.stdout, result.stderr


def test_own_rllib_config_stays_on_this_machine(world, isolated_network):
    result = python(ROOT / "examples/rllib_ppo.py", 1)
    assert "Mean return: -" in result.stdout, result.stderr
    assert "external connectivity" not in result.stdout + result.stderr


def test_the_readmes_python_runs(world, room_path, tmp_path):
    (tmp_path / "my_flat.glb").write_bytes(room_path.read_bytes())
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    result = python("-c", "\n".join(blocks), cwd=tmp_path)
    assert blocks and result.returncode == 0, result.stderr
