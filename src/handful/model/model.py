"""The model as users hold it."""

import os
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from handful.checks.rows import left_out
from handful.data.binding import bind
from handful.data.schema import TEST_SPLITS, TRAINING_SPLITS
from handful.data.sources import read_labelled, read_table
from handful.findings import Finding
from handful.model.answers import Answers, answer
from handful.model.evaluation import Evaluation, evaluate
from handful.model.folder import check_destination, reading_model, report_path, write_model
from handful.model.pipeline import Pipeline
from handful.report.record import Record
from handful.validation.intervals import Score, Scores
from handful.version import __version__

if TYPE_CHECKING:
    import polars as pl


class Model:
    """Made by `handful.fit` or `handful.load`."""

    def __init__(
        self, pipeline: Pipeline, scores: Scores, test: Scores | None, chosen: str, record: Record | None = None
    ) -> None:
        self.pipeline, self.scores, self.test_scores = pipeline, scores, test
        self.chosen = chosen
        """The encoders and the head, in words."""
        self.record = record
        """What the report shows. It holds examples, so it is never stored with the model."""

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
        return self.record.findings if self.record else []

    def __repr__(self) -> str:
        metric = self.pipeline.task.metric
        return f"<handful.Model: {self.task}, {self.chosen}, {metric.title} {metric.show(self.estimate.value)}>"

    def predict(self, data: Any, *, probabilities: bool = False, min_confidence: float | None = None) -> "pl.DataFrame":
        """One row for each input, in order. A string is a path: give texts in a list."""
        import polars as pl

        columns = self.answers(data, probabilities=probabilities, min_confidence=min_confidence).columns
        types = dict.fromkeys(columns, pl.Float64) | {"unfamiliar": pl.Boolean}
        texts = ["id", "error", *(("prediction", "plausible") if self.classes else ())]
        return pl.DataFrame(columns, types | dict.fromkeys(texts, pl.String))

    def answers(self, data: Any, *, probabilities: bool = False, min_confidence: float | None = None) -> Answers:
        """As `predict`, but in plain lists, and with findings on what was left out or cut."""
        schema = self.pipeline.schema
        dataset, findings = bind(read_table(data, schema.names()), schema, labelled=False)
        answers = answer(self.pipeline, dataset, probabilities, min_confidence)
        return replace(answers, findings=findings + answers.findings)

    def evaluate(self, data: Any, label: Any = None, *, group: str | None = None) -> Evaluation:
        """Score on labelled data. If it marks some rows as `test` and others as `train`, on the test rows."""
        schema = self.pipeline.schema
        table, label = read_labelled(data, label, schema.names(), self.classes)
        if label is not None:
            schema = schema.reassign("label", table.require(label, "--label"))
        if group is not None:
            schema = schema.reassign("group", None if group.lower() == "none" else table.require(group, "--group"))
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
        header = {
            "versions": {"handful": __version__, "numpy": np.__version__},
            "task": self.task,
            "classes": self.classes,
            "chosen": self.chosen,
            "licences": {encoder.name: encoder.licence for encoder in self.pipeline.encoders},
            "scores": {"estimate": self.scores, "test": self.test_scores},
        }
        write_model(folder, header | self.pipeline.state())
        if self.record:
            from handful.report.fit_page import write_report

            write_report(report_path(folder), self.record)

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
        }


def load(folder: str | os.PathLike[str]) -> Model:
    """Open a stored model. Nothing in the folder is run, and nothing outside it is read."""
    with reading_model(Path(folder).expanduser()) as state:
        estimate, test = state["scores"]["estimate"], state["scores"]["test"]
        return Model(Pipeline.restore(state), Scores.restore(estimate), test and Scores.restore(test), state["chosen"])
