"""Finding copies and near copies. Every kind of example becomes a short fingerprint, and alike ones are joined."""

import hashlib
import re
from dataclasses import dataclass

import numpy as np

from handful.checks.crops import cropped_pairs
from handful.checks.neighbours import neighbourhoods
from handful.checks.survey import SKETCH_SIDE, is_tiny, surveyed
from handful.data.dataset import Dataset, Features
from handful.encoders.ngrams import folded, letter_grams
from handful.validation.folds import components
from handful.views import Array, unit_rows

_SIZE = 256
_ALIKE = 0.9
_ROW_TOLERANCE = 0.005
"""Table rows are alike if their numbers differ by about this many standard deviations."""
_TEXT_START = 4000


def _fixed_noise(key: str, rows: int) -> Array:
    """[rows, _SIZE], uniform on ±1. Stored models hold fingerprints, so this may never change with numpy."""
    return np.frombuffer(hashlib.shake_128(key.encode()).digest(rows * _SIZE * 2), "<i2").reshape(rows, _SIZE) / 32768


@dataclass
class Copies:
    """The fingerprints of the training rows, from which neither text nor picture can be read back."""

    prints: Array
    spreads: list[float]
    """Of each number column of a table."""
    meaningful: bool = True
    """False for a table with so few possible rows that equal ones are a coincidence."""

    @classmethod
    def among(cls, data: Dataset) -> tuple["Copies", Array]:
        """Also, for each row, a number that it shares with its copies."""
        numbers = (data.inputs[field.name] for field in data.schema.inputs("number", "date"))
        copies = cls(
            np.zeros(0), [float(np.std(own)) if len(own := each[~np.isnan(each)]) else 0.0 for each in numbers]
        )
        prints = copies._fingerprints(data)
        copies.prints, families = prints[:, 0].copy(), _with_crops(_families(prints), [data])
        if not data.schema.inputs("image", "text"):
            by_chance = _rows_with_a_copy(_families(copies._fingerprints(data, shuffled=True)))
            copies.meaningful = by_chance <= max(0.005 * len(data), 0.3 * _rows_with_a_copy(families))
        return copies, families if copies.meaningful else np.arange(len(data))

    def match(self, data: Dataset, training: Dataset | None = None) -> tuple[Array, Array]:
        """Which rows of other data are copies of a training row, and their families among themselves.

        Crops of training photos are found only if `training` is at hand.
        """
        if not self.meaningful:
            return np.zeros(len(data), bool), np.arange(len(data))
        prints, known = self._fingerprints(data), len(self.prints)
        owners = np.concatenate([np.arange(known), known + np.repeat(np.arange(len(data)), prints.shape[1])])
        families = _link(np.vstack([self.prints, prints.reshape(-1, _SIZE)]), owners)
        old, new = np.split(_with_crops(families, [training, data]) if training else families, [known])
        return np.isin(new, old), new

    def _fingerprints(self, data: Dataset, shuffled: bool = False) -> Array:
        """[row, variant, _SIZE] of int8. An example is known by its photo, else by its text, else by its cells."""
        if images := data.schema.inputs("image"):
            vectors = _of_photos(surveyed(data, images[0].name))
        elif texts := data.schema.inputs("text"):
            vectors = _of_texts([" ".join(parts) for parts in zip(*(data.inputs[f.name] for f in texts), strict=True)])
        else:
            vectors = self._of_cells(data, shuffled)
        return np.rint(vectors * (127 / np.maximum(np.abs(vectors).max(axis=-1, keepdims=True), 1e-9))).astype(np.int8)

    def _of_cells(self, data: Dataset, shuffled: bool) -> Array:
        """Random Fourier features, so narrow that only all but equal rows resemble each other."""
        rng = np.random.default_rng(0)
        columns = {name: rng.permutation(values) if shuffled else values for name, values in data.inputs.items()}
        phases = np.tile(np.pi * _fixed_noise("phases", 1), (len(data), 1))
        if numbers := [columns[field.name] for field in data.schema.inputs("number", "date")]:
            scaled = np.nan_to_num(np.column_stack(numbers) / [spread or 1 for spread in self.spreads], nan=-1234.5)
            phases += scaled @ _fixed_noise("numbers", len(numbers)) * (0.8 / _ROW_TOLERANCE / len(numbers) ** 0.5)
        if categories := [columns[field.name] for field in data.schema.inputs("category")]:
            keys, inverse = np.unique(
                ["\0".join(cells) + "." for cells in zip(*categories, strict=True)], return_inverse=True
            )
            phases += np.pi * np.vstack([_fixed_noise(key, 1) for key in keys])[inverse]
        return np.cos((phases % (2 * np.pi)).astype(np.float32))[:, None]


def _of_photos(photos: Features) -> Array:
    """In all eight turns and mirrorings, since augmented sets are full of those."""
    projection = _fixed_noise("sketches", SKETCH_SIDE**2).astype(np.float32)
    details = photos["sketch"].astype(np.float32)
    details = np.sign(details) * np.sqrt(np.abs(details))  # or one strong outline would decide
    turned = (np.rot90(side, turns, (1, 2)) for side in (details, details[:, :, ::-1]) for turns in range(4))
    vectors = unit_rows(np.stack([own.reshape(len(own), -1) @ projection for own in turned], axis=1))
    # Tiny pictures resemble each other by chance. Noise of their own leaves only the closest copies alike.
    for row in np.flatnonzero(is_tiny(photos) & vectors.any(axis=(1, 2))):
        vectors[row] += 0.29 * unit_rows(_fixed_noise(photos["sketch"][row].tobytes().hex(), 1))
    return vectors


def _of_texts(texts: list[str]) -> Array:
    """A count sketch of the letter 4-grams, without case or punctuation."""
    plain = [" ".join(re.findall(r"\w+", text[:_TEXT_START])) or text for text in texts]
    vectors = []
    for start in range(0, len(plain), 2000):
        grams = letter_grams([text.ljust(2) for text in plain[start : start + 2000]], sizes=(4,))
        vectors.append(folded(grams.sign(), _SIZE))
    return np.concatenate(vectors).reshape(len(texts), 1, _SIZE)


def _rows_with_a_copy(families: Array) -> int:
    return int((np.bincount(families)[families] > 1).sum())


def _families(prints: Array) -> Array:
    return _link(prints.reshape(-1, _SIZE), np.repeat(np.arange(len(prints)), prints.shape[1]))


def _link(prints: Array, owners: Array) -> Array:
    """A family number for each owner of prints. An empty print, as of a blank picture, resembles nothing."""
    filled = prints.any(axis=1)
    prints, size, owners = prints[filled], owners[-1] + 1, owners[filled]
    _, first, inverse = np.unique(prints.view(f"V{_SIZE}").ravel(), return_index=True, return_inverse=True)
    edges = [np.array([owners, owners[first][inverse]])]
    vectors = unit_rows(prints[first].astype(np.float32))
    for leaf in neighbourhoods(vectors):
        block = vectors[leaf]
        edges.append(owners[first][leaf][np.array(np.nonzero(block @ block.T >= _ALIKE))])
    return components(size, *np.hstack(edges))


def _with_crops(families: Array, parts: list[Dataset]) -> Array:
    """Join the families of the rows of `parts`, end to end, whose photos are crops of each other."""
    if not (images := parts[0].schema.inputs("image")):
        return families
    surveys = [surveyed(part, images[0].name) for part in parts]
    pairs = cropped_pairs({name: np.concatenate([own[name] for own in surveys]) for name in surveys[0]}, families)
    return components(families.max() + 1, *families[pairs])[families]
