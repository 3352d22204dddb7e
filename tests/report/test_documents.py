"""The PDF, the summary image, the mask files and the table."""

import subprocess

import numpy as np
import pandas as pd
import pydicom
import pytest
import SimpleITK

from emphysema_node.phantom.images import ct_images
from tests.kit import rewrites as r
from tests.kit.chests import tiny
from tests.kit.readback import Analysis, masks_on, points_by_dcmqi


def text_of(pdf, page):
    return " ".join(
        subprocess.check_output(["pdftotext", "-f", str(page), "-l", str(page), pdf, "-"], text=True).split()
    )


def test_the_report_has_the_patient_the_scores_and_the_evidence_and_keeps_names_as_text(tmp_path):
    name = "#emph[x]<b>^Ölçü=山田^太郎=홍^길동"
    r.saved(ct_images(tiny().volume), tmp_path / "in", r.setting(SpecificCharacterSet="ISO_IR 192", PatientName=name))
    analysis = Analysis(tmp_path / "in", tmp_path / "out")
    pdf, index = analysis.folder / "report.pdf", analysis.scores["regions"]["both"]["emphysema_index_percent"]
    first = text_of(pdf, 1)
    assert all(
        words in first for words in ("#emph[x]<b> Ölçü", "山田", "길동", "PHANTOM", "Not a cleared medical device")
    )
    assert f"{index:.1f}% of the lung volume lies below -950 HU" in first
    assert all(w["message"] in first for w in analysis.scores["warnings"] if not w["code"].endswith("unmeasured"))
    assert all(words in text_of(pdf, 2) for words in ("Evidence", "Trachea", "Cluster sizes", "2/2"))
    assert pydicom.dcmread(analysis.folder / "report.pdf.dcm").EncapsulatedDocument.rstrip(b"\0") == pdf.read_bytes()
    picture = pydicom.dcmread(analysis.folder / "summary.sc.dcm").pixel_array
    assert not picture[0].any()
    assert (picture == (213, 94, 0)).all(axis=2).sum() > 500
    assert pd.read_csv(analysis.out / "scores.csv").emphysema_index_percent.tolist() == [index]


def test_each_output_can_be_switched_off(new_scan, tmp_path):
    source = new_scan().paths[0].parent
    (tmp_path / "node.toml").write_text("[reports]\npdf = false\nsummary_image = false")
    assert len(list(Analysis(source, tmp_path / "out", "--config", tmp_path / "node.toml").folder.iterdir())) == 6
    assert [path.name for path in Analysis(source, tmp_path / "out", "--scores-only").folder.iterdir()] == [
        "scores.json"
    ]


def flipped_rows(images):
    for image in images:
        image.PixelData = image.pixel_array[::-1].tobytes()
        image.ImageOrientationPatient = [1, 0, 0, 0, -1, 0]
        image.ImagePositionPatient[1] = -image.ImagePositionPatient[1]
    return images


@pytest.mark.parametrize(("form", "name"), [("nifti", "lung.nii.gz"), ("nrrd", "lung.nrrd")])
def test_mask_files_lie_where_the_seg_does_and_come_back_corrected(form, name, new_scan, tmp_path):
    source = new_scan(rewrite=flipped_rows).paths[0].parent
    ours = Analysis(source, tmp_path / "ours", "--masks", form)
    image = SimpleITK.ReadImage(ours.folder / name)
    labels = SimpleITK.GetArrayFromImage(image)
    centre = image.TransformContinuousIndexToPhysicalPoint(np.argwhere(labels == 1).mean(axis=0)[::-1].tolist())
    assert centre == pytest.approx(
        points_by_dcmqi(ours.folder / "lung.seg.dcm", tmp_path / "q")["Right lung"].mean(axis=0), abs=0.01
    )

    # A user cuts away a slab, numbers the sides the other way round, and saves in another orientation.
    labels[30:34, :60] = 0
    edited = SimpleITK.GetImageFromArray(np.array([0, 2, 1], np.uint8)[labels])
    edited.CopyInformation(image)
    SimpleITK.WriteImage(SimpleITK.DICOMOrient(edited, "SAR"), tmp_path / name)
    corrected = Analysis(source, tmp_path / "theirs", "--lung-mask", tmp_path / name)
    assert np.array_equal(masks_on(r.load(source), corrected.folder / "lung.seg.dcm")["Right lung"], labels == 1)
    assert "corrected_mask" in corrected.rows[0]["warnings"]

    edited.SetOrigin(np.add(image.GetOrigin(), (1, 0, 0)).tolist())
    SimpleITK.WriteImage(edited, tmp_path / name)
    assert (
        "do not lie on those of the images" in Analysis(source, tmp_path / "x", "--lung-mask", tmp_path / name).messages
    )


def test_a_seg_is_taken_as_the_lung_mask_of_its_own_series_only(new_scan, tmp_path):
    source, other = (new_scan().paths[0].parent for _ in range(2))
    ours = Analysis(source, tmp_path / "ours")
    again = Analysis(source, tmp_path / "again", "--lung-mask", ours.folder / "lung.seg.dcm")
    assert again.scores["regions"] == ours.scores["regions"]
    assert Analysis(other, tmp_path / "other", "--lung-mask", ours.folder / "lung.seg.dcm").status == 3
