"""Reading label cells: as a number, a class, or several."""

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np

from handful import limits
from handful.data.dataset import Dataset
from handful.data.kinds import is_number
from handful.data.numbers import decimal_mark, is_blank, parse_numbers
from handful.data.text import straighten
from handful.errors import HandfulError
from handful.views import Array

_MOST_WHOLE_NUMBER_CLASSES = 20


def label_numbers(data: Dataset) -> Array:
    labels = data.required_labels
    return parse_numbers(
        labels, decimal_mark(f"{data.source}, column {data.label_name}", labels.tolist(), data.decimal)
    )


def is_quantity(data: Dataset) -> bool:
    """Fractions, or many whole numbers that do not look like codes."""
    counts = Counter(cell for cell in data.required_labels if not is_blank(cell))
    if data.label_name.lower() == "labels" and data.decimal == "." and any("," in cell for cell in counts):
        return False
    numeric = {cell: times for cell, times in counts.items() if is_number(cell)}
    bounds = sum(times for cell, times in counts.items() if cell[0] in "<>≤≥" and is_number(cell[1:].strip()))
    if not numeric or sum(numeric.values()) + bounds < 0.8 * counts.total():
        return False
    numbers = label_numbers(data)
    values, repeats = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    if np.any(values % 1):
        return True
    if len(values) <= _MOST_WHOLE_NUMBER_CLASSES:
        return bool(len(values) > max(4, 0.7 * repeats.sum()))  # as classes, few could be learned
    padded = any(re.match(r"0\d", cell) for cell in numeric)
    enumerated = values[0] in (0, 1) and values[-1] - values[0] < len(values)
    even = repeats.max() <= 2 * repeats.min()
    one_width = len({len(cell) for cell in numeric}) == 1 and values[-1] - values[0] > 3 * len(values)
    return not (repeats.min() >= 3 and (padded or enumerated or even or one_width))


def _separators(data: Dataset) -> str:
    return "[|;]" if data.label_name.lower() == "labels" else "[|]"


def holds_several(data: Dataset) -> bool:
    return any(len(names) > 1 for names in split_labels(data))


def split_labels(data: Dataset) -> list[list[str]]:
    separator = re.compile(_separators(data))
    return [[name for part in separator.split(cell) if (name := part.strip())] for cell in data.required_labels]


def class_key(name: str) -> str:
    """`Cat` and `cat.` are one class, as are `1.0` and `1`. `Aa` and `aa` are not, nor are `007` and `7`."""
    if re.fullmatch(r"-?\d+\.0+", name):
        return name.partition(".")[0]
    plain = re.sub(r"(?<=[^\W\d]{2})\.$", "", straighten(name))
    return plain.casefold() if len(plain) > 2 or plain.casefold() in ("no", "ok") else name


def class_names(data: Dataset, names: Iterable[str]) -> list[str]:
    """Sorted, each in its commonest spelling."""
    spellings: dict[str, str] = {}
    counts = Counter(names)
    for name in sorted(counts, key=lambda name: (-counts[name], name)):
        spellings.setdefault(class_key(name), name)
    where = f"{data.source}: {data.label_name}"
    if len(spellings) < 2:
        raise HandfulError(f"{where} has only one class, {next(iter(counts), '')!r}; add examples of another")
    if len(spellings) > limits.CLASSES:
        raise HandfulError(
            f"{where} has {len(spellings):,} classes, over the limit of {limits.CLASSES:,}; check --label"
        )
    return sorted(
        spellings.values(), key=lambda name: (not name.isdecimal(), len(name) * name.isdecimal(), name.casefold(), name)
    )


def readable(names: list[str]) -> list[str] | None:
    """Class names as plain words for an encoder, or None if they are mere codes."""
    words = [" ".join(re.sub(r"(?<=[a-z])(?=[A-Z])|[_\-/.]", " ", name).split()) for name in names]
    stems = {re.sub(r"\d+|\b\w\b", "", text).strip().lower() for text in words}
    return words if len({stem for stem in stems if len(stem) > 2}) > max(1, len(names) / 2) else None
