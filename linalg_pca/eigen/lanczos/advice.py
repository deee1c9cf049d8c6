"""What to tell a caller who needs shift-invert or a second matrix, which are not offered.

Both need a sparse factorisation. The caller can make one with SciPy, and pass it as an operator.
"""

import logging
import math
import time
from typing import Any

from linalg_pca.core.errors import InputError

_RECIPES = "'The smallest pairs of a large sparse matrix' in docs/eigenproblems.md"
FOR_SMALLEST = (
    "For the smallest pairs of a sparse positive definite K, pass "
    "LinearOperator(K.shape, splu(K.tocsc()).solve), from scipy.sparse.linalg, and ask for its "
    f"largest: their values are 1/λ. See {_RECIPES}."
)
FOR_SHIFT = (
    "For the pairs nearest sigma, pass LinearOperator(K.shape, splu((K - sigma * I).tocsc()).solve)"
    ", from scipy.sparse.linalg, with which='magnitude': its values are 1/(λ − sigma). "
    f"See {_RECIPES}."
)
FOR_SECOND_MATRIX = (
    f"For Kv = λMv, pass both as arrays to eigh(K, b=M). If they are too large, see {_RECIPES}."
)
_FOR_EIGSH_KEYWORD = {
    "M": FOR_SECOND_MATRIX,
    "Minv": FOR_SECOND_MATRIX,
    "sigma": FOR_SHIFT,
    "OPinv": FOR_SHIFT,
    "mode": FOR_SHIFT,
    "v0": "Pass the vector as start.",
    "maxiter": "Pass max_products, which counts products with the matrix.",
    "ncv": "Omit it: the basis grows as it is needed.",
    "rng": "Omit it: the random start is always the same.",
    "return_eigenvectors": "Omit it, and take the result's .eigenvalues.",
}

# A search counts as slow after this long. The clock starts only after some products, so that it
# does not count the compiling of kernels.
_SLOW_SECONDS = 3
_UNTIMED_PRODUCTS = 100


def refuse_eigsh_options(which: Any, options: dict[str, Any]) -> None:
    """Raise if `top_eigenpairs` was given these keywords, or eigsh's M in `which`'s place."""
    is_second_matrix = len(getattr(which, "shape", ())) == 2
    if not (options or is_second_matrix):
        return
    # A second matrix decides the remedy, whatever comes with it.
    name = "M" if is_second_matrix or options.get("M") is not None else next(iter(options))
    if name not in _FOR_EIGSH_KEYWORD:
        raise TypeError(f"top_eigenpairs() got an unexpected keyword argument {name!r}")
    raise InputError(f"top_eigenpairs does not take eigsh's {name}. {_FOR_EIGSH_KEYWORD[name]}")


class SlowSearchNotice:
    """Logs the quicker way to the smallest pairs, once, when a search for them has become slow."""

    def __init__(self) -> None:
        self._due = math.inf
        self._is_given = False

    def give_if_due(self, products: int) -> None:
        if self._is_given or products < _UNTIMED_PRODUCTS:
            return
        now = time.monotonic()
        self._due = min(self._due, now + _SLOW_SECONDS)
        if now >= self._due:
            self._is_given = True
            logging.getLogger("linalg_pca").warning(
                "top_eigenpairs is still running, and converges slowly. %s", FOR_SMALLEST
            )
