"""Scoring from Python. docs/research.md has examples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from emphysema_node.analysis.findings import Findings, measure
from emphysema_node.analysis.method import Method
from emphysema_node.analysis.segmentation.anatomy import segment
from emphysema_node.analysis.segmentation.branches import Branch
from emphysema_node.analysis.segmentation.corrected import CORRECTED
from emphysema_node.analysis.verdicts import NotScored, Refused, Skipped
from emphysema_node.analysis.volume import PADDING_HU, Grid, Labels, Volume
from emphysema_node.dicom.find import find_series, list_files, readable_headers
from emphysema_node.dicom.segments import plan_segs
from emphysema_node.dicom.stack import THICKNESS_RANGE_MM
from emphysema_node.pipeline import Order, process
from emphysema_node.report.outputs import Outputs
from emphysema_node.report.scores import Scores, measured_scores

__all__ = ["Method", "NotScored", "Refused", "Scored", "Skipped", "score_array", "score_folder", "score_image"]

# How far a direction cosine may lie from an axis.
MOST_TILT = 0.01


@dataclass(frozen=True)
class Scored:
    """`scores` is as in scores.json. `masks` are boolean arrays by SegmentLabel, shaped like the input."""

    scores: Scores
    masks: dict[str, np.typing.NDArray[np.bool_]]
    # The trachea's branch of the centreline graph. Its points are in mm, for shape and length: not patient coordinates.
    airway_tree: Branch | None


class Image(Protocol):
    """What we need of a `SimpleITK.Image`."""

    def GetSpacing(self) -> Sequence[float]: ...  # noqa: N802

    def GetDirection(self) -> Sequence[float]: ...  # noqa: N802


def score_folder(
    path: str | PathLike[str], method: Method | None = None, *, out: str | PathLike[str] | None = None
) -> Iterator[tuple[str, Scored | NotScored]]:
    """Each series' UID, with its result or the reason why it has none.

    Masks are stacks of the source frames, foot to head. With `out`, each series also gets its folder of files there.
    """
    if not Path(path).exists():
        raise FileNotFoundError(path)
    with find_series(list_files([Path(path)])) as found:
        for uid, files in found.series.items():
            try:
                result = process(readable_headers(files), Order(method or Method()))
            except NotScored as verdict:
                yield uid, verdict
                continue
            if out is not None:
                result.write(Path(out, uid), Outputs())
            masks = {
                label: np.stack([result.stack.as_frame(index, plane) for index, plane in enumerate(mask)])
                for label, mask in _masks(result.findings, result.stack.shape).items()
            }
            yield uid, Scored(result.scores, masks, result.findings.anatomy.tree)


def score_array(
    hu: ArrayLike,
    spacing_mm: Sequence[float],
    method: Method | None = None,
    *,
    thickness_mm: float | None = None,
    lung_mask: ArrayLike | None = None,
) -> Scored:
    """Axes run foot to head, front to back, and the patient's right to left. Raises `Refused`.

    `thickness_mm` picks the threshold, and is the step between slices unless it is given.
    """
    values = np.asarray(hu)
    if (
        values.ndim != 3
        or min(values.shape) < 10
        or len(spacing_mm) != 3
        or not all(0 < s < np.inf for s in spacing_mm)
    ):
        raise ValueError("give a 3D array of at least 10 voxels a side, and three spacings above zero")
    step_mm, *pixel_mm = map(float, spacing_mm)
    if step_mm > THICKNESS_RANGE_MM[1] or step_mm > 2 * (thickness_mm or step_mm):
        raise Refused("not_contiguous", "The slices are more than 10 mm, or twice their thickness, apart.")
    if values.dtype != np.int16:
        values = np.rint(np.nan_to_num(values.astype(np.float32), nan=PADDING_HU)).clip(PADDING_HU, 2**15 - 1)
    grid = Grid(np.arange(len(values), dtype=float) * step_mm, (pixel_mm[0], pixel_mm[1]))
    volume = Volume(np.ascontiguousarray(values, np.int16), grid, thickness_mm or step_mm)
    findings = measure(
        segment(volume, None if lung_mask is None else _labels(lung_mask, values.shape)), method or Method()
    )
    if lung_mask is not None:
        findings = replace(findings, caveats=(CORRECTED, *findings.caveats))
    return Scored(measured_scores(findings), _masks(findings, values.shape), findings.anatomy.tree)


def score_image(
    image: Image, method: Method | None = None, *, thickness_mm: float | None = None, lung_mask: Image | None = None
) -> Scored:
    """An axial SimpleITK image in HU, in any orientation. Masks are shaped like `GetArrayFromImage(image)`."""
    import SimpleITK

    def array_of(source: Any) -> Any:
        return SimpleITK.GetArrayViewFromImage(source)

    # Rows are the patient's z, y and x; columns are the array's axes.
    direction = np.reshape(image.GetDirection(), (3, 3))[::-1, ::-1]
    axes = np.abs(direction).argmax(axis=1)
    if np.abs(np.abs(direction) - np.eye(3)[axes]).max() > MOST_TILT:
        raise Refused("not_axial", "The image is tilted. Score its DICOM files, which keep the geometry.")
    flips = tuple(axis for axis in range(3) if direction[axis, axes[axis]] < 0)
    upright, mask = (
        None if each is None else np.flip(array_of(each).transpose(axes), flips) for each in (image, lung_mask)
    )
    spacing_mm = np.array(image.GetSpacing())[::-1][axes].tolist()
    found = score_array(np.asarray(upright), spacing_mm, method, thickness_mm=thickness_mm, lung_mask=mask)
    return replace(
        found, masks={label: np.flip(m, flips).transpose(axes.argsort()) for label, m in found.masks.items()}
    )


def _labels(mask: ArrayLike, shape: tuple[int, ...]) -> Labels:
    labels = np.asarray(mask)
    if labels.shape != shape or not labels.any() or not np.isin(labels, (0, 1, 2)).all():
        raise ValueError("lung_mask must be shaped like the image, with 1 and 2 for the lungs and 0 elsewhere")
    return np.ascontiguousarray(labels, np.uint8)


def _masks(findings: Findings, shape: tuple[int, ...]) -> dict[str, np.typing.NDArray[np.bool_]]:
    masks = {}
    for plan in plan_segs(findings).values():
        for each in plan.segments:
            masks[each.label] = np.zeros(shape, bool)
            masks[each.label][findings.anatomy.chest.box] = each.labels == each.value
    return masks
