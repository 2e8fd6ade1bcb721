"""Image files and label maps as upright pixels, and the small copies that are stored or drawn."""

import io
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image, ImageFilter, ImageOps, UnidentifiedImageError

from holdwater.engine.vision.preprocessing import Preprocessing
from holdwater.errors import first_line
from holdwater.perception.legend import NO_CLASS, Colour, Features, Legend, UnusableImage
from holdwater.perception.settings import SceneSettings
from holdwater.wording import counted

Row = dict[str, Any]

MOST_PIXELS = 64_000_000
_PICTURE_SIDE, _THUMBNAIL_SIDE = 520, 320
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF")
_BLUR_SHARE = 0.05  # of the longer side: 11 pixels at 224, which leaves colour and no shape
_MOST_COLOURS = 4096
_MOST_FEATURES = 1000  # a map with more is a depth map or holds instances, and each would cost a pass


@dataclass
class Scene:
    """What the later steps need of one image, so that the photo at its full size need not stay in memory."""

    row: Row
    size: tuple[int, int]
    pixels: np.ndarray
    fill: np.ndarray
    thumbnail: bytes
    preview: Image.Image | None
    for_segmenter: Any = None
    features: Features | None = None
    features_too_small: int = 0


@dataclass(frozen=True)
class Reader:
    """All the work on an image that needs no model, so that it can run in another thread or process."""

    wanted: Preprocessing
    prepare: Callable[[Image.Image], Any] | None
    """The segmenter's. With none, each row has a `mask`."""
    legend: Legend
    settings: SceneSettings

    def __call__(self, row: Row) -> Scene | Row:
        """Gives a reject for an image that can't be used."""
        try:
            return self._read(row)
        except UnusableImage as error:
            return {"place": row["path"], "id": row["id"], "cause": str(error)}

    def _read(self, row: Row) -> Scene:
        photo, wanted = read_photo(row["path"]), self.wanted
        pixels, small = wanted.resize(photo), io.BytesIO()
        _scaled(photo, _THUMBNAIL_SIDE).save(small, "JPEG", quality=75)
        preview = _scaled(photo, _PICTURE_SIDE) if self.settings.pictures else None
        scene = Scene(row, photo.size, pixels, _fill(pixels, self.settings.fill), small.getvalue(), preview)
        if self.prepare:
            scene.for_segmenter = self.prepare(photo)
        else:
            ids, names = read_label_map(row["mask"], photo.size, (wanted.width, wanted.height), self.legend)
            scene.features = self.legend.features(ids)
            scene.features_too_small = len(names) - len(scene.features.names)
        return scene


def _open_upright(path: str, subject: str) -> Image.Image:
    """Decoded, and turned as its EXIF tag asks. `subject` is what a reject calls the file."""
    too_large = f"{subject} has more than {MOST_PIXELS:,} pixels; scale it down"
    try:
        with Image.open(path, formats=_FORMATS) as image:
            if image.width * image.height > MOST_PIXELS:
                raise UnusableImage(too_large)
            image.load()
            ImageOps.exif_transpose(image, in_place=True)
            return image
    except UnusableImage:
        raise
    except Image.DecompressionBombError as error:
        raise UnusableImage(too_large) from error
    except UnidentifiedImageError as error:
        raise UnusableImage(f"{subject} is damaged, or in none of the formats {', '.join(_FORMATS)}") from error
    except Exception as error:  # on a damaged file, Pillow's decoders raise all kinds
        raise UnusableImage(f"{subject} can't be read: {first_line(error)}") from error


def read_photo(path: str) -> Image.Image:
    image = _open_upright(path, "the image")
    if image.mode.startswith("I;16"):  # Pillow's own conversion clips at 255, which leaves it white
        return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8)).convert("RGB")
    if image.mode in ("I", "F"):
        raise UnusableImage("the image has 32-bit or signed pixels, which don't say what white is; save 8 or 16 bits")
    try:
        if image.has_transparency_data:
            image, layer = Image.new("RGB", image.size, "white"), image.convert("RGBA")
            image.paste(layer, mask=layer)
        return image if image.mode == "RGB" else image.convert("RGB")
    except ValueError as error:
        raise UnusableImage(f"the image can't be turned into RGB: {first_line(error)}") from error


def _fill(pixels: np.ndarray, fill: str) -> np.ndarray:
    """What stands in for a removed feature: one colour, or a whole image."""
    if fill == "blur":
        return np.array(Image.fromarray(pixels).filter(ImageFilter.GaussianBlur(_BLUR_SHARE * max(pixels.shape[:2]))))
    return np.rint(pixels.mean(axis=(0, 1))).astype(np.uint8) if fill == "mean" else np.zeros(3, np.uint8)


def _scaled(image: Image.Image, longer_side: int) -> Image.Image:
    return image.resize(_scaled_size(image.size, longer_side), Image.Resampling.BICUBIC, reducing_gap=2)


def _scaled_size(size: tuple[int, int], longer_side: int) -> tuple[int, int]:
    width, height = (max(round(side * longer_side / max(size)), 1) for side in size)
    return width, height


def region_map(features: Features, photo_size: tuple[int, int]) -> bytes:
    """A grey PNG of each pixel's feature number, as large as the thumbnail, in 16 bits only where 8 are too few."""
    image = Image.fromarray(features.numbers.astype(np.uint8 if len(features.names) < 256 else np.uint16))
    file = io.BytesIO()
    size = _scaled_size(photo_size, _THUMBNAIL_SIDE)
    image.resize(size, Image.Resampling.NEAREST).save(file, "PNG", compress_type=zlib.Z_RLE)
    return file.getvalue()


def read_label_map(
    path: str, photo_size: tuple[int, int], size: tuple[int, int], legend: Legend
) -> tuple[np.ndarray, set[str]]:
    """The ids at `size`, and the features of the map at its own size. Sizes are (width, height)."""
    image = _open_upright(path, "its label map")
    _require_same_shape(image.size, photo_size)
    if image.mode in ("RGB", "RGBA", "LA"):
        image = image.convert("RGBA")
        ids = _ids_of_colours(image, legend)
    elif image.mode == "P":
        ids = _ids_of_palette(image, legend)
    else:
        image = Image.fromarray(np.asarray(image).astype(np.uint8)) if image.mode == "1" else image
        values = np.flatnonzero(image.histogram()) if image.mode == "L" else np.unique(np.asarray(image))
        ids = {value: int(value) for value in values.tolist()}
    names = set(filter(None, map(legend.name, ids.values())))
    if len(names) > _MOST_FEATURES:
        raise UnusableImage(f"its label map has {len(names):,} classes, and the limit is {_MOST_FEATURES:,}")
    small = np.asarray(image.resize(size, Image.Resampling.NEAREST))
    codes = small.view("<u4")[..., 0] if image.mode == "RGBA" else small
    known = sorted(ids)
    return np.array([ids[code] for code in known])[np.searchsorted(known, codes)], names


def _require_same_shape(size: tuple[int, int], photo_size: tuple[int, int]) -> None:
    def fits(width: int, height: int) -> bool:
        """Whether one is the other scaled, give or take a pixel of the smaller."""
        return abs(width * photo_size[1] - height * photo_size[0]) <= max(width, height, *photo_size)

    if not fits(*size):
        hint = "; draw it on the image as its EXIF tag turns it" if fits(*size[::-1]) else ""
        raise UnusableImage(
            "its label map is {} by {} and the image {} by {}, which is another shape".format(*size, *photo_size) + hint
        )


def _ids_of_colours(image: Image.Image, legend: Legend) -> dict[int, int]:
    """The id of each RGBA colour, whose key is its four bytes as one number."""
    counted: list | None = image.getcolors(_MOST_COLOURS)
    if counted is None:
        raise UnusableImage(f"its label map has over {_MOST_COLOURS:,} colours; was it smoothed, or once a JPEG?")
    visible = {colour[:3]: count for count, colour in sorted(counted) if colour[3]}
    ids = legend.ids_by_colour
    if not visible.keys() <= ids.keys():
        if any(len(set(colour)) > 1 for colour in visible):
            raise _unknown_colours(visible, legend)
        ids = {colour: colour[0] for colour in visible}  # a grey map that was saved with three channels
    return {int.from_bytes(colour, "little"): ids[colour[:3]] if colour[3] else NO_CLASS for _, colour in counted}


def _ids_of_palette(image: Image.Image, legend: Legend) -> dict[int, int]:
    """The palette's index is usually the id. But a PNG optimiser reorders the palette, and then the colours decide."""
    palette, counts = image.getpalette() or [], image.histogram()
    colours = {index: tuple(palette[3 * index : 3 * index + 3]) for index in np.flatnonzero(counts).tolist()}
    by_colour = {index: legend.ids_by_colour[each] for index, each in colours.items() if each in legend.ids_by_colour}
    is_grey_ramp = palette == [level for level in range(len(palette) // 3) for _ in range(3)] and len(palette) > 3
    if is_grey_ramp or 2 * len(by_colour) < len(colours) or all(index == id_ for index, id_ in by_colour.items()):
        return {index: index for index in colours}
    if len(by_colour) < len(colours):
        raise _unknown_colours({colour: counts[index] for index, colour in colours.items()}, legend)
    return by_colour


def _unknown_colours(counts: dict[Colour, int], legend: Legend) -> UnusableImage:
    if not legend.ids_by_colour:
        return UnusableImage("its label map is in colour, so --classes needs the columns r, g and b")
    unknown = sorted(counts.keys() - legend.ids_by_colour.keys(), key=lambda colour: (-counts[colour], colour))
    return UnusableImage(
        f"its label map has {counted(len(unknown), 'colours')} that --classes lacks, "
        f"such as {','.join(map(str, unknown[0]))} on {counted(counts[unknown[0]], 'pixels')}"
    )
