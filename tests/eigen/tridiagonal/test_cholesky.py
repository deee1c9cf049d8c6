"""Pivoted Cholesky factors what it can, and leaves only rounding error of a semidefinite matrix."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from linalg_pca.core.results import EPS
from linalg_pca.eigen.factors import cholesky
from tests.eigen.steps import randoms


def factor(a, panel):
    pivots = np.empty(len(a), np.intp)
    diagonal, noise = np.empty((2, len(a)))
    return pivots, cholesky.factor_in_place(a, pivots, diagonal, noise, panel, False)


@given(st.integers(1, 60), st.integers(1, 70), st.sampled_from([8, 16, 32]), randoms)
def test_cholesky_factors_a_semidefinite_matrix(n, rows, panel, rng):
    x = rng.standard_normal((rows, n)) * 10 ** rng.uniform(-5, 5, n)
    a = x.T @ x
    r = a.copy()
    pivots, rank = factor(r, panel)
    assert rank >= min(n, rows)
    assert not np.tril(r[:rank], -1).any()

    # What is left unfactored completes A, to within rounding on the scale of each row.
    rest = np.zeros((n, n))
    rest[rank:, rank:] = r[rank:, rank:]
    lengths = np.sqrt(a.diagonal())[pivots]
    scales = np.outer(lengths, lengths)
    errors = (r[:rank].T @ r[:rank] + rest - a[np.ix_(pivots, pivots)]) / scales
    assert np.abs(np.triu(errors)).max() <= (n + 2) * EPS

    # It stops only when no pivot stands clear of its rounding, and uses none that does not.
    noise = 2 * np.sqrt(n) * EPS
    assert (rest.diagonal() <= (noise + n * EPS) * lengths**2).all()
    assert (r.diagonal()[:rank] ** 2 > noise / 2 * lengths[:rank] ** 2).all()
    assert np.abs(np.triu(rest) / scales).max() < 1e-9


@pytest.mark.parametrize(("diagonal", "order"), [([1, 2, 3], [0, 1, 2]), ([1, 9, 81], [2, 1, 0])])
def test_only_a_much_larger_pivot_is_worth_a_swap(diagonal, order):
    pivots, _ = factor(np.diag(np.array(diagonal, float)), cholesky.PANEL)
    assert pivots.tolist() == order
