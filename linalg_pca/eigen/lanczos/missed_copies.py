"""The search for copies of a repeated eigenvalue that one run of Lanczos has missed.

The Krylov space of a block of p vectors holds at most p independent eigenvectors of any one
eigenvalue. Rounding may bring in more, but cannot be relied on to. And a caller's guesses may be
orthogonal to an eigenvector, and hide it altogether. Either way the run converges, with small
residuals, to pairs that are not the top k.

So after a run that may have missed something, the pairs found are deflated, and a random block
looks for anything more wanted than the k-th. The search ends when such a run finds nothing that
is more wanted than the new k-th value.

At a loose tolerance, distinct values can look like copies. A few more steps of the first run then
tell them apart, which costs far less than a search.
"""

from functools import partial

import numpy as np

from linalg_pca.core.results import Array, TopEigenpairs
from linalg_pca.eigen.lanczos.basis import RitzPairs
from linalg_pca.eigen.lanczos.convergence import BestPairs, StoppingRule
from linalg_pca.eigen.lanczos.operators import Operator
from linalg_pca.eigen.lanczos.which import LARGEST, Which
from linalg_pca.eigen.notes import note

# Values within this many residuals of each other may be copies, since Lanczos may converge before
# it tells them apart. A wider margin costs needless searches, a narrower one risks a miss.
_COPY_MARGIN = 1e4
# Values within this many residual limits count as copies however small their residuals are, since
# inexact products can move true copies apart.
_MIN_COPY_MARGIN = 100
# A wider block finds more copies in one run, but needs a larger basis.
_MAX_WIDTH = 32


def solve_with_every_copy(
    a: Operator,
    k: int,
    rule: StoppingRule,
    guesses: Array | None = None,
    deflated: Array | None = None,
    which: Which = LARGEST,
) -> TopEigenpairs:
    """Return the top k pairs, unscaled, and orthogonal to the rows of `deflated`."""
    if deflated is None:
        deflated = np.empty((0, a.n))
    width = a.block if k > 1 else a.block // 2  # One pair has no copies to find.

    best = BestPairs(a, k, rule, deflated, which)
    if guesses is None:
        best.run_lanczos(width, should_go_on=partial(_can_tell_apart, best, width))
        needs_search = _may_lack_copies(best, width, best.values, best.residuals)
    else:
        best.run_lanczos(width, guesses)
        needs_search = True

    has_whole_spectrum = len(deflated) + k == a.n
    if needs_search and not has_whole_spectrum:
        note("search_needed", guesses is not None)
        _search_the_complement(best, width)

    # Estimated residuals ignore the coupling between runs, and assume exact, symmetric products.
    # Only a caller's own operator, which is the kind with probes, can break that assumption.
    if best.runs > 1 or a.probes:
        best.measure_residuals()
        if not len(deflated):  # Otherwise residuals include the errors of the `deflated` rows.
            best.require_small_residuals()
    return best.result()


def _can_tell_apart(best: BestPairs, width: int, ritz: RitzPairs) -> bool:
    """Return whether smaller residuals would make a search needless."""
    may_lack_copies = partial(_may_lack_copies, best, width, ritz.values[: best.k])
    return may_lack_copies(ritz.residuals[: best.k]) and not may_lack_copies(np.zeros(best.k))


def _may_lack_copies(best: BestPairs, width: int, values: Array, residuals: Array) -> bool:
    """Return whether a value ahead of the k-th has as many copies as such a block can find.

    The k values come most wanted first. A further copy of the k-th would not change the answer.
    """
    limits = best.residual_limits(values)
    # Each of the two may err by its residual.
    is_ahead = best.which.priority(values) > best.which.priority(values[-1]) + 2 * limits
    if not is_ahead.any():
        return False
    errors = np.maximum(residuals, best.rounding_floor)
    margins = np.maximum(_COPY_MARGIN * errors, _MIN_COPY_MARGIN * limits)

    descending = np.argsort(-values)  # By sign too, since λ and −λ are no copies.
    # Each row holds `width` neighbours. They are tied if the first and the last are.
    groups = descending[np.arange(len(values) - width + 1)[:, None] + np.arange(width)]
    is_tied = values[groups[:, 0]] - values[groups[:, -1]] <= margins[groups].max(axis=1)
    return bool((is_tied & is_ahead[groups[:, 0]]).any())


def _search_the_complement(best: BestPairs, width: int) -> None:
    """Run Lanczos orthogonally to the best pairs, in ever wider blocks, until none is missing."""
    for _ in range(best.k + 1):  # Each run but the last adds one of the true top k, at least.
        found = best.run_lanczos(width)
        # The run's first value is the best that was left, so no missing one can be ahead of it.
        threshold = best.priority_to_beat(best.values[-1])
        if not len(found) or best.which.priority(found[0]) <= threshold:
            return
        width = min(2 * width, _MAX_WIDTH)
