"""Inputs of ten times the usual size."""

import numpy as np

from emphysema_node.analysis.volume import Grid, Volume
from emphysema_node.config import load_settings
from emphysema_node.jobs.site import open_site
from emphysema_node.phantom.images import ct_images, save_images
from tests.kit.breaths import scores_for
from tests.kit.chests import tiny
from tests.kit.cohorts import lung_function, simulated_scores
from tests.kit.real import volume_in
from tests.kit.tables import fill


def resliced(source, folder, count):
    """The same chest in this many overlapping slices."""
    volume = volume_in(source)
    places = np.linspace(0, len(volume.hu) - 1.001, count)
    hu = np.stack(
        [(volume.hu[int(z)] * (1 - z % 1) + volume.hu[int(z) + 1] * (z % 1)).round().astype(np.int16) for z in places]
    )
    grid = Grid(np.linspace(*volume.grid.z_mm[[0, -1]], count), volume.grid.pixel_mm)
    save_images(ct_images(Volume(hu, grid, volume.thickness_mm)), folder)
    return folder


def cohort(folder, rows):
    folder.mkdir()
    (scores := simulated_scores(rows)).to_csv(folder / "scores.csv", index=False)
    lung_function(scores, wall=-40).to_csv(folder / "table.csv", index=False)
    return folder / "table.csv"


def fill_node(node, count):
    fill(open_site(load_settings(node.config)), count, scores_for(tiny().volume))
