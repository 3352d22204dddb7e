"""The report's pictures and plots, as SVG by name."""

from collections.abc import Callable

import cv2
import numpy as np

from emphysema_node.analysis.cores import in_parallel
from emphysema_node.report.chart import BLUE, GREY, INK, ORANGE, Chart, Drawing, Rule, Series, draw
from emphysema_node.report.evidence import Evidence
from emphysema_node.report.outlines import Picture, as_png, outlined, squared
from emphysema_node.report.rendering import render
from emphysema_node.report.scores import Scores
from emphysema_node.report.wording import INDEX, with_unit

# The diagram's shades, by emphysema index. They darken steadily, so they read without colour too.
SHADES = {0: "#f7f4ef", 2: "#fde0b6", 5: "#fdb863", 10: "#e08214", 20: "#b35806", 35: "#6b3004"}
DARK_FROM_PERCENT = 20


def draw_figures(evidence: Evidence, scores: Scores) -> dict[str, str]:
    pictures: dict[str, Callable[[], str]] = {
        "rendering": lambda: _labelled(render(evidence), "RL"),
        "axial": lambda: _labelled(squared(outlined(evidence.axial)), "RL"),
        "coronal": lambda: _labelled(squared(outlined(evidence.coronal)), "RL"),
        "sagittal": lambda: _labelled(squared(outlined(evidence.sagittal)), "AP"),
        "overlay": lambda: _labelled(outlined(evidence.coronal, outlines=False), "RL"),
        "diagram": lambda: _diagram(evidence, scores),
    }
    charts = {
        "histograms": _histograms(evidence, scores),
        "clusters": _clusters(evidence, scores),
        "domes": _domes(evidence),
    }
    drawn = dict(zip(pictures, in_parallel(lambda make: make(), pictures.values()), strict=True))
    return drawn | {name: draw(chart) for name, chart in charts.items() if chart}


def _labelled(picture: Picture, sides: str) -> str:
    height, width, _ = picture.shape
    drawing, size = Drawing(width, height, "black"), width / 15
    drawing.png(as_png(picture))
    for x, letter in zip((0.75 * size, width - 0.75 * size), sides, strict=True):
        drawing.add("circle", cx=x, cy=0.75 * size, r=0.6 * size, fill="black")
        drawing.text(x, 1.1 * size, letter, font_size=size, fill="white", font_weight="bold")
    return drawing.svg()


def _diagram(evidence: Evidence, scores: Scores) -> str:
    """The patient's own lungs from the front, each cut into its thirds."""
    lungs = {
        name: points for name, points in (("right", evidence.right_lung), ("left", evidence.left_lung)) if len(points)
    }
    every = np.concatenate(list(lungs.values()))
    low, high = every.min(axis=0), every.max(axis=0)
    scale = min(290 / (high[2] - low[2]), 262 / (high[0] - low[0]))
    drawing = Drawing(340, 320)
    for name, points in lungs.items():
        # Lungs overlap when seen from the front, so they are drawn a little apart.
        x = (points[:, 2] - (low[2] + high[2]) / 2) * scale + 170 + (-12 if name == "right" else 12)
        y = (high[0] - points[:, 0]) * scale + 8
        depth = np.bincount((2 * y).astype(int) * 680 + (2 * x).astype(int), points[:, 3], 640 * 680).reshape(640, 680)
        depth_mm = cv2.GaussianBlur(depth.astype(np.float32), (0, 0), 8 * scale) * 4000 * scale**2
        rows = [0, *(2 * np.percentile(y, [100 / 3, 200 / 3])).astype(int), 640]
        for third, top, bottom in zip(("upper", "middle", "lower"), rows, rows[1:], strict=False):
            value = scores["regions"][f"{name}_{third}_third"][INDEX.key]
            part = (depth_mm[top : bottom + 1] > 14).view(np.uint8)
            if not (found := cv2.findContours(part, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE, offset=(0, top))[0]):
                continue
            outline = cv2.approxPolyDP(max(found, key=cv2.contourArea), 0.8, True)[:, 0] / 2
            shade = SHADES[max(step for step in SHADES if step <= value)]
            drawing.path([*outline, outline[0]], fill=shade, stroke=GREY, stroke_linejoin="round")
            inside = (2 * y >= top) & (2 * y <= bottom)
            colour = "white" if value >= DARK_FROM_PERCENT else INK
            label = with_unit(INDEX, value)
            drawing.text(
                np.median(x[inside]), np.median(y[inside]) + 5, label, font_size=14, fill=colour, font_weight="bold"
            )
    for at, letter in ((14, "R"), (326, "L")):
        drawing.text(at, 22, letter, font_size=18, font_weight="bold")
    for place, (step, shade) in enumerate(SHADES.items()):
        drawing.add("rect", x=50 + 40 * place, y=284, width=40, height=10, fill=shade, stroke=GREY, stroke_width=0.5)
        drawing.text(50 + 40 * place, 308, f"{step}%", font_size=11)
    return drawing.svg()


def _histograms(evidence: Evidence, scores: Scores) -> Chart:
    """Each is scaled to its own peak. What a scanner has piled up on its floor is cut off there."""
    hu, *rows = evidence.histograms
    series = []
    for shares, fit, colour, label in zip(
        rows[::2], [*rows[1::2], None], (BLUE, ORANGE), ("Lung", "Trachea"), strict=False
    ):
        peak = max(np.sort(shares)[-2], 1e-12) if fit is None else fit.max()
        series.append(Series(hu, np.minimum(shares / peak, 1.15), colour, label, "area"))
        series += [] if fit is None else [Series(hu, fit / peak, colour)]
    rules = [Rule("x", scores["threshold_hu"], f"fixed {scores['threshold_hu']}")]
    if (adaptive_hu := scores["adaptive"]["threshold_hu"]) is not None:
        rules.append(Rule("x", adaptive_hu, f"adaptive {adaptive_hu:.0f}"))
    return Chart("Density as scanned, with fits", "HU", "Share of the peak", tuple(series), tuple(rules))


def _clusters(evidence: Evidence, scores: Scores) -> Chart | None:
    if (exponent := scores["regions"]["both"]["fractal_d_3d"]) is None:
        return None
    sizes, counts = evidence.clusters
    # A least-squares line passes through the mean of its points. It is drawn as far as one cluster.
    size, count = np.exp(np.log(evidence.clusters).mean(axis=1))
    ends = np.array([sizes[0], min(sizes[-1], size * count ** (1 / max(exponent, 0.1)))])
    line = Series(ends, count * (ends / size) ** -exponent, ORANGE, f"D = {exponent:.2f}")
    dots = Series(sizes, counts, style="dots")
    return Chart("Cluster sizes, 3D", "Size, mL", "Clusters at least this large", (dots, line), logarithmic=True)


def _domes(evidence: Evidence) -> Chart | None:
    """Each dome in the coronal plane through its summit."""
    domes = {"R": (evidence.right_dome, BLUE), "L": (evidence.left_dome, ORANGE)}
    if not len(every := np.concatenate([points for points, _ in domes.values()])):
        return None
    series = []
    for side, (points, colour) in domes.items():
        if len(points):
            summit = points[points[:, 0] >= np.percentile(points[:, 0], 90)]
            row = points[points[:, 1] == np.sort(summit[:, 1])[len(summit) // 2]]
            series.append(Series(row[:, 2] - every[:, 2].min(), row[:, 0] - every[:, 0].min(), colour, side))
    return Chart("Diaphragm through each summit", "Right to left, mm", "Height, mm", tuple(series), to_scale=True)
