"""The inputs of a comparison: a caller's matrix or table, or generated ones."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from linalg_pca import gallery
from linalg_pca.core.checks import whole_number
from linalg_pca.core.errors import InputError
from linalg_pca.core.machine import require_room
from linalg_pca.core.matrices import symmetric_matrix
from linalg_pca.core.results import Array
from linalg_pca.io.matrix import MATRICES_TO_SOLVE
from linalg_pca.tables.adapters import as_table
from linalg_pca.verify.pairs import densified
from linalg_pca.verify.tasks import PCA, Task

SIZES = (4, 16, 64, 256)
# A random table has this many rows for each column, so that its covariance has full rank.
ROWS_PER_COLUMN = 10
# No machine holds a matrix of this order, and a far larger number would overflow a float.
IMPOSSIBLE_ORDER = 10**9


@dataclass(frozen=True)
class Problem:
    """A task, its matrix or table, and how many pairs are wanted. For the full task, k is None."""

    task: Task
    given: Array
    k: int | None = None

    def smaller(self, order: int) -> "Problem":
        """Return a random problem of the same proportions, whose shorter side is `order`."""
        if self.task.name == PCA:
            rows, columns = (side * order // min(self.given.shape) for side in self.given.shape)
            given = sample_table(rows, columns)
        else:
            given = sample_matrix(order)
        k = self.k and min(self.k, self.task.max_pairs(given))
        return Problem(self.task, given.astype(self.given.dtype), k)


def sample_table(rows: int, columns: int, seed: int = 0) -> Array:
    """Return a table whose variances fall off about as 1/i."""
    noise = np.random.default_rng(seed).standard_normal((rows, columns))
    return noise / np.sqrt(np.arange(1, columns + 1))


def sample_matrix(n: int, seed: int = 0) -> Array:
    """Return a covariance matrix whose eigenvalues fall off about as 1/i."""
    x = sample_table(n, n, seed)
    return x @ x.T


def checked_matrix(data: Any) -> Array:
    """Return a caller's matrix as a dense, symmetric float64 array."""
    if hasattr(data, "shape"):
        _require_room_for(np.prod(data.shape, dtype=float), "this matrix")
    a = symmetric_matrix(densified(data))
    if not a.size:
        raise InputError("The matrix is empty. Pass one with entries.")
    return a


def checked_table(data: Any) -> Array:
    """Return a caller's table as a dense array that any PCA can take. float32 stays float32."""
    table = as_table(data)
    if table.n_rows < 2 or not table.n_columns:
        raise InputError(
            f"The table has shape {table.values.shape}. Pass at least two rows and one column."
        )
    # Some solvers form the covariance, which is the larger of the two for a wide table.
    _require_room_for(max(table.values.shape) * table.n_columns, "this table")
    x = table.less(0.0)
    if not np.isfinite(x).all():
        raise InputError("The table has gaps or infinities. Drop those rows, or fill them first.")
    return x.astype(np.float32) if table.values.dtype == np.float32 else x


def generated_matrices(family: str | None, sizes: Iterable[int], seed: int) -> Iterator[Array]:
    for n in _orders(sizes, rows_per_column=1):
        yield sample_matrix(n, seed) if family is None else gallery.matrix(family, n, seed).matrix


def generated_tables(family: str | None, sizes: Iterable[int], seed: int) -> Iterable[Array]:
    """The gallery's tables each have one size, so `sizes` is for the random ones."""
    if family is None:
        return (sample_table(ROWS_PER_COLUMN * n, n, seed) for n in _orders(sizes, ROWS_PER_COLUMN))
    tables = {case.name: case.table for case in gallery.tables(seed)}
    if family not in tables:
        raise InputError(f"There is no family of tables {family!r}. Choose from {list(tables)}.")
    return [tables[family]]


def _orders(sizes: Iterable[int], rows_per_column: int) -> list[int]:
    listed = sizes if isinstance(sizes, Iterable) else [sizes]
    orders = sorted({whole_number(n, "A size", 1, IMPOSSIBLE_ORDER) for n in listed})
    if not orders:
        raise InputError("There are no sizes. List some, such as 4, 16 and 64.")
    _require_room_for(rows_per_column * orders[-1] ** 2, f"size {orders[-1]:,}")
    return orders


def _require_room_for(entries: float, what: str) -> None:
    require_room(MATRICES_TO_SOLVE * entries, f"Comparing on {what}", "Choose a smaller one.")
