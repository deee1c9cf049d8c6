"""The products route: Lanczos iteration on v ↦ Zᵀ(Zv), with no matrix formed."""

from linalg_pca.accuracy.resolution import has_column_under
from linalg_pca.accuracy.second_pass import second_pass
from linalg_pca.accuracy.spectrum import Spectrum
from linalg_pca.eigen.lanczos.operators import Operator
from linalg_pca.fitting.count import Goal
from linalg_pca.fitting.routes.lanczos import lanczos_error_scales, leading_pairs, too_small_error
from linalg_pca.tables.passes.centred import Centred

# One pass over the table multiplies this many vectors at little more than the cost of one.
_BLOCK = 8
# Products with Z err by ε times the largest deviation, so they add about ε² of the total to each
# variance. That is 5e-14 of a variance at this share of the total. Smaller ones are not promised.
_SMALLEST_SHARE = 1e-18
# Beside a column under this share of the largest variance, a zero may be a real component of that
# column which those errors hid.
_HIDEABLE_COLUMN_SHARE = 1e-9


def by_lanczos(centred: Centred, goal: Goal, work: float, max_products: int | None) -> Spectrum:
    """Return the leading components. `work` is the cost of one product."""
    total = centred.total_variance
    operator = Operator(centred.d, centred.times_covariance, work, block=_BLOCK).scaled(total)
    most_pairs = min(centred.n, centred.d)
    found = leading_pairs(
        operator, goal, total, most_pairs, in_stages=True, max_products=max_products
    )
    found = second_pass(centred, found, lanczos_error_scales(found))

    is_zero = found.variances == 0
    if (found.variances[~is_zero] < _SMALLEST_SHARE * total).any():
        raise too_small_error(found)
    if is_zero.any() and has_column_under(centred, _HIDEABLE_COLUMN_SHARE):
        raise too_small_error(found)
    return found
