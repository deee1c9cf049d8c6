"""A stack of tables through the steps of `pca`, on the vector lanes.

The stack is cut into parts, for the threads, and each part into groups of a few packs, which
Jacobi's method solves together. A group is finished while it is in the cache: see `_fit_group`.
"""

from typing import NamedTuple

from linalg_pca.core.results import Array
from linalg_pca.eigen.jacobi.stacks import group_size
from linalg_pca.fitting.stack.outputs import Outputs, write_converged
from linalg_pca.fitting.stack.pack import (
    IS_CONVERGED,
    IS_PENDING,
    MAX_COLUMNS,
    MAX_PARTS,
    Options,
    is_set,
    pack_at,
    pack_numbers,
    row_length,
)
from linalg_pca.fitting.stack.passes import first_pass, second_pass
from linalg_pca.fitting.stack.solve import solve_packs
from linalg_pca.fitting.stack.tiles import Source, Tile, lay_out_tile, source_of
from linalg_pca.products.vectors import ceil_div, fill
from linalg_pca.runtime.access import as_matrix
from linalg_pca.runtime.jit import inline, kernel, step
from linalg_pca.runtime.parallel import fixed_share, follow_thread_limit, parallel_for
from linalg_pca.runtime.scratch import CAPACITY, scratch
from linalg_pca.runtime.simd import W, any_lane

# A table of more cells than this is faster in `pca`, which shares one table among the threads.
_MAX_CELLS = 2**18
# One or two second passes are nearly always enough. A table that needs more is left to `pca`.
_MAX_SOLVES = 5
# The passes over a table of more cells than this take longer than its rotations. Solving
# several packs together would gain little, and leave fewer parts for the threads.
_MAX_CELLS_TO_GROUP = 1024
# The work of reading a cell, and of a solve in multiples of d³, in the units of `parallel_for`.
_CELL_WORK = 80
_SOLVE_WORK = 100


class _Workspace(NamedTuple):
    #: The packs of a group, end to end, and their matrices as Jacobi's method lays them out.
    packs: Array
    jacobi: Array
    tile: Tile
    #: Interleaved matrices, for `solve_packs` and for `second_pass`.
    matrices: Array
    loadings: Array


def suits_lanes(n_rows: int, d: int) -> bool:
    return d <= MAX_COLUMNS and n_rows * d <= _MAX_CELLS


def fit_on_lanes(out: Outputs, tables: Array, weights: Array | None, options: Options) -> None:
    """Write the result of each table that converges on the lanes. `out.is_written` says which."""
    follow_thread_limit(tables.size + out.axes.size)
    _fit_parts(out, source_of(tables, weights), options)


@kernel
def _fit_parts(out: Outputs, source: Source, options: Options) -> None:
    count, d, _ = out.axes.shape
    cells = source.n_rows * d
    size = W if cells > _MAX_CELLS_TO_GROUP else max(group_size(d, count), W)
    per_part = ceil_div(count, MAX_PARTS * size) * size
    work = count * (_CELL_WORK * cells + _SOLVE_WORK * d**3)
    arguments = (per_part, size, out, source, options)
    parallel_for(_fit_part, arguments, ceil_div(count, per_part), work)


@step
def _fit_part(
    part: int, per_part: int, size: int, out: Outputs, source: Source, options: Options
) -> None:
    count, d, _ = out.axes.shape
    n_packs = size // W
    packs = scratch(1, CAPACITY)[0, : n_packs * pack_numbers(d)]
    rows = as_matrix(scratch(1, CAPACITY)[0], 3 * d + 1, row_length(d))
    workspace = _Workspace(
        packs=packs,
        jacobi=scratch(1, CAPACITY)[0],
        tile=lay_out_tile(scratch(1, CAPACITY)[0], source.n_rows, d),
        matrices=rows[: 2 * d],
        loadings=rows[2 * d :],
    )
    # Stale padding changes no result, but could be subnormal, which some processors are slow on.
    fill(packs, 0.0)
    for j in range(d + 1):
        fill(workspace.loadings[j], 0.0)

    numbers = fixed_share(part, per_part, count)
    for first in range(numbers.start, numbers.stop, size):
        _fit_group(out, source, first, n_packs, workspace, options)


@inline
def _fit_group(
    out: Outputs, source: Source, first: int, n_packs: int, workspace: _Workspace, options: Options
) -> None:
    """Fit the tables from number `first`. Each is written as soon as it has converged."""
    d = out.axes.shape[1]
    packs, tile = workspace.packs, workspace.tile
    for index in range(n_packs):
        first_pass(pack_at(packs, index, d), tile, source, first + index * W, options)

    for solves in range(_MAX_SOLVES):
        is_first = solves == 0
        solve_packs(packs, n_packs, d, options, is_first, workspace.jacobi, workspace.matrices)
        is_finished = True
        for index in range(n_packs):
            pack = pack_at(packs, index, d)
            number = first + index * W
            if any_lane(is_set(pack, IS_CONVERGED)):
                write_converged(out, number, pack, not is_first, options)
            if any_lane(is_set(pack, IS_PENDING)):
                second_pass(pack, tile, workspace.loadings, source, number, options)
                is_finished = False
        if is_finished:
            return
