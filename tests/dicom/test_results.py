"""The SEGs, the SR, scores.json and the table say the same, to other programs too."""

import highdicom as hd
import numpy as np
import pydicom
import pytest

from emphysema_node import __version__
from emphysema_node.phantom.images import ct_images
from tests.kit import rewrites as r
from tests.kit.chests import RIGHT, routine, tiny
from tests.kit.readback import SEGS, Analysis, dciodvfy_errors, masks_on, numbers_by_dcmqi, points_by_dcmqi
from tests.kit.real import real_path


@pytest.fixture(scope="module", params=["phantom", "lidc-0028"])
def scored(request, tmp_path_factory):
    images = ct_images(tiny().volume) if request.param == "phantom" else r.load(real_path(request.param))
    folder = tmp_path_factory.mktemp("scored")
    r.saved(images, folder / "in")
    analysis = Analysis(folder / "in", folder / "out")
    return images, analysis, {k: v for name in SEGS for k, v in masks_on(images, analysis.folder / name).items()}


def test_every_object_is_valid_and_lies_in_the_source_study(scored):
    images, analysis, _ = scored
    for path in analysis.folder.glob("*.dcm"):
        result = pydicom.dcmread(path)
        assert not dciodvfy_errors(path)
        assert (result.StudyInstanceUID, result.PatientID) == (images[0].StudyInstanceUID, images[0].PatientID)
        assert result.SeriesDescription.endswith(f"of #{images[0].SeriesNumber}")
        if result.Modality == "SEG":
            assert (result.FrameOfReferenceUID, result.SegmentationType) == (images[0].FrameOfReferenceUID, "BINARY")
            assert all("RecommendedDisplayCIELabValue" in segment for segment in result.SegmentSequence)
    assert "-950 HU" in pydicom.dcmread(analysis.folder / "emphysema.seg.dcm").SeriesDescription


@pytest.mark.parametrize("name", SEGS)
def test_dcmqi_and_highdicom_read_the_same_masks(scored, name, tmp_path):
    images, analysis, masks = scored
    seg, points = hd.seg.segread(analysis.folder / name), points_by_dcmqi(analysis.folder / name, tmp_path / "dcmqi")
    stack = seg.get_pixels_by_source_instance([i.SOPInstanceUID for i in images], assert_missing_frames_are_empty=True)
    corners, (row_mm, column_mm) = np.array([i.ImagePositionPatient for i in images], float), images[0].PixelSpacing
    assert seg.get_volume().array.sum() == stack.sum()
    for number, segment in enumerate(seg.SegmentSequence):
        mask = masks[segment.SegmentLabel]
        z, y, x = np.nonzero(mask)
        assert np.array_equal(stack[..., number], mask)
        assert np.allclose(
            points[segment.SegmentLabel], corners[z] + np.column_stack([x * column_mm, y * row_mm, 0 * z]), atol=0.01
        )


def test_the_segments_are_those_of_the_contract(scored):
    *_, masks = scored
    lungs = masks["Right lung"] | masks["Left lung"]
    assert list(masks) == [
        *("Right lung", "Left lung", "Airways", "Right diaphragm", "Left diaphragm"),
        *("Emphysema", "Emphysema (adaptive)"),
    ]
    assert not (lungs & masks["Airways"]).any()
    assert not (masks["Emphysema"] & ~lungs).any()
    assert np.nonzero(masks["Right lung"])[2].mean() < np.nonzero(masks["Left lung"])[2].mean()


def test_scores_recomputed_from_segs_and_pixels_equal_the_sr_the_json_and_the_table(scored, tmp_path):
    images, analysis, masks = scored
    hu, report = (
        np.stack([r.hu_of(image) for image in images]),
        numbers_by_dcmqi(analysis.folder / "report.sr.dcm", tmp_path / "sr"),
    )
    step_mm = float(images[1].ImagePositionPatient[2] - images[0].ImagePositionPatient[2])
    voxel_ml = np.prod(np.array(images[0].PixelSpacing, float)) * step_mm / 1000
    for region, group, mask in (
        ("both", "Both lungs", masks["Right lung"] | masks["Left lung"]),
        ("right", "Right lung", masks["Right lung"]),
        ("left", "Left lung", masks["Left lung"]),
    ):
        values, scores = hu[mask], analysis.scores["regions"][region]
        prefix = "" if region == "both" else f"{region}_"
        for path, code, value in (
            (["volume_ml"], "118565006", values.size * voxel_ml),
            (["mass_g"], "118538004", np.sum(values + 1000.0) * voxel_ml / 1000),
            (["mean_hu"], "MLD", values.mean()),
            (["emphysema_index_percent"], "EI", 100 * masks["Emphysema"][mask].mean()),
            (["adaptive_percent"], "AT-EI", 100 * masks["Emphysema (adaptive)"][mask].mean()),
            (["as_scanned", "laa950_percent"], "LAA950-RAW", 100 * np.mean(values < -950)),
            (["as_scanned", "laa910_percent"], "LAA910-RAW", 100 * np.mean(values < -910)),
            (["as_scanned", "perc15_hu"], "PERC15-RAW", np.sort(values)[15 * values.size // 100]),
        ):
            stored = scores[path[0]][path[1]] if path[1:] else scores[path[0]]
            assert stored == pytest.approx(value, abs=0.00051)
            assert report[group][code] == stored == float(analysis.rows[0][prefix + "_".join(path)])
    assert report["Airways"]["118565006"] == pytest.approx(masks["Airways"].sum() * voxel_ml, abs=0.001)
    assert report["Diaphragm"]["LDHR"] == analysis.scores["diaphragm"]["ldhr"]
    assert report["Left lower third"]["EI"] == analysis.scores["regions"]["left_lower_third"]["emphysema_index_percent"]


def test_the_sr_refers_to_its_segments_and_names_its_method(scored):
    _, analysis, _ = scored
    sr = hd.sr.srread(analysis.folder / "report.sr.dcm")
    segs = {seg.SOPInstanceUID: seg for seg in map(pydicom.dcmread, analysis.folder.glob("*.seg.dcm"))}
    assert (sr.VerificationFlag, sr.ContentTemplateSequence[0].TemplateIdentifier) == ("UNVERIFIED", "1500")
    referred = {}
    for group in sr.content.get_volumetric_roi_measurement_groups():
        segment = group.referenced_segment
        number = segment.referenced_segment_numbers[0]
        referred[group.tracking_identifier] = (
            segs[segment.referenced_sop_instance_uid].SegmentSequence[number - 1].SegmentLabel
        )
    assert referred["Left upper third"] == referred["Left lung"] == "Left lung"
    assert referred["Right diaphragm"] == "Right diaphragm"
    assert set(segs) <= {instance for _, _, instance, _ in sr.get_evidence()}
    texts = {element.value for element in sr.iterall() if element.keyword == "TextValue"}
    assert {"emphysema-node", __version__, "Emphysema index threshold: -950 HU"} <= texts
    assert {warning["message"] for warning in analysis.scores["warnings"]} <= texts
    assert any("Not a cleared medical device" in text for text in texts)


def test_no_voxel_below_the_threshold_gives_a_valid_seg_and_zero(tmp_path):
    r.saved(ct_images(routine(holes=0, noise_hu=8).volume), tmp_path / "in")
    analysis = Analysis(tmp_path / "in", tmp_path / "out")
    path = analysis.folder / "emphysema.seg.dcm"
    assert analysis.scores["regions"]["both"]["emphysema_index_percent"] == 0
    assert not dciodvfy_errors(path)
    assert not hd.seg.segread(path).get_volume().array.any()
    assert not any(map(len, points_by_dcmqi(path, tmp_path / "dcmqi").values()))


def test_one_lung_gives_valid_objects_with_one_segment(tmp_path):
    images = ct_images(routine(lungs=(RIGHT,)).volume)
    r.saved(images, tmp_path / "in")
    analysis = Analysis(tmp_path / "in", tmp_path / "out")
    assert list(masks_on(images, analysis.folder / "lung.seg.dcm")) == ["Right lung"]
    assert not [error for path in analysis.folder.glob("*.dcm") for error in dciodvfy_errors(path)]
    assert analysis.scores["regions"]["left"]["volume_ml"] is None
    assert analysis.rows[0]["left_volume_ml"] == ""


def test_result_uids_follow_the_pixels_and_the_settings_but_not_the_storage(tmp_path):
    def uids(name, rewrite=None, *options):
        r.saved(ct_images(tiny().volume), tmp_path / name, rewrite)
        folder = Analysis(tmp_path / name, tmp_path / f"{name}-out", *options).folder
        return {pydicom.dcmread(path).SOPInstanceUID for path in folder.glob("*.dcm")}

    plain = uids("plain")
    assert uids("compressed", r.compressed(pydicom.uid.JPEGLSLossless)) == plain
    assert not uids("denser", r.setting(RescaleIntercept=-1023)) & plain
    assert not uids("threshold", None, "--threshold", "-940") & plain
