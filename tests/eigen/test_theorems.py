"""The theorems of PCA, for every solver, on matrices and tables that Hypothesis draws."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import linalg_pca as lp
from linalg_pca import gallery, strategies, textbook, verify
from linalg_pca.core.results import EPS
from linalg_pca.verify.measures import SLACK


class Solver(NamedTuple):
    name: str
    solve: Callable
    in_pca: str | Callable
    tol: float = 0  # An iterative solver finds k pairs, to this tolerance.
    needs_gaps: bool = False

    def pairs(self, a, k):
        return self.solve(a, k) if self.tol else self.solve(a)


def with_all_pairs(solve):
    return lambda a: solve(a, len(a))


def jacobi_after_householder(a):
    t, q = textbook.tridiagonalize(a)
    values, vectors = textbook.jacobi(t)
    return values, q @ vectors


def one_at_a_time(find_pair):
    """Make a top-k solver of one that finds a pair: go on in the space orthogonal to each."""

    def solve(a, k):
        basis = np.eye(len(a))
        values, vectors = [], []
        while basis.size:
            half = basis.T @ a @ basis / 2
            (value,), v = find_pair(half + half.T)
            values.append(value)
            vectors.append(basis @ v[:, 0])
            basis = basis @ np.linalg.qr(v, mode="complete").Q[:, 1:]
        order = np.argsort(values)[::-1][:k]
        return np.array(values)[order], np.transpose(vectors)[:, order]

    return solve


# The shifts are eigenvalues, which makes A − σI singular. The residuals of the pairs add up, so
# each is held to a tenth of the tolerance.
@one_at_a_time
def shifted(a):
    return textbook.shifted_iteration(a, np.linalg.eigvalsh(a)[0], tol=1e-13)


@one_at_a_time
def inverse(a):
    return textbook.inverse_iteration(a, np.linalg.eigvalsh(a)[-1], tol=1e-13)


@one_at_a_time
def rayleigh(a):
    return textbook.rayleigh_iteration(a, tol=1e-13)


def full(name, solve):
    return Solver(name, solve, solve)


def iterative(name, solve, needs_gaps=False):
    return Solver(name, solve, with_all_pairs(solve), 1e-12, needs_gaps)


rotations_alone = partial(lp.eigh, precondition=False)
SOLVERS = [
    Solver("eigh", lp.eigh, "jacobi"),
    Solver("rotations alone", rotations_alone, rotations_alone),
    Solver("top_eigenpairs", lp.top_eigenpairs, "power", 1e-10),
    Solver("textbook jacobi", textbook.jacobi, "textbook-jacobi"),
    Solver("textbook power", textbook.power_iteration, "textbook-power", 1e-12, needs_gaps=True),
    full("textbook one-sided", textbook.one_sided_jacobi),
    full("textbook householder", jacobi_after_householder),
    full("textbook qr", textbook.qr_algorithm),
    iterative("textbook subspace", textbook.subspace_iteration, needs_gaps=True),
    iterative("textbook lanczos", textbook.lanczos),
    iterative("textbook shifted", shifted, needs_gaps=True),
    iterative("textbook inverse", inverse),
    iterative("textbook rayleigh", rayleigh),
]


def each(solvers):
    return pytest.mark.parametrize("solver", solvers, ids=lambda solver: solver.name)


every_solver = each(SOLVERS)
PCA_SOLVERS = [*SOLVERS, SOLVERS[0]._replace(name="auto", in_pca="auto")]
every_pca = each(PCA_SOLVERS)
# Moving a table tests the route from it to a matrix, and all solvers passed as functions share one.
every_route = each(
    [s for s in PCA_SOLVERS if isinstance(s.in_pca, str) or s.solve is rotations_alone]
)


def draw_table(data, solver, **options):
    x = data.draw(strategies.tables(10, 5, separated=solver.needs_gaps, **options))
    return x, data.draw(st.integers(1, min(x.shape)))


def basic_limit(x, solver):
    return SLACK * sum(x.shape) * EPS + solver.tol


@every_solver
@given(data=st.data())
def test_eigenpairs_are_orthonormal_diagonalise_and_agree_with_lapack(solver, data):
    if solver.needs_gaps:
        a = data.draw(strategies.positive_definite_matrices(separated=True, max_exponent=300))
    else:
        a = data.draw(strategies.symmetric_matrices(max_exponent=300))
    k = data.draw(st.integers(1, len(a)))
    assert verify.eigenpairs(a, *solver.pairs(a, k), tol=solver.tol)


@each([solver for solver in SOLVERS if not solver.needs_gaps])
def test_the_gallery_is_solved(solver):
    # Only the tuned solvers have a second path for larger matrices.
    sizes = [1, 2, 3, 10] if solver.name.startswith("textbook") else [1, 2, 3, 10, 33]
    for name, a, _ in gallery.matrices(sizes):
        n = len(a)
        assert verify.eigenpairs(a, *solver.pairs(a, min(n, 4)), tol=solver.tol), (name, n)


@every_pca
@given(data=st.data())
def test_axes_are_eigenvectors_keep_the_most_variance_and_account_for_the_trace(solver, data):
    x, k = draw_table(data, solver)
    # Standardising can bring separated variances together.
    standardize = not solver.needs_gaps and data.draw(st.booleans())
    fit = lp.pca(
        x, k, standardize=standardize, ddof=data.draw(st.integers(0, 1)), solver=solver.in_pca
    )
    assert verify.pca(x, fit, tol=solver.tol)


@every_pca
def test_the_hard_tables_are_analysed_or_plainly_refused(solver):
    for name, x, _ in gallery.tables():
        if (name, solver.in_pca) == ("mixed units", "power"):  # Its accuracy is only absolute.
            with pytest.raises(lp.ConvergenceError, match="jacobi"):
                lp.pca(x, solver="power")
            continue
        assert verify.pca(x, lp.pca(x, solver=solver.in_pca), tol=solver.tol), name


@every_pca
@given(data=st.data())
def test_scores_are_uncorrelated_and_the_error_is_the_dropped_variance(solver, data):
    x, k = draw_table(data, solver, max_offset=0)
    fit = lp.pca(x, k, solver=solver.in_pca)
    scores = fit.project(x)
    limit = basic_limit(x, solver)
    covariance = scores.T @ scores / (len(x) - 1)
    assert verify.diagonality(covariance) <= limit
    assert_allclose(covariance.diagonal(), fit.variances, rtol=0, atol=limit * fit.variances[0])
    error = np.sum((x - fit.reconstruct(scores)) ** 2)
    assert abs(error - (len(x) - 1) * fit.residual_variance) <= limit * np.sum(x**2)


@every_route
@given(data=st.data())
def test_a_shift_and_a_new_row_order_change_nothing_but_the_mean(solver, data):
    x, k = draw_table(data, solver, max_offset=0, max_exponent=0)
    shift = data.draw(st.integers(-(10**9), 10**9))
    shifted = x + shift
    x = shifted - shift  # Rounded as the shifted table is, so that the two are exactly congruent.
    moved = lp.pca(shifted[data.draw(st.permutations(range(len(x))))], k, solver=solver.in_pca)
    report = verify.pca(x, moved, tol=solver.tol)
    assert {check.name for check in report.failures} == ({"mean"} if shift else set())


@every_route
@given(data=st.data())
def test_rotating_the_table_rotates_the_axes_and_keeps_the_variances(solver, data):
    x, k = draw_table(data, solver, max_offset=0)
    x = x - x[0]  # Rotation rounds at the size of the entries, which must not dwarf their spread.
    q = data.draw(strategies.orthogonal_matrices(x.shape[1]))
    turned = lp.pca(x @ q, k, solver=solver.in_pca)
    covariance = np.atleast_2d(np.cov(x.T))
    assert verify.eigenpairs(
        covariance, turned.variances, q @ turned.axes, tol=basic_limit(x, solver)
    )
