"""When a run of Lanczos should solve H and test its Ritz pairs.

A test costs as much as several steps, and a late test wastes steps. In a run of work w, tests of
cost c at intervals of d cost c·w/d, and the run overshoots convergence by d/2 on average. The sum
of the two is least at d² = 2cw.

Towards the end of a run, the residuals fall by a steady factor in each step. So two tests predict
when the run will converge, and the next is made then. That avoids most of the overshoot, and so
the tests before it can be further apart.
"""

import math

# `eigh` at order m takes about 5m³ + 2500m². At the orders met here, the second term dominates.
_EIGH_CUBIC_WORK = 5
_EIGH_QUADRATIC_WORK = 2500
# The Python around a test takes about 0.1 ms at any order, which is the time of this much work.
_TEST_OVERHEAD_WORK = 2_000_000
# Once there is a prediction, tests are at most this many times d apart. Longer intervals risk
# missing a sudden fall of the residuals.
_MAX_INTERVALS = 1.5


class Schedule:
    """The work that a run has done, and what its last test showed."""

    def __init__(self) -> None:
        self.work = 0.0
        self._work_at_test = 0.0
        self._excess_at_test = math.inf
        self._predicted_work: float | None = None  # From that test to convergence.

    def is_test_due(self, m: int) -> bool:
        """Return whether it is time for a test, if H is of order m."""
        test_cost = _EIGH_CUBIC_WORK * m**3 + _EIGH_QUADRATIC_WORK * m**2 + _TEST_OVERHEAD_WORK
        interval = math.sqrt(2 * test_cost * self.work)
        if self._predicted_work is not None:
            interval = min(self._predicted_work, _MAX_INTERVALS * interval)
        return self.work - self._work_at_test > interval

    def record_test(self, excess: float) -> None:
        """Take note of a test, in which the worst residual was `excess` times its limit."""
        self._predicted_work = self._predict(excess)
        self._work_at_test = self.work
        self._excess_at_test = excess

    def _predict(self, excess: float) -> float | None:
        """Return the work that will bring the excess down to 1, or None if there is no telling."""
        if not (1 < excess < math.inf and 1 < self._excess_at_test < math.inf):
            return None
        rate = math.log(self._excess_at_test / excess) / (self.work - self._work_at_test)
        return math.log(excess) / rate if rate > 0 else math.inf
