"""A canvas of Hounsfield units on which solids are painted, with the truth about each voxel beside it."""

from collections.abc import Callable, Sequence
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from emphysema_node.analysis.volume import AIR_HU, LEFT, RIGHT, Floats, Mask

# Millimetres in the body's own frame: x to the left, y to the back, z to the head.
Point = Sequence[float] | Floats
Coordinates = NDArray[np.float32]
Shape = Callable[[Coordinates, Coordinates, Coordinates], Mask]


class Truth(IntEnum):
    OTHER = 0
    RIGHT_LUNG = RIGHT
    LEFT_LUNG = LEFT
    AIRWAY = 3


LUNGS = (Truth.RIGHT_LUNG, Truth.LEFT_LUNG)


class Scene:
    """`axes_mm` are the voxels' z, y and x. The body is scaled, and leans sideways by `lean_degrees`."""

    def __init__(self, axes_mm: Sequence[Floats], scale: float, lean_degrees: float) -> None:
        self.axes_mm = axes_mm
        shape = tuple(map(len, axes_mm))
        self.hu = np.full(shape, AIR_HU, np.float32)
        self.truth = np.zeros(shape, np.uint8)
        self.scale = scale
        self._cos, self._sin = float(np.cos(np.radians(lean_degrees))), float(np.sin(np.radians(lean_degrees)))

    def coordinates(self, box: Sequence[slice] = (slice(None),) * 3) -> tuple[Coordinates, Coordinates, Coordinates]:
        """The body's x, y and z at the voxels, as arrays that broadcast."""
        parts = ((axis[part] / self.scale).astype(np.float32) for axis, part in zip(self.axes_mm, box, strict=True))
        z, y, x = np.meshgrid(*parts, indexing="ij", sparse=True)
        return self._cos * x - self._sin * z, y, self._cos * z + self._sin * x

    def paint(
        self,
        shape: Shape,
        centre: Point,
        reach: Point,
        hu: float,
        truth: Truth | None = Truth.OTHER,
        over: Sequence[Truth] = (),
    ) -> None:
        """Paint a shape that lies within `reach` of its centre; only on voxels that are `over`, if that is given."""
        cos, sin = self._cos, self._sin
        middle = np.array([cos * centre[2] - sin * centre[0], centre[1], cos * centre[0] + sin * centre[2]])
        half = np.array([cos * reach[2] + abs(sin) * reach[0], reach[1], cos * reach[0] + abs(sin) * reach[2]])
        ends = self.scale * np.column_stack([middle - half, middle + half])
        box = tuple(slice(*np.searchsorted(axis, pair)) for axis, pair in zip(self.axes_mm, ends, strict=True))
        inside = np.broadcast_to(shape(*self.coordinates(box)), self.hu[box].shape)
        if over:
            inside = inside & np.isin(self.truth[box], over)
        self.hu[box][inside] = hu
        if truth is not None:
            self.truth[box][inside] = truth

    def ellipsoid(
        self, centre: Point, radii: Point, hu: float, truth: Truth | None = Truth.OTHER, over: Sequence[Truth] = ()
    ) -> None:
        self.paint(ellipsoid(centre, radii), centre, radii, hu, truth, over)

    def tube(
        self,
        start: Point,
        end: Point,
        radius: float,
        hu: float,
        truth: Truth | None = Truth.OTHER,
        over: Sequence[Truth] = (),
    ) -> None:
        (ax, ay, az), (dx, dy, dz) = map(float, start), np.subtract(end, start).tolist()

        def shape(x: Coordinates, y: Coordinates, z: Coordinates) -> Mask:
            t = np.clip(((x - ax) * dx + (y - ay) * dy + (z - az) * dz) / (dx * dx + dy * dy + dz * dz), 0, 1)
            return np.asarray((x - ax - t * dx) ** 2 + (y - ay - t * dy) ** 2 + (z - az - t * dz) ** 2 < radius**2)

        self.paint(shape, np.add(start, end) / 2, np.abs([dx, dy, dz]) / 2 + radius, hu, truth, over)


def ellipsoid(centre: Point, radii: Point) -> Shape:
    (cx, cy, cz), (rx, ry, rz) = map(float, centre), map(float, radii)
    return lambda x, y, z: ((x - cx) / rx) ** 2 + ((z - cz) / rz) ** 2 < 1 - ((y - cy) / ry) ** 2
