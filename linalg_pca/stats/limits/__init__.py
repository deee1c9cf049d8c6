"""Control limits: how large T² and Q get when the rows are Gaussian. They depend on the fit alone.

sample.py          what the limits need of a fit
gaps.py            what lets the same limit serve a row with gaps
fitted_rows.py     the limits for the rows that were fitted
new_rows.py        those for other rows, by the trials of leave_one_out.py

The beta and F distributions of T², and Box's χ² for Q, are classical. The corrections to them, for
errors in the axes, unequal weights, standardising and imputed cells, come from no paper. They are
first-order derivations, which take each residual for that of a weighted least-squares fit on the
scores. The simulations in tests/stats/test_limits.py check the rates of false alarms that result.
"""

import math
from typing import NamedTuple
from weakref import WeakKeyDictionary

from linalg_pca.fit.components import Components
from linalg_pca.stats.limits.fitted_rows import fitted_q_limit, fitted_t2_limit
from linalg_pca.stats.limits.new_rows import limits_of_new_rows, with_noise_of_imputed_cells
from linalg_pca.stats.limits.sample import Sample, unbiasing


class Limits(NamedTuple):
    """What T² and √Q of a Gaussian row stay within."""

    t2: float
    distance: float


# A monitor judges one row at a time, and must not wait for the same trials again.
_known: WeakKeyDictionary[Components, dict[tuple[float, bool], Limits]] = WeakKeyDictionary()


def control_limits(fit: Components, confidence: float, new_rows: bool) -> Limits:
    known = _known.setdefault(fit, {})
    if (confidence, new_rows) not in known:
        known[confidence, new_rows] = _limits(fit, confidence, new_rows)
    return known[confidence, new_rows]


def _limits(fit: Components, confidence: float, new_rows: bool) -> Limits:
    varies = fit._is_signal.any() or fit._has_residual
    if fit.sample_size <= 1 or not varies:
        return Limits(math.inf, 0.0)
    sample = Sample.of(fit)
    if new_rows:
        t2, q = limits_of_new_rows(sample, confidence)
        t2, q = with_noise_of_imputed_cells(fit, len(sample.kept), t2, q)
    else:
        t2 = fitted_t2_limit(sample, confidence)
        q = fitted_q_limit(sample, confidence)
        # The fitted scores lack the noise as their variances do, but Q is that of a complete row.
        _, q = with_noise_of_imputed_cells(fit, len(sample.kept), t2, q)
    if not fit.centered:
        # About a mean of n rows, one of them varies by 1 − 1/n, and any other row by 1 + 1/n.
        about_mean = 1 + 1 / sample.n if new_rows else 1 - 1 / sample.n
        t2 /= about_mean
        q /= about_mean
    # Back from the sample's divisor and unit to the fit's.
    return Limits(t2 * unbiasing(fit, sample.n), sample.unit * math.sqrt(q))
