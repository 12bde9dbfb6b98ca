"""Optional dependencies."""

import importlib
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
