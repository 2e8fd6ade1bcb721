"""A segmenter with no model: patches of like colour, gathered into regions that are named by where they lie."""

import numpy as np
from PIL import Image

PLACES = (
    *("top left", "top middle", "top right"),
    *("left side", "centre", "right side"),
    *("bottom left", "bottom middle", "bottom right"),
)
"""No name is part of another, so a question can't be taken to mean two."""
RESTS = tuple(f"rest of the {place}" for place in PLACES)
"""What a detector's boxes leave of a place. It may hold the main subject, so it is not called background."""
REVISION = "slic-1"  # raise it with any change to the regions, as it binds a run folder

_SIDE = 192
# By default SLIC joins sizeable fragments to a neighbour, which then sprawls far from the place that names it.
_SLIC = {"n_segments": 36, "compactness": 20, "sigma": 1, "min_size_factor": 0.1}


def superpixel_places(image: Image.Image) -> np.ndarray:
    """Each pixel's index into `PLACES`, on a square. A superpixel goes whole to the ninth that holds its centre."""
    from skimage.segmentation import slic

    pixels = np.asarray(image.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR, reducing_gap=2))
    patches = slic(pixels, start_label=0, **_SLIC)
    sizes = np.bincount(patches.ravel()).clip(1)
    row, column = (np.bincount(patches.ravel(), at.ravel() + 0.5) / sizes for at in np.indices(patches.shape))
    return (3 * (3 * row // _SIDE) + 3 * column // _SIDE).astype(np.int32)[patches]
