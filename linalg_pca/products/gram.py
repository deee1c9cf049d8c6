"""The Gram matrix XXᵀ of a few long rows.

`multiply` shares out blocks of its result, and a small result has too few for the threads. So long
rows are cut into pieces, each with a Gram matrix of its own, and those are added in a fixed order.
"""

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.products.dense import MIN_WORK_SIDE, UPPER, multiply
from linalg_pca.runtime.jit import kernel, step
from linalg_pca.runtime.parallel import even_share, parallel_for

# A piece has at least this many columns, so that handing it to a thread costs little.
_MIN_PIECE_WIDTH = 512
# And at least this many for each row, so that the pieces' results are small beside X.
_MIN_COLUMNS_PER_ROW = 4
# Enough to keep 64 threads busy to the end.
_MAX_PIECES = 256
# `multiply` makes this many tasks by itself, so fewer pieces would gain nothing.
_MIN_PIECES = 8


def form_gram(gram: Array, x: Array) -> None:
    """Write XXᵀ into the upper triangle of `gram`, as `multiply` does with the flag UPPER."""
    m, n = x.shape
    pieces = min(n // max(_MIN_PIECE_WIDTH, _MIN_COLUMNS_PER_ROW * m), _MAX_PIECES)
    if pieces < _MIN_PIECES:
        multiply(gram, x, x.T, 1.0, UPPER)
        return
    partial_sums = np.zeros((pieces, m, m))
    _multiply_pieces(partial_sums, x)
    partial_sums.sum(axis=0, out=gram)


@kernel
def _multiply_pieces(partial_sums: Array, x: Array) -> None:
    work = max(len(x), MIN_WORK_SIDE) * x.size
    parallel_for(_multiply_piece, (partial_sums, x), len(partial_sums), work)


@step
def _multiply_piece(task: int, partial_sums: Array, x: Array) -> None:
    columns = even_share(task, len(partial_sums), x.shape[1])
    piece = x[:, columns.start : columns.stop]
    multiply(partial_sums[task], piece, piece.T, 1.0, UPPER)
