"""Series and spectra as small pictures."""

import numpy as np
from PIL import Image, ImageDraw

from handful.views import Array

_COLOURS = ((20, 130, 115), (70, 110, 220), (220, 120, 30), (150, 80, 190), (200, 60, 80), (110, 118, 130))
_SHARPNESS = 2
MOST_LANES = 12


def trace(lanes: Array, size: tuple[int, int]) -> Image.Image:
    """Each row of `lanes` in a lane of its own, at its own scale."""
    lanes = np.array([_bridged(lane) for lane in lanes[:MOST_LANES]])
    width, height = size[0] * _SHARPNESS, size[1] * _SHARPNESS
    places = np.arange(lanes.shape[1])
    if lanes.shape[1] > 4 * width:  # the lowest and highest of each column of pixels, so that no spike is lost
        edges = np.linspace(0, lanes.shape[1], width, endpoint=False).astype(int)
        lanes = np.stack([end.reduceat(lanes, edges, axis=1) for end in (np.minimum, np.maximum)], axis=2)
        lanes, places = lanes.reshape(len(lanes), -1), places[edges].repeat(2)
    x = (places - places[0]) / (np.ptp(places) or 1) * (width - 1)
    image = Image.new("RGB", (width, height), "white")
    for lane, values in enumerate(lanes):
        shares = (values - values.min()) / np.ptp(values) if np.ptp(values) else np.full(len(values), 0.5)
        y = (lane + 0.94 - 0.88 * shares) * height / len(lanes)
        ImageDraw.Draw(image).line(np.column_stack([x, y]).ravel().tolist(), _COLOURS[lane % len(_COLOURS)], 3)
    return image.reduce(_SHARPNESS)


def _bridged(lane: Array) -> Array:
    known = np.flatnonzero(np.isfinite(lane))
    return np.interp(np.arange(len(lane)), known, lane[known]) if len(known) else np.zeros(len(lane))
