"""Similarities between rows, over a mixture of views."""

from collections.abc import Mapping, Sequence

import numpy as np

from handful.views import Array, Matrix, squared_distances

Term = tuple[int, float]
"""A view's place, and the curvature it is seen with."""
Mixture = Mapping[Term, float]


def similarity(distances: Array, curvature: float) -> Array:
    """A Gaussian kernel, shifted and scaled so that it turns into the linear one as the curvature goes to 0.

    Shifts make no difference to a fit with an intercept.
    """
    if curvature == 0:
        return distances * -0.5
    values = np.exp(distances * (-curvature / 2))
    values -= 1
    values /= -float(np.expm1(-curvature))
    return values


def term_kernels(terms: Sequence[Term], left: Sequence[Matrix], right: Sequence[Matrix]) -> dict[Term, Array]:
    kernels: dict[Term, Array] = {}
    for view in dict.fromkeys(view for view, _ in terms):
        distances = squared_distances(left[view], right[view])
        kernels |= {term: similarity(distances, term[1]) for term in terms if term[0] == view}
    return kernels


def mix(kernels: Mapping[Term, Array], mixture: Mixture) -> Array:
    return sum(kernels[term] * float(share) for term, share in mixture.items())  # type: ignore[return-value]
