"""What the encoders of sound share."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from handful.data.dataset import Dataset, Features
from handful.encoders.base import VectorEncoder
from handful.encoders.media import Media
from handful.errors import count
from handful.findings import Finding
from handful.views import Array

_SHORTEST, _QUIETEST = 0.1, 1e-4


class SoundEncoder(VectorEncoder):
    """A long sound is heard in pieces, whose vectors are averaged by length. Of a video, the sound track is heard."""

    kinds = ("audio", "video")
    curvature = 0.1

    @abstractmethod
    def describe(self, mel: Array) -> Features:
        """A vector for each of `shares`."""

    def extract(self, items: Sequence[Media]) -> list[Features]:
        return [self._averaged(media) for media in items]

    def _averaged(self, media: Media) -> Features:
        sums: Features = {}
        total = seconds = peak = 0.0
        for mel, (length, level) in media.spectrograms():
            weight = mel.shape[1] * (1 if level > _QUIETEST else 1e-3)
            sums = {name: sums.get(name, 0) + weight * own.astype(float) for name, own in self.describe(mel).items()}
            total, seconds, peak = total + weight, seconds + length, max(peak, level)
        vectors = {name: (own / total).astype(np.float16) for name, own in sums.items()}
        return vectors | {"sound": np.array([seconds, peak], np.float32)}

    def empty(self, data: Dataset) -> Array:
        seconds, peak = self.features(data)["sound"].T
        return (seconds < _SHORTEST) | (peak <= _QUIETEST)

    def findings(self, data: Dataset) -> list[Finding]:
        if not len(rows := np.flatnonzero(self.empty(data))):
            return []
        what = f"{count(len(rows), 'clip')} in {self.column} with silence, or under {_SHORTEST:g} s of sound"
        return [data.finding("skipped", rows, what, "There is little to go by in these; check the recording.")]
