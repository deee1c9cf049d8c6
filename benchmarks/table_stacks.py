"""Many small tables in one call."""

from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import linalg_pca as lp
from benchmarks import peers
from benchmarks.case import OURS, Case, Race, random, size
from benchmarks.errors import component_error
from benchmarks.samples import table
from benchmarks.tables import scikit_learn

LOOP = "a loop of scikit-learn"


def batched(xp, tables):
    """Centring, a batched product and `eigh`, in NumPy or JAX."""
    z = tables - tables.mean(axis=1, keepdims=True)
    values, vectors = xp.linalg.eigh(z.mT @ z / (tables.shape[1] - 1))
    return values[:, ::-1], vectors[..., ::-1]


def race(tables):
    def ours():
        fit = lp.pca_stack(tables)
        return fit.variances, fit.axes

    calls = {OURS: ours, "NumPy": partial(batched, np, tables)} | peers.jax(batched, tables)
    z = tables - tables.mean(axis=1, keepdims=True)
    covariances = z.mT @ z / (tables.shape[1] - 1)
    true = np.linalg.eigvalsh(covariances)[:, ::-1]
    return Race(calls, partial(component_error, covariances, true))


def neighbourhoods(count, n, d):
    return race(random().standard_normal((size(count, 100), n, d)))


def wide_tables(count, n, d):
    return race(random().standard_normal((size(count, 4), size(n, 100), size(d, 50))))


def rolling_windows(count, n, d):
    windows = sliding_window_view(table(count + n - 1, d), size(n, 190), axis=0).mT

    def loop():
        return tuple(map(np.array, zip(*map(scikit_learn, windows), strict=True)))

    of_windows = race(windows)
    of_windows.calls[LOOP] = loop
    return of_windows


def cases():
    case = partial(Case, "pca_stack")
    prepare = partial(neighbourhoods, 200_000, 16, 3)
    yield case("200,000 tables of 16 x 3", prepare, 1, {"NumPy": 10})
    prepare = partial(rolling_windows, 5000, 250, 10)
    yield case("5,000 windows of 250 x 10", prepare, 1, {LOOP: 20})
    for count, n, d in (300, 250, 64), (40, 600, 200):
        prepare = partial(wide_tables, count, n, d)
        yield case(f"{count} tables of {n} x {d}", prepare, 1, {"NumPy": 2})
