"""Reading the data, and setting aside the rows that must not be learned from."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from handful.checks.rows import left_out
from handful.data.binding import bind
from handful.data.dataset import Dataset
from handful.data.examples import read_examples
from handful.data.schema import CLIPS, TEST_SPLITS, TRAINING_SPLITS, Schema
from handful.data.sources import read_table
from handful.data.table import Table
from handful.errors import HandfulError
from handful.findings import Finding
from handful.options import Options
from handful.tasks import choose_task
from handful.tasks.base import Task


@dataclass(frozen=True)
class Intake:
    train: Dataset
    test: Dataset | None
    task: type[Task]
    dialect: str
    ordered: bool
    """Whether the order of the rows is the user's own, and not that of a listing of class folders."""
    findings: list[Finding]


def take_in(source: Any, label: Any, test: Any, options: Options) -> list[Intake]:
    """One for each label."""
    table, schemas = read_examples(source, label, options)
    tested = None if test is None else read_table(test, schemas[0].names(), labelled=True)
    return [_for_label(table, schema, tested, options) for schema in schemas]


def _for_label(table: Table, schema: Schema, test: Table | None, options: Options) -> Intake:
    data, findings = bind(table, schema, labelled=True, lenient=True)

    held = None
    if schema.one("split"):
        training, tested = data.marked(TRAINING_SPLITS), data.marked(TEST_SPLITS)
        findings += left_out(data, ~training & ~tested, "marked neither train nor test", "Mark them train to use them.")
        if test is not None:
            findings += left_out(data, tested, "marked test, as --test is given", "Drop --test to score on them.")
        if not training.any():
            raise HandfulError(f"no row of {data.source} is marked train; mark some, or use all with --ignore split")
        held, data = data.take(tested) if tested.any() else None, data.take(training)
    if test is not None:
        held, noted = bind(test, schema, labelled=True)
        findings += noted

    task = choose_task(data, options.task, classes_declared=table.listed_files or data.label_name in table.categories)
    if not (labelled := task.labelled(data)).any():
        raise HandfulError(f"{data.source}: {data.label_name} is empty in every training row; label some")
    findings += left_out(data, ~labelled, f"without a label in {data.label_name}", "Label them to have them used.")
    data = data.take(labelled)
    if held is not None and test is None and not task.labelled(held).any():
        findings += left_out(held, held.rows > 0, "marked test but without a label", "Label them to have them scored.")
        held = None
    if data.times is not None:
        findings += left_out(data, np.isnan(data.times), "without a time", "Fill it in to have them used.")
        data = data.take(~np.isnan(data.times))
    ordered = not table.listed_files and not data.schema.inputs("series") and not _filed_by_class(data)
    return Intake(data, held, task, table.dialect, ordered, findings)


def _filed_by_class(data: Dataset) -> bool:
    files = data.schema.inputs("image", *CLIPS)
    items = data.inputs[files[0].name] if files else [None]
    folders = [getattr(getattr(item, "path", item), "parent", None) for item in items]
    return len(set(folders)) > 1 and len(set(zip(folders, data.required_labels, strict=True))) == len(set(folders))
