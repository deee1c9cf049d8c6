"""PCA and ICA of tables in memory."""

from functools import lru_cache, partial

import numpy as np
import pandas as pd
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse
from sklearn import decomposition
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import linalg_pca as lp
from benchmarks.case import (
    OURS,
    Case,
    Race,
    installed,
    normwise_error,
    random,
    relative_error,
    size,
)
from benchmarks.matrices import CORPUS


@lru_cache(1)
def table(n, d, density=1):
    n, d = size(n, 400), size(d, 90 if n > d else 500)
    falling = np.arange(1, d + 1) ** -0.5
    if density < 1:
        x = sparse.random_array((n, d), density=max(density, 5 / d), format="csr", rng=0)
        x.data *= falling[x.indices] ** 0.5
        return x
    # Variances that fall as 1/i, with neighbouring columns correlated, about a mean of 1.
    x = random().standard_normal((n, d)) * falling
    return 1 + x + 0.5 * np.roll(x, 1, axis=1) * falling


def true_variances(x, k, standardize=False):
    if sparse.issparse(x):
        return decomposition.PCA(k, svd_solver="arpack", tol=1e-9).fit(x).explained_variance_
    z = np.array(x, float)
    z -= z.mean(axis=0)
    z /= z.std(axis=0, ddof=1) if standardize else 1
    if z.size < 10**6:
        return np.linalg.svd(z, compute_uv=False)[:k] ** 2 / (len(z) - 1)
    return np.linalg.eigvalsh(z.T @ z if len(z) > z.shape[1] else z @ z.T)[::-1][:k] / (len(z) - 1)


def intelex(x, k):
    from sklearnex.decomposition import PCA

    return PCA(k).fit(x).explained_variance_


def faiss(x, k):
    import faiss

    model = faiss.PCAMatrix(x.shape[1], k or x.shape[1])
    model.max_points_per_d = len(x)  # Or it fits a sample.
    model.train(x)
    return faiss.vector_to_array(model.eigenvalues)[:k] / (len(x) - 1)


def fit(x, k=None, solvers=("auto",), others=False):
    def theirs(solver):
        return decomposition.PCA(k, svd_solver=solver, random_state=0).fit(x).explained_variance_

    calls = {OURS: lambda: lp.PCA(k).fit(x).explained_variance_}
    calls |= {f"scikit-learn {solver}": partial(theirs, solver) for solver in solvers}
    if others:
        calls |= installed(sklearnex=partial(intelex, x, k), faiss=partial(faiss, x, k))
    race = Race(calls, partial(relative_error, true=true_variances(x, k)))
    if isinstance(x, np.ndarray) and x.size > 10**6:
        race.flops, race.bytes_read = x.size * min(x.shape), x.nbytes
    return race


def standardised_fit(x):
    def theirs():
        steps = make_pipeline(StandardScaler(), decomposition.PCA()).fit(x)
        return steps[-1].explained_variance_ * (1 - 1 / len(x))

    calls = {
        OURS: lambda: lp.PCA(standardize=True).fit(x).explained_variance_,
        "scikit-learn": theirs,
    }
    return Race(calls, partial(relative_error, true=true_variances(x, None, True)))


def apply(method, x, k, rows=None):
    """Both sides use the same axes, so that their outputs can be compared."""
    ours, theirs = lp.PCA(k).fit(x), decomposition.PCA(k).fit(x[:200])
    theirs.components_, theirs.mean_ = ours.components_.copy(), ours.mean_
    given = x[:rows] if method == "transform" else ours.transform(x[:rows])
    calls = {
        name: partial(getattr(model, method), given)
        for name, model in [(OURS, ours), ("scikit-learn", theirs)]
    }
    true = calls["scikit-learn"]()[:1000]
    return Race(calls, lambda found: normwise_error(found[:1000], true))


def collinear(n, d):
    q = np.linalg.qr(random().standard_normal((d, d)))[0]
    x = random().standard_normal((size(n, 400), d)) * np.geomspace(1, 1e-4, d) @ q
    race = fit(x, solvers=("auto", "full"))
    race.error = partial(relative_error, true=race.calls["scikit-learn full"]())
    return race


def stack_race(tables, peer_name, peer):
    """The variances are checked on the first tables, against the SVD of each."""
    first = tables[:200]
    true = np.array([true_variances(x, None) for x in first])
    calls = {OURS: lambda: lp.pca_stack(tables).variances, peer_name: peer}
    return Race(calls, lambda found: relative_error(found[: len(first)], true))


def neighbourhoods(count, n, d):
    tables = random().standard_normal((size(count, 300), n, d))

    def batched():
        z = tables - tables.mean(axis=1, keepdims=True)
        return np.linalg.eigh(z.mT @ z / (n - 1)).eigenvalues[:, ::-1]

    return stack_race(tables, "NumPy", batched)


def rolling_windows(count, n, d):
    windows = sliding_window_view(table(count + n - 1, d), n, axis=0).mT

    def loop():
        return [decomposition.PCA().fit(window).explained_variance_ for window in windows]

    return stack_race(windows, "scikit-learn", loop)


def separation(n, k):
    sources = random().laplace(size=(size(n, 3000), k))
    x = sources @ random().standard_normal((k, k))

    def leak(found):
        """How far the worst-recovered source is from a correlation of 1."""
        return float(1 - np.abs(np.corrcoef(found.T, sources.T)[:k, k:]).max(axis=0).min())

    peer = decomposition.FastICA(k, random_state=0, whiten_solver="eigh")
    return Race(
        {OURS: lambda: lp.ica(x, k).project(x), "FastICA": partial(peer.fit_transform, x)}, leak
    )


def from_corpus(name):
    return pd.read_csv(CORPUS / "tables" / name, index_col=0).select_dtypes("number").to_numpy()


def cases():
    section = "PCA.fit, all components"
    yield Case(section, "150 x 4", lambda: fit(table(150, 4), others=True), 2)
    for d in 3, 8, 16, 21, 32:
        race = partial(lambda d: fit(table(10**6, d), others=d == 32), d)
        yield Case(section, f"1,000,000 x {d}", race, 4, in_every_mode=d == 32)
    forms = {
        "float32": lambda x: x.astype("f4"),
        "Fortran order": np.asfortranarray,
        "every other row": lambda x: x[::2],
        "every other column": lambda x: x[:, ::2],
        "pandas": pd.DataFrame,
        "Polars": pl.DataFrame,
    }
    for name, form in forms.items():
        race = partial(lambda form: fit(form(table(10**6, 32))), form)
        yield Case(section, f"1,000,000 x 32, {name}", race, 1, 1e-2 if name == "float32" else 1e-9)
    yield Case(section, "1,000,000 x 32, standardised", lambda: standardised_fit(table(10**6, 32)))
    yield Case(section, "1,000,000 x 32, collinear", lambda: collinear(10**6, 32), 1, 1e-11)
    yield Case(section, "200,000 x 128", lambda: fit(table(200_000, 128), others=True), 2)
    yield Case(section, "5,003 x 331", lambda: fit(table(5003, 331)))
    if CORPUS.is_dir():
        yield Case(section, "digits, 40 components", lambda: fit(from_corpus("digits.csv"), 40))
        yield Case(section, "NCI60, 63 components", lambda: fit(from_corpus("NCI60.csv"), 63))

    for shape, k, solvers, target in [
        ((10_000, 2000), 50, ("auto", "arpack", "covariance_eigh"), 2),
        ((200, 20_000), 10, ("auto", "arpack", "full"), 2),
        ((70_000, 784), 50, ("auto",), 1),
        ((50_000, 2000, 0.1), 50, ("arpack",), 3),
        ((100_000, 30_000, 0.005), 50, ("arpack",), 1.5),
    ]:
        name = (
            f"{shape[0]:,} x {shape[1]:,}"
            + "".join(f" at {p:.1%}" for p in shape[2:])
            + f", k = {k}"
        )
        race = partial(
            lambda s, k, solvers: fit(table(*s), k, solvers, s[1] == 784), shape, k, solvers
        )
        yield Case("PCA.fit, top components", name, race, target, in_every_mode=shape[1] == 784)
        yield Case(
            "Projection", f"transform {name}", lambda s=shape, k=k: apply("transform", table(*s), k)
        )
        if shape[1] == 784:
            single = partial(lambda s: table(*s).astype("f4"), shape)
            yield Case(
                "PCA.fit, top components",
                f"{name}, float32",
                lambda x=single: fit(x(), 50),
                1,
                1e-3,
            )
            yield Case(
                "Projection",
                f"transform {name}, float32",
                lambda x=single: apply("transform", x(), 50),
                1,
                1e-4,
            )
    for method in "transform", "inverse_transform":
        for rows in 1, 10**6:
            race = partial(
                lambda method, rows: apply(method, table(10**6, 32), 8, rows), method, rows
            )
            yield Case("Projection", f"{method} {rows:,} x 32, k = 8", race)
    section = "pca_stack"
    yield Case(section, "200,000 tables of 16 x 3", partial(neighbourhoods, 200_000, 16, 3), 10)
    yield Case(section, "5,000 windows of 250 x 10", partial(rolling_windows, 5000, 250, 10), 20)
    for n, k in (2000, 3), (200_000, 16):
        yield Case("ICA", f"{n:,} x {k}", partial(separation, n, k), 1, 2e-2)
