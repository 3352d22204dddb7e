"""The masks of many series on one picture."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from emphysema_node.analysis.segmentation.anatomy import segment
from emphysema_node.analysis.segmentation.lobes import find_lobes
from emphysema_node.analysis.verdicts import NotScored
from emphysema_node.dicom.acquisitions import find_acquisitions
from emphysema_node.dicom.find import find_series, list_files, readable_headers
from emphysema_node.dicom.read import read_volume
from emphysema_node.dicom.stack import lay_out
from emphysema_node.report.outlines import Picture, as_png, three_planes

# More rows than this go on to further sheets, which viewers can still open.
ROWS_PER_SHEET = 50


def draw_contact_sheet(paths: list[Path], out: Path, say: Callable[[str], None]) -> int:
    """Masks are drawn whether or not they would be scored. Returns the number of series drawn."""
    rows: list[Picture] = []
    drawn = 0
    with find_series(list_files(paths)) as found:
        for uid, files in found.series.items():
            try:
                anatomy = segment(read_volume(lay_out(find_acquisitions(readable_headers(files))[0])))
            except NotScored as verdict:
                say(f"{uid}: {verdict}")
                continue
            rows = rows[: drawn % ROWS_PER_SHEET]
            rows.append(three_planes(anatomy, find_lobes(anatomy).labels, f"{files[0].parent.name[:40]}  {uid}"))
            sheet = drawn // ROWS_PER_SHEET
            drawn += 1
            out.with_stem(f"{out.stem}-{sheet + 1}" if sheet else out.stem).write_bytes(as_png(np.vstack(rows)))
    return drawn
