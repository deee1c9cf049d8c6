"""`CrossValidation`: how well each number of components predicts cells that it has not seen."""

from typing import NamedTuple

from linalg_pca.core.results import Array


class CrossValidation(NamedTuple):
    """The error curve of `n_components="cv"`, and the count that was chosen from it.

    Attributes
    ----------
    counts : int array
        The numbers of components that were tried: 0, 1, 2 and so on.
    errors : array
        For each count, the mean squared error of a held-out cell, in the scaled units of the fit.
        A component that the other cells do not support is not used, so the curve ends flat.
    n_components : int
        The chosen count. It is 0 if no component predicts better than none.
    """

    counts: Array
    errors: Array
    n_components: int
