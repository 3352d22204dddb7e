"""Small charts and labelled pictures, as SVG. The PDF and the web page show the same ones."""

import base64
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
from numpy.typing import ArrayLike

from emphysema_node.analysis.volume import Floats

BLUE, ORANGE, GREY, INK = "#0072b2", "#d55e00", "#666666", "#222222"
WIDTH, HEIGHT = 420, 270
LEFT, RIGHT, TOP, BOTTOM = 50, 12, 26, 40
# More dots than this only thicken the cloud, and the file.
MOST_DOTS = 2000


@dataclass(frozen=True)
class Series:
    x: ArrayLike
    y: ArrayLike
    colour: str = BLUE
    label: str = ""
    style: Literal["line", "dashed", "area", "dots", "marked"] = "line"


@dataclass(frozen=True)
class Rule:
    """A labelled line across the chart, at a value of one axis."""

    axis: Literal["x", "y"]
    value: float
    label: str


@dataclass(frozen=True)
class Chart:
    """With `logarithmic`, both axes are. With `to_scale`, a unit is as long on one axis as on the other."""

    title: str
    x_label: str
    y_label: str
    series: tuple[Series, ...]
    rules: tuple[Rule, ...] = ()
    x_ticks: tuple[tuple[float, str], ...] = ()
    logarithmic: bool = False
    to_scale: bool = False


class Drawing:
    """Text goes in as text, never as markup."""

    def __init__(self, width: float, height: float, background: str = "white") -> None:
        size = {"viewBox": f"0 0 {width} {height}", "width": str(width), "height": str(height)}
        self._root = Element("svg", size | {"xmlns": "http://www.w3.org/2000/svg"})
        self._root.set("font-family", "Noto Sans, sans-serif")
        self.add("rect", width=width, height=height, fill=background)

    def add(self, tag: str, **attributes: float | str) -> Element:
        texts = {k.replace("_", "-"): v if isinstance(v, str) else f"{v:.5g}" for k, v in attributes.items()}
        return SubElement(self._root, tag, texts)

    def text(self, x: float, y: float, text: str, anchor: str = "middle", **style: float | str) -> None:
        style = {"font_size": 12, "fill": INK, **style}
        self.add("text", x=x, y=y, text_anchor=anchor, **style).text = text

    def path(self, points: ArrayLike, **style: float | str) -> None:
        self.add("polyline", points=" ".join(f"{x:.1f},{y:.1f}" for x, y in np.asarray(points)), **style)

    def png(self, data: bytes) -> None:
        self.add("image", width="100%", height="100%", href=f"data:image/png;base64,{base64.b64encode(data).decode()}")

    def svg(self) -> str:
        return tostring(self._root, "unicode")


def draw(chart: Chart) -> str:
    points = [np.column_stack([np.asarray(each.x, float), np.asarray(each.y, float)]) for each in chart.series]
    points = [np.log10(each) for each in points] if chart.logarithmic else points
    low, high = _bounds(chart, np.concatenate(points))
    scale = np.array([WIDTH - LEFT - RIGHT, TOP + BOTTOM - HEIGHT]) / (high - low)

    def place(values: ArrayLike) -> Floats:
        return np.asarray((np.asarray(values) - low) * scale + (LEFT, HEIGHT - BOTTOM))

    drawing = Drawing(WIDTH, HEIGHT)
    drawing.text(4, 15, chart.title, "start", font_size=13, font_weight="bold")
    drawing.text((LEFT + WIDTH - RIGHT) / 2, HEIGHT - 5, chart.x_label, fill=GREY)
    drawing.text((BOTTOM - TOP - HEIGHT) / 2, 12, chart.y_label, fill=GREY, transform="rotate(-90)")
    for value, label in chart.x_ticks or _ticks(low[0], high[0], chart.logarithmic):
        drawing.path(line := place([(value, low[1]), (value, high[1])]), stroke="#e6e6e6")
        drawing.text(line[0, 0], line[0, 1] + 16, label, font_size=11)
    for value, label in _ticks(low[1], high[1], chart.logarithmic):
        drawing.path(line := place([(low[0], value), (high[0], value)]), stroke="#e6e6e6")
        drawing.text(LEFT - 5, line[0, 1] + 4, label, "end", font_size=11)
    for series, values in zip(chart.series, points, strict=True):
        _draw_series(drawing, series, place(values))
    for number, rule in enumerate(sorted(chart.rules, key=lambda rule: rule.value)):
        upright = rule.axis == "x"
        ends = (
            [(rule.value, low[1]), (rule.value, high[1])] if upright else [(low[0], rule.value), (high[0], rule.value)]
        )
        drawing.path(line := place(ends), stroke=INK, stroke_dasharray="2 3")
        rightward = upright and number > 0
        x, y = line[1] + (3 if rightward else -3, 11 if upright else -3)
        drawing.text(x, y, rule.label, "start" if rightward else "end", font_size=11)
    right = WIDTH - RIGHT
    for series in reversed([series for series in chart.series if series.label]):
        drawing.text(right, 15, series.label, "end", fill=series.colour, font_size=11, font_weight="bold")
        right -= 7 * len(series.label) + 8
    return drawing.svg()


def _bounds(chart: Chart, points: Floats) -> tuple[Floats, Floats]:
    values = [np.append(points[:, n], [r.value for r in chart.rules if r.axis == axis]) for n, axis in enumerate("xy")]
    low, high = np.array([(each.min(), each.max()) for each in values]).T
    spans = np.where(high > low, high - low, 1) * (1.1, 1.2)
    if chart.to_scale:
        room = np.array([WIDTH - LEFT - RIGHT, HEIGHT - TOP - BOTTOM])
        spans = room * (spans / room).max()
    return (low + high - spans) / 2, (low + high + spans) / 2


def _ticks(low: float, high: float, logarithmic: bool) -> Sequence[tuple[float, str]]:
    if logarithmic:
        powers = range(math.ceil(low), math.floor(high) + 1)
        return [(power, f"{10.0**power:g}" if power < 5 else f"1e{power}") for power in powers]
    decade = 10.0 ** math.floor(math.log10((high - low) / 6))
    step = next(decade * factor for factor in (1, 2, 5, 10) if decade * factor >= (high - low) / 6)
    return [(n * step, f"{n * step:.6g}") for n in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _draw_series(drawing: Drawing, series: Series, points: Floats) -> None:
    if series.style == "area":
        base = points[:, 1].max()
        drawing.path([(points[0, 0], base), *points, (points[-1, 0], base)], fill=series.colour, fill_opacity=0.25)
    elif series.style != "dots":
        dashes = "5 4" if series.style == "dashed" else "none"
        drawing.path(points, fill="none", stroke=series.colour, stroke_width=1.8, stroke_dasharray=dashes)
    if series.style in ("dots", "marked"):
        radius, opacity = (2.2, 0.55) if series.style == "dots" else (3.5, 1)
        for x, y in points[:: len(points) // MOST_DOTS + 1]:
            drawing.add("circle", cx=x, cy=y, r=radius, fill=series.colour, fill_opacity=opacity)
