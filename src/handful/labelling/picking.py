"""Which examples to label next: MaxHerding (Bae and others), weighted by doubt once there is a model."""

import numpy as np

from handful.labelling.learner import Learner
from handful.labelling.pool import Pool
from handful.views import Array, squared_distances

_CANDIDATES = 3000
"""A larger pool is stood in for by so many examples, drawn anew for each round."""
_CURVATURE = 1.0
_MODEL_SHARE = 0.3
_BLOCK = 512


def pick(pool: Pool, learner: Learner | None, taken: Array, free: Array, number: int) -> Array:
    """Up to `number` of the places `free`, best first. The places `taken` are labelled, or about to be.

    Each pick is the example that brings the others nearest to a labelled one. With a model, the others count by its
    doubt, and nearness is also a matter of what it answers: of two examples that it takes alike, one is enough.
    """
    rng = np.random.default_rng([pool.seed, len(taken)])
    free = rng.permutation(free)[: max(_CANDIDATES, number)]
    if not len(free):
        return free
    taken = rng.permutation(taken)[:_CANDIDATES]
    places = np.concatenate([free, taken])
    points, weights = pool.points[places], np.ones(len(free), np.float32)
    if learner:
        outputs = learner.outputs(places)
        weights = _doubt(learner, outputs[: len(free)]).astype(np.float32)
        points = np.hstack([points * (1 - _MODEL_SHARE) ** 0.5, _as_points(learner, outputs) * _MODEL_SHARE**0.5])
    judges = points[: min(len(free), _CANDIDATES)]
    likeness = np.exp(squared_distances(points, judges) * -_CURVATURE)
    covered = likeness[len(free) :].max(axis=0, initial=0)
    return free[_herd(likeness[: len(free)], covered, weights[: len(judges)], min(number, len(free)))]


def _doubt(learner: Learner, outputs: Array) -> Array:
    if not learner.task.has_classes:
        return np.ones(len(outputs))
    if learner.task.one_class_each:
        second, first = np.sort(outputs, axis=1)[:, -2:].T
        return 1 - first + second
    return (4 * outputs * (1 - outputs)).max(axis=1)


def _as_points(learner: Learner, outputs: Array) -> Array:
    """On the scale of the pool's own points."""
    return (np.sqrt(outputs) if learner.task.has_classes else outputs / learner.truth.std()).astype(np.float32)


def _herd(likeness: Array, covered: Array, weights: Array, number: int) -> list[int]:
    """Greedily. `likeness` is [candidate, judge]. A pick changes only the gains from the judges that it covers."""
    blocks = (likeness[start : start + _BLOCK] for start in range(0, len(likeness), _BLOCK))
    gains = np.concatenate([np.maximum(block - covered, 0) @ weights for block in blocks])
    picks = []
    for _ in range(number):
        picks.append(best := int(gains.argmax()))
        nearer = np.flatnonzero(likeness[best] > covered)
        before, after = covered[nearer], likeness[best, nearer]
        gains -= np.clip(likeness[:, nearer] - before, 0, after - before) @ weights[nearer]
        covered[nearer], gains[best] = after, -np.inf
    return picks
