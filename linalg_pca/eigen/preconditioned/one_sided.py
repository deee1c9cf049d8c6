"""One-sided Jacobi (Hestenes): rotate the rows of X until they are orthogonal.

Rotating rows p and q of X is Jacobi's rotation of the Gram matrix G = XXᵀ, and leaves XᵀX as it is.
When the rows are orthogonal, they are the eigenvectors of XᵀX, times the roots of its eigenvalues.
The rounding error in each column of X is small relative to that column, so small eigenvalues keep
their digits (Demmel and Veselić).

The rows are usually near orthogonal already. So in place of sweeps there are rounds: one product
tests every pair, and those that fail get the cheapest of three corrections.

    a cluster of rows with many large angles    precondition those rows, on their own scale
    many small angles                           apply them together, as one product
    any others                                  rotate one pair at a time

"Angle" always means the angle of the rotation that would make a pair orthogonal. It can be large
for rows that are nearly orthogonal, if their lengths are nearly equal. It is small if it is within
`pairs.small_angle_limit`. A cluster is a run of adjacent rows that large angles link together.
"""

from collections.abc import Callable

from linalg_pca.core.errors import ConvergenceError
from linalg_pca.core.results import EPS, Array
from linalg_pca.eigen.notes import note, without_notes
from linalg_pca.eigen.preconditioned.pairs import (
    Failures,
    failing_pairs,
    fill_small_angles,
    name_stats,
    rotate_one_by_one,
    small_angle_limit,
    tolerances_for,
)
from linalg_pca.eigen.preconditioned.preconditioner import find_preconditioner, working_scale
from linalg_pca.eigen.tridiagonal.workspace import Workspace, allocate_workspace
from linalg_pca.products.dense import UPPER, multiply
from linalg_pca.products.gram import form_gram
from linalg_pca.products.vectors import copy, dot
from linalg_pca.runtime.access import load_part, padded, store_part
from linalg_pca.runtime.jit import kernel
from linalg_pca.runtime.procedures import procedure
from linalg_pca.runtime.simd import W

# The next constants choose between corrections. They affect the time, and not the final test.
# As in `eigh` itself, rotations are quicker than the preconditioner for fewer rows than this.
MIN_CLUSTER = 33
#: The lengths of rows that are preconditioned together span at most this many powers of ten. The
#: preconditioner may mix all those rows, and each further round then separates them over only
#: about five powers of ten.
MAX_DECADES = 24
_MIN_SQUARE_RATIO = 10.0 ** (-2 * MAX_DECADES)
# The cost of one rotation, for each row of X, where preconditioning k rows costs k³.
_ROTATION_COST = 40
# One product of m rows costs as much as this share of m² single rotations, and a fixed number more.
_PRODUCT_COST_SHARE = 1 / 50
_PRODUCT_FIXED_COST = 100
# Testing the failed rows alone means moving them together, which pays if they are under this share.
_RETEST_SHARE = 0.7

# While m·(the worst cosine) is below this, no rotation can shorten a row by cancellation.
_NO_CANCELLATION = 1e-3
# With a cosine above this, one row of a pair consists largely of the other.
_MIXED_COSINE = 0.5
# A cosine of rows of n entries may be all rounding error if it is below ε·max(n, this).
_MIN_ROUNDINGS = 32
# A wide X is multiplied in blocks of at least this many columns. Narrower products are slow.
_MIN_BLOCK_WIDTH = 1024

# In place of a number of rows that are still to be tested.
_OUT_OF_ROUNDS = -1

#: measure(gram, rows) writes the upper triangle of the rows' Gram matrix.
Measure = Callable[[Array, Array], None]


def orthogonalise(
    x: Array,
    workspace: Workspace | None = None,
    drop: Callable[[Array], None] | None = None,
    lengths_only: bool = False,
    width: int | None = None,
) -> None:
    """Rotate the rows of X in place. It is quickest if the longest rows come first.

    Before each round, `drop` may zero rows that it knows to be noise. With `lengths_only`,
    rotations too small to change a length are left out. Given a `width`, only that many columns
    are made orthogonal. The others are rotated with them, and so can record the rotations.
    """
    m, n = x.shape
    if workspace is None:
        workspace = allocate_workspace(m)
    block_width = min(n, _MIN_BLOCK_WIDTH)
    if workspace.scratch.shape[1] < block_width:
        workspace = workspace._replace(scratch=padded(len(workspace.scratch), block_width))

    def measure(gram: Array, rows: Array) -> None:
        if drop and len(rows) == m:  # `drop` needs all the rows, in their first order.
            drop(x)
        form_gram(gram, rows)

    if not try_to_orthogonalise(x, workspace, lengths_only, x[:, :width].shape[1], measure):
        raise ConvergenceError("Jacobi's rounds reached their limit. Please report this input.")


@procedure
def try_to_orthogonalise(
    x: Array, workspace: Workspace, lengths_only: bool, width: int, measure: Measure | None
) -> bool:
    """Return whether every pair passes in the end. Either way XᵀX is unchanged."""
    origins = workspace.rows.origins[: len(x)]
    _number_rows(origins)
    rows_to_test = len(x)
    while rows_to_test > 0:
        rows_to_test = _run_rounds(x[:rows_to_test], workspace, lengths_only, width, measure)
    _restore_order(x, origins)
    return rows_to_test != _OUT_OF_ROUNDS


@procedure
def _run_rounds(
    x: Array, workspace: Workspace, lengths_only: bool, width: int, measure: Measure | None
) -> int:
    """Test and correct until few rows can still fail. Move those to the front, and count them."""
    m = len(x)
    measured = x[:, :width]
    gram = workspace.gram[:m, :m]
    table = workspace.rows.stats_table[:, :m]
    origins = workspace.rows.origins
    starts = workspace.rows.cluster_starts
    stops = workspace.rows.cluster_stops
    preconditioned = 0
    slack = 1.0

    for round_number in range(workspace.rows.max_rounds):
        if measure is None:
            multiply(gram, measured, measured.T, 1.0, UPPER)
        else:
            measure(gram, measured)
        failures = failing_pairs(gram, table, tolerances_for(m, width, slack, lengths_only), width)
        note("pairs_tested", failures)
        if failures.total == 0:
            return 0

        # A cluster is preconditioned only once, so that the rounds cannot go on without rotating.
        # The exception: the preconditioner resolves only a few powers of ten, and leaves shorter
        # rows nearly parallel to longer ones. Rotations remove those components, and then the
        # shorter rows are preconditioned again.
        has_mixed_rows = preconditioned > 0 and failures.worst_cosine > _MIXED_COSINE
        if has_mixed_rows:
            preconditioned = 0
        clusters = preconditioned
        if failures.large_angles > MIN_CLUSTER * MIN_CLUSTER / 4:  # Half the least cluster's pairs.
            clusters = list_new_clusters(table, MIN_CLUSTER, starts, stops, preconditioned)
        if clusters > preconditioned:
            if has_mixed_rows:
                _rotate_small_angles(x, failures, workspace)
            for k in range(preconditioned, clusters):
                precondition_rows(x[starts[k] : stops[k]], workspace, width)
                note("cluster_preconditioned", stops[k] - starts[k])
            preconditioned = clusters
            continue

        _rotate_failures(x, failures, workspace)

        if failures.worst_cosine * m < _NO_CANCELLATION:
            # Nothing cancelled, so a row that was orthogonal to all the others still is.
            worst_cosines = name_stats(table).worst_cosine
            failed = _count_above(worst_cosines, failures.tolerances.cosine)
            if failed < _RETEST_SHARE * m:
                _move_to_front(x, origins, worst_cosines, failures.tolerances.cosine)
                return failed
        if round_number > 0 and failures.worst_cosine < max(width, _MIN_ROUNDINGS) * EPS:
            # The test may be seeing its own rounding errors, which no rotation removes.
            slack *= 2
    return _OUT_OF_ROUNDS


@procedure
def refine(x: Array, workspace: Workspace) -> None:
    """Take one refinement step: rotate every pair that has a small angle, even if it passes.

    A short row that passes Jacobi's test can still have a component along a long row, of ε times
    its own length. Each step multiplies that component by about ε.
    """
    m = len(x)
    gram = workspace.gram[:m, :m]
    multiply(gram, x, x.T, 1.0, UPPER)
    diagonal = workspace.rows.squared_lengths[:m]
    for p in range(m):
        diagonal[p] = gram[p, p]
    _rotate_together(x, gram, diagonal, small_angle_limit(m), workspace)


@kernel
def list_new_clusters(
    table: Array, least_size: int, starts: Array, stops: Array, listed: int
) -> int:
    """List each run of rows that is cheaper to precondition than to rotate, and return the count.

    A run ends where no large angle links a row in it to a later row, or where it would span more
    than `MAX_DECADES`. The lists hold `listed` runs already, and those are not repeated.
    """
    rows = name_stats(table)
    m = len(rows.linked_until)
    start = 0
    linked_until = 0.0
    rotations = 0.0
    for stop in range(1, m + 1):
        linked_until = max(linked_until, rows.linked_until[stop - 1])
        rotations += rows.large_angles[stop - 1]
        min_square = _MIN_SQUARE_RATIO * rows.squared_length[start]
        if linked_until > stop and not 0 < rows.squared_length[stop] < min_square:
            continue
        size = stop - start
        is_wanted = size >= least_size and rotations * _ROTATION_COST * m > size * size * size
        for k in range(listed):
            if starts[k] == start and stops[k] == stop:
                is_wanted = False
        if is_wanted and listed < len(starts):
            starts[listed] = start
            stops[listed] = stop
            listed += 1
        start = stop
        linked_until = 0.0
        rotations = 0.0
    return listed


@without_notes
@procedure
def precondition_rows(x: Array, workspace: Workspace, width: int) -> None:
    """X ← QX, for the Q that nearly diagonalises the Gram matrix of the first `width` columns."""
    measured = x[:, :width]
    gram = workspace.gram[: len(x), : len(x)]
    multiply(gram, measured, measured.T, working_scale(_greatest_square(measured)), UPPER)
    find_preconditioner(gram, workspace)
    q = workspace.transform[: len(x), : len(x)]
    _multiply_in_place(q, x, workspace.scratch, False)


@procedure
def _rotate_failures(x: Array, failures: Failures, workspace: Workspace) -> None:
    """Rotate every failing pair: those with small angles together, if there are enough of them."""
    rows = len(x) - failures.first_row
    small_angles = failures.total - failures.large_angles
    are_many = small_angles > _PRODUCT_COST_SHARE * rows * rows + _PRODUCT_FIXED_COST
    if are_many:
        _rotate_small_angles(x, failures, workspace)
    remaining = failures.large_angles if are_many else failures.total
    if remaining:
        rotate_one_by_one(x, failures, are_many)
        note("rotated_one_by_one", remaining)


@procedure
def _rotate_small_angles(x: Array, failures: Failures, workspace: Workspace) -> None:
    first = failures.first_row
    gram = failures.gram[first:, first:]
    diagonal = name_stats(failures.stats_table).squared_length[first:]
    _rotate_together(x[first:], gram, diagonal, failures.tolerances.small_angle, workspace)
    note("rotated_together", failures.total - failures.large_angles)


@procedure
def _rotate_together(
    x: Array, gram: Array, diagonal: Array, small_angle: float, workspace: Workspace
) -> None:
    """X ← (I + K)X, where the antisymmetric K holds all the small angles."""
    k = workspace.transform[: len(x), : len(x)]
    fill_small_angles(k, gram, diagonal, small_angle)
    _multiply_in_place(k, x, workspace.scratch, True)


@kernel
def _multiply_in_place(a: Array, x: Array, scratch: Array, adds: bool) -> None:
    """X ← AX, or X + AX if it `adds`, in blocks of as many columns as `scratch` has."""
    m, n = x.shape
    for left in range(0, n, scratch.shape[1]):
        block = x[:, left : left + scratch.shape[1]]
        product = scratch[:m, : block.shape[1]]
        multiply(product, a, block, 1.0, 0)
        if not adds:
            copy(block, product)
            continue
        for i in range(m):
            for j in range(0, block.shape[1], W):
                store_part(block, (i, j), load_part(block, (i, j)) + load_part(product, (i, j)))


@kernel
def _count_above(x: Array, limit: float) -> int:
    count = 0
    for i in range(len(x)):
        count += x[i] > limit
    return count


@kernel
def _greatest_square(x: Array) -> float:
    """Return the squared length of the longest row."""
    greatest = 0.0
    for i in range(len(x)):
        greatest = max(greatest, dot(x[i], x[i]))
    return greatest


@kernel
def _number_rows(origins: Array) -> None:
    """origins[i] will be the index at which row i started, so that the order can be restored."""
    for i in range(len(origins)):
        origins[i] = i


@kernel
def _move_to_front(x: Array, origins: Array, sizes: Array, limit: float) -> None:
    """Gather the rows whose size is above the limit, in their order."""
    moved = 0
    for i in range(len(x)):
        if sizes[i] > limit:
            _swap_rows(x, origins, moved, i)
            moved += 1


@kernel
def _restore_order(x: Array, origins: Array) -> None:
    for i in range(len(x)):
        while origins[i] != i:  # Each swap returns one row to its own index.
            _swap_rows(x, origins, i, origins[i])


@kernel
def _swap_rows(x: Array, origins: Array, p: int, q: int) -> None:
    origins[p], origins[q] = origins[q], origins[p]
    for j in range(0, x.shape[1], W):
        held = load_part(x, (p, j))
        store_part(x, (p, j), load_part(x, (q, j)))
        store_part(x, (q, j), held)
