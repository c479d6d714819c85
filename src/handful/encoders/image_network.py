"""Photos through a frozen network."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from handful.data.dataset import Features
from handful.data.images import DECODING
from handful.encoders.frozen import FrozenEncoder

MOST_OBLONG = 4.0


class ImageNetwork(FrozenEncoder):
    """The whole photo is seen, never a crop. Its shape is kept too, if the network takes any multiple of `step`."""

    kinds = ("image",)
    curvature = 0.3
    side: int
    step: int

    def _preparation(self) -> list[object]:
        return [DECODING, self.side, self.step]

    def extract(self, items: Sequence[Image.Image]) -> list[Features]:
        outputs = (self._network(pixels=np.asarray(self._resized(image))[None]) for image in items)
        return [{name: values[0].astype(np.float16) for name, values in output.items()} for output in outputs]

    def _resized(self, image: Image.Image) -> Image.Image:
        size = (self.side, self.side)
        if self.step:
            stretch = float(np.clip(image.width / image.height, 1 / MOST_OBLONG, MOST_OBLONG)) ** 0.5
            size = (self._snap(self.side * stretch), self._snap(self.side / stretch))
        return image.resize(size, Image.Resampling.BICUBIC)

    def _snap(self, length: float) -> int:
        return round(length / self.step) * self.step
