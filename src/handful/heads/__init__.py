"""Heads learn from views."""

from handful.heads.base import Head, Predictor
from handful.heads.each_class import Ensemble, ForEachClass
from handful.registry import Registry
from handful.store.archive import State

HEADS: Registry[type[Head]] = Registry(
    "head",
    {
        "kernel": "handful.heads.ridge:KernelRidge",
        "ridge": "handful.heads.ridge:LinearRidge",
        "pls": "handful.heads.pls:PartialLeastSquares",
        "cnn": "handful.heads.network:Convolutions",
        "svm": "handful.heads.svm:SupportVectors",
    },
)


def store_predictor(head: str, predictor: Predictor) -> State:
    return {"kind": head, "for_each_class": isinstance(predictor, Ensemble), "state": predictor.state()}


def restore_predictor(stored: State) -> Predictor:
    head = HEADS[stored["kind"]]()
    return (ForEachClass(head) if stored["for_each_class"] else head).restore(stored["state"])
