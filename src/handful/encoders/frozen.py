"""What the encoders built on a frozen network share."""

from collections.abc import Sequence
from functools import cached_property

from handful.data.schema import Field
from handful.encoders.base import VectorEncoder
from handful.encoders.network import Network
from handful.encoders.pretrained import prepared
from handful.options import Options
from handful.store.archive import File


class FrozenEncoder(VectorEncoder):
    graph: File
    weights: File
    source: str

    def __init__(self, name: str, fields: Sequence[Field], options: Options) -> None:
        super().__init__(name, fields, options)
        vars(self).update(prepared(name))
        self.name = self.source if "/" in name else name  # a folder's path is no business of a shared model

    @property
    def identity(self) -> str:
        return self._identity

    @cached_property
    def _identity(self) -> str:
        return repr([self.graph.digest, self.weights.digest, list(self.shares), *self._preparation()])

    def _preparation(self) -> list[object]:
        """All that decides how an item becomes the network's input."""
        raise NotImplementedError

    @cached_property
    def _network(self) -> Network:
        return Network(self.graph, self.weights, list(self.shares))

    def warm_up(self) -> None:
        self._network.compile()

    def cool_down(self) -> None:
        vars(self).pop("_network", None)
