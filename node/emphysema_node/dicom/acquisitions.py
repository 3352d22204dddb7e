"""Sorting a series' files into stacks: the axial CT frames of one acquisition, foot to head."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np
from pydicom.uid import UID

from emphysema_node.analysis.verdicts import Refused, Skipped
from emphysema_node.dicom import limits
from emphysema_node.dicom.header import Frame, Header, is_uid
from emphysema_node.dicom.pixels import same_pixels

# Gantries tilt by up to 30°.
MOST_TILT_DEGREES = 35
# Fewer slices cannot span a chest even at 10 mm: these are bolus tracking and key images.
FEWEST_SLICES = 10
SAME_POSITION_MM = 0.05
SAME_DIRECTION = 0.005
PROJECTION = re.compile(r"(?<![A-Z])(MIP|M(IN|AX)[ _-]?IP|VRT|VOLREN|RENDERING)(?![A-Z])|^(MAXIMUM|MINIMUM)$")
# Spectral and contrast maps. Some are declared as HU, but lung density cannot be read from them.
MAPS = ("EFF_ATOMIC_NUM", "ELECTRON_DENSITY", "MAT_SPECIFIC", "MAT_FRACTIONAL", "MAT_VALUE_BASED", "SUBTRACTION")
# "US" is unspecified, which converters write for plain CT.
HU_RESCALE_TYPES = ("", "HU", "US", "HOUNSFIELD", "HOUNSFIELD UNIT", "HOUNSFIELD UNITS", "HOUNSFIELD_UNIT")


@dataclass(frozen=True)
class Acquisition:
    """Frames at distinct positions, foot to head. `name` is empty where the series holds only this one."""

    frames: tuple[Frame, ...]
    name: str


def find_acquisitions(headers: Sequence[Header]) -> list[Acquisition]:
    """The acquisitions of one series, earliest first. Raises `Skipped` or `Refused` if there is none."""
    frames = _one_geometry(_axial_ct(headers))
    _check_identity(headers, frames)
    _check_size(frames)
    stacks = [stack for stack in _chained(_runs(frames)) if len(stack) >= FEWEST_SLICES]
    if not stacks:
        positions = len(_by_position(frames))
        raise Skipped("too_few_slices", f"Not a stack: it has images at only {positions} position(s).")
    return [
        Acquisition(tuple(sorted(stack, key=height_mm)), _name(stack, place, len(stacks)))
        for place, stack in enumerate(stacks, start=1)
    ]


def not_ct(sop_class: str) -> Skipped:
    kind = UID(sop_class).name.removesuffix(" Storage") if is_uid(sop_class) else "unknown"
    return Skipped("not_ct", f"Not CT images: the series is of the kind {kind}.")


def normal(frame: Frame) -> tuple[float, float, float]:
    """The unit normal of the frame's plane, pointing to the head."""
    a, b, c, d, e, f = frame.orientation
    x, y, z = b * f - c * e, c * d - a * f, a * e - b * d
    length = math.copysign(math.hypot(x, y, z) or 1.0, z)
    return x / length, y / length, z / length


def height_mm(frame: Frame) -> float:
    """The order of frames along the table. Planes that share a normal keep their order at any one point."""
    return sum(n * p for n, p in zip(normal(frame), frame.position, strict=True))


def _axial_ct(headers: Sequence[Header]) -> list[Frame]:
    frames = [frame for header in headers for frame in header.frames]
    if not frames:
        raise not_ct(headers[0].sop_class)
    verdicts = [_why_not_axial_ct(frame, header.description) for header in headers for frame in header.frames]
    kept = [frame for frame, verdict in zip(frames, verdicts, strict=True) if verdict is None]
    if not kept:
        code, message = Counter(verdict for verdict in verdicts if verdict).most_common(1)[0][0]
        raise (Refused if code == "no_geometry" else Skipped)(code, message)
    return kept


def _why_not_axial_ct(frame: Frame, description: str) -> tuple[str, str] | None:
    words = {word for value in frame.image_type[2:] for word in (value, *value.replace("_", " ").split())}
    if "LOCALIZER" in words:
        return "localizer", "A localizer, not an axial stack."
    if words & {"SCREEN", "DOSE", "PROT"} or frame.storage.bits_allocated not in (16, 32):
        return "screen", "A screen capture or dose page, not CT values."
    # Some workstations say that they made a projection only in the description.
    claims = (*frame.image_type[2:], description.upper() if frame.image_type[0] == "DERIVED" else "")
    if projection := next(filter(None, map(PROJECTION.search, claims)), None):
        return "projection", f"A projection ({projection[0]}), whose values are not the lung's density."
    if kinds := words.intersection(MAPS) or {frame.rescale_type[:16]}.difference(HU_RESCALE_TYPES):
        return "not_hu_map", f"A map ({min(kinds)}) whose values are not plain Hounsfield units."
    if not (frame.position and frame.orientation and frame.pixel_mm):
        return "no_geometry", "The images lack a valid position, orientation or pixel spacing. Send the originals."
    across, down = frame.orientation[:3], frame.orientation[3:]
    skew = sum(a * b for a, b in zip(across, down, strict=True))
    if max(abs(math.hypot(*across) - 1), abs(math.hypot(*down) - 1), abs(skew)) > 0.01:
        return "no_geometry", "The images' orientation is not two perpendicular unit vectors. Send the originals."
    x, y, z = normal(frame)
    if z < math.cos(math.radians(MOST_TILT_DEGREES)):
        plane = "coronal" if abs(y) > abs(x) else "sagittal"
        return "not_axial", f"A {plane} or oblique reformat. Send the axial series."
    return None


def _one_geometry(frames: list[Frame]) -> list[Frame]:
    """The frames that share the commonest matrix, pixel size and orientation."""
    sizes = [(f.storage.rows, f.storage.columns, f.frame_of_reference) for f in frames]
    usual_size = Counter(sizes).most_common(1)[0][0]
    frames = [frame for frame, size in zip(frames, sizes, strict=True) if size == usual_size]
    values = np.array([frame.orientation + frame.pixel_mm for frame in frames])
    rounded, counts = np.unique(values.round(2), axis=0, return_counts=True)
    usual = np.median(values[(values.round(2) == rounded[counts.argmax()]).all(axis=1)], axis=0)
    close = np.abs(values - usual).max(axis=1) <= SAME_DIRECTION
    return [frame for frame, keep in zip(frames, close, strict=True) if keep] or frames[:1]


def _check_identity(headers: Sequence[Header], frames: list[Frame]) -> None:
    used = {frame.storage.path for frame in frames}
    owners = {(header.patient_id, header.study) for header in headers if header.path in used}
    if len(owners) > 1:
        raise Refused("mixed_patients", "The images of this series belong to more than one patient or study.")
    if not all(map(is_uid, (headers[0].series, owners.pop()[1], *(frame.sop_instance for frame in frames)))):
        raise Refused("bad_uid", "A study, series or image UID is missing or malformed, so no result can refer to it.")


def _check_size(frames: list[Frame]) -> None:
    rows, columns = frames[0].storage.rows, frames[0].storage.columns
    count = max(len(frames), *(frame.storage.frames for frame in frames))
    heights = [height_mm(frame) for frame in frames]
    smallest, largest = limits.PIXEL_RANGE_MM
    if max(rows, columns) > limits.MOST_PIXELS_A_SIDE:
        raise Refused("too_large", f"The matrix is {rows} × {columns}; the limit is {limits.MOST_PIXELS_A_SIDE}.")
    if count > limits.MOST_SLICES:
        raise Refused("too_large", f"The series has {count:,} slices or more; the limit is {limits.MOST_SLICES:,}.")
    if max(heights) - min(heights) > limits.MOST_LENGTH_MM:
        raise Refused("too_large", f"The slices' positions span more than {limits.MOST_LENGTH_MM:.0f} mm.")
    if min(rows, columns) < 32 or not all(smallest <= size <= largest for size in frames[0].pixel_mm):
        raise Refused("no_geometry", f"The matrix is under 32, or the pixels are not {smallest} to {largest} mm wide.")


def _by_position(frames: Sequence[Frame]) -> list[list[Frame]]:
    groups: list[list[Frame]] = []
    last = -math.inf
    for height, frame in sorted(((height_mm(frame), frame) for frame in frames), key=lambda pair: pair[0]):
        if height - last > SAME_POSITION_MM:
            groups.append([])
            last = height
        groups[-1].append(frame)
    return groups


def _runs(frames: list[Frame]) -> list[list[Frame]]:
    """Split into sets with no repeated position, earliest first."""
    labelled = defaultdict(list)
    for frame in frames:
        labelled[frame.acquisition, frame.kernel].append(frame)
    return [run for label in sorted(labelled) for run in _unlabelled_runs(labelled[label])]


def _unlabelled_runs(frames: list[Frame]) -> list[list[Frame]]:
    """Tell apart passes over the same positions that no acquisition number tells apart."""
    places = [sorted(_distinct(place), key=_moment) for place in _by_position(frames)]
    depths = {len(place) for place in places}
    if depths != {1} and any(_moment(a) == _moment(b) for place in places for a, b in pairwise(place)):
        raise Refused("mixed_acquisitions", "Different images share positions, and no number or time tells them apart.")
    if len(depths) == 1:
        return [list(layer) for layer in zip(*places, strict=True)]
    # The passes differ in length: a new one starts wherever the table turns back or stands still.
    runs: list[list[Frame]] = [[]]
    for frame in sorted((frame for place in places for frame in place), key=_moment):
        run = runs[-1]
        step = height_mm(frame) - height_mm(run[-1]) if run else math.inf
        if abs(step) <= SAME_POSITION_MM or (len(run) > 1 and step * (height_mm(run[1]) - height_mm(run[0])) < 0):
            runs.append([])
        runs[-1].append(frame)
    return runs


def _moment(frame: Frame) -> tuple[str, int]:
    return frame.time, frame.instance_number or 0


def _distinct(place: list[Frame]) -> list[Frame]:
    """Drop copies of one image, under its own UID or a new one. The longest file wins over a truncated copy."""

    def identity(frame: Frame) -> tuple[str, int]:
        return frame.sop_instance, frame.number or 0

    ordered = sorted(place, key=identity)
    named = [max(copies, key=lambda f: f.storage.file_bytes) for _, copies in groupby(ordered, key=identity)]
    # Bolus tracking takes many images at one position; only neighbours in time are compared.
    named.sort(key=_moment)
    return [named[0], *(later for earlier, later in pairwise(named) if not same_pixels(earlier, later))]


def _chained(runs: list[list[Frame]]) -> list[list[Frame]]:
    """Join runs that continue one another, as the steps of a sequential scan do. They may share an end slice."""
    stacks: list[tuple[list[Frame], float, float]] = []
    for run in runs:
        heights = [height_mm(frame) for frame in run]
        for place, (stack, low, high) in enumerate(stacks):
            beyond = min(heights) > high - SAME_POSITION_MM or max(heights) < low + SAME_POSITION_MM
            if beyond and run[0].kernel == stack[0].kernel:
                stack += [f for f in run if not low - SAME_POSITION_MM < height_mm(f) < high + SAME_POSITION_MM]
                stacks[place] = (stack, min(low, *heights), max(high, *heights))
                break
        else:
            stacks.append((list(run), min(heights), max(heights)))
    return [stack for stack, _, _ in stacks]


def _name(stack: list[Frame], place: int, count: int) -> str:
    if count == 1:
        return ""
    number = stack[0].acquisition[0]
    return f"acquisition {place} of {count} ({f'AcquisitionNumber {number}, ' if number else ''}{len(stack)} slices)"
