"""SIFT descriptors on a dense grid, each with the colour of its patch."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from handful.data.dataset import Features
from handful.data.images import DECODING
from handful.encoders.base import Extractor
from handful.views import Array

SIDE = 160
_GRIDS = ((4, 2), (8, 1))  # pixels in a cell, and cells between patches
_CELLS, _DIRECTIONS = 4, 8
WEIGHTS = np.array([1] * _CELLS**2 * _DIRECTIONS + [1.5, 6, 6], np.float32)
"""Of each number in a descriptor. The last three are the patch's colour, in CIELAB."""
_FLAT = 1.5
"""Patches with less contrast than this are not stretched to full length, which would only enlarge their noise."""


class Descriptors(Extractor):
    identity = f"dense sift 1 {DECODING}"

    def extract(self, items: Sequence[Image.Image]) -> list[Features]:
        return [{"descriptors": describe(image)} for image in items]


def describe(image: Image.Image) -> Array:
    """[patch, 131] of uint8. All patches share one pass of filtering, which is what makes a dense grid cheap."""
    import cv2

    lab = cv2.cvtColor(np.asarray(image.resize((SIDE, SIDE), Image.Resampling.BILINEAR)), cv2.COLOR_RGB2Lab)
    lab = lab.astype(np.float32)
    described = []
    for cell, stride in _GRIDS:
        grid = (SIDE // cell, SIDE // cell)
        # The coarse grid looks at a half-size picture, so that its gradients are as smooth, for its cells.
        light = cv2.resize(lab[..., 0], None, fx=4 / cell, fy=4 / cell, interpolation=cv2.INTER_AREA)
        strengths = (
            cv2.resize(cv2.blur(plane, (3, 3)), grid, interpolation=cv2.INTER_AREA) for plane in _oriented(light)
        )
        sift = _windows(np.dstack(list(strengths)), stride).reshape(-1, _CELLS**2 * _DIRECTIONS)
        roots = np.sqrt(np.maximum(sift, 0) / (sift.sum(axis=1, keepdims=True) + _FLAT * _CELLS**2))
        colours = _windows(cv2.resize(lab, grid, interpolation=cv2.INTER_AREA), stride).mean(axis=(3, 4)).reshape(-1, 3)
        described.append(np.hstack([roots * 512, colours]))
    return np.clip(np.vstack(described), 0, 255).astype(np.uint8)


def _oriented(light: Array) -> Array:
    """[direction, y, x]: each pixel's gradient, shared between its two nearest directions."""
    down, across = np.gradient(light)
    turn = np.arctan2(down, across) * np.float32(_DIRECTIONS / (2 * np.pi))
    apart = np.abs(turn - np.arange(-_DIRECTIONS // 2, _DIRECTIONS // 2, dtype=np.float32)[:, None, None])
    return np.maximum(1 - np.minimum(apart, _DIRECTIONS - apart), 0) * np.sqrt(down**2 + across**2)


def _windows(cells: Array, stride: int) -> Array:
    return sliding_window_view(cells, (_CELLS, _CELLS), axis=(0, 1))[::stride, ::stride]


@cache
def boxes() -> Array:
    """[patch, (left, top, right, bottom)], as shares of the picture."""
    corners = []
    for cell, stride in _GRIDS:
        starts = np.arange(0, SIDE - _CELLS * cell + 1, stride * cell)
        corners += [(left, top, left + _CELLS * cell, top + _CELLS * cell) for top in starts for left in starts]
    return np.array(corners) / SIDE
