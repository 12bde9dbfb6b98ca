"""Array helpers for data that kernels share."""

import math
import threading
from collections.abc import Mapping
from typing import Any, Self, TypeAlias, TypeVar

import numpy as np
import numpy.typing as npt

Array: TypeAlias = npt.NDArray[Any]
Record = TypeVar("Record")

_CACHE_LINE = 64
_thread = threading.local()


def frozen(values: npt.ArrayLike, dtype: npt.DTypeLike | None = None) -> Array:
    """A contiguous read-only view. One array type also means one compilation of each kernel."""
    view = np.ascontiguousarray(values, dtype).view()
    view.flags.writeable = False
    return view


def scratch(name: str, shape: tuple[int, ...], dtype: npt.DTypeLike) -> Array:
    """This thread's reusable, aligned work buffer called `name`. Its content is arbitrary."""
    buffer: Array | None = getattr(_thread, name, None)
    if buffer is None or buffer.shape != shape:
        size = math.prod(shape) * np.dtype(dtype).itemsize
        raw: Array = getattr(_thread, name + " memory", np.empty(0, np.uint8))
        if len(raw) < size + _CACHE_LINE:
            raw = np.empty(size + _CACHE_LINE, np.uint8)
            setattr(_thread, name + " memory", raw)
        start = -raw.ctypes.data % _CACHE_LINE
        buffer = raw[start : start + size].view(dtype).reshape(shape)
        setattr(_thread, name, buffer)
    return buffer


class Shared:
    """Immutable prepared data: copies share it, and its arrays come out of a pickle read-only."""

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({name: _refrozen(value) for name, value in state.items()})


def _refrozen(value: Any) -> Any:
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(map(_refrozen, value))
    return frozen(value) if isinstance(value, np.ndarray) else value


def pick_fields(kind: type[Record], arrays: Mapping[str, Array]) -> Record:
    """Fills a named tuple from the stored arrays that have its fields' names."""
    return kind(*(frozen(arrays[name]) for name in kind._fields))  # type: ignore[attr-defined]


def pack_rgb(rgb: Array) -> Array:
    """One int32 a colour, with red in the lowest byte."""
    channels = rgb.astype(np.int32)
    packed: Array = channels[..., 0] | channels[..., 1] << 8 | channels[..., 2] << 16
    return packed
