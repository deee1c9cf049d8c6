"""A symmetric matrix as power iteration sees it: something that multiplies a block of rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from linalg_pca.core import checks, symmetry
from linalg_pca.core.errors import InputError
from linalg_pca.core.results import EPS, Array
from linalg_pca.core.scaling import square_scale_to
from linalg_pca.core.sparse import compressed_rows, is_sparse
from linalg_pca.eigen.check_symmetric import survey_matrix
from linalg_pca.products.sparse import first_not_finite, sparse_product
from linalg_pca.products.symmetric import MOST_PARTS, multiply_interleaved
from linalg_pca.runtime.access import padded
from linalg_pca.runtime.parallel import follow_thread_limit
from linalg_pca.runtime.simd import W

# x·Ay and y·Ax may differ by this much of the largest entry of Ax or Ay, as in float32 they do.
_PROBE_ASYMMETRY = 1e-5


@dataclass(frozen=True)
class Operator:
    """`apply(rows)` returns rows @ A, times `unit`. It takes about `work` for each row."""

    n: int
    apply: Callable[[Array], Array]
    work: float
    block: int = 2
    unit: float = 1.0
    eps: float = EPS  # Of the products.
    probes: int = 0  # Products spent on testing an A whose entries cannot be seen.

    def scaled(self, largest: float) -> "Operator":
        """Return the operator in units where squares neither overflow nor underflow."""
        if largest == 0 or 1e-40 < largest < 1e40:
            return self
        root = math.sqrt(square_scale_to(largest))
        return replace(self, apply=lambda rows: self.apply(rows * root) * root, unit=root * root)


def as_operator(a: Any) -> tuple[Operator, Any]:
    """Return a caller's checked matrix as an operator, and the type of its results."""
    is_foreign = hasattr(a, "matvec")
    if not (is_sparse(a) or is_foreign):
        a = checks.square_matrices(a)
    shape = tuple(getattr(a, "shape", ()))
    if len(shape) != 2 or shape[0] != shape[1]:
        raise InputError(f"The matrix has shape {shape}. Pass one square matrix, of shape (n, n).")
    stored_type = checks.real_array(np.empty(0, getattr(a, "dtype", None)), "matrix").dtype
    if not shape[0]:
        raise InputError("The matrix is empty. Pass one with at least one row.")
    follow_thread_limit(a.shape[0] ** 2)
    if is_sparse(a):
        operator = _sparse_operator(compressed_rows(a), stored_type)
    elif is_foreign:
        operator = _foreign_operator(a.matvec, int(shape[0]))
    else:
        operator = _array_operator(a)
    return operator, checks.float_type(stored_type)


def _array_operator(given: Array) -> Operator:
    a = given.astype(checks.float_type(given.dtype), copy=False)
    a = a.T if a.strides[0] == a.itemsize else a
    a = a if a.strides[1] == a.itemsize else np.ascontiguousarray(a)
    largest, asymmetry = survey_matrix(a, symmetry.asymmetry_limit(given.dtype))
    if math.isnan(asymmetry):
        checks.require_symmetric(given)
    # The products read one triangle. That spares a copy, if the other differs in last bits only.
    if not asymmetry <= symmetry.product_rounding(a.dtype) * largest:
        a = symmetry.symmetric_part(a)
    return dense_operator(a).scaled(largest)


def dense_operator(a: Array) -> Operator:
    n = len(a)

    length = -(-n // W) * W

    def apply(rows: Array) -> Array:
        if len(rows) not in (1, 2, 4):
            first = 4 if len(rows) > 4 else 2
            return np.vstack([apply(rows[:first]), apply(rows[first:])])
        count = len(rows)
        plain, room = np.zeros((count, length)), padded(1 + MOST_PARTS, count * length)
        plain[:, :n] = rows
        interleaved = room[:2, : count * length].reshape(2, -1, count, W).swapaxes(1, 2)
        interleaved[0] = plain.reshape(count, -1, W)
        multiply_interleaved(room[1:], a, room[0], count)
        return interleaved[1].reshape(count, length)[:, :n]

    # From memory, four vectors cost little more than one. From the cache, each has its price.
    return Operator(n, apply, work=2 * n * n, block=4 if n > 2500 else 2)


def _sparse_operator(a: Any, stored_type: Any) -> Operator:
    n = a.shape[0]
    largest = float(np.abs(a.data).max(initial=0))
    if not math.isfinite(largest) and (found := first_not_finite(a)):
        raise checks.not_finite_entry(list(found[:2]), found[2])
    # Transposing is slow, so the entries are compared only if a product casts doubt on them.
    probe = np.random.default_rng(1).uniform(0.5, 1, n) / n
    unnoticed = symmetry.product_rounding(probe.dtype) * largest / (4 * n)
    if np.abs(a @ probe - probe @ a).max() > unnoticed:
        a = _sparse_symmetric_part(a.astype(np.float64, copy=False), stored_type)
    return Operator(n, lambda rows: sparse_product(a, rows.T).T, 20 * (a.nnz + n)).scaled(largest)


def _sparse_symmetric_part(a: Any, stored_type: Any) -> Any:
    """Return (A + Aᵀ)/2, or raise if A is further from it than rounding explains."""
    skew = a.T.tocsr() - a
    if not skew.nnz:
        return a
    i, j = skew.tocoo().coords
    entries, mirrors = a[i, j], a[j, i]
    in_doubt = symmetry.disagree(entries, mirrors, symmetry.asymmetry_limit(stored_type))
    pairs = symmetry.MirrorPairs(i[in_doubt], j[in_doubt], entries[in_doubt], mirrors[in_doubt])
    sizes = abs(a)
    row_sizes = np.maximum(sizes.max(axis=0).toarray(), sizes.max(axis=1).toarray())
    worst = symmetry.worst_pair(pairs, a.diagonal()[None], row_sizes[None], stored_type)
    if worst is not None:
        place = [int(pairs.i[worst]), int(pairs.j[worst])]
        raise checks.asymmetric_entry(place, pairs.entries[worst], pairs.mirrors[worst])
    return a + skew / 2


def _foreign_operator(matvec: Callable[[Array], Any], n: int) -> Operator:
    """Wrap a caller's product. It gets one flat vector at a time, as it would from `eigsh`.

    SciPy's `matmat` would hand it columns, which a function written for vectors can misread.
    """

    def image_of(vector: Array) -> Array:
        # Both are copied, since the function may write on its argument, or reuse its result.
        image = checks.real_array(matvec(vector.copy()), "operator's product").copy()
        if image.shape not in ((n,), (n, 1), (1, n)):
            raise InputError(f"The operator's product has shape {image.shape}. Return ({n},).")
        if not np.isfinite(image).all():
            raise InputError("The operator returned NaN or infinity. Make its products finite.")
        return image.reshape(n)

    def apply(rows: Array) -> Array:
        return np.array([image_of(row) for row in rows])

    probes = np.random.default_rng(1).uniform(-1, 1, (2, n)) / math.sqrt(n)
    images = apply(probes)
    largest = float(np.abs(images).max())
    crossed = np.einsum("in,jn->ij", probes, images / (largest or 1))
    if abs(crossed[0, 1] - crossed[1, 0]) > _PROBE_ASYMMETRY:
        raise InputError(
            "The operator is not symmetric: x·Ay differs from y·Ax. Pass (A + A.T) / 2."
        )
    eps = np.finfo(checks.float_type(images.dtype)).eps
    return Operator(n, apply, work=200 * n, eps=float(eps), probes=len(probes)).scaled(largest)
