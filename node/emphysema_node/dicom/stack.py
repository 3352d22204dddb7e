"""The geometry of one acquisition, and the way between its frames and the volume's one orientation."""

from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emphysema_node.analysis.verdicts import Refused
from emphysema_node.analysis.volume import Floats, Gap, Grid, Indices
from emphysema_node.dicom import limits
from emphysema_node.dicom.acquisitions import Acquisition
from emphysema_node.dicom.header import Frame

# A SliceThickness outside this range is not believed.
THICKNESS_RANGE_MM = (0.3, 10.0)
# Positions are often rounded to 0.01 mm and sometimes to 0.1 mm.
ROUNDING_MM = 0.06
# A step that repeats this often was chosen; a longer one that does not is a missing slice.
REGULAR_RUN = 4


@dataclass(frozen=True)
class Stack:
    """Frames foot to head, with the jitter taken out of their geometry.

    A frame becomes a slice of the volume by a transposition, flips and a shift of whole pixels (`offsets`, which
    undoes sideways drift). No value is interpolated, so a mask returns to the source pixels exactly.
    """

    frames: tuple[Frame, ...]
    name: str
    orientation: Floats
    positions: Floats
    grid: Grid
    transposed: bool
    directions: tuple[int, int]
    offsets: Indices
    thickness_mm: float
    thickness_source: str
    gaps: tuple[Gap, ...]

    @property
    def shape(self) -> tuple[int, int, int]:
        storage = self.frames[0].storage
        height, width = (storage.columns, storage.rows) if self.transposed else (storage.rows, storage.columns)
        return len(self.frames), height + int(self.offsets[:, 0].max()), width + int(self.offsets[:, 1].max())

    def as_frame[Plane: NDArray[Any]](self, index: int, plane: Plane) -> Plane:
        """A view of the volume's slice `index`, laid out like its source frame."""
        (top, left), (most_y, most_x) = self.offsets[index], self.offsets.max(axis=0)
        window = plane[top : plane.shape[0] - most_y + top, left : plane.shape[1] - most_x + left]
        view = window[:: self.directions[0], :: self.directions[1]]
        return view.T if self.transposed else view  # type: ignore[return-value]

    def as_slice[Plane: NDArray[Any]](self, frame: Plane) -> Plane:
        """The reverse of `as_frame`, for a stack without offsets."""
        return (frame.T if self.transposed else frame)[:: self.directions[0], :: self.directions[1]]  # type: ignore[return-value]

    @property
    def looks_complete(self) -> bool:
        """Whether positions and instance numbers run without a gap."""
        numbers = {frame.instance_number for frame in self.frames if frame.instance_number is not None}
        return not self.gaps and (len(numbers) < len(self.frames) or max(numbers) - min(numbers) < len(numbers))


def lay_out(acquisition: Acquisition) -> Stack:
    """Work out the geometry from the headers alone. Raises `Refused`."""
    frames = acquisition.frames
    across, down = np.median([frame.orientation for frame in frames], axis=0).reshape(2, 3)
    across, down = across / np.linalg.norm(across), down / np.linalg.norm(down)
    positions = _snapped(np.array([frame.position for frame in frames]))
    row_mm, column_mm = frames[0].pixel_mm

    transposed = bool(abs(across[1]) > abs(across[0]))
    y_axis, x_axis = (across, down) if transposed else (down, across)
    pixel_mm = (column_mm, row_mm) if transposed else (row_mm, column_mm)
    directions = (int(np.copysign(1, y_axis[1])), int(np.copysign(1, x_axis[0])))
    axes = np.array([y_axis * directions[0], x_axis * directions[1]])

    # Each frame's displacement from the first is so much along the table, and so much within its own plane.
    moved = np.linalg.solve(np.vstack([[0, 0, 1], axes]).T, (positions - positions[0]).T).T
    offsets = np.rint(moved[:, 1:] / pixel_mm).astype(np.intp)
    grid = Grid((positions[0, 2] + moved[:, 0]).round(6), pixel_mm, (float(axes[0, 2]), float(axes[1, 2])))
    if np.diff(grid.z_mm).min() <= 0:
        raise Refused("no_geometry", "The slices' positions and orientations do not form a stack.")

    thickness_mm, source = _thickness(frames, grid.spacing_mm[0])
    stack = Stack(
        frames,
        acquisition.name,
        np.concatenate([across, down]),
        positions,
        grid,
        transposed,
        directions,
        offsets - offsets.min(axis=0),
        thickness_mm,
        source,
        _gaps(frames, grid.z_mm),
    )
    if (size := 2 * float(np.prod(stack.shape, dtype=float))) > limits.MOST_DECODED_BYTES:
        most = limits.MOST_DECODED_BYTES // 2**30
        raise Refused("too_large", f"The images would take {size / 2**30:.1f} GiB; the limit is {most} GiB.")
    return stack


def _snapped(positions: Floats) -> Floats:
    """Evenly spaced positions, if these are such but for rounding."""
    index = np.arange(len(positions))
    slope, first = np.polyfit(index, positions, 1)
    even = first + np.outer(index, slope)
    return even.round(6) if np.abs(even - positions).max() <= ROUNDING_MM else positions


def _believed_mm(frame: Frame) -> float:
    """SliceThickness, or NaN if it is absent or absurd."""
    low, high = THICKNESS_RANGE_MM
    return frame.thickness_mm if frame.thickness_mm is not None and low <= frame.thickness_mm <= high else np.nan


def _thickness(frames: tuple[Frame, ...], step_mm: float) -> tuple[float, str]:
    stated = sorted(value for value in map(_believed_mm, frames) if not np.isnan(value))
    thickness_mm, source = (stated[len(stated) // 2], "SliceThickness") if stated else (round(step_mm, 2), "step")
    if step_mm > 2 * thickness_mm + ROUNDING_MM:
        raise Refused(
            "not_contiguous",
            f"The slices are not contiguous: {thickness_mm:g} mm thick but {step_mm:.3g} mm apart. "
            "Send a contiguous reconstruction.",
        )
    if thickness_mm > THICKNESS_RANGE_MM[1] + ROUNDING_MM:
        raise Refused("not_contiguous", f"The slices are {step_mm:.3g} mm apart; the limit is 10 mm.")
    return thickness_mm, source


def _gaps(frames: tuple[Frame, ...], z_mm: Floats) -> tuple[Gap, ...]:
    """The steps that mean missing slices, as against a change of step part of the way."""
    steps = np.diff(z_mm)
    run_numbers = np.concatenate([[0], np.cumsum(np.abs(np.diff(steps)) > 0.1 * steps[1:] + 2 * ROUNDING_MM)])
    runs = [list(run) for _, run in groupby(range(len(steps)), key=lambda index: run_numbers[index])]
    regular = np.array([index for run in runs if len(run) >= REGULAR_RUN for index in run] or [int(steps.argmin())])

    after = np.searchsorted(regular, np.arange(len(steps)))
    below, above = (steps[regular[np.clip(near, 0, len(regular) - 1)]] for near in (after - 1, after))
    missing = steps > 1.3 * np.maximum(below, above) + ROUNDING_MM
    thickness_mm = np.array([_believed_mm(frame) for frame in frames])
    missing |= steps > 2 * np.fmax(thickness_mm[1:], thickness_mm[:-1]) + ROUNDING_MM
    return tuple(
        Gap(float(z_mm[index]), float(z_mm[index + 1]), "slices are missing") for index in np.flatnonzero(missing)
    )
