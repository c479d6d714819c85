"""Starting from an earlier model: its columns, encoders and classes, with a few new labels."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from handful.adapt.earlier import EarlierAnswer
from handful.data.binding import bind
from handful.data.dataset import Dataset
from handful.data.schema import TEST_SPLITS, Field, Schema
from handful.data.sources import read_table
from handful.data.spectra import Spectrum, SpectrumForm
from handful.data.table import Table, number_text, objects
from handful.encoders.base import Encoder
from handful.encoders.spectra import SpectrumEncoder
from handful.errors import HandfulError
from handful.fitting.attempts import Attempt, Workbench
from handful.heads import HEADS
from handful.heads.network import Convolutions, NetworkPredictor
from handful.heads.widened import WithMemory
from handful.model import Model
from handful.options import Options, as_list
from handful.tasks import TASKS
from handful.tasks.base import Task
from handful.tasks.labels import class_key, holds_several
from handful.views import Array

_FEWEST_PAIRS = 3


def inherited(options: Options, model: Model) -> Options:
    """Logs are cut as they were for the earlier model, unless told otherwise."""
    if options.encoder or options.use or options.bands or options.pretext or options.privileged:
        raise HandfulError("--start-from brings its own columns and encoders; leave out the options that choose them")
    plan = model.pipeline.schema.arrangement
    window = (f"{plan.window.seconds}s" if plan.window.seconds else plan.window.steps) if plan.window else None
    return replace(options, series=options.series or plan.series, window=options.window or window)


class Start:
    def __init__(self, model: Model, label: str) -> None:
        if len(model.labels) > 1 and label not in model.labels:
            raise HandfulError(
                f"the earlier model has no label {label!r}; give --label one of {', '.join(model.labels)}"
            )
        self.pipeline = (model[label] if len(model.labels) > 1 else model).pipeline
        self.encoders: list[Encoder] = [copy.copy(encoder) for encoder in self.pipeline.encoders]

    def schema(self, inferred: Schema, table: Table) -> Schema:
        """The earlier inputs, with the new data's other roles."""
        inputs = [_within_reach(field, table) for field in self.pipeline.schema.inputs()]
        others = [field for field in inferred.fields if field.role not in ("input", "unused")]
        schema = replace(inferred, fields=(*inputs, *others))
        bind(table, schema, labelled=False)  # refuses what the earlier model could not read
        return schema

    def task_type(self, data: Dataset) -> type[Task]:
        own = type(self.pipeline.task)
        return TASKS["multilabel"] if own.has_classes and holds_several(data) else own

    def _remembered(self, data: Dataset) -> Dataset:
        labels = objects(self.pipeline.memory.labels)
        return Dataset(data.source, data.schema, {}, np.arange(len(labels)), labels, labels, labels, decimal=".")

    def task(self, data: Dataset) -> Task:
        """With the classes, or the range, of both."""
        kind, old = self.task_type(data), self._remembered(data)
        own = data.required_labels if kind.has_classes else spelled(self.pipeline.task.truth(data))
        both = np.concatenate([old.required_labels, own])
        task = kind(replace(old, rows=np.arange(len(both)), labels=both))
        return task.for_rows(task.truth(data))

    def pair(self, pairs: Any, table: Table, schema: Schema) -> None:
        """Learn how this instrument differs, from samples that the earlier one measured too."""
        encoder = next((own for own in self.encoders if isinstance(own, SpectrumEncoder)), None)
        theirs = read_table(pairs, ["id"])
        if encoder is None or not (table.find("id") and theirs.find("id")):
            raise HandfulError(
                "--pairs is for spectra, matched by a column id in both tables; add that, or leave it out"
            )
        old, new = (
            bind(theirs, self.pipeline.schema, labelled=False)[0],
            bind(table, schema, labelled=True, lenient=True)[0],
        )
        places = {name: row for row, name in enumerate(old.ids) if old.usable[row]}
        rows = np.flatnonzero(np.isin(new.ids, list(places)) & new.usable & ~new.marked(TEST_SPLITS))
        if len(rows) < _FEWEST_PAIRS:
            raise HandfulError(
                f"{theirs.source} shares {len(rows)} ids with {table.source}; give {_FEWEST_PAIRS} or more"
            )
        encoder.standardise(new.take(rows), old.take(np.array([places[name] for name in new.ids[rows]])))

    def covers(self, task: Task, truth: Array) -> bool:
        """Whether the new rows speak for every class. If not, a fit to them alone would forget the others."""
        return not task.has_classes or bool(truth.any(axis=0).all())

    def standing_calibration(self, task: Task, truth: Array) -> Task | None:
        return self.pipeline.task if not self.covers(task, truth) and task.key == self.pipeline.task.key else None

    def attempts(self, bench: Workbench, options: Options) -> list[Attempt]:
        bench.fitted.update(self.encoders)
        if not (found := list(self._attempts(bench, options))):
            raise HandfulError("merged visual words know only their own classes; give examples of every class")
        return found

    def _attempts(self, bench: Workbench, options: Options) -> Iterator[Attempt]:
        old, task, named = self.pipeline, bench.task, as_list(options.head)
        if isinstance(old.predictor, NetworkPredictor) or "cnn" in named:
            if (
                not isinstance(old.predictor, NetworkPredictor)
                or named not in ([], ["cnn"])
                or task.classes != old.task.classes
            ):
                raise HandfulError(
                    "a cnn starts only from a cnn with the same classes; fit both models with one --head"
                )
            if old.coding:
                vars(task).update(typical=vars(old.task)["typical"])
            bench.folds = bench.folds.for_networks(bench.truth, bench.seed)
            yield from bench.attempts(self.encoders, {"cnn": Convolutions(old.predictor)}, codings=[old.coding])
            return
        heads, truth = {name: HEADS[name]() for name in named or ["kernel"]}, task.truth(self._remembered(bench.data))
        if not any(encoder.supervised for encoder in self.encoders) or len(task.classes) == len(old.task.classes):
            pooled = {name: WithMemory(head, old.memory.rows, truth) for name, head in heads.items()}
            for attempt in bench.attempts(self.encoders, pooled, codings=[""]):
                yield replace(attempt, notes=("with the earlier rows",))
        if self.covers(task, bench.truth):
            keys = [[class_key(name) for name in own.classes or [""]] for own in (old.task, task)]
            conversion = np.array([[theirs == ours for ours in keys[1]] for theirs in keys[0]], float)
            earlier = EarlierAnswer(old.stages, old.head, old.predictor, conversion, old.task.log_range(old.coding))
            yield from bench.attempts(self.encoders, heads, earlier, codings=[""])


def spelled(numbers: Array) -> Array:
    return objects([number_text(value) for value in numbers[:, 0].tolist()])


def _within_reach(field: Field, table: Table) -> Field:
    """Bands that the new instrument does not have are no longer asked for."""
    spectra = (cell for column in table.columns.values() for cell in column[:50] if isinstance(cell, Spectrum))
    if field.kind != "spectrum" or (spectrum := next(spectra, None)) is None:
        return field
    return replace(field, form=vars(SpectrumForm(**field.form).within(spectrum.axis)))
