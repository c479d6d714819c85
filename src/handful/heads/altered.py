"""Any head, also shown altered copies of its training rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from handful.heads.base import Candidate, Head, Predictor, Problem
from handful.store.archive import State
from handful.views import Array


class WithAltered(Head):
    """A copy is held out with its original, and only originals are scored. Predicting costs no more than before."""

    def __init__(self, head: Head) -> None:
        self.head = head

    def search(self, problem: Problem, like: Candidate | None = None) -> list[Candidate]:
        candidates = self.head.search(_expanded(problem), like)
        return [replace(each, scores=each.scores[: len(problem)]) for each in candidates]

    def finish(self, problem: Problem, candidates: Sequence[Candidate], shares: Array) -> Predictor:
        return self.head.finish(_expanded(problem), candidates, shares)

    def restore(self, state: State) -> Predictor:
        return self.head.restore(state)


def _expanded(problem: Problem) -> Problem:
    copies = 1 + max(len(view.altered) for view in problem.views)
    repeated = problem.take(np.tile(np.arange(len(problem)), copies))
    views = [
        replace(again, values=np.vstack([view.values, *view.altered]), altered=()) if view.altered else again
        for view, again in zip(problem.views, repeated.views, strict=True)
    ]
    return replace(repeated, views=views)
