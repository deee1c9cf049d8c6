"""`top_eigenpairs`: when to stop the iteration, and how to be sure that no pair was missed."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from linalg_pca.core.checks import real_array, whole_number
from linalg_pca.core.errors import ConvergenceError, InputError
from linalg_pca.core.results import EPS, Array, TopEigenpairs
from linalg_pca.core.signs import signs
from linalg_pca.eigen.lanczos.iteration import Ritz, lanczos_steps
from linalg_pca.eigen.lanczos.operators import Operator, as_operator
from linalg_pca.products.dense import squared_lengths

# Rounding leaves residuals of this many ε‖A‖.
_FLOOR = 8
# After this many products, `top_eigenpairs` settles for the absolute accuracy that it promises.
_PATIENCE = 5000


def top_eigenpairs(
    a: Any, k: int, tol: float = 1e-10, *, start: Any = None, max_products: int | None = None
) -> TopEigenpairs:
    """Return the k algebraically largest eigenpairs of a real symmetric matrix, largest first.

    So 1 comes before −9. SciPy's ``eigsh`` does that with ``which="LA"``, but by default it takes
    the largest in magnitude. The two agree for a positive semidefinite matrix.

    Every copy of a repeated eigenvalue is found, and the same input gives the same bits.

    Parameters
    ----------
    a : (n, n) array, SciPy sparse matrix or LinearOperator
        Any object with a `shape` and a `matvec` will do. It is given vectors of shape (n,).
    k : int
        From 1 to n.
    tol : float
        Bounds ‖Av − λv‖/‖A‖ for each pair, down to rounding. So the accuracy is absolute: for
        the digits of tiny eigenvalues, use `eigh`.
    start : (n,) or (n, b) array, optional
        Guesses at the eigenvectors, in columns. A poor guess costs time only.
    max_products : int, optional
        Give up after multiplying this many vectors. By default, 20n + 10,000.

    Returns
    -------
    TopEigenpairs
        It unpacks as ``values, vectors``, and has `residuals` and `products` too.

    Raises
    ------
    ConvergenceError
        Its ``partial`` is a `TopEigenpairs` of the best pairs so far, with their residuals.

    Examples
    --------
    >>> values, vectors = top_eigenpairs(np.diag([3.0, -9.0, 3.0, 1.0]), 3)
    >>> values.round(12)
    array([3., 3., 1.])
    """
    operator, dtype = as_operator(a)
    k = whole_number(k, "k", 1, operator.n, ", the order of the matrix")
    if not (isinstance(tol, float | int | np.floating) and 0 <= tol < 1):
        raise InputError(f"tol is {tol!r}. Choose a number from 0 to below 1, such as 1e-10.")
    if max_products is not None:
        whole_number(max_products, "max_products", 1, 2**62)
    guesses = None if start is None else _guesses(start, operator.n)
    patience = min(_PATIENCE, max_products or _PATIENCE)
    try:
        found = largest_pairs(
            operator, k, tol, guesses=guesses, most_products=max_products, patience=patience
        )
    except ConvergenceError as error:
        error.partial = _by_convention(error.partial, dtype)
        raise
    return _by_convention(found, dtype)


def _by_convention(found: TopEigenpairs, dtype: Any) -> TopEigenpairs:
    """Return the pairs with the conventional signs, in the type of the results."""
    vectors = (found.eigenvectors * signs(found.eigenvectors)).astype(dtype, copy=False)
    return replace(found, eigenvalues=found.eigenvalues.astype(dtype), eigenvectors=vectors)


def _guesses(start: Any, n: int) -> Array:
    block = real_array(start, "starting block")
    if (
        block.ndim not in (1, 2)
        or len(block) != n
        or not block.size
        or not np.isfinite(block).all()
    ):
        raise InputError(f"The starting block has shape {block.shape}. Pass {n} rows, all finite.")
    rows = block.reshape(n, -1).T.astype(np.float64)
    largest = np.abs(rows).max(axis=1, keepdims=True)
    return rows / np.where(largest > 0, largest, 1)


def largest_pairs(
    a: Operator,
    k: int,
    tol: float,
    *,
    guesses: Array | None = None,
    most_products: int | None = None,
    patience: float = math.inf,
    deflated: Array | None = None,
    deflated_norm: float = 0.0,
) -> TopEigenpairs:
    """Find the top k pairs, orthogonal to the rows `deflated`.

    A block finds no more copies of an eigenvalue than it has rows, and guesses may lack one
    altogether. In either case the pairs found are deflated, and a wider random block looks for
    anything larger than the k-th. `deflated_norm` is ‖A‖ before the caller's deflation, for a
    product XᵀX whose rounding that sets.
    """
    search = _Search(
        a, k, tol, most_products or 20 * a.n + 10_000, patience, deflated_norm * a.unit
    )
    deflated = np.empty((0, a.n)) if deflated is None else deflated
    width = a.block if k > 1 else a.block // 2  # One pair has no copies to find.
    search.extend(guesses, width, deflated)
    is_sure = guesses is None and not search.has_copies(width)
    for _ in range(k + 1):
        if is_sure or len(deflated) + k == a.n:
            break
        before = search.values
        search.extend(None, width, deflated)
        is_sure = bool((search.values == before).all())
        width = width if is_sure else min(2 * width, 32)
    if search.runs > 1 or a.probes:
        search.measure_residuals(must_pass=not len(deflated))
    return search.result()


class _Search:
    """The best k pairs so far."""

    def __init__(
        self, a: Operator, k: int, tol: float, most_products: int, patience: float, outer: float
    ) -> None:
        self.a, self.k, self.tol, self.most_products, self.outer = a, k, tol, most_products, outer
        self.values, self.residuals, self.rows = np.empty(0), np.empty(0), np.empty((0, a.n))
        self.norm, self.products, self.runs = 0.0, a.probes, 0
        self.patience, self.random = patience, np.random.default_rng(0)

    def allowed(self, values: Array) -> Array:
        """Return the residual at which each pair is done. Relative, where rounding permits."""
        floor = _FLOOR * self.a.eps * math.sqrt(self.norm) * math.sqrt(max(self.norm, self.outer))
        if self.products >= self.patience:
            floor = max(floor, self.tol / 4 * self.norm)
        return np.maximum(self.tol / 2 * np.abs(values), floor)

    def extend(self, guesses: Array | None, width: int, deflated: Array) -> None:
        """Iterate in the space beyond the pairs in hand, and take in what beats the k-th."""
        start = self.random.uniform(-1, 1, (width, self.a.n))
        if guesses is not None:
            start = np.vstack([guesses, start[len(guesses) :]])
        deflated = np.vstack([deflated, self.rows])
        bar = (self.values + 2 * self.allowed(self.values))[-1] if self.runs else -math.inf
        k, spent = min(self.k, self.a.n - len(deflated)), self.products
        for ritz in self.steps(k, start, deflated):
            self.norm = max(self.norm, ritz.values[0], -ritz.values[-1])
            self.products = spent + ritz.products
            wanted = int((ritz.values[:k] > bar).sum())
            done = (ritz.residuals[:wanted] <= self.allowed(ritz.values[:wanted])).all()
            if not wanted:  # The top pair need only settle well below the bar.
                enough = max(1e-5 * (bar - ritz.values[0]), self.allowed(ritz.values[0]))
                done = ritz.residuals[0] <= enough
            if done or self.products >= self.most_products:
                break
        values = np.concatenate([self.values, ritz.values[:wanted]])
        best = np.argsort(-values, kind="stable")[: self.k]
        rows = ritz.vectors(wanted)
        self.rows = np.vstack([self.rows, rows])[best] if self.runs else rows
        self.residuals = np.concatenate([self.residuals, ritz.residuals[:wanted]])[best]
        self.values, self.runs = values[best], self.runs + 1
        if not done:
            self.fail(f"{self.products:,} products did not reach tol. Raise tol or max_products.")

    def steps(self, k: int, start: Array, deflated: Array) -> Iterator[Ritz]:
        try:
            yield from lanczos_steps(self.a, k, start, deflated, self.random)
        except ConvergenceError as error:  # An inner step's `partial` holds no pairs of A.
            raise ConvergenceError(str(error), self.result()) from error

    def has_copies(self, width: int) -> bool:
        """Return whether a value above the k-th has as many near copies as a block can find."""
        values, allowed = self.values, self.allowed(self.values)
        last = values[width - 1 :]
        tied = values[: len(last)] - last <= 1e4 * allowed[: len(last)]
        return bool((tied & (values > values[-1] + 2 * allowed)[: len(last)]).any())

    def measure_residuals(self, must_pass: bool) -> None:
        for i in range(0, self.k, 8):
            rows = self.rows[i : i + 8]
            errors = self.a.apply(rows) - self.values[i : i + 8, None] * rows
            self.residuals[i : i + 8] = np.sqrt(squared_lengths(errors))
        self.products += self.k
        rounding = (8 + math.sqrt(self.products + self.a.n)) * _FLOOR * self.a.eps
        if must_pass and self.residuals.max() > max(self.tol, rounding) * self.norm:
            self.fail("The products are too inexact, or too far from symmetric, for tol. Raise it.")

    def fail(self, message: str) -> None:
        raise ConvergenceError(f"Power iteration did not converge. {message}", self.result())

    def result(self) -> TopEigenpairs:
        residuals = np.maximum(self.residuals, EPS * self.norm) / self.a.unit
        return TopEigenpairs(self.values / self.a.unit, self.rows.T, residuals, self.products)
