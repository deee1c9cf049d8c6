"""`PCA`: scikit-learn's estimator interface, as a shell over `pca`.

interface.py        the class, with its parameters and methods
inputs.py           rows and weights, read by scikit-learn's conventions
attributes.py       the fitted attributes: made from a fit, and checked when they are read back
from_attributes.py  the linear map, the Gaussian and the result that the attributes now describe
model.py            which of those each method uses, and what a pickle holds
gaussian.py         the covariance, the precision and the likelihood
history.py          what is kept of the rows, so that `partial_fit` can continue
"""

from linalg_pca.estimator.interface import PCA

__all__ = ["PCA"]
