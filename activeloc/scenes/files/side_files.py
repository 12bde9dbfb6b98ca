"""The files that a scene refers to, and the pictures among them."""

import io
import re
import urllib.parse
from pathlib import Path

import trimesh
from PIL import Image

from activeloc.core.errors import SceneError
from activeloc.scenes.textures import MAX_TEXTURE_SIDE

# Pillow hands some other formats to outside programs.
_PICTURES = ("PNG", "JPEG", "WEBP", "BMP", "GIF", "TIFF", "DDS", "PPM", "TGA")
_NOT_PICTURES = (".mtl", ".bin")

# Pillow's own limit is below ours.
Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS or float("inf"), MAX_TEXTURE_SIDE**2)  # type: ignore[assignment]


def check_picture(content: bytes, name: str) -> None:
    """From its header alone. trimesh leaves a surface grey if it cannot read the texture."""
    try:
        with Image.open(io.BytesIO(content), formats=_PICTURES) as picture:
            is_too_large = max(picture.size) > MAX_TEXTURE_SIDE
    except Image.DecompressionBombError:
        is_too_large = True
    except (OSError, ValueError, SyntaxError):
        raise SceneError(f"the texture {name} cannot be read. Save it as PNG or JPEG.") from None
    if is_too_large:
        raise SceneError(
            f"the texture {name} is past the limit of {MAX_TEXTURE_SIDE:,} pixels a side. "
            "Scale it down."
        )


def tidied(text: bytes) -> bytes:
    """trimesh misses a statement of OBJ or MTL after a byte-order mark, an indent or a tab."""
    decoded = trimesh.util.decode_text(text).removeprefix("\ufeff").replace("\t", " ")
    return re.sub(r"\n +", "\n", "\n" + decoded).encode()


class SideFiles(trimesh.resolvers.FilePathResolver):
    """Notes what was read, and what went wrong: trimesh itself passes over such failures."""

    def __init__(self, folder: Path) -> None:
        super().__init__(str(folder))
        self.folder = folder
        self.found: list[Path] = []
        self.problem: SceneError | None = None
        self.supplied: dict[str, bytes] = {}

    def get(self, name: str) -> bytes:
        if name in self.supplied:
            return self.supplied[name]
        try:
            content, suffix = self.read(name), Path(name.strip()).suffix.lower()
            if suffix not in _NOT_PICTURES:
                check_picture(content, repr(name))
        except SceneError as error:
            self.problem = self.problem or error
            raise
        return tidied(content) if suffix == ".mtl" else content

    def read(self, name: str) -> bytes:
        """Only from this machine, and never by an absolute path."""
        written = name.strip().replace("\\", "/")
        for spelling in (written, urllib.parse.unquote(written), written.rpartition("/")[2]):
            path = self.folder / spelling
            if not spelling.startswith("/") and path.is_file():
                self.found.append(path)
                return path.read_bytes()
        raise SceneError(
            f"it refers to {name!r}, which is not there. "
            "Put that file beside the mesh, or remove the reference."
        )
