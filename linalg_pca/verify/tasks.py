"""The three tasks that a user's solver can have, and how its answer to each is judged.

    full    solve(a)           all the eigenpairs, in any order
    top     solve(a, k)        the k algebraically largest pairs, in any order
    pca     solve(table, k)    the k largest variances, and their axes in columns

Trials and comparisons both use this description. For the full task, k is None.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array, EighResult
from linalg_pca.verify import components
from linalg_pca.verify.answers import NoAnswer, Solver, components_of, evaluated, pairs_for
from linalg_pca.verify.pairs import eigenpairs
from linalg_pca.verify.reference import reference_components, reference_pairs
from linalg_pca.verify.report import Report

FULL = "full"
TOP = "top"
PCA = "pca"


@dataclass(frozen=True)
class Task:
    """What a solver is asked for. `tol` is added to the limits of every check."""

    name: str
    tol: float = 0
    values_only: bool = False

    def max_pairs(self, given: Array) -> int:
        """Return the most pairs that an input has. Centring lowers a table's rank to N − 1."""
        rows, columns = given.shape
        return min(rows - 1, columns) if self.name == PCA else columns

    def answer(self, solve: Solver, given: Array, k: int | None) -> Any:
        """Call a solver, which for a PCA may be a class, and return its answer as arrays."""
        if self.name != PCA:
            returned = solve(given) if k is None else solve(given, k)
        elif isinstance(solve, type):
            estimator = solve(n_components=k)
            estimator.fit(given)
            returned = components_of(estimator)
        else:
            returned = components_of(solve(given, k))
        return evaluated(returned, self.values_only)

    def expected(self, given: Array, k: int | None) -> EighResult:
        """Return the reference's answer."""
        if self.name == PCA:
            variances, axes = reference_components(given)
            return EighResult(variances[:k], axes[:, :k])
        values, vectors = reference_pairs(given)
        if k is None:
            return EighResult(values, vectors)
        return EighResult(values[::-1][:k], vectors[:, ::-1][:, :k])

    def judge(self, given: Array, k: int | None, returned: Any) -> Report:
        try:
            pairs = self.pairs(given, k, returned)
            if self.name == PCA:
                report = components.pca(given, pairs, tol=self.tol)
            else:
                report = eigenpairs(given, *pairs, tol=self.tol)
        except InputError as error:
            return Report(fault=str(error))
        if self.values_only and report.checks:
            return replace(report, checks=(report["eigenvalues"],))
        return report

    def pairs(self, given: Array, k: int | None, returned: Any) -> EighResult:
        """Return the answer as pairs. With `values_only`, the vectors are placeholders."""
        n = given.shape[1]
        if self.values_only:
            returned = returned, np.eye(n, len(returned))
        pairs = pairs_for(given, returned)
        if len(pairs.eigenvalues) != (k or n):
            raise NoAnswer(f"It returned {len(pairs.eigenvalues)} of the {k or n} eigenpairs.")
        return pairs
