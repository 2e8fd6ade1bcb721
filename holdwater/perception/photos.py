"""Image files as upright RGB pixels, and the small copies that are stored or drawn."""

import io
import zlib

import numpy as np
from PIL import Image, ImageFilter, ImageOps, UnidentifiedImageError

from holdwater.errors import first_line
from holdwater.perception.legend import Features, UnusableImage

MOST_PIXELS = 64_000_000
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF")
_BLUR_SHARE = 0.05  # of the longer side: 11 pixels at 224, which leaves colour and no shape


def open_upright(path: str, subject: str) -> Image.Image:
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
    image = open_upright(path, "the image")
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


def fill_for(pixels: np.ndarray, fill: str) -> np.ndarray:
    """What stands in for a removed feature: one colour, or a whole image."""
    if fill == "blur":
        return np.array(Image.fromarray(pixels).filter(ImageFilter.GaussianBlur(_BLUR_SHARE * max(pixels.shape[:2]))))
    return np.rint(pixels.mean(axis=(0, 1))).astype(np.uint8) if fill == "mean" else np.zeros(3, np.uint8)


def scaled(image: Image.Image, longer_side: int) -> Image.Image:
    return image.resize(scaled_size(image.size, longer_side), Image.Resampling.BICUBIC, reducing_gap=2)


def scaled_size(size: tuple[int, int], longer_side: int) -> tuple[int, int]:
    width, height = (max(round(side * longer_side / max(size)), 1) for side in size)
    return width, height


def thumbnail(image: Image.Image, longer_side: int) -> bytes:
    file = io.BytesIO()
    scaled(image, longer_side).save(file, "JPEG", quality=75)
    return file.getvalue()


def region_map(features: Features, size: tuple[int, int]) -> bytes:
    """A grey PNG of each pixel's feature number, in 16 bits only where 8 are too few."""
    numbers = features.numbers.astype(np.uint8 if len(features.names) < 256 else np.uint16)
    file = io.BytesIO()
    Image.fromarray(numbers).resize(size, Image.Resampling.NEAREST).save(file, "PNG", compress_type=zlib.Z_RLE)
    return file.getvalue()
