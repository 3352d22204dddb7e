"""However one scan is stored, it gives the same scores and SEGs that lie on it."""

from functools import cache

import numpy as np
import pydicom
import pytest
from pydicom import uid
from scipy.spatial import cKDTree

from emphysema_node.phantom.images import ct_images
from emphysema_node.phantom.scene import LUNGS
from tests.kit import rewrites as r
from tests.kit.chests import dice, routine, tiny
from tests.kit.readback import SEGS, Analysis, dciodvfy_errors, frames_of, masks_on, points_by_dcmqi, source_of
from tests.kit.real import real_path

MEASURED = ("threshold_hu", "regions", "adaptive", "diaphragm", "airways", "warnings")
SAME = {
    "implicit VR": r.each(lambda image, _: setattr(image.file_meta, "TransferSyntaxUID", uid.ImplicitVRLittleEndian)),
    "JPEG-LS": r.compressed(uid.JPEGLSLossless),
    "JPEG 2000": r.compressed(uid.JPEG2000Lossless),
    "HTJ2K": r.high_throughput,
    "Enhanced CT": r.multi_frame(uid.EnhancedCTImageStorage),
    "Legacy Converted CT": r.multi_frame(uid.LegacyConvertedEnhancedCTImageStorage),
    "Enhanced CT, compressed": lambda x: r.compressed(uid.JPEGLSLossless)(r.multi_frame(uid.EnhancedCTImageStorage)(x)),
    "instance numbers reversed": r.setting(InstanceNumber=lambda index: 1000 - index),
    "instance numbers repeated": r.setting(InstanceNumber=1),
    "instance numbers absent": r.setting(InstanceNumber=None),
    "an acquisition number for each step": r.setting(AcquisitionNumber=lambda index: 1 + index // 8),
    "feet first": r.turned(flip_columns=True),
    "prone": r.turned(flip_rows=True, flip_columns=True),
    "flipped rows": r.turned(flip_rows=True),
    "decubitus": r.turned(transpose=True, flip_rows=True),
    "rescale by slice": r.stored_as(np.int16, intercept=lambda index: -1000 - 13 * (index % 5)),
    "slope of a half": r.stored_as(np.int16, slope=0.5, intercept=0),
    "unsigned": r.stored_as(np.uint16, intercept=-8192),
    "unsigned above 32,767": r.stored_as(np.uint16, intercept=-33000),
    "12 bits under an overlay": r.stored_as(np.uint16, bits=12, junk=0x8000),
    "SpacingBetweenSlices wrong": r.setting(SpacingBetweenSlices=-17),
    "SliceThickness absent": r.setting(SliceThickness=None, SpacingBetweenSlices=None),
    "SliceThickness negative": r.setting(SliceThickness=-1),
    "SliceThickness absurd": r.setting(SliceThickness=300),
    "rounded positions and jitter": r.jittered,
    "intruders": r.with_intruders,
}
ON_FILES = {
    "big endian": r.transcoded("dcmconv", "+tb"),
    "no preamble": r.transcoded("dcmconv", "-F", "+ti"),
    "RLE": r.transcoded("dcmcrle"),
    "JPEG Lossless": r.transcoded("dcmcjpeg", "+e1"),
    "JPEG Lossless, predictor 6": r.transcoded("dcmcjpeg", "+el"),
}


@cache
def originals(source):
    return ct_images(tiny().volume) if source == "phantom" else r.load(real_path(source))


@cache
def plain(source, scratch):
    images, folder = originals(source), scratch / f"plain-{source}"
    r.saved(images, folder / "in")
    analysis = Analysis(folder / "in", folder / "out")
    points = points_by_dcmqi(analysis.folder / "emphysema.seg.dcm", folder / "dcmqi")["Emphysema"]
    return images, analysis.scores, points


@pytest.fixture
def no_pictures(monkeypatch):
    for key in ("PDF", "SUMMARY_IMAGE"):
        monkeypatch.setenv(f"EMPHYSEMA_REPORTS__{key}", "false")


def leaves(value, path=()):
    if isinstance(value, dict):
        return {key: leaf for name, part in value.items() for key, leaf in leaves(part, (*path, name)).items()}
    return {path: value}


# One of each kind always runs on the real series too.
ALWAYS = ("JPEG-LS", "JPEG Lossless", "Enhanced CT", "decubitus", "rescale by slice", "rounded positions and jitter")
FORMS = [
    *((form, "phantom") for form in SAME | ON_FILES),
    *(
        pytest.param(f, "petctdx-a0001-soft", marks=[] if f in ALWAYS else pytest.mark.thorough)
        for f in SAME | ON_FILES
    ),
]


@pytest.mark.parametrize(("form", "source"), FORMS)
@pytest.mark.usefixtures("no_pictures")
def test_the_scores_and_the_place_of_every_voxel_are_the_same_with(form, source, tmp_path, tmp_path_factory):
    images, scores, points = plain(source, tmp_path_factory.getbasetemp())
    paths = r.saved(images, tmp_path / "in", SAME.get(form))
    ON_FILES.get(form, len)(paths)
    analysis = Analysis(tmp_path / "in", tmp_path / "out")
    assert analysis.status == 0, analysis.messages
    found, expected = (leaves({key: each[key] for key in MEASURED}) for each in (analysis.scores, scores))
    assert found.pop(("warnings",)) == expected.pop(("warnings",))
    if "jitter" in form:
        # The step itself is then known only to the rounding.
        expected = {key: value and pytest.approx(float(value), rel=1e-4, abs=0.0011) for key, value in expected.items()}
        found = {key: value and float(value) for key, value in found.items()}
    assert found == expected
    seg = analysis.folder / "emphysema.seg.dcm"
    placed = points_by_dcmqi(seg, tmp_path / "dcmqi")["Emphysema"]
    assert len(placed) == len(points)
    assert cKDTree(points).query(placed)[0].max() < 0.05
    assert not dciodvfy_errors(seg)


def test_segs_of_a_multi_frame_image_refer_to_its_frames(tmp_path):
    (whole,) = r.multi_frame(uid.EnhancedCTImageStorage)(originals("phantom"))
    r.saved([whole], tmp_path / "in")
    frames = list(frames_of(Analysis(tmp_path / "in", tmp_path / "out").folder / "lung.seg.dcm"))
    assert len(frames) > 50
    for _, groups, _ in frames:
        source = source_of(groups)
        assert (source.ReferencedSOPClassUID, source.ReferencedSOPInstanceUID) == (
            whole.SOPClassUID,
            whole.SOPInstanceUID,
        )
        theirs = whole.PerFrameFunctionalGroupsSequence[source.ReferencedFrameNumber - 1].PlanePositionSequence[0]
        assert groups.PlanePositionSequence[0].ImagePositionPatient == pytest.approx(list(theirs.ImagePositionPatient))


@cache
def chest():
    return routine(step_mm=2.0, span_mm=(-150, 200), field_mm=400)


@pytest.mark.parametrize(
    ("rewrite", "even"),
    [
        pytest.param(r.tilted(15), False, id="gantry tilt"),
        pytest.param(r.tilted(-25), False, id="gantry tilt the other way", marks=pytest.mark.thorough),
        pytest.param(r.drifting, False, id="drifting corner"),
        pytest.param(r.coarser_below, False, id="change of step"),
        pytest.param(r.repeated_pixels(2, 1), True, id="non-square pixels"),
        pytest.param(lambda x: r.turned(transpose=True)(r.repeated_pixels(1, 2)(x)), True, id="non-square, decubitus"),
        pytest.param(
            lambda x: r.repeated_pixels(3, 3)(cropped(x[::2], 32, 288)),
            True,
            id="768 square",
            marks=pytest.mark.thorough,
        ),
        pytest.param(lambda x: r.repeated_pixels(4, 4)(cropped(x[::2], 32, 288)), True, id="1024 square"),
        pytest.param(lambda x: cropped(x, 30, 283), True, id="frames that do not end on a byte"),
        pytest.param(r.setting(SliceThickness=4), True, id="overlapping slices"),
    ],
)
@pytest.mark.usefixtures("no_pictures")
def test_volumes_are_right_and_segs_lie_on_the_source_grid_with(rewrite, even, tmp_path):
    images = rewrite(ct_images(chest().volume))
    r.saved(images, tmp_path / "in")
    analysis = Analysis(tmp_path / "in", tmp_path / "out")
    scores, masks = analysis.scores, masks_on(images, analysis.folder / "lung.seg.dcm")
    hu = np.stack([r.hu_of(image) for image in images])
    for side, lung in zip(("right", "left"), LUNGS, strict=True):
        assert scores["regions"][side]["volume_ml"] == pytest.approx(chest().volume_ml[lung], rel=0.02)
        aerated = np.mean(chest().volume.hu[chest().truth == lung] < -500)
        assert np.mean(hu[masks[f"{side.title()} lung"]] < -500) == pytest.approx(aerated, abs=0.01)
    assert scores["regions"]["both"]["emphysema_index_percent"] == pytest.approx(chest().emphysema_percent, abs=0.5)
    assert scores["diaphragm"]["dome_height_mm"] == pytest.approx(0.96 * 0.9 * 55, rel=0.1)
    assert not [error for name in SEGS for error in dciodvfy_errors(analysis.folder / name)]
    # dcmqi builds a regular grid, which the others do not have; `masks_on` has checked their positions.
    if even:
        points = points_by_dcmqi(analysis.folder / "lung.seg.dcm", tmp_path / "dcmqi")
        z, y, x = np.nonzero(chest().truth == LUNGS[0])
        centre = (x.mean() - 159.5) * 1.25, (y.mean() - 159.5) * 1.25, chest().volume.grid.z_mm[z].mean()
        assert points["Right lung"].mean(axis=0) == pytest.approx(centre, abs=1)


def cropped(images, first, last):
    def change(image, _):
        r.put(image, image.pixel_array[first:last, first:last])
        x, y, z = map(float, image.ImagePositionPatient)
        image.ImagePositionPatient = [x + first * 1.25, y + first * 1.25, z]

    return r.each(change)(images)


@pytest.mark.parametrize(
    ("value", "declared"),
    [(-2000, False), (-3024, False), (-1024, False), (-1000, False), (-1024, True), (-1200, True), (0, True)],
)
def test_padding_that_touches_the_lungs_is_never_lung(value, declared, tmp_path):
    images = r.padded(value, declared=declared, radius=0.402)(originals("phantom"))
    r.saved(images, tmp_path / "in")
    lungs = np.logical_or(
        *masks_on(images, Analysis(tmp_path / "in", tmp_path / "out").folder / "lung.seg.dcm").values()
    )
    padding = np.all([r.hu_of(image) == value for image in images], axis=0)
    truth = np.isin(tiny().truth, LUNGS)
    assert (truth & padding).any()
    assert not (lungs & padding).any()
    assert dice(lungs, truth & ~padding) > 0.97


@pytest.mark.parametrize("floor_hu", [-1000, -1024])
def test_air_on_the_scanners_floor_is_still_emphysema_though_padding_shares_its_value(floor_hu, tmp_path):
    floored = r.each(lambda image, _: r.put(image, np.maximum(image.pixel_array, floor_hu + 1024)))
    r.saved(r.padded(floor_hu, declared=True)(floored(ct_images(chest().volume))), tmp_path / "in")
    index = Analysis(tmp_path / "in", tmp_path / "out").scores["regions"]["both"]["emphysema_index_percent"]
    assert index == pytest.approx(chest().emphysema_percent, abs=0.5)


def test_metal_beyond_int16_does_not_wrap_round_to_air(tmp_path):
    def change(image, index):
        stored = image.pixel_array.astype(np.uint16)
        stored[60:64, 30:34] = 65_535 if index == 35 else stored[60:64, 30:34]
        r.put(image, stored)

    images = r.each(change)(originals("phantom"))
    r.saved(images, tmp_path / "in")
    lung = masks_on(images, Analysis(tmp_path / "in", tmp_path / "out").folder / "lung.seg.dcm")["Right lung"]
    assert lung[34, 60:64, 30:34].all()
    assert not lung[35, 60:64, 30:34].any()


@pytest.mark.parametrize(
    ("character_set", "name"),
    [
        ("ISO_IR 6", "Smith^Jo"),
        ("ISO_IR 100", "Müller^Jürgen"),
        ("ISO_IR 192", "Nguyễn^Łukasz"),
        (["", "ISO 2022 IR 87"], "Yamada^Tarou=山田^太郎=やまだ^たろう"),
        (["", "ISO 2022 IR 149"], "Hong^Gildong=洪^吉洞=홍^길동"),
        ("GB18030", "Wang^XiaoDong=王^小东"),
    ],
)
def test_a_name_is_the_same_in_the_results(character_set, name, tmp_path):
    r.saved(originals("phantom"), tmp_path / "in", r.setting(SpecificCharacterSet=character_set, PatientName=name))
    folder = Analysis(tmp_path / "in", tmp_path / "out").folder
    assert {str(pydicom.dcmread(path).PatientName) for path in folder.glob("*.dcm")} == {name}


TYPE_2 = ("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "AccessionNumber", "StudyID", "StudyDate")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "values",
    [
        dict.fromkeys(
            (*TYPE_2, "StudyTime", "ReferringPhysicianName", "SeriesNumber", "SeriesDescription", "FrameOfReferenceUID")
        ),
        {
            "PatientSex": "U",
            "PatientBirthDate": "00000000",
            "StudyDate": "2020.01.31",
            "StudyTime": "25:61",
            "PatientName": "anon",
        },
        {"PatientBirthDate": "19501345", "StudyTime": "07:30:00", "AccessionNumber": "x" * 40, "PatientID": "a\\b"},
    ],
)
def test_anonymised_images_give_valid_objects(values, tmp_path):
    r.saved(originals("phantom"), tmp_path / "in", r.setting(**values))
    folder = Analysis(tmp_path / "in", tmp_path / "out").folder
    assert {path.name: dciodvfy_errors(path) for path in folder.glob("*.dcm")} == {
        p.name: [] for p in folder.glob("*.dcm")
    }
    assert (folder / "report.sr.dcm").exists()
