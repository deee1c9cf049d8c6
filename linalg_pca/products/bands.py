"""The bandwidth of a matrix, and a product that skips the zeros outside the band."""

from linalg_pca.core.results import Array
from linalg_pca.products.dense import B_UPPER, multiply
from linalg_pca.products.vectors import max_abs
from linalg_pca.runtime.jit import kernel

# A banded factor is multiplied this many columns at a time. Narrower products are slow.
_BLOCK = 64
# Blocks pay if each has nonzeros in under this share of the rows. A full triangle averages 1/2.
_NARROW_SHARE = 1 / 3


@kernel
def bandwidth(a: Array) -> int:
    """Return the largest j − i with a_ij ≠ 0. Only entries beyond the band so far are read."""
    width = 0
    for i in range(len(a)):
        beyond = a[i, i + width + 1 :]
        if max_abs(beyond) > 0:
            extra_width = len(beyond)
            while beyond[extra_width - 1] == 0:
                extra_width -= 1
            width += extra_width
    return width


@kernel
def multiply_by_upper(x: Array, q: Array, r: Array) -> None:
    """X = QR, for an upper triangular R with its zeros stored."""
    width = bandwidth(r)
    if width + _BLOCK > _NARROW_SHARE * len(r):
        multiply(x, q, r, 1.0, B_UPPER)
        return
    for left in range(0, r.shape[1], _BLOCK):
        top = max(left - width, 0)
        right = left + _BLOCK
        multiply(x[:, left:right], q[:, top:right], r[top:right, left:right], 1.0, 0)
