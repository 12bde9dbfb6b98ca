"""The largest scene files that are read, and counts that tell before reading them."""

import re
import struct

from activeloc.core.errors import SceneError

MAX_TRIANGLES = 30_000_000
_STL_HEADER, _STL_TRIANGLE = 84, 50


def check_triangles(count: int) -> None:
    if count > MAX_TRIANGLES:
        raise SceneError(
            f"{count:,} triangles are past the limit of {MAX_TRIANGLES:,}. Decimate the mesh."
        )


def least_triangles(kind: str, content: bytes) -> int:
    if kind == "ply" and (faces := re.search(rb"element\s+face\s+(\d{1,18})", content[: 1 << 16])):
        return int(faces[1])
    if kind == "stl" and len(content) > _STL_HEADER:
        (count,) = struct.unpack_from("<I", content, _STL_HEADER - 4)
        return count if len(content) == _STL_HEADER + count * _STL_TRIANGLE else 0
    return content.count(b"\nf ") if kind == "obj" else 0
