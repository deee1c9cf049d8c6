"""How a group of small matrices lies in memory, so that vector lanes can rotate them.

The matrices are interleaved: each entry is `size` numbers side by side, one for each matrix. A row
of A holds its even columns, and then its odd ones. For matrices a and b of order 4, it is

    a₀ b₀ a₂ b₂ … padding …    a₁ b₁ a₃ b₃ … padding …

A vector here is a SIMD register of W numbers: 8 with AVX-512, and otherwise 4.
The left members of the pairs (0, 1), (2, 3), … fill one vector, and the right members another.
The size is 1, or W times a power of two. At 1, a vector spans W pairs of one matrix. Otherwise it
spans one pair of W matrices. The arithmetic is the same, so a matrix gets the same bits either way.
"""

from typing import Any, NamedTuple

from linalg_pca.core.results import Array
from linalg_pca.products.vectors import fill
from linalg_pca.runtime.access import as_matrix, entry, load
from linalg_pca.runtime.jit import inline
from linalg_pca.runtime.procedures import procedure
from linalg_pca.runtime.simd import W, splat

#: V takes the rotations of this many rounds at once, so that A and V need not share the cache.
BATCH = 8
# The rows of a group beside those of A and V: the diagonal, the pivots, the cosines and the sines.
_EXTRA_ROWS = 2 + 2 * BATCH


class Group(NamedTuple):
    """`size` matrices of order n, on their way to diagonal form."""

    n: int
    size: int
    #: The diagonal of A, laid out as a row of A is.
    diagonal: Array
    #: The a_pq of each pair of the present round.
    pivots: Array
    #: A row for each round of a batch, with an entry for each pair.
    cosines: Array
    sines: Array
    #: The strict upper triangle of A, with zeros elsewhere.
    a: Array
    #: The eigenvectors so far, in rows. Their entries are interleaved, but in their plain order.
    v: Array


def storage_needed(n: int, size: int) -> int:
    """Return how many numbers `lay_out` uses."""
    return (_EXTRA_ROWS + 2 * n) * _row_length(n, size)


@procedure
def _row_length(n: int, size: int) -> int:
    # Each half has a column to spare for an unpaired index, and a vector for loads that overrun.
    vectors_in_half = ((n // 2 + 1) * size + W - 1) // W + 1
    return 2 * vectors_in_half * W


@inline
def lay_out(storage: Array, n: int, size: int) -> Group:
    """Return an uninitialised group at the start of a contiguous vector."""
    rows = as_matrix(storage, _EXTRA_ROWS + 2 * n, _row_length(n, size))
    return Group(
        n=n,
        size=size,
        diagonal=rows[0],
        pivots=rows[1],
        cosines=rows[2 : 2 + BATCH],
        sines=rows[2 + BATCH : _EXTRA_ROWS],
        a=rows[_EXTRA_ROWS : _EXTRA_ROWS + n],
        v=rows[_EXTRA_ROWS + n :],
    )


@inline
def clear(group: Group) -> None:
    """Set A to zero, and V to I."""
    n, size = group.n, group.size
    fill(group.diagonal, 0.0)
    fill(group.pivots, 0.0)
    for j in range(n):
        fill(group.a[j], 0.0)
        fill(group.v[j], 0.0)
        fill(group.v[j, j * size : (j + 1) * size], 1.0)


@inline
def column(row: Array, j: int, size: int) -> int:
    """Return where column j starts in the diagonal, and so in every row of A."""
    half = len(row) >> 1
    return (j & 1) * half + (j >> 1) * size


@inline
def per_matrix(row: Array, start: int, offset: int, size: int) -> Any:
    """Return the entry at `start`, with each lane taken from that lane's matrix.

    The lanes are those of a vector that lies `offset` numbers on from the start of any entry.
    """
    if size == 1:
        return splat(entry(row, start))
    first_matrix = offset & (size - 1)
    return load(row, start + first_matrix)
