"""Sound with no network: how its spectrogram is spread and how it changes."""

from collections.abc import Sequence

import numpy as np

from handful.data.clips import DECODING
from handful.data.dataset import Features
from handful.encoders.base import Extractor
from handful.encoders.media import Media, in_order, resized
from handful.encoders.sound.base import SoundEncoder
from handful.views import Array

_CEPSTRA = 20


class SpectrogramStatistics(SoundEncoder):
    cost = 0.5
    shares = {"levels": 1.0, "timbre": 1.5, "changes": 1.5, "order": 1.0}  # noqa: RUF012
    identity = f"spectrogram statistics 1 {DECODING}"

    def describe(self, mel: Array) -> Features:
        bands = resized(mel, (40, mel.shape[1]))
        orders = np.arange(1, _CEPSTRA + 1)[:, None]
        # Scaled by their order, as the fine ripples across the bands are much fainter than the tilt.
        cepstra = np.cos(np.pi * orders * (np.arange(len(bands)) + 0.5) / len(bands)) * orders**0.7 @ bands / len(bands)
        both = np.vstack([resized(mel, (10, mel.shape[1])), cepstra])
        changes = [np.log(np.abs(both[:, lag:] - both[:, :-lag]).mean(axis=1) + 1e-3) for lag in (1, 3, 9)]
        return {
            "levels": np.quantile(bands - bands.mean(), [0.1, 0.5, 0.9, 1], axis=1).ravel(),
            "timbre": np.concatenate([cepstra.mean(axis=1), 2 * cepstra.std(axis=1)]),
            "changes": np.concatenate([changes[0] / 2, changes[1] - changes[0], changes[2] - changes[1]]),
            "order": in_order(np.vstack([bands.mean(axis=0), cepstra]).T),
        }


class Outline(Extractor):
    """The spectrogram as a short series, for random kernels."""

    identity = f"outline 1 {DECODING}"

    def extract(self, items: Sequence[Media]) -> list[Features]:
        return [{"outline": media.outline.astype(np.float16)} for media in items]
