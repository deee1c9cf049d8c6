"""A closer look at the pairs that the reduction doubted, and the errors for those at fault.

The reduction refuses nothing. It records its findings, and a bound on each B's condition number.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.core.matrices import require_finite, require_symmetric
from linalg_pca.core.results import EPS, Array
from linalg_pca.core.symmetry import symmetric_part
from linalg_pca.eigen.notes import without_notes
from linalg_pca.eigen.pair.reduce import (
    DOUBTFUL_SYMMETRY,
    NO_FACTOR,
    NOT_FINITE,
    OUT_OF_RANGE,
    Reduction,
)
from linalg_pca.eigen.request import Request
from linalg_pca.eigen.standard import solve_standard

# With a unit diagonal, the least eigenvalue of a singular scatter matrix comes out as up to
# MEASURED
_NOISE_ROUNDINGS = 8
_VALUES_ALONE = Request("L", with_vectors=False, precondition=True, propagates=False, subset=None)

_IF_SINGULAR = (
    "If it is a scatter of too few rows or of dependent columns, reduce the columns first, as with "
    "pca. Or add a small multiple of its diagonal."
)
_IF_INDEFINITE = "If a is positive definite, exchange the two, and take reciprocals of the values."


@cache
def condition_limit(dtype: Any) -> float:
    """Return the κ from which a B of this type, with a unit diagonal, may as well be singular."""
    eps = float(np.finfo(dtype).eps) if dtype.kind in "fc" else EPS
    return 1 / (_NOISE_ROUNDINGS * max(eps, EPS))


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Say which of the two matrices an error is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"In {name}: {error}") from None


def refuse_bad_pairs(
    a: Array, b: Array, stack_shape: tuple[int, ...], reduction: Reduction, request: Request
) -> None:
    """Raise for a pair that is at fault, if any is. `a` and `b` are as the caller gave them."""
    findings = reduction.findings.reshape(stack_shape)
    is_finite = findings & NOT_FINITE == 0
    for name, matrices in ("a", a), ("b", b):
        with blaming(name):
            if not request.propagates and not is_finite.all():
                require_finite(_entries_read(matrices, request.triangle))
            is_doubtful = is_finite & (findings & DOUBTFUL_SYMMETRY != 0)
            if is_doubtful.any():
                is_checked = _of_own_stack(is_doubtful, matrices)
                require_symmetric(np.where(is_checked[..., None, None], matrices, 0))

    has_no_factor = _of_own_stack(findings & NO_FACTOR != 0, b)
    conditions = reduction.conditions.reshape(stack_shape)
    may_be_singular = _of_own_stack(conditions >= condition_limit(b.dtype), b)
    if has_no_factor.any():
        place = _first(has_no_factor)
        raise _not_definite(b[place], place, request.triangle)
    if may_be_singular.any():
        _require_well_conditioned(b, may_be_singular, request.triangle)

    if (findings & OUT_OF_RANGE).any():
        place = _first(findings & OUT_OF_RANGE != 0)
        raise InputError(
            f"The eigenvalues{_at(place)} are too large or too small for float64, which holds "
            "1e-308 to 1e308. Multiply a or b by a constant."
        )


def _entries_read(matrices: Array, triangle: str | None) -> Array:
    if triangle is None:
        return matrices
    return np.triu(matrices) if triangle == "U" else np.tril(matrices)


def _of_own_stack(is_marked: Array, matrices: Array) -> Array:
    """Turn a mark for each pair into one for each of these matrices, which pairs may share."""
    own_shape = matrices.shape[:-2]
    padded_shape = (1,) * (is_marked.ndim - len(own_shape)) + own_shape
    shared_axes = tuple(axis for axis, length in enumerate(padded_shape) if length == 1)
    return np.reshape(np.any(is_marked, axis=shared_axes), own_shape)


def _first(is_marked: Array) -> tuple[int, ...]:
    return tuple(np.argwhere(is_marked)[0].tolist())


def _at(place: tuple[int, ...]) -> str:
    return f" at {list(place)}" if place else ""


def _require_well_conditioned(b: Array, is_doubtful: Array, triangle: str | None) -> None:
    """The bound can be n² times too high, so it is the eigenvalues themselves that decide."""
    values = _scaled_eigenvalues(b[is_doubtful], triangle)
    is_singular = np.zeros_like(is_doubtful)
    is_singular[is_doubtful] = values[:, 0] * condition_limit(b.dtype) <= values[:, -1]
    if is_singular.any():
        place = _first(is_singular)
        raise _not_definite(b[place], place, triangle)


@without_notes
def _scaled_eigenvalues(b: Array, triangle: str | None) -> Array:
    """Return the eigenvalues of each B, once it is scaled to a unit diagonal."""
    if triangle is None:
        lower = symmetric_part(b)
    else:
        lower = np.tril(b.mT if triangle == "U" else b).astype(np.float64)
    roots = np.sqrt(lower.diagonal(axis1=-2, axis2=-1))
    with np.errstate(over="ignore"):
        scaled = lower / roots[..., None] / roots[..., None, :]
    # Any entry beyond 1 makes B indefinite, so one that overflowed need only stay large.
    return solve_standard(np.nan_to_num(scaled, posinf=1e300, neginf=-1e300), _VALUES_ALONE)[0]


def _not_definite(b: Array, place: tuple[int, ...], triangle: str | None) -> InputError:
    start = f"The matrix b{_at(place)} is not positive definite:"
    diagonal = b.diagonal().real
    i = int(diagonal.argmin())
    if diagonal[i] <= 0:
        remedy = "Leave that variable out of both matrices." if diagonal[i] == 0 else _IF_INDEFINITE
        return InputError(f"{start} entry {[*place, i, i]} is {diagonal[i]}. {remedy}")

    values = _scaled_eigenvalues(b, triangle)
    spectrum = (
        f"With a unit diagonal, its eigenvalues run from {values[0]:.2g} to {values[-1]:.2g}."
    )
    if -values[0] * condition_limit(b.dtype) > values[-1]:
        return InputError(f"{start} it is indefinite. {spectrum} {_IF_INDEFINITE} {_IF_SINGULAR}")
    remedy = _IF_SINGULAR
    if values[0] * condition_limit(np.dtype(np.float64)) > values[-1] and b.dtype.itemsize < 8:
        remedy += f" If it only needs more digits than {b.dtype} has, compute it in float64."
    return InputError(f"{start} it is singular, at least within rounding. {spectrum} {remedy}")
