"""Model-labelled points on the fissures of real series, marked on plain sagittal images.

z is the table position; y and x are counted from the first pixel.
"""

import csv
from pathlib import Path

import numpy as np
from scipy import spatial

from emphysema_node.analysis.segmentation.morphology import FACES

with Path(__file__).with_name("fissure_points.csv").open() as file:
    POINTS = list(csv.DictReader(file))


def distances_mm(name, findings):
    """From each point, in a lung that was divided, to the nearest face between two lobes."""
    divided = {lobe.partition("_")[0] for lobe in findings.lobes.found}
    points = [
        [float(row[key]) for key in ("z_mm", "y_mm", "x_mm")]
        for row in POINTS
        if row["series"] == name and row["side"] in divided
    ]
    labels, chest, faces = findings.lobes.labels, findings.anatomy.chest, []
    for step in FACES[:3]:
        first, second = (
            labels[tuple(slice(None, -n or None) for n in step)],
            labels[tuple(slice(n, None) for n in step)],
        )
        faces.append(np.argwhere((first != second) & (first > 0) & (second > 0)) + step / 2)
    z, y, x = np.concatenate(faces).T
    grid = chest.volume.grid
    in_plane = (np.column_stack([y, x]) + [box.start for box in chest.box[1:]]) * grid.pixel_mm
    border = np.column_stack([np.interp(z, np.arange(len(labels)), grid.z_mm), in_plane])
    return spatial.KDTree(border).query(points)[0] if points else np.empty(0)
