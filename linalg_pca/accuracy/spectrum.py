"""`Spectrum`: variances and their axes, in the form that all the routes of `pca` share."""

from dataclasses import dataclass, replace

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.eigen.full import eigh


@dataclass
class Spectrum:
    """Some or all of the components of a centred table Z.

    Attributes
    ----------
    variances : (k,) array
        Largest first.
    axes : (k, d) array
        One in each row.
    refined : bool
        Whether the table was read again for variances that were in doubt: by `second_pass` on the
        covariance and products routes, and for exact scores on the Gram route.
    rest : float or None
        The summed variance of all other components, if the route found it on the way.
    """

    variances: Array
    axes: Array
    refined: bool = False
    rest: float | None = None


def spectrum_of(symmetric: Array) -> Spectrum:
    """Return all the eigenpairs of a symmetric matrix, largest first, with the vectors in rows."""
    values, vectors = eigh(symmetric, "L")
    return Spectrum(values[::-1], vectors.T[::-1])


def largest_first(found: Spectrum) -> Spectrum:
    """Return the components in order of variance. Nothing is copied if they are so already."""
    if (np.diff(found.variances) <= 0).all():
        return found
    order = np.argsort(-found.variances, kind="stable")
    return replace(found, variances=found.variances[order], axes=found.axes[order])
