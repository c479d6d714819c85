"""Heads learn from views."""

from handful.heads.base import Head
from handful.registry import Registry

HEADS: Registry[type[Head]] = Registry(
    "head",
    {
        "kernel": "handful.heads.ridge:KernelRidge",
        "ridge": "handful.heads.ridge:LinearRidge",
        "svm": "handful.heads.svm:SupportVectors",
    },
)
DEFAULT_HEAD = "kernel"
