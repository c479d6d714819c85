"""Knowing rows again in other data, so that they can be held out together."""

from collections.abc import Sequence
from zlib import crc32

import numpy as np

from handful.data.dataset import Dataset
from handful.views import Array, Matrix, squared_distances

_BLOCK = 1024
_SAME = 1e-5
"""The squared distance that rounding may leave in a view."""


def marks_of(data: Dataset, labels: Sequence[str] = ()) -> Array:
    """[row, (sample, group)]: checksums of the names, and 0 for none.

    With `labels`, a sample's mark includes its label, as two tables may both count their ids from 1.
    """
    blank = [""] * len(data)
    samples = [f"{name}\n{label}" for name, label in zip(data.ids, labels or blank, strict=True)]
    groups = blank if data.groups is None else data.groups
    return np.array([[crc32(str(name).encode()) for name in pair] for pair in zip(samples, groups, strict=True)])


def numbered(data: Dataset) -> Array:
    """Which rows have no id but their row's number, which says nothing in other data."""
    return data.ids == data.rows.astype(str)


def twins(known: Sequence[Matrix], rows: Sequence[Matrix], copied: Array) -> Array:
    """For each row, the known one that it repeats, or -1. A `copied` row repeats the nearest."""
    found = []
    for start in range(0, len(copied), _BLOCK):
        part = slice(start, start + _BLOCK)
        distances = np.sum([squared_distances(ours[part], own) for ours, own in zip(rows, known, strict=True)], axis=0)
        repeated = copied[part] | (distances.min(axis=1) < _SAME * len(known))
        found.append(np.where(repeated, distances.argmin(axis=1), -1))
    return np.concatenate(found)


def namesakes(known: Array, marks: Array) -> Array:
    """For each row of `marks`, a known row of the same sample or group, or -1."""
    found = np.full(len(marks), -1)
    for theirs, ours in zip(known.T.tolist(), marks.T.tolist(), strict=True):
        places = {mark: row for row, mark in enumerate(theirs) if mark}
        found = np.maximum(found, [places.get(mark, -1) for mark in ours])
    return found
