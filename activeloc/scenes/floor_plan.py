"""Where an agent may stand and move on one storey."""

import math
from collections.abc import Mapping

import numpy as np

from activeloc.core.arrays import Array, Shared, frozen
from activeloc.core.cache import digest
from activeloc.geometry.poses import level_pose, tilted

CELL_M = 0.05
STEP_M = 0.1  # What the agent rolls over.
_HEADROOM_M = 0.15  # Above the camera.
_BORDER = 12  # Cells kept around the free space.


class FloorPlan(Shared):
    """A grid of 5 cm cells. Rows run along +Y and columns along +X."""

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self.free = frozen(arrays["free"])  # Where the agent's centre may be; one connected region.
        self.ground = frozen(arrays["ground"])  # The height of the floor.
        self.clearance = frozen(arrays["clearance"])  # Metres to the nearest obstacle.
        self.origin: tuple[float, float] = tuple(arrays["origin"].tolist())  # Cell (0, 0)'s corner.
        self.storeys: tuple[float, ...] = tuple(arrays["storeys"].tolist())  # Heights, rising.
        self.storey: int = arrays["storey"].item()
        # Cells that mapping never saw. Only a plan that knows the walls takes any of them as free.
        self.unknown = frozen(arrays["unknown"] if "unknown" in arrays else self.free & False)
        # The obstacles that cannot have moved. On a plan that does not tell, that is all of them.
        self.walls = frozen(arrays["walls"] if "walls" in arrays else self.clearance <= 0)
        # Whether a robot keeps to it, so that what is unknown is no place where it could be.
        self.is_whole = bool(arrays.get("is_whole", False))

    @property
    def fingerprint(self) -> str:
        return digest(
            {
                name: np.asarray(getattr(self, name))
                for name in ("free", "ground", "clearance", "origin")
            }
        )

    def arrays(self) -> dict[str, Array]:
        """What makes this plan again, in numbers alone."""
        return {name: np.asarray(each) for name, each in vars(self).items()}

    def shifted(self, x: float, y: float, z: float) -> FloorPlan:
        """The same plan, moved along the world's axes."""
        arrays = self.arrays()
        moved = {"origin": (x, y), "ground": z, "storeys": z}
        return FloorPlan(arrays | {name: arrays[name] + by for name, by in moved.items()})

    def for_radius(self, radius_m: float) -> FloorPlan:
        """The same obstacles, for another robot. Nothing may be free."""
        from scipy import ndimage

        labels, _ = ndimage.label(np.pad(self.clearance[1:-1, 1:-1], 1) > radius_m)
        shares = np.bincount(labels[self.free], minlength=2)
        return FloorPlan(self.arrays() | {"free": labels == 1 + shares[1:].argmax()})

    def without_furniture(self) -> FloorPlan:
        from scipy import ndimage

        clearance = (ndimage.distance_transform_edt(~self.walls) - 0.5).clip(0) * CELL_M
        bare = FloorPlan(self.arrays() | {"clearance": clearance.astype(np.float32)})
        return bare.for_radius(float(self.clearance[self.free].min()) - 1e-4)

    @property
    def unmapped(self) -> Array:
        """The unknown cells where a robot may yet be."""
        return self.unknown & (not self.is_whole)

    @property
    def area_m2(self) -> float:
        return float(self.free.sum()) * CELL_M**2

    def cell(self, x: float, y: float) -> tuple[int, int]:
        """The row and column nearest to a point. The outermost cells are never free."""
        row, column = (y - self.origin[1]) / CELL_M, (x - self.origin[0]) / CELL_M
        rows, columns = self.free.shape
        return int(min(max(row, 0), rows - 1)), int(min(max(column, 0), columns - 1))

    def cells(self, points: Array) -> tuple[Array, Array]:
        """`cell` for (..., 2) points, as an index into the plan's arrays."""
        index = np.clip(
            (points - self.origin) / CELL_M, 0, np.array(self.free.shape[::-1]) - 1
        ).astype(np.intp)
        return index[..., 1], index[..., 0]

    @property
    def extent(self) -> tuple[float, float, float, float]:
        """Left, right, bottom and top, in metres."""
        (left, bottom), (rows, columns) = self.origin, self.free.shape
        return left, left + columns * CELL_M, bottom, bottom + rows * CELL_M

    def centres(self, cells: Array) -> Array:
        """The (x, y) of (..., 2) rows and columns."""
        points: Array = (np.asarray(cells)[..., ::-1] + 0.5) * CELL_M + self.origin
        return points

    def sites(self, spacing_m: float) -> Array:
        """(n, 2) cells: of each square of that size with free space, the one nearest its middle."""
        cells, side = np.argwhere(self.free), _cells_across(spacing_m)
        cells = cells[np.argsort(((cells % side - (side - 1) / 2) ** 2).sum(axis=1), kind="stable")]
        sites: Array = cells[np.unique(cells // side, axis=0, return_index=True)[1]]
        return sites

    def site_of_cell(self, spacing_m: float) -> Array:
        """For every free cell, the number of its square's site; 0 or a neighbour's elsewhere."""
        side, sites = _cells_across(spacing_m), self.sites(spacing_m)
        squares = np.zeros(np.array(self.free.shape) // side + 1, np.int32)
        squares[tuple((sites // side).T)] = np.arange(len(sites))
        return squares[tuple(np.indices(self.free.shape) // side)]

    def is_free(self, x: float, y: float) -> bool:
        return bool(self.free[self.cell(x, y)])

    def nearest_free(self, x: float, y: float) -> tuple[float, float]:
        """The point itself if it is free, and otherwise the middle of the nearest free cell."""
        if self.is_free(x, y):
            return x, y
        free = self.centres(np.argwhere(self.free))
        return tuple(free[np.hypot(*(free - (x, y)).T).argmin()].tolist())

    def to_free_space(self) -> tuple[Array, tuple[Array, Array]]:
        """For every cell, the metres to the nearest free one, and that as an index."""
        from scipy import ndimage

        gaps, (rows, columns) = ndimage.distance_transform_edt(~self.free, return_indices=True)
        return gaps * CELL_M, (rows, columns)

    def ground_at(self, x: float, y: float) -> float:
        return float(self.ground[self.cell(x, y)])

    def camera_pose(
        self, pose2d: tuple[float, float, float], height_m: float, pitch: float = 0.0
    ) -> Array:
        """The 4×4 pose of a camera at that height above the floor."""
        x, y, yaw = pose2d
        return tilted(level_pose(x, y, self.ground_at(x, y) + height_m, yaw), pitch)

    def on_grid_of(self, other: FloorPlan) -> FloorPlan:
        """This plan in the other's cells. Beyond its own, nothing is free."""
        points = other.centres(np.moveaxis(np.indices(other.free.shape), 0, -1))
        left, right, bottom, top = self.extent
        is_inside = ((points > (left, bottom)) & (points < (right, top))).all(axis=-1)
        arrays, cells = self.arrays() | {"origin": np.array(other.origin)}, self.cells(points)
        grids = {name: arrays[name][cells] * is_inside for name in ("free", "clearance", "unknown")}
        grids["walls"] = self.walls[cells] | ~is_inside
        return FloorPlan(arrays | grids | {"ground": self.ground[cells]})

    def is_clear(self, start: tuple[float, float], end: tuple[float, float]) -> bool:
        """Whether the agent can go straight from one point to the other."""
        steps = math.ceil(2 * math.dist(start, end) / CELL_M) + 1
        dx, dy = (end[0] - start[0]) / steps, (end[1] - start[1]) / steps
        return all(self.is_free(end[0] - step * dx, end[1] - step * dy) for step in range(steps))

    def travel_costs(self, sources: Array, caution_m: float = 0.0) -> Array:
        """Metres through free space from the nearest of the cells in a mask; inf elsewhere.

        Within `caution_m` of an obstacle a metre costs more, so that paths keep their distance.
        """
        from skimage.graph import MCP_Geometric

        toll = 1.0 + 4.0 * np.clip(1.0 - self.clearance / max(caution_m, 1e-9), 0.0, 1.0)
        search = MCP_Geometric(np.where(self.free, toll * CELL_M, np.inf))
        costs: Array = search.find_costs(np.argwhere(sources & self.free))[0]
        return costs


def _cells_across(metres: float) -> int:
    return max(round(metres / CELL_M), 1)


def descend(costs: Array, cell: tuple[int, int], most_cells: float = math.inf) -> Array:
    """The (n, 2) cells from `cell` down to where its travel costs began."""
    path = [cell]
    while len(path) < most_cells:
        row, column = path[-1]
        lowest = int(costs[row - 1 : row + 2, column - 1 : column + 2].argmin())
        step = row + lowest // 3 - 1, column + lowest % 3 - 1
        if not costs[step] < costs[row, column]:
            break
        path.append(step)
    return np.array(path)


def obstacle_band(camera_height_m: float) -> tuple[float, float]:
    """The heights above the floor between which a surface blocks the agent."""
    return STEP_M, camera_height_m + _HEADROOM_M


def plan_arrays(
    is_blocked: Array, ground: Array, corner: Array, radius_m: float, worth: Array | None = None
) -> dict[str, Array]:
    """The grids of a `FloorPlan`, cropped to the connected free region of most `worth`.

    `corner` is that of cell (0, 0). By default every cell is worth the same.
    """
    from scipy import ndimage

    clearance = (ndimage.distance_transform_edt(~is_blocked) - 0.5).clip(0) * CELL_M
    labels, count = ndimage.label(clearance > radius_m)
    totals = np.bincount(labels.ravel(), None if worth is None else worth.ravel(), minlength=2)
    free, crop = labels == 1 + totals[1:].argmax(), [slice(0, None)] * 2
    if count:
        extent = ndimage.find_objects(free.astype(np.uint8))[0]
        crop = [slice(max(each.start - _BORDER, 0), each.stop + _BORDER) for each in extent]
    rows, columns = crop
    return {
        "free": free[rows, columns],
        "ground": ndimage.median_filter(ground[rows, columns], 5).astype(np.float32),
        "clearance": clearance[rows, columns].astype(np.float32),
        "origin": (np.array([columns.start, rows.start]) + 0.5) * CELL_M + corner - CELL_M / 2,
    }
