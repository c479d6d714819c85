import numpy as np
import pytest
from sklearn.cross_decomposition import PLSRegression

from handful.heads.pls import fit_components


@pytest.mark.parametrize(("rows", "columns", "outputs"), [(40, 12, 1), (15, 60, 1), (40, 12, 3)])
def test_it_agrees_with_scikit_learn(rows, columns, outputs):
    rng = np.random.default_rng(0)
    values, targets, new = (
        rng.normal(size=(rows, columns)),
        rng.normal(size=(rows, outputs)),
        rng.normal(size=(5, columns)),
    )
    for number, weights, intercept in zip((1, 3, 6), *fit_components(values, targets, (1, 3, 6)), strict=True):
        theirs = PLSRegression(number, scale=False, tol=1e-14, max_iter=9999).fit(values, targets).predict(new)
        np.testing.assert_allclose(new @ weights + intercept, theirs, atol=1e-5)


def test_more_components_than_there_are_give_least_squares():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(20, 2)) @ rng.normal(size=(2, 5))
    weights, intercepts = fit_components(values, values[:, :1] + 3, [25])
    np.testing.assert_allclose(values @ weights[0] + intercepts[0], values[:, :1] + 3, atol=1e-8)
