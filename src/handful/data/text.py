"""Files as bytes and as text."""

from pathlib import Path

from handful import limits
from handful.errors import HandfulError

TEXT_SUFFIXES = (".txt", ".md", ".rst", ".text")


def check_file(path: Path, most: int = limits.FILE_BYTES) -> None:
    if not path.is_file():
        raise HandfulError(f"{path} is not a file" if path.exists() else f"{path} is missing")
    if path.stat().st_size > most:
        raise HandfulError(f"{path} is larger than the limit of {most:,} bytes; split it")


def read_text(path: Path, most: int = limits.FILE_BYTES) -> str:
    """Unicode with or without a byte-order mark, or Windows-1252."""
    from bs4.dammit import UnicodeDammit

    check_file(path, most)
    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    if "\0" in text:
        raise HandfulError(f"{path} is not text; save it as UTF-8")
    return text
