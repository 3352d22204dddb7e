"""Whether a difference between two scans can be read as a change in the lungs."""

from emphysema_node.report.scores import Scores

MOST_THICKNESS_RATIO = 2.0
# Two full breaths lie within 15% either side of their mean. Beyond that, lung no longer behaves like a sponge.
MOST_VOLUME_RATIO = 1.36
# The right lung's share of the volume holds to about two points; losing a lobe moves it by ten or more.
MOST_SHARE_POINTS = 7


def obstacles(earlier: Scores, later: Scores) -> list[str]:
    """Why the scans cannot fairly be compared; empty if they can."""
    pair = earlier, later
    thresholds = [scan["threshold_hu"] for scan in pair]
    normalized = [scan["method"]["normalize_noise"] for scan in pair]
    thickness = [scan["scan"]["thickness_mm"] for scan in pair]
    volumes = [scan["regions"]["both"]["volume_ml"] for scan in pair]
    right = [
        100 * (scan["regions"]["right"]["volume_ml"] or 0) / total for scan, total in zip(pair, volumes, strict=True)
    ]
    in_one = _warned(earlier) ^ _warned(later)
    found = {
        f"The thresholds differ ({thresholds[0]} and {thresholds[1]} HU).": thresholds[0] != thresholds[1],
        "Only one scan was noise-normalized.": normalized[0] != normalized[1],
        "Only one scan is sharp or noisy, and normalization is off.": "sharp_or_noisy" in in_one
        and not any(normalized),
        f"The slice thickness differs too much ({thickness[0]:g} and {thickness[1]:g} mm).": (
            max(thickness) > MOST_THICKNESS_RATIO * min(thickness)
        ),
        f"The lung volumes differ too much ({volumes[0]:.0f} and {volumes[1]:.0f} mL).": (
            max(volumes) > MOST_VOLUME_RATIO * min(volumes)
        ),
        "Only one scan has contrast.": "contrast" in in_one,
        "Only one scan was compressed with loss.": "lossy" in in_one,
        f"A lung, or part of one, was removed or has collapsed: the right holds {right[0]:.0f}% of the volume in one "
        f"scan and {right[1]:.0f}% in the other.": abs(right[0] - right[1]) > MOST_SHARE_POINTS,
    }
    return [reason for reason, holds in found.items() if holds]


def cautions(earlier: Scores, later: Scores) -> list[str]:
    """What else differs, and may account for part of a change."""
    names = {"manufacturer": "scanner", "model": "scanner", "kernel": "kernel", "thickness_mm": "slice thickness"}
    differing = [name for key, name in names.items() if earlier["scan"].get(key) != later["scan"].get(key)]
    if earlier.get("software", {}).get("version") != later.get("software", {}).get("version"):
        differing.append("version of this software")
    found = [f"The scans differ in: {', '.join(dict.fromkeys(differing))}."] if differing else []
    in_one = _warned(earlier) ^ _warned(later)
    texts = {
        "clipped_tip": "One scan clips a tip of lung.",
        "dense_lung": "Only one scan has much dense lung.",
        "air_off_nominal": "Air reads far from -1000 HU in one scan.",
        "corrected_mask": "Only one scan has a corrected lung mask.",
    }
    return found + [text for code, text in texts.items() if code in in_one]


def _warned(scan: Scores) -> set[str]:
    return {warning["code"] for warning in scan["warnings"]}
