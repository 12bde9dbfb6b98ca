"""Packs every texture's mipmaps into one array of texels."""

from collections.abc import Sequence

import numpy as np

from activeloc.core.arrays import Array, pack_rgb, unpack_rgb
from activeloc.core.errors import SceneError

MAX_LEVELS = 16
MAX_TEXTURE_SIDE = 16384
_MAX_TEXELS = 2**31 - 1  # Kernels address texels with 32 bits.


def build_atlas(images: Sequence[Array]) -> tuple[Array, Array]:
    """The texels, and a (textures, MAX_LEVELS) table of where each mipmap starts.

    Row 0 is at v = 0. Each mipmap has a border of one wrapped texel, so that a bilinear
    look-up reads two pairs of neighbours and needs no wrapping of its own.
    """
    from PIL import Image

    if sum(image.size // 3 for image in images) * 1.4 > _MAX_TEXELS:
        raise SceneError("The textures hold more than 1.5 billion pixels. Scale them down.")
    starts = np.zeros((len(images), MAX_LEVELS), np.int32)
    mipmaps, size = [np.zeros(0, np.int32)], 0
    for texture, pixels in enumerate(images):
        image = Image.fromarray(pixels[::-1])
        for level in range(max(image.size).bit_length()):
            if level:
                half = (max(image.width // 2, 1), max(image.height // 2, 1))
                image = image.resize(half, Image.Resampling.BOX)
            mipmaps.append(np.pad(pack_rgb(np.asarray(image)), 1, mode="wrap").ravel())
            starts[texture, level:] = size
            size += len(mipmaps[-1])
    return np.concatenate(mipmaps), starts


def full_image(texels: Array, start: int, width: int, height: int) -> Array:
    """The image whose largest mipmap begins at `start`."""
    bordered = texels[start : start + (width + 2) * (height + 2)].reshape(height + 2, width + 2)
    return unpack_rgb(bordered[-2:0:-1, 1:-1])
