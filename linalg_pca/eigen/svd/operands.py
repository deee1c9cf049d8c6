"""A rectangular matrix as `truncated` sees it: something that multiplies rows, from either side."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from linalg_pca.core.arrays import float_type
from linalg_pca.core.errors import InputError
from linalg_pca.core.results import EPS, Array
from linalg_pca.core.scaling import scale_to, square_scale_to
from linalg_pca.core.sparse import compressed_rows
from linalg_pca.eigen.lanczos.inputs import (
    MATVEC_WORK_PER_ROW,
    PROBE_ASYMMETRY,
    checked_product,
    require_finite_sparse,
)
from linalg_pca.eigen.svd.triplets import largest_entry
from linalg_pca.products.dense import MIN_WORK_SIDE, product
from linalg_pca.products.sparse import WORK_PER_ENTRY, sparse_product

Product = Callable[[Array], Array]

_NO_TRANSPOSE = "The operator has no rmatvec. Give it one, which multiplies by its transpose."


class Operand(NamedTuple):
    """A finite matrix A, scaled so that its entries are about 1 at most."""

    shape: tuple[int, int]
    #: Takes the rows v, and returns the rows Av.
    forward: Product
    #: Takes the rows u, and returns the rows Aᵀu.
    backward: Product
    #: The power of two by which A has been scaled.
    scale: float
    #: The cost of one row's product, as `parallel_for` counts work.
    work: float
    #: The machine epsilon of the products.
    eps: float = EPS
    #: A itself, if it is an array.
    entries: Array | None = None

    def transposed(self) -> "Operand":
        return self._replace(
            shape=self.shape[::-1],
            forward=self.backward,
            backward=self.forward,
            entries=None if self.entries is None else self.entries.T,
        )


def from_array(a: Array, largest: float) -> Operand:
    scale = scale_to(largest)
    scaled = np.multiply(a, scale, dtype=np.float64)
    return Operand(
        shape=a.shape,
        forward=lambda rows: product(rows, scaled.T),
        backward=lambda rows: product(rows, scaled),
        scale=scale,
        work=MIN_WORK_SIDE * a.size,
        entries=scaled,
    )


def from_sparse(a: Any) -> Operand:
    by_rows = compressed_rows(a)
    require_finite_sparse(by_rows)
    scale = scale_to(largest_entry(by_rows.data))
    by_rows.data = np.multiply(by_rows.data, scale, dtype=np.float64)
    # With Aᵀ in CSR too, each thread writes only its own rows of either product.
    by_columns = by_rows.T.tocsr()
    return Operand(
        shape=by_rows.shape,
        forward=lambda rows: sparse_product(by_rows, rows.T).T,
        backward=lambda rows: sparse_product(by_columns, rows.T).T,
        scale=scale,
        work=WORK_PER_ENTRY * (by_rows.nnz + max(by_rows.shape)),
    )


def from_matvec(a: Any) -> Operand:
    """Wrap a caller's `matvec` and `rmatvec`. Each gets one flat vector at a time."""
    m, n = map(int, a.shape)
    if not hasattr(a, "rmatvec"):
        raise InputError(_NO_TRANSPOSE)

    # Two random vectors show the size of A, its precision, and whether the two products agree.
    random = np.random.default_rng(1)
    u = random.uniform(-1, 1, m) / math.sqrt(m)
    v = random.uniform(-1, 1, n) / math.sqrt(n)
    av = checked_product(a.matvec, v, m)
    try:
        atu = checked_product(a.rmatvec, u, n)
    except NotImplementedError as error:  # SciPy's operators always have the method.
        raise InputError(_NO_TRANSPOSE) from error
    largest = max(largest_entry(av), largest_entry(atu))
    gap = np.sum(u * (av / (largest or 1))) - np.sum(v * (atu / (largest or 1)))
    if abs(gap) > PROBE_ASYMMETRY:
        raise InputError(
            "The operator's rmatvec is not the transpose of its matvec: u·Av differs from v·Aᵀu. "
            "Correct one of them."
        )

    # Half of the scaling comes before the product and half after, so neither leaves the range.
    root = math.sqrt(square_scale_to(largest))

    def scaled(matvec: Product, length: int) -> Product:
        def apply(rows: Array) -> Array:
            images = [checked_product(matvec, row * root, length) for row in rows]
            return np.array(images, np.float64) * root

        return apply

    return Operand(
        shape=(m, n),
        forward=scaled(a.matvec, m),
        backward=scaled(a.rmatvec, n),
        scale=root * root,
        work=MATVEC_WORK_PER_ROW * max(m, n),
        eps=max(float(np.finfo(float_type(image.dtype)).eps) for image in (av, atu)),
    )
