"""Finding copies and near copies: examples whose photo, text or cells have alike fingerprints."""

from dataclasses import dataclass

import numpy as np

from handful.checks import fingerprints
from handful.checks.crops import cropped_pairs
from handful.checks.fingerprints import SIZE
from handful.checks.neighbours import neighbourhoods
from handful.checks.survey import surveyed
from handful.data.dataset import Dataset
from handful.validation.folds import components, joined
from handful.views import Array, unit_rows

_ALIKE = 0.9
_EQUAL, _TOLERANCES = 1e-6, (0.005, 0.08)
"""How far the numbers of alike table rows may differ, in standard deviations."""


@dataclass
class Copies:
    """The fingerprints of the training rows, for each kind of input by which a repeat means something."""

    prints: dict[str, Array]
    boilerplate: Array
    spreads: dict[str, float]
    tolerance: float = _EQUAL

    @classmethod
    def among(cls, data: Dataset) -> tuple["Copies", Array]:
        """Also, for each row, a number that it shares with its copies."""
        copies = cls({}, np.zeros(0, np.int32), {})
        found: dict[str, Array] = {}
        if data.schema.inputs("text"):
            copies.boilerplate = fingerprints.boilerplate(_texts(data))
        for kind in dict.fromkeys(field.kind for field in data.schema.inputs("image", "text")):
            families = _families(prints := copies._fingerprints(kind, data))
            families = _with_crops(families, [data]) if kind == "image" else families
            # Beside other inputs, a stock question or a blank note is no sign of a copy.
            if len(data.inputs) == len(data.schema.inputs(kind)) or np.bincount(families).max() <= max(
                3, len(data) / 10
            ):
                found[kind], copies.prints[kind] = families, prints[:, 0].copy()
        if not found and data.schema.inputs("number", "date", "category"):
            found = copies._among_cells(data)
        return copies, joined(len(data), found.values())

    def _among_cells(self, data: Dataset) -> dict[str, Array]:
        """Nothing, if there are so few possible rows that equal ones are a coincidence."""
        numbers, dates = data.schema.inputs("number"), data.schema.inputs("date")
        dated = len(data.schema.inputs("number", "category")) < 5  # a copy often differs in nothing but a time stamp
        for name in (field.name for field in numbers + dates * dated):
            filled = data.inputs[name][~np.isnan(data.inputs[name])]
            self.spreads[name] = float(filled.std()) or 1.0 if len(filled) else 1.0

        def families(tolerance: float, shuffled: bool = False) -> Array:
            return _families(self._of_cells(data, tolerance, shuffled))

        # Copies stand in tight clumps with empty space around them; honest neighbours thin out gradually.
        close = families(self.tolerance)
        for tolerance in _TOLERANCES if len(self.spreads) >= 3 else ():
            loose = families(tolerance)
            gained = _pairs(loose) - _pairs(close)
            if gained >= 3 and loose.max() >= 15 and _pairs(families(2 * tolerance)) - _pairs(loose) < 0.2 * gained:
                close, self.tolerance = loose, tolerance
        # Where rows can agree by chance, only a table that is nearly all copies shows that it is more than that.
        if (by_chance := _pairs(families(self.tolerance, shuffled=True))) > len(data) / 400:
            copied = np.mean(np.bincount(close)[close] > 1)
            if copied < 0.9 or _pairs(close) < 2 * by_chance + 5 or close.max() < 15:
                return {}
        self.prints["cells"] = self._fingerprints("cells", data)[:, 0]
        return {"cells": close}

    def match(self, data: Dataset, training: Dataset | None = None) -> tuple[Array, Array]:
        """Which rows of other data are copies of a training row, and their families among themselves.

        Crops of training photos are found only if `training` is at hand.
        """
        seen, found = np.zeros(len(data), bool), []
        for kind, known in self.prints.items():
            prints = self._fingerprints(kind, data)
            owners = np.append(np.arange(len(known)), len(known) + np.repeat(np.arange(len(data)), prints.shape[1]))
            families = _link(np.vstack([known, prints.reshape(-1, SIZE)]), owners)
            families = _with_crops(families, [training, data]) if training and kind == "image" else families
            old, new = np.split(families, [len(known)])
            seen |= np.isin(new, old)
            found.append(new)
        return seen, joined(len(data), found)

    def _fingerprints(self, kind: str, data: Dataset) -> Array:
        if kind == "image":
            return fingerprints.of_photos(surveyed(data, data.schema.inputs("image")[0].name))
        if kind == "text":
            return fingerprints.of_texts(_texts(data), self.boilerplate)
        return self._of_cells(data, self.tolerance)

    def _of_cells(self, data: Dataset, tolerance: float, shuffled: bool = False) -> Array:
        rng = np.random.default_rng(0)
        columns = {name: rng.permutation(values) if shuffled else values for name, values in data.inputs.items()}
        numbers = [columns[name] / spread for name, spread in self.spreads.items()]
        return fingerprints.of_cells(
            numbers, [columns[field.name] for field in data.schema.inputs("category")], tolerance
        )


def _texts(data: Dataset) -> list[str]:
    return [
        " ".join(parts)
        for parts in zip(*(data.inputs[field.name] for field in data.schema.inputs("text")), strict=True)
    ]


def _pairs(families: Array) -> int:
    sizes = np.bincount(families)
    return int(sizes @ (sizes - 1) // 2)


def _families(prints: Array) -> Array:
    return _link(prints.reshape(-1, SIZE), np.repeat(np.arange(len(prints)), prints.shape[1]))


def _link(prints: Array, owners: Array) -> Array:
    """A family number for each owner of prints. An empty print, as of a blank picture, resembles nothing."""
    filled = prints.any(axis=1)
    prints, size, owners = prints[filled], owners[-1] + 1, owners[filled]
    _, first, inverse = np.unique(prints.view(f"V{SIZE}").ravel(), return_index=True, return_inverse=True)
    edges = [np.array([owners, owners[first][inverse]])]
    vectors = unit_rows(prints[first].astype(np.float32))
    for leaf in neighbourhoods(vectors):
        block = vectors[leaf]
        edges.append(owners[first][leaf][np.array(np.nonzero(block @ block.T >= _ALIKE))])
    return components(size, *np.hstack(edges))


def _with_crops(families: Array, parts: list[Dataset]) -> Array:
    """Join the families of the rows of `parts`, end to end, whose photos are crops of each other."""
    surveys = [surveyed(part, part.schema.inputs("image")[0].name) for part in parts]
    pairs = cropped_pairs({name: np.concatenate([own[name] for own in surveys]) for name in surveys[0]}, families)
    return components(families.max() + 1, *families[pairs])[families]
