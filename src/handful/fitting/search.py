"""Trying each lineup of encoders with each head, on the same folds."""

from dataclasses import dataclass, replace
from functools import partial

from handful import progress
from handful.data.dataset import Dataset
from handful.data.schema import Field
from handful.encoders.base import Encoder
from handful.encoders.catalogue import Lineup, encoder_class
from handful.encoders.extraction import extractors_of, with_features
from handful.heads import DEFAULT_HEAD, HEADS
from handful.heads.base import Folds, Problem
from handful.options import Options, as_list
from handful.tasks.base import Task
from handful.tasks.labels import readable
from handful.validation.selection import Trial, honest_scores
from handful.views import Array, View

_LONG_JOB = 5000


@dataclass(frozen=True)
class Attempt:
    encoders: list[Encoder]
    head: str
    coding: str
    trial: Trial

    @property
    def name(self) -> str:
        encoders = " + ".join(dict.fromkeys(encoder.name for encoder in self.encoders))
        return ", ".join(filter(None, [encoders, f"{self.head} head", self.coding]))


class Search:
    def __init__(self, lineups: list[Lineup], options: Options) -> None:
        self.lineups, self.options = lineups, options
        self.heads = {name: HEADS[name]() for name in as_list(options.head) or [DEFAULT_HEAD]}
        self._encoders: dict[tuple[str, tuple[Field, ...]], Encoder] = {}
        self._views: dict[Encoder, list[View]] = {}

    def certain_encoders(self) -> list[Encoder]:
        """Those that will be tried whatever happens, so that one pass over the items can serve them all."""
        return [encoder for lineup in self.lineups if not lineup.in_reserve for encoder in self._members(lineup)]

    def run(self, data: Dataset, task: Task, truth: Array, folds: Folds) -> tuple[Dataset, list[Attempt]]:
        attempts: list[Attempt] = []
        for lineup in self.lineups:
            if lineup.in_reserve:
                scores = honest_scores([attempt.trial for attempt in attempts])
                if not task.leaves_room(truth[folds.scored], scores[folds.scored]):
                    continue
            encoders = self._members(lineup)
            data = with_features(data, extractors_of(encoders))
            views = [view for encoder in encoders for view in self._views_of(encoder, data, task)]
            cost = sum(encoder.cost for encoder in encoders)
            with progress.step("Weighing views"):
                for coding in task.codings(truth):
                    problem = Problem(
                        views, task.encode(truth, coding), task.importance(truth), folds, self.options.seed
                    )
                    decode = partial(task.decode, coding=coding)
                    for name, head in self.heads.items():
                        trial = Trial(head, problem, head.search(problem), cost, decode, task.one_class_each)
                        attempts.append(Attempt(encoders, name, coding, trial))
        return data, attempts

    def _members(self, lineup: Lineup) -> list[Encoder]:
        for name, fields in lineup.members:
            if (name, fields) not in self._encoders:
                self._encoders[name, fields] = encoder_class(name)(name, fields, self.options)
        return [self._encoders[member] for member in lineup.members]

    def _views_of(self, encoder: Encoder, data: Dataset, task: Task) -> list[View]:
        if encoder not in self._views:
            encoder.fit(data)
            views = encoder.encode(data)
            if names := readable(task.classes):
                views = encoder.with_class_names(views, names)
            if len(data) > _LONG_JOB and (extractor := encoder.extractor()):
                extractor.cool_down()
            ambiguous = not encoder.joint and len(data.schema.inputs(*encoder.kinds)) > 1
            source = f"{encoder.name} on {encoder.column}" if ambiguous else encoder.name
            self._views[encoder] = [replace(view, name=f"{source} {view.name}") for view in views]
        return self._views[encoder]
