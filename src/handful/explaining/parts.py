"""Cutting a cell into parts that can be hidden."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import Any

import numpy as np
from PIL import Image

from handful.data.images import load_image

_PATCHES = 64
_MOST_PHRASES = 120
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]\s*|[^\s\u3040-\u30ff\u3400-\u9fff]+\s*")


class Parts(ABC):
    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def without(self, hidden: Collection[int]) -> Any:
        """The cell with these parts hidden."""


class Patches(Parts):
    """A grid over a photo. A patch is hidden under the photo's blurred self, so that it draws no new edges."""

    def __init__(self, source: Any) -> None:
        self.image = load_image(source).copy()
        self.image.thumbnail((448, 448))
        width, height = self.image.size
        across = int(np.clip(round((_PATCHES * width / height) ** 0.5), 1, min(width, _PATCHES)))
        self.shape = (min(height, round(_PATCHES / across)), across)
        coarse = self.image.resize((max(1, across // 2), max(1, self.shape[0] // 2)), Image.Resampling.BOX)
        self._cover = np.asarray(coarse.resize(self.image.size, Image.Resampling.BICUBIC))
        rows, columns = np.arange(height) * self.shape[0] // height, np.arange(width) * across // width
        self._places = rows[:, None] * across + columns

    def __len__(self) -> int:
        return self.shape[0] * self.shape[1]

    def without(self, hidden: Collection[int]) -> Image.Image:
        return Image.fromarray(
            np.where(np.isin(self._places, list(hidden))[..., None], self._cover, np.asarray(self.image))
        )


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
