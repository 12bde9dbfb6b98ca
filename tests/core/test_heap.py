import platform

import pytest

from tests.support import python

CODE = """
import re, threading
from activeloc.core.heap import trim_heap
def resident(): return int(re.search(r"RssAnon:\\s+(\\d+)", open("/proc/self/status").read())[1])
blocks = []
thread = threading.Thread(target=lambda: blocks.extend(b"x" * (50_000 + n) for n in range(4000)))
thread.start(), thread.join()
blocks = blocks[::100]
before = resident()
trim_heap()
print(before - resident())
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="It is glibc that keeps memory")
def test_memory_between_live_blocks_goes_back():
    assert int(python("-c", CODE).stdout) > 150_000
