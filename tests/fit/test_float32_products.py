"""Products in float32 are used only where the promises hold."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import linalg_pca as lp
from linalg_pca import gallery, verify
from linalg_pca.fit.projector import projector_of
from linalg_pca.fitting.routes import low_precision, plan
from linalg_pca.tables.passes import dense, scatter
from tests import exact

N = 3000


@pytest.fixture(autouse=True)
def outcomes(monkeypatch):
    """Let small tables try float32, and record whether each attempt stood."""
    monkeypatch.setattr(scatter, "_MIN_FLOAT32_WORK", 0)
    monkeypatch.setattr(plan, "FLOAT32_GAIN", 0)
    monkeypatch.setattr(plan, "budget_before_matrix", lambda *_: 0)
    found = []
    form = low_precision.form_covariance
    attempt = low_precision.leading_components

    def started(*arguments):
        found.append(False)
        return form(*arguments)

    def recorded(*arguments):
        estimate = attempt(*arguments)
        found[-1] = True
        return estimate

    monkeypatch.setattr(low_precision, "form_covariance", started)
    monkeypatch.setattr(low_precision, "leading_components", recorded)
    return found


def falling(d, power, n=N):
    noise = np.random.default_rng(0).normal(size=(n, d))
    return noise / np.arange(1, d + 1) ** (power / 2) @ gallery.orthogonal(d)


def awkward(kind, d):
    rng = np.random.default_rng(1)
    return {
        "1/i": lambda: falling(d, 1) + 3,
        "1/i⁴": lambda: falling(d, 4),
        "repeated columns of two values": lambda: (
            0.3 * rng.integers(0, 2, (N, 8))[:, np.arange(d) % 8]
        ),
        "few distinct rows": lambda: falling(d, 1, 10)[np.arange(N) * 10 // N],
        "nearly all kept": lambda: falling(5, 0) @ rng.normal(size=(5, d)) + 1e-3 * falling(d, 0),
        "graded": lambda: falling(d, 1) * np.logspace(12, -12, d),
        "huge": lambda: falling(d, 1) * 1e25,
        "tiny": lambda: falling(d, 1) * 1e-25,
    }[kind]()


KINDS = ["1/i", "1/i⁴", "repeated columns of two values", "few distinct rows", "nearly all kept"]
KINDS += ["graded", "huge", "tiny"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("d", [60, 301])
@pytest.mark.parametrize(("dtype", "promise"), [("float32", 5e-7), ("float64", 1e-11)])
def test_every_variance_keeps_the_promise_of_its_type(kind, d, dtype, promise, outcomes):
    x = awkward(kind, d).astype(dtype)
    fit = lp.pca(x, 5)
    assert len(outcomes) == 1
    true = lp.pca(x.astype(float), solver="jacobi")
    assert_allclose(fit.standard_deviations, true.standard_deviations[:5], rtol=promise / 2)
    assert_allclose(fit.residual_variance, true.variances[5:].sum(), rtol=1e-6)
    if fit.dropped_variances is not None and fit.squares_are_safe:
        assert_allclose(fit.dropped_variances, true.variances[5:], rtol=promise)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("options", [{}, {"standardize": True, "weights": np.arange(N) % 3}])
def test_an_ordinary_table_needs_no_float64_covariance(dtype, options, outcomes):
    x = np.asfortranarray(falling(301, 1) + 100, dtype)
    fit = lp.pca(x, 5, **options)
    assert outcomes == [True]
    assert verify.pca(x, fit, weights=options.get("weights")).passed


@pytest.mark.parametrize("d", [50, 260])
@pytest.mark.parametrize("outlier", [0, 10**6])
def test_whole_numbers_are_multiplied_exactly(d, outlier, monkeypatch):
    x = np.random.default_rng(0).integers(0, 2, (1100, d)) * 255
    x[:, 1] = x[:, 0]
    x[1, 2] += outlier
    x = x if outlier else x.astype(np.uint8)
    types = []
    multiplied = dense.upper_scatter
    monkeypatch.setattr(dense, "upper_scatter", lambda *a: types.append(a[3:]) or multiplied(*a))
    fit = lp.pca(x)
    assert types == [(np.float32,), ()][: 1 + bool(outlier)]
    assert fit.rank == d - 1
    assert_allclose(fit.variances[:-1], exact.svd_variances(x)[:-1], rtol=1e-11)


@pytest.mark.parametrize(("power", "suits"), [(1, True), (6, False)])
@pytest.mark.parametrize("whiten", [False, True])
def test_float32_scores_err_by_a_few_millionths_of_their_own_deviation(power, suits, whiten):
    x = (falling(300, power, 500) + 10).astype(np.float32)
    fit = lp.pca(x, 21, whiten=whiten)
    assert projector_of(fit).suits_float32 == suits
    scores = fit.project(x)
    true = fit.project(x.astype(float))
    assert scores.dtype == np.float32
    assert (abs(scores - true).max(axis=0) <= 5e-6 * true.std(axis=0)).all()
    assert_array_equal(fit.project(x[7:8]), scores[7:8])
