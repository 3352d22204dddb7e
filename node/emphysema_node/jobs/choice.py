"""Which of a study's series to score: thin, soft, inspiratory and whole."""

import re
from bisect import bisect_left
from collections.abc import Mapping
from typing import Any

from emphysema_node.analysis.verdicts import Skipped
from emphysema_node.config import Selection

# Each class of thickness above the first costs two points.
THICKNESS_CLASSES_MM = (1.5, 3.0, 4.9)
# What a warning costs. A soft 2.5 mm series thus narrowly beats a sharp 1 mm one, and a soft 5 mm one loses to both.
PENALTIES = {"sharp_or_noisy": 3, "contrast": 2, "clipped_tip": 2, "lossy": 2}
CLEARLY = 2
# Reconstructions of one scan agree to about 1%; this much more is a deeper breath, which outweighs all else.
DEEPER_BREATH = 1.15
# Names only put the queue in order. Whether a kernel is sharp is measured.
SHARP_NAMES = re.compile(r"LUNG|BONE|EDGE|SHARP|^[A-Z]{1,2}[5-9]\d|^FC[358]\d|^Y[A-F]|^[DEL]$", re.IGNORECASE)
EXPIRATORY_NAMES = re.compile(r"\b(EXP|EXSP)", re.IGNORECASE)


def header_rank(thickness_mm: float | None, kernel: str, description: str) -> int:
    sharp = PENALTIES["sharp_or_noisy"] * bool(SHARP_NAMES.search(kernel))
    return _thickness_penalty(thickness_mm or 0) + sharp + 20 * bool(EXPIRATORY_NAMES.search(description))


def clearly_better(scores: Mapping[str, Any], than: Mapping[str, Any]) -> bool:
    breath = scores["regions"]["both"]["volume_ml"] / than["regions"]["both"]["volume_ml"]
    if max(breath, 1 / breath) >= DEEPER_BREATH:
        return bool(breath > 1)
    return _penalty(than) - _penalty(scores) >= CLEARLY


def check_selected(selection: Selection, description: str, kernel: str, thickness_mm: float) -> None:
    """Raises `Skipped` if the settings rule the series out."""

    def holds(text: str, words: tuple[str, ...]) -> bool:
        return any(word.casefold() in text.casefold() for word in words)

    passes = {
        "description_contains": not selection.description_contains
        or holds(description, selection.description_contains),
        "description_lacks": not holds(description, selection.description_lacks),
        "kernel_contains": not selection.kernel_contains or holds(kernel, selection.kernel_contains),
        "min_thickness_mm": thickness_mm >= selection.min_thickness_mm,
        "max_thickness_mm": round(thickness_mm, 1) <= selection.max_thickness_mm,
    }
    if failed := [key for key, passed in passes.items() if not passed]:
        raise Skipped("not_selected", f"Ruled out by the setting selection.{failed[0]}.")


def _thickness_penalty(thickness_mm: float) -> int:
    return 2 * bisect_left(THICKNESS_CLASSES_MM, thickness_mm)


def _penalty(scores: Mapping[str, Any]) -> int:
    warned = {warning["code"] for warning in scores["warnings"]}
    return _thickness_penalty(scores["scan"]["thickness_mm"]) + sum(PENALTIES.get(code, 0) for code in warned)
