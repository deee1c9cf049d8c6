"""The three ways in which a call fails. Each message names the cause and the remedy."""

from typing import Any

from numpy.linalg import LinAlgError


class InputError(LinAlgError, ValueError):
    """The input cannot be used as it is. The message names the cause and the remedy.

    It is both a ``ValueError`` and a ``numpy.linalg.LinAlgError``.

    Examples
    --------
    >>> import linalg_pca as lp
    >>> try:
    ...     lp.svd([1.0, 2.0])
    ... except lp.InputError as error:
    ...     print(error)
    The matrix has shape (2,). Pass rows by columns: (m, n).
    """


class TooLargeError(InputError, MemoryError):
    """The job would need more memory than this process may use, so it was not started.

    It is both an `InputError` and a ``MemoryError``.

    Examples
    --------
    >>> import numpy as np
    >>> import linalg_pca as lp
    >>> try:
    ...     lp.svd(np.broadcast_to(1.0, (10**7, 10**7)))
    ... except lp.TooLargeError as error:
    ...     print(error)
    The SVD of an array of shape (10000000, 10000000) would need 800,000.0 GB of memory...
    """


class ConvergenceError(LinAlgError):
    """An iteration did not reach its accuracy. It is a ``numpy.linalg.LinAlgError``.

    Parameters
    ----------
    message : str
    partial : optional
        The best result so far, if there is one. It is kept as the attribute `partial`.

    Examples
    --------
    >>> import numpy as np
    >>> import linalg_pca as lp
    >>> try:
    ...     lp.top_eigenpairs(np.diag(np.arange(300.0)), 2, max_products=10)
    ... except lp.ConvergenceError as error:
    ...     print(error.partial.eigenvectors.shape)
    (300, 2)
    """

    def __init__(self, message: str, partial: Any = None) -> None:
        super().__init__(message)
        self.partial = partial
