"""PCA and ICA of tables in memory."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
from sklearn import decomposition
from sklearn.preprocessing import StandardScaler

import linalg_pca as lp
from benchmarks import peers
from benchmarks.case import CORPUS, OURS, TOLERANCE, Case, Race, random, size
from benchmarks.errors import component_error
from benchmarks.families import orthonormal
from benchmarks.peers import components_of
from benchmarks.samples import as_bytes, centred, error_function, real_table, table, with_gaps

# Ours is the promise for float32. The peers' lets scikit-learn's float32 sums count as right.
IN_FLOAT32 = {"tolerance": 5e-7, "peer_tolerance": 1e-2}
# scikit-learn hands this to `svds`, which squares it.
ARPACK_TOL = np.sqrt(TOLERANCE / 2)
ARPACK = "scikit-learn arpack"
# The Intel extension and faiss solve a whole covariance, which takes minutes for a wider table.
MAX_COLUMNS_FOR_COVARIANCE = 4000


def ours(x, k=None, **options):
    return components_of(lp.PCA(k, **options).fit(x))


def scikit_learn(x, k=None, solver="auto"):
    model = decomposition.PCA(k, svd_solver=solver, tol=ARPACK_TOL, random_state=0)
    return components_of(model.fit(x))


def fit(x, k=None, solvers=("auto",), error=None):
    calls = {OURS: partial(ours, x, k)}
    calls |= {f"scikit-learn {solver}": partial(scikit_learn, x, k, solver) for solver in solvers}
    race = Race(calls, error or error_function(centred(x), k), stoppable=(ARPACK,))
    if isinstance(x, np.ndarray):
        if x.shape[1] <= MAX_COLUMNS_FOR_COVARIANCE:
            race.calls |= peers.intelex_pca(x, k) | peers.faiss_pca(x, k)
        if x.size > 10**6:
            race.flops = x.size * min(x.shape)
            race.bytes_read = x.nbytes
    return race


def fit_of(shape, k=None, solvers=("auto",), form=lambda x: x):
    return fit(form(table(*shape)), k, solvers)


def as_float32(x):
    return x.astype(np.float32)


def as_whole_floats(x):
    return as_float32(as_bytes(x))


def fit_of_bytes(shape, k):
    """Left to itself, scikit-learn would convert to float64, which is slower."""
    x = as_bytes(table(*shape))
    calls = {
        OURS: partial(ours, x, k),
        "scikit-learn in float32": lambda: scikit_learn(as_float32(x), k),
    }
    calls |= peers.intelex_pca(x, k) | peers.faiss_pca(x, k)
    return Race(calls, error_function(centred(x), k))


def collinear(n, d):
    x = random().standard_normal((size(n, 200), d)) * np.geomspace(1, 1e-4, d) @ orthonormal(d, d)
    z = centred(x)
    true = np.linalg.svd(z, compute_uv=False) ** 2 / (len(z) - 1)
    return fit(x, None, ("auto", "full"), partial(component_error, z.T @ z / (len(z) - 1), true))


def standardised(shape):
    x = table(*shape)

    def theirs():
        variances, axes = scikit_learn(StandardScaler().fit_transform(x))
        return variances * (1 - 1 / len(x)), axes  # The scaler divides by N.

    calls = {OURS: partial(ours, x, standardize=True), "scikit-learn": theirs}
    return Race(calls, error_function(centred(x) / x.std(axis=0, ddof=1)))


def scaled(shape, k, is_pareto):
    x = table(*shape)
    given = np.linspace(1, 2, x.shape[1])

    def divided():
        return x / (np.sqrt(x.std(axis=0, ddof=1)) if is_pareto else given)

    calls = {
        OURS: partial(ours, x, k, scale="pareto" if is_pareto else given),
        "scikit-learn": lambda: scikit_learn(divided(), k),
    }
    return Race(calls, error_function(centred(divided()), k))


def uncentred(shape, k):
    x = table(*shape)

    def truncated_svd(algorithm):
        model = decomposition.TruncatedSVD(k, algorithm=algorithm, tol=ARPACK_TOL, random_state=0)
        model.fit(x)
        return model.singular_values_**2 / (x.shape[0] - 1), model.components_.T

    def by_scatter():
        values, vectors = np.linalg.eigh(x.T @ x / (len(x) - 1))
        return values[::-1][:k], vectors[:, ::-1][:, :k]

    calls = {OURS: partial(ours, x, k, center=False)}
    if isinstance(x, np.ndarray):
        calls["NumPy"] = by_scatter
    for algorithm in "arpack", "randomized":
        calls[f"TruncatedSVD {algorithm}"] = partial(truncated_svd, algorithm)
    return Race(calls, error_function(x, k))


def filled_with_means(shape, k):
    x = with_gaps(table(*shape), 0.02)

    def filled():
        return np.where(np.isnan(x), np.nanmean(x, axis=0), x)

    calls = {
        OURS: partial(ours, x, k, missing="mean"),
        "NumPy and scikit-learn": lambda: scikit_learn(filled(), k),
    }
    return Race(calls, error_function(centred(filled()), k))


def separation(n, k):
    sources = random().laplace(size=(size(n, 3000), k))
    x = sources @ random().standard_normal((k, k))

    def recovery_error(found):
        """How far the worst-recovered source is from a correlation of 1."""
        return float(1 - np.abs(np.corrcoef(found.T, sources.T)[:k, k:]).max(axis=0).min())

    peer = decomposition.FastICA(k, random_state=0, whiten_solver="eigh")
    calls = {OURS: lambda: lp.ica(x, k).project(x), "FastICA": partial(peer.fit_transform, x)}
    return Race(calls, recovery_error)


def top_cases():
    case = partial(Case, "PCA.fit, top components")

    def in_float32(shape, k, target, solvers=("auto",)):
        name = "{:,} x {:,}, k = {}, float32".format(*shape, k)
        return case(name, partial(fit_of, shape, k, solvers, as_float32), target, **IN_FLOAT32)

    shape = 100_003, 701
    name = "100,003 x 701, k = 50"
    yield in_float32(shape, 50, 1.6)
    yield case(f"{name}, uint8", partial(fit_of_bytes, shape, 50), 2.2, peer_tolerance=1e-2)
    prepare = partial(fit_of, shape, 50, form=as_whole_floats)
    yield case(f"{name}, whole numbers in float32", prepare, 2.2, **IN_FLOAT32)
    yield case(name, partial(fit_of, shape, 50), 1.8)
    yield case("100,003 x 701, k = 10", partial(fit_of, shape, 10), 2.5)
    yield in_float32((300_007, 768), 10, 2)
    yield in_float32((200_003, 1536), size(256, 20), 1.2, ("covariance_eigh",))
    yield in_float32((400_009, 101), 20, 2.5)
    yield in_float32((20_011, 5003), 10, 3, ("arpack",))
    yield in_float32((10_007, 20_011), 20, 3, ("arpack",))
    prepare = partial(fit_of, (30_011, 3001), 60, ("covariance_eigh", "arpack"))
    yield case("30,011 x 3,001, k = 60", prepare, 4)
    yield case("2,003 x 50,021, k = 10", partial(fit_of, (2003, 50_021), 10, ("arpack",)), 2)
    prepare = partial(fit_of, (200, 20_000), 10, ("arpack", "auto", "full"))
    yield case("200 x 20,000, k = 10", prepare, 2)
    for shape, target in ((20_000, 2000, 0.1), 3), ((40_000, 12_000, 0.005), 1.5):
        name = "{:,} x {:,} at {:.1%}, k = 50".format(*shape)
        yield case(name, partial(fit_of, shape, 50, ("arpack",)), target)


def option_cases():
    case = partial(Case, "PCA.fit, scaling and gaps")
    shape = 100_003, 101
    name = "100,003 x 101"
    yield case(f"standardised, {name}", partial(standardised, shape))
    yield case(f"Pareto, {name}, k = 10", partial(scaled, shape, 10, is_pareto=True))
    yield case(f"given divisors, {name}, k = 10", partial(scaled, shape, 10, is_pareto=False))
    yield case(f"means for 2% of gaps, {name}, k = 10", partial(filled_with_means, shape, 10))
    yield case(f"uncentred, {name}, k = 10", partial(uncentred, shape, 10))
    prepare = partial(uncentred, (20_000, 8000, 0.005), 30)
    yield case("uncentred, 20,000 x 8,000 at 0.5%, k = 30", prepare)


def all_component_cases():
    case = partial(Case, "PCA.fit, all components")
    yield case("150 x 4", partial(fit_of, (150, 4)), 2)
    for d in 3, 21, 32:
        yield case(f"1,000,000 x {d}", partial(fit_of, (10**6, d)), 4, in_every_mode=d == 32)
    shape = 10**6, 32
    yield case("1,000,000 x 32, float32", partial(fit_of, shape, form=as_float32), **IN_FLOAT32)
    forms = {
        "Fortran order": np.asfortranarray,
        "every other column": lambda x: x[:, ::2],
        "pandas": pd.DataFrame,
        "Polars": pl.DataFrame,
    }
    for name, form in forms.items():
        yield case(f"1,000,000 x 32, {name}", partial(fit_of, shape, form=form))
    yield case("200,000 x 32, collinear", partial(collinear, 200_000, 32), tolerance=1e-11)
    yield case("200,000 x 128", partial(fit_of, (200_000, 128)), 2)
    prepare = partial(fit_of, (60_013, 784), form=as_float32)
    yield case("60,013 x 784, float32", prepare, 1.1, **IN_FLOAT32)
    yield case("5,003 x 331", partial(fit_of, (5003, 331)))
    if CORPUS.is_dir():
        yield case("digits, 40 components", lambda: fit(real_table("digits.csv"), 40))
        yield case("NCI60, 63 components", lambda: fit(real_table("NCI60.csv"), 63))


def ica_cases():
    for n, k in (2000, 3), (200_000, 16):
        yield Case("ICA", f"{n:,} x {k}", partial(separation, n, k), tolerance=2e-2)
