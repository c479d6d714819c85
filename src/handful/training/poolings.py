"""Ways to turn a layer's tokens or patches into one vector. They are exported with the network."""

from collections.abc import Callable

import torch
from torch import Tensor

_EXTREMES = 8


def _tails(patches: Tensor) -> Tensor:
    """The mean of each channel's highest and lowest few patches: a small lesion survives this, unlike a mean."""
    ends = [patches.topk(_EXTREMES, dim=1, largest=largest).values.mean(1) for largest in (True, False)]
    return torch.cat(ends, dim=1)


def _spread(patches: Tensor) -> Tensor:
    """Texture."""
    return (patches - patches.mean(1, keepdim=True)).square().mean(1).sqrt()


def pool_patches(pooling: str, tokens: Tensor, class_tokens: int) -> Tensor:
    poolings: dict[str, Callable[[Tensor], Tensor]] = {
        "class": lambda _patches: tokens[:, 0],
        "mean": lambda patches: patches.mean(1),
        "max": lambda patches: patches.amax(1),
        "tails": _tails,
        "spread": _spread,
    }
    return poolings[pooling](tokens[:, class_tokens:])


def pool_words(pooling: str, tokens: Tensor, mask: Tensor, first_word: int) -> Tensor:
    if pooling == "max":
        return tokens.masked_fill(mask[..., None] == 0, -1e4).amax(1)
    weights = mask.float()
    if pooling == "opening":  # the first words say what kind of sentence it is, whatever its topic
        place = torch.arange(mask.shape[1]) - first_word
        weights = weights * torch.exp(-place.clamp(0, 40) / 2) * (place >= 0)
    return (weights[:, None] @ tokens)[:, 0] / weights.sum(1, keepdim=True).clamp(min=1e-6)


def pool_frames(pooling: str, tokens: Tensor, mask: Tensor) -> Tensor:
    """`mask` is 1 for a sound's own frames, and 0 for the padding."""
    if pooling in ("mean", "max"):
        return pool_words(pooling, tokens, mask, 0)
    weights = (mask / mask.sum(1, keepdim=True))[:, None]
    centred = tokens - weights @ tokens
    if pooling == "spread":
        return (weights @ centred.square())[:, 0].sqrt()
    # Early against late, and the ends against the middle.
    angles = torch.pi * (torch.arange(mask.shape[1]) + 0.5) / mask.sum(1, keepdim=True)
    return ((weights * torch.stack([angles, 2 * angles], dim=1).cos()) @ centred).flatten(1)
