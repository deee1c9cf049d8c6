"""The search for copies of a repeated eigenvalue that one run of Lanczos has missed.

The Krylov space of a block of p vectors holds at most p independent eigenvectors of any one
eigenvalue. Rounding may bring in more, but cannot be relied on to. And a caller's guesses may be
orthogonal to an eigenvector, and hide it altogether. Either way the run converges, with small
residuals, to pairs that are not the top k.

So after a run that may have missed something, the pairs found are deflated, and a random block
looks for anything more wanted than the k-th. The search ends when such a run finds nothing that
is more wanted than the new k-th value.
"""

import numpy as np

from linalg_pca.core.results import Array, TopEigenpairs
from linalg_pca.eigen.lanczos.convergence import BestPairs, StoppingRule
from linalg_pca.eigen.lanczos.operators import Operator
from linalg_pca.eigen.lanczos.which import LARGEST, Which
from linalg_pca.eigen.notes import note

# Values within this many residual limits of each other count as copies, since Lanczos may converge
# before it tells them apart. A wider margin costs needless searches, a narrower one risks a miss.
_COPY_MARGIN = 1e4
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
    best.run_lanczos(width, guesses)

    has_whole_spectrum = len(deflated) + k == a.n
    if not has_whole_spectrum and (guesses is not None or _may_lack_copies(best, width)):
        note("search_needed", guesses is not None)
        _search_the_complement(best, width)

    # Estimated residuals ignore the coupling between runs, and assume exact, symmetric products.
    # Only a caller's own operator, which is the kind with probes, can break that assumption.
    if best.runs > 1 or a.probes:
        best.measure_residuals()
        if not len(deflated):  # Otherwise residuals include the errors of the `deflated` rows.
            best.require_small_residuals()
    return best.result()


def _may_lack_copies(best: BestPairs, width: int) -> bool:
    """Return whether a value ahead of the k-th has as many copies as such a block can find.

    A further copy of the k-th value itself would not change the answer.
    """
    values = np.sort(best.values)[::-1]  # By sign too, since λ and −λ are no copies.
    limits = best.residual_limits(values)
    # The values descend, so a group of `width` neighbours is tied if its two ends are.
    last = values[width - 1 :]
    groups = len(last)
    is_tied = values[:groups] - last <= _COPY_MARGIN * limits[:groups]
    # Each of the two may err by its residual.
    is_ahead = best.which.priority(values) > best.which.priority(best.values[-1]) + 2 * limits
    return bool((is_tied & is_ahead[:groups]).any())


def _search_the_complement(best: BestPairs, width: int) -> None:
    """Run Lanczos orthogonally to the best pairs, in ever wider blocks, until none is missing."""
    for _ in range(best.k + 1):  # Each run but the last adds one of the true top k, at least.
        found = best.run_lanczos(width)
        # The run's first value is the best that was left, so no missing one can be ahead of it.
        threshold = best.priority_to_beat(best.values[-1])
        if not len(found) or best.which.priority(found[0]) <= threshold:
            return
        width = min(2 * width, _MAX_WIDTH)
