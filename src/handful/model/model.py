"""The model as users hold it."""

import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from handful.checks.rows import left_out
from handful.data.arranging import rearranged, with_window
from handful.data.binding import bind
from handful.data.schema import TEST_SPLITS, TRAINING_SPLITS
from handful.data.sources import read_labelled, read_table
from handful.data.table import Table
from handful.errors import HandfulError, listing
from handful.findings import Finding
from handful.model.answers import Answers, answer
from handful.model.evaluation import Evaluation, evaluate
from handful.model.folder import check_destination, reading_model, report_path, write_model
from handful.model.pipeline import Pipeline
from handful.model.several import side_by_side
from handful.report.record import Record
from handful.running import running
from handful.store.archive import State
from handful.validation.intervals import Score, Scores
from handful.version import __version__

if TYPE_CHECKING:
    import polars as pl


class Model:
    """Made by `handful.fit` or `handful.load`. With several labels, `model[label]` is the model of one."""

    def __init__(
        self,
        pipeline: Pipeline,
        scores: Scores,
        test: Scores | None,
        chosen: str,
        record: Record | None = None,
        others: Sequence["Model"] = (),
    ) -> None:
        self._others = list(others)
        self.pipeline, self.scores, self.test_scores = pipeline, scores, test
        self.chosen = chosen
        """The encoders and the head, in words."""
        self.record = record
        """What the report shows. It holds examples, so it is never stored with the model."""

    @classmethod
    def of(cls, members: Sequence["Model"]) -> "Model":
        """With the task and the scores of the first."""
        first = members[0]
        return cls(first.pipeline, first.scores, first.test_scores, first.chosen, first.record, members[1:])

    @property
    def members(self) -> list["Model"]:
        """A model for each label."""
        return [Model.of([self]), *self._others] if self._others else [self]

    @property
    def labels(self) -> list[str]:
        return [member.pipeline.schema.having("label")[0].name for member in self.members]

    def __getitem__(self, label: str) -> "Model":
        if label not in self.labels:
            raise HandfulError(f"the model has no label {label!r}; choose from {listing(self.labels, 20)}")
        return self.members[self.labels.index(label)]

    @property
    def task(self) -> str:
        return self.pipeline.task.name

    @property
    def classes(self) -> list[str]:
        return list(self.pipeline.task.classes)

    @property
    def estimate(self) -> Score:
        """The score to expect on new data like the training data, with its 90% interval."""
        return self.scores.headline

    @property
    def test(self) -> Score | None:
        return self.test_scores.headline if self.test_scores else None

    @property
    def findings(self) -> list[Finding]:
        """What `fit` noticed about the data; a loaded model has none."""
        found = (finding for member in self.members if member.record for finding in member.record.findings)
        return list({finding.message: finding for finding in found}.values())

    def __repr__(self) -> str:
        metric = self.pipeline.task.metric
        return f"<handful.Model: {self.task}, {self.chosen}, {metric.title} {metric.show(self.estimate.value)}>"

    def predict(
        self,
        data: Any,
        *,
        probabilities: bool = False,
        min_confidence: float | None = None,
        window: str | float | None = None,
        device: str = "auto",
    ) -> "pl.DataFrame":
        """One row for each input, in order. A string is a path: give texts in a list."""
        import polars as pl

        columns = self.answers(
            data, probabilities=probabilities, min_confidence=min_confidence, window=window, device=device
        ).columns
        worded = {"prediction" + f"({label})" * bool(self._others) for label in self.labels if self[label].classes}
        texts = [name for name in columns if name in ("id", "error", *worded) or name.startswith("plausible")]
        texts += [name for name in ("start", "end") if any(isinstance(cell, str) for cell in columns.get(name, ()))]
        types = dict.fromkeys(columns, pl.Float64) | {"unfamiliar": pl.Boolean}
        return pl.DataFrame(columns, types | dict.fromkeys(texts, pl.String))

    def answers(
        self,
        data: Any,
        *,
        probabilities: bool = False,
        min_confidence: float | None = None,
        window: str | float | None = None,
        cached: bool = True,
        device: str = "auto",
    ) -> Answers:
        """As `predict`, but in plain lists and with findings. Unless `cached`, no features are left on disk."""
        schema = self.pipeline.schema
        table = read_table(data, schema.names())
        dataset, findings = bind(
            table, schema if window is None else with_window(schema, table, window), labelled=False
        )
        with running(device):
            each = [answer(member.pipeline, dataset, probabilities, min_confidence, cached) for member in self.members]
        answers = side_by_side(self.labels, each)
        return replace(answers, findings=findings + answers.findings)

    def evaluate(self, data: Any, label: Any = None, *, group: str | None = None) -> Evaluation:
        """Score on labelled data. If it marks some rows as `test` and others as `train`, on the test rows."""
        table, named = read_labelled(data, label, self.pipeline.schema.names(), self.classes)
        if not self._others:
            if len(named) > 1:
                raise HandfulError("this model has one label; give --label once")
            return self._evaluate(table, next(iter(named), None), group)
        names = named or [name for name in self.labels if table.find(name)]
        if not names:
            raise HandfulError(f"{table.source} has no labels; add one of the columns {listing(self.labels, 20)}")
        each = {name: self[name]._evaluate(table, name, group) for name in names}
        findings = {finding.message: finding for own in each.values() for finding in own.findings}
        return replace(each[names[0]], findings=list(findings.values()), labels=each)

    def _evaluate(self, table: Table, label: str | None, group: str | None) -> Evaluation:
        schema = self.pipeline.schema
        if label is not None:
            schema = schema.reassign("label", label)
        if group is not None:
            schema = schema.reassign("group", None if group.lower() == "none" else group)
        table = rearranged(table, schema, labelled=True)
        for name, option in ((label, "--label"), (schema.one("group") and group, "--group")):
            if name:
                table.require(name, option)
        dataset, findings = bind(table, schema, labelled=True)
        training, tested = dataset.marked(TRAINING_SPLITS), dataset.marked(TEST_SPLITS)
        if training.any() and tested.any():
            findings += left_out(dataset, ~tested, "not marked test", "To score them too, remove the split.")
            dataset = dataset.take(tested)
        evaluation = evaluate(self.pipeline, dataset)
        return replace(evaluation, findings=evaluation.findings + findings)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the model folder and, for a model just fitted, the report beside it."""
        folder = Path(folder).expanduser()
        check_destination(folder)
        versions = {"handful": __version__, "numpy": np.__version__}
        write_model(folder, {"versions": versions} | self._state() | {"others": [own._state() for own in self._others]})
        if self.record:
            from handful.report.fit_page import write_report

            write_report(report_path(folder), [member.record for member in self.members if member.record])

    def _state(self) -> State:
        header = {
            "task": self.task,
            "classes": self.classes,
            "chosen": self.chosen,
            "licences": {encoder.name: encoder.licence for encoder in self.pipeline.encoders},
            "scores": {"estimate": self.scores, "test": self.test_scores},
        }
        return header | self.pipeline.state()

    def to_json(self) -> dict[str, Any]:
        """What `handful fit --json` prints."""
        return {
            "task": self.task,
            "estimate": asdict(self.estimate),
            "baseline": self.scores.baselines[self.estimate.metric],
            "metrics": {name: asdict(score) for name, score in self.scores.by_metric.items()},
            "test": self.test and asdict(self.test),
            "chosen": self.chosen,
            "columns": {field.name: field.role for field in self.pipeline.schema.fields},
            **(self.record.to_json() if self.record else {}),
            "findings": [asdict(finding) for finding in self.findings],
            **({"labels": {label: self[label].to_json() for label in self.labels}} if self._others else {}),
        }


def load(folder: str | os.PathLike[str]) -> Model:
    """Open a stored model. Nothing in the folder is run, and nothing outside it is read."""
    with reading_model(Path(folder).expanduser()) as state:
        return Model.of([_restore(own) for own in (state, *state["others"])])


def _restore(state: State) -> Model:
    estimate, test = state["scores"]["estimate"], state["scores"]["test"]
    return Model(Pipeline.restore(state), Scores.restore(estimate), test and Scores.restore(test), state["chosen"])
