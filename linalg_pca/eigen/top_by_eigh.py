"""The top pairs of a matrix, picked from all its pairs where that is quicker or more accurate."""

from linalg_pca.core.errors import ConvergenceError
from linalg_pca.core.memory import fits
from linalg_pca.core.results import Array, EighResult, TopEigenpairs
from linalg_pca.core.symmetry import symmetric_part
from linalg_pca.eigen.full import eigh
from linalg_pca.eigen.lanczos.operators import Operator
from linalg_pca.eigen.lanczos.small_values import MAX_DENSE_ENTRIES
from linalg_pca.eigen.lanczos.which import Which
from linalg_pca.eigen.notes import note

# The two routes take about as long at order 128 + 4k, as measured on flat and decaying spectra.
_BREAK_EVEN_ORDER = 128
_ORDER_PER_PAIR = 4
# `eigh` takes up to eight n x n matrices, and is given a copy.
_MATRICES = 9


def prefers_eigh(n: int, k: int) -> bool:
    return n <= _BREAK_EVEN_ORDER + _ORDER_PER_PAIR * k and fits(_MATRICES * n * n)


def can_afford_eigh(n: int) -> bool:
    return n * n <= MAX_DENSE_ENTRIES and fits(_MATRICES * n * n)


def solve_by_eigh(entries: Array, a: Operator, k: int, which: Which) -> TopEigenpairs:
    """Return the k most wanted pairs, unscaled. `a` is the scaled operator of these entries."""
    try:
        # Scaling the entries could take the smallest rows out of range.
        whole = eigh(symmetric_part(entries), "U")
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
    residuals = a.residuals(values * a.scale, rows)
    note("residuals_measured", residuals, a)
    return TopEigenpairs(values, rows.T, residuals / a.scale, products=k)
