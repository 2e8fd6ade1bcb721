"""One scene as a picture: the image, its segments, what matters in it, and each feature's effect."""

import io
import threading
import warnings
import zlib
from collections.abc import Mapping

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image, ImageColor
from scipy.ndimage import maximum_filter, minimum_filter

from holdwater.perception.knowledge import KnowledgeTable, Prediction
from holdwater.perception.legend import Colour, Features
from holdwater.wording import clipped

_MOST_SHOWN, _NAME_WIDTH = 18, 25
_HATCH_PIXELS, _OUTLINE_WINDOW = 12, 5
_SUPPORTS, _OPPOSES, _NOISE, _MUTED = "#1f6fb2", "#d9772b", "#bbbbbb", "#555555"
_DRAWING = threading.Lock()  # Matplotlib's settings are global
_STYLE: dict = {"text.parse_math": False, "text.usetex": False, "font.size": 10, "axes.titlelocation": "left"}


def draw_picture(table: KnowledgeTable, photo: Image.Image, features: Features, colours: Mapping[str, Colour]) -> bytes:
    """A PNG. `colours` are the user's, for those features that have one."""
    first, *contrasts = table.predictions
    numbers = np.asarray(
        Image.fromarray(features.numbers.astype(np.int32)).resize(photo.size, Image.Resampling.NEAREST)
    )
    pixels, palette = np.asarray(photo), _palette(features.names, colours)
    with _DRAWING, matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(12, 8.6), dpi=100)
        heading = f"{_short(table.image, 40)}: {_short(first.label, 50)}, {first.probability:.1%}"
        figure.text(0.02, 0.962, heading, size=15, weight="bold")
        if contrasts:
            others = ";  ".join(f"{_short(each.label, 36)} {each.probability:.1%}" for each in contrasts[:3])
            figure.text(0.02, 0.933, f"Next:  {others}", color=_MUTED)
        _show(figure.add_axes((0.02, 0.475, 0.42, 0.405)), pixels, "Image")
        _show(figure.add_axes((0.55, 0.475, 0.42, 0.405)), palette[numbers], "Features")
        _show_what_matters(figure.add_axes((0.02, 0.02, 0.42, 0.405)), pixels, numbers, features.names, first)
        _chart_effects(figure.add_axes((0.67, 0.075, 0.26, 0.35)), first, features, palette)
        file = io.BytesIO()
        figure.savefig(file, format="png", facecolor="white", pil_kwargs={"compress_level": 3})
    return file.getvalue()


def _show_what_matters(
    axes: Axes, pixels: np.ndarray, numbers: np.ndarray, names: tuple[str, ...], prediction: Prediction
) -> None:
    felt = prediction.standouts
    signs = np.sign([0, *(prediction.effect(name) * (name in felt) for name in names)])[numbers]
    pale = (pixels.mean(axis=2, keepdims=True) * 0.25 + 175).astype(np.uint8)  # much of a street is grey already
    shown = np.where(signs[..., None] != 0, pixels, pale)
    # Hatching as well as colour tells the two apart, also where a region fills the frame.
    shown[(signs < 0) & (np.indices(signs.shape).sum(axis=0) % _HATCH_PIXELS < 2)] = ImageColor.getrgb(_OPPOSES)
    edges = maximum_filter(numbers, _OUTLINE_WINDOW) != minimum_filter(numbers, _OUTLINE_WINDOW, mode="constant")
    for sign, colour in ((1, _SUPPORTS), (-1, _OPPOSES)):
        shown[edges & (signs == sign)] = ImageColor.getrgb(colour)
    title = "What matters: blue is for, hatched orange against"
    _show(axes, shown, title if signs.any() else "No effect stands out from noise")


def _palette(names: tuple[str, ...], given: Mapping[str, Colour]) -> np.ndarray:
    """White for no feature, then a colour for each. A name keeps its colour between images unless that is taken."""
    spare = matplotlib.colormaps["tab20"](np.arange(20), bytes=True)[:, :3].tolist()
    chosen: list[Colour] = [(255, 255, 255)]
    for name in names:
        start = zlib.crc32(name.encode()) % len(spare)
        in_turn = [tuple(colour) for colour in spare[start:] + spare[:start]]
        chosen.append(given.get(name) or next((colour for colour in in_turn if colour not in chosen), in_turn[0]))
    return np.array(chosen, np.uint8)


def _show(axes: Axes, pixels: np.ndarray, title: str) -> None:
    axes.imshow(pixels, interpolation="nearest")
    axes.set(xticks=[], yticks=[], title=title, anchor="NW")
    axes.spines[:].set_color("#bbbbbb")


def _chart_effects(axes: Axes, prediction: Prediction, features: Features, palette: np.ndarray) -> None:
    """It is also the legend of the features."""
    everything = features.names
    if not everything:
        axes.set_axis_off()
        axes.text(0.4, 0.5, "This image has no features to remove.", ha="center", color=_MUTED)
        return
    largest = sorted(everything, key=lambda name: -abs(prediction.effect(name)))[:_MOST_SHOWN]
    names = sorted(largest, key=prediction.effect)
    points = [100 * prediction.effect(name) for name in names]
    felt = {name: _SUPPORTS if prediction.effect(name) > 0 else _OPPOSES for name in prediction.standouts}
    bars = axes.barh(range(len(names)), points, 0.7, color=[felt.get(name, _NOISE) for name in names])
    axes.bar_label(bars, [f"{each:+.1f}" if abs(each) >= 0.05 else "0.0" for each in points], padding=3, fontsize=9)
    low, high = min(*points, 0), max(*points, 10)  # so that noise is not blown up to fill the chart
    room = 0.24 * (high - low)
    axes.set(
        xlim=(low - room if low else 0, high + room), ylim=(len(names) - max(len(names), 5) - 0.6, len(names) - 0.4)
    )
    axes.axvline(0, color=_MUTED, linewidth=0.8)
    places, shares, beside = [*map(everything.index, names)], features.pixel_shares, axes.get_yaxis_transform()
    texts = [f"{_short(everything[at], _NAME_WIDTH)}  {_share(shares[at])}" for at in places]
    ticks = axes.set_yticks(range(len(names)), texts)
    swatches = palette[1:][places] / 255
    axes.scatter([-0.03] * len(names), range(len(names)), 70, swatches, marker="s", transform=beside, clip_on=False)
    for tick, name in zip(ticks, names, strict=True):
        tick.label1.set_fontweight("bold" if name in felt else "normal")
    axes.tick_params(axis="y", length=0, pad=18)
    axes.spines[["top", "right", "left"]].set_visible(False)
    part = f", the largest {len(names)} of {len(everything)}" if len(names) < len(everything) else ""
    axes.set_title(f"Share of the pixels, and effect{part}", x=-0.46)
    axes.set_xlabel("Percentage points lost without it (below 0: gained)", color=_MUTED)
    if not felt:
        return  # importance would give one of them 10 all the same
    axes.text(1.13, 1.02, "importance", transform=axes.transAxes, ha="center", color=_MUTED, size=9)
    for place, name in enumerate(names):
        axes.text(1.13, place, str(prediction.importance[name]), transform=beside, ha="center", va="center")


def _share(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else "<1%"


def _short(text: str, width: int) -> str:
    return clipped(" ".join(text.split()), width)
