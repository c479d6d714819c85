"""Altered copies of the training photos, from which a head learns what does not matter."""

from dataclasses import replace

from PIL import Image, ImageEnhance, ImageOps

from handful.data.dataset import Dataset
from handful.data.images import load_image
from handful.data.table import objects


def _reframed(image: Image.Image) -> Image.Image:
    closer = image.crop((image.width * 0.08, image.height * 0.08, image.width * 0.92, image.height * 0.92))
    return ImageEnhance.Brightness(ImageOps.mirror(closer)).enhance(0.8)


def _turned(image: Image.Image) -> Image.Image:
    return image.transpose(Image.Transpose.ROTATE_180)


ALTERATIONS = {"reframed": _reframed, "turned": _turned}


def altered(data: Dataset, name: str) -> Dataset:
    """With every photo altered, and nothing extracted yet."""
    inputs = dict(data.inputs)
    for field in data.schema.inputs("image"):
        inputs[field.name] = objects([ALTERATIONS[name](load_image(item)) for item in inputs[field.name]])
    return replace(data, inputs=inputs, features={})
