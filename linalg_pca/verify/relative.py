"""How many digits of its smallest variances a fit got right.

A limit in terms of the largest variance cannot see them: zero is within ε‖S‖ of any that is small
enough. They need a reference that keeps their digits, which is LAPACK's one-sided Jacobi SVD.
"""

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.verify.measures import ALL_DIGITS, correct_digits

# A plain SVD errs by ε times the largest singular value, so one within this factor keeps 13 digits.
# The same factor is the most that a score may cancel, and the least that it must exceed rounding.
_MARGIN = 1000
# dgejsv's options, as SciPy numbers them: rows and columns may be badly scaled; skip U; find V.
_FULLY_GRADED = 2
_SKIP = 3
_FIND = 0


def digits_of_variances(x: Array, plain: Array, deviations: Array, roundings: Array) -> float:
    """Return the fewest correct digits in a variance that the table's cells determine.

    X is centred and scaled so that S = XᵀX, and `plain` are its singular values by a plain SVD.
    `deviations` are the fit's, and `roundings` the rounding of each column's cells, in X's units.
    """
    k = min(len(deviations), len(plain))
    most_noise = np.sqrt(roundings @ roundings)
    if plain[k - 1] > max(plain[0] / _MARGIN, most_noise * _MARGIN):
        return _fewest_digits(deviations[:k], plain[:k])
    singular, axes = _jacobi_svd(x)
    singular = singular[:k]
    squared_axes = axes[:, :k] ** 2
    # The deviation that a score would have if its terms did not cancel.
    uncancelled = np.sqrt(np.sum(x**2, axis=0) @ squared_axes)
    noise = np.sqrt(roundings**2 @ squared_axes)
    is_determined = (singular * _MARGIN > uncancelled) & (singular > _MARGIN * noise)
    return _fewest_digits(deviations[:k][is_determined], singular[is_determined])


def definite_eigenvalues(a: Array) -> Array:
    """Return the eigenvalues of a graded definite matrix, ascending, each to about 15 digits.

    They are the squared singular values of its Cholesky factor (Demmel and Veselić).
    """
    singular, _ = _jacobi_svd(np.linalg.cholesky(a.astype(np.float64)).T)
    return singular[::-1] ** 2


def _fewest_digits(deviations: Array, exact: Array) -> float:
    return float(correct_digits(deviations**2, exact**2).min(initial=ALL_DIGITS))


def _jacobi_svd(x: Array) -> tuple[Array, Array]:
    """Return X's singular values, largest first, and its right singular vectors in columns."""
    from scipy.linalg.lapack import dgejsv  # The reference: LAPACK, through SciPy.

    if len(x) >= x.shape[1]:
        singular, _, axes, scales, *_ = dgejsv(x, joba=_FULLY_GRADED, jobu=_SKIP, jobv=_FIND)
    else:  # It takes tall matrices only.
        singular, axes, _, scales, *_ = dgejsv(x.T, joba=_FULLY_GRADED, jobu=_FIND, jobv=_SKIP)
    return singular * (scales[1] / scales[0]), axes
