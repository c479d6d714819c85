"""Parquet."""

from collections.abc import Collection
from pathlib import Path

import polars as pl

from handful.data.memory import columns_of_frame
from handful.data.table import Table, check_size
from handful.data.text import check_unpacked
from handful.errors import HandfulError


def read(path: Path, _expected: Collection[str]) -> Table:
    try:
        scan = pl.scan_parquet(path.resolve(), glob=False)
        check_size(str(path), scan.select(pl.len()).collect().item(), len(scan.collect_schema()))
        lengths = pl.col(pl.String).str.len_bytes().cast(pl.Int64).sum()
        check_unpacked(path, scan.select(lengths).collect(engine="streaming").to_numpy().sum())
        frame = scan.collect()
    except pl.exceptions.PolarsError as error:
        raise HandfulError(f"{path} is not a readable Parquet file; write it again") from error
    return Table(str(path), columns_of_frame(str(path), frame), path.parent, decimal=".")
