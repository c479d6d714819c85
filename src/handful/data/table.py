"""Raw columns, as every reader gives them."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from handful import limits
from handful.errors import HandfulError, listing
from handful.findings import Finding
from handful.views import Array


@dataclass
class Table:
    """A column is an array of numbers, or of objects: text (empty where blank), or images held in memory."""

    source: str
    columns: dict[str, Array]
    folder: Path = Path()
    """What paths in the cells are relative to."""
    dialect: str = ""
    decimal: str | None = None
    """The decimal mark that the format suggests, for columns whose own cells leave it open."""
    listed_files: bool = False
    """True for a listing of files: labels are then classes, and the order of rows means nothing."""
    named: bool = True
    """False where the reader made the column names up, so that they need not match a model's."""
    categories: Collection[str] = ()
    """Columns that the format declares to hold classes."""
    usual_label: str | None = None
    """The label column by the format's custom."""
    findings: list[Finding] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not self.columns or not len(self):
            raise HandfulError(f"{self.source} holds no rows; give a header and then a row for each example")
        check_size(self.source, len(self), len(self.columns))
        self._by_key = {name_key(name): name for name in reversed(self.columns)}

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def with_columns(self, columns: dict[str, Array]) -> "Table":
        return replace(self, columns=self.columns | columns)

    def find(self, *names: str) -> str | None:
        """The first of these columns that exists, however its case and spacing were typed."""
        found = (name if name in self.columns else self._by_key.get(name_key(name)) for name in names)
        return next((name for name in found if name is not None), None)

    def require(self, name: str, option: str) -> str:
        if (found := self.find(name)) is None:
            raise HandfulError(
                f"{self.source} has no column {name!r}; give {option} one of {listing(self.columns, 20)}"
            )
        return found


def name_key(name: str) -> str:
    words = unicodedata.normalize("NFKC", name).casefold().replace("_", " ").replace("-", " ")
    return " ".join(words.split())


def check_size(source: str, rows: int, columns: int) -> None:
    if columns > limits.COLUMNS:
        raise HandfulError(f"{source} has {columns:,} columns, over the limit of {limits.COLUMNS:,}; keep fewer")
    if rows * columns > limits.CELLS:
        raise HandfulError(f"{source} has {rows * columns:,} cells, over the limit of {limits.CELLS:,}; split it")


def objects(values: Collection[Any]) -> Array:
    """A flat array of anything, which `np.array` is not once the items are themselves arrays."""
    return np.fromiter(values, object, len(values))


def column_names(source: str, header: Iterable[str]) -> list[str]:
    names = [" ".join(name.split()) or f"column {place}" for place, name in enumerate(header, 1)]
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise HandfulError(f"{source} has more than one column named {listing(repeated)}; rename or remove the others")
    return names


def strings(column: Array) -> Sequence[str]:
    """Cells as text. A whole number reads the same whether it was stored as 7 or as 7.0."""
    if column.dtype == object:
        return column  # type: ignore[return-value]
    return [number_text(value) for value in column.tolist()]


def number_text(value: float) -> str:
    return "" if value != value else str(int(value)) if float(value).is_integer() else repr(value)
