"""The shorter routes of method="auto" keep the promises of Jacobi's method."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import block_diag

import linalg_pca as lp
from linalg_pca import gallery
from linalg_pca.eigen.notes import listening
from tests import exact

TRIDIAGONAL = "the tridiagonal form"
QUOTIENTS = "the tridiagonal form with Rayleigh quotients"


def correlations(rows, n):
    return np.corrcoef(np.random.default_rng([rows, n]).standard_normal((n, rows)))


def equicorrelated(n, condition):
    """Its eigenvalues are 1 − ρ, n − 1 times, and `condition` times that."""
    rho = (condition - 1) / (n + condition - 1)
    return (1 - rho) * np.eye(n) + rho


def in_units(a, scales):
    return a * np.outer(scales, scales)


def glued_wilkinson(n, glue):
    beside = np.ones(n - 1)
    beside[20::21] = glue
    upper = np.diag(beside, 1)
    return np.diag(np.resize(abs(np.arange(-10.0, 11)) + 2, n)) + upper + upper.T


def hard_even_matrices(n):
    rng = np.random.default_rng(n)
    for width in 0, 1e-15, 1e-12:
        yield gallery.with_spectrum(rng.choice([1e-3, 1, 2], n) + width * rng.random(n))
    for glue in 1e-15, 1e-8:
        order = rng.permutation(n)
        yield glued_wilkinson(n, glue)
        yield glued_wilkinson(n, glue)[np.ix_(order, order)]
    for noise in 1e-4, 1e-8:
        collinear = rng.standard_normal((n, 3)) @ rng.standard_normal((3, 2 * n))
        yield np.corrcoef(collinear + noise * rng.standard_normal((n, 2 * n)))
    yield equicorrelated(n, 1e15)
    yield np.exp(-(np.subtract.outer(np.arange(n), np.arange(n)) ** 2) / 900)


def events_of(call):
    events = []
    with listening(lambda event, _: events.append(event)):
        call()
    return events


@pytest.mark.parametrize("method", ["Jacobi", "qr", None, 1, ["auto"]])
def test_an_unknown_method_is_refused(method):
    for solve in lp.eigh, lp.eigvalsh:
        with pytest.raises(lp.InputError, match="Choose 'auto' or 'jacobi'"):
            solve(np.eye(2), method=method)


@pytest.mark.parametrize("solve", [lp.eigh, lp.eigvalsh])
@pytest.mark.parametrize(
    "options",
    [{}, {"b": 2 * np.eye(40)}, {"subset_by_index": (38, 39)}, {"subset_by_value": (1, 9)}],
)
def test_the_method_reaches_every_kind_of_problem(solve, options):
    real = correlations(400, 40) + 2 * np.eye(40)
    phases = np.exp(1j * np.arange(40))
    for a in real, np.stack([real, real]), real * np.outer(phases, phases.conj()):
        assert "pairs_tested" in events_of(lambda a=a: solve(a, method="jacobi", **options))
        assert "pairs_tested" not in events_of(lambda a=a: solve(a, **options))


@pytest.mark.parametrize("shape", [(200, 40), (40, 200)])
def test_pca_solves_an_even_diagonal_by_jacobis_method(shape):
    table = np.random.default_rng(0).standard_normal(shape)
    events = events_of(lambda: lp.pca(table, standardize=True))
    assert "factor_chosen" in events
    assert "diagonal_is_even" not in events


@pytest.mark.parametrize("n", [33, 105, 270])
def test_clusters_and_collinear_columns_keep_lapacks_ratios_small(n):
    for a in hard_even_matrices(n):
        assert lp.explain(a).route in (TRIDIAGONAL, QUOTIENTS)
        assert max(exact.lapack_ratios(a, *lp.eigh(a))) < 3


@pytest.mark.parametrize(("n", "rank"), [(33, 1), (60, 30), (270, 5), (270, 269)])
def test_a_semidefinite_matrix_has_exact_zeros(n, rank):
    a = correlations(rank + 1, n)
    values, vectors = lp.eigh(a)
    assert lp.explain(a).route == TRIDIAGONAL
    assert (values >= 0).all()
    assert_array_equal(values == 0, lp.eigvalsh(a, method="jacobi") == 0)
    assert np.count_nonzero(values) in (rank, rank + 1)  # Rounding can leave a positive pivot.
    assert max(exact.lapack_ratios(a, values, vectors)) < 3


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("widest", [10, 300])
@pytest.mark.parametrize("structure", [correlations(160, 40), equicorrelated(40, 10)])
def test_rayleigh_quotients_keep_the_digits_of_a_mildly_graded_matrix(sign, widest, structure):
    a = sign * in_units(structure, np.random.default_rng(0).choice([1, 3, widest], 40))
    values, vectors = lp.eigh(a)
    assert lp.explain(a).route == QUOTIENTS
    assert exact.relative_errors(values, exact.eigenvalues(a)).max() < 1e-14
    assert max(exact.lapack_ratios(a, values, vectors)) < 3


@pytest.mark.parametrize("sign", [1, -1])
def test_repeated_eigenvalues_keep_their_digits_at_the_limit_of_an_even_diagonal(sign):
    """The tridiagonal form alone errs by up to 6e-13 here."""
    n = 700
    h = equicorrelated(n, 34)
    a = sign * in_units(h, np.repeat([1, 4], n // 2))
    repeated = (h[0, 0] - h[0, 1]) * np.repeat([1, 16], n // 2 - 1)
    subset = lp.eigvalsh(a, subset_by_index=(0, n - 1))
    for values in lp.eigh(a).eigenvalues, lp.eigvalsh(a), subset:
        # The other two eigenvalues lie above each group of repeated ones.
        assert_allclose(np.delete(np.sort(abs(values)), [n // 2 - 1, n - 1]), repeated, rtol=1e-13)


@pytest.mark.parametrize("widest", [1, 30])
def test_a_huge_isolated_entry_costs_the_other_rows_no_digits(widest):
    block = 1e-20 * in_units(correlations(160, 40), np.geomspace(1, widest, 40))
    values, vectors = lp.eigh(block_diag(block, 1e300))
    assert exact.relative_errors(values[:40], exact.eigenvalues(block)).max() < 1e-13
    assert max(exact.lapack_ratios(block, values[:40], vectors[:40, :40])) < 3
