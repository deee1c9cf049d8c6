"""The plan of routes for each kind of job, and how it is followed."""

from unittest.mock import Mock

import numpy as np
import pytest
from numpy.testing import assert_allclose

import linalg_pca as lp
from linalg_pca.core.solver_names import DESCRIPTIONS, Solver
from linalg_pca.eigen.lanczos.operators import dense_operator
from linalg_pca.fitting.job import Shape
from linalg_pca.fitting.routes import plan
from linalg_pca.fitting.routes.lanczos import leading_of_matrix, leading_pairs
from linalg_pca.tables.passes.dense import Dense

TALL = Shape(100_000, 600)
WIDE = Shape(600, 100_000)
SPARSE = Shape(100_000, 10_000, sparse_entries=10**6)
FLAT = np.random.default_rng(0).standard_normal((400, 320))


@pytest.fixture(autouse=True)
def sixteen_gigabytes(monkeypatch):
    monkeypatch.setattr("linalg_pca.core.machine.usable_bytes", lambda: 16 * 10**9)


def described(routes):
    return ", ".join(f"{route.name} by {route.solver}" for route in routes)


@pytest.mark.parametrize(
    ("shape", "goal", "solver", "expected"),
    [
        (Shape(150, 4), 2, "auto", "covariance by jacobi"),
        (Shape(4, 150), 2, "auto", "gram by jacobi, covariance by jacobi"),
        (TALL, 51, "auto", "covariance by jacobi"),
        (TALL, 5, "auto", "covariance by power, products by power, covariance by jacobi"),
        (TALL, 0.9, "auto", "covariance by power, covariance by jacobi"),
        (WIDE, 5, "auto", "gram by power, products by power, gram by jacobi"),
        (SPARSE, 1000, "auto", "covariance by jacobi"),
        (SPARSE, 5, "power", "products by power, covariance by power, products by power"),
        (TALL, 600, "power", "covariance by power, products by power"),
        (SPARSE, 5, "jacobi", "covariance by jacobi"),
        (WIDE, 5, "custom", "gram by custom"),
    ],
)
def test_each_kind_of_job_has_its_plan(shape, goal, solver, expected):
    assert described(plan.plan_routes(shape, goal, solver)) == expected


def test_no_route_is_planned_that_memory_rules_out():
    no_whole_solve = plan.plan_routes(Shape(10**6, 20_000), 5, "auto")
    assert described(no_whole_solve) == "products by power, covariance by power, products by power"
    no_matrix = plan.plan_routes(Shape(10**6, 10**5, sparse_entries=10**7), 5, "auto")
    assert described(no_matrix) == "products by power"


@pytest.mark.parametrize("shape", [TALL, WIDE, SPARSE, Shape(10**6, 10**5)])
@pytest.mark.parametrize("solver", ["auto", "power"])
@pytest.mark.parametrize("goal", [1, 40, 0.9])
def test_products_have_a_budget_unless_they_are_the_last_resort(shape, solver, goal):
    *attempts, last_resort = plan.plan_routes(shape, goal, solver)
    assert all(route.max_products for route in attempts if route.name == plan.PRODUCTS)
    assert last_resort.max_products is None


def test_routes_that_fail_are_passed_over_and_share_one_pass(monkeypatch):
    x = FLAT * np.r_[1e15, np.ones(319)]  # Lanczos cannot resolve λ₂, which is 1e-30 of λ₁.
    expected = lp.pca(x, 3, solver="jacobi")
    passes = Mock(wraps=Dense.gather_sums)
    monkeypatch.setattr(Dense, "gather_sums", lambda *arguments: passes(*arguments))

    fit = lp.pca(x, 3)
    assert passes.call_count == 1
    assert fit.solver == "jacobi"
    assert_allclose(fit.variances, expected.variances, rtol=1e-14)
    with pytest.raises(lp.ConvergenceError, match="cannot resolve"):
        lp.pca(x, 3, solver="power")


def test_products_resolve_what_lanczos_on_the_covariance_cannot():
    x = FLAT / np.arange(1, 321) * np.r_[1e6, np.ones(319)]
    fit = lp.pca(x, 3)
    assert (fit.route, fit.solver) == ("products", "power")
    assert_allclose(fit.variances, lp.pca(x, 3, solver="jacobi").variances, rtol=1e-11)


@pytest.mark.parametrize("solver", Solver)
def test_the_solver_is_reported_as_a_plain_string(solver):
    assert type(lp.pca(FLAT[:20, :3], 1, solver=solver).solver) is str


@pytest.mark.parametrize("solver", [*Solver, np.linalg.eigh])
def test_the_summary_describes_every_solver(solver):
    fit = lp.pca(FLAT[:20, :3], 1, solver=solver)
    assert f"by {DESCRIPTIONS[fit.solver]}." in fit.summary()


def test_lanczos_is_asked_for_as_power_and_is_called_lanczos():
    fit = lp.pca(FLAT[:20, :3], 1, solver="power")
    assert fit.solver == "power"
    assert "by Lanczos iteration" in fit.summary()


def test_lanczos_adds_runs_until_a_fraction_is_reached_or_needs_too_many():
    values = 1 / np.arange(1, 201)
    operator = dense_operator(np.diag(values))
    fraction = values[:40].sum() / values.sum() - 1e-9
    found = leading_pairs(operator, fraction, values.sum(), max_pairs=100, in_stages=False)
    assert_allclose(found.variances, values[:40], rtol=1e-11)
    with pytest.raises(lp.ConvergenceError, match="too many components"):
        leading_pairs(operator, fraction, values.sum(), max_pairs=20, in_stages=False)


def test_lanczos_accepts_a_tiny_eigenvalue_only_above_a_gap():
    above_a_gap = np.diag([1, 1e-8] + [1e-12] * 30)
    assert_allclose(leading_of_matrix(above_a_gap, 2, 2).variances, [1, 1e-8], rtol=1e-5)
    in_a_cluster = np.diag([1] + [1e-8] * 31)
    with pytest.raises(lp.ConvergenceError, match="cannot resolve"):
        leading_of_matrix(in_a_cluster, 2, 2)
