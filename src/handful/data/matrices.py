"""A table from a file of named arrays, as MATLAB, NumPy and OpenCV write them."""

import re
from collections import Counter
from pathlib import Path

import numpy as np

from handful.data.memory import column_of, label_column
from handful.data.table import Table, check_size, objects
from handful.errors import HandfulError, listing
from handful.findings import Finding
from handful.views import Array

_LABEL = re.compile(r"y|labels?(mat)?|gnd|gt|targets?|responses?|class|truth", re.IGNORECASE)
_PART = re.compile(r"(train|test|val)_?(.+)|(.+?)_?(train|test|val)", re.IGNORECASE)


def table_of(path: Path, arrays: dict[str, Array]) -> Table:
    """The largest matrix holds the features, a row an example. Other arrays of as many rows become columns too."""
    arrays = _with_parts_joined({name: array for name, array in arrays.items() if array.size > 1})
    label = next((name for name in arrays if _LABEL.fullmatch(name)), None)
    features = [array for name, array in arrays.items() if name != label and array.dtype.kind in "fiub"]
    if not features:
        raise HandfulError(f"{path} holds no matrix of numbers; save the features as X and the labels as y")
    largest = max(features, key=np.size)
    lengths = [length for length in largest.shape[:2] if label is None or length in arrays[label].shape]
    if not lengths:
        raise HandfulError(f"{path}: {label} does not have an entry for each row of the features; save them together")

    columns: dict[str, Array] = {}
    blocks, others = [], []
    for name, array in arrays.items():
        array = array.T if array.ndim == 2 and len(array) != lengths[0] else array
        if len(array) != lengths[0]:
            others.append(name)
        elif name == label:
            columns["label"] = label_column((array > 0) * 1 if array[0].size > 1 and array.min() == -1 else array)
        elif array[0].size == 1:
            columns[name] = column_of(array.ravel())
        elif array.ndim > 2 and array.dtype == np.uint8:
            columns[name] = objects(list(array))
        else:
            blocks.append(array.reshape(len(array), -1))
    check_size(str(path), lengths[0], sum(block.shape[1] for block in blocks))
    numbered = {
        f"x{place}": column_of(column) for place, column in enumerate(column for block in blocks for column in block.T)
    }
    message = f"Left out {listing(others)} in {path}, for not having {lengths[0]:,} rows. To read one, save it alone."
    findings = [Finding("skipped", message)] if others else []
    return Table(str(path), numbered | columns, path.parent, decimal=".", findings=findings)


def _with_parts_joined(arrays: dict[str, Array]) -> dict[str, Array]:
    """`x_train` and `x_test` become one `x`, with a split."""
    parts = {name: match for name in arrays if (match := _PART.fullmatch(name))}
    stems = {name: ((match[2] or match[3]).lower(), (match[1] or match[4]).lower()) for name, match in parts.items()}
    splits = sorted({split for _, split in stems.values()}, reverse=True)
    whole = [stem for stem, times in Counter(stem for stem, _ in stems.values()).items() if times == len(splits)]
    if not whole:
        return arrays
    named = {stem: arrays[name] for name, stem in stems.items()}
    pieces = {stem: [named[stem, split].squeeze() for split in splits] for stem in whole}
    joined = {stem: np.concatenate(own) for stem, own in pieces.items()}
    rest = {name: array for name, array in arrays.items() if name not in stems or stems[name][0] not in whole}
    return rest | joined | {"split": np.repeat(splits, [len(piece) for piece in pieces[whole[0]]])}
