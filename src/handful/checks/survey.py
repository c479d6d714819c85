"""Plain facts about each item that need no model: its traits, and for a photo, a sketch."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

from handful.data.dataset import Dataset, Features
from handful.data.images import DECODING
from handful.encoders.base import Extractor
from handful.views import Array

SKETCH_SIDE = 32


class _ImageSurvey(Extractor):
    identity = f"survey 1 {DECODING}"

    def extract(self, items: Sequence[Image.Image]) -> list[Features]:
        return [self._survey(image) for image in items]

    def _survey(self, image: Image.Image) -> Features:
        small = image.convert("L").resize((SKETCH_SIDE, SKETCH_SIDE), Image.Resampling.BILINEAR)
        grey = np.asarray(small, np.float32)
        # Without its broad light and shade, a sketch tells photos of one kind apart, and survives a change of exposure.
        detail = grey - np.asarray(small.filter(ImageFilter.BoxBlur(1)), np.float32)
        return {
            "sketch": detail.astype(np.float16),
            "traits": np.array([grey.mean(), image.width / image.height], np.float32),
        }


@cache
def _survey() -> Extractor:
    return _ImageSurvey()


def survey_extractors(data: Dataset) -> list[tuple[str, Extractor]]:
    return [(field.name, _survey()) for field in data.schema.inputs("image")]


def sketches(data: Dataset, column: str) -> Array:
    return data.features[column, _survey().identity]["sketch"]


def traits(data: Dataset) -> dict[str, Array]:
    """Properties that should have nothing to do with the label."""
    found = {}
    several = len(data.schema.inputs("image", "text")) > 1
    for field in data.schema.inputs("image", "text"):
        items = data.inputs[field.name]
        if field.kind == "text":
            own = {"text length": np.log1p([len(text) for text in items])}
        else:
            own = dict(
                zip(
                    ("brightness", "picture shape"),
                    data.features[field.name, _survey().identity]["traits"].T,
                    strict=True,
                )
            )
            if all(isinstance(item, Path) for item in items):
                own["file size"] = np.log1p([item.stat().st_size for item in items])
        found |= {f"{name} of {field.name}" if several else name: values.astype(float) for name, values in own.items()}
    return found
