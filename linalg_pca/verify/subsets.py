"""The properties that make some pairs the asked-for subset of a matrix's eigenpairs."""

from typing import Any

import numpy as np

from linalg_pca.core.arrays import real_array
from linalg_pca.core.errors import InputError
from linalg_pca.core.matrices import symmetric_matrix
from linalg_pca.core.results import Array
from linalg_pca.core.subsets import ByIndex, checked_subset
from linalg_pca.verify.measures import SLACK, epsilon, largest, top_exponent
from linalg_pca.verify.pairs import eigenpairs, reference_pairs
from linalg_pca.verify.report import Check, Report


def subset(
    a: Any, values: Any, vectors: Any, *, subset_by_index: Any = None, subset_by_value: Any = None
) -> Report:
    """Check that these are eigenpairs, ascending, and just those of the subset.

    The options are those of `eigh`. A value within rounding of an end may be in or out.

    Examples
    --------
    >>> subset(np.diag([1.0, 2.0]), [2.0], [[0.0], [1.0]], subset_by_index=(0, 0)).passed
    False
    """
    matrix = symmetric_matrix(a)
    wanted = checked_subset(subset_by_index, subset_by_value, len(matrix))
    if wanted is None:
        raise InputError("No subset is given. Pass subset_by_index or subset_by_value.")
    values = real_array(values, "answer")
    report = eigenpairs(a, values, vectors, top=False) if values.size else Report()
    if report.fault:
        return report

    exponent = top_exponent(matrix)
    exact = reference_pairs(np.ldexp(matrix, -exponent)).eigenvalues
    norm = largest(exact) or 1
    limit = SLACK * len(matrix) * epsilon(values)
    if isinstance(wanted, ByIndex):
        runs = [(wanted.first, wanted.last + 1)]
    else:
        with np.errstate(over="ignore"):
            runs = _runs_in_range(exact, np.ldexp(wanted, -exponent), limit * norm)

    found = np.ldexp(values.astype(np.float64), -exponent)
    errors = [
        largest(found - exact[start:stop]) for start, stop in runs if stop - start == len(found)
    ]
    if not errors:
        return Report(fault=f"It has {len(found)} pairs, which is not as many as the subset.")
    return Report((*report.checks, Check("subset", min(errors) / norm, limit)))


def _runs_in_range(exact: Array, ends: Array, rounding: float) -> list[tuple[int, int]]:
    """Return each start and stop that the ends could give, if they moved by the rounding."""
    earliest = exact.searchsorted(ends - rounding)
    latest = exact.searchsorted(ends + rounding, side="right")
    starts, stops = (range(first, last + 1) for first, last in zip(earliest, latest, strict=True))
    return [(start, stop) for start in starts for stop in stops]
