"""Ways in which scanners and archives store one series. Each takes images foot to head, and returns new ones."""

import copy
import subprocess
from itertools import pairwise

import imagecodecs
import numpy as np
from pydicom import dcmread, uid
from pydicom.dataset import Dataset
from pydicom.encaps import encapsulate

from emphysema_node.dicom.sources import decimals
from emphysema_node.phantom.images import save_images


def load(folder):
    images = sorted(map(dcmread, folder.iterdir()), key=lambda image: float(image.ImagePositionPatient[2]))
    for image in images:
        if image.file_meta.TransferSyntaxUID.is_compressed:
            image.decompress(generate_instance_uid=False)
    return images


def each(change):
    """Make a rewrite of a function that alters one image in place, given its index."""

    def rewrite(images):
        copies = copy.deepcopy(images)
        for index, image in enumerate(copies):
            change(image, index)
        return copies

    return rewrite


def setting(**values):
    """None removes an attribute; a function is called with the image's index."""

    def change(image, index):
        for keyword, value in values.items():
            if value is None:
                image.pop(keyword, None)
            else:
                setattr(image, keyword, value(index) if callable(value) else value)

    return each(change)


def hu_of(image):
    return np.rint(image.pixel_array * float(image.RescaleSlope) + float(image.RescaleIntercept)).astype(np.int32)


def put(image, stored, bits=16):
    image.set_pixel_data(np.ascontiguousarray(stored), "MONOCHROME2", bits, generate_instance_uid=False)


def stored_as(dtype, *, slope=1, intercept=-1024, bits=16, junk=0):
    """The same HU under another rescale. `junk` fills the unused high bits, as an overlay would."""

    def change(image, index):
        hu, offset = hu_of(image), intercept(index) if callable(intercept) else intercept
        image.pop("PixelPaddingValue", None)
        limits = np.iinfo(dtype)
        put(image, np.clip((hu - offset) / slope, limits.min, min(limits.max, 2**bits - 1)).astype(dtype), bits)
        image.PixelData = (np.frombuffer(image.PixelData, "<u2") | np.uint16(junk)).tobytes()
        image.RescaleSlope, image.RescaleIntercept = slope, offset

    return each(change)


def transcoded(*command):
    """By one of DCMTK's programs. This one works on files."""

    def rewrite(paths):
        for path in paths:
            subprocess.run([*command, path, path], check=True, capture_output=True)

    return rewrite


def compressed(syntax, **options):
    return each(lambda image, _: image.compress(syntax, generate_instance_uid=False, **options))


@each
def high_throughput(image, _):
    image.PixelData = encapsulate([imagecodecs.htj2k_encode(image.pixel_array, reversible=True)])
    image["PixelData"].VR, image["PixelData"].is_undefined_length = "OB", True
    image.file_meta.TransferSyntaxUID = uid.HTJ2KLossless


def turned(*, transpose=False, flip_rows=False, flip_columns=False):
    """The same patient on a grid that runs another way, as when lying feet first, prone or on one side."""

    def change(image, _):
        pixels, corner = image.pixel_array, np.array(image.ImagePositionPatient, float)
        across, down = np.array(image.ImageOrientationPatient, float).reshape(2, 3)
        row_mm, column_mm = map(float, image.PixelSpacing)
        if flip_rows:
            pixels, corner, down = pixels[::-1], corner + down * row_mm * (len(pixels) - 1), -down
        if flip_columns:
            pixels, corner, across = pixels[:, ::-1], corner + across * column_mm * (pixels.shape[1] - 1), -across
        if transpose:
            pixels, across, down, row_mm, column_mm = pixels.T, down, across, column_mm, row_mm
        put(image, pixels, image.BitsStored)
        image.ImagePositionPatient, image.ImageOrientationPatient = decimals(*corner), decimals(*across, *down)
        image.PixelSpacing = decimals(row_mm, column_mm)

    return each(change)


@each
def jittered(image, index):
    random = np.random.default_rng(index)
    position = np.array(image.ImagePositionPatient, float) + random.uniform(-0.004, 0.004, 3)
    image.ImagePositionPatient = [f"{value:.2f}" for value in position]
    image.ImageOrientationPatient = decimals(
        *(np.array(image.ImageOrientationPatient, float) + random.normal(0, 1e-6, 6))
    )


def padded(hu_value, *, declared=False, radius=0.5):
    """Everything outside the round field."""

    def change(image, _):
        y, x = np.ogrid[: image.Rows, : image.Columns]
        outside = np.hypot(y / image.Rows - 0.5, x / image.Columns - 0.5) > radius
        put(image, np.where(outside, hu_value, hu_of(image)).astype(np.int16))
        image.RescaleIntercept = 0
        if declared:
            image.add_new("PixelPaddingValue", "SS", hu_value)

    return each(change)


def new_instance(image, *entropy, **values):
    other = setting(**values)([image])[0]
    other.SOPInstanceUID = other.file_meta.MediaStorageSOPInstanceUID = uid.generate_uid(
        entropy_srcs=[image.SOPInstanceUID, repr((entropy, values))]
    )
    return other


def with_intruders(images):
    """A localizer, a dose screen, a thumbnail, and one file repeated under its own UID and under a new one."""
    middle = images[len(images) // 2]
    localizer = new_instance(middle, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"], InstanceNumber=0)
    localizer.ImageOrientationPatient = [1, 0, 0, 0, 0, -1]
    screen = new_instance(middle, SOPClassUID=uid.SecondaryCaptureImageStorage, ImagePositionPatient=None)
    screen.file_meta.MediaStorageSOPClassUID = screen.SOPClassUID
    thumbnail = new_instance(middle, "small")
    put(thumbnail, middle.pixel_array[:64, :64], middle.BitsStored)
    return [localizer, screen, thumbnail, *images, middle, new_instance(middle, InstanceNumber=9999)]


def phase(images, number, extra_hu, **values):
    """Another pass over the same positions, denser by `extra_hu`."""
    first = 1000 * number
    again = [new_instance(image, number, InstanceNumber=first + n, **values) for n, image in enumerate(images)]
    return setting(RescaleIntercept=float(images[0].RescaleIntercept) + extra_hu)(again)


def _item(**values):
    item = Dataset()
    item.update(values)
    return [item]


def multi_frame(sop_class):
    """One object whose frames run head to foot, with geometry and rescale only in its functional groups."""

    def rewrite(images):
        images = stored_as(np.int16, intercept=lambda index: -1024 + 7 * (index % 3))(images)[::-1]
        whole = new_instance(images[0], SOPClassUID=sop_class)
        whole.file_meta.MediaStorageSOPClassUID = sop_class
        put(whole, np.stack([image.pixel_array for image in images]))
        whole.SharedFunctionalGroupsSequence = _item(
            PlaneOrientationSequence=_item(ImageOrientationPatient=whole.ImageOrientationPatient),
            PixelMeasuresSequence=_item(PixelSpacing=whole.PixelSpacing, SliceThickness=whole.SliceThickness),
        )
        whole.PerFrameFunctionalGroupsSequence = [
            _item(
                PlanePositionSequence=_item(ImagePositionPatient=image.ImagePositionPatient),
                PixelValueTransformationSequence=_item(
                    RescaleIntercept=image.RescaleIntercept, RescaleSlope=1, RescaleType="HU"
                ),
            )[0]
            for image in images
        ]
        for keyword in ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing", "SliceThickness"):
            del whole[keyword]
        del whole.RescaleSlope, whole.RescaleIntercept
        return [whole]

    return rewrite


def tilted(degrees):
    """Resampled as a gantry tilted about the left-right axis would have scanned it."""

    def rewrite(images):
        cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        hu = np.stack([hu_of(image) for image in images])
        row_mm, column_mm = map(float, images[0].PixelSpacing)
        step_mm = float(images[1].ImagePositionPatient[2] - images[0].ImagePositionPatient[2])
        # Rows keep their front-to-back places, so the pixels grow taller.
        rise_mm = (np.arange(hu.shape[1]) - hu.shape[1] // 2) * row_mm / cos * sin

        def change(image, index):
            sources = np.clip(np.rint(index + rise_mm / step_mm).astype(int), 0, len(hu) - 1)
            put(image, (hu[sources, np.arange(hu.shape[1])] - int(image.RescaleIntercept)).astype(np.int16))
            image.ImageOrientationPatient = decimals(1, 0, 0, 0, cos, sin)
            image.PixelSpacing = decimals(row_mm / cos, column_mm)
            image.ImagePositionPatient = decimals(
                *(np.array(image.ImagePositionPatient, float) + np.array([0, 0, rise_mm[0]]))
            )

        return each(change)(images)

    return rewrite


@each
def drifting(image, index):
    """Level slices whose corner moves sideways from one to the next."""
    shift = index // 8
    put(image, np.roll(image.pixel_array, -shift, axis=0), image.BitsStored)
    x, y, z = map(float, image.ImagePositionPatient)
    image.ImagePositionPatient = decimals(x, y + shift * float(image.PixelSpacing[0]), z)


def repeated_pixels(rows, columns):
    def change(image, _):
        spacing = np.array(image.PixelSpacing, float)
        put(image, image.pixel_array.repeat(rows, axis=0).repeat(columns, axis=1), image.BitsStored)
        image.PixelSpacing = decimals(*(spacing / (rows, columns)))

    return each(change)


def coarser_below(images):
    """The lower half at twice the step."""
    half = len(images) // 4 * 2
    thick = setting(SliceThickness=2 * float(images[0].SliceThickness))(images[:half:2])
    for image, (low, high) in zip(thick, list(pairwise(images))[:half:2], strict=True):
        put(image, ((low.pixel_array.astype(int) + high.pixel_array) // 2).astype(np.int16))
        image.ImagePositionPatient = decimals(*np.mean([low.ImagePositionPatient, high.ImagePositionPatient], axis=0))
    return thick + images[half:]


def saved(images, folder, rewrite=None):
    """Under names that say nothing of the order."""
    images = rewrite(images) if rewrite else images
    order = np.random.default_rng(0).permutation(len(images))
    return save_images([images[index] for index in order], folder)
