"""The checks can fail: each planted fault is caught, by the property that it breaks."""

import signal
import sys
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse

import linalg_pca as lp
from linalg_pca import gallery, textbook, verify

A = gallery.with_spectrum([5, 5, 3, 2, -1, -7])


def a_sweep_short(a):
    """Stop before the last sweep that changes anything by more than rounding."""
    ends = {step.sweep: step for step in textbook.jacobi_steps(a)}.values()
    early = [step for step in ends if step.off_norm > 1e-12 * np.abs(a).max()]
    if not early:
        return textbook.jacobi(a)
    return early[-1].matrix.diagonal(), early[-1].vectors


def transposed_vectors(a):
    values, vectors = np.linalg.eigh(a)
    return values, vectors.T


def dropped_duplicate(a):
    values, vectors = np.linalg.eigh(a)
    first = np.isclose(values[:, None], values, rtol=1e-12, atol=0).argmax(axis=0)
    return values[first], vectors[:, first]


def float32_inside(a):
    scale = np.abs(a).max() or 1
    values, vectors = np.linalg.eigh((a / scale).astype(np.float32))
    return values.astype(float) * scale, vectors.astype(float)


def skipped_deflation(a):
    values, vectors = np.linalg.eigh(a)
    return values[[-1] * len(a)], vectors[:, [-1] * len(a)]


FAULTS = {
    a_sweep_short: "residual",
    transposed_vectors: "residual",
    dropped_duplicate: "orthonormality",
    float32_inside: "eigenvalues",
    skipped_deflation: "trace",
}


@pytest.mark.parametrize("solve", FAULTS)
@pytest.mark.parametrize("scale", [1, 1e300, 1e-300])
def test_a_planted_fault_breaks_its_property_at_any_scale(solve, scale):
    assert verify.eigenpairs(A * scale, *np.linalg.eigh(A * scale))
    report = verify.eigenpairs(A * scale, *solve(A * scale))
    assert not report
    assert not report[FAULTS[solve]].passed
    assert FAULTS[solve] in repr(report)


@pytest.mark.parametrize("solve", FAULTS)
def test_the_trial_finds_a_small_input_that_shows_a_planted_fault(solve):
    trial = verify.solver(solve, sizes=[2, 3], examples=0)
    a = trial.smallest_failure.matrix
    assert not trial
    assert not verify.eigenpairs(a, *solve(a))


def test_a_float32_answer_to_float64_input_fails_the_trial():
    def coarse(a):
        values, vectors = np.linalg.eigh(a)
        return values, vectors.astype(np.float32)

    assert not verify.solver(coarse, sizes=[3], examples=0)


def test_the_trial_does_not_outlive_a_request_to_terminate():
    with pytest.raises(SystemExit):
        verify.solver(lambda a: sys.exit(128 + signal.SIGTERM), examples=0)


def test_lapack_passes_the_trial_and_only_jacobi_is_relatively_accurate():
    lapack, jacobi = (
        verify.solver(solve, sizes=[4], examples=5) for solve in (np.linalg.eigh, textbook.jacobi)
    )
    assert lapack
    assert jacobi
    assert (lapack.relatively_accurate, jacobi.relatively_accurate) == (False, True)


def test_a_partial_set_must_be_the_top_with_every_copy():
    values, vectors = np.linalg.eigh(A)
    assert verify.eigenpairs(A, values[[3, 5, 4]], vectors[:, [3, 5, 4]])
    missed = values[[5, 3]], vectors[:, [5, 3]]
    assert not verify.eigenpairs(A, *missed)["optimality"].passed
    assert verify.eigenpairs(scipy.sparse.csr_array(A), *missed, top=False)


def test_any_basis_of_a_tied_eigenspace_passes():
    values, vectors = np.linalg.eigh(A)
    vectors[:, 4:] = vectors[:, 4:] @ gallery.orthogonal(2)
    assert verify.eigenpairs(A, values, vectors)


def test_limits_follow_the_type_of_the_results_and_the_promised_tolerance():
    values, vectors = float32_inside(A)
    assert verify.eigenpairs(A, values.astype(np.float32), vectors.astype(np.float32))
    assert verify.eigenpairs(A, values, vectors, tol=1e-6)
    assert not verify.eigenpairs(A, values, vectors, tol=1e-10)


@pytest.mark.parametrize(
    ("values", "vectors", "reason"),
    [
        ([np.nan, 1], np.eye(2), "NaN"),
        ([1, 1], np.eye(3), "shape"),
        ([], np.empty((2, 0)), "shape"),
        ([1j, 1], np.eye(2), "complex"),
        (None, None, "shape"),
        ([1e308], [[1e308], [1e308]], "orthonormality"),
    ],
)
def test_a_malformed_answer_is_a_failure_and_not_a_crash(values, vectors, reason):
    report = verify.eigenpairs(np.eye(2), values, vectors)
    assert not report.passed
    assert reason in report.reason


TABLE = np.random.default_rng(0).standard_normal((40, 4)) * [4, 3, 2, 1] + 1e9


@pytest.mark.parametrize(
    ("field", "spoil", "broken"),
    [
        ("axes", lambda fit: fit.axes[:, ::-1], "residual"),
        ("axes", lambda fit: fit.axes * 1.000001, "orthonormality"),
        ("axes", lambda fit: fit.axes @ gallery.orthogonal(2), "diagonality"),
        ("axes", lambda fit: lp.pca(TABLE).axes[:, [0, 2]], "optimality"),
        ("axes", lambda fit: lp.pca(TABLE).axes[:, [0, 2]], "reconstruction"),
        ("standard_deviations", lambda fit: fit.standard_deviations * 1.000001, "eigenvalues"),
        ("variances", lambda fit: fit.variances * 39 / 40, "variances"),
        ("ratios", lambda fit: fit.variances / fit.variances.sum(), "ratios"),
        ("residual_variance", lambda fit: 0.0, "trace"),
        ("remainder", lambda fit: fit.mean - fit.origin + 1e-8, "mean"),
        ("column_deviations", lambda fit: fit.column_deviations[::-1], "scale"),
    ],
)
def test_a_spoilt_fit_breaks_its_property(field, spoil, broken):
    fit = lp.pca(TABLE, 2)
    assert verify.pca(TABLE, fit)
    assert not verify.pca(TABLE, replace(fit, **{field: spoil(fit)}))[broken].passed


def test_a_fit_is_not_judged_against_another_table():
    with pytest.raises(lp.InputError, match="were fitted"):
        verify.pca(TABLE[:10], lp.pca(TABLE))
