"""A summary of each block of a source, merged into one, with every block read once."""

from collections.abc import Callable
from typing import Any

import numpy as np

from linalg_pca.core.arrays import real_array
from linalg_pca.core.errors import InputError
from linalg_pca.tables.adapters.lazy import DaskSource
from linalg_pca.tables.table import Result, Source, Table

#: Each task of Dask's tree merges this many summaries. Fewer would need more tasks, and more
#: would need more memory.
BRANCHES = 8


def merged_blocks(
    source: Source, summarise: Callable[[Table, Any], Result], weights: Any
) -> Result:
    """Return the sum of ``summarise(block, its weights)``. There is one weight for each row."""
    if isinstance(source, Table):
        return summarise(source, weights)
    if isinstance(source, DaskSource):
        return _as_a_tree(source, summarise, weights)
    return _in_turn(source, summarise, weights)


def _in_turn(source: Source, summarise: Callable[[Table, Any], Any], weights: Any) -> Any:
    """Merge each block into the total as it comes, so that only one is in memory."""
    if weights is not None:
        weights = np.atleast_1d(real_array(weights, "list of weights"))
    total = None
    n_rows = 0
    for block in source.blocks():
        n_rows += block.n_rows
        block_weights = None if weights is None else weights[block.first_row : n_rows]
        part = summarise(block, block_weights)
        total = part if total is None else total + part
    if weights is not None and len(weights) != n_rows:
        raise InputError(f"There are {len(weights)} weights for {n_rows} rows. Pass one for each.")
    return total


def _as_a_tree(source: DaskSource, summarise: Callable[[Table, Any], Any], weights: Any) -> Any:
    """Merge in Dask. The tree is fixed by the chunking, so a lost worker changes no bit."""
    import dask

    if weights is None:
        parts = source.delayed(lambda block: summarise(block, None))
    else:
        parts = source.delayed(summarise, _weights_by_block(weights, source.heights))
    merge = dask.delayed(_sum, pure=False)
    while len(parts) > 1:
        parts = [merge(*parts[i : i + BRANCHES]) for i in range(0, len(parts), BRANCHES)]
    return parts[0].compute()


def _weights_by_block(weights: Any, heights: tuple[int, ...] | None) -> Any:
    import dask.array

    if heights is None or np.shape(weights) != (sum(heights),):
        raise InputError(
            "Weights need a Dask array with known chunk sizes, and one number for each row. "
            "Use to_dask_array(lengths=True)."
        )
    return dask.array.asarray(weights).rechunk((heights,)).to_delayed()


def _sum(first: Any, *others: Any) -> Any:
    return sum(others, start=first)
