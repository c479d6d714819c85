"""Hashed n-grams of words and of letters, weighted by rarity."""

import re
import zlib
from collections.abc import Sequence

import numpy as np

from handful.data.dataset import Dataset
from handful.encoders.base import Encoder
from handful.views import Array, Matrix, View, unit_rows

BITS = 24
MIX = np.uint64(0x9E3779B97F4A7C15)
WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]|[^\W\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]+|[^\w\s]")


def word_grams(texts: Sequence[str]) -> Matrix:
    """Counts of words and word pairs. The start of a text counts as a word, so that openings stand out."""
    words = [[0, *(zlib.crc32(word.encode()) for word in WORD.findall(text.casefold()))] for text in texts]
    codes = np.fromiter((code for text in words for code in text), np.uint64)
    return _count(codes, [len(text) for text in words], (1, 2))


def letter_grams(texts: Sequence[str], sizes: Sequence[int] = (3, 4, 5)) -> Matrix:
    padded = [f" {text.casefold()} " for text in texts]
    codes = np.frombuffer("".join(padded).encode("utf-32-le"), np.uint32).astype(np.uint64)
    return _count(codes, [len(text) for text in padded], sizes)


def _count(codes: Array, lengths: list[int], sizes: Sequence[int]) -> Matrix:
    """`codes` holds all texts end to end."""
    from scipy.sparse import csr_array

    owners = np.repeat(np.arange(len(lengths), dtype=np.int64), lengths)
    hashes, keys = np.zeros(len(codes), np.uint64), []
    for size in range(1, max(sizes) + 1):
        ends = codes[size - 1 :]
        hashes = (hashes[: len(ends)] ^ hashes[: len(ends)] >> np.uint64(29) ^ ends + np.uint64(1)) * MIX
        if size in sizes:
            inside = owners[: len(ends)] == owners[size - 1 :]
            keys.append(owners[size - 1 :][inside] << BITS | (hashes[inside] >> np.uint64(64 - BITS)).astype(np.int64))
    cells, counts = np.unique(np.concatenate(keys), return_counts=True)
    starts = np.searchsorted(cells, np.arange(len(lengths) + 1) << BITS)
    columns = (cells & (1 << BITS) - 1).astype(np.int32)
    return csr_array((counts.astype(np.float32), columns, starts.astype(np.int32)), shape=(len(lengths), 1 << BITS))


def folded(grams: Matrix, width: int) -> Array:
    """A count sketch: dense and narrow, with about the same dot products."""
    cells = np.repeat(np.arange(grams.shape[0]), np.diff(grams.indptr)) * width + grams.indices % width
    signs = (grams.indices // width & 1) * 2 - 1
    return np.bincount(cells, signs * grams.data, grams.shape[0] * width).astype(np.float32).reshape(-1, width)


class Ngrams(Encoder):
    kinds = ("text",)
    cost = 0.1

    def _counts(self, data: Dataset) -> dict[str, tuple[Matrix, float]]:
        texts = data.inputs[self.column].tolist()
        return {"words": (word_grams(texts), 0.4), "letters": (letter_grams(texts), 0.6)}

    def fit(self, data: Dataset) -> None:
        self.rows = len(data)
        self.seen = {
            name: np.array(np.unique(counts.indices, return_counts=True), np.int32)
            for name, (counts, _) in self._counts(data).items()
        }

    def encode(self, data: Dataset) -> list[View]:
        return [
            View(name, self._weighted(counts, *self.seen[name]), weight, curvature=0)
            for name, (counts, weight) in self._counts(data).items()
        ]

    def portable(self, data: Dataset) -> dict[str, Array]:
        return {
            name: unit_rows(folded(counts.log1p(), 2048)) * weight**0.5
            for name, (counts, weight) in self._counts(data).items()
        }

    def _weighted(self, counts: Matrix, hashes: Array, frequencies: Array) -> Matrix:
        """A column for each n-gram seen in training, and one that holds the weight of all the others."""
        from scipy.sparse import csr_array

        owners = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr))
        places = np.searchsorted(hashes, counts.indices)
        known = np.append(hashes, -1)[places] == counts.indices
        rarity = np.log((self.rows + 1) / (np.where(known, np.append(frequencies, 0)[places], 0) + 1)) + 1
        values = (1 + np.log(counts.data)) * rarity
        values /= np.sqrt(np.bincount(owners, values**2))[owners]
        rest = np.sqrt(np.bincount(owners[~known], values[~known] ** 2, minlength=counts.shape[0]))
        rows = np.append(owners[known], np.arange(len(rest)))
        columns = np.append(places[known], np.full(len(rest), len(hashes)))
        cells = np.append(values[known], rest).astype(np.float32)
        return csr_array((cells, (rows.astype(np.int32), columns.astype(np.int32))), shape=(len(rest), len(hashes) + 1))


class WordPairs(Ngrams):
    """The light part of `Ngrams`, to stand beside a network, which has its own sense of spelling."""

    def _counts(self, data: Dataset) -> dict[str, tuple[Matrix, float]]:
        return {"words": (word_grams(data.inputs[self.column].tolist()), 0.2)}
