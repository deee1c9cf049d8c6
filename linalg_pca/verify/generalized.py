"""The properties that make a set of pairs solve Av = λBv.

If S is the symmetric square root of B, they do so just when (λ, Sv) are eigenpairs of S⁻¹AS⁻¹.
"""

from typing import Any

import numpy as np

from linalg_pca.core.arrays import number_array
from linalg_pca.core.errors import InputError
from linalg_pca.core.matrices import square_matrices, symmetric_matrix
from linalg_pca.core.results import Array
from linalg_pca.core.symmetry import symmetric_part
from linalg_pca.verify.measures import SLACK, epsilon
from linalg_pca.verify.pairs import eigenpairs, reference_pairs, well_formed
from linalg_pca.verify.report import Report


def generalized_eigenpairs(
    a: Any, b: Any, values: Any, vectors: Any, *, tol: float = 0, top: bool = True
) -> Report:
    """Check pairs of Av = λBv, for a positive definite B. Either matrix may be complex.

    The checks, `tol` and `top` are those of `eigenpairs`, and "orthonormality" is VᴴBV = I. Figures
    are relative to the largest |λ|. The basic limit is 50nεκ, where κ is the condition number of B
    scaled to a unit diagonal. So the units of the variables excuse nothing.

    Examples
    --------
    >>> a, b = np.diag([2.0, 3.0]), np.diag([1.0, 4.0])
    >>> generalized_eigenpairs(a, b, [2.0, 0.75], [[1.0, 0.0], [0.0, 0.5]])
    <passed 7 checks>
    >>> generalized_eigenpairs(a, b, [2.0, 0.75], np.eye(2))["orthonormality"].figure
    3.0
    """
    a = square_matrices(a, allow_complex=True)
    b = square_matrices(b, allow_complex=True)
    if a.ndim != 2 or a.shape != b.shape:
        raise InputError(f"The shapes are {a.shape} and {b.shape}. Give two matrices of one order.")
    try:
        values, vectors = number_array(values, "answer"), number_array(vectors, "answer")
        well_formed(len(a), values, abs(vectors))
    except InputError as error:
        return Report(fault=str(error))
    if any(map(np.iscomplexobj, (a, b, vectors))):
        # The real form has each eigenvalue twice, with the vectors v and iv.
        a, b, vectors = map(_real_form, (a, b, vectors))
        values = np.tile(values, 2)

    a, b = symmetric_matrix(a), symmetric_matrix(b)
    if (b.diagonal() <= 0).any():
        raise _not_definite()
    units = np.sqrt(b.diagonal())[:, None]
    spectrum, axes = reference_pairs(b / units / units.T)
    if (spectrum <= 0).any():
        raise _not_definite()
    root = axes * np.sqrt(spectrum) @ axes.T
    inverse_root = axes / np.sqrt(spectrum) @ axes.T
    c = symmetric_part(inverse_root @ (a / units / units.T) @ inverse_root)

    condition = spectrum.max(initial=1) / spectrum.min(initial=1)
    tol += SLACK * len(a) * epsilon(values, vectors) * condition
    with np.errstate(all="ignore"):  # A wild answer may overflow here, and then it fails.
        return eigenpairs(c, values, root @ (units * vectors), tol=tol, top=top)


def _real_form(z: Array) -> Array:
    x = z.real
    y = z.imag if x.dtype.kind == "f" else np.zeros(z.shape)
    return np.block([[x, -y], [y, x]])


def _not_definite() -> InputError:
    return InputError("The matrix b is not positive definite. Only such a pair can be checked.")
