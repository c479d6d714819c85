"""A clip as extractors see it. What is small is decoded once for all of them; what may be long is streamed."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from PIL import Image

from handful.data.clips import Clip
from handful.data.images import WORKING_SIDE
from handful.data.sound import RATE, sound_pieces
from handful.data.video import evenly, frames_at
from handful.encoders.sound.mel import heard
from handful.views import Array

_FRAMES, _FRAMES_A_SECOND = (8, 24), 1.5
OUTLINE = (32, 128)


class Media:
    def __init__(self, clip: Clip) -> None:
        self.clip = clip
        self._only_piece: tuple[Array, Array] | None = None

    def spectrograms(self) -> Iterator[tuple[Array, Array]]:
        """For each piece of the sound: its spectrogram, and its seconds and peak."""
        if self._only_piece:
            yield self._only_piece
            return
        for number, piece in enumerate(sound_pieces(self.clip)):
            found = heard(piece), np.array([len(piece) / RATE, np.ptp(piece) / 2], np.float32)
            self._only_piece = None if number else found
            yield found

    @cached_property
    def outline(self) -> Array:
        """The whole spectrogram, at a fixed size."""
        return resized(np.hstack([resized(mel, OUTLINE) for mel, _ in self.spectrograms()]), OUTLINE)

    @cached_property
    def frames(self) -> list[Image.Image]:
        number = int(np.clip(self.clip.seconds * _FRAMES_A_SECOND, *_FRAMES))
        return [Image.fromarray(pixels) for pixels in frames_at(self.clip, evenly(self.clip, number), WORKING_SIDE)]


def resized(values: Array, shape: tuple[int, int]) -> Array:
    return np.asarray(Image.fromarray(values.astype(np.float32)).resize(shape[::-1], Image.Resampling.BILINEAR))


def in_order(steps: Array) -> Array:
    """For [step, feature]: early against late, and the ends against the middle."""
    places = (np.arange(len(steps)) + 0.5) / len(steps)
    return (np.cos(np.pi * np.array([[1], [2]]) * places) @ steps).ravel() / len(steps)
