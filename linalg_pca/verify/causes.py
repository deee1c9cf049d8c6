"""The likely cause of a failure: a simple change after which the answer would pass."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array, EighResult
from linalg_pca.verify.answers import unpacked
from linalg_pca.verify.measures import largest, top_exponent
from linalg_pca.verify.pairs import eigenpairs
from linalg_pca.verify.tasks import PCATask, Task

# An input whose largest entry is within 2 to this power of 1 has no fault of scale to show.
_ORDINARY_EXPONENT = 3
# Eigenvalues within this share of ‖A‖ count as copies. It is far above rounding, even float32's.
_SAME_SHARE = 1e-5


def likely_cause(task: Task, given: Array, k: int | None, returned: Any) -> str:
    """Return a sentence on why this answer failed, or "" if no simple change mends it."""
    with suppress(InputError, TypeError, ValueError), np.errstate(all="ignore"):
        for cause, mended in _mended_answers(task, given, k, returned):
            if task.judge(given, k, mended):
                return cause
    # A fault of scale comes next, because it can make an answer look like any other fault.
    for diagnose in _fault_of_scale, _wrong_problem:
        with suppress(InputError), np.errstate(all="ignore"):
            if cause := diagnose(task, given, k, returned):
                return cause
    return ""


def _mended_answers(
    task: Task, given: Array, k: int | None, returned: Any
) -> Iterator[tuple[str, Any]]:
    """Yield each common slip, with the answer as it would be without that slip."""
    values, vectors = (returned, None) if task.values_only else unpacked(returned)
    values = np.asarray(values)
    if vectors is not None:
        vectors = np.asarray(vectors)
        yield "The vectors are in rows. Return them in columns.", (values, vectors.T)
        lengths = np.sqrt(np.sum(vectors**2, axis=0))
        yield "The vectors are not of unit length. Normalise them.", (values, vectors / lengths)
    if isinstance(task, PCATask):
        for cause, variances in _mended_variances(values, len(given)):
            yield cause, variances if vectors is None else (variances, vectors)
    if vectors is not None:
        yield from _reordered(task, given, values, vectors)


def _reordered(
    task: Task, given: Array, values: Array, vectors: Array
) -> Iterator[tuple[str, Any]]:
    largest_first = np.argsort(_rayleigh_quotients(task, given, vectors))[::-1]
    vectors = vectors[:, largest_first]
    if len(values) == len(largest_first):
        yield "They are out of order. Put the largest first.", (values[largest_first], vectors)
    sorted_values = np.sort(values)[::-1]
    yield "Only the values were sorted. Reorder the vectors with them.", (sorted_values, vectors)


def _mended_variances(values: Array, n_rows: int) -> Iterator[tuple[str, Array]]:
    yield "The divisor is N. Divide by N − 1.", values * n_rows / (n_rows - 1)
    yield "These are sums of squares. Divide by N − 1.", values / (n_rows - 1)
    yield "These are standard deviations. Square them.", values**2
    yield "These are singular values. Square them, and divide by N − 1.", values**2 / (n_rows - 1)


def _rayleigh_quotients(task: Task, given: Array, vectors: Array) -> Array:
    if isinstance(task, PCATask):
        return np.var((given - given[0]) @ vectors, axis=0)
    return np.sum(vectors * (given @ vectors), axis=0)


def _fault_of_scale(task: Task, given: Array, k: int | None, returned: Any) -> str:
    exponent = top_exponent(given)
    if abs(exponent) <= _ORDINARY_EXPONENT:
        return ""
    rescaled = np.ldexp(given, -exponent)  # Exact, so nothing else about the input changes.
    if not task.judge(rescaled, k, task.ask(rescaled, k)):
        return ""
    trouble = "a square underflows" if exponent < 0 else "a square overflows"
    return (
        f"It passes when the input is scaled to about 1. So it has an absolute tolerance, or "
        f"{trouble}. Scale the input first, or make the tolerance relative to its norm."
    )


def _wrong_problem(task: Task, given: Array, k: int | None, returned: Any) -> str:
    """Say which other problem the answer solves, if it solves one."""
    pairs = task.pairs(given, k, returned)
    if isinstance(task, PCATask):
        return _lack_of_centring(task, given, k, pairs)
    if k is None or task.values_only or not eigenpairs(given, *pairs, tol=task.tol, top=False):
        return ""
    return _other_pairs(task.expected(given, None).eigenvalues, np.sort(pairs.eigenvalues))


def _lack_of_centring(task: Task, table: Array, k: int | None, pairs: EighResult) -> str:
    n_rows = len(table)
    # With its mirror image, a table has a mean of zero and twice its uncentred scatter.
    mirrored = np.concatenate([table, -table])
    for divisor in n_rows - 1, n_rows:
        variances = pairs.eigenvalues * (2 * divisor / (2 * n_rows - 1))
        mended = variances if task.values_only else (variances, pairs.eigenvectors)
        if task.judge(mirrored, k, mended):
            return "The table was not centred. Subtract each column's mean first."
    return ""


def _other_pairs(spectrum: Array, found: Array) -> str:
    """Say which true eigenpairs came back in place of the top ones. Both arrays ascend."""
    k = len(found)
    margin = _SAME_SHARE * largest(spectrum)
    if largest(found - np.sort(spectrum[np.argsort(np.abs(spectrum))[-k:]])) <= margin:
        return "These are the largest in magnitude. Shift the matrix, so that none is negative."
    wanted = spectrum[-k:]
    highest_missed = wanted[np.abs(wanted - found) > margin].max(initial=-np.inf)
    if (np.abs(found - highest_missed) <= margin).any():
        return (
            f"A copy of the repeated eigenvalue {highest_missed:.6g} was missed. One start vector "
            "reaches one copy only, so take a new start after each deflation."
        )
    if largest(found - spectrum[:k]) <= margin:
        return "These are the smallest pairs. Return the largest and, to iterate, start at random."
    return (
        "These are true pairs, but a larger one was missed. The start vector may be orthogonal "
        "to it, so start at random."
    )
