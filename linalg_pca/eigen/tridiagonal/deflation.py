"""Deflation: set aside the eigenpairs that a merge of divide and conquer would not change.

A merge solves D + ρzzᵀ. Row j of Q is the eigenvector, of one of the two halves, that belongs to
d_j. The d_j are the poles of the secular equation, and the z_j their weights. The poles that remain
after deflation are called active.
"""

import math

from linalg_pca.core.results import EPS, Array
from linalg_pca.products.vectors import ceil_div, copy_row, rotate
from linalg_pca.runtime.jit import inline, step
from linalg_pca.runtime.parallel import fixed_share, parallel_for

#: A row's support: the half of the columns in which it is not zero. Only a rotation makes it BOTH.
LEFT, BOTH, RIGHT = range(3)
# In place of a support, this marks a row of Q that has been copied out.
_VACANT = -1

# The tests take |d_j| to be at least max(_POLE_FLOOR_SHARE·ρ, _POLE_FLOOR). Otherwise no weight
# would be negligible relative to a pole at zero, and the secular equation would underflow.
_POLE_FLOOR_SHARE = 1e-40
_POLE_FLOOR = 1e-290
# The poles are about to be divided by ρ. Below this, the halves count as not coupled at all.
_NEGLIGIBLE_RHO = 1e-280
# Two poles coincide if their coupling passes Jacobi's test with this tolerance.
_COUPLING_TOLERANCE = 2 * EPS
# A task copies this many rows, at this much work for each entry.
_ROWS_PER_TASK = 32
_COPYING_WORK = 16


@inline
def deflate(
    d: Array, z: Array, rho: float, q: Array, ascending: Array, support: Array, active: Array
) -> int:
    """List the active poles in `active`, in ascending order, and return how many there are.

    A pole with no weight is an eigenvalue already. Of two poles that coincide, a rotation moves all
    the weight to the second. LAPACK makes both tests relative to the norm. Here they are relative
    to the poles themselves, which keeps a graded matrix's digits.
    """
    if rho < _NEGLIGIBLE_RHO:
        return 0
    floor = max(_POLE_FLOOR_SHARE * rho, _POLE_FLOOR)
    count = 0
    for j in ascending:
        size_j = max(abs(d[j]), floor)
        if rho * z[j] * z[j] <= EPS * EPS * size_j:
            continue

        if count > 0:
            # The rotation that zeroes z_i couples the poles by gap·c·s, with c·s = z_i·z_j/square.
            i = active[count - 1]
            gap = d[j] - d[i]
            square = z[i] * z[i] + z[j] * z[j]
            mean_size = math.sqrt(max(abs(d[i]), floor)) * math.sqrt(size_j)
            if gap * abs(z[i] * z[j]) <= _COUPLING_TOLERANCE * mean_size * square:
                weight = math.copysign(math.sqrt(square), z[j])
                c, s = z[j] / weight, z[i] / weight
                rotate(q[i], q[j], c, s)
                d[i] += gap * s * s
                d[j] -= gap * s * s
                z[j] = weight
                if support[j] != support[i]:
                    support[j] = BOTH
                count -= 1  # Pole j takes the place of pole i.

        active[count] = j
        count += 1
    return count


@inline
def gather_active_rows(
    gathered: Array, q: Array, d: Array, support: Array, active: Array, row_of: Array
) -> tuple[int, int]:
    """Copy the active rows out of Q, and move the deflated pairs to the end of Q and d.

    Row active[j] goes to gathered[row_of[j]], in the order LEFT, BOTH, RIGHT, so that a product can
    skip the zeros. Returns the rows at which BOTH and RIGHT start. `support` is destroyed.
    """
    first_both = first_right = 0
    for i in active:
        if support[i] == LEFT:
            first_both += 1
        if support[i] != RIGHT:
            first_right += 1

    next_left, next_both, next_right = 0, first_both, first_right
    for j in range(len(active)):
        i = active[j]
        if support[i] == LEFT:
            row_of[j] = next_left
            next_left += 1
        elif support[i] == BOTH:
            row_of[j] = next_both
            next_both += 1
        else:
            row_of[j] = next_right
            next_right += 1
        support[i] = _VACANT
    copy_rows(gathered, row_of, q, active)

    # The merged pairs will fill the first rows. A deflated pair there moves to a later vacancy.
    vacancy = len(active)
    for i in range(len(active)):
        if support[i] != _VACANT:
            while support[vacancy] != _VACANT:
                vacancy += 1
            copy_row(q[vacancy], q[i])
            d[vacancy] = d[i]
            vacancy += 1
    return first_both, first_right


@step
def copy_rows(out: Array, targets: Array, q: Array, sources: Array) -> None:
    """out[targets[j]] = q[sources[j]], for each of the sources."""
    tasks = ceil_div(len(sources), _ROWS_PER_TASK)
    work = _COPYING_WORK * len(sources) * q.shape[1]
    parallel_for(_copy_some_rows, (out, targets, q, sources), tasks, work)


@step
def _copy_some_rows(task: int, out: Array, targets: Array, q: Array, sources: Array) -> None:
    for j in fixed_share(task, _ROWS_PER_TASK, len(sources)):
        copy_row(out[targets[j]], q[sources[j]])
