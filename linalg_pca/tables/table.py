"""`Table`: rows in memory, in the one form that the rest of the package reads."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.core.memory import require_room
from linalg_pca.core.results import Array

Names = tuple[str, ...] | None
Result = TypeVar("Result")


class Source(Protocol):
    """A caller's rows, wherever they are: in memory, in chunks, or in Dask."""

    def blocks(self) -> Iterator["Table"]:
        """Yield the rows in order, with one block in memory at a time."""

    def gather(self, function: Callable[["Table"], Result]) -> list[Result]:
        """Return the function's result for each block, computed where that block lies."""

    def map_rows(self, function: Callable[["Table"], Array], names: Sequence[str]) -> Any:
        """Return the function's rows of results in the caller's own kind of container."""


@dataclass(frozen=True)
class Frame:
    """All that is needed to give results back in the caller's kind of frame.

    `library` is "pandas", "polars" or "pyarrow". `labels` name its columns, in their own type.
    Only pandas has an `index`.
    """

    library: str
    labels: Any
    index: Any = None

    def like(self, values: Array, names: Sequence[str]) -> Any:
        if self.library == "pandas":
            pandas = import_module("pandas")
            return pandas.DataFrame(values, index=self.index, columns=list(names), copy=False)
        import narwhals

        backend: Any = self.library
        return narwhals.from_numpy(values, schema=list(names), backend=backend).to_native()


class Imputation(NamedTuple):
    """How many components filled a table's gaps, and what that divided the other variances by."""

    rank: int
    noise_factor: float


@dataclass(eq=False, slots=True)
class Table:
    """Rows by columns of real numbers, with NaN in any gap. It is a `Source` of one block.

    Attributes
    ----------
    values : array or CSR matrix
        In a type that the kernels read. Often the caller's own memory, so it is never written to.
    epsilon : float or (d,) array
        The relative spacing of the types that the columns were stored in.
    names : tuple of str, or None
    base : (d,) array or None
        What was subtracted, exactly, from columns of integers that a float would round.
    frame : Frame or None
    first_row : int
        The number of the first row among all the caller's, for messages.
    imputation : Imputation or None
    """

    values: Any
    epsilon: Array | float
    names: Names = None
    base: Array | None = None
    frame: Frame | None = None
    first_row: int = 0
    imputation: Imputation | None = None

    @property
    def n_rows(self) -> int:
        return int(self.values.shape[0])

    @property
    def n_columns(self) -> int:
        return int(self.values.shape[1])

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.values, np.ndarray)

    @property
    def library(self) -> str | None:
        return self.frame.library if self.frame else None

    @property
    def index(self) -> Any:
        return self.frame.index if self.frame else None

    def blocks(self) -> Iterator["Table"]:
        yield self

    def gather(self, function: Callable[["Table"], Result]) -> list[Result]:
        return [function(self)]

    def map_rows(self, function: Callable[["Table"], Array], names: Sequence[str]) -> Any:
        return self.like(function(self), names)

    def like(self, values: Array, names: Sequence[str]) -> Any:
        """Return a row of results for each row, as a data frame if the table was one."""
        return self.frame.like(values, names) if self.frame else values

    def rows(self, chosen: Any) -> "Table":
        """Return some of the rows, without the frame."""
        skipped = chosen.start if isinstance(chosen, slice) else 0
        values = self.values[chosen]
        return replace(self, values=values, frame=None, first_row=self.first_row + skipped)

    def only_columns(self, positions: Any) -> "Table":
        return replace(
            self,
            values=self.values[:, positions],
            epsilon=np.broadcast_to(self.epsilon, self.n_columns)[positions],
            names=self.names and tuple(self.names[j] for j in positions),
            base=None if self.base is None else self.base[positions],
        )

    def matched(self, expected: Names) -> "Table":
        """Return the `expected` columns, in that order. Without names, they go by position."""
        if expected is None or self.names in (None, expected):
            return self
        return self.only_columns(column_positions(self.names or (), expected))

    def less(self, origin: Array | float) -> Array:
        """Return the dense float64 array x − origin. It keeps the digits of large integers."""
        require_room(2 * self.n_rows * self.n_columns, "A dense copy of the table", "Use a sample.")
        values = self.values.toarray() if self.is_sparse else self.values
        shift = origin if self.base is None else origin - self.base
        return np.subtract(values, shift, dtype=np.float64)


def column_names(labels: Iterable[Any]) -> tuple[str, ...]:
    names = tuple(map(str, labels))
    if len(set(names)) < len(names):
        repeated = Counter(names).most_common(1)[0][0]
        raise InputError(f"The table has several columns named {repeated!r}. Rename them.")
    return names


def column_positions(names: Sequence[str], expected: Sequence[str]) -> list[int]:
    """Return where each expected name stands among `names`."""
    position = {name: j for j, name in enumerate(names)}
    if absent := [name for name in expected if name not in position]:
        listed = ", ".join(map(repr, absent[:5])) + (", ..." if len(absent) > 5 else "")
        raise InputError(f"The table lacks the fitted columns {listed}. Add or rename them.")
    return [position[name] for name in expected]


def require_same_width(chunk: int, before: int) -> None:
    if chunk != before:
        raise InputError(
            f"A chunk has {chunk} columns, and the rows before it {before}. "
            "Give every chunk the same columns."
        )


def stacked(blocks: Sequence[Table]) -> Table:
    """Return the blocks as one table, which is sparse if any of them is."""
    first = blocks[0]
    if len(blocks) == 1:
        return first
    for block in blocks:
        require_same_width(block.n_columns, first.n_columns)
    names = next((block.names for block in blocks if block.names), None)
    blocks = [block.matched(names) for block in blocks]
    require_room(2 * sum(block.values.size for block in blocks), "The table", "Use fewer rows.")

    base = next((block.base for block in blocks if block.base is not None), None)
    if base is not None:
        values = np.vstack([block.less(base) for block in blocks])
    elif any(block.is_sparse for block in blocks):
        from scipy import sparse

        values = sparse.vstack([sparse.csr_array(block.values) for block in blocks], format="csr")
    else:
        values = np.vstack([block.values for block in blocks])
    epsilon = np.zeros(first.n_columns)
    for block in blocks:
        np.maximum(epsilon, block.epsilon, out=epsilon)
    index = joined_index([block.index for block in blocks])
    frame = first.frame and replace(first.frame, index=index)
    return Table(values, epsilon, names, base, frame, first.first_row, first.imputation)


def joined_index(indexes: list[Any]) -> Any:
    """Return the blocks' pandas indexes as one, or None unless every block has one."""
    if any(index is None for index in indexes):
        return None
    return indexes[0].append(indexes[1:]) if indexes[1:] else indexes[0]
