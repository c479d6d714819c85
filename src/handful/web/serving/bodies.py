"""From a request's body to rows."""

import json
import re
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from starlette.datastructures import FormData, UploadFile

from handful import limits
from handful.data.schema import Field
from handful.data.sources import read_table
from handful.data.table import name_key, strings
from handful.data.text import read_text
from handful.errors import HandfulError, listing, shorten
from handful.store.tables import records
from handful.web.serving.jobs import MOST_ROWS, TYPED_KINDS, Sent, Upload

_SHAPE = 'send {"rows": [{"column": value}]}'
_TABLES = (".csv", ".tsv")


def json_rows(body: bytes) -> Sent:
    try:
        content = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise HandfulError(f"the body is not JSON ({shorten(str(error))}); {_SHAPE}") from error
    rows = content.get("rows") if isinstance(content, dict) else None
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise HandfulError(f"the body holds no list of objects under rows; {_SHAPE}")
    return Sent(rows)


def form_rows(form: FormData, fields: Sequence[Field], folder: Path) -> Sent:
    """A part is a cell of the column that it is named after; a column given once holds for every row.

    A file under another name goes to the first column that takes files, unless it is a table of rows.
    """
    by_key = {name_key(field.name): field for field in fields}
    takers = [field for field in fields if field.kind not in TYPED_KINDS] or [f for f in fields if f.kind == "text"]
    typed = all(field.kind in TYPED_KINDS for field in fields)
    columns: dict[str, list[Any]] = {}
    for place, (name, part) in enumerate(form.multi_items()):
        if isinstance(part, str):
            columns.setdefault(name, []).append(part)
            continue
        upload = _stored(part, folder / str(place))
        field = by_key.get(name_key(name)) or next(iter(takers), None)
        try:
            if typed and upload.path.suffix in _TABLES:
                if len(form.multi_items()) > 1:
                    raise HandfulError(f"{upload.name} is a table; send it alone")
                return _table_rows(upload, fields)
            if field is None:
                raise HandfulError(f"{upload.name} is no table; upload {' or '.join(_TABLES)}, or {_SHAPE}")
            if field.kind == "text":
                upload = replace(upload, text=read_text(upload.path, 4 * limits.TEXT_CHARACTERS))
        except HandfulError as error:
            raise HandfulError(upload.unmasked(str(error))) from error
        columns.setdefault(field.name, []).append(upload)
    rows = max(map(len, columns.values()), default=0)
    if uneven := [name for name, cells in columns.items() if len(cells) not in (1, rows)]:
        raise HandfulError(f"the form has {rows} rows, but fewer of {listing(uneven)}; give each once, or once a row")
    return Sent(list(records({name: cells * (rows // len(cells)) for name, cells in columns.items()})))


def _stored(part: UploadFile, path: Path) -> Upload:
    """Of the sender's name only a plain ending is kept, since some formats are told by it."""
    ending = re.search(r"\.[a-z0-9]{1,8}\Z", (part.filename or "").lower())
    path = path.with_suffix(ending[0] if ending else "")
    with path.open("xb") as file:
        shutil.copyfileobj(part.file, file)
    return Upload(part.filename or "", path)


def _table_rows(upload: Upload, fields: Sequence[Field]) -> Sent:
    table = read_table(upload.path, [field.name for field in fields])
    if len(table) > MOST_ROWS:
        raise HandfulError(f"{upload.name} has {len(table):,} rows; send up to {MOST_ROWS:,} at a time")
    return Sent(list(records({name: strings(column) for name, column in table.columns.items()})), table.decimal)
