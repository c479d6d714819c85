"""The learning curve, and what twice the labels would bring."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from handful.validation.metrics import Metric
from handful.validation.selection import Trial
from handful.views import Array

_LARGEST = 1000
_MOST_SCORED = 300
_EXPONENT = 0.4


@dataclass(frozen=True)
class LearningCurve:
    sizes: list[int]
    values: list[float]
    doubled: float
    """The metric expected from twice the labels."""


def learning_curve(
    trial: Trial, strata: Array, truth: Array, outputs: Callable[[Array], Array], metric: Metric, estimate: float
) -> LearningCurve | None:
    """Refit the best candidate on fewer units and score it on the rest. None if the data is too small for that."""
    problem, folds = trial.problem, trial.problem.folds
    rng = np.random.default_rng(problem.seed)
    half = min(len(problem) // 2, _LARGEST)
    sizes = [size for size in (half // 4, half // 2, half) if size >= max(4, len(np.unique(strata)))]
    results: dict[int, list[float]] = {}
    for _ in range(int(np.clip(200 // len(problem), 1, 6))):
        order = _fair_order(folds.units, strata, rng)
        unit_sizes = np.cumsum(np.bincount(folds.units)[order])
        for size in sizes:
            taken = np.isin(folds.units, order[: max(2, np.searchsorted(unit_sizes, size, "right"))])
            pools = (taken, ~taken) if folds.splits is None else (taken & folds.splits[-1, 0], folds.splits[-1, 1])
            train, test = (
                np.flatnonzero(pools[0]),
                rng.permutation(np.flatnonzero(pools[1]))[: _MOST_SCORED + 10 * truth.shape[1]],
            )
            if len(test) and len(np.unique(folds.units[train])) > 1 and 0.5 * size <= len(train) <= 1.5 * size:
                scores = trial.refit(train).scores([view.take(test) for view in problem.views])
                results.setdefault(size, []).append(metric.compute(truth[test], outputs(trial.decode(scores))))
    if not results:
        return None
    sizes = [*sorted(results), len(problem)]
    values = [*(float(np.mean(results[size])) for size in sizes[:-1]), estimate]
    return LearningCurve(sizes, values, _doubled(np.array(sizes), np.array(values), metric))


def _fair_order(units: Array, strata: Array, rng: np.random.Generator) -> Array:
    """Units in a random order in which every start holds the classes in about their usual shares."""
    own = strata[np.unique(units, return_index=True)[1]]
    places = np.zeros(len(own))
    for stratum in np.unique(own):
        size = int((own == stratum).sum())
        places[own == stratum] = (rng.permutation(size) + rng.random()) / size
    return np.argsort(places)


def _doubled(sizes: Array, values: Array, metric: Metric) -> float:
    """Errors tend to fall as a power of the labels, toward a floor. Four noisy points cannot also fix the power."""
    errors = values if metric.scale == "error" else 1 - values
    slope = np.polyfit(sizes**-_EXPONENT, errors, 1, w=np.sqrt(sizes))[0]
    reducible = np.clip(slope * sizes[-1] ** -_EXPONENT, 0, errors[-1])
    error = float(errors[-1] - reducible * (1 - 2**-_EXPONENT))
    return error if metric.scale == "error" else 1 - error
