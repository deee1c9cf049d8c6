"""Rows to scores, and back. Both sides use our fit's axes, so that their outputs compare."""

from functools import partial

import numpy as np
from sklearn import decomposition

import linalg_pca as lp
from benchmarks.case import OURS, Case, Race, size
from benchmarks.errors import normwise_error
from benchmarks.samples import table, with_gaps

PLAIN = "(x - mean) @ axes"


def float32_rows(n_rows, d, k):
    x = table(6007, d).astype(np.float32)
    fit = lp.pca(x, size(k, 40))
    rows = x[:n_rows].copy()
    mean = fit.mean.astype(np.float32)
    axes = np.ascontiguousarray(fit.axes, np.float32)
    calls = {OURS: partial(fit.project, rows), PLAIN: lambda: (rows - mean) @ axes}
    true = (rows.astype(float) - fit.mean) @ fit.axes
    return Race(calls, partial(normwise_error, true=true))


def estimator_method(method, shape, k, n_rows=None):
    x = table(*shape)
    ours = lp.PCA(k).fit(x[:2000])
    theirs = decomposition.PCA(k).fit(x[:200])
    theirs.components_ = ours.components_.copy()
    theirs.mean_ = ours.mean_
    given = x[:n_rows] if method == "transform" else ours.transform(x[:n_rows])
    calls = {
        OURS: partial(getattr(ours, method), given),
        "scikit-learn": partial(getattr(theirs, method), given),
    }
    if method == "transform" and isinstance(x, np.ndarray):
        mean = theirs.mean_
        axes = np.ascontiguousarray(theirs.components_.T)
        calls[PLAIN] = lambda: (given - mean) @ axes
    return Race(calls, partial(normwise_error, true=calls["scikit-learn"]()))


def rows_with_gaps(shape, k, share):
    complete = table(*shape)
    fit = lp.pca(complete, k)
    x = with_gaps(complete, share)
    d = x.shape[1]
    noise = fit.residual_variance / (d - k)
    loadings = fit.axes * np.sqrt(fit.variances - noise)
    outer_products = (loadings[:, :, None] * loadings[:, None, :]).reshape(d, k * k)

    def batched():
        """Probabilistic PCA's expected values, from one small system for each row."""
        is_known = ~np.isnan(x)
        z = np.where(is_known, x - fit.mean, 0)
        systems = (is_known @ outer_products).reshape(-1, k, k) + noise * np.eye(k)
        factors = np.linalg.solve(systems, (z @ loadings)[..., None])[..., 0]
        return np.where(is_known, z, factors @ loadings.T) @ fit.axes

    calls = {OURS: partial(fit.project, x, missing="estimate"), "NumPy": batched}
    return Race(calls, partial(normwise_error, true=batched()))


def cases():
    case = partial(Case, "Projection")
    for n_rows, target in {1: 0.5, 16: 1, 6007: 1.3}.items():
        prepare = partial(float32_rows, n_rows, 701, 100)
        yield case(f"project {n_rows:,} x 701, k = 100, float32", prepare, target, tolerance=1e-5)
    for share, target in {0.02: 1, 0.3: 1.5}.items():
        prepare = partial(rows_with_gaps, (20_011, 101), 10, share)
        yield case(f"project 20,011 x 101, k = 10, {share:.0%} gaps", prepare, target)
    prepare = partial(estimator_method, "transform", (20_011, 701), 50)
    yield case("transform 20,011 x 701, k = 50", prepare)
    prepare = partial(estimator_method, "transform", (20_000, 2000, 0.1), 50)
    yield case("transform 20,000 x 2,000 at 10.0%, k = 50", prepare)
    for method, n_rows in ("transform", 1), ("transform", 300_007), ("inverse_transform", 300_007):
        prepare = partial(estimator_method, method, (300_007, 32), 8, n_rows)
        yield case(f"{method} {n_rows:,} x 32, k = 8", prepare)
