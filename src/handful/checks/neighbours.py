"""Comparing all rows with all, in n log n time where they are many."""

from collections.abc import Iterator

import numpy as np

from handful.views import Array

_ALL_AT_ONCE, _LEAF, _TREES = 4096, 1024, 6


def neighbourhoods(vectors: Array) -> Iterator[Array]:
    """Sets of rows such that two close vectors almost surely share one: the leaves of random projection trees."""
    rows, rng = np.arange(len(vectors)), np.random.default_rng(0)
    if len(rows) <= _ALL_AT_ONCE:
        yield rows
    else:
        for _ in range(_TREES):
            yield from _leaves(vectors, rows, rng)


def _leaves(vectors: Array, rows: Array, rng: np.random.Generator) -> Iterator[Array]:
    if len(rows) <= _LEAF:
        yield rows
        return
    order = np.argsort(vectors[rows] @ rng.standard_normal(vectors.shape[1], np.float32))
    for half in np.array_split(rows[order], 2):
        yield from _leaves(vectors, half, rng)
