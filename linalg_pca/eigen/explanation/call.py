"""`explain`: run a solver, and record the notes that it leaves."""

from typing import Any

from linalg_pca.core.errors import ConvergenceError
from linalg_pca.eigen.explanation.eigh import EighRecorder
from linalg_pca.eigen.explanation.lanczos import LanczosRecorder
from linalg_pca.eigen.explanation.recorder import Recorder
from linalg_pca.eigen.explanation.result import Explanation
from linalg_pca.eigen.full import eigh
from linalg_pca.eigen.notes import listening
from linalg_pca.eigen.top import top_eigenpairs
from linalg_pca.runtime.linking import kernel_of


def explain(a: Any, k: int | None = None, **options: Any) -> Explanation:
    """Run ``eigh(a)``, or ``top_eigenpairs(a, k)``, and return what it did. Print that for a table.

    The solver runs once, and its result has the same bits as that of the plain call.

    Parameters
    ----------
    a : array_like
        The matrix or stack. With `k`, anything that `top_eigenpairs` takes.
    k : int, optional
        Explain `top_eigenpairs` for this many eigenpairs, in place of `eigh`.
    **options
        These go to the solver: those of `eigh`, such as `method` and `b`, or `which`, `tol`,
        `start` and `max_products`.

    Returns
    -------
    Explanation
        A solver that does not converge is explained too. Reading `result` then raises its error.

    Raises
    ------
    InputError
        If the solver refuses the input.

    Examples
    --------
    >>> explanation = explain([[2, 1], [1, 2]])
    >>> explanation.route, explanation.total("rotations")
    ('Jacobi rotations alone', 1)
    >>> explanation.result.eigenvalues
    array([1., 3.])
    """
    recorder: Recorder
    if k is None:
        recorder = EighRecorder(may_precondition=options.get("precondition", True))
    else:
        recorder = LanczosRecorder()
    kernels_before = len(kernel_of)
    with listening(recorder.hear):
        try:
            outcome: Any = eigh(a, **options) if k is None else top_eigenpairs(a, k, **options)
        except ConvergenceError as error:
            outcome = error
    recorder.hear("gave_up" if isinstance(outcome, ConvergenceError) else "returned", ())
    return Explanation(
        solver="eigh" if k is None else "top_eigenpairs",
        route=" and ".join(recorder.routes),
        reasons=recorder.reasons(),
        steps=tuple(recorder.steps),
        loaded_kernels=len(kernel_of) > kernels_before,
        _outcome=outcome,
    )
