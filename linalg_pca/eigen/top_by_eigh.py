"""The top pairs of a dense matrix, picked from all its pairs where that is quicker than Lanczos."""

import numpy as np

from linalg_pca.core.errors import ConvergenceError
from linalg_pca.core.memory import fits
from linalg_pca.core.results import Array, EighResult, TopEigenpairs
from linalg_pca.eigen.full import eigh
from linalg_pca.eigen.lanczos.operators import Operator
from linalg_pca.eigen.lanczos.which import Which
from linalg_pca.eigen.notes import note

# The two routes take about as long at order 128 + 4k, as measured on flat and decaying spectra.
_BREAK_EVEN_ORDER = 128
_ORDER_PER_PAIR = 4
# `eigh` takes up to eight n x n matrices, and is given a scaled copy.
_MATRICES = 9


def prefers_eigh(n: int, k: int) -> bool:
    return n <= _BREAK_EVEN_ORDER + _ORDER_PER_PAIR * k and fits(_MATRICES * n * n)


def solve_by_eigh(entries: Array, a: Operator, k: int, which: Which) -> TopEigenpairs:
    """Return the k most wanted pairs of `a`, the scaled operator of these entries."""
    scaled = np.multiply(entries, a.scale, dtype=np.float64)
    try:
        whole = eigh(scaled, "U")  # The triangle that the products read.
    except ConvergenceError as error:
        error.partial = _most_wanted(error.partial, a, k, which)
        raise
    return _most_wanted(whole, a, k, which)


def _most_wanted(whole: EighResult, a: Operator, k: int, which: Which) -> TopEigenpairs:
    note("solved_whole", a.n, k)
    descending = whole.eigenvalues[::-1]
    chosen = which.order(descending)[:k]
    values = descending[chosen]
    rows = whole.eigenvectors.T[::-1][chosen]
    residuals = a.residuals(values, rows)
    note("residuals_measured", residuals, a)
    return TopEigenpairs(values, rows.T, residuals, products=k)
