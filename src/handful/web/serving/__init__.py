"""A stored model behind HTTP."""

from handful.web.serving.app import make_app

__all__ = ["make_app"]
