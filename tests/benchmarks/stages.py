"""Seconds for each stage of one series, in a warm process. speed.py runs this."""

import json
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import highdicom as hd
import numpy as np

from emphysema_node.analysis import findings as measuring
from emphysema_node.analysis.measures.airway_tree import tree_readings
from emphysema_node.analysis.method import Method
from emphysema_node.analysis.segmentation.anatomy import segment
from emphysema_node.analysis.segmentation.lobes import find_lobes
from emphysema_node.dicom import codes
from emphysema_node.dicom.find import list_files, readable_headers
from emphysema_node.dicom.seg import SegWriter
from emphysema_node.dicom.segments import plan_segs
from emphysema_node.dicom.sources import Sources
from emphysema_node.pipeline import Order, process
from emphysema_node.report.documents import write_documents
from emphysema_node.report.evidence import gather
from emphysema_node.report.outputs import Outputs
from emphysema_node.tuning import tune_process
from emphysema_node.warm_up import warm_up
from tests.kit import rewrites as r
from tests.kit.chests import on_whole_grid
from tests.kit.real import volume_in


def stages(folder, out):
    seconds = {}

    def timed(name, work):
        started = time.perf_counter()
        result = work()
        seconds[name] = time.perf_counter() - started
        return result

    tune_process()
    warm_up()
    volume = timed("read", lambda: volume_in(folder))
    anatomy = timed("lung, airway and diaphragm masks", lambda: segment(volume))
    lobes, _ = timed(
        "lobes and airway walls", lambda: (find_lobes(anatomy), tree_readings(anatomy.chest.volume, anatomy.tree, None))
    )
    measuring.find_lobes = lambda _: lobes
    timed("all density measures", lambda: measuring.measure(replace(anatomy, tree=None), Method()))

    result = process(readable_headers(list_files([folder])), Order())
    timed(
        "pictures and PDF",
        lambda: write_documents(result.identity, result.scores, gather(result.findings), Outputs(), out),
    )
    writer = SegWriter(Sources(result.stack, result.identity), anatomy.chest.box)
    images, mask = r.load(folder), on_whole_grid(anatomy, anatomy.lungs, volume.hu.shape)
    segments = [hd.seg.SegmentDescription(n, "Lung", codes.ANATOMY, codes.LUNG, "MANUAL") for n in (1, 2)]
    names = (hd.UID(), 1, hd.UID(), 1, "a", "b", "1", "1")
    for name, build in (
        ("our frame", lambda: writer.build("lung", plan_segs(result.findings)["lung"])),
        ("highdicom frame", lambda: hd.seg.Segmentation(images, np.asarray(mask), "BINARY", segments, *names)),
    ):
        frames = timed(name, lambda build=build: (seg := build()).save_as(out / "seg") or seg.NumberOfFrames)
        seconds[name] /= frames
    return seconds


def decode():
    """Prints the seconds of a second reading, when whatever the first one started is running."""
    volume_in(Path(sys.argv[1]))
    started = time.perf_counter()
    volume_in(Path(sys.argv[1]))
    print(time.perf_counter() - started)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(stages(Path(sys.argv[1]), Path(scratch))))
