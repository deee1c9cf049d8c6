"""Whether Lanczos has found the small eigenvalues as accurately as the entries determine them.

Lanczos leaves an error of ε‖A‖ in every value. But rounding the entries moves a value only by about
ε·Σ v_i²·r_i, where v is its vector and r_i is the length of row i. That sum is the value's *local
scale*. If the rows are alike, the two errors are too. Beside a penalty of 1e16, or in a graded
matrix, Lanczos's error can exceed the value itself.

So each error is compared with ε times its local scale. Where it is far larger, the caller solves
the matrix as an array, or raises if that would cost too much.
"""

from collections.abc import Callable

import numpy as np

from linalg_pca.core.results import Array

#: A matrix with this many entries, as at order 4,096, is solved as an array in under a minute.
MAX_DENSE_ENTRIES = 2**24
#: A Rayleigh quotient errs by about the square of its residual. So a residual of this share of the
#: value leaves about ten digits, and five at worst.
MAX_RELATIVE_RESIDUAL = 1e-5
#: The random products that measure the rows. With this many, one row in 1e8 seems ten times smaller
#: than it is.
ROW_PROBES = 8
# Lanczos errs by 8ε‖A‖, and ‖A‖ can be √n times the length of a row where all rows are alike. This
# many ε of a row allow for that up to n = 250,000.
_ROW_ROUNDINGS = 4096


def local_scales(multiply: Callable[[Array], Array], columns: int, vectors: Array) -> Array:
    """Return Σ v_i²·r_i for each unit column v of `vectors`. `multiply` takes rows x to rows Ax.

    The length r_i of row i is estimated, within a few times, by its products with random vectors.

    A row of zeros has no digits to lose, so each result is at least the smallest nonzero r_i. It is
    also at most the median r_i. Otherwise a few large rows that cancel, as in a penalty that ties
    two unknowns together, would make a large error look like rounding.
    """
    images = multiply(np.random.default_rng(2).uniform(-1, 1, (ROW_PROBES, columns)))
    lengths = np.abs(images, order="C", dtype=np.float64).max(axis=0)
    nonzero = lengths[lengths > 0]
    if not len(nonzero):
        return np.full(vectors.shape[1], np.inf)
    means = np.einsum("i,ij,ij->j", lengths, vectors, vectors)
    return np.clip(means, nonzero.min(), np.median(nonzero))


def is_rounding(errors: Array, scales: Array, eps: float) -> Array:
    """Return whether each error is within the rounding of its local scale."""
    return np.abs(errors) <= _ROW_ROUNDINGS * eps * scales


def is_usable(values: Array, errors: Array, scales: Array, eps: float) -> Array:
    """Return whether each Rayleigh quotient is accurate, or is zero on its local scale."""
    has_digits = errors <= MAX_RELATIVE_RESIDUAL * np.abs(values)
    is_zero = is_rounding(values, scales, eps) & (errors <= MAX_RELATIVE_RESIDUAL * scales)
    return has_digits | is_zero
