"""The figures in docs/accuracy.md:  python -m tests.benchmarks.accuracy FOLDER

FOLDER holds a folder of DICOM for each series of ../shared/ct/more.tsv, named by its id.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import SimpleITK

from emphysema_node.analysis.measures.airway_tree import measure_walls
from emphysema_node.analysis.segmentation.anatomy import segment
from emphysema_node.analysis.verdicts import Refused
from emphysema_node.cohort.change import Yardstick, compare
from emphysema_node.cohort.models import load_model
from emphysema_node.phantom.scene import Truth
from emphysema_node.report.table import scored_row, write_table
from tests.kit.breaths import COMPENSATED, breathed, scores_for
from tests.kit.chests import dice, on_whole_grid, routine, sharpened, thickened
from tests.kit.fissures import distances_mm
from tests.kit.readback import command
from tests.kit.real import CHESTS, findings_of, real_findings, real_path, real_volume, volume_in
from tests.kit.tubes import KERNELS, tube

BREATHING = ("lidc-0028", "petctdx-a0001-soft", "lung1-001", "lidc-0001", "lidc-0005")


def show(*cells):
    print("|", " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def each_series(folders):
    show(
        "series",
        "mm",
        "mL",
        "index",
        "as scanned",
        "Perc15",
        "adaptive",
        "branches",
        "lobes",
        "points",
        "median mm",
        "LDHR change %",
    )
    for name, folder in folders.items():
        try:
            found = findings_of(volume := volume_in(folder))
        except Refused as refusal:
            show(name, refusal.message)
            continue
        keys = (
            ["emphysema_index_percent"],
            ["as_scanned", "emphysema_index_percent"],
            ["perc15_hu"],
            ["adaptive_percent"],
        )
        distances = distances_mm(name, found) if found.lobes.found else []
        thick = [findings_of(thickened(volume, mm)) for mm in (2.5, 5) if volume.thickness_mm < 2]
        changes = [100 * abs(each.value("diaphragm", "ldhr") / found.value("diaphragm", "ldhr") - 1) for each in thick]
        show(
            name,
            volume.thickness_mm,
            round(found.value("regions", "both", "volume_ml")),
            *(found.value("regions", "both", *key) for key in keys),
            found.value("airways", "branches"),
            len(found.lobes.found),
            len(distances),
            float(np.median(distances)) if len(distances) else "",
            max(changes, default=""),
        )


def contours():
    reference = SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(real_path("lung1-001.lungs.nrrd")))
    anatomy, aerated = real_findings("lung1-001").anatomy, real_volume("lung1-001").hu < -300
    for side, slices in ((1, slice(None)), (2, np.arange(len(reference)) != 43)):
        ours, theirs = (
            labels[slices] == side for labels in (on_whole_grid(anatomy, anatomy.lungs, reference.shape), reference)
        )
        show("Dice", side, dice(ours, theirs), dice(ours & aerated[slices], theirs & aerated[slices]))


def thick_airways():
    for step_mm in (2.5, 5.0, 7.5, 10.0):
        overlaps = []
        for scale in (0.8, 0.95, 1.1):
            chest = routine(step_mm=step_mm, scale=scale, pixel_mm=0.9)
            anatomy, below = segment(chest.volume), chest.volume.grid.z_mm < 140 * scale
            airways = on_whole_grid(anatomy, anatomy.airways, chest.truth.shape)
            overlaps.append(dice(airways[below], chest.truth[below] == Truth.AIRWAY))
        show("phantom airways, Dice", step_mm, *overlaps)


def kernels():
    for name in ("petctdx-a0001-soft", "lidc-0028", "lung1-001"):
        found = [
            findings_of(sharpened(real_volume(name), *strength))
            for strength in ((0, 50), (0.7, 20), (1.5, 40), (2.5, 70))
        ]
        show(
            name,
            "sharpened",
            *(each.value("regions", "both", key) for key in ("emphysema_index_percent", "perc15_hu") for each in found),
        )


def tubes():
    random = np.random.default_rng(99)
    for kernel in KERNELS:
        sizes = random.uniform((2, 0.5), (10, 2), (40, 2))
        made = (tube(*size, kernel, random, vessel=number % 3 == 0) for number, size in enumerate(sizes))
        errors = np.array([measure_walls(volume, [branch], -1000)[:, 0] for volume, branch in made]) - sizes
        show("tubes", kernel, int(np.isfinite(errors[:, 0]).sum()), *np.nanmax(abs(errors), axis=0).tolist())


def breaths(folders, scratch):
    """The fitted model for each series is trained on the breaths of the others."""
    scans, training = {}, (0.8, 0.9, 1.1, 1.22)
    for name in BREATHING:
        anatomy = findings_of(volume := volume_in(folders[name])).anatomy
        cases = [(1, 1), (1, 0.92), *((f, t) for f in (0.85, 1.15) for t in (1, 0.92)), *((f, 1) for f in training)]
        scans[name] = {case: scores_for(breathed(volume, anatomy, *case), date="20260201") for case in cases}
        scans[name]["first"] = scores_for(volume)
        scans[name]["free"] = scores_for(breathed(volume, anatomy, 0.85, crude=True))
    for name, own in scans.items():
        pairs = [(other["first"], other[f, 1]) for key, other in scans.items() if key != name for f in training]
        with (scratch / "scores.csv").open("w", newline="") as file:
            write_table(
                [
                    scored_row(each) | {"patient_id": f"P{n}", "series_instance_uid": f"{n}.{m}"}
                    for n, pair in enumerate(pairs)
                    for m, each in enumerate(pair)
                ],
                file,
            )
        command("fit", "inspiration", scratch / "scores.csv", "--out", scratch / "m.json")

        def change(case, model=None, own=own):
            return compare(own["first"], own[case], Yardstick(model))

        for model in (None, load_model(scratch / "m.json")):
            for key in COMPENSATED:
                removed = [
                    100 - 100 * abs((m := change((f, 1), model).measures[key]).compensated_change / m.change)
                    for f in (0.85, 1.15)
                ]
                kept = [
                    100
                    * change((f, 0.92), model).measures[key].compensated_change
                    / change((1, 0.92)).measures[key].change
                    for f in (0.85, 1.15)
                ]
                used = [key in change((f, 1), model).compensation for f in (0.85, 1.15)]
                show(name, "fitted" if model else "sponge", key, "removed", *removed, "kept", *kept, used)
        free = change("free").measures["mean_hu"]
        show(name, "mean density removed, crude breath", 100 - 100 * abs(free.compensated_change / free.change))


if __name__ == "__main__":
    series = {name: real_path(name) for name in (*CHESTS, "neg-abdomen")} | {
        path.name: path for path in sorted(Path(sys.argv[1]).iterdir())
    }
    each_series(series)
    contours()
    thick_airways()
    kernels()
    tubes()
    with tempfile.TemporaryDirectory() as folder:
        breaths(series, Path(folder))
