"""A stack's pixels as a `Volume`."""

import multiprocessing
import sys

import numpy as np

from emphysema_node.analysis.cores import in_parallel
from emphysema_node.analysis.verdicts import Refused
from emphysema_node.analysis.volume import LOWEST_HU, PADDING_HU, Gap, Hu, Volume
from emphysema_node.dicom.forks import in_forks, shared_volume
from emphysema_node.dicom.pixels import DECODERS, Undecodable, is_truncated, joined_to_corners, read_hu
from emphysema_node.dicom.stack import Stack

# A pixel that equals its slice's corner in this many slices of a noisy scan was never reconstructed.
PADDING_SAMPLES = 24


def read_volume(stack: Stack) -> Volume:
    """Decode every frame. One that cannot be decoded becomes a gap, filled from its neighbour."""
    _check_most_are_sound(["truncated" if is_truncated(frame) else None for frame in stack.frames])
    # A process that multiprocessing runs as a daemon may have no children.
    may_fork = sys.platform == "linux" and not multiprocessing.current_process().daemon
    forked = may_fork and any(frame.storage.transfer_syntax in DECODERS for frame in stack.frames)
    try:
        hu = shared_volume(stack.shape) if forked else np.empty(stack.shape, np.int16)
    except MemoryError:
        raise Refused("too_large", "The images do not fit in this machine's memory.") from None
    if stack.offsets.any():
        hu.fill(PADDING_HU)

    def read(index: int) -> str | None:
        try:
            stack.as_frame(index, hu[index])[:] = read_hu(stack.frames[index])
        except Undecodable as error:
            return str(error)
        return None

    faults = (
        in_forks(read, len(hu), crashed="among those that crash the decoder")
        if forked
        else in_parallel(read, range(len(hu)))
    )
    sound = np.flatnonzero([fault is None for fault in faults])
    _check_most_are_sound(faults)
    z_mm, gaps = stack.grid.z_mm, list(stack.gaps)
    for index, fault in enumerate(faults):
        if fault:
            hu[index] = hu[sound[np.abs(sound - index).argmin()]]
            low, high = z_mm[max(index - 1, 0)], z_mm[min(index + 1, len(hu) - 1)]
            gaps.append(Gap(float(low), float(high), f"image {stack.frames[index].instance_number or ''} is {fault}"))
    _mark_undeclared_padding(stack, hu)
    return Volume(hu, stack.grid, stack.thickness_mm, tuple(gaps))


def _check_most_are_sound(faults: list[str | None]) -> None:
    if 2 * len(causes := list(filter(None, faults))) > len(faults):
        raise Refused("undecodable", f"{len(causes)} of {len(faults)} images are {causes[0]}. Send them again.")


def _mark_undeclared_padding(stack: Stack, hu: Hu) -> None:
    """Many scanners fill the corners outside their round field with −1024 or −1000 and do not say so."""
    frames = [stack.as_frame(index, plane) for index, plane in enumerate(hu)]
    samples = frames[:: max(len(frames) // PADDING_SAMPLES, 1)]
    if all(frame[0, 0] < LOWEST_HU for frame in samples):
        return
    outside = joined_to_corners(np.logical_and.reduce([frame == frame[0, 0] for frame in samples]))
    if outside.mean() > 0.01:
        ceiling = np.where(outside, PADDING_HU, np.iinfo(np.int16).max).astype(np.int16)
        in_parallel(lambda frame: np.minimum(frame, ceiling, out=frame), frames)
