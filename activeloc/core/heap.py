"""Gives freed memory back to the system."""

import ctypes
import platform


def trim_heap() -> None:
    """glibc keeps what threads have freed: gigabytes, once a few scenes have been mapped."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(ctypes.c_size_t(0))
