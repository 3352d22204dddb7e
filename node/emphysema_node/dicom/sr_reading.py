"""The headline scores of one of our SRs, as they arrive in an archive."""

from dataclasses import dataclass
from pathlib import Path

import pydicom

from emphysema_node.analysis.measures import catalog
from emphysema_node.analysis.method import STANDARD_PERCENTILE

COLUMNS = {
    "Volume (mL)": catalog.VOLUME,
    "Emphysema index (%)": catalog.EMPHYSEMA_INDEX,
    "Perc15 (HU)": catalog.percentile(STANDARD_PERCENTILE),
    "Mean (HU)": catalog.MEAN_DENSITY,
}


@dataclass(frozen=True)
class Report:
    header: tuple[str, ...]
    rows: list[tuple[str, ...]]
    remarks: list[str]


def read_report(path: Path) -> Report | None:
    """None if the file is not an SR."""
    sr = pydicom.dcmread(path, stop_before_pixels=True)
    if sr.Modality != "SR":
        return None
    *_, measurements, remarks = sr.ContentSequence
    rows = []
    for group in measurements.ContentSequence:
        values = {
            item.ConceptNameCodeSequence[0].CodeValue: float(item.MeasuredValueSequence[0].NumericValue)
            for item in group.ContentSequence
            if item.ValueType == "NUM"
        }
        if catalog.EMPHYSEMA_INDEX.code in values:
            cells = (f"{values[measure.code]:.{measure.precision}f}" for measure in COLUMNS.values())
            rows.append((group.ContentSequence[0].TextValue, *cells))
    texts = [item.get("TextValue", "") for item in measurements.ContentSequence[0].ContentSequence]
    threshold = [text for text in texts if text.startswith(catalog.EMPHYSEMA_INDEX.label)]
    return Report(("Region", *COLUMNS), rows, threshold + [item.TextValue for item in remarks.ContentSequence])
