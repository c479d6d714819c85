"""Jobs through the model, with nothing read from disk but their uploads, and nothing left on it."""

import copy
import os
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, cast

from handful.data.dataset import Dataset
from handful.data.memory import column_of
from handful.data.schema import Field
from handful.data.table import Table
from handful.encoders.extraction import extractors_of
from handful.model import Model
from handful.model.pipeline import Pipeline
from handful.store.tables import records
from handful.web.serving.jobs import Job, Sent, Upload, make_job

Row = dict[str, Any]


class _Uncached(Pipeline):
    def with_features(self, data: Dataset, *, cached: bool = False) -> Dataset:
        return super().with_features(data, cached=False)


@dataclass(frozen=True)
class _OnlyUploads:
    """Stands in for a table's folder, through which every cell becomes a path. Other cells lead nowhere."""

    uploads: dict[str, Upload]

    def __truediv__(self, cell: str) -> Path:
        return self.uploads[cell].path if cell in self.uploads else Path(os.devnull, "nothing")


class Answerer:
    def __init__(self, model: Model) -> None:
        self.model = copy.copy(model)
        self.model.pipeline = _Uncached(**vars(model.pipeline))
        self.fields: list[Field] = model.pipeline.schema.inputs()
        for _, extractor in extractors_of(model.pipeline.encoders):
            extractor.warm_up()

    def columns(self, probabilities: bool) -> list[str]:
        """Those of an answer, as a blank row shows them."""
        blank = dict.fromkeys(field.name for field in self.fields)
        return list(self([make_job(Sent([blank]), self.fields, probabilities, None)])[0][0])

    def __call__(self, jobs: Sequence[Job]) -> list[list[Row]]:
        cells = {field.name: [cell for job in jobs for cell in job.cells[field.name]] for field in self.fields}
        uploads = {str(cell.path): cell for column in cells.values() for cell in column if isinstance(cell, Upload)}
        columns = {
            name: column_of([cell.cell if isinstance(cell, Upload) else cell for cell in column])
            for name, column in cells.items()
        }
        table = Table("the request", columns, cast(Path, _OnlyUploads(uploads)), decimal=jobs[0].decimal)
        answers = self.model.answers(table, probabilities=jobs[0].probabilities, min_confidence=jobs[0].min_confidence)
        rows = records(answers.columns | {"id": [each for job in jobs for each in job.ids]})
        return [[_named(row, job, place) for place, row in enumerate(islice(rows, len(job.ids)))] for job in jobs]


def _named(row: Row, job: Job, place: int) -> Row:
    """An error names a file as its sender knows it."""
    if row["error"]:
        for upload in (cell for column in job.cells.values() if isinstance(cell := column[place], Upload)):
            row["error"] = upload.unmasked(row["error"])
    return row
