"""Power iteration with deflation: multiply until one direction is left, remove it, and repeat.

    v ← Av/‖Av‖,    λ = vᵀAv,    until ‖Av − λv‖ is small.

Each product shrinks the error in v by |λ₂/λ₁|, where λ₁ and λ₂ are largest in magnitude, and the
error in the Rayleigh quotient λ by the square of that. Then the pair is deflated:

    Hotelling     A ← A − λvvᵀ
    projection    A ← PAP with P = I − vvᵀ, and later iterates are kept orthogonal to v.
"""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from linalg_pca.core.checks import whole_number
from linalg_pca.core.errors import ConvergenceError
from linalg_pca.core.results import Array, EighResult
from linalg_pca.textbook.acceptance import Acceptance
from linalg_pca.textbook.arguments import chosen, in_order, scaled, step_limit, tolerance, unscaled
from linalg_pca.textbook.vectors import SEED, first_vector, orthonormalized


class Iterate(NamedTuple):
    """One unit vector of `power_steps`.

    Attributes
    ----------
    component, iteration : int
        Which pair is sought, and the products so far. Both count from 0.
    vector : (n,) array
    value, residual : float
        λ = vᵀAv, and ‖Av − λv‖.
    """

    component: int
    iteration: int
    vector: Array
    value: float
    residual: float


class Deflation(NamedTuple):
    """A pair of `power_steps` that has converged, and has been removed from the matrix.

    Attributes
    ----------
    component, vector, value
        As in the last `Iterate`.
    matrix : (n, n) array
        The deflated matrix.
    """

    component: int
    vector: Array
    value: float
    matrix: Array


def iterates(a: Array, v: Array, found: Array) -> Iterator[tuple[Array, float, float]]:
    """Yield v, λ and ‖Av − λv‖ for ever, with v orthogonal to the columns of `found`."""
    while True:
        for _ in range(2):  # The second pass removes the rounding errors of the first.
            v = v - found @ (found.T @ v)
        v = v / np.sqrt(v @ v)
        product = a @ v
        value = float(v @ product)
        r = product - value * v
        yield v, value, float(np.sqrt(r @ r))
        v = product


def hotelling(a: Array, value: float, v: Array) -> Array:
    return a - value * np.outer(v, v)


def projection(a: Array, value: float, v: Array) -> Array:
    half = np.outer(a @ v - value / 2 * v, v)  # PAP multiplied out, at n² cost and not n³.
    return a - (half + half.T)


DEFLATIONS = {"projection": projection, "hotelling": hotelling}


def power_steps(
    a: Any,
    k: int = 1,
    *,
    deflation: str = "projection",
    start: Any = None,
    tol: float = 1e-12,
    max_iterations: int = 100_000,
) -> Iterator[Iterate | Deflation]:
    """Yield each `Iterate`, and a `Deflation` after each one that has converged.

    Pairs appear in order of magnitude, so negative ones may have to be deflated on the way to
    the k largest. If a pair does not converge, the steps simply end.

    Parameters
    ----------
    a, k, deflation, start, tol, max_iterations
        As in `power_iteration`.

    Yields
    ------
    Iterate or Deflation

    Examples
    --------
    >>> steps = power_steps([[2, 1], [1, 2]], start=[1, 0])
    >>> [round(float(next(steps).value), 3) for _ in range(4)]
    [2.0, 2.8, 2.976, 2.997]
    """
    a, exponent = scaled(a, 0)
    n = len(a)
    wanted = whole_number(k, "k", 1, n)
    deflate = chosen(deflation, "deflation", DEFLATIONS)
    max_iterations = step_limit(max_iterations, "max_iterations")
    # Each deflation leaves its residual behind in the later pairs, so each gets a share of tol.
    tol = tolerance(tol) / np.sqrt(n)
    found = np.empty((n, 0))
    norm = 0.0
    for i, first in enumerate(_starts(n, start)):
        run = islice(iterates(a, first, found), max_iterations + 1)
        for j, (v, value, residual) in enumerate(run):
            yield Iterate(i, j, v, *unscaled([value, residual], exponent))
            norm = max(norm, abs(value))
            if residual <= tol * norm:
                break
        else:
            return
        a = deflate(a, value, v)
        yield Deflation(i, v, unscaled(value, exponent), unscaled(a, exponent))
        if deflation == "projection":
            found = np.column_stack([found, v])
        if value >= -tol * norm:  # Later values are smaller in magnitude, so cannot exceed λ ≥ 0.
            wanted -= 1
        if not wanted:
            return


def power_iteration(
    a: Any,
    k: int = 1,
    *,
    deflation: str = "projection",
    start: Any = None,
    tol: float = 1e-12,
    max_iterations: int = 100_000,
) -> EighResult:
    """Return the k algebraically largest eigenpairs, largest first.

    Parameters
    ----------
    a : (n, n) array
    k : int
    deflation : {"projection", "hotelling"}
        Hotelling's vectors drift from orthogonality, as `power_steps` shows. Here Gram–Schmidt
        corrects them at the end.
    start : (n,) array, optional
        The first vector of the first pair. Every other start is random, and seeded.
    tol : float
        The bound on ‖Av − λv‖/‖A‖. A residual this small cannot tell apart two eigenvalues that
        are within some tens of tol·‖A‖, so the smaller may be returned. `lanczos` checks for that.
    max_iterations : int
        For each pair.

    Returns
    -------
    EighResult
        The k eigenvalues, and the eigenvectors in the columns of an (n, k) array.

    Raises
    ------
    ConvergenceError
        If two different eigenvalues are too close in magnitude. Its ``partial`` holds the pairs
        that had converged, and then the last iterate. Also if `start` or Hotelling's deflation
        has led to pairs that are not the largest. ``partial`` then holds those.

    Examples
    --------
    >>> power_iteration([[2, 1], [1, 2]], 2).eigenvalues.round(12)
    array([3., 1.])
    """
    run = power_steps(
        a, k, deflation=deflation, start=start, tol=tol, max_iterations=max_iterations
    )
    last = {step.component: step for step in run}
    steps = list(last.values())
    values = np.array([step.value for step in steps])
    vectors = np.column_stack([step.vector for step in steps])
    if isinstance(steps[-1], Iterate):
        raise ConvergenceError(
            f"Pair {len(steps)} has the residual {steps[-1].residual:.1e} after {max_iterations} "
            "iterations: two eigenvalues are close in magnitude, or tol is too small. "
            "Use top_eigenpairs or jacobi.",
            EighResult(values, vectors),
        )
    if start is not None or deflation == "hotelling":
        return _checked_largest(a, vectors, k, tol)
    return in_order(values, vectors, np.argsort(-values, kind="stable")[:k])


def _checked_largest(a: Any, vectors: Array, k: int, tol: float) -> EighResult:
    """Make the vectors orthonormal, and judge their pairs by A itself, not the deflated matrix."""
    a, exponent = scaled(a, 0)
    v = orthonormalized(vectors, np.random.default_rng(SEED))
    quotients = (v * (a @ v)).sum(axis=0)
    values, v = in_order(quotients, v, np.argsort(-quotients, kind="stable")[:k])
    pairs = EighResult(unscaled(values, exponent), v)
    if not Acceptance(a, tol).are_largest(values, v):
        raise ConvergenceError(
            "These are not the largest pairs: the start has too little of the top eigenvector, or "
            "Hotelling's deflation has lost accuracy. Leave out start and deflation.",
            pairs,
        )
    return pairs


def _starts(n: int, start: Any) -> Array:
    rng = np.random.default_rng(SEED)
    return np.vstack([first_vector(n, start, rng), rng.standard_normal((n - 1, n))])
