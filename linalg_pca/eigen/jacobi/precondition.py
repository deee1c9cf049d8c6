"""The preconditioner: orthogonal, nearly right eigenvectors, at the speed of products."""

from linalg_pca.core.results import Array
from linalg_pca.core.scaling import square_scale_to
from linalg_pca.eigen.reduction import householder
from linalg_pca.eigen.reduction.divide import LEAF, conquer
from linalg_pca.products.symmetric import MOST_PARTS
from linalg_pca.runtime.access import padded

#: Matrices are scaled to about this size. Squares still fit, and small entries have the most room.
TOP = 2.0**400


def squares(count: int, n: int) -> Array:
    """Return room for some n x n matrices, padded as the steps need."""
    size = -(-n // LEAF) * LEAF
    return padded(count, size, size)


def near_eigenvectors(m: Array, room: Array) -> Array:
    """Return an orthogonal Q, in room[0], whose rows nearly diagonalise M, largest first.

    M is an upper triangle, as `multiply` leaves one, with no entry far above TOP. It is destroyed.
    `room` is three squares.
    """
    n, most = len(m), householder.MOST_AT_ONCE
    block = most if n > 400 else 32 if n > 100 else 16
    rows = padded(3 + MOST_PARTS + most, n)
    d, e, tau, sums, panel = rows[0, :n], rows[1], rows[2], rows[3:-most], rows[-most:]
    householder.tridiagonalise(m, d, e, tau, panel, sums)
    q = conquer(d, e, room)
    # V transposed is quickest to read from short rows.
    householder.reflect_back(q, m, tau, panel, room[1] if n < 128 else padded(n, block), block)
    return q


def unit_for(largest: float) -> float:
    """Return the power of four that brings `largest` near TOP, or as near as a float can."""
    return square_scale_to(largest, 400)
