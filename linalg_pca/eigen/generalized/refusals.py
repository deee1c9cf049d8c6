"""The full checks of the pencils that the reduction flagged, and the errors for those at fault.

The reduction refuses nothing. It records its findings, and a bound on each B's condition number.
"""

from functools import cache
from typing import Any

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.core.matrices import entries_read, require_finite, require_symmetric
from linalg_pca.core.results import EPS, Array
from linalg_pca.core.symmetry import symmetric_part
from linalg_pca.eigen.generalized.reduce import (
    NO_FACTOR,
    NOT_FINITE,
    OUT_OF_RANGE,
    SYMMETRY_NEEDS_CHECK,
    Reduction,
)
from linalg_pca.eigen.hermitian.solve import solve_hermitian
from linalg_pca.eigen.notes import without_notes
from linalg_pca.eigen.request import Request

# With a unit diagonal, the least eigenvalue of a singular scatter matrix was measured at up to 3ε
# of the greatest if it has few rows, and 12ε if it has a million.
_NOISE_ROUNDINGS = 32
# Half precision only stores a matrix, which rounds it once. Its sums are made in float32 at least.
_COARSEST_SUM_EPS = float(np.finfo(np.float32).eps)
# This replaces an entry that overflows when B is scaled to a unit diagonal. B stays indefinite.
_LARGE = 1e200

_IF_SINGULAR = (
    "If it is a scatter of too few rows, or of constant or dependent columns, solve within its "
    "range. 'A singular second matrix' in docs/eigenproblems.md shows how."
)
_IF_INDEFINITE = "If a is positive definite, exchange the two, and take reciprocals of the values."


@cache
def condition_limit(dtype: Any) -> float:
    """Return the κ from which a B of this type, with a unit diagonal, may as well be singular."""
    eps = float(np.finfo(dtype).eps) if dtype.kind in "fc" else EPS
    eps_of_sums = min(max(eps, EPS), _COARSEST_SUM_EPS)
    return 1 / max(_NOISE_ROUNDINGS * eps_of_sums, eps)


def about_matrix(name: str, error: InputError) -> InputError:
    """Return an error of `core.matrices`, which knows of one matrix, with this matrix's name."""
    message = str(error).replace("The matrix", f"The matrix {name}", 1)
    return InputError(message.replace("(a + a.", f"({name} + {name}."))


def refuse_bad_pencils(
    a: Array, b: Array, stack_shape: tuple[int, ...], reduction: Reduction, request: Request
) -> None:
    """Raise for a pencil that is at fault, if any is. `a` and `b` are as the caller gave them."""
    findings = reduction.findings.reshape(stack_shape)
    for name, matrices in ("a", a), ("b", b):
        try:
            _require_finite_and_symmetric(matrices, findings, request)
        except InputError as error:
            raise about_matrix(name, error) from None
    _require_definite(b, findings, reduction.conditions.reshape(stack_shape), request.triangle)

    is_out_of_range = findings & OUT_OF_RANGE != 0
    if is_out_of_range.any():
        raise InputError(
            f"The eigenvalues{_at(_first(is_out_of_range))} are too large or too small for "
            "float64, which holds 1e-308 to 1e308. Multiply a or b by a constant."
        )


def _require_finite_and_symmetric(matrices: Array, findings: Array, request: Request) -> None:
    """With nan_policy="propagate", a pencil that is not finite is spared every other check."""
    is_finite = findings & NOT_FINITE == 0
    if not (request.propagates or is_finite.all()):
        require_finite(entries_read(matrices, request.triangle))
    needs_check = is_finite & (findings & SYMMETRY_NEEDS_CHECK != 0)
    if needs_check.any():
        is_checked = _of_own_stack(needs_check, matrices)
        require_symmetric(np.where(is_checked[..., None, None], matrices, matrices.dtype.type(0)))


def _require_definite(b: Array, findings: Array, conditions: Array, triangle: str | None) -> None:
    limit = condition_limit(b.dtype)
    is_refused = _of_own_stack(findings & NO_FACTOR != 0, b)
    needs_check = _of_own_stack(conditions >= limit, b)
    if needs_check.any():
        # The bound can be far too high, so it is the eigenvalues themselves that decide.
        values = _scaled_eigenvalues(b[needs_check], triangle)
        is_refused[needs_check] |= values[:, 0] * limit <= values[:, -1]
    if is_refused.any():
        place = _first(is_refused)
        raise _not_definite(b[place], place, triangle)


def _of_own_stack(is_marked: Array, matrices: Array) -> Array:
    """Turn a mark for each pencil into one for each of these matrices, which pencils may share."""
    own_shape = matrices.shape[:-2]
    padded_shape = (1,) * (is_marked.ndim - len(own_shape)) + own_shape
    shared_axes = tuple(axis for axis, length in enumerate(padded_shape) if length == 1)
    return np.array(is_marked.any(axis=shared_axes)).reshape(own_shape)


def _first(is_marked: Array) -> tuple[int, ...]:
    return tuple(np.argwhere(is_marked)[0].tolist())


def _at(place: tuple[int, ...]) -> str:
    return f" at {list(place)}" if place else ""


@without_notes
def _scaled_eigenvalues(b: Array, triangle: str | None) -> Array:
    """Return the eigenvalues of each B, once it is scaled to a unit diagonal."""
    dtype = np.complex128 if b.dtype.kind == "c" else np.float64
    entries = symmetric_part(b) if triangle is None else b.astype(dtype)
    roots = np.sqrt(entries.diagonal(axis1=-2, axis2=-1).real)
    with np.errstate(all="ignore"):
        scaled = entries / roots[..., None] / roots[..., None, :]
    scaled = np.nan_to_num(scaled, posinf=_LARGE, neginf=-_LARGE)
    request = Request(
        triangle or "L", with_vectors=False, precondition=True, propagates=False, subset=None
    )
    return solve_hermitian(scaled, request).eigenvalues


def _not_definite(b: Array, place: tuple[int, ...], triangle: str | None) -> InputError:
    start = f"The matrix b{_at(place)} is not positive definite:"
    diagonal = b.diagonal().real
    i = int(diagonal.argmin())
    if diagonal[i] <= 0:
        remedy = _IF_SINGULAR if diagonal[i] == 0 else _IF_INDEFINITE
        return InputError(f"{start} entry {[*place, i, i]} is {diagonal[i]}. {remedy}")

    values = _scaled_eigenvalues(b, triangle)
    spectrum = (
        f"With a unit diagonal, its eigenvalues run from {values[0]:.2g} to {values[-1]:.2g}."
    )
    if -values[0] * condition_limit(b.dtype) > values[-1]:
        return InputError(f"{start} it is indefinite. {spectrum} {_IF_INDEFINITE} {_IF_SINGULAR}")
    remedy = _IF_SINGULAR
    if condition_limit(b.dtype) < condition_limit(np.dtype(np.float64)):
        remedy += f" If it only needs more digits than {b.dtype}, compute it in double precision."
    return InputError(f"{start} it is singular, at least within rounding. {spectrum} {remedy}")
