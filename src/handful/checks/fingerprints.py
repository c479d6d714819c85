"""Short vectors that are nearly parallel for copies, and from which nothing can be read back.

Each function gives [row, variant, SIZE] of int8.
"""

import hashlib
import re
from collections.abc import Sequence

import numpy as np

from handful.checks.survey import SKETCH_SIDE, is_tiny, softened
from handful.data.dataset import Features
from handful.encoders.ngrams import folded, letter_grams
from handful.views import Array, Matrix, unit_rows

SIZE = 256
_TEXT_START = 4000


def _fixed_noise(key: str, rows: int) -> Array:
    """[rows, SIZE], uniform on ±1. Stored models hold fingerprints, so this may never change with numpy."""
    return np.frombuffer(hashlib.shake_128(key.encode()).digest(rows * SIZE * 2), "<i2").reshape(rows, SIZE) / 32768


def _rounded(vectors: Array) -> Array:
    return np.rint(vectors * (127 / np.maximum(np.abs(vectors).max(axis=-1, keepdims=True), 1e-9))).astype(np.int8)


def of_photos(photos: Features) -> Array:
    """In all eight turns and mirrorings, since augmented sets are full of those."""
    projection = _fixed_noise("sketches", SKETCH_SIDE**2).astype(np.float32)
    details = softened(photos["sketch"].astype(np.float32))
    turned = (np.rot90(side, turns, (1, 2)) for side in (details, details[:, :, ::-1]) for turns in range(4))
    vectors = unit_rows(np.stack([own.reshape(len(own), -1) @ projection for own in turned], axis=1))
    # Tiny pictures resemble each other by chance. Noise of their own leaves only the closest copies alike.
    for row in np.flatnonzero(is_tiny(photos) & vectors.any(axis=(1, 2))):
        vectors[row] += 0.29 * unit_rows(_fixed_noise(photos["sketch"][row].tobytes().hex(), 1))
    return _rounded(vectors)


def of_sketches(sketches: Array) -> Array:
    """Of sounds or videos."""
    flat = sketches.astype(np.float32).reshape(len(sketches), 1, -1)
    return _rounded(flat @ _fixed_noise("clips", flat.shape[2]).astype(np.float32))


def _grams(texts: Sequence[str]) -> Matrix:
    plain = [" ".join(re.findall(r"\w+", text[:_TEXT_START])) or text for text in texts]
    return letter_grams([text.ljust(2) for text in plain], sizes=(4,)).sign()


def boilerplate(texts: Sequence[str]) -> Array:
    """The 4-grams that many different texts share, as a footer's or a template's."""
    distinct = sorted(set(texts))
    sample = distinct[:: -(-len(distinct) // 300)]
    grams, counts = np.unique(_grams(sample).indices, return_counts=True)
    return grams[counts >= max(8, len(sample) / 5)]


def of_texts(texts: Sequence[str], common: Array) -> Array:
    """A count sketch of the letter 4-grams, without case or punctuation. The `common` ones hardly count."""
    vectors = []
    for start in range(0, len(texts), 2000):
        grams = _grams(texts[start : start + 2000])
        grams.data[np.isin(grams.indices, common)] = 0.03
        vectors.append(folded(grams, SIZE))
    return _rounded(np.vstack(vectors)[:, None])


def of_cells(numbers: list[Array], categories: list[Array], tolerance: float) -> Array:
    """Random Fourier features: rows are alike if their categories agree and their numbers lie within `tolerance`."""
    phases = np.tile(np.pi * _fixed_noise("phases", 1), (len([*numbers, *categories][0]), 1))
    if numbers:
        filled = np.nan_to_num(np.column_stack(numbers), nan=-1234.5)
        phases += filled @ _fixed_noise("numbers", len(numbers)) * (0.8 / tolerance / len(numbers) ** 0.5)
    if categories:
        keys, inverse = np.unique(
            ["\0".join(cells) + "." for cells in zip(*categories, strict=True)], return_inverse=True
        )
        phases += np.pi * np.vstack([_fixed_noise(key, 1) for key in keys])[inverse]
    return _rounded(np.cos((phases % (2 * np.pi)).astype(np.float32))[:, None])
