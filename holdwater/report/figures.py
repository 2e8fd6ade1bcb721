"""Four plain kinds of chart, as PNG. They draw on figures of their own, so a caller's pyplot is left alone."""

import io
import math
import textwrap
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from holdwater.report.wording import SCORES, clipped

_INK, _MUTED, _RULE, _WASH = "#1f2933", "#5f6c7b", "#e4e7eb", "#f6f8fa"
_PALETTE = (
    "#1d6a96",
    "#d98a1f",
    "#3a9b7a",
    "#b8608f",
    "#6cb4dd",
    "#b5481f",
    "#7a6bbd",
    "#8c8c3a",
    "#8a949e",
    "#40352c",
)
_FIXED = {
    SCORES["confidence"]: "#3a9b7a",
    SCORES["answer_agreement"]: _INK,
    SCORES["paraphrase_agreement"]: "#1d6a96",
    SCORES["temperature_agreement"]: "#d98a1f",
    SCORES["paraphrase_overlap"]: "#6cb4dd",
    SCORES["temperature_overlap"]: "#e8c27a",
    SCORES["verbalized_confidence"]: "#b8608f",
    SCORES["verbalized_steps"]: "#7a6bbd",
    SCORES["faithfulness"]: "#8c8c3a",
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
    rows, names = _distinct(mark.row for mark in marks), _distinct(mark.series for mark in marks)

    def draw(axes: Axes) -> dict[str, Any]:
        handles = {}
        for index, (name, colour) in enumerate(_colours(names).items()):
            own = [mark for mark in marks if mark.series == name]
            heights = [rows.index(mark.row) + (index - (len(names) - 1) / 2) * 0.66 / len(names) for mark in own]
            ends = [(y, mark.low, mark.high) for y, mark in zip(heights, own, strict=True) if mark.low is not None]
            if ends:
                axes.hlines(*zip(*ends, strict=True), color=colour, alpha=0.45, linewidth=2.4)
            handles[name] = axes.plot([mark.value for mark in own], heights, "o", color=colour, markersize=4.2)[0]
        if chance:
            axes.axvline(0.5, color=_MUTED, linewidth=0.9, linestyle=(0, (3, 3)), zorder=1)
        _name_rows(axes, rows)
        axes.set(xlim=(-0.02, 1.02), xlabel=label)
        return handles

    return _chart(title, draw, _height(rows, names), names)


def bars(title: str, marks: Sequence[Mark], label: str) -> bytes:
    rows, names = _distinct(mark.row for mark in marks), _distinct(mark.series for mark in marks)

    def draw(axes: Axes) -> dict[str, Any]:
        handles, thickness = {}, 0.72 / len(names)
        for index, (name, colour) in enumerate(_colours(names).items()):
            own = [mark for mark in marks if mark.series == name]
            heights = [rows.index(mark.row) + (index - (len(names) - 1) / 2) * thickness for mark in own]
            handles[name] = axes.barh(heights, [mark.value for mark in own], thickness, color=colour)
        _name_rows(axes, rows)
        axes.set(xlabel=label)
        axes.set_xlim(left=min(0, *(mark.value for mark in marks)))
        axes.xaxis.set_major_locator(MaxNLocator(5))
        return handles

    return _chart(title, draw, _height(rows, names), names)


def lines(title: str, curves: Curves, x_label: str, y_label: str, counts: bool = False) -> bytes:
    """The x axis runs from 0 to 1, or with `counts` over whole numbers. Lone points make a scatter plot."""

    def draw(axes: Axes) -> dict[str, Any]:
        handles = {}
        for name, colour in _colours(list(curves)).items():
            marker = "o" if len(curves[name]) <= 20 else ""
            xs, ys = zip(*curves[name], strict=True)
            handles[name] = axes.plot(xs, ys, color=colour, linewidth=1.6, marker=marker, markersize=4, clip_on=False)[
                0
            ]
        if counts:
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        else:
            axes.set_xlim(0, 1)
        axes.set(xlabel=x_label, ylabel=y_label, ylim=(0, min(1, max(0.1, axes.get_ylim()[1] * 1.08))))
        axes.grid(axis="y")
        return handles

    return _chart(title, draw, _HEIGHT, list(curves))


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


def _name_rows(axes: Axes, rows: list[str]) -> None:
    axes.set_yticks(range(len(rows)), [_shortened(row, 34) for row in rows])
    for row in range(1, len(rows), 2):
        axes.axhspan(row - 0.5, row + 0.5, color=_WASH, linewidth=0, zorder=0)
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.grid(axis="x")


def _shortened(text: str, length: int) -> str:
    """In the middle, as names tend to differ at their ends."""
    text = " ".join(text.split())
    return text if len(text) <= length else f"{text[: length // 2]}…{text[1 - length // 2 :]}"


def _height(rows: list[str], names: list[str]) -> float:
    return 1.05 + len(rows) * max(0.26, 0.09 * len(names) + 0.08)


def _colours(names: list[str]) -> dict[str, str]:
    """A score has one colour in every figure."""
    if all(name in _FIXED for name in names):
        return {name: _FIXED[name] for name in names}
    return {name: _PALETTE[index % len(_PALETTE)] for index, name in enumerate(names)}


def _distinct(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(names))
