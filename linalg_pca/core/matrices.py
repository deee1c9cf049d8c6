"""Checks that a caller's matrix is square, finite and symmetric, or if complex, Hermitian."""

import cmath
from typing import Any

import numpy as np

from linalg_pca.core import symmetry
from linalg_pca.core.arrays import complex_type, float_type, number_array, real_array
from linalg_pca.core.errors import InputError
from linalg_pca.core.machine import require_room
from linalg_pca.core.results import Array

# Checking a matrix and forming its symmetric part hold this many of its size at once.
_COPIES_TO_CHECK = 4
# If a_ij and a_ji agree to this share, they probably differ by rounding, and averaging them moves
# the eigenvalues by about its square. Averaging a wider gap would give unrelated eigenvalues.
_MAX_GAP_TO_AVERAGE = 1e-3


def square_matrices(data: Any, allow_complex: bool = False) -> Array:
    """Return `data` as one square matrix or a stack of them."""
    if hasattr(data, "toarray"):
        raise InputError("The matrix is sparse. Use top_eigenpairs, or pass `a.toarray()`.")
    a = number_array(data, "matrix") if allow_complex else real_array(data, "matrix")
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise InputError(
            f"The matrix has shape {a.shape}, but must be square: (n, n). "
            "For a table of observations, use pca."
        )
    return a


def quietly_as(a: Array, dtype: Any) -> Array:
    """Return A in this type. A number beyond its range becomes infinite, with no warning."""
    if a.dtype == dtype:
        return a
    with np.errstate(over="ignore"):
        return a.astype(dtype)


def entries_read(a: Array, triangle: str | None) -> Array:
    """Return A with zeros for what `UPLO=triangle` leaves unread.

    That is the other triangle, and the imaginary part of the diagonal.
    """
    if triangle is None:
        return a
    entries = np.triu(a) if triangle == "U" else np.tril(a)
    if a.dtype.kind == "c":
        diagonal = np.arange(a.shape[-1])
        entries.imag[..., diagonal, diagonal] = 0
    return entries


def require_valid(a: Array, triangle: str | None, place: tuple[int, ...] = ()) -> None:
    """Raise unless the given triangle is finite, or with none, A is finite and symmetric."""
    if triangle is None:
        require_symmetric(a, place)
    else:
        require_finite(entries_read(a, triangle), place)


def require_finite(a: Array, place: tuple[int, ...] = ()) -> None:
    """Raise if `a` holds NaN or infinity. `place` is its index in a larger stack."""
    dtype = complex_type(a.dtype) if a.dtype.kind == "c" else float_type(a.dtype)
    a = quietly_as(a, dtype)  # A long double can be finite, and too large to work with.
    if not np.isfinite(a).all():
        at = np.argwhere(~np.isfinite(a))[0].tolist()
        raise not_finite_entry([*place, *at], a[tuple(at)])


def finite_ones(a: Array) -> Array:
    """Return the stack with zeros in place of each matrix that is not finite."""
    return np.where(np.isfinite(a).all(axis=(-2, -1), keepdims=True), a, a.dtype.type(0))


def require_symmetric(a: Array, place: tuple[int, ...] = ()) -> None:
    """Raise unless a matrix, or each of a stack, is finite and symmetric but for rounding.

    A complex one must be Hermitian. `place` is the index of `a` in a larger stack. The tuned
    solvers make a quicker and stricter test while they read a matrix, and call this if it fails.
    """
    require_finite(a, place)
    if not a.size:
        return
    n = a.shape[-1]
    is_complex = a.dtype.kind == "c"
    stack = a.reshape(-1, n, n).astype(np.complex128 if is_complex else np.float64, copy=False)
    if is_complex:
        stack = _with_finite_moduli(stack)
    worst = _worst_asymmetry(stack, a.dtype)
    if worst is not None:
        m, row, column = worst
        matrix = [int(index) for index in np.unravel_index(m, a.shape[:-2])]
        at = [*place, *matrix, row, column]
        fault = _not_hermitian_entry if is_complex else asymmetric_entry
        raise fault(at, a[*matrix, row, column], a[*matrix, column, row])


def _with_finite_moduli(stack: Array) -> Array:
    """Scale down each matrix in which |z| overflows, as it can while both parts of z are finite."""
    with np.errstate(over="ignore"):
        overflows = np.isinf(np.abs(stack)).any(axis=(1, 2), keepdims=True)
    return stack * np.where(overflows, 0.25, 1)


def _worst_asymmetry(stack: Array, dtype: Any) -> tuple[int, int, int] | None:
    """Return the matrix, row and column of the worst entry with row ≤ column, if any is wrong."""
    mirrors = stack.mT.conj()
    m, i, j = symmetry.disagree(stack, mirrors, symmetry.asymmetry_limit(dtype)).nonzero()
    if not len(m):
        return None
    n = stack.shape[-1]
    pairs = symmetry.MirrorPairs(m * n + i, m * n + j, stack[m, i, j], mirrors[m, i, j])
    sizes = np.abs(stack)
    row_sizes = np.maximum(sizes.max(axis=1), sizes.max(axis=2))
    worst = symmetry.worst_pair(pairs, stack.real.diagonal(axis1=1, axis2=2), row_sizes, dtype)
    if worst is None:
        return None
    row, column = sorted((i[worst], j[worst]))
    return int(m[worst]), int(row), int(column)


def not_finite_entry(place: list[int], value: float) -> InputError:
    return InputError(f"The matrix holds {value} at {place}. Replace it with a finite number.")


def asymmetric_entry(place: list[int], value: float, mirror: float) -> InputError:
    """Return the error for the widest gap, which is at a place on or above the diagonal."""
    return InputError(
        f"The matrix is not symmetric: entry {place} is {value}, and its mirror is {mirror}. "
        + _asymmetry_remedy(float(value), float(mirror), "a.T")
    )


def _asymmetry_remedy(upper: complex, lower: complex, mirrored: str) -> str:
    if cmath.isclose(upper, lower, rel_tol=_MAX_GAP_TO_AVERAGE):
        return f"If they differ only by rounding, use (a + {mirrored}) / 2."
    remedy = (
        "Correct it, if that is a mistake. If the matrix is a product inv(B) @ A, such as a random "
        "walk's inv(D) @ W, pass its two symmetric factors: eigh(A, b=B)."
    )
    if upper == 0 or lower == 0:
        triangle = "L" if upper == 0 else "U"
        remedy += f" If only one triangle is filled in, eigh(a, UPLO='{triangle}') reads it."
    return remedy


def _not_hermitian_entry(place: list[int], value: Any, mirror: Any) -> InputError:
    *matrix, row, column = place
    start = f"The matrix is not Hermitian: entry {place} is {value!s}, but"
    product = "A covariance is x.conj().T @ x, not x.T @ x."
    if row == column:
        return InputError(f"{start} the diagonal must be real. Correct it. {product}")
    conjugate = mirror.conjugate()
    remedy = _asymmetry_remedy(complex(value), complex(conjugate), "a.conj().T")
    return InputError(
        f"{start} the conjugate of entry {[*matrix, column, row]} is {conjugate!s}. "
        f"{remedy} {product}"
    )


def symmetric_matrix(data: Any) -> Array:
    """Return one checked matrix as a float64 copy that is exactly symmetric."""
    a = square_matrices(data)
    if a.ndim != 2:
        raise InputError(f"This solver takes one matrix, not a stack of shape {a.shape}. Use eigh.")
    require_room(_COPIES_TO_CHECK * a.size, f"A matrix of order {len(a):,}", "Use top_eigenpairs.")
    require_symmetric(a)
    mean = symmetry.symmetric_part(a)
    return np.tril(mean) + np.tril(mean, -1).T
