"""Finding series, choosing an acquisition, and saying why one is not scored."""

import random
import resource
import subprocess
import zipfile
from functools import cache

import pytest
from pydicom import uid
from pydicom.fileset import FileSet

from emphysema_node.analysis.verdicts import NotScored
from emphysema_node.dicom.acquisitions import find_acquisitions
from emphysema_node.dicom.find import readable_headers
from emphysema_node.dicom.read import read_volume
from emphysema_node.dicom.stack import lay_out
from emphysema_node.dicom.subject import read_subject
from emphysema_node.phantom.images import ct_images, save_images
from tests.kit import rewrites as r
from tests.kit.chests import tiny
from tests.kit.readback import BIN, Analysis, frames_of, source_of


@cache
def images():
    return ct_images(tiny().volume)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    r.saved(images(), folder / "in")
    return Analysis(folder / "in", folder / "out")


def analyse(tmp_path, stored, *options):
    r.saved(stored, tmp_path / "in")
    return Analysis(tmp_path / "in", tmp_path / "out", *options)


def test_each_series_is_found_among_strays_whatever_the_files_are_called(tmp_path, plain):
    root, volume = tmp_path / "in", tiny().volume
    for index, path in enumerate(r.saved(images() + ct_images(volume, study="other"), root)):
        (root / f"a/{index % 3}/b").mkdir(parents=True, exist_ok=True)
        path.rename(root / f"a/{index % 3}/b" / f"IM {index}{['', '.IMA', '.txt'][index % 3]}")
    disc = FileSet()
    for image in ct_images(volume, series=3):
        disc.add(image)
    disc.write(root / "disc")
    with zipfile.ZipFile(root / "export.bin", "w", zipfile.ZIP_DEFLATED) as archive:
        for path in save_images(ct_images(volume, series=4), tmp_path / "zipped"):
            archive.write(path, f"../../{path.name}")
    (root / "empty").touch()
    (root / "notes.dcm").write_text("not an image " * 50)
    (root / "a/loop").symlink_to(root)

    analysis = Analysis(root, tmp_path / "out")
    assert analysis.status == 0
    assert [row["status"] for row in analysis.rows] == ["scored"] * 4
    assert {row["volume_ml"] for row in analysis.rows} == {plain.rows[0]["volume_ml"]}
    assert "notes.dcm" in analysis.messages


PHASES = {
    "numbered": lambda x: (
        r.phase(x, 3, 60, AcquisitionNumber=3)
        + r.phase(x, 1, 0, AcquisitionNumber=1)
        + r.phase(x, 2, 30, AcquisitionNumber=2)
    ),
    "unnumbered": lambda x: r.phase(x, 1, 0) + r.phase(x, 2, 30) + r.phase(x, 3, 60),
    "first is partial": lambda x: r.phase(x[:30], 1, 30, AcquisitionNumber=1) + r.phase(x, 2, 0, AcquisitionNumber=2),
    "unnumbered, first has a gap": lambda x: r.phase(x[:30] + x[31:], 1, 30) + r.phase(x, 2, 0),
    "unnumbered, second runs back": lambda x: r.phase(x, 1, 0) + r.phase(x[50:10:-1], 2, 30),
}


@pytest.mark.parametrize("case", PHASES)
def test_the_earliest_whole_acquisition_is_scored_and_named(case, tmp_path, plain):
    analysis = analyse(tmp_path, PHASES[case](images()))
    assert analysis.scores["regions"] == plain.scores["regions"]
    assert analysis.scores["scan"]["acquisition"].startswith(
        "acquisition 2 of" if "first" in case else "acquisition 1 of"
    )
    assert analysis.scores["warnings"][0]["code"] == "several_acquisitions"


def as_class(sop_class):
    def change(image, _):
        image.SOPClassUID = image.file_meta.MediaStorageSOPClassUID = sop_class

    return r.each(change)


@pytest.mark.parametrize(
    ("rewrite", "status", "words"),
    [
        (r.setting(ImageOrientationPatient=[1, 0, 0, 0, 0, -1]), "skipped", "coronal"),
        (r.setting(ImageOrientationPatient=[0, 1, 0, 0, 0, -1]), "skipped", "sagittal"),
        (r.setting(ImageType=["DERIVED", "SECONDARY", "AXIAL", "MIP"]), "skipped", "projection"),
        (r.setting(ImageType=["DERIVED", "SECONDARY", "MIN_IP"]), "skipped", "projection"),
        (r.setting(ImageType=["DERIVED", "PRIMARY", "AXIAL", "CT_SOM5 MINIP"]), "skipped", "projection"),
        (r.setting(ImageType=["DERIVED", "SECONDARY", "REFORMATTED", "MIN IP"]), "skipped", "projection"),
        (r.setting(ImageType=["DERIVED", "SECONDARY"], SeriesDescription="Thorax MinIP 5mm"), "skipped", "projection"),
        (r.setting(ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"]), "skipped", "localizer"),
        (r.setting(RescaleType="MGML"), "skipped", "Hounsfield"),
        (r.setting(ImageType=["DERIVED", "PRIMARY", "AXIAL", "EFF_ATOMIC_NUM"]), "skipped", "Hounsfield"),
        (as_class(uid.MRImageStorage), "skipped", "MR Image"),
        (as_class(uid.PositronEmissionTomographyImageStorage), "skipped", "Positron"),
        (lambda x: x[30:33], "skipped", "3 position"),
        (r.setting(SliceThickness=1), "refused", "not contiguous"),
        (r.setting(ImagePositionPatient=None), "refused", "position"),
        (r.setting(PixelSpacing=[0, 0]), "refused", "pixels"),
        (r.setting(RescaleIntercept=None), "refused", "Hounsfield"),
        (r.setting(PatientID=lambda index: f"P{index // 40}"), "refused", "more than one patient"),
        (r.setting(LossyImageCompression="01"), "refused", "with loss"),
        (r.compressed(uid.JPEGLSNearLossless, jls_error=2), "refused", "with loss"),
        (r.compressed(uid.JPEG2000, j2k_cr=[4]), "refused", "with loss"),
        (lambda x: r.setting(LossyImageCompression="01")(x[30:]), "refused", "cut off"),
        (lambda x: x[:30] + x[31:], "refused", "between table positions 16.0 and 24.0 mm, slices are missing"),
        (lambda x: x[:20] + x[40:], "refused", "slices are missing"),
        (lambda x: x[:20] + x[20:44:3] + x[44:], "refused", "slices are missing"),
        (
            lambda x: x + r.each(lambda i, _: r.put(i, i.pixel_array + 9))([r.new_instance(i) for i in x]),
            "refused",
            "share positions",
        ),
    ],
)
def test_what_is_not_scored_gets_one_line_and_no_folder(rewrite, status, words, tmp_path):
    analysis = analyse(tmp_path, rewrite(images()))
    (row,) = analysis.rows
    assert (analysis.status, row["status"], analysis.folders) == (3, status, [])
    assert words in row["reason"]
    assert row["reason"] in analysis.messages
    assert "\n" not in row["reason"]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_series_uid_never_becomes_a_path(tmp_path):
    analysis = analyse(tmp_path, r.setting(SeriesInstanceUID="../escaped")(images()))
    assert "UID" in analysis.rows[0]["reason"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "out"]


def test_lossy_images_are_scored_with_a_warning_when_asked(tmp_path):
    analysis = analyse(tmp_path, r.compressed(uid.JPEGLSNearLossless, jls_error=2)(images()), "--allow-lossy")
    assert analysis.scores["warnings"][0]["code"] == "lossy"


def test_our_own_results_and_a_localizer_beside_a_chest_are_no_refusal(tmp_path, plain):
    scout = r.setting(ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])(ct_images(tiny().volume, series=1)[:1])
    r.saved(images() + scout, tmp_path / "in")
    (tmp_path / "in/results").symlink_to(plain.folder)
    analysis = Analysis(tmp_path / "in", tmp_path / "out")
    assert analysis.status == 0
    assert sorted(row["status"] for row in analysis.rows) == ["scored"] + ["skipped"] * (
        1 + len(list(plain.folder.glob("*.dcm")))
    )


def garbled(data):
    return data[:-3000] + bytes(2992) + data[-8:]


DAMAGE = {
    "cut in its pixels": (None, lambda data: data[:-5000]),
    "cut in its header": (None, lambda data: data[:600]),
    "empty": (None, lambda data: b""),
    "compressed and cut": (r.compressed(uid.JPEGLSLossless), lambda data: data[:-5000]),
    "compressed and garbled": (r.compressed(uid.JPEGLSLossless), garbled),
    "JPEG 2000 and cut": (r.compressed(uid.JPEG2000Lossless), lambda data: data[:-5000]),
    "JPEG Lossless and cut": ("dcmcjpeg", lambda data: data[:-5000]),
}


@pytest.mark.parametrize("case", DAMAGE)
def test_a_damaged_file_refuses_the_series_in_the_lungs_and_not_outside_them(case, tmp_path, plain):
    rewrite, damage = DAMAGE[case]
    paths = save_images(rewrite(images()) if callable(rewrite) else images(), tmp_path / "in")
    if isinstance(rewrite, str):
        r.transcoded(rewrite)(paths)
    paths[2].write_bytes(damage(paths[2].read_bytes()))
    outside = Analysis(tmp_path / "in", tmp_path / "out")
    for region, scores in plain.scores["regions"].items():
        assert outside.scores["regions"][region]["volume_ml"] == pytest.approx(scores["volume_ml"], rel=0.001)
    referred = {
        source_of(groups).ReferencedSOPInstanceUID for _, groups, _ in frames_of(outside.folder / "lung.seg.dcm")
    }
    assert images()[2].SOPInstanceUID not in referred

    paths[30].write_bytes(damage(paths[30].read_bytes()))
    inside = Analysis(tmp_path / "in", tmp_path / "out")
    assert (inside.status, inside.folders) == (3, [])
    assert "between table positions 16.0 and 24.0 mm" in inside.rows[0]["reason"]


def under_a_memory_cap(source, out):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))

    return subprocess.run(
        [BIN / "emphysema-node", "analyze", source, "--out", out],
        capture_output=True,
        text=True,
        preexec_fn=cap,
        check=False,
    )


@pytest.mark.parametrize(
    ("rewrite", "words"),
    [
        (r.setting(Rows=60_000, Columns=60_000), "the limit is 2048"),
        (r.setting(NumberOfFrames=2_000_000), "the limit is 10,000"),
        (r.setting(ImagePositionPatient=lambda n: [0, 0, 4 * n + 1e9 * (n > 30)]), "span more than"),
        (r.setting(ImagePositionPatient=lambda n: [1e5 * n, 1e5 * n, 4 * n]), "the limit is 8 GiB"),
        (
            lambda x: [
                r.new_instance(x[0], n, Rows=2048, Columns=2048, PixelData=b"00", ImagePositionPatient=[0, 0, n])
                for n in range(1100)
            ],
            "the limit is 8 GiB",
        ),
        (
            lambda x: [
                r.new_instance(x[0], n, Rows=2048, Columns=2048, PixelData=b"00", ImagePositionPatient=[0, 0, n])
                for n in range(900)
            ],
            "truncated",
        ),
    ],
)
def test_a_header_that_claims_too_much_is_refused_before_memory_is_taken(rewrite, words, tmp_path):
    r.saved(images(), tmp_path / "in", rewrite)
    result = under_a_memory_cap(tmp_path / "in", tmp_path / "out")
    assert result.returncode == 3, result.stderr
    assert words in result.stderr


def test_a_zip_bomb_is_refused_before_it_is_unpacked(tmp_path):
    with zipfile.ZipFile(tmp_path / "bomb.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("a", bytes(1000))
        archive.infolist()[0].file_size = 3 * 2**30
    result = under_a_memory_cap(tmp_path / "bomb.zip", tmp_path / "out")
    assert result.returncode == 3
    assert "unpacks to 3.0 GiB" in result.stderr


@pytest.mark.parametrize("rewrite", [None, r.multi_frame(uid.EnhancedCTImageStorage)])
def test_fuzzed_headers_give_a_volume_or_a_reason(rewrite, tmp_path):
    paths, dice, outcomes = r.saved(images()[:12], tmp_path, rewrite), random.Random(7), set()
    sound = [path.read_bytes() for path in paths]
    for _ in range(400):
        # The same damage in every file reaches further than damage in one, which the others outvote.
        edits = [
            (dice.randrange(132, sound[0].index(b"\xe0\x7f\x10\x00") + 12), dice.choice(b"\0\xff-.\\9e "))
            for _ in range(2)
        ]
        victims = paths if dice.random() < 0.5 else paths[:1]
        for path, data in zip(paths, map(bytearray, sound), strict=True):
            for place, byte in edits if path in victims else ():
                data[place] = byte
            path.unlink()
            path.write_bytes(data)
        try:
            if headers := readable_headers(paths):
                stack = lay_out(find_acquisitions(headers)[0])
                read_subject(stack.frames[0].storage.path)
                assert read_volume(stack).hu.shape == stack.shape
                outcomes.add("read")
        except NotScored as verdict:
            outcomes.add(verdict.code)
    assert len(outcomes) > 3
    assert "read" in outcomes
