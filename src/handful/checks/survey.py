"""Plain facts about each item that need no model: its traits, and for a photo, small stand-ins."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

from handful.data.dataset import Dataset, Features
from handful.data.images import DECODING
from handful.encoders.base import Extractor
from handful.views import Array

SKETCH_SIDE, MINIATURE_SIDE = 32, 48


class _ImageSurvey(Extractor):
    identity = f"survey 1 {DECODING}"

    def extract(self, items: Sequence[Image.Image]) -> list[Features]:
        return [self._survey(image) for image in items]

    def _survey(self, image: Image.Image) -> Features:
        small = image.resize((MINIATURE_SIDE, MINIATURE_SIDE), Image.Resampling.BILINEAR)
        grey = np.asarray(small.convert("L"))
        colours = np.bincount((np.asarray(small) // 32).reshape(-1, 3) @ [64, 8, 1], minlength=512) / grey.size
        layout = np.asarray(small.resize((4, 4), Image.Resampling.BILINEAR)).ravel() / 510
        sketch = image.convert("L").resize((SKETCH_SIDE, SKETCH_SIDE), Image.Resampling.BILINEAR)
        # Without its broad light and shade, a sketch tells photos of one kind apart and survives a change of exposure.
        detail = np.asarray(sketch, np.int16) - np.asarray(sketch.filter(ImageFilter.BoxBlur(1)), np.int16)
        return {
            "sketch": detail,
            "miniature": grey,
            "gist": np.concatenate([np.sqrt(colours), layout]).astype(np.float16),
            "traits": np.array([grey.mean(), *image.size], np.float32),
        }


@cache
def _survey() -> Extractor:
    return _ImageSurvey()


def survey_extractors(data: Dataset) -> list[tuple[str, Extractor]]:
    return [(field.name, _survey()) for field in data.schema.inputs("image")]


def surveyed(data: Dataset, column: str) -> Features:
    return data.features[column, _survey().identity]


def softened(details: Array) -> Array:
    """So that one strong outline does not decide how alike two pictures are."""
    return np.sign(details) * np.sqrt(np.abs(details))


def is_tiny(photos: Features) -> Array:
    """At such sizes two honest examples, such as handwritten ones, can be as alike as two copies."""
    return photos["traits"][:, 1:].min(axis=1) <= 64


def traits(data: Dataset) -> dict[str, Array]:
    """Properties that should have nothing to do with the label."""
    found: dict[str, Array] = {}
    several = len(fields := data.schema.inputs("image", "text", "series")) > 1
    for field in fields:
        items = data.inputs[field.name]
        if field.kind == "text":
            own = {"text length": np.log1p([len(text) for text in items])}
        elif field.kind == "series":
            own = {"series length": np.log1p([len(signal) for signal in items])}
        else:
            brightness, width, height = surveyed(data, field.name)["traits"].T
            own = {"brightness": brightness, "picture shape": width / height}
            if all(isinstance(item, Path) for item in items):
                own["file size"] = np.log1p([item.stat().st_size for item in items])
        found |= {f"{name} of {field.name}" if several else name: values.astype(float) for name, values in own.items()}
    return found
