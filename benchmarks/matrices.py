"""All the eigenpairs of real symmetric matrices, one at a time and in stacks, and subsets."""

from functools import partial

import numpy as np
import scipy.linalg

import linalg_pca as lp
from benchmarks import peers
from benchmarks.case import CORPUS, OURS, Case, Race
from benchmarks.errors import (
    chosen_pairs_error,
    eigenpair_error,
    normwise_error,
    relative_error,
    worst,
)
from benchmarks.families import covariance, dense, real_matrix, stack_height

REAL_MATRICES = "plat362", "494_bus", "reorientation_1", "gr_30_30", "1138_bus"


def all_pairs(a, method="auto"):
    calls = {OURS: partial(lp.eigh, a, method=method), "NumPy": partial(np.linalg.eigh, a)}
    if a.ndim == 2:  # Divide and conquer is faster than SciPy's default.
        calls["SciPy"] = partial(scipy.linalg.eigh, a, driver="evd", check_finite=False)
    else:
        calls |= peers.jax(lambda jnp, a: jnp.linalg.eigh(a, symmetrize_input=False), a)
    return Race(calls | peers.torch_eigh(a), partial(eigenpair_error, a))


def values_alone(a):
    calls = {OURS: partial(lp.eigvalsh, a), "NumPy": partial(np.linalg.eigvalsh, a)}
    if a.ndim > 2:
        calls |= peers.jax(lambda jnp, a: jnp.linalg.eigvalsh(a, symmetrize_input=False), a)
    return Race(calls, partial(normwise_error, true=np.linalg.eigvalsh(a)))


def stack(n):
    return all_pairs(covariance(n, stack_height(n * n)))


def one_matrix(family, n, race=all_pairs):
    return race(dense(family, n))


def cholesky_and_dgejsv(a):
    # For scaled columns, right vectors only, in the full range, not transposed or perturbed.
    r = scipy.linalg.cholesky(a)
    values, _, vectors, work, _, _ = scipy.linalg.lapack.dgejsv(r, 0, 3, 0, 0, 0, 0)
    return (values[::-1] * work[0] / work[1]) ** 2, vectors[:, ::-1]


def every_digit(a):
    true = cholesky_and_dgejsv(a)[0]

    def error(found):
        return worst(relative_error(found[0], true), eigenpair_error(a, found))

    return Race({OURS: partial(lp.eigh, a), "dgejsv": partial(cholesky_and_dgejsv, a)}, error)


def every_digit_with_numpy(a):
    race = every_digit(a)
    race.calls["NumPy"] = partial(np.linalg.eigh, a)
    return race


def subset(n, first, last, by_value=False, function="eigh"):
    """The subset runs between two fractions of the way through the spectrum."""
    a = dense("covariance", n)
    spectrum = np.linalg.eigvalsh(a)
    low = int(first * len(a))
    high = int(np.ceil(last * len(a))) - 1
    if by_value:
        midpoints = (spectrum[:-1] + spectrum[1:]) / 2
        choice = {"subset_by_value": (midpoints[low - 1], midpoints[high])}
    else:
        choice = {"subset_by_index": (low, high)}
    calls = {
        OURS: partial(getattr(lp, function), a, **choice),
        "SciPy": partial(getattr(scipy.linalg, function), a, check_finite=False, **choice),
    }
    true = spectrum[low : high + 1]
    if function == "eigvalsh":
        return Race(calls, partial(normwise_error, true=true))
    return Race(calls, partial(chosen_pairs_error, a, true=true, norm=spectrum[-1]))


def one_matrix_cases():
    case = partial(Case, "One matrix")
    for n in 401, 1103, 1901, 2999:
        prepare = partial(one_matrix, "covariance", n)
        yield case(f"covariance, n = {n:,}", prepare, 1.3, in_every_mode=n == 401)
    for n in 401, 1103, 1901, 2999:
        prepare = partial(one_matrix, "covariance", n, partial(all_pairs, method="jacobi"))
        yield case(f'covariance by method="jacobi", n = {n:,}', prepare)
    for family in "scales over 2 decades", "scales over 6 decades":
        for n in 401, 1499:
            yield case(f"{family}, n = {n:,}", partial(one_matrix, family, n))
    for n in 203, 701, 1499:
        yield case(f"indefinite, n = {n:,}", partial(one_matrix, "indefinite", n), 1.5)
        yield case(f"eigvalsh, n = {n:,}", partial(one_matrix, "covariance", n, values_alone), 1.5)
    for family in "RBF kernel", "clustered":
        for n in 211, 1009, 1901:
            yield case(f"{family}, n = {n:,}", partial(one_matrix, family, n), 1.1)
        prepare = partial(one_matrix, family, 1009, partial(all_pairs, method="jacobi"))
        yield case(f'{family} by method="jacobi", n = 1,009', prepare)
    for family in "second difference", "random tridiagonal":
        for n in 211, 1009:
            yield case(f"{family}, n = {n:,}", partial(one_matrix, family, n))
    for name in REAL_MATRICES if CORPUS.is_dir() else ():
        yield case(name, lambda name=name: all_pairs(real_matrix(name)))
    for family in "decaying to 1e-12", "singular":
        yield case(f"{family}, n = 601", partial(one_matrix, family, 601))
    yield case(
        "float32 covariance, n = 601",
        lambda: all_pairs(dense("covariance", 601).astype(np.float32)),
        tolerance=1e-6,
        peer_tolerance=1e-4,
    )
    for n in 4, 15, 33, 61, 131:
        yield case(f"covariance, n = {n}", partial(one_matrix, "covariance", n))
    yield case("eigvalsh, n = 41", partial(one_matrix, "covariance", 41, values_alone), 0.5)
    yield case("clustered, n = 41", partial(one_matrix, "clustered", 41))


def stack_cases():
    case = partial(Case, "Stacks")
    for n in 33, 50, 77, 128:
        yield case(f"n = {n}", partial(stack, n), 1.3, {"NumPy": 2.5})
    for n, target in {2: 20, 3: 20, 4: 20, 7: 10, 16: 6, 27: 3}.items():
        yield case(f"n = {n}", partial(stack, n), 1, {"NumPy": target}, in_every_mode=n == 16)


def subset_cases():
    case = partial(Case, "Subsets")
    for n in 301, 1103:
        yield case(f"top 1% by index, n = {n:,}", partial(subset, n, 0.99, 1))
    yield case("lowest 10% by index, n = 701", partial(subset, 701, 0, 0.1))
    yield case("middle 20% by value, n = 701", partial(subset, 701, 0.4, 0.6, by_value=True))
    yield case("eigvalsh, top 1%, n = 701", partial(subset, 701, 0.99, 1, function="eigvalsh"))


def every_digit_cases():
    case = partial(Case, "One matrix, to every digit")
    yield case("covariance, n = 509", partial(one_matrix, "covariance", 509, every_digit), 10)
    yield case("graded, n = 509", partial(one_matrix, "graded", 509, every_digit_with_numpy), 3)
