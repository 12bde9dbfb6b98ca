"""ROS occupancy maps: a YAML file and the image that it names, as nav2's map server has them."""

import math
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import pydantic
import yaml
from PIL import Image

from activeloc.core.arrays import Array
from activeloc.core.errors import ConfigError, SceneError
from activeloc.core.storage import replacing
from activeloc.scenes.floor_plan import CELL_M, FloorPlan, plan_arrays

SUFFIXES = (".yaml", ".yml")

_FREE, _UNKNOWN, _OCCUPIED = range(3)  # A cell takes the highest of its pixels.
_SAVED_SHADES = np.array([254, 205, 0], np.uint8)  # What the map saver writes for each.
_MARGIN_CELLS = 2
_MOST_CELLS = 36_000_000


class _Metadata(pydantic.BaseModel, allow_inf_nan=False, defer_build=True):
    image: Annotated[str, pydantic.Field(min_length=1)]
    resolution: pydantic.PositiveFloat
    origin: tuple[float, float, float]  # The x, y and yaw of the image's lower left corner.
    negate: bool
    occupied_thresh: float
    free_thresh: float
    mode: Annotated[
        Literal["trinary", "scale", "raw"], pydantic.BeforeValidator(lambda x: str(x).lower())
    ] = "trinary"
    partial: bool = False  # Our own key, which the map server ignores.


def read_ros_map(
    path: str | Path, radius_m: float, ground_m: float = 0.0, near: Array | None = None
) -> FloorPlan:
    """The plan, in the map's own frame, for a robot of that radius on a floor at that height.

    Of the regions that do not connect, it keeps the one that holds most of the (n, 2) points
    `near`, or else the largest.
    """
    path = Path(path).expanduser()
    metadata = _read_metadata(path)
    pixels = _classify(*_read_image(path.parent / metadata.image), metadata)
    if not (pixels == _FREE).any():
        raise SceneError(f"{path} has no free cell. Check its negate, mode and free_thresh.")
    cells, corner = _resample(pixels, metadata, path)
    worth = None if near is None else _worth(cells.shape, (np.asarray(near) - corner) / CELL_M)
    arrays = plan_arrays(
        cells != _FREE, np.full(cells.shape, ground_m, np.float32), corner, radius_m, worth
    )
    if not arrays["free"].any():
        raise SceneError(f"{path} has no room for a robot of radius {radius_m:g} m.")
    column, row = np.rint((arrays["origin"] - corner) / CELL_M).astype(int)
    rows, columns = arrays["free"].shape
    unknown = cells[row : row + rows, column : column + columns] == _UNKNOWN
    arrays |= {"unknown": unknown, "is_whole": np.array(not metadata.partial)}
    return FloorPlan(arrays | {"storeys": np.array([ground_m], float), "storey": np.array(0)})


def write_ros_map(plan: FloorPlan, path: str | Path) -> None:
    """Writes the YAML file `path`, and a PGM image of the same name beside it."""
    path = Path(path).expanduser()
    if path.suffix.lower() not in SUFFIXES:
        raise ConfigError(f"A ROS map's name ends in .yaml, and {path} does not.")
    cells = np.select([plan.unknown, plan.clearance == 0], [_UNKNOWN, _OCCUPIED], _FREE)
    image = path.with_suffix(".pgm")
    metadata = {
        "image": image.name,
        "mode": "trinary",
        "resolution": CELL_M,
        "origin": [*(round(each, 6) for each in plan.origin), 0.0],
        "negate": 0,
        "occupied_thresh": 0.65,
        "free_thresh": 0.196,
    }
    if plan.unknown.any() and not plan.is_whole:
        metadata["partial"] = True
    text = yaml.safe_dump(metadata, default_flow_style=None, sort_keys=False, allow_unicode=True)
    with replacing(path) as draft, replacing(image) as image_draft:
        Image.fromarray(_SAVED_SHADES[cells[::-1]]).save(image_draft)
        draft.write_text(text, "utf-8")


def _read_metadata(path: Path) -> _Metadata:
    try:
        # Every value stays text until its field is known, so `5e-2` is a number and `1.10` a name.
        with path.open("rb") as file:
            return _Metadata.model_validate(yaml.load(file, yaml.BaseLoader))
    except OSError as error:
        raise SceneError(f"Cannot read the ROS map {path}: {error.strerror}.") from error
    except yaml.YAMLError as error:
        raise SceneError(f"{path} is not the YAML file of a ROS map: {error}") from error
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
        if not problem["loc"]:
            raise SceneError(f"{path} is not the YAML file of a ROS map.") from None
        raise SceneError(f"In the ROS map {path}, {problem['loc'][0]}: {problem['msg']}.") from None


def _read_image(path: Path) -> tuple[Array, Array]:
    """Each pixel's 8-bit shade, and whether it is opaque. The first row is the lowest."""
    try:
        with Image.open(path) as image:
            if image.mode.startswith("I"):
                shades = np.rint(np.asarray(image) / 257).astype(np.uint8)[::-1]
                return shades, np.ones(shades.shape, bool)
            pixels = np.asarray(image.convert("RGBA").convert("LA"))[::-1]
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        reason = getattr(error, "strerror", None) or error
        raise SceneError(f"Cannot read the ROS map's image {path}: {reason}.") from error
    return pixels[..., 0], pixels[..., 1] == 255


def _classify(shades: Array, is_opaque: Array, metadata: _Metadata) -> Array:
    """What lies between the thresholds is not known to be free, in any mode."""
    levels = np.arange(256)
    if metadata.mode == "raw":
        occupancy = np.where(levels <= 100, levels / 100, np.nan)
    else:
        occupancy = (levels if metadata.negate else 255 - levels) / 255
    is_free, is_occupied = occupancy <= metadata.free_thresh, occupancy >= metadata.occupied_thresh
    classes = np.select([is_free, is_occupied], [_FREE, _OCCUPIED], _UNKNOWN).astype(np.uint8)
    # For years nav2's saver wrote a free_thresh of 0.25, by which its own unknown grey is free.
    is_as_saved = metadata.mode == "trinary" and not metadata.negate
    if is_as_saved and np.isin(shades, (*_SAVED_SHADES, 255)).all():
        classes[_SAVED_SHADES[_UNKNOWN]] = max(classes[_SAVED_SHADES[_UNKNOWN]], _UNKNOWN)
    pixels = classes[shades]
    if metadata.mode != "raw":
        pixels[~is_opaque] = _UNKNOWN
    return pixels


def _resample(pixels: Array, metadata: _Metadata, path: Path) -> tuple[Array, Array]:
    """The known part of the map in the plan's cells, and the corner of the first."""
    from scipy import ndimage

    rows, columns = ndimage.find_objects((pixels != _UNKNOWN).astype(np.uint8))[0]
    pixels, (*origin, yaw) = pixels[rows, columns], metadata.origin
    cos, sin = math.cos(yaw), math.sin(yaw)
    # Both grids count in (row, column), which is (y, x).
    cells_from_pixels = np.array([[cos, sin], [-sin, cos]]) * metadata.resolution / CELL_M
    outline = np.array([(0, 0), (0, 1), (1, 0), (1, 1)]) * pixels.shape @ cells_from_pixels.T
    low = outline.min(axis=0) - _MARGIN_CELLS
    shape = np.ceil(outline.max(axis=0) + _MARGIN_CELLS - low)
    if shape.prod() > _MOST_CELLS:
        raise SceneError(
            f"{path} spans {shape[1] * CELL_M:.0f} × {shape[0] * CELL_M:.0f} m, and a plan may "
            f"cover {_MOST_CELLS * CELL_M**2:.0f} m². Is its resolution in metres a pixel?"
        )
    pixels_from_cells = np.linalg.inv(cells_from_pixels)
    cells = ndimage.affine_transform(
        pixels,
        pixels_from_cells,
        pixels_from_cells @ (low + 0.5) - 0.5,
        tuple(shape.astype(int)),
        order=0,
        mode="grid-constant",
        cval=_UNKNOWN,
    )
    # A thin wall may pass between the cells' centres, so each of its pixels marks a cell too.
    walls = (np.argwhere(pixels == _OCCUPIED) + 0.5) @ cells_from_pixels.T - low
    cells[tuple(walls.astype(int).T)] = _OCCUPIED
    corner = (cells_from_pixels @ (rows.start, columns.start) + low)[::-1] * CELL_M + origin
    return cells, corner


def _worth(shape: tuple[int, ...], points: Array) -> Array:
    """One for each of the points, which are in cells. Area only settles a tie."""
    spans = [(0, side) for side in shape]
    return np.histogram2d(points[:, 1], points[:, 0], shape, spans)[0] + 0.5 / math.prod(shape)
