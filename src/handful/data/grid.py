"""Finding the table in a grid of typed cells: under titles, among empty rows, above notes."""

import re
from collections import Counter
from collections.abc import Collection
from itertools import zip_longest

from handful.data.table import check_size, column_names, name_key, objects
from handful.errors import HandfulError, count, listing
from handful.findings import Finding
from handful.views import Array

Row = list[str]
_HEADER_WITHIN = 30
_TOTAL = re.compile(r"(grand |sub)?totals?:?", re.IGNORECASE)


def columns_of(source: str, grid: list[Row], expected: Collection[str]) -> tuple[dict[str, Array], list[Finding]]:
    """`expected` holds names that the header is likely to have."""
    filled = [index for index, row in enumerate(grid) if any(row)]
    if not filled:
        return {}, []
    top = filled[_header_place([grid[index] for index in filled[:200]], {name_key(name) for name in expected})]
    header = grid[top]
    check_size(source, len(filled), len(header))
    # In a single column an empty row is an example with an empty cell, and it keeps its place.
    body = grid[top + 1 : filled[-1] + 1] if len(header) == 1 else [grid[index] for index in filled if index > top]
    body = [row for row in body if row != header]
    notes = [grid[index] for index in filled if index < top] + _pop_footer(body, header, grid[: filled[-1] + 1])
    for number, row in enumerate(body, 1):
        if any(row[len(header) :]):
            raise HandfulError(
                f"{source}, row {number}: {len(row)} cells under a header of {len(header)}; "
                "put quotes around text that holds the separator"
            )
    cells = [column for column in zip_longest(header, *body, fillvalue="") if any(column)]
    names = column_names(source, (column[0] for column in cells))
    columns = {name: objects(column[1:]) for name, column in zip(names, cells, strict=True)}
    lines = listing((repr(" ".join(filter(None, row))) for row in notes), 3)
    message = (
        f"Left out {count(len(notes), 'line')} around the table in {source}: {lines}. If that is data, fill it in."
    )
    return columns, [Finding("skipped", message)] if notes else []


def _width(row: Row) -> int:
    return len(row) - row.count("")


def _header_place(rows: list[Row], expected: set[str]) -> int:
    """The first row of the table's width, or sooner or later one that holds more of the expected names."""
    usual = Counter(map(_width, rows[len(rows) // 2 :])).most_common(1)[0][0]
    top = rows[:_HEADER_WITHIN]
    # A frame saved with its index has no name for the first column.
    wide = [place for place, row in enumerate(top) if _width(row) + (not row[0]) >= usual]
    known = [sum(name_key(cell) in expected for cell in set(top[place])) for place in wide]
    if wide and not known[0] and max(known) and _width(top[wide[0]]) <= max(2, usual // 2 + 1):
        return wide[known.index(max(known))]
    return wide[0] if wide else 0


def _pop_footer(body: list[Row], header: Row, grid: list[Row]) -> list[Row]:
    """Remove a closing row of totals, and one-cell notes that an empty row sets apart from the table."""
    if _width(header) < 2:
        return []
    gaps = [index for index, row in enumerate(grid[-6:]) if not any(row)]
    tail = [row for row in grid[-6:][gaps[0] :] if any(row)] if gaps else []
    footer = []
    while len(body) > 1 and _width(body[-1]) == 1 and any(body[-1] is row for row in tail):
        footer.append(body.pop())
    if len(body) > 1 and _TOTAL.fullmatch(body[-1][0]) and not any(_TOTAL.fullmatch(row[0]) for row in body[:-1]):
        footer.append(body.pop())
    return footer
