"""Trying each lineup of encoders with each head, on the same folds."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np

from handful import progress
from handful.data.dataset import Dataset
from handful.data.schema import Field
from handful.encoders.base import Encoder
from handful.encoders.catalogue import Lineup, encoder_class, lineups
from handful.encoders.extraction import extractors_of, with_features
from handful.encoders.questions import question_of, together
from handful.fitting.alterations import ALTERATIONS, altered
from handful.heads import HEADS
from handful.heads.altered import WithAltered
from handful.heads.base import Folds, Problem
from handful.heads.each_class import ForEachClass
from handful.options import Options, as_list
from handful.tasks.base import Task
from handful.tasks.labels import readable
from handful.validation.selection import Trial, honest_scores, search, winner
from handful.views import Array, View

_LONG_JOB = 5000
_FEW_PHOTOS = 200


@dataclass(frozen=True)
class Attempt:
    encoders: list[Encoder]
    head: str
    coding: str
    trial: Trial
    alterations: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        encoders = " + ".join(dict.fromkeys(encoder.title for encoder in self.encoders))
        copies = f"with {' and '.join(self.alterations)} copies" if self.alterations else ""
        return ", ".join(filter(None, [encoders, f"{self.head} head", self.coding, copies]))


class Search:
    def __init__(self, data: Dataset, options: Options, task: type[Task]) -> None:
        self.lineups, self.options, self.has_classes = lineups(data, options), options, task.has_classes
        calibrating = data.schema.inputs("spectrum") == data.schema.inputs() and not task.has_classes
        self.heads = {name: HEADS[name]() for name in as_list(options.head) or ["kernel", *["pls"] * calibrating]}
        self._variants: dict[tuple[str, tuple[Field, ...]], list[Encoder]] = {}
        self._views: dict[Encoder, list[View]] = {}

    def certain_encoders(self) -> list[Encoder]:
        """Those that will be tried whatever happens, so that one pass over the items can serve them all."""
        certain = (lineup for lineup in self.lineups if not lineup.in_reserve)
        return [encoder for lineup in certain for variants in self._members(lineup) for encoder in variants]

    def run(self, data: Dataset, task: Task, truth: Array, folds: Folds) -> tuple[Dataset, list[Attempt]]:
        # Scores for classes are corrected by how their folds were made, so those must be the ones that a head uses.
        refitting = task.has_classes and any(head.refits for head in self.heads.values())
        if refitting or any(each.supervised for each in self.certain_encoders()):
            folds = folds.few(truth, self.options.seed)
        attempts: list[Attempt] = []
        for lineup in self.lineups:
            if lineup.in_reserve:
                trials = [attempt.trial for attempt in attempts]
                scores = honest_scores(trials)
                if not task.leaves_room(truth[folds.scored], scores[folds.scored]):
                    continue
                if data.schema.inputs("image") and not question_of(data.schema) and len(data) <= _FEW_PHOTOS:
                    attempts += self._with_alterations(attempts[winner(trials)], data)
            for encoders in product(*self._members(lineup)):
                data = with_features(data, extractors_of(encoders))
                with progress.step("Weighing views"):
                    attempts += self._attempts(encoders, data, task, truth, folds)
        return data, attempts

    def _attempts(
        self, encoders: Sequence[Encoder], data: Dataset, task: Task, truth: Array, folds: Folds
    ) -> Iterator[Attempt]:
        for encoder in encoders:
            if encoder not in self._views:
                encoder.fit(data)
                self._views[encoder] = [] if encoder.supervised else self._views_of(encoder, data, task)

        def views_from(learned: Iterable[Encoder]) -> list[View]:
            pairs = zip(encoders, learned, strict=True)
            return together(
                data.schema, [(own, self._views[plain] or self._views_of(own, data, task)) for plain, own in pairs]
            )

        def relearn(rows: Array) -> list[View]:
            return views_from(each.taught(data, truth, rows) if each.supervised else each for each in encoders)

        taught = [encoder.taught(data, truth, np.arange(len(data))) for encoder in encoders]
        views = views_from(taught)
        cost = sum(encoder.cost for encoder in encoders)
        for coding, (name, head) in product(task.codings(truth), self.heads.items()):
            problem = Problem(views, task.encode(truth, coding), task.importance(truth), folds, self.options.seed)
            if any(encoder.supervised for encoder in encoders):
                problem = replace(problem, relearn=relearn)
            if any(view.output is not None for view in views):
                head = ForEachClass(head)
            decode = partial(task.decode, coding=coding)
            yield Attempt(
                taught, name, coding, Trial(head, problem, search(head, problem), cost, decode, task.one_class_each)
            )

    def _with_alterations(self, plain: Attempt, data: Dataset) -> Iterator[Attempt]:
        """Each alteration on top of the last. Validation decides: a leaf may be turned, and a landscape may not."""
        looking = [encoder for encoder in plain.encoders if "image" in encoder.kinds]
        problem, head = plain.trial.problem, WithAltered(plain.trial.head)
        for done, name in enumerate(ALTERATIONS, 1):
            copy = with_features(altered(data, name), extractors_of(looking))
            extra = {
                known.name: (view.values,)
                for encoder in looking
                for known, view in zip(self._views[encoder], encoder.encode(copy), strict=True)
            }
            views = [replace(view, altered=view.altered + extra.get(view.name, ())) for view in problem.views]
            problem = replace(problem, views=views)
            trial = replace(plain.trial, head=head, problem=problem, candidates=search(head, problem))
            yield replace(plain, trial=trial, alterations=tuple(ALTERATIONS)[:done])

    def _members(self, lineup: Lineup) -> list[list[Encoder]]:
        for name, fields in lineup.members:
            if (name, fields) not in self._variants:
                self._variants[name, fields] = encoder_class(name).variants(
                    name, fields, self.options, self.has_classes
                )
        return [self._variants[member] for member in lineup.members]

    def _views_of(self, encoder: Encoder, data: Dataset, task: Task) -> list[View]:
        views = encoder.encode(data)
        if not question_of(data.schema) and (names := readable(task.classes)):
            views = encoder.with_class_names(views, names)
        if len(data) > _LONG_JOB and (extractor := encoder.extractor()):
            extractor.cool_down()
        ambiguous = not encoder.joint and len(data.schema.inputs(*encoder.kinds)) > 1
        source = f"{encoder.name} on {encoder.column}" if ambiguous else encoder.name
        return [replace(view, name=f"{source} {view.name}") for view in views]
