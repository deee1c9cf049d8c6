"""Rewrite the table of correct digits in docs/accuracy.md: `python -m benchmarks.digits`."""

import warnings

import numpy as np
import scipy.linalg
from sklearn.decomposition import PCA

import linalg_pca as lp
from benchmarks.case import ROOT
from benchmarks.page import markdown_table, replace_generated
from linalg_pca import gallery
from tests import exact

OF_TABLES = {
    "linalg_pca": lambda x: lp.pca(x).variances,
    "NumPy": lambda x: np.linalg.eigvalsh(np.cov(x.T))[::-1],
    "SciPy": lambda x: scipy.linalg.svdvals(x - x.mean(axis=0)) ** 2 / (len(x) - 1),
    "scikit-learn": lambda x: PCA().fit(x).explained_variance_,
}
OF_MATRICES = {
    "linalg_pca": lambda a: lp.eigh(a)[0],
    "NumPy": lambda a: np.linalg.eigh(a)[0],
    "SciPy": lambda a: scipy.linalg.eigh(a)[0],
}


def digits(found, true):
    """The fewest correct digits in a nonzero value, and the largest value found for a true zero."""
    found = np.asarray(found[: len(true)], float)
    is_zero = true == 0
    if not np.isfinite(found).all():
        return "0"
    counted = "–"
    if not is_zero.all():
        error = exact.relative_errors(found[~is_zero], true[~is_zero]).max()
        counted = f"{abs(np.log10(np.clip(error, 1e-16, 1))):.0f}"
    noise = np.abs(found[is_zero]).max(initial=0)
    return f"{counted} ({noise:.0e} for 0)" if noise else counted


def table(title, solvers, inputs, reference):
    lines = []
    for name, data in inputs.items():
        true = reference(data)
        cells = {solver: digits(solve(data), true) for solver, solve in solvers.items()}
        lines.append({title: name} | cells)
    return markdown_table(lines)


def page():
    tables = {case.name: case.table for case in gallery.tables()}
    tables["float32, mean 1000"] = np.random.default_rng(0).normal(1000, 1, (10**5, 2)).astype("f4")
    scales = np.array([1e-10, 1, 1e10])
    matrices = {
        "correlation 0.5 on scales 1e-10, 1, 1e10": (np.eye(3) + 1) / 2 * np.outer(scales, scales)
    }
    for family in "graded up", "graded down", "graded, shuffled":
        matrices |= {f"{family}, n = {n}": gallery.matrix(family, n).matrix for n in (10, 60)}
    matrices["hilbert, n = 8"] = gallery.matrix("hilbert", 8).matrix
    of_tables = table("Table", OF_TABLES, tables, exact.variances)
    return f"{of_tables}\n{table('Matrix', OF_MATRICES, matrices, exact.eigenvalues)}"


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):
        text = page()
    replace_generated(ROOT / "docs" / "accuracy.md", text)
    print(text)
