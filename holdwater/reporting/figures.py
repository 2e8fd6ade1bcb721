"""Four plain kinds of chart, as PNG. They draw on figures of their own, so a caller's pyplot is left alone."""

import io
import math
import textwrap
import warnings
from collections.abc import Callable, Mapping, Sequence
from itertools import cycle
from typing import Any, NamedTuple

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from holdwater.analysis.columns import built_in_scores
from holdwater.reporting.parts import FileOnly
from holdwater.wording import clipped

_INK, _MUTED, _RULE, _WASH = "#1f2933", "#5f6c7b", "#e4e7eb", "#f6f8fa"
_PALETTE = (
    *("#1d6a96", "#d98a1f", "#3a9b7a", "#b8608f", "#6cb4dd"),
    *("#b5481f", "#7a6bbd", "#8c8c3a", "#8a949e", "#40352c"),
)
_SCORE_COLOURS = ("#3a9b7a", _INK, "#1d6a96", "#d98a1f", "#6cb4dd", "#e8c27a", "#b8608f", "#7a6bbd", "#8c8c3a")
_FIXED = {
    **dict(zip((column.label for column in built_in_scores().values()), cycle(_SCORE_COLOURS))),
    "correct": "#1d6a96",
    "wrong": "#b5481f",
}
_WIDTH, _HEIGHT, _DPI = 5.2, 3.1, 170
_STYLE = {
    "font.size": 9,
    "text.parse_math": False,  # a user's `$` is a dollar
    "text.color": _INK,
    "axes.labelcolor": _MUTED,
    "axes.edgecolor": _RULE,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "xtick.color": _RULE,
    "ytick.color": _RULE,
    "xtick.labelcolor": _MUTED,
    "ytick.labelcolor": _INK,
    "grid.color": _RULE,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
}


class Mark(NamedTuple):
    row: str
    series: str
    value: float
    low: float | None = None
    high: float | None = None


Curves = Mapping[str, Sequence[tuple[float, float]]]


def intervals(title: str, marks: Sequence[Mark], label: str, chance: bool = False) -> bytes:
    """A dot on a bar for each mark, from 0 to 1."""

    def draw(axes: Axes, own: list[Mark], heights: list[float], _: float, colour: str) -> Any:
        ends = [(y, mark.low, mark.high) for y, mark in zip(heights, own, strict=True) if mark.low is not None]
        if ends:
            axes.hlines(*zip(*ends, strict=True), color=colour, alpha=0.45, linewidth=2.4)
        if chance:
            axes.axvline(0.5, color=_MUTED, linewidth=0.9, linestyle=(0, (3, 3)), zorder=1)
        axes.set_xlim(-0.02, 1.02)
        return axes.plot([mark.value for mark in own], heights, "o", color=colour, markersize=4.2)[0]

    return _in_rows(title, marks, label, draw)


def bars(title: str, marks: Sequence[Mark], label: str) -> bytes:
    def draw(axes: Axes, own: list[Mark], heights: list[float], thickness: float, colour: str) -> Any:
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=all(isinstance(mark.value, int) for mark in marks)))
        return axes.barh(heights, [mark.value for mark in own], thickness, color=colour)

    png = _in_rows(title, marks, label, draw)
    return png if any(mark.value for mark in marks) else FileOnly(png)


def _in_rows(title: str, marks: Sequence[Mark], label: str, draw_series: Callable[..., Any]) -> bytes:
    """The series lie side by side within each named row."""
    rows, names = list(dict.fromkeys(mark.row for mark in marks)), list(dict.fromkeys(mark.series for mark in marks))

    def draw(axes: Axes) -> dict[str, Any]:
        handles, thickness = {}, 0.7 / len(names)
        for index, (name, colour) in enumerate(_colours(names).items()):
            own = [mark for mark in marks if mark.series == name]
            heights = [rows.index(mark.row) + (index - (len(names) - 1) / 2) * thickness for mark in own]
            handles[name] = draw_series(axes, own, heights, thickness, colour)
        axes.set_yticks(range(len(rows)), [_shortened(row, 34) for row in rows])
        for row in range(1, len(rows), 2):
            axes.axhspan(row - 0.5, row + 0.5, color=_WASH, linewidth=0, zorder=0)
        axes.set(xlabel=label, ylim=(len(rows) - 0.5, -0.5))
        axes.grid(axis="x")
        return handles

    return _chart(title, draw, 1.05 + len(rows) * max(0.26, 0.09 * len(names) + 0.08), names)


def lines(title: str, curves: Curves, x_label: str, y_label: str, counts: bool = False) -> bytes:
    """The x axis runs from 0 to 1, or with `counts` over whole numbers. Lone points make a scatter plot."""

    def draw(axes: Axes) -> dict[str, Any]:
        handles = {}
        for name, colour in _colours(list(curves)).items():
            marker = "o" if len(curves[name]) <= 20 else ""
            xs, ys = zip(*curves[name], strict=True)
            (handles[name],) = axes.plot(xs, ys, color=colour, lw=1.6, marker=marker, markersize=4, clip_on=False)
        if counts:
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        else:
            axes.set_xlim(0, 1)
        axes.set(xlabel=x_label, ylabel=y_label, ylim=(0, min(1, max(0.1, axes.get_ylim()[1] * 1.08))))
        axes.grid(axis="y")
        return handles

    png, points = _chart(title, draw, _HEIGHT, list(curves)), [point for each in curves.values() for point in each]
    return png if len({x for x, _ in points}) > 1 and any(y for _, y in points) else FileOnly(png)


def histogram(title: str, curves: Curves, x_label: str) -> bytes:
    """Each point is the lower end of a tenth, and its share."""

    def draw(axes: Axes) -> dict[str, Any]:
        handles, width = {}, 0.09 / len(curves)
        for index, (name, colour) in enumerate(_colours(list(curves)).items()):
            lefts = [low + 0.005 + index * width for low, _ in curves[name]]
            handles[name] = axes.bar(lefts, [share for _, share in curves[name]], width, align="edge", color=colour)
        axes.set(xlim=(0, 1), xlabel=x_label, ylabel="share of questions")
        axes.grid(axis="y")
        return handles

    return _chart(title, draw, _HEIGHT, list(curves))


def _chart(title: str, draw: Callable[[Axes], dict[str, Any]], height: float, names: list[str]) -> bytes:
    labels = [_shortened(name, 56) for name in names]
    columns = max(1, min(len(names), 76 // (max(map(len, labels)) + 6)))
    heading = textwrap.wrap(clipped(title, 120), 60)
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        height += 0.2 * (math.ceil(len(names) / columns) + len(heading) - 1)
        figure = Figure((_WIDTH, height), layout="constrained")
        figure.suptitle("\n".join(heading), x=0.01, ha="left", fontsize=9.5, fontweight="bold")
        handles = draw(figure.add_subplot())
        if any(names):
            figure.legend(list(handles.values()), labels, loc="outside lower center", ncols=columns, handlelength=1.3)
        png = io.BytesIO()
        figure.savefig(png, format="png", dpi=_DPI, metadata={"Software": None})
    return png.getvalue()


def _shortened(text: str, length: int) -> str:
    """In the middle, as names tend to differ at their ends."""
    text = " ".join(text.split())
    return text if len(text) <= length else f"{text[: length // 2]}…{text[1 - length // 2 :]}"


def _colours(names: list[str]) -> dict[str, str]:
    """A score has one colour in every figure."""
    if len({_FIXED[name] for name in names if name in _FIXED}) == len(names):
        return {name: _FIXED[name] for name in names}
    return {name: _PALETTE[index % len(_PALETTE)] for index, name in enumerate(names)}
