"""Optional dependencies."""

import importlib
import os
from typing import Any

from activeloc.core.errors import PluginError


def import_extra(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise PluginError(
            f"This needs the extra {extra!r} ({error}). "
            f"In ActiveLoc's folder: pip install '.[{extra}]'"
        ) from error


def import_torch() -> Any:
    # Its threads wait by spinning for milliseconds, which crawls when other work wants the cores.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    return import_extra("torch", "learn")
