"""Masks as NIfTI or NRRD files, and a user's corrected lung mask. Both go by patient coordinates."""

from pathlib import Path

import numpy as np

from emphysema_node.analysis.verdicts import Refused
from emphysema_node.analysis.volume import LEFT, RIGHT, Box, Floats, Labels
from emphysema_node.dicom.limits import MOST_DECODED_BYTES
from emphysema_node.dicom.stack import Stack

# NIfTI's x and y run the other way than DICOM's.
TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
# How far, in voxels, a mask's grid may lie from the images' and still be theirs.
MOST_OFFSET = 0.25


def write_mask(path: Path, stack: Stack, box: Box, labels: Labels) -> None:
    """On the source frames' grid, foot to head. These formats need even steps; uneven ones get the nearest slice."""
    whole = np.zeros(stack.shape, np.uint8)
    whole[box] = labels
    z_mm = stack.grid.z_mm
    count = round(np.ptp(z_mm) / np.diff(z_mm).min()) + 1 if np.ptp(np.diff(z_mm)) > 0.01 else len(z_mm)
    nearest = np.abs(np.linspace(z_mm[0], z_mm[-1], count)[:, None] - z_mm).argmin(axis=1)
    voxels = np.stack([stack.as_frame(index, whole[index]) for index in nearest]).T
    affine = _frame_affine(stack, 0)
    affine[:3, 2] = (stack.positions[-1] - stack.positions[0]) / (count - 1)
    if path.suffix == ".nrrd":
        import nrrd

        header = {
            "space": "left-posterior-superior",
            "space directions": affine[:3, :3].T,
            "space origin": affine[:3, 3],
        }
        nrrd.write(str(path), voxels, header | {"kinds": ["domain"] * 3}, compression_level=1)
    else:
        from nibabel.nifti1 import Nifti1Image

        image = Nifti1Image(voxels, TO_RAS @ affine)  # type: ignore[no-untyped-call]
        image.header.set_xyzt_units("mm")  # type: ignore[no-untyped-call]
        image.set_sform(image.affine, "scanner")  # type: ignore[no-untyped-call]
        image.to_filename(path)


def read_lung_mask(path: Path, stack: Stack) -> Labels:
    """A SEG, NIfTI or NRRD file's labels on the volume's grid. Raises `Refused`."""
    try:
        voxels, affine = _read(path, stack)
    except Refused:
        raise
    except Exception as error:  # noqa: BLE001  each reader has its own errors, and may quote the file
        raise _bad_mask(f"it cannot be read as SEG, NIfTI or NRRD ({type(error).__name__})") from None
    mask = np.zeros(stack.shape, np.uint8)
    storage = stack.frames[0].storage
    rows, columns = np.ogrid[: storage.rows, : storage.columns]
    for index in range(len(mask)):
        mapping = np.linalg.solve(affine, _frame_affine(stack, index))[:3]
        steps, corner = np.rint(mapping[:, :2]).astype(int), np.rint(mapping[:, 3]).astype(int)
        drift = np.abs(mapping[:, :2] - steps).max() * max(storage.rows, storage.columns)
        if drift > MOST_OFFSET or np.abs(mapping[:, 3] - corner).max() > MOST_OFFSET or np.abs(steps).sum() != 2:
            raise _bad_mask("its voxels do not lie on those of the images. Resample it to their grid")
        places = np.broadcast_arrays(
            *(at + by[0] * columns + by[1] * rows for at, by in zip(corner, steps, strict=True))
        )
        inside = np.logical_and.reduce([(p >= 0) & (p < size) for p, size in zip(places, voxels.shape, strict=True)])
        stack.as_frame(index, mask[index])[inside] = voxels[tuple(place[inside] for place in places)]
    if not mask.any():
        raise _bad_mask("it marks nothing within the images")
    if np.count_nonzero(mask) < 0.99 * np.count_nonzero(voxels) and not np.ptp(np.diff(stack.grid.z_mm)) > 0.01:
        raise _bad_mask("it reaches beyond the images, so it belongs to another series")
    return mask


def _read(path: Path, stack: Stack) -> tuple[Labels, Floats]:
    """Voxels, and the matrix from their indices to patient coordinates."""
    name = path.name.lower()
    if name.endswith((".nii", ".nii.gz")):
        from nibabel.nifti1 import Nifti1Image

        image = Nifti1Image.from_filename(path)
        _check_size(image.shape)
        voxels, affine = np.asarray(image.dataobj).reshape(image.shape[:3]), TO_RAS @ image.affine
    elif name.endswith(".nrrd"):
        import nrrd

        _check_size(nrrd.read_header(str(path))["sizes"])
        voxels, header = nrrd.read(str(path))
        affine = np.eye(4)
        affine[:3] = np.column_stack([*header["space directions"], header["space origin"]])
        affine = TO_RAS @ affine if header["space"] in ("right-anterior-superior", "RAS") else affine
    else:
        return _read_seg(path, stack)
    if voxels.min() < 0 or voxels.max() > max(RIGHT, LEFT) or (voxels.dtype.kind == "f" and (voxels % 1).any()):
        raise _bad_mask("its values must be 0, and 1 and 2 for the lungs")
    return voxels.astype(np.uint8), affine


def _read_seg(path: Path, stack: Stack) -> tuple[Labels, Floats]:
    import highdicom as hd

    seg = hd.seg.segread(path)
    _check_size((seg.Rows, seg.Columns, seg.NumberOfFrames))
    if stack.frames[0].frame_of_reference not in ("", seg.FrameOfReferenceUID):
        raise _bad_mask("it is in another frame of reference, so it belongs to another series")
    if len(seg.segment_numbers) > 2:
        raise _bad_mask("it has more than two segments")
    volume = seg.get_volume(combine_segments=True, relabel=True)
    return np.asarray(volume.array, np.uint8), volume.affine


def _check_size(shape: tuple[int, ...]) -> None:
    if np.prod(shape, dtype=float) > MOST_DECODED_BYTES / 2:
        raise _bad_mask("it is larger than any series that is read")


def _frame_affine(stack: Stack, index: int) -> Floats:
    """From a frame's column and row to patient coordinates."""
    (across, down), (row_mm, column_mm) = stack.orientation.reshape(2, 3), stack.frames[0].pixel_mm
    affine = np.eye(4)
    affine[:3] = np.column_stack([across * column_mm, down * row_mm, np.cross(across, down), stack.positions[index]])
    return affine


def _bad_mask(fault: str) -> Refused:
    return Refused("bad_mask", f"The lung mask cannot be used: {fault}.")
