"""The properties of a complex Hermitian matrix's eigenpairs.

X + iY ↦ [[X, −Y], [Y, X]] keeps sums, products and 2-norms, and turns a conjugate transpose into a
transpose. So complex pairs are right just if their real forms are, and `pairs` judges those.
"""

from typing import Any

import numpy as np

from linalg_pca.core.arrays import number_array
from linalg_pca.core.checks import flag
from linalg_pca.core.errors import InputError
from linalg_pca.core.matrices import require_symmetric, square_matrices
from linalg_pca.core.results import Array
from linalg_pca.core.signs import SIGN_TOLERANCE
from linalg_pca.core.symmetry import symmetric_part
from linalg_pca.verify.measures import epsilon, largest, longest_column, top_exponent
from linalg_pca.verify.pairs import eigenpairs, well_formed
from linalg_pca.verify.report import Check, Report

# Fixing a phase rounds each modulus a few times, after the leader has been chosen.
_PHASE_ROUNDINGS = 4


def hermitian_eigenpairs(
    a: Any, values: Any, vectors: Any, *, tol: float = 0, top: bool = True, phase: bool = False
) -> Report:
    """Check eigenpairs of a complex Hermitian matrix: all of them or some, in any order.

    The checks and parameters are those of `eigenpairs`, with Vᴴ for Vᵀ, and the limits of order 2n.
    The values must be of a real type.

    Parameters
    ----------
    phase : bool
        Also check that the first of each vector's largest entries is real and positive.

    Examples
    --------
    >>> a = np.array([[0, -1j], [1j, 0]])
    >>> v = np.array([[1, 1], [-1j, 1j]]) / np.sqrt(2)
    >>> hermitian_eigenpairs(a, [-1.0, 1.0], v, phase=True)
    <passed 8 checks>
    >>> hermitian_eigenpairs(a, [-1.0, 1.0], v.conj()).passed
    False
    """
    phase = flag(phase, "phase")
    given = square_matrices(a, allow_complex=True)
    if given.ndim != 2:
        raise InputError(f"Check one matrix at a time, not a stack of shape {given.shape}.")
    require_symmetric(given)
    try:
        vectors = number_array(vectors, "answer")
        values, _ = well_formed(len(given), values, vectors.real)
    except InputError as error:
        return Report(fault=str(error))

    hermitian = _real_form(symmetric_part(given))
    tol += _asymmetry(_real_form(given), hermitian)
    report = eigenpairs(hermitian, np.tile(values, 2), _real_form(vectors), tol=tol, top=top)
    if report.fault or not phase:
        return report
    return Report((*report.checks, _phase_check(vectors)))


def _real_form(z: Array) -> Array:
    x = z.real
    y = z.imag if z.dtype.kind == "c" else np.zeros(z.shape, np.int8)
    return np.block([[x, -y], [y, x]])


def _asymmetry(given: Array, symmetric: Array) -> float:
    """Bound ‖given − symmetric‖/‖symmetric‖, since a solver may read either triangle."""
    exponent = top_exponent(symmetric)
    symmetric = np.ldexp(symmetric, -exponent)
    skew = np.ldexp(given.astype(np.float64), -exponent) - symmetric
    return largest(np.abs(skew).sum(axis=1)) / (longest_column(symmetric) or 1)


def _phase_check(vectors: Array) -> Check:
    """Measure how far from real and positive the leaders are, beside their own size.

    Where rounding leaves it in doubt which entry leads, the best of those that might is taken.
    """
    rounding = _PHASE_ROUNDINGS * epsilon(vectors.real)
    z = vectors.astype(np.complex128)
    sizes = np.abs(z)
    greatest = sizes.max(axis=0, initial=0)
    may_tie = sizes >= (1 - SIGN_TOLERANCE - rounding) * greatest
    surely_ties = sizes >= (1 - SIGN_TOLERANCE + rounding) * greatest
    follows_a_tie = surely_ties.cumsum(axis=0) > surely_ties
    errors = np.abs(z - sizes) / np.where(greatest > 0, greatest, 1)
    best = errors.min(axis=0, where=may_tie & ~follows_a_tie, initial=np.inf)
    return Check("phase", largest(best), rounding)
