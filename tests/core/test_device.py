import pytest
from typer.testing import CliRunner

import activeloc
from activeloc.cli.main import app, command_line

pytest.importorskip("torch")
from activeloc.core.tensors import on_device


def test_the_option_chooses_where_tensors_are(monkeypatch):
    monkeypatch.setenv("ACTIVELOC_DEVICE", "cpu")
    assert on_device([1]).device.type == "cpu"
    assert CliRunner().invoke(app, ["--device", "meta", "cache"]).exit_code == 0
    assert on_device([1]).is_meta
    assert command_line(["--device", "cpu", "bench", "--agent", "a", "b"])[-2:] == ["--agent", "b"]


@pytest.mark.parametrize("name", ["gpu", "cuda:99"])
def test_a_device_that_is_not_there_is_named(monkeypatch, name):
    monkeypatch.setenv("ACTIVELOC_DEVICE", name)
    with pytest.raises(activeloc.ActiveLocError, match=name):
        on_device([1])
