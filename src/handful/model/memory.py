"""What a model keeps of its training rows, so that a later one can start from it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from handful.views import Matrix, View, stacked

_MOST_ROWS = 2500


@dataclass
class Memory:
    rows: list[Matrix]
    """For each view of the encoders."""
    labels: list[str]

    @classmethod
    def of(cls, views: Sequence[View], labels: Sequence[str], earlier: "Memory | None", seed: int) -> "Memory":
        rows, labels = [view.values for view in views], list(labels)
        if earlier:
            rows, labels = [stacked(pair) for pair in zip(rows, earlier.rows, strict=True)], labels + earlier.labels
        if len(labels) <= _MOST_ROWS:
            return cls(rows, labels)
        _, places, counts = np.unique(labels, return_inverse=True, return_counts=True)
        chances = np.random.default_rng(seed).exponential(size=len(labels)) * counts[places]  # rare labels first
        kept = np.sort(np.argsort(chances)[:_MOST_ROWS])
        return cls([own[kept] for own in rows], [labels[row] for row in kept])
