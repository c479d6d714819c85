"""A model as files that run without handful."""

from handful.exporting.job import Export, export

__all__ = ["Export", "export"]
