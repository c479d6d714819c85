"""The page of `handful label`."""

from handful.web.labelling.app import make_app
from handful.web.labelling.desk import Desk

__all__ = ["Desk", "make_app"]
