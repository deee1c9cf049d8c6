"""From the eigenvectors Y of the reduced matrix to those of the pair: V = LY."""

import math

from linalg_pca.core import signs
from linalg_pca.core.results import Array
from linalg_pca.eigen.generalized.reduce import NOT_FINITE, Reduction, allocate_workspaces
from linalg_pca.products.dense import B_UPPER, multiply
from linalg_pca.runtime.access import entry
from linalg_pca.runtime.jit import inline, kernel, step
from linalg_pca.runtime.parallel import even_share, parallel_for

# The work of placing one entry, beside its flops, in the units of `parallel_for`.
_ENTRY_WORK = 300

_ties_with_largest = inline(signs.ties_with_largest)


def back_transform(rows: Array, reduction: Reduction) -> None:
    """Overwrite each pair's vectors y, which are contiguous rows, with its vectors v."""
    workspaces = allocate_workspaces(*rows.shape)
    _, inverse_factors, scales, order, findings, _ = reduction
    _transform_parts(rows, inverse_factors, scales, order, findings, workspaces)


@kernel
def _transform_parts(
    rows: Array,
    inverse_factors: Array,
    scales: Array,
    order: Array,
    findings: Array,
    workspaces: Array,
) -> None:
    arguments = (rows, inverse_factors, scales, order, findings, workspaces)
    work = rows.size * (rows.shape[2] + _ENTRY_WORK)
    parallel_for(_transform_part, arguments, len(workspaces), work)


@step
def _transform_part(
    part: int,
    rows: Array,
    inverse_factors: Array,
    scales: Array,
    order: Array,
    findings: Array,
    workspaces: Array,
) -> None:
    products = workspaces[part, :, : rows.shape[2]]
    for pair in even_share(part, len(workspaces), len(rows)):
        if findings[pair] & NOT_FINITE:  # It has no L, and its vectors are NaN already.
            continue
        multiply(products, rows[pair], inverse_factors[pair].T, 1.0, B_UPPER)
        for k in range(len(products)):
            _write_vector(rows[pair, k], products[k], scales[pair], order[pair])


@inline
def _write_vector(vector: Array, product: Array, scales: Array, order: Array) -> None:
    """Undo the pivoting and the scaling, and give the vector the sign of `core.signs`."""
    n = len(vector)
    largest = 0.0
    for i in range(n):
        variable = entry(order, i)
        value = entry(product, i) * entry(scales, variable)
        vector[variable] = value
        largest = max(largest, abs(value))
    leader = 0
    while leader + 1 < n and not _ties_with_largest(entry(vector, leader), largest):
        leader += 1
    sign = math.copysign(1.0, entry(vector, leader))
    for i in range(n):
        vector[i] = sign * entry(vector, i) + 0.0  # Adding zero turns −0 into 0.
