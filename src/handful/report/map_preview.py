"""A map as a picture, with its legend."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from handful.errors import shorten
from handful.validation.metrics import show_number
from handful.views import Array

_RAMP = np.array([(40, 30, 95), (45, 105, 150), (35, 160, 135), (130, 205, 85), (250, 230, 60)])
_NO_DATA, _INK = (225, 225, 225), (32, 36, 42)
_LEAST_SIDE, _MARGIN, _LINE = 512, 12, 24


def preview(layers: Array, labels: Sequence[str], classes: Sequence[list[str]]) -> Image.Image:
    """A panel for each layer, side by side. NaN is no data."""
    panels = [_panel(*each) for each in zip(layers, labels, classes, strict=True)]
    sheet = Image.new("RGB", (sum(panel.width for panel in panels), max(panel.height for panel in panels)), "white")
    for place, panel in enumerate(panels):
        sheet.paste(panel, (place * panel.width, 0))
    return sheet


def _colours(shares: Array) -> Array:
    stops = np.linspace(0, 1, len(_RAMP))
    colours = np.stack([np.interp(np.nan_to_num(shares), stops, part) for part in _RAMP.T], axis=-1)
    return np.where(np.isnan(shares)[..., None], _NO_DATA, colours).astype(np.uint8)


def _panel(values: Array, label: str, classes: list[str]) -> Image.Image:
    known = values[~np.isnan(values)]
    if classes:
        low, high = 0, len(classes) - 1
        keys = [(place, classes[place]) for place in np.unique(known).astype(int).tolist()[:30]]
    else:
        low, high = np.quantile(known, [0.02, 0.98]) if len(known) else (0, 0)
        keys = [(level, show_number(level)) for level in np.linspace(high, low, 5 * bool(len(known)))]
    keys.append((np.nan, "no data"))
    span, zoom = (high - low) or 1, max(1, _LEAST_SIDE // max(values.shape))
    picture = Image.fromarray(_colours((values - low) / span).repeat(zoom, axis=0).repeat(zoom, axis=1))

    left = picture.width + 2 * _MARGIN
    panel = Image.new("RGB", (left + 180, max(picture.height, _LINE * (len(keys) + 1)) + 2 * _MARGIN), "white")
    panel.paste(picture, (_MARGIN, _MARGIN))
    draw, font = ImageDraw.Draw(panel), ImageFont.load_default(15)
    draw.text((left, _MARGIN), shorten(label, 22), _INK, font)
    for line, (level, name) in enumerate(keys, 1):
        top, colour = _MARGIN + line * _LINE, _colours(np.array([(level - low) / span]))[0]
        draw.rectangle((left, top, left + 18, top + 18), tuple(colour.tolist()))
        draw.text((left + 26, top), shorten(name, 18), _INK, font)
    return panel
