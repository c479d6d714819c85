"""Cutting a cell into parts that can be hidden."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import Any

import numpy as np
from PIL import Image, ImageFilter

from handful.data.images import load_image
from handful.views import Array

_PATCHES = 64
_MOST_PHRASES = 120
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]\s*|[^\s\u3040-\u30ff\u3400-\u9fff]+\s*")


class Parts(ABC):
    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def without(self, hidden: Collection[int]) -> Any:
        """The cell with these parts hidden."""

    def trials(self) -> Array:
        """[trial, part]: which parts to hide."""
        return np.eye(len(self), dtype=bool)

    def effects(self, losses: Array) -> Array:
        """What each part adds, from what the answer lost in each trial."""
        return losses


class Patches(Parts):
    """A grid over a photo. Patches fade into a blur, since a hard edge would itself look like something."""

    def __init__(self, source: Any) -> None:
        self.image = load_image(source).copy()
        self.image.thumbnail((448, 448))
        width, height = self.image.size
        across = int(np.clip(round((_PATCHES * width / height) ** 0.5), 1, min(width, _PATCHES)))
        self.shape = (min(height, round(_PATCHES / across)), across)
        self._blurred = self.image.filter(ImageFilter.GaussianBlur(0.5 * width / across))

    def __len__(self) -> int:
        return self.shape[0] * self.shape[1]

    def without(self, hidden: Collection[int]) -> Image.Image:
        grid = Image.fromarray(np.isin(np.arange(len(self)), list(hidden)).reshape(self.shape).astype(np.uint8) * 255)
        mask = grid.resize(self.image.size, Image.Resampling.BILINEAR).point(lambda level: min(255, 1.6 * level))
        return Image.composite(self._blurred, self.image, mask)

    def trials(self) -> Array:
        """Half the patches at a time: where a photo repeats its evidence, no single patch is missed."""
        halves = np.random.default_rng(0).random((len(self), len(self))) < 0.5
        return np.vstack([halves, ~halves])

    def effects(self, losses: Array) -> Array:
        design = self.trials() - 0.5
        return np.linalg.solve(design.T @ design + len(self) / 8 * np.eye(len(self)), design.T @ losses)


class Words(Parts):
    """Words or, in a long text, runs of words."""

    def __init__(self, text: str) -> None:
        words = _WORD.findall(text)
        run = max(1, -(-len(words) // _MOST_PHRASES))
        self.phrases = ["".join(words[start : start + run]) for start in range(0, len(words), run)]

    def __len__(self) -> int:
        return len(self.phrases)

    def without(self, hidden: Collection[int]) -> str:
        return "".join(phrase for place, phrase in enumerate(self.phrases) if place not in hidden).strip()


class Cell(Parts):
    """A table's cell, hidden by putting its column's typical value there."""

    def __init__(self, value: Any, typical: Any) -> None:
        self.value, self.typical = value, typical

    def __len__(self) -> int:
        return 1

    def without(self, hidden: Collection[int]) -> Any:
        return self.typical if hidden else self.value
