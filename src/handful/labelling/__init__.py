"""Choosing what to label next, and keeping the answers."""

from handful.labelling.suggesting import Suggestion, suggest

__all__ = ["Suggestion", "suggest"]
