"""Numbers as people type them."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from contextlib import suppress

import numpy as np

from handful.errors import HandfulError
from handful.views import Array

BLANKS = {"", "na", "n/a", "n.a.", "#n/a", "nan", "null", "none", "?", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "."}
_DRESSING = re.compile(r"[$€£¥₹]|(?<=\d)[\s'\N{RIGHT SINGLE QUOTATION MARK}](?=\d{3}(?!\d))")
_SHAPES = {
    mark: re.compile(
        rf"[+-]?(?=\{mark}?\d)(\d*|[1-9]\d{{0,2}}(\{other}\d{{2,3}})*\{other}\d{{3}})(\{mark}\d*)?(e[+-]?\d+)?"
    )
    for mark, other in (".,", ",.")
}


def is_blank(cell: str) -> bool:
    return cell.lower() in BLANKS


def parse_number(cell: str, mark: str) -> float:
    """NaN for anything but a finite number with this decimal mark. `12%` is 0.12 and `(5)` is -5."""
    text = _DRESSING.sub("", unicodedata.normalize("NFKC", cell)).replace("\N{MINUS SIGN}", "-").strip().lower()
    scale = 1
    if text.startswith("(") and text.endswith(")"):
        text, scale = text[1:-1], -1
    elif text.endswith("-"):  # as ledgers write it
        text, scale = text[:-1], -1
    if text.endswith("%"):
        text, scale = text[:-1].rstrip(), scale * 100
    if not _SHAPES[mark].fullmatch(text):
        return np.nan
    value = float(text.replace("," if mark == "." else ".", "").replace(",", ".")) / scale
    return value if abs(value) < 1e150 else np.nan


def parse_numbers(column: Array, mark: str) -> Array:
    if column.dtype != object or (mark == "." and _is_plain(column)):
        with suppress(ValueError):
            values = (
                np.where(column == "", "nan", column).astype(float) if column.dtype == object else column.astype(float)
            )
            return np.where(np.abs(values) < 1e150, values, np.nan)
    parsed = {cell: parse_number(cell, mark) for cell in set(column)}
    return np.array([parsed[cell] for cell in column])


def _is_plain(cells: Iterable[str]) -> bool:
    return not re.search(r"[^0-9.eE+\-]", "".join(cells))


def shown_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark that some cell can only be read with."""
    votes = {".": 0, ",": 0}
    for cell in cells:
        if "." in cell or "," in cell:
            readable = [mark for mark in votes if not np.isnan(parse_number(cell, mark))]
            if len(readable) == 1:
                votes[readable[0]] += 1
                if votes[readable[0]] >= 20:
                    break
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None


def decimal_mark(where: str, cells: Collection[str], suggested: str | None) -> str:
    """The mark that the cells show, else the one that the rest of the file suggests."""
    if mark := shown_mark(cells) or suggested:
        return mark
    for number, cell in enumerate(cells, 1):
        if "," in cell and not np.isnan(parse_number(cell, ",")):
            raise HandfulError(
                f"{where}, row {number}: {cell} could be {parse_number(cell, ','):g} or {parse_number(cell, '.'):g}; "
                "save numbers with a decimal point and no thousands separator"
            )
    return "."
