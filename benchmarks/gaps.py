"""What gaps cost, beside our own call on complete input."""

from functools import partial

import numpy as np

import linalg_pca as lp
from benchmarks.case import BESIDE_OURSELVES, OURS, Case, Race, random, size
from benchmarks.errors import eigenpair_error
from benchmarks.families import covariance, stack_height
from benchmarks.samples import centred, error_function

K = 10
GAP_SHARE = 0.02
MAX_PLAIN_FITS = 20
MAX_FLOAT64_TABLES = 2
# Imputed cells must be nearer to the truth than the columns' means are, by this factor.
IMPUTING_TOLERANCE = 0.9
MASKED_SHARE = 0.1


def allele_frequencies(n, d, populations, fixation_index=0.05):
    """Balding and Nichols's model. There is one real factor fewer than there are populations."""
    rng = random()
    ancestral = rng.uniform(0.05, 0.95, d)
    concentration = (1 - fixation_index) / fixation_index
    frequencies = rng.beta(
        ancestral * concentration, (1 - ancestral) * concentration, (populations, d)
    )
    return frequencies[np.arange(n) % populations]


def imputing(n, d, populations):
    frequencies = allele_frequencies(size(n, 200), size(d, 300), populations)
    complete = random(1).binomial(2, frequencies).astype(np.int8)
    gaps = random(2).random(complete.shape) < GAP_SHARE
    masked = np.ma.array(complete, mask=gaps)
    expected = 2 * frequencies[gaps]
    means = complete.mean(axis=0)[gaps.nonzero()[1]]

    def error(imputed):
        distance = np.linalg.norm(np.asarray(imputed)[gaps] - expected)
        return float(distance / np.linalg.norm(means - expected))

    k = size(K, populations - 1)
    plain_error = error_function(centred(complete), k)
    return Race(
        {OURS: partial(lp.impute, masked, k), "a plain fit": partial(lp.pca, complete, k)},
        error,
        peer_error=lambda fit: plain_error((fit.variances, fit.axes)),
        most_bytes=MAX_FLOAT64_TABLES * 8 * complete.size,
    )


def masked_voxels(n):
    complete = covariance(n, stack_height(n * n))
    is_masked = random(1).random(len(complete)) < MASKED_SHARE
    masked = np.where(is_masked[:, None, None], np.nan, complete)

    def error(found):
        if not all(np.isnan(part[is_masked]).all() for part in found):
            return np.inf
        return eigenpair_error(complete[~is_masked], [part[~is_masked] for part in found])

    calls = {
        OURS: partial(lp.eigh, masked, nan_policy="propagate"),
        "a complete stack": partial(lp.eigh, complete),
    }
    return Race(calls, error, peer_error=partial(eigenpair_error, complete))


def cases():
    case = partial(Case, BESIDE_OURSELVES)
    for n in 3, 16:
        name = f'nan_policy="propagate", n = {n}, {MASKED_SHARE:.0%} masked'
        yield case(name, partial(masked_voxels, n))
    yield case(
        f"impute, 2,000 x 10,000 int8, {GAP_SHARE:.0%} gaps, k = {K}",
        partial(imputing, 2000, 10_000, populations=4),
        1 / MAX_PLAIN_FITS,
        tolerance=IMPUTING_TOLERANCE,
        peer_tolerance=1e-9,
    )
