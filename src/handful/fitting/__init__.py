"""From data to a model: read, encode, learn, validate."""

from handful.fitting.steps import check, fit

__all__ = ["check", "fit"]
