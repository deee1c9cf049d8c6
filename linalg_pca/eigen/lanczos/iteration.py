"""Block power iteration that keeps its iterates: block Lanczos, with thick restarts.

Plain power iteration keeps only Aᵏx. Here each new block is made orthogonal to all earlier ones,
and the best pairs in their span (the Ritz pairs) come from the small matrix H = QAQᵀ. When the
basis is full, it shrinks to its best Ritz vectors. Vectors are rows.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.eigen.lanczos.basis import Basis
from linalg_pca.eigen.lanczos.operators import Operator
from linalg_pca.products.dense import product

_MOST_GROWTH, _MOST_NUMBERS = 16, 2**25


@dataclass(frozen=True)
class Ritz:
    """The state of an iteration, valid until its next step. Values are descending."""

    values: Array
    residuals: Array
    products: int
    weights: Array
    basis: Array

    def vectors(self, k: int) -> Array:
        return product(self.weights[:k], self.basis)


def lanczos_steps(
    a: Operator, k: int, start: Array, deflated: Array, random: np.random.Generator
) -> Iterator[Ritz]:
    """Yield ever better Ritz pairs of A, in the space orthogonal to the rows of `deflated`.

    It ends only if the basis comes to span that space.
    """
    planned = _basis_size(a, k, len(start))
    basis = Basis(start, deflated, planned, random)
    products, work, work_at_last_look = 0, 0.0, 0.0
    while basis.pending:
        products += basis.pending
        work += basis.pending * (a.work + 8 * basis.size * a.n)
        basis.extend(a)
        # This interval balances solving H in vain against steps taken after convergence.
        is_due = (work - work_at_last_look) ** 2 > 2 * _solving_work(basis.size) * work
        if basis.is_full or (is_due and basis.size >= k):
            values, weights, residuals = basis.ritz_pairs()
            yield Ritz(values, residuals, products, weights, basis.q[: basis.size])
            work_at_last_look = work
        if basis.is_full and basis.pending:
            kept = k + (basis.capacity - k) // 3
            # A tight cluster that fills all that is kept would stall the restarts. And once they
            # have cost as many products as the whole space would, they have stalled.
            is_crowded = values[k - 1] - values[kept - basis.width] < 1e-5 * np.ptp(values)
            most = max(_MOST_GROWTH * planned, _MOST_NUMBERS // a.n if products > a.n else 0)
            capacity = min((1 + (is_crowded or products > a.n)) * basis.capacity, most)
            basis.restart(values[:kept], weights[:kept], int(capacity))


def _basis_size(a: Operator, k: int, width: int) -> int:
    # A longer basis saves products, and costs orthogonalisation.
    blocks = min(max(math.sqrt(a.work / a.n) / 2, 16), 30)
    return k + max(2 * k, int(blocks) * width)


def _solving_work(m: int) -> float:
    return 5 * m**3 + 2500 * m**2
