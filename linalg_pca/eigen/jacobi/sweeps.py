"""Two-sided Jacobi sweeps, A ← JᵀAJ and V ← VJ, on a `Group` of matrices.

The order is the odd-even one. Rounds alternate between the pairs (0, 1), (2, 3), … and the pairs
(1, 2), (3, 4), …, and each rotation also swaps its pair. After n rounds, a sweep, every index has
met every other, and their order is reversed. The pairs of a round are disjoint and adjacent, so
they fill vector lanes, and the upper triangle stays upper.

A round's `parity` is the index at which its first pair starts, and its `slot` is the row that keeps
its cosines and sines.
"""

from typing import Any

from linalg_pca.core.results import EPS
from linalg_pca.eigen.jacobi.group import BATCH, Group, column, per_matrix
from linalg_pca.eigen.jacobi.rotation import cosine_and_sine, needs_rotation, tangent
from linalg_pca.runtime.access import entry, load, store
from linalg_pca.runtime.jit import inline, step
from linalg_pca.runtime.parallel import allow_interrupt
from linalg_pca.runtime.simd import W, any_lane, fma, mask_first, splat, total, where

# V is rotated in strips this wide, each of which stays in the cache for a whole batch of rounds.
_STRIP = 8 * W
# The work of one round, for each entry of A, in the units of `parallel_for`.
_ROUND_WORK = 8


@step
def diagonalise(group: Group, with_vectors: bool, max_sweeps: int) -> tuple[int, int]:
    """Sweep until every matrix meets Jacobi's test. Return the sweeps and the rotations made.

    If the test is never met, the sweeps are `max_sweeps` + 1.
    """
    n = group.n
    rotations = splat(0.0)
    for sweep in range(max_sweeps + 1):
        if _is_diagonal(group):
            return sweep, int(total(rotations))
        end_of_sweep = (sweep + 1) * n
        for first_round in range(sweep * n, end_of_sweep, BATCH):
            rounds = min(BATCH, end_of_sweep - first_round)
            for slot in range(rounds):
                parity = (first_round + slot) & 1
                rotations += _choose_rotations(group, parity, slot)
                _rotate_matrix(group, parity, slot)
            if with_vectors:
                _rotate_vectors(group, first_round, rounds)
            allow_interrupt(_ROUND_WORK * BATCH * n * n)
    return max_sweeps + 1, int(total(rotations))


@inline
def _is_diagonal(group: Group) -> bool:
    """Return whether every entry above the diagonal passes Jacobi's test."""
    n, size, diagonal = group.n, group.size, group.diagonal
    for p in range(n - 1):
        first_vector = ((p >> 1) * size) & -W  # Rounded down to a multiple of W.
        for parity in range(2):
            half = column(diagonal, parity, size)
            columns = (n + 1 - parity) >> 1
            for offset in range(first_vector, columns * size, W):
                app = per_matrix(diagonal, column(diagonal, p, size), offset, size)
                aqq = load(diagonal, half + offset)
                apq = load(group.a, (p, half + offset))
                if any_lane(needs_rotation(app, aqq, apq, EPS)):
                    return False
    return True


@inline
def _choose_rotations(group: Group, parity: int, slot: int) -> Any:
    """Find the rotation of each pair (p, q), and apply it to the pair's own 2 x 2 block.

    Returns how many pairs each lane rotated. A pair that passes Jacobi's test is only swapped.
    """
    n, size, diagonal = group.n, group.size, group.diagonal
    left = column(diagonal, parity, size)
    right = column(diagonal, parity + 1, size)
    pairs = (n - parity) >> 1

    # Gather the pivots a_pq, and leave the zeros that their rotations will make.
    for k in range(pairs):
        p = parity + 2 * k
        if size == 1:
            group.pivots[k] = entry(group.a, (p, right + k))
            group.a[p, right + k] = 0.0
        else:
            for offset in range(k * size, (k + 1) * size, W):
                store(group.pivots, offset, load(group.a, (p, right + offset)))
                store(group.a, (p, right + offset), splat(0.0))

    rotations = splat(0.0)
    left_columns = (n - parity + 1) >> 1
    for offset in range(0, left_columns * size, W):
        # A quarter turn undoes the swap, and so leaves an unpaired last index where it is.
        c, s = splat(0.0), splat(1.0)
        if offset < pairs * size:
            is_paired = mask_first(pairs * size - offset)
            app = load(diagonal, left + offset)
            aqq = load(diagonal, right + offset)
            apq = load(group.pivots, offset)
            fails = needs_rotation(app, aqq, apq, EPS)
            rotations += where(is_paired & fails, 1.0, 0.0)
            t = tangent(app, aqq, apq, fails)
            # a_pp − t·a_pq and a_qq + t·a_pq, swapped.
            store(diagonal, left + offset, where(is_paired, fma(t, apq, aqq), app))
            store(diagonal, right + offset, where(is_paired, fma(-t, apq, app), aqq))
            cosine, sine = cosine_and_sine(t)
            c = where(is_paired, cosine, c)
            s = where(is_paired, sine, s)
        store(group.cosines, (slot, offset), c)
        store(group.sines, (slot, offset), s)
    return rotations


@inline
def _rotate_and_swap(x: Any, y: Any, c: Any, s: Any) -> tuple[Any, Any]:
    """Return sx + cy and cx − sy."""
    return fma(s, x, c * y), fma(-s, y, c * x)


@inline
def _rotate_matrix(group: Group, parity: int, slot: int) -> None:
    """A ← JᵀAJ, on each 2 x 2 block where a pair of rows crosses a later pair of columns.

    A vector may reach blocks on and below the diagonal too. Those are zero, and stay so.
    """
    n, size, a = group.n, group.size, group.a
    cosines, sines = group.cosines[slot], group.sines[slot]
    left_columns = (n - parity + 1) >> 1
    for offset in range(0, left_columns * size, W):
        left = column(group.diagonal, parity, size) + offset
        right = column(group.diagonal, parity + 1, size) + offset
        c, s = load(cosines, offset), load(sines, offset)
        if parity == 1:  # Row 0 is in no pair, so only its columns turn.
            x, y = _rotate_and_swap(load(a, (0, left)), load(a, (0, right)), c, s)
            store(a, (0, left), x)
            store(a, (0, right), y)

        # Rows p and p + 1 have their rotation at `row_pair`. They stop short of the vector's last
        # pair of columns.
        p = parity
        row_pair = 0
        while row_pair + size < offset + W and p + 2 < n:
            row_c = per_matrix(cosines, row_pair, offset, size)
            row_s = per_matrix(sines, row_pair, offset, size)
            # The block is [[w, x], [y, z]]. Its columns turn, and then its rows.
            w, x = _rotate_and_swap(load(a, (p, left)), load(a, (p, right)), c, s)
            y, z = _rotate_and_swap(load(a, (p + 1, left)), load(a, (p + 1, right)), c, s)
            w, y = _rotate_and_swap(w, y, row_c, row_s)
            x, z = _rotate_and_swap(x, z, row_c, row_s)
            store(a, (p, left), w)
            store(a, (p, right), x)
            store(a, (p + 1, left), y)
            store(a, (p + 1, right), z)
            p += 2
            row_pair += size


@inline
def _rotate_vectors(group: Group, first_round: int, rounds: int) -> None:
    """V ← VJ, for each round of a batch."""
    n, size, v = group.n, group.size, group.v
    for strip in range(0, n * size, _STRIP):
        end_of_strip = min(strip + _STRIP, n * size)
        for slot in range(rounds):
            cosines, sines = group.cosines[slot], group.sines[slot]
            parity = (first_round + slot) & 1
            for k in range((n - parity) >> 1):
                p = parity + 2 * k
                for offset in range(strip, end_of_strip, W):
                    c = per_matrix(cosines, k * size, offset, size)
                    s = per_matrix(sines, k * size, offset, size)
                    x, y = _rotate_and_swap(load(v, (p, offset)), load(v, (p + 1, offset)), c, s)
                    store(v, (p, offset), x)
                    store(v, (p + 1, offset), y)
