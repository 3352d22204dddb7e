"""The little of a volume that the pictures need. It is quick to gather, so drawing can follow the scores."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from emphysema_node.analysis.findings import Findings
from emphysema_node.analysis.measures.density import BINS_HU
from emphysema_node.analysis.segmentation.anatomy import Anatomy
from emphysema_node.analysis.volume import LEFT, RIGHT, SIDES, Floats, Labels, Mask
from emphysema_node.report.outlines import cut

Points = NDArray[np.float32]

LUNG_SAMPLE_MM = 3.0
EMPHYSEMA_SAMPLE_MM = 1.4
SHOWN_HU = (-1060, -600)


@dataclass(frozen=True)
class Evidence:
    """Cuts are as `outlines.cut` gives them. Points are rows of z, y and x in mm, and the mL that each stands for."""

    axial: Labels
    coronal: Labels
    sagittal: Labels
    right_lung: Points
    left_lung: Points
    airways: Points
    emphysema: Points
    right_dome: Points
    left_dome: Points
    # Rows: HU; the lung's share at each; and, with an adaptive threshold, its fit, the trachea's share and its fit.
    histograms: Floats
    # Rows: each distinct size in mL, and the clusters that are at least as large.
    clusters: Floats

    def save(self, path: Path) -> None:
        np.savez(path, **vars(self))

    @classmethod
    def load(cls, path: Path) -> Evidence:
        with np.load(path) as arrays:
            return cls(**arrays)


def gather(findings: Findings) -> Evidence:
    anatomy, emphysema = findings.anatomy, findings.emphysema
    pixel_mm = anatomy.chest.volume.grid.pixel_mm
    right, left = (_points(anatomy, anatomy.lungs, side, LUNG_SAMPLE_MM) for side in SIDES.values())
    low = _points(anatomy, emphysema, True, EMPHYSEMA_SAMPLE_MM)
    lungs = np.concatenate([right, left])
    # The axial cut goes where the emphysema is, if there is much; the others through the middle of a lung.
    z_mm = np.median(low[:, 0]) if low[:, 3].sum() > 20 else np.percentile(lungs[:, 0], 70)
    places = (
        int(np.abs(anatomy.chest.volume.grid.z_mm - z_mm).argmin()),
        int(np.percentile(lungs[:, 1], 55) / pixel_mm[0]),
        int(
            np.percentile(right[:, 2], 45) / pixel_mm[1] if len(right) else np.percentile(left[:, 2], 55) / pixel_mm[1]
        ),
    )
    axial, coronal, sagittal = (
        cut(anatomy, axis, index, emphysema, findings.lobes.labels) for axis, index in enumerate(places)
    )
    voxel_ml = np.median(anatomy.chest.volume.grid.voxel_ml)
    voxels = np.rint(findings.cluster_ml / voxel_ml)
    sizes, counts = np.unique(voxels[voxels > 1], return_counts=True)
    return Evidence(
        axial,
        coronal,
        sagittal,
        right,
        left,
        _points(anatomy, anatomy.airways, True, 0),
        low,
        _dome(anatomy, RIGHT),
        _dome(anatomy, LEFT),
        _histograms(findings),
        np.array([sizes * voxel_ml, counts[::-1].cumsum()[::-1]]),
    )


def _points(anatomy: Anatomy, labels: Labels | Mask, value: int, sample_mm: float) -> Points:
    grid = anatomy.chest.volume.grid
    every = [max(round(sample_mm / size), 1) for size in grid.spacing_mm]
    sampled = np.ascontiguousarray(labels[:: every[0], :: every[1], :: every[2]])
    sampled = sampled if sampled.dtype == bool else sampled == value
    z, y, x = (
        index * step
        for index, step in zip(np.unravel_index(np.flatnonzero(sampled), sampled.shape), every, strict=True)
    )
    columns = grid.z_mm[z], y * grid.pixel_mm[0], x * grid.pixel_mm[1], grid.voxel_ml[z] * np.prod(every)
    return np.column_stack(columns).astype(np.float32)


def _dome(anatomy: Anatomy, side: int) -> Points:
    if not (dome := anatomy.domes.get(side)):
        return np.empty((0, 4), np.float32)
    y, x = np.nonzero(dome.footprint)
    return np.column_stack([dome.floor_mm[y, x], y * dome.pixel_mm[0], x * dome.pixel_mm[1], 0 * x]).astype(np.float32)


def _histograms(findings: Findings) -> Floats:
    shown = (SHOWN_HU[0] <= BINS_HU) & (SHOWN_HU[1] >= BINS_HU)
    hu = BINS_HU[shown].astype(float)
    rows = [hu, findings.scanned["both"].ml[shown] / findings.scanned["both"].volume_ml]
    if findings.adaptive:
        fit = findings.adaptive.threshold
        lung, air = (mixture.below(hu + 0.5) - mixture.below(hu - 0.5) for mixture in (fit.lung, fit.air))
        rows += [lung, fit.air_shares[shown], air]
    return np.array(rows)
