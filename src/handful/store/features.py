"""Writing features in the formats of other tools."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from handful.errors import HandfulError, shorten
from handful.store.files import write_file
from handful.views import Array


@dataclass(frozen=True)
class FeatureRows:
    values: Array
    texts: dict[str, list[str]]
    """Columns that go with them: id, and any label, group and split."""
    numbers: list[list[float]] | None
    """Each row's labels as numbers, for a format that takes nothing else."""


def _npz(rows: FeatureRows, _suffix: str) -> bytes:
    np.savez(
        buffer := io.BytesIO(),
        allow_pickle=False,
        X=rows.values,
        **{name: np.array(own) for name, own in rows.texts.items()},
    )
    return buffer.getvalue()


def _parquet(rows: FeatureRows, _suffix: str) -> bytes:
    import polars as pl

    features = {f"x{place}": column for place, column in enumerate(rows.values.T)}
    pl.DataFrame({**rows.texts, **features}).write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


def _matlab(rows: FeatureRows, _suffix: str) -> bytes:
    from scipy.io import savemat

    cells = {name: np.array(own, object) for name, own in rows.texts.items()}
    savemat(buffer := io.BytesIO(), {"X": rows.values} | cells, oned_as="column")
    return buffer.getvalue()


def _libsvm(rows: FeatureRows, _suffix: str) -> bytes:
    from sklearn.datasets import dump_svmlight_file

    # The library writes one number a row, or class indices; ours may be several numbers, or none.
    dump_svmlight_file(rows.values, np.zeros(len(rows.values), int), buffer := io.BytesIO(), zero_based=False)
    labels = (",".join(f"{number:.12g}" for number in own) for own in rows.numbers or [[0]] * len(rows.values))
    return b"".join(
        own.encode() + line[1:] for own, line in zip(labels, buffer.getvalue().splitlines(True), strict=True)
    )


def _file_storage(rows: FeatureRows, suffix: str) -> bytes:
    import cv2

    storage = cv2.FileStorage(suffix, cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
    storage.write("X", np.ascontiguousarray(rows.values))
    for name, own in rows.texts.items():
        if odd := [
            text for text in own if len(text.encode()) > 4000 or (text[:1] in ("'", '"') and text[-1] == text[0])
        ]:
            raise HandfulError(
                f"OpenCV cannot store the {name} {shorten(odd[0])}; shorten or unquote it, or write .npz"
            )
        storage.write(name, own)
    return storage.releaseAndGetString().encode()


_WRITERS: dict[str, Callable[[FeatureRows, str], bytes]] = {
    ".npz": _npz,
    ".parquet": _parquet,
    ".mat": _matlab,
    **dict.fromkeys([".libsvm", ".svm"], _libsvm),
    **dict.fromkeys([".xml", ".yml", ".yaml"], _file_storage),
}


def check_feature_name(path: Path) -> None:
    if path.suffix.lower() not in _WRITERS:
        raise HandfulError(f"cannot tell the format of {path}; end its name in one of {', '.join(_WRITERS)}")


def write_features(path: Path, rows: FeatureRows) -> None:
    check_feature_name(path)
    write_file(path, _WRITERS[path.suffix.lower()](rows, path.suffix.lower()))
