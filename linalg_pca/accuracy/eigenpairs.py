"""All the eigenpairs of a covariance, with axes that are fit to take scores on.

`eigh` gets the variances right on any scales. But scores ask more of an axis: a loading of ε on a
column in far larger units is enough to swamp them. A ridge and `reorthogonalise` keep such
loadings out.
"""

import numpy as np

from linalg_pca.accuracy.resolution import ERROR_BOUND, loading_variances_of, may_be_zero
from linalg_pca.accuracy.spectrum import Spectrum, spectrum_of
from linalg_pca.core.results import Array
from linalg_pca.eigen.jacobi.stacks import SMALL
from linalg_pca.eigen.preconditioned.reorthogonalise import reorthogonalise

# The axis of a zero can mix with a column whose variance is under this share of the largest spread.
_MIXING_COLUMN_SHARE = 1e-6


def eigenpairs_and_loading_variances(covariance: Array) -> tuple[Spectrum, Array]:
    """Return the eigenpairs of a covariance, and their spreads."""
    column_variances = covariance.diagonal()
    found, spreads = _solve(covariance, column_variances)
    if may_be_zero(found.variances, spreads).any():
        could_mix = (column_variances < _MIXING_COLUMN_SHARE * spreads.max()).any()
        if could_mix:
            return _solve_with_ridge(covariance)
    return found, spreads


def _solve_with_ridge(covariance: Array) -> tuple[Spectrum, Array]:
    """Solve S + δ·diag(S), and take δ times its spread from each eigenvalue again.

    Where large columns cancel, the eigenvalue is only their rounding. It may happen to lie near
    the variance of a tiny column, and then the two axes mix. The ridge lifts it clear.
    """
    column_variances = covariance.diagonal()
    ridge = np.diag(ERROR_BOUND * column_variances)
    lifted, spreads = _solve(covariance + ridge, column_variances)
    variances = lifted.variances - ERROR_BOUND * spreads
    order = np.argsort(-variances, kind="stable")
    return Spectrum(variances[order], lifted.axes[order]), spreads[order]


def _solve(matrix: Array, column_variances: Array) -> tuple[Spectrum, Array]:
    found = spectrum_of(matrix)
    if len(matrix) > SMALL:  # Up to that order `eigh` only rotates, which leaves nothing to remove.
        reorthogonalise(found.axes, column_variances)
    return found, loading_variances_of(found.axes, column_variances)
