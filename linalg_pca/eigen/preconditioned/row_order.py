"""Gathering some rows of X at its top, and putting them back, with no second matrix.

origins[i] is the place at which row i started.
"""

from linalg_pca.core.results import Array
from linalg_pca.runtime.access import load_part, store_part
from linalg_pca.runtime.jit import kernel
from linalg_pca.runtime.simd import W


@kernel
def number_rows(origins: Array) -> None:
    for i in range(len(origins)):
        origins[i] = i


@kernel
def move_to_front(x: Array, origins: Array, sizes: Array, limit: float) -> None:
    """Gather the rows whose size is above the limit, in their order."""
    moved = 0
    for i in range(len(x)):
        if sizes[i] > limit:
            _swap_rows(x, origins, moved, i)
            moved += 1


@kernel
def restore_order(x: Array, origins: Array) -> None:
    for i in range(len(x)):
        while origins[i] != i:  # Each swap takes one row home.
            _swap_rows(x, origins, i, origins[i])


@kernel
def _swap_rows(x: Array, origins: Array, p: int, q: int) -> None:
    origins[p], origins[q] = origins[q], origins[p]
    for j in range(0, x.shape[1], W):
        held = load_part(x, (p, j))
        store_part(x, (p, j), load_part(x, (q, j)))
        store_part(x, (q, j), held)
