"""Reference values from arithmetic of some hundreds of digits."""

import numpy as np
from flint import arb, arb_mat, ctx, fmpz_mat


def _eigenvalues(matrix):
    return sorted((value.real.mid() for value in matrix.mid().eig(algorithm="approx")), key=float)


def eigenvalues(a, bits=600):
    """Ascending."""
    with ctx.workprec(bits):
        return np.array([float(v) for v in _eigenvalues(arb_mat(np.asarray(a, float).tolist()))])


def variances(table, standardize=False, bits=800):
    """The min(N, d) leading variances of the values as stored, with the divisor N − 1."""
    n, d = table.shape
    with ctx.workprec(bits):
        columns = []
        for column in table.T.tolist():
            shifted = [arb(value) - arb(column[0]) for value in column]
            mean = sum(shifted) / n
            centred = [value - mean for value in shifted]
            square = sum(value * value for value in centred) / (n - 1)
            scale = square.sqrt() if standardize and square > 0 else 1
            columns.append([value / scale for value in centred])
        z = arb_mat(columns)
        found = _eigenvalues((z * z.transpose() if d <= n else z.transpose() * z) / (n - 1))[::-1]
        noise = abs(found[0]) * arb(2) ** (100 - bits)
        return np.array([float(value) if value > noise else 0.0 for value in found])


def singular_values(a, bits=600):
    """Descending."""
    with ctx.workprec(bits):
        x = arb_mat((a if len(a) <= a.shape[1] else a.T).tolist())
        return np.sort([float(abs(v).sqrt()) for v in _eigenvalues(x * x.transpose())])[::-1]


def rank(whole_numbers):
    return fmpz_mat(whole_numbers.tolist()).rank()


def relative_errors(found, true):
    """Against a true zero, any other value has an error of 1."""
    found = np.asarray(found, float)
    return np.abs(found - true) / np.where(true != 0, np.abs(true), np.abs(found) + (found == 0))


def svd_variances(table, standardize=False):
    z = table - table.mean(axis=0, dtype=float)
    z -= z.mean(axis=0)
    if standardize:
        z /= np.where(z.any(axis=0), z.std(axis=0, ddof=1), 1)
    return np.linalg.svd(z, compute_uv=False) ** 2 / (len(table) - 1)


def lapack_ratios(a, values, vectors):
    """‖A − VΛVᵀ‖/(‖A‖nε) and ‖I − VᵀV‖/(nε), in the 1-norm."""
    size, unit = np.abs(a).max() or 1, len(a) * np.finfo(values.dtype).eps
    a, values, vectors = a / size, values.astype(float) / size, vectors.astype(float)
    residual = np.linalg.norm(a - vectors * values @ vectors.T, 1) / (np.linalg.norm(a, 1) or 1)
    return residual / unit, np.linalg.norm(np.eye(len(a)) - vectors.T @ vectors, 1) / unit
