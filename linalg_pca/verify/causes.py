"""The likely cause of a failure: a common mistake that explains it on a random input too.

The smallest failing input is full of coincidences. A variance of 1 is its own square, and a
product of one rotation is the same in either order. So one input is not enough to name a cause.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array, EighResult
from linalg_pca.verify.inputs import Attempt, TrialTask
from linalg_pca.verify.measures import largest, top_exponent
from linalg_pca.verify.pairs import eigenpairs
from linalg_pca.verify.tasks import PCA, TOP

# If the largest entry is between 2⁻³ and 2³, the input's scale cannot be the cause.
_ORDINARY_EXPONENT = 3
# Dependence on scale is confirmed at 2^±40, about 1e±12, or beyond, where its effect is clear.
_EXTREME_EXPONENT = 40
# Eigenvalues within this share of ‖A‖ count as copies. It is far above rounding, even float32's.
_SAME_SHARE = 1e-5


def likely_cause(task: TrialTask, failure: Attempt) -> str:
    """Return a sentence on why this answer failed, or "" if no cause can be confirmed."""
    with np.errstate(all="ignore"):
        return (
            _confirmed_mistake(task, failure)
            or _dependence_on_scale(task, failure.matrix, failure.k)
            or _missed_pair(task, failure)
        )


def _confirmed_mistake(task: TrialTask, failure: Attempt) -> str:
    suspected = list(_mistakes(task, failure))
    if not suspected:
        return ""
    easiest, *harder = task.generic_inputs()
    # A solver that fails on the easiest input says nothing more by failing on the others.
    generic = [easiest] if task.attempt(*easiest).failed else harder
    confirmed = {mistake for other in generic for mistake in _mistakes(task, task.attempt(*other))}
    return next((mistake for mistake in suspected if mistake in confirmed), "")


def _mistakes(task: TrialTask, attempt: Attempt) -> Iterator[str]:
    """Yield each common mistake that would explain this answer, if it is wrong."""
    given, k, returned = attempt.matrix, attempt.k, attempt.returned
    if returned is None or not attempt.failed:
        return
    values, vectors = (returned, None) if task.values_only else returned
    with suppress(ValueError):  # The answer's shapes may not fit together.
        for mistake, corrected in _corrected_answers(task, given, values, vectors):
            if task.judge(given, k, corrected).acceptable:
                yield mistake
    with suppress(InputError):
        pairs = task.pairs(given, k, returned)
        if task.name == PCA:
            if _is_uncentred(task, given, k, pairs):
                yield "The table was not centred. Subtract each column's mean first."
        elif _are_true_pairs(task, attempt):
            spectrum = task.expected(given, None).eigenvalues
            yield from _wrong_choices(spectrum, np.sort(pairs.eigenvalues))


def _corrected_answers(
    task: TrialTask, given: Array, values: Array, vectors: Array | None
) -> Iterator[tuple[str, Any]]:
    """Yield each mistake that can be undone, with the answer as it would be without it."""
    if task.name == PCA:
        for cause, variances in _corrected_variances(values, len(given)):
            yield cause, variances if vectors is None else (variances, vectors)
    if vectors is None or (values.ndim, vectors.ndim) != (1, 2):
        return
    yield "The vectors are in rows. Return them in columns.", (values, vectors.T)
    lengths = np.sqrt(np.sum(vectors**2, axis=0))
    yield "The vectors are not of unit length. Normalise them.", (values, vectors / lengths)
    largest_first = np.argsort(_rayleigh_quotients(task, given, vectors))[::-1]
    vectors = vectors[:, largest_first]
    if len(values) == len(largest_first):
        yield "They are out of order. Put the largest first.", (values[largest_first], vectors)
    yield (
        "Only the values were sorted, or only the vectors. Reorder the two together.",
        (np.sort(values)[::-1], vectors),
    )


def _corrected_variances(values: Array, n_rows: int) -> Iterator[tuple[str, Array]]:
    yield "The divisor is N. Divide by N − 1.", values * n_rows / (n_rows - 1)
    yield "These are sums of squares. Divide by N − 1.", values / (n_rows - 1)
    yield "These are standard deviations. Square them.", values**2
    yield "These are singular values. Square them, and divide by N − 1.", values**2 / (n_rows - 1)


def _rayleigh_quotients(task: TrialTask, given: Array, vectors: Array) -> Array:
    if task.name == PCA:
        return np.var((given - given[0]) @ vectors, axis=0)
    return np.sum(vectors * (given @ vectors), axis=0)


def _is_uncentred(task: TrialTask, table: Array, k: int | None, pairs: EighResult) -> bool:
    n_rows = len(table)
    # With its mirror image, a table has a mean of zero and twice its uncentred scatter.
    mirrored = np.concatenate([table, -table])
    for divisor in n_rows - 1, n_rows:
        variances = pairs.eigenvalues * (2 * divisor / (2 * n_rows - 1))
        corrected = variances if task.values_only else (variances, pairs.eigenvectors)
        if task.judge(mirrored, k, corrected).acceptable:
            return True
    return False


def _are_true_pairs(task: TrialTask, attempt: Attempt) -> bool:
    """Return whether a solver of the top pairs found k eigenpairs, whichever they are."""
    if task.name != TOP or task.values_only or attempt.report.fault:
        return False
    pairs = task.pairs(attempt.matrix, attempt.k, attempt.returned)
    return eigenpairs(attempt.matrix, *pairs, tol=task.tol, top=False).acceptable


def _wrong_choices(spectrum: Array, found: Array) -> Iterator[str]:
    """Yield each wrong rule that would choose these eigenvalues. Both arrays ascend."""
    k = len(found)
    margin = _SAME_SHARE * largest(spectrum)
    if largest(found - np.sort(spectrum[np.argsort(np.abs(spectrum))[-k:]])) <= margin:
        yield (
            "These are the largest in magnitude. Add a multiple of I to the matrix, so that no "
            "eigenvalue is negative, and subtract that shift from the values."
        )
    if largest(found - spectrum[:k]) <= margin:
        yield "These are the smallest pairs. Return the largest."
    wanted = spectrum[-k:]
    highest_missed = wanted[np.abs(wanted - found) > margin].max(initial=-np.inf)
    if (np.abs(found - highest_missed) <= margin).any():
        yield (
            "A copy of a repeated eigenvalue was missed. One start vector reaches one copy only, "
            "so take a new start after each deflation."
        )


def _dependence_on_scale(task: TrialTask, given: Array, k: int | None) -> str:
    exponent = top_exponent(given)
    if abs(exponent) <= _ORDINARY_EXPONENT:
        return ""
    generic, generic_k = task.generic_inputs()[0]
    extreme_exponent = np.sign(exponent) * max(abs(exponent), _EXTREME_EXPONENT)
    depends_on_scale = (
        not task.attempt(_at_scale(given, 0), k).failed
        and not task.attempt(_at_scale(generic, 0), generic_k).failed
        and task.attempt(_at_scale(generic, extreme_exponent), generic_k).failed
    )
    if not depends_on_scale:
        return ""
    trouble = "underflows" if exponent < 0 else "overflows"
    return (
        "It passes when the input is scaled to about 1. Look for an absolute tolerance or another "
        f"fixed constant, or for a square that {trouble}."
    )


def _at_scale(given: Array, exponent: int) -> Array:
    """Scaling by a power of two is exact, so nothing else about the input changes."""
    return np.ldexp(given, exponent - top_exponent(given))


def _missed_pair(task: TrialTask, failure: Attempt) -> str:
    if not _are_true_pairs(task, failure):
        return ""
    generic = task.attempt(*task.generic_inputs()[0])
    if generic.failed and _are_true_pairs(task, generic):
        return "These are true pairs, but not the largest. Check how they are chosen."
    return (
        "These are true pairs, but a larger one was missed. If the solver iterates from a fixed "
        "vector, start at random."
    )
