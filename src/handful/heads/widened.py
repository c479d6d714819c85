"""Any head, shown more rows than it is scored on."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from handful.heads.base import Candidate, Folds, Head, Predictor, Problem
from handful.store.archive import State
from handful.views import Array, Matrix, stacked


class Widened(Head):
    def __init__(self, head: Head) -> None:
        self.head = head

    @abstractmethod
    def widened(self, problem: Problem) -> Problem:
        """With the further rows after its own."""

    def search(self, problem: Problem, like: Candidate | None = None) -> list[Candidate]:
        candidates = self.head.search(self.widened(problem), like)
        return [replace(each, scores=each.scores[: len(problem)]) for each in candidates]

    def finish(self, problem: Problem, candidates: Sequence[Candidate], shares: Array) -> Predictor:
        return self.head.finish(self.widened(problem), candidates, shares)

    def restore(self, state: State) -> Predictor:
        return self.head.restore(state)


class WithAltered(Widened):
    """An altered copy is held out with its original. Predicting costs no more than before."""

    def widened(self, problem: Problem) -> Problem:
        copies = 1 + max(len(view.altered) for view in problem.views)
        repeated = problem.take(np.tile(np.arange(len(problem)), copies))
        views = [
            replace(again, values=np.vstack([view.values, *view.altered]), altered=()) if view.altered else again
            for view, again in zip(problem.views, repeated.views, strict=True)
        ]
        return replace(repeated, views=views)


class WithMemory(Widened):
    """The rows that an earlier model learned from are never held out, and only the new ones are scored."""

    def __init__(self, head: Head, rows: Sequence[Matrix], targets: Array) -> None:
        super().__init__(head)
        self.rows, self.targets = rows, targets

    def widened(self, problem: Problem) -> Problem:
        size, folds = len(self.targets), problem.folds
        views = [
            replace(
                view,
                values=stacked([view.values, own]),
                lengths=None if view.lengths is None else np.append(view.lengths, np.ones(size, view.lengths.dtype)),
            )
            for view, own in zip(problem.views, self.rows, strict=True)
        ]
        splits = folds.splits
        if splits is not None:
            splits = np.concatenate([splits, np.broadcast_to([[True], [False]], (len(splits), 2, size))], axis=2)
        return replace(
            problem,
            views=views,
            targets=np.vstack([problem.targets, self.targets]),
            importance=np.append(problem.importance, np.full(size, min(1, len(problem) / size))),
            folds=Folds(np.append(folds.units, folds.units.max() + 1 + np.arange(size)), splits, folds.forward),
        )
