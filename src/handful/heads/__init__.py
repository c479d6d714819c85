"""Heads learn from views."""

from handful.heads.base import Head
from handful.registry import Registry

HEADS: Registry[type[Head]] = Registry(
    "head",
    {
        "kernel": "handful.heads.ridge:KernelRidge",
        "ridge": "handful.heads.ridge:LinearRidge",
        "pls": "handful.heads.pls:PartialLeastSquares",
        "svm": "handful.heads.svm:SupportVectors",
    },
)
