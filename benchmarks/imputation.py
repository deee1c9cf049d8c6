"""Print what imputing costs beside a plain fit: `python -m benchmarks.imputation`.

The targets are for the wide tables: under 20 plain fits, and under twice the float64 table.
With `--cpu`, and OMP_NUM_THREADS=1, the times hold on a busy machine too.
"""

import sys
import time
import timeit
from functools import partial

import numpy as np

import linalg_pca as lp
from benchmarks.case import random
from benchmarks.test_scoreboard import with_peak_memory

K = 10
GAP_SHARE = 0.02
CLOCK = time.process_time if "--cpu" in sys.argv else time.perf_counter


def genotypes(n, d, populations, fixation_index=0.05):
    """Balding and Nichols's model. There is one real factor fewer than there are populations."""
    rng = random()
    ancestral = rng.uniform(0.05, 0.95, d)
    spread = (1 - fixation_index) / fixation_index
    frequencies = rng.beta(ancestral * spread, (1 - ancestral) * spread, (populations, d))
    return rng.binomial(2, frequencies[np.arange(n) % populations]).astype(np.int8)


def with_gaps(complete, dtype):
    gaps = np.random.default_rng(1).random(complete.shape) < GAP_SHARE
    masked = np.ma.array(complete, mask=gaps)
    return masked if dtype == "int8" else masked.astype(dtype).filled(np.nan)


def measure(function, n, d, populations, dtype):
    complete = genotypes(n, d, populations)
    table = with_gaps(complete, dtype)
    function(table[:200, :200], K)  # This compiles.
    plain = min(timeit.repeat(partial(lp.pca, complete, K), timer=CLOCK, number=1, repeat=2))
    start = CLOCK()
    _, peak = with_peak_memory(partial(function, table, K))
    seconds = CLOCK() - start
    memory = "" if peak is None else f", {peak / 1e6:.0f} MB, {peak / (8 * n * d):.2f} tables"
    case = f"{function.__name__}, {n:,} x {d:,} {dtype}, populations: {populations}"
    print(f"{case}: {seconds:.2f} s, {seconds / plain:.1f} plain fits{memory}", flush=True)


def imputing_pca(table, k):
    return lp.pca(table, k, missing="impute")


if __name__ == "__main__":
    for populations in 1, 4, 12, 25:
        measure(lp.impute, 2000, 10_000, populations, "int8")
    for dtype in "float32", "float64":
        measure(lp.impute, 2000, 10_000, 4, dtype)
    for dtype in "int8", "float64":
        measure(imputing_pca, 2000, 10_000, 4, dtype)
    measure(lp.impute, 100_000, 30, 4, "float64")
    measure(lp.impute, 200, 20, 4, "float64")
