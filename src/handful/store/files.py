"""Single output files."""

import os
import secrets
from collections.abc import Iterable
from pathlib import Path

from handful.errors import HandfulError

PARTIAL = ".handful-partial"


def partial_name(path: Path) -> Path:
    return path.with_name(f".{secrets.token_hex(6)}{PARTIAL}")


def write_file(path: Path, content: bytes) -> None:
    """A reader, or a crash, sees the old file or the new one."""
    partial = partial_name(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("xb") as file:
            if path.exists():
                partial.chmod(path.stat().st_mode)  # a private file stays private
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise cannot_write(path, error) from error
    finally:
        if partial.exists():
            partial.unlink()


def cannot_write(path: Path, error: OSError) -> HandfulError:
    return HandfulError(f"cannot write {path}: {error.strerror or error}; fix that or choose another place")


def protect_inputs(output: Path, inputs: Iterable[Path]) -> None:
    """Refuse an output that is one of the inputs, under any name."""
    if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
        raise HandfulError(f"{output} is an input and would be overwritten; give -o another name")
