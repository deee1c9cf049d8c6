"""One-sided Jacobi (Hestenes): rotate the rows of X until they are orthogonal.

Rotating rows p and q of X is Jacobi's rotation of the Gram matrix G = XXᵀ, and leaves XᵀX as it is.
When the rows are orthogonal, they are the eigenvectors of XᵀX, times the roots of its eigenvalues.
Rounding stays small beside each column of X, whatever its scale, so that small eigenvalues keep
their digits (Demmel and Veselić).

The rows are usually near orthogonal already. So in place of sweeps there are rounds: one product
tests every pair, and those that fail get the cheapest of three cures.

    a cluster of rows with many large angles    precondition those rows, on their own scale
    many small angles                           apply them together, as one product
    any others                                  rotate one pair at a time

"Angle" always means the angle of the rotation that would make a pair orthogonal. It can be large
for rows that are nearly orthogonal, if their lengths are nearly equal.
"""

from collections.abc import Callable, Iterator

import numpy as np

from linalg_pca.core.errors import ConvergenceError
from linalg_pca.core.results import EPS, Array
from linalg_pca.eigen.jacobi.pairs import (
    Failures,
    failing_pairs,
    fill_small_angles,
    rotate_one_by_one,
    small_angle_limit,
    tolerances_for,
)
from linalg_pca.eigen.jacobi.precondition import approximate_eigenvectors, working_scale
from linalg_pca.eigen.jacobi.workspace import Workspace, allocate_workspace
from linalg_pca.eigen.notes import note, without_notes
from linalg_pca.products.dense import UPPER, multiply, squared_lengths

# Convergence is quadratic, so only a fault could use up this many.
MAX_ROUNDS = 100

# The next figures choose between cures. They affect the time, and not the test that ends the work.
# As in `eigh` itself, rotations are quicker than the preconditioner for fewer rows than this.
MIN_CLUSTER = 33
# The cost of one rotation, for each row of X, where preconditioning k rows costs k³.
_ROTATION_COST = 40
# One product of m rows costs as much as this share of m² single rotations, and a fixed number more.
PRODUCT_COST_SHARE = 1 / 50
PRODUCT_FIXED_COST = 100
# Testing the failed rows alone means copying them out, which pays if they are under this share.
_RETEST_SHARE = 0.7

# While m·(the worst cosine) is below this, no rotation can shorten a row by cancellation.
_NO_CANCELLATION = 1e-3
# A cosine of rows of n entries may be all rounding error if it is below ε·max(n, this).
_MIN_ROUNDINGS = 32
# A wide X is multiplied in blocks of at least this many columns. Narrower products are slow.
_MIN_BLOCK_WIDTH = 1024
# `falling_lengths` spans this many powers of two: enough to part neighbours, with no underflow.
_FALLING_OCTAVES = 20


def orthogonalise(
    x: Array,
    workspace: Workspace | None = None,
    drop: Callable[[Array], None] | None = None,
    lengths_only: bool = False,
    width: int | None = None,
) -> None:
    """Rotate the rows of X in place. They should come roughly in order, longest first.

    Before each round, `drop` may zero rows that it knows to be noise. With `lengths_only`,
    rotations too small to change a length are left out. Given a `width`, only that many columns
    are made orthogonal. The others are rotated with them, and so can record the rotations.
    """
    measured = x[:, :width]
    m, n = measured.shape
    if workspace is None:
        workspace = allocate_workspace(m)
    preconditioned: set[tuple[int, int]] = set()
    slack = 1.0

    for round_number in range(MAX_ROUNDS):
        if drop:
            drop(x)
        tolerances = tolerances_for(m, n, slack, lengths_only)
        failures = failing_pairs(measured, workspace.gram, tolerances)
        note("pairs_tested", failures)
        if not failures.total:
            return

        # A cluster is preconditioned only once, so that rotations always get their turn.
        clusters = find_clusters(failures) - preconditioned
        if clusters:
            for start, stop in clusters:
                precondition_rows(x[start:stop], workspace, n)
                note("cluster_preconditioned", stop - start)
            preconditioned |= clusters
            continue

        _rotate_failures(x, failures, workspace)

        suspects = _rows_to_retest(failures)
        if suspects is not None:
            _orthogonalise_subset(x, suspects, workspace, lengths_only, n)
            return
        if round_number > 0 and failures.worst_cosine < max(n, _MIN_ROUNDINGS) * EPS:
            slack *= 2  # The test may be seeing its own rounding errors, which no rotation cures.
    raise ConvergenceError("Jacobi's rounds reached their limit. Please report this input.")


def polish(x: Array, workspace: Workspace) -> None:
    """Apply every rotation by a small angle, even to pairs that pass Jacobi's test.

    A short row that passes can still hold ε of a long one. Each polish shrinks that by about ε.
    """
    gram = workspace.gram[: len(x), : len(x)]
    multiply(gram, x, x.T, 1.0, UPPER)
    _rotate_together(x, gram, gram.diagonal().copy(), small_angle_limit(len(x)), workspace)


def falling_lengths(count: int) -> Array:
    """Return unequal lengths, from 1 down, for rows that `orthogonalise` is to make a basis of.

    Two rows of equal length may need a turn by any angle, however nearly orthogonal they are.
    Unequal ones need a small angle, and it is the shorter row whose direction changes.
    """
    return 2.0 ** np.linspace(0, -_FALLING_OCTAVES, count)


def find_clusters(failures: Failures) -> set[tuple[int, int]]:
    """Return the start and stop of each run of rows that is cheaper to precondition than to rotate.

    A run ends where no large angle links a row in it to a later row.
    """
    if failures.large_angles <= MIN_CLUSTER**2 / 4:  # About half the pairs of the least cluster.
        return set()
    m = len(failures.gram)
    ends = np.arange(1, m + 1)
    stops = ends[np.maximum.accumulate(failures.rows.reach) <= ends]
    starts = np.concatenate([[0], stops[:-1]])
    is_long = stops - starts >= MIN_CLUSTER

    clusters = set()
    for start, stop in zip(starts[is_long], stops[is_long], strict=True):
        rotations = failures.rows.large_angles[start:stop].sum()
        if rotations * _ROTATION_COST * m > (stop - start) ** 3:
            clusters.add((start, stop))
    return clusters


@without_notes
def precondition_rows(x: Array, workspace: Workspace, width: int | None = None) -> None:
    """X ← QX, for the Q that nearly diagonalises the Gram matrix of the first `width` columns."""
    measured = x[:, :width]
    gram = workspace.gram[: len(x), : len(x)]
    multiply(gram, measured, measured.T, working_scale(squared_lengths(measured).max()), UPPER)
    q = approximate_eigenvectors(gram, workspace)
    for block, product in _products_by_block(q, x, workspace.scratch):
        block[...] = product


def _rotate_failures(x: Array, failures: Failures, workspace: Workspace) -> None:
    """Rotate every failing pair: those with small angles together, if there are enough of them."""
    first = failures.first_row
    small_angles = failures.total - failures.large_angles
    product_cost = PRODUCT_COST_SHARE * (len(x) - first) ** 2 + PRODUCT_FIXED_COST
    if small_angles <= product_cost:
        rotate_one_by_one(x, failures, large_only=False)
        note("rotated_one_by_one", failures.total)
        return

    gram = failures.gram[first:, first:]
    diagonal = failures.rows.squared_length[first:]
    _rotate_together(x[first:], gram, diagonal, failures.tolerances.small_angle, workspace)
    note("rotated_together", small_angles)
    if failures.large_angles:
        rotate_one_by_one(x, failures, large_only=True)
        note("rotated_one_by_one", failures.large_angles)


def _rotate_together(
    x: Array, gram: Array, diagonal: Array, small_angle: float, workspace: Workspace
) -> None:
    """X ← (I + K)X, where the antisymmetric K holds all the small angles."""
    k = workspace.transform[: len(x), : len(x)]
    fill_small_angles(k, gram, diagonal, small_angle)
    for block, product in _products_by_block(k, x, workspace.scratch):
        block += product


def _rows_to_retest(failures: Failures) -> Array | None:
    """Return the only rows that can still fail after their rotations, or None to test them all."""
    m = len(failures.gram)
    if not failures.worst_cosine * m < _NO_CANCELLATION:
        return None
    # Nothing cancelled, so a row that was orthogonal to all the others still is.
    (failed,) = (failures.rows.worst_cosine > failures.tolerances.cosine).nonzero()
    return failed if len(failed) < _RETEST_SHARE * m else None


def _orthogonalise_subset(
    x: Array, which: Array, workspace: Workspace, lengths_only: bool, width: int
) -> None:
    if len(which):
        rows = x[which]
        orthogonalise(rows, workspace, lengths_only=lengths_only, width=width)
        x[which] = rows


def _products_by_block(a: Array, x: Array, scratch: Array) -> Iterator[tuple[Array, Array]]:
    """Yield each block of columns of X with A times it, so that X can be updated in place."""
    m, n = x.shape
    if scratch.shape[1] < min(n, _MIN_BLOCK_WIDTH):
        scratch = np.empty((m, _MIN_BLOCK_WIDTH))
    width = scratch.shape[1]
    for left in range(0, n, width):
        block = x[:, left : left + width]
        product = scratch[:m, : block.shape[1]]
        multiply(product, a, block, 1.0, 0)
        yield block, product
