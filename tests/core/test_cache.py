import errno
import subprocess
import sys

import numpy as np
import pytest

from activeloc.core.cache import cached_arrays, cached_folder, digest
from activeloc.core.errors import StorageError
from tests.support import python


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ACTIVELOC_CACHE", str(tmp_path))
    return tmp_path


def counted(calls):
    def build():
        calls.append(1)
        return {"values": np.arange(1000.0)}

    return build


def test_builds_once_and_is_read_only():
    calls = []
    cached_arrays("stage", "key", counted(calls))
    values = cached_arrays("stage", "key", counted(calls))["values"]
    assert len(calls) == 1 and values[999] == 999 and not values.flags.writeable


@pytest.mark.parametrize("name", ["values.npy", "manifest.json"])
@pytest.mark.parametrize("damage", [lambda b: b[: len(b) // 2], lambda b: b[:-3] + b"xyz", None])
def test_damage_is_rebuilt(cache, name, damage):
    calls = []
    cached_arrays("stage", "key", counted(calls))
    path = cache / "stage/key" / name
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    np.testing.assert_array_equal(
        cached_arrays("stage", "key", counted(calls))["values"], np.arange(1000.0)
    )
    assert len(calls) == 2


def test_a_full_disk_leaves_no_entry(cache):
    def write(folder):
        (folder / "half").write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(StorageError, match="No space left"):
        cached_folder("stage", "key", write)
    assert not [path for path in (cache / "stage").iterdir() if path.is_dir()]


def test_a_killed_writer_leaves_no_entry():
    script = (
        "import os; from activeloc.core.cache import *;"
        "cached_folder('stage', 'key', lambda f: ((f / 'values.npy').touch(), os._exit(9)))"
    )
    assert python("-c", script).returncode == 9
    assert cached_arrays("stage", "key", counted([]))["values"].shape == (1000,)


def test_processes_that_start_together_build_once():
    script = (
        "import time; from activeloc.core.cache import *;"
        "build = lambda: print('built') or time.sleep(1) or {'a': np.ones(3)};"
        "print(cached_arrays('s', 'k', build)['a'].sum())"
    )
    children = [
        subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True)
        for _ in range(3)
    ]
    assert sorted("".join(child.communicate()[0] for child in children).split()) == ["3.0"] * 3 + [
        "built"
    ]


def test_digest_follows_content_shape_and_type():
    zeros = np.zeros(4, np.int32)
    assert digest(zeros) == digest(zeros.copy())
    assert (
        len(
            {
                digest(each)
                for each in (zeros, zeros + 1, zeros.reshape(2, 2), zeros.view(np.float32))
            }
        )
        == 4
    )
