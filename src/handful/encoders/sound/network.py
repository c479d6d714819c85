"""Sound through Whisper's encoder."""

from collections.abc import Iterator, Sequence

import numpy as np

from handful.data.clips import DECODING
from handful.data.dataset import Features
from handful.encoders.frozen import Batch, FrozenEncoder
from handful.encoders.media import Media
from handful.encoders.sound.base import SoundEncoder
from handful.views import Array

_FEWEST_FRAMES, _LEAST_PADDING, _MOST_FRAMES = 450, 30, 3000


class SoundNetwork(SoundEncoder, FrozenEncoder):
    """Whisper was trained on clips padded to 30 s. A few seconds do as well; only the clip's own frames are pooled."""

    def _preparation(self) -> list[object]:
        return [DECODING, _FEWEST_FRAMES, _LEAST_PADDING]

    def describe(self, mel: Array) -> Features:
        return {name: own[0] for name, own in self._network(**_inputs(mel)).items()}

    def batches(self, items: Sequence[Media]) -> Iterator[Batch]:
        for place, media in enumerate(items):
            mels = [mel for mel, _ in media.spectrograms()]
            for mel in mels:
                yield Batch(np.array([place]), np.array([mel.size / sum(own.size for own in mels)]), _inputs(mel))


def _inputs(mel: Array) -> dict[str, Array]:
    # Few different lengths, since the runtime prepares each anew.
    frames = min(_MOST_FRAMES, -(-max(_FEWEST_FRAMES, mel.shape[1] + _LEAST_PADDING) // 90) * 90)
    padded = np.pad(mel, [(0, 0), (0, frames - mel.shape[1])], constant_values=mel.max() - 2)
    return {"mel": padded[None], "mask": (np.arange(frames // 2) < mel.shape[1] // 2).astype(np.float32)[None]}
