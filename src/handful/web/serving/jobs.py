"""One request's rows, checked and ready to join a batch."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from handful.data.numbers import is_blank, shown_mark
from handful.data.schema import TABULAR, Field
from handful.data.table import name_key
from handful.errors import HandfulError, count, listing

MOST_ROWS = 1000
UPLOADS = "handful-uploads-"
"""Starts the name of each request's temporary folder."""
TYPED_KINDS = ("text", *TABULAR)
"""Any other kind comes as an uploaded file, or as a list of numbers."""
_MADE_UP_NAMES = ("path", "input")
_YEAR_FIRST = re.compile(r"\d{4}\D")


@dataclass(frozen=True)
class Upload:
    name: str
    """As the caller gave it. It is shown, and never used as a path."""
    path: Path
    text: str | None = None
    """Its content, if it is a text."""

    @property
    def cell(self) -> str:
        return str(self.path) if self.text is None else self.text

    def unmasked(self, message: str) -> str:
        """With this name for any stored upload: of equal files in a batch, only the first is read and named."""
        stored = re.escape(str(self.path.parent.parent / UPLOADS)) + r"\w+.\d+(\.\w+)?"
        return re.sub(stored, lambda _: self.name, message)


@dataclass(frozen=True)
class Sent:
    rows: Sequence[Mapping[str, Any]]
    decimal: str | None = "."
    """The decimal mark that the format suggests."""


@dataclass(frozen=True)
class Job:
    cells: dict[str, list[Any]]
    """By the model's own column names."""
    ids: list[str]
    probabilities: bool
    min_confidence: float | None
    solitary: bool
    """Whether its cells could sway how another request's are read, or be swayed."""
    decimal: str | None

    def joins(self, other: "Job") -> bool:
        alike = (self.probabilities, self.min_confidence) == (other.probabilities, other.min_confidence)
        return alike and not (self.solitary or other.solitary)


def make_job(sent: Sent, fields: Sequence[Field], probabilities: bool, min_confidence: float | None) -> Job:
    rows = sent.rows
    if not 0 < len(rows) <= MOST_ROWS:
        raise HandfulError(f"the request has {count(len(rows), 'row')}; send from 1 to {MOST_ROWS:,} at a time")
    given = {name_key(name): name for row in rows for name in row}
    keyed = [{name_key(name): cell for name, cell in row.items()} for row in rows]
    cells = {}
    for field, key in zip(fields, _keys(fields, given), strict=True):
        own = (row.get(field.name, by_key.get(key)) for row, by_key in zip(rows, keyed, strict=True))
        cells[field.name] = [_checked(field, cell, number) for number, cell in enumerate(own, 1)]
    ids = [_id(row, number) for number, row in enumerate(keyed, 1)]
    solitary = sent.decimal != "." or any(_sways(field, cell) for field in fields for cell in cells[field.name])
    return Job(cells, ids, probabilities, min_confidence, solitary, sent.decimal)


def _keys(fields: Sequence[Field], given: dict[str, str]) -> list[str]:
    keys = [name_key(field.name) for field in fields]
    if missing := [field.name for field, key in zip(fields, keys, strict=True) if key not in given]:
        # A model fitted on a folder or a list knows no column name, so it takes the only one.
        if len(fields) == 1 and fields[0].name in _MADE_UP_NAMES and len(others := list(given.keys() - {"id"})) == 1:
            return others
        raise HandfulError(
            f"the request lacks {count(len(missing), 'column')} that the model reads: {listing(missing, 200)}; "
            f"give null for a blank (found: {listing(given.values(), 8) or 'none'})"
        )
    return keys


def _checked(field: Field, cell: Any, number: int) -> Any:
    where = f"row {number}, {field.name}"
    if cell is None or cell == "" or (isinstance(cell, Upload) and field.kind not in TABULAR):
        return cell
    if field.kind in TYPED_KINDS:
        if not isinstance(cell, str | int | float):
            raise HandfulError(f"{where}: not a single value; give a {field.kind}")
        # Python's whole numbers have no bound, and past this one they fit no float.
        return str(cell) if isinstance(cell, int) and abs(cell) > 2**63 else cell
    if field.kind == "image" or not _is_numbers(cell):
        other = "" if field.kind == "image" else ", or give a list of numbers"
        raise HandfulError(f"{where}: the server opens no paths; upload the {field.kind} as multipart/form-data{other}")
    return cell


def _is_numbers(cell: Any, depth: int = 3) -> bool:
    return isinstance(cell, list) and all(
        item is None or isinstance(item, int | float) or (depth > 1 and _is_numbers(item, depth - 1)) for item in cell
    )


def _id(row: Mapping[str, Any], number: int) -> str:
    if isinstance(given := row.get("id"), str | int | float) and given != "":
        return str(given)
    return next((cell.name for cell in row.values() if isinstance(cell, Upload) and cell.name), str(number))


def _sways(field: Field, cell: Any) -> bool:
    """A column's decimal mark, and whether its days come first, are told from all its cells together."""
    if not isinstance(cell, str) or is_blank(cell := cell.strip()):
        return False
    return shown_mark([cell]) == "," if field.kind == "number" else field.kind == "date" and not _YEAR_FIRST.match(cell)
