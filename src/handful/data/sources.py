"""From whatever the user gave to a Table."""

import os
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

from handful.data import folder, memory
from handful.data.table import Table
from handful.data.text import check_file
from handful.errors import HandfulError
from handful.registry import Registry

Reader = Callable[[Path, Collection[str]], Table]

READERS: Registry[Reader] = Registry(
    "reader",
    {
        **dict.fromkeys([".csv", ".tsv", ".tab"], "handful.data.delimited:read"),
        **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], "handful.data.workbook:read"),
        **dict.fromkeys([".jsonl", ".ndjson", ".json"], "handful.data.json_lines:read"),
        ".parquet": "handful.data.parquet:read",
    },
)


def read_table(data: Any, expected: Collection[str] = (), *, labelled: bool = False) -> Table:
    """`expected` names help to find the header. A lone .txt file is a table if `labelled`, else one example."""
    if isinstance(data, Table):
        return data
    if not isinstance(data, str | os.PathLike):
        return memory.read(data)
    path = Path(data).expanduser()
    suffix = path.suffix.lower()
    try:
        if path.is_dir():
            return folder.read(path)
        if not path.exists():
            raise HandfulError(f"{path} does not exist; check the path")
        if suffix == ".txt" and labelled:
            suffix = ".tsv"  # Excel's name for tab-separated files
        if suffix in folder.ITEM_SUFFIXES:
            return folder.of_files(str(path), [path])
        if suffix not in READERS:
            raise HandfulError(f"cannot tell the format of {path}; give a folder or {', '.join(READERS.names())}")
        check_file(path)
        return READERS[suffix](path, expected)
    except OSError as error:
        raise HandfulError(f"cannot read {error.filename or path}: {error.strerror}; check the path") from error


def read_labelled(data: Any, label: Any, expected: Collection[str]) -> tuple[Table, str | None]:
    """`label` is a column's name, None, or the labels themselves, which then join the table. Returns the name."""
    if label is None or isinstance(label, str | int):
        name = None if label is None else str(label)
        return read_table(data, [*expected, *filter(None, [name])], labelled=True), name
    table = read_table(data, expected, labelled=True)
    labels = memory.column_of(
        label[:, 0] if getattr(label, "shape", ())[1:] == (1,) and not hasattr(label, "columns") else label
    )
    if len(labels) != len(table):
        raise HandfulError(f"there are {len(labels):,} labels for {len(table):,} examples; give one for each")
    # A series cut from the same frame would otherwise stay behind as an input.
    name = getattr(label, "name", None)
    name = name if isinstance(name, str) and name in table.columns else "label"
    return table.with_columns({name: labels}), name


def read_several(paths: Sequence[str]) -> Table:
    """Photos, text files and folders of them, in the order given."""
    tables = [read_table(path) for path in paths]
    if other := next((table for table in tables if not table.listed_files), None):
        raise HandfulError(f"{other.source} is a table; give one table at a time")
    return folder.of_files("the files", [Path(cell) for table in tables for cell in table.columns["path"]])
