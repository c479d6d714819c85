"""A convolutional network as the head, for spectra."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from handful.encoders.network import Network
from handful.extras import require_extra
from handful.heads.base import Candidate, Head, Predictor, Problem
from handful.store.archive import File, State
from handful.views import Array, View


@dataclass
class NetworkPredictor(Predictor):
    graph: File
    weights: File
    gain: float
    offset: Array

    @cached_property
    def _network(self) -> Network:
        return Network(self.graph, self.weights, ["scores"], exact=True)

    def scores(self, views: Sequence[View]) -> Array:
        return self._network(steps=_steps(views[0]))["scores"] * self.gain + self.offset

    def state(self) -> State:
        return {"graph": self.graph, "weights": self.weights, "gain": self.gain, "offset": self.offset}


class Convolutions(Head):
    """From scratch or, given an earlier network, from its weights, after moving its answers to the new rows' level."""

    refits = trains = True
    encoder = "bands"

    def __init__(self, earlier: NetworkPredictor | None = None) -> None:
        self.earlier = earlier

    def search(self, problem: Problem, like: Candidate | None = None) -> list[Candidate]:
        require_extra("train", "--head cnn")
        splits = problem.folds.few(problem.targets, problem.seed, 3).splits
        assert splits is not None
        scores = np.zeros(problem.targets.shape)
        final = self._fit(problem)
        for train, test in splits:
            scores[test] = self._fit(problem.take(np.flatnonzero(train))).scores([problem.views[0].take(test)])
        return [Candidate("fine-tuned" if self.earlier else "from scratch", scores, np.ones(1), final)]

    def _fit(self, problem: Problem) -> NetworkPredictor:
        from handful.training.convolving import new_network, trained

        steps, targets = _steps(problem.views[0]), problem.targets
        if self.earlier:
            start = replace(
                self.earlier, offset=self.earlier.offset + (targets - self.earlier.scores(problem.views)).mean(axis=0)
            )
        else:
            files = new_network(steps.shape[1], steps.shape[2], targets.shape[1], problem.seed)
            start = NetworkPredictor(*files, float(np.sqrt(targets.var(axis=0).mean())) or 1.0, targets.mean(axis=0))
        goals = (targets - start.offset) / start.gain
        return replace(
            start,
            weights=trained(
                start.graph, start.weights, steps, goals, problem.folds.units, bool(self.earlier), problem.seed
            ),
        )

    def finish(self, problem: Problem, candidates: Sequence[Candidate], shares: Array) -> Any:
        return candidates[0].setting

    def restore(self, state: State) -> Predictor:
        return NetworkPredictor(**state)


def _steps(view: View) -> Array:
    """At a variance of about 1."""
    return (view.values.reshape(len(view.values), view.channels, -1) * view.values.shape[1] ** 0.5).astype(np.float32)
