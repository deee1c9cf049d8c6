"""`PCA`: scikit-learn's estimator interface, as a shell over `pca`.

interface.py    the class, with its parameters and methods
columns.py      scikit-learn's checks on the names and the number of columns
repeats.py      whole weights as repeated rows
attributes.py   the fitted attributes: made from a fit, and read back after any change
changed.py      the map, the Gaussian and the result that changed attributes describe
model.py        which of those each method uses
history.py      what is kept of the rows, so that `partial_fit` can go on
pickling.py     a pickle that holds the components once
"""

from linalg_pca.estimator.interface import PCA

__all__ = ["PCA"]
