"""The model folder, and the report beside it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from handful.errors import HandfulError
from handful.report.page import check_replaceable
from handful.store.archive import DamagedError, State, is_archive_file, read_archive, read_manifest, write_archive

FORMAT = 1
_MANIFEST = "model.json"
_MARK = "handful_format"


def report_path(folder: Path) -> Path:
    folder = folder if folder.name not in ("", "..") else folder.resolve()
    return folder.with_name(f"{folder.name}.html")


def check_destination(folder: Path) -> None:
    """A model replaces only a model, and a report only a report."""
    if folder.exists() and not (folder.is_dir() and (_is_model(folder) or all(map(is_archive_file, folder.iterdir())))):
        raise HandfulError(f"{folder} exists and is not a handful model; give -o another name")
    check_replaceable(report_path(folder))


def _is_model(folder: Path) -> bool:
    try:
        return _MARK in read_manifest(folder / _MANIFEST)
    except DamagedError:
        return any(path.name.startswith("arrays-") and is_archive_file(path) for path in folder.iterdir())


def write_model(folder: Path, state: State) -> None:
    write_archive(folder / _MANIFEST, {_MARK: FORMAT} | state)


@contextmanager
def reading_model(folder: Path) -> Iterator[State]:
    """Yields the stored state. Whatever then fails to fit together is reported as damage."""
    if not (folder / _MANIFEST).exists():
        raise HandfulError(f"{folder} is not a model: it has no {_MANIFEST}; give the folder that `handful fit` wrote")
    try:
        if (found := read_manifest(folder / _MANIFEST)[_MARK]) > FORMAT:
            raise HandfulError(f"{folder} has format {found}, but this handful reads up to {FORMAT}; upgrade handful")
        yield read_archive(folder / _MANIFEST)
    except (DamagedError, LookupError, TypeError, AttributeError, OSError) as error:
        reason = error if isinstance(error, DamagedError | OSError) else f"{_MANIFEST} is incomplete ({error!r})"
        raise HandfulError(f"the model {folder} is damaged: {reason}; copy it again, or fit it again") from error
