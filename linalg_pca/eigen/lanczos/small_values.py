"""Whether Lanczos has found the digits that a matrix holds for its small values.

Lanczos leaves errors of ε‖A‖ in every value. But rounding the entries moves a value only by ε times
the size of the rows on which its vector lies. If the rows are alike, the two errors are too. Beside
a penalty of 1e16, or in a graded matrix, Lanczos's error can exceed the value itself.

So each error is compared with the size of the vector's own rows. Where it is far above their
rounding, the caller solves the matrix as an array, or raises if that would cost too much.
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


def row_sizes(multiply: Callable[[Array], Array], columns: int) -> Array:
    """Estimate the length of each row of A, within a few times. `multiply` takes rows v to rows Av.

    A row's product with a random vector has about the row's length, so an operator shows it too.
    """
    images = multiply(np.random.default_rng(2).uniform(-1, 1, (ROW_PROBES, columns)))
    return np.abs(images, order="C", dtype=np.float64).max(axis=0)


def own_row_sizes(sizes: Array, vectors: Array) -> Array:
    """Return, for each unit column v, the mean of the rows' sizes with the weights v_i².

    A row of zeros has no digits to lose, so no result is below the least of the other rows. Nor is
    any above their median: a few large rows that cancel, as a penalty that ties two unknowns
    together does, must not excuse an error in the rest.
    """
    present = sizes[sizes > 0]
    if not len(present):
        return np.full(vectors.shape[1], np.inf)
    means = np.einsum("i,ij,ij->j", sizes, vectors, vectors)
    return np.clip(means, present.min(), np.median(present))


def is_rounding(errors: Array, own_sizes: Array, eps: float) -> Array:
    """Return whether each error is within the rounding of its vector's own rows."""
    return np.abs(errors) <= _ROW_ROUNDINGS * eps * own_sizes


def is_usable(values: Array, errors: Array, own_sizes: Array, eps: float) -> Array:
    """Return whether each Rayleigh quotient has digits, or is a zero beside its own rows."""
    has_digits = errors <= MAX_RELATIVE_RESIDUAL * np.abs(values)
    is_zero = is_rounding(values, own_sizes, eps) & (errors <= MAX_RELATIVE_RESIDUAL * own_sizes)
    return has_digits | is_zero
