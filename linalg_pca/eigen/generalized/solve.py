"""Av = λBv: validate, reduce to a standard problem, solve that, and transform the vectors back."""

import math
from functools import cache
from typing import Any

import numpy as np

from linalg_pca.core.arrays import complex_type, float_type
from linalg_pca.core.errors import ConvergenceError, InputError
from linalg_pca.core.machine import require_room
from linalg_pca.core.matrices import quietly_as, square_matrices
from linalg_pca.core.results import Array, EighResult
from linalg_pca.core.signs import fix_phases
from linalg_pca.core.subsets import ByValue
from linalg_pca.eigen.check_symmetric import screen_input
from linalg_pca.eigen.generalized.reduce import Reduction, back_transform, reduce_pencils
from linalg_pca.eigen.generalized.refusals import about_matrix, condition_limit, refuse_bad_pencils
from linalg_pca.eigen.hermitian.solve import solve_hermitian
from linalg_pca.eigen.notes import note
from linalg_pca.eigen.request import Request, solve_and_choose
from linalg_pca.runtime.parallel import follow_thread_limit

# Each pencil may need copies of A and B in float64, C, L, and its vectors in two types.
_MATRICES_PER_PENCIL = 6
# Beside those, the standard solver works in this many. The reduction needs fewer.
_WORKING_MATRICES = 7
# A complex entry is embedded as a real 2 x 2 block.
_NUMBERS_PER_COMPLEX_ENTRY = 4


def solve_pencil(a: Array, data_of_b: Any, request: Request) -> EighResult:
    """Return the eigenpairs for two square matrices or stacks. Unwanted vectors have no columns."""
    try:
        b = square_matrices(data_of_b, allow_complex=True)
    except InputError as error:
        raise about_matrix("b", error) from None
    shape = _common_shape(a.shape, b.shape)
    dtype = _result_type(a.dtype, b.dtype)
    if 0 in shape:
        return solve_hermitian(np.empty(shape, dtype), request)
    is_complex = dtype.kind == "c"
    size = math.prod(shape)
    numbers = _MATRICES_PER_PENCIL * size + _WORKING_MATRICES * shape[-1] ** 2
    if is_complex:
        numbers *= _NUMBERS_PER_COMPLEX_ENTRY
    require_room(numbers, "Solving with a second matrix", "Pass fewer or smaller matrices.")
    follow_thread_limit(size)

    reduction = _reduce(a, b, shape, is_complex, request)
    c = (_complex_form(reduction.c) if is_complex else reduction.c).reshape(shape)

    # `subset_by_value` applies to the values as returned, so any rounding to float32 comes first.
    if dtype != c.dtype and isinstance(request.subset, ByValue):
        return solve_and_choose(lambda whole: _solve_reduced(c, reduction, dtype, whole), request)
    return _solve_reduced(c, reduction, dtype, request)


def _solve_reduced(c: Array, reduction: Reduction, dtype: Any, request: Request) -> EighResult:
    try:
        found = solve_hermitian(c, request._replace(triangle="U"))
    except ConvergenceError as error:
        if error.partial is not None:
            error.partial = _in_callers_terms(error.partial, reduction, dtype)
        raise
    return _in_callers_terms(found, reduction, dtype)


def _common_shape(of_a: tuple[int, ...], of_b: tuple[int, ...]) -> tuple[int, ...]:
    if of_a == of_b:
        return of_a
    shapes = f"a has shape {of_a}, and b has shape {of_b}."
    if of_a[-1] != of_b[-1]:
        raise InputError(f"{shapes} Give two matrices of the same order.")
    try:
        return np.broadcast_shapes(of_a, of_b)
    except ValueError:
        raise InputError(f"{shapes} Give one b, or stacks whose leading axes broadcast.") from None


@cache
def _result_type(of_a: Any, of_b: Any) -> Any:
    """Return SciPy's choice: single precision if that holds both matrices exactly."""
    common = np.result_type(of_a, of_b, np.float32)
    return np.dtype(complex_type(common) if common.kind == "c" else float_type(common))


def _reduce(
    a: Array, b: Array, shape: tuple[int, ...], is_complex: bool, request: Request
) -> Reduction:
    """Return the reduction of every pencil, or raise if one is at fault."""
    flat_a, limit_a = _flat_stack(a, shape, is_complex, request.triangle)
    flat_b, limit_b = _flat_stack(b, shape, is_complex, request.triangle)
    reduction, findings, condition = reduce_pencils(flat_a, flat_b, (limit_a, limit_b), is_complex)
    if findings or condition >= condition_limit(b.dtype):
        refuse_bad_pencils(a, b, shape[:-2], reduction, request)
    note("pencil_reduced", shape, condition)
    return reduction


def _flat_stack(
    a: Array, shape: tuple[int, ...], is_complex: bool, triangle: str | None
) -> tuple[Array, float]:
    """Return what `screen_input` does, as one float64 matrix for each pencil."""
    a, limit = screen_input(a, triangle, np.complex128 if is_complex else np.float64)
    if is_complex:
        a = _embedded(a, has_real_diagonal=triangle is not None)
    if len(shape) == 2:
        return a[None], limit  # This spares a microsecond, which one small pencil would feel.
    order = a.shape[-1]
    if a.shape[:-2] != shape[:-2]:
        a = np.broadcast_to(a, (*shape[:-2], order, order))
    return a.reshape(-1, order, order), limit


def _embedded(a: Array, has_real_diagonal: bool) -> Array:
    """Return a complex stack as a real one of twice the order, which the real kernels can reduce.

    A complex vector is its real and imaginary parts in turn, as it lies in memory. An entry x + iy
    then acts as the block [[x, −y], [y, x]], so a Hermitian matrix becomes a symmetric one. If the
    two parts of each index stay together, its Cholesky factor is the real form of the complex one.

    With `has_real_diagonal`, the imaginary part of the diagonal is ignored.
    """
    n = a.shape[-1]
    real_form = np.empty((*a.shape[:-2], 2 * n, 2 * n))
    real_form[..., 0::2, 0::2] = real_form[..., 1::2, 1::2] = a.real
    imaginary = real_form[..., 1::2, 0::2]
    imaginary[...] = a.imag
    if has_real_diagonal:
        imaginary[..., np.arange(n), np.arange(n)] = 0
    real_form[..., 0::2, 1::2] = -imaginary
    return real_form


def _complex_form(real_form: Array) -> Array:
    """Return the stack that these real matrices stand for. Their even rows hold x, −y, x, −y, …"""
    return real_form[:, 0::2].view(np.complex128).conj()


def _in_callers_terms(of_c: EighResult, reduction: Reduction, dtype: Any) -> EighResult:
    """Return the eigenpairs of A and B, in this type, given those of C."""
    values, vectors = of_c
    if vectors.size:
        rows = np.ascontiguousarray(vectors.mT)
        back_transform(rows.reshape(-1, *rows.shape[-2:]).view(np.float64), reduction)
        vectors = rows.mT
        if dtype.kind == "c":
            fix_phases(vectors)
        note("pencil_transformed")
    if vectors.dtype == dtype:
        return EighResult(values, vectors)
    return EighResult(quietly_as(values, float_type(dtype)), quietly_as(vectors, dtype))
