"""The Lanczos basis Q, and the small matrix H = QAQᵀ. Vectors are rows."""

import numpy as np

from linalg_pca.core.memory import require_room
from linalg_pca.core.results import Array
from linalg_pca.eigen.full import eigh
from linalg_pca.eigen.lanczos.operators import Operator
from linalg_pca.eigen.lanczos.orthogonal import orthonormalise, project_out
from linalg_pca.products.dense import multiply, product, squared_lengths
from linalg_pca.products.vectors import ceil_div, copy
from linalg_pca.runtime.access import padded
from linalg_pca.runtime.jit import kernel, step
from linalg_pca.runtime.parallel import parallel_for

_STRETCH = 256


class Basis:
    """Orthonormal rows, orthogonal to those `deflated`: `size` in H, then the `pending` block."""

    def __init__(
        self, start: Array, deflated: Array, capacity: int, random: np.random.Generator
    ) -> None:
        self.fixed, self.n = deflated.shape
        self.space, self.random, self.rows = self.n - self.fixed, random, deflated
        self.size = self.pending = self._linked = 0
        self.width = min(len(start), self.space)
        self.reserve(capacity)
        self.pending, block = self.width, self.q[: self.width]
        block[:] = start[: self.width]
        project_out(block, deflated)
        orthonormalise(block, deflated, random)

    def reserve(self, capacity: int) -> None:
        """Make room for this many rows, or for the whole space if that is little more."""
        self.capacity = m = self.space if capacity + 2 * self.width > self.space else capacity
        require_room((self.fixed + m) * self.n + 9 * m * m, f"A basis of {m:,} rows", "Lower k.")
        held = self.rows[: self.fixed + self.size + self.pending]
        self.rows = padded(self.fixed + m + self.width, self.n)[:, : self.n]
        self.rows[: len(held)] = held
        self.q, self.h = self.rows[self.fixed :], np.zeros((m, m))

    @property
    def is_full(self) -> bool:
        return not self.pending or self.size + self.pending > self.capacity

    def extend(self, a: Operator) -> None:
        """Take in the pending block. What is new in its image is the next."""
        old, new = self.size, self.size + self.pending
        image = self.q[new : new + self.pending]
        image[:] = a.apply(self.q[old:new])
        # In exact arithmetic, the image has no part along the rows before the last two blocks.
        self.h[old:new, self._linked : new] = project_out(image, self.q[self._linked : new])
        if self.fixed:
            project_out(image, self.rows[: self.fixed])
        self._linked, self.size, self.pending = old, new, min(self.width, self.space - new)
        known = self.rows[: self.fixed + new]
        # `_outside` has rows with the lengths and angles of the image's new part.
        if self.pending == len(image):
            self._outside = orthonormalise(image, known, self.random)
        else:  # The space is used up, or nearly.
            self._outside = image * bool(self.pending)
            if self.pending:
                orthonormalise(image[: self.pending], known, self.random)

    def ritz_pairs(self) -> tuple[Array, Array, Array]:
        """Return the best values in the span, descending; their vectors' weights; and residuals."""
        values, columns = eigh(self.h[: self.size, : self.size], "L")
        weights = columns.T[::-1]
        # Only the last block's image leaves the span.
        errors = product(weights[:, self._linked :], self._outside)
        return values[::-1], weights, np.sqrt(squared_lengths(errors))

    def restart(self, values: Array, weights: Array, capacity: int) -> None:
        """Shrink to these Ritz pairs. The pending block stays, so the iteration loses no step."""
        kept, m = weights.shape
        _recombine(self.q[:m], weights, padded(8, kept, _STRETCH))
        self.q[kept : kept + self.pending] = self.q[m : m + self.pending]
        self.size, self._linked = kept, 0
        if capacity > self.capacity:
            self.reserve(capacity)
        self.h[:] = 0
        np.fill_diagonal(self.h[:kept], values)


@kernel
def _recombine(q: Array, weights: Array, room: Array) -> None:
    parallel_for(_recombine_part, (q, weights, room), len(room), q.size * (len(weights) + 16))


@step
def _recombine_part(part: int, q: Array, weights: Array, room: Array) -> None:
    """Q ← weights·Q in place, a stretch of columns at a time, so as to need no second basis."""
    stretches = ceil_div(q.shape[1], _STRETCH)
    for i in range(stretches * part // len(room), stretches * (part + 1) // len(room)):
        columns = q[:, i * _STRETCH : (i + 1) * _STRETCH]
        new = room[part, :, : columns.shape[1]]
        multiply(new, weights, columns, 1.0, 0)
        copy(columns, new)
