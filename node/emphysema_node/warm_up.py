"""Loading every library, and loading or compiling every kernel, before the first series needs them."""

import tempfile
from contextlib import suppress
from pathlib import Path

from emphysema_node.dicom.header import read_header
from emphysema_node.phantom.chest import Phantom, render
from emphysema_node.phantom.fissures import paint_fissures
from emphysema_node.phantom.images import ct_images, save_images
from emphysema_node.pipeline import Order, process
from emphysema_node.report.outputs import Outputs

# The least that takes every path: thin slices, with airway walls and fissures.
PHANTOM = Phantom(pixel_mm=1.8, step_mm=1.5, field_mm=210, scale=0.6, holes=4, extras=(paint_fissures,))


def warm_up() -> None:
    images = ct_images(render(PHANTOM).volume)
    # Without room for this, the first series does the loading.
    with suppress(OSError), tempfile.TemporaryDirectory(prefix="emphysema-node-") as folder:
        headers = [read_header(path) for path in save_images(images, Path(folder))]
        process(headers, Order()).write(Path(folder), Outputs())


if __name__ == "__main__":
    warm_up()
