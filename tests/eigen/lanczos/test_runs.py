"""One run improves its pairs through its restarts, and further runs find what it missed."""

from itertools import islice

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from linalg_pca.eigen.lanczos.basis import Basis
from linalg_pca.eigen.lanczos.convergence import BestPairs, StoppingRule
from linalg_pca.eigen.lanczos.iteration import lanczos_steps
from linalg_pca.eigen.lanczos.missed_copies import solve_with_every_copy
from linalg_pca.eigen.lanczos.operators import sparse_operator
from linalg_pca.eigen.lanczos.schedule import Schedule

RULE = StoppingRule(tol=1e-10)


def diagonal(*top):
    """Return an operator with these eigenvalues, above 2,000 others that run from 0 to 1."""
    return sparse_operator(sparse.diags_array(np.r_[top, np.linspace(0, 1, 2000)]).tocsr())


def one_run(a, k):
    best = BestPairs(a, k, RULE, deflated=np.empty((0, a.n)))
    best.run_lanczos(width=2)
    return best


def test_ritz_values_rise_from_below_through_restarts_in_a_basis_of_bounded_size():
    a = diagonal(1.001)
    rng = np.random.default_rng(0)
    run = lanczos_steps(a, 1, rng.standard_normal((2, a.n)), np.empty((0, a.n)), rng)
    history = [(ritz.values[0], len(ritz.q), products) for ritz, products in islice(run, 15)]
    values, sizes, products = np.transpose(history)
    assert (np.diff(values) > 0).all()
    assert values[-1] < 1.001
    assert sizes.max() <= 33 < products[-1] / 3


def test_the_overlap_bound_is_the_starts_true_overlap_over_the_pending_blocks():
    a = diagonal(1.001)  # Its first eigenvector is the first axis.
    rng = np.random.default_rng(0)
    start = rng.standard_normal((1, a.n))
    basis = Basis(start, np.empty((0, a.n)), 12, rng)
    for _ in range(3):
        while not basis.is_full:
            basis.lanczos_step(a)
        ritz = basis.ritz_pairs()
        basis.restart(ritz, 4, 12)
        pending = basis.q[basis.size]
        overlap = ritz.overlap_bound(1.001) * abs(pending[0])
        assert_allclose(overlap, abs(start[0, 0]) / np.linalg.norm(start))


def test_a_run_stops_at_residuals_that_are_small_beside_each_value():
    best = one_run(diagonal(1000, 3, 2), k=3)
    best.measure_residuals()
    assert_allclose(best.values, [1000, 3, 2])
    assert (best.residuals <= RULE.tol * best.values).all()


def test_one_run_misses_copies_and_the_search_finds_them():
    copies = np.full(12, 2.0)
    a = diagonal(*copies, *np.linspace(1.9, 1.5, 12))
    assert one_run(a, k=12).values[-1] < 1.95
    assert_allclose(solve_with_every_copy(a, 12, RULE).eigenvalues, copies)


def test_distinct_values_need_no_search():
    a = diagonal(4, 3, 2)
    assert solve_with_every_copy(a, 3, RULE).products == one_run(a, k=3).products


def test_close_values_at_a_loose_tolerance_are_told_apart_without_a_search():
    values = 1.2 - 1e-3 * np.arange(6)
    a = diagonal(*values)
    found = solve_with_every_copy(a, 6, StoppingRule(1e-5))
    assert_allclose(found.eigenvalues, values, rtol=1e-9)
    assert found.products <= one_run(a, k=6).products


@pytest.mark.parametrize("tol", [1e-3, 1e-6, 1e-10])
@pytest.mark.parametrize("spread", 10.0 ** np.arange(-15, -1, 2))
def test_a_cluster_wider_than_the_block_is_found_whole_at_any_spread(spread, tol):
    cluster = 2 - spread * np.arange(3)
    found = solve_with_every_copy(diagonal(*cluster, 1.8, 1.7), 4, StoppingRule(tol))
    assert_allclose(found.eigenvalues, [*cluster, 1.8], rtol=tol)


def test_the_next_test_is_due_when_the_residuals_should_reach_their_limits():
    schedule = Schedule()
    for work, excess in (1e8, 1e5), (2e8, 10):  # One more decade takes 2.5e7.
        schedule.work = work
        schedule.record_test(excess)
    schedule.work = 2.24e8
    assert not schedule.is_test_due(100)
    schedule.work = 2.26e8
    assert schedule.is_test_due(100)


def test_deflated_rows_are_left_out_of_the_answer():
    a = diagonal(4, 3, 2)
    found = solve_with_every_copy(a, 2, RULE, deflated=np.eye(1, a.n))
    assert_allclose(found.eigenvalues, [3, 2])
