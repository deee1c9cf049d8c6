"""Which pivots (p, q), p < q, Jacobi's method rotates, and three orders in which to visit them."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from linalg_pca.core.results import EPS, Array

Pivot = tuple[int, int]


def needs_rotation(a: Array, p: int | Array, q: int | Array) -> Array:
    """Return whether |a_pq| > ε√|a_pp·a_qq|.

    Judging an entry by its own diagonal, and not by ‖A‖, keeps the digits of tiny eigenvalues.
    """
    return abs(a[p, q]) > EPS * abs(a[p, p]) ** 0.5 * abs(a[q, q]) ** 0.5


def exceeds_norm(a: Array, p: int | Array, q: int | Array) -> Array:
    """Return whether |a_pq| > ε‖A‖, with the largest entry for ‖A‖. Most texts stop on this."""
    return abs(a[p, q]) > EPS * abs(a).max(initial=0)


STOPS = {"diagonal": needs_rotation, "norm": exceeds_norm}


def cyclic(a: Array) -> Iterator[Pivot]:
    """Go row by row."""
    return combinations(range(len(a)), 2)


def largest(a: Array) -> Iterator[Pivot]:
    """Take the largest entry that is left, as Jacobi did. `a` changes between the yields."""
    p, q = np.triu_indices(len(a), 1)
    for _ in range(len(p)):
        sizes = np.where(needs_rotation(a, p, q), abs(a[p, q]), 0)
        best = np.argmax(sizes)
        yield int(p[best]), int(q[best])


def round_robin(a: Array) -> Iterator[Pivot]:
    """Pair the indices as in a tournament. A round shares no index, so it could run at once."""
    n = len(a)
    seats = list(range(n + n % 2))  # With odd n, whoever meets the extra seat sits out.
    for _ in seats[1:]:
        for i in range(len(seats) // 2):
            p, q = sorted((seats[i], seats[-1 - i]))
            if q < n:
                yield p, q
        seats.insert(1, seats.pop())


ORDERS = {"cyclic": cyclic, "largest": largest, "round-robin": round_robin}
