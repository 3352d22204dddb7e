"""Our results as other programs read them."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK
from typer.testing import CliRunner

from emphysema_node.cli import app

BIN = Path(sys.executable).parent
SEGS = ("lung.seg.dcm", "airway.seg.dcm", "diaphragm.seg.dcm", "emphysema.seg.dcm")


def command(*arguments, **options):
    """Run the command line in this process. An unforeseen error is raised, not turned into a status."""
    return CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False, **options)


class Analysis:
    def __init__(self, source, out, *options):
        result = command("analyze", source, "--out", out, *options)
        self.status, self.messages, self.out = result.exit_code, result.stderr, out

    @property
    def rows(self):
        with (self.out / "scores.csv").open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    @property
    def folders(self):
        return sorted(path for path in self.out.iterdir() if path.is_dir())

    @property
    def folder(self):
        assert len(self.folders) == 1, self.messages
        return self.folders[0]

    @property
    def scores(self):
        return json.loads((self.folder / "scores.json").read_text())


def dciodvfy_errors(path):
    report = subprocess.run(["dciodvfy", path], capture_output=True, text=True, errors="replace", check=False)
    return [line for line in report.stderr.splitlines() if line.startswith("Error")]


def points_by_dcmqi(path, scratch):
    """For each segment's label, the patient coordinates of its voxels."""
    scratch.mkdir()
    subprocess.run(
        [BIN / "segimage2itkimage", "--inputDICOM", path, "--outputDirectory", scratch], check=True, capture_output=True
    )
    points = {}
    for number, group in enumerate(json.loads((scratch / "meta.json").read_text())["segmentAttributes"], start=1):
        image = SimpleITK.ReadImage(scratch / f"{number}.nrrd")
        axes = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
        for segment in group:
            indices = np.argwhere(SimpleITK.GetArrayViewFromImage(image) == segment["labelID"])[:, ::-1]
            points[segment["SegmentLabel"]] = indices @ axes.T + image.GetOrigin()
    return points


def frames_of(path):
    """Each frame of a SEG, read with plain pydicom: its segment's label, its functional groups, and its pixels."""
    seg = pydicom.dcmread(path)
    labels = {segment.SegmentNumber: segment.SegmentLabel for segment in seg.SegmentSequence}
    for groups, pixels in zip(seg.PerFrameFunctionalGroupsSequence, seg.pixel_array, strict=True):
        yield labels[groups.SegmentIdentificationSequence[0].ReferencedSegmentNumber], groups, pixels.astype(bool)


def source_of(groups):
    return groups.DerivationImageSequence[0].SourceImageSequence[0]


def masks_on(images, path):
    """For each segment's label, its mask on these single-frame images, matched by their UIDs."""
    order = {image.SOPInstanceUID: index for index, image in enumerate(images)}
    masks = {}
    for label, groups, pixels in frames_of(path):
        index = order[source_of(groups).ReferencedSOPInstanceUID]
        assert np.allclose(
            groups.PlanePositionSequence[0].ImagePositionPatient, images[index].ImagePositionPatient, atol=0.02
        )
        masks.setdefault(label, np.zeros((len(images), *pixels.shape), bool))[index] = pixels
    return masks


def numbers_by_dcmqi(path, scratch):
    """For each measurement group's name, its numbers by code value."""
    subprocess.run(
        [BIN / "tid1500reader", "--inputDICOM", path, "--outputMetadata", scratch], check=True, capture_output=True
    )
    return {
        group["TrackingIdentifier"]: {
            item["quantity"]["CodeValue"]: float(item["value"]) for item in group["measurementItems"]
        }
        for group in json.loads(scratch.read_text())["Measurements"]
    }
