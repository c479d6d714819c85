"""Text through a frozen network."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from handful.data.dataset import Dataset, Features
from handful.data.schema import Field
from handful.data.table import objects
from handful.encoders.extraction import with_features
from handful.encoders.frozen import FrozenEncoder
from handful.errors import count
from handful.findings import Finding
from handful.options import Options
from handful.store.archive import File
from handful.views import View, unit_rows

_BATCH_TOKENS = 768
_UNKNOWN_TOKENS = ("[UNK]", "<unk>")


class TextNetwork(FrozenEncoder):
    """A long text is read in windows, whose views are averaged by length."""

    kinds = ("text",)
    curvature = 1.0
    batch = 128
    tokenizer: File
    prefix: str
    window: int

    def __init__(self, name: str, fields: Sequence[Field], options: Options) -> None:
        super().__init__(name, fields, options)
        self.max_tokens = options.max_tokens

    def _preparation(self) -> list[object]:
        return [self.tokenizer.digest, self.prefix, self.window, self.max_tokens]

    @cached_property
    def _tokenizer(self) -> Any:
        from tokenizers import Tokenizer

        return Tokenizer.from_buffer(self.tokenizer.content)

    @property
    def frame(self) -> tuple[list[int], list[int]]:
        """The tokens that go before and after each window. Not cached, since a public attribute would be stored."""
        marked = self._tokenizer.encode("a")
        words = np.flatnonzero(np.array(marked.special_tokens_mask) == 0)
        prefix = self._tokenizer.encode(self.prefix.strip(), add_special_tokens=False).ids
        return marked.ids[: words[0]] + prefix, marked.ids[words[-1] + 1 :]

    def warm_up(self) -> None:
        _ = self.frame
        super().warm_up()

    def extract(self, items: Sequence[str]) -> list[Features]:
        before, after = self.frame
        room = self.window - len(before) - len(after)
        unknown = {self._tokenizer.token_to_id(token) for token in _UNKNOWN_TOKENS}
        windows, counts = [], []
        for place, text in enumerate(items):
            ids = self._tokenizer.encode(text.removeprefix(self.prefix), add_special_tokens=False).ids
            counts.append(np.array([len(ids), sum(map(unknown.__contains__, ids))], np.int32))
            ids = ids[: self.max_tokens]
            starts = range(0, max(1, len(ids)), room)
            windows += [(place, before + ids[start : start + room] + after or [0]) for start in starts]

        totals = np.bincount([place for place, _ in windows], [len(ids) for _, ids in windows])
        sums: list[Features] = [{} for _ in items]
        for batch in _batches(windows):
            mask = np.arange(len(batch[0][1])) < np.array([[len(ids)] for _, ids in batch])
            tokens = np.zeros(mask.shape, np.int64)
            tokens[mask] = [token for _, ids in batch for token in ids]
            for name, values in self._network(tokens=tokens, mask=mask.astype(np.int64)).items():
                for (place, ids), vector in zip(batch, values, strict=True):
                    sums[place][name] = sums[place].get(name, 0) + vector * np.float32(len(ids) / totals[place])
        halves = ({name: vector.astype(np.float16) for name, vector in views.items()} for views in sums)
        return [views | {"tokens": tokens} for views, tokens in zip(halves, counts, strict=True)]

    def with_class_names(self, views: list[View], names: Sequence[str]) -> list[View]:
        texts, blank = objects(names), objects([""] * len(names))
        named = Dataset("the class names", None, {self.column: texts}, np.arange(len(names)), texts, blank)  # type: ignore[arg-type]
        features = self.features(with_features(named, [(self.column, self)]))

        def located(view: View) -> View:
            vectors = features[view.name].astype(np.float32)
            return replace(view, class_names=unit_rows(vectors - vectors.mean(axis=0)))

        return [located(view) if view.name.endswith(".mean") else view for view in views]

    def findings(self, data: Dataset) -> list[Finding]:
        tokens, unknown = self.features(data)["tokens"].T
        found = []
        if len(cut := np.flatnonzero(tokens > self.max_tokens)):
            what = f"Cut {count(len(cut), 'text')} in {self.column} after {self.max_tokens:,} tokens"
            found.append(data.finding("skipped", cut, what, "Fit with a higher --max-tokens to read more."))
        if (share := unknown.sum() / max(1, tokens.sum())) > 0.05:
            what = f"{share:.0%} of the tokens in {self.column} are unknown to {self.name}"
            remedy = "For text that is not English, fit with --encoder multilingual-minilm."
            found.append(data.finding("skipped", np.flatnonzero(unknown), what, remedy))
        return found


def _batches(windows: list[tuple[int, list[int]]]) -> Iterator[list[tuple[int, list[int]]]]:
    """Longest first, each within a budget of tokens that stays in the processor's cache."""
    windows = sorted(windows, key=lambda window: -len(window[1]))
    start = 0
    while start < len(windows):
        size = max(1, _BATCH_TOKENS // len(windows[start][1]))
        yield windows[start : start + size]
        start += size
