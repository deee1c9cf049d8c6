"""A solver's trial, as text for a person and as JSON for a script."""

import json
from typing import Any

import numpy as np
from rich.console import Console
from rich.table import Table

from linalg_pca.core.results import Array
from linalg_pca.core.text import printable
from linalg_pca.io.cells import json_value
from linalg_pca.verify.inputs import Attempt
from linalg_pca.verify.report import Check
from linalg_pca.verify.trial import EXTREME, ORDINARY, Failure, Trial, as_code, grade_of

_RESULTS = {True: "passed", False: "FAILED", None: "not tried"}
# A failure lists this many values, and shows vectors with up to this many entries in all.
_MAX_VALUES = 12
_MAX_ENTRIES = 36
_NEAR_MISS = (
    "A near miss is no failure: the pairs are right, and the vectors are orthogonal\n"
    "to 1000nε, though not to 50nε. LAPACK's MRRR solver has such near misses too."
)


def print_trial(trial: Trial, passed: bool, input_name: str) -> None:
    console = Console(highlight=False)
    console.print(_families(trial))
    relative = "yes" if trial.relatively_accurate else "no"
    print(f"\nOrdinary input: {_RESULTS[trial.grades[ORDINARY]]}")
    print(f"Extreme scales: {_RESULTS[trial.grades[EXTREME]]}")
    print(f"Relative accuracy, a separate grade: {relative}")
    print(f"(the worst value of a graded input had {int(trial.digits)} correct digits)\n")
    if trial.near_misses:
        print(_NEAR_MISS, end="\n\n")
    if trial.smallest_failure:
        _print_failure(trial.smallest_failure, input_name, console)
        _print_if_only_inexact(trial)
    if not passed:
        print("FAILED.")
    elif trial.passed:
        print(f"PASSED on {sum(map(len, trial.attempts.values()))} attempts.")
    else:
        print("PASSED on ordinary input. With --strict, the other grades count too.")


def _families(trial: Trial) -> Table:
    table = Table("family", "tried", "worst property", "figure", "limit", "result", box=None)
    near_misses = trial.near_misses
    for family, attempts in trial.attempts.items():
        last = attempts[-1]
        worst = _worst_check(attempts)
        figures = ["no usable answer", "", ""]
        if worst:
            figures = [worst.name, f"{worst.figure:.1e}", f"{worst.limit:.1e}"]
        result = "[yellow]near miss" if family in near_misses else "[green]ok"
        if last.failed:
            result = f"[red]FAILED at n={last.matrix.shape[1]}"
        table.add_row(family, str(len(attempts)), *figures, result)
    return table


def _worst_check(attempts: list[Attempt]) -> Check | None:
    """Return the check with the largest figure/limit, failures first, or None after a fault."""
    if attempts[-1].report.fault:
        return None
    checks = [check for attempt in attempts for check in attempt.report.checks]
    return max(
        checks,
        key=lambda check: (not (check.passed or check.near_miss), check.figure / check.limit),
    )


def _print_if_only_inexact(trial: Trial) -> None:
    """Tell a solver that stops too early from one that is wrong."""
    reports = [trial.attempts[family][-1].report for family in trial.failed_families]
    checks = [check for report in reports for check in report.failures]
    has_half_the_digits = all(check.figure <= np.sqrt(check.limit) for check in checks)
    if has_half_the_digits and not any(report.fault for report in reports):
        worst = max(check.figure for check in checks)
        print(f"The failures that were found are all small: no figure is above {worst:.1e}.")
        print("If the solver iterates to a tolerance, give that as --tol.\n")


def _print_failure(failure: Failure, input_name: str, console: Console) -> None:
    indent = " " * len(f"{input_name} = [")
    code = as_code(failure.matrix).replace("], [", f"],\n{indent}[")
    print(f"The smallest failing input found:\n\n{input_name} = {code}\n")
    if failure.k is not None:
        print(f"k = {failure.k}\n")
    comparison = _side_by_side(failure)
    if comparison.row_count:
        console.print(comparison)
        print()
    print("\n".join(map(printable, str(failure.report).split("\n"))), end="\n\n")
    if failure.cause:
        print(f"Likely cause: {failure.cause}\n")


def _side_by_side(failure: Failure) -> Table:
    table = Table("", "returned", "expected", box=None)
    parts = zip(
        ("values", "vectors"), _returned_arrays(failure), failure.expected or (), strict=False
    )
    for name, returned, expected in parts:
        if name == "values" or expected.size <= _MAX_ENTRIES:
            table.add_row(name, _array_text(returned), _array_text(expected))
    return table


def _array_text(array: Array) -> str:
    threshold = _MAX_VALUES if array.ndim == 1 else _MAX_ENTRIES
    text = np.array2string(array, max_line_width=36, precision=6, threshold=threshold)
    return text.replace("[", r"\[")  # Rich would take a bracket for markup.


def _returned_arrays(failure: Failure) -> list[Array]:
    """Return the values and the vectors that came back, if they are arrays of real numbers."""
    returned = failure.returned
    if returned is None:
        return []
    arrays = list(returned) if isinstance(returned, tuple) else [returned]
    return arrays if all(array.dtype.kind in "fiu" for array in arrays) else []


def as_json(trial: Trial, passed: bool) -> str:
    failure = trial.smallest_failure
    document = {
        "passed": passed,
        "grades": trial.grades,
        "digits": trial.digits,
        "families": [_family_record(trial, family) for family in trial.attempts],
        "failure": failure and _failure_record(failure),
    }
    return json.dumps(document, allow_nan=False)


def _family_record(trial: Trial, family: str) -> dict[str, Any]:
    attempts = trial.attempts[family]
    last = attempts[-1]
    return {
        "family": family,
        "grade": grade_of(family),
        "tried": len(attempts),
        "passed": not last.failed,
        "reason": last.report.reason if last.failed else "",
        "near_miss": family in trial.near_misses,
    }


def _failure_record(failure: Failure) -> dict[str, Any]:
    return {
        "input": failure.matrix.tolist(),
        "k": failure.k,
        "returned": list(map(json_value, _returned_arrays(failure))),
        "expected": list(map(json_value, failure.expected or ())),
        "reason": failure.report.reason,
        "cause": failure.cause,
    }
