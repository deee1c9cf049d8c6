"""Pencils for the tests, and their eigenvalues from arithmetic of some hundreds of digits."""

import numpy as np
from flint import acb_mat, ctx


def normal(rng, shape, kind=float):
    x = rng.standard_normal(shape)
    return x + 1j * rng.standard_normal(shape) if kind is complex else x


def hermitian_part(a):
    return (a + a.mT.conj()) / 2


def covariance(rng, n, *stack, kind=float):
    x = normal(rng, (*stack, 3 * n, n), kind)
    return hermitian_part(x.mT.conj() @ x / (3 * n))


def with_spectrum(rng, values, kind=float):
    q = np.linalg.qr(normal(rng, (len(values),) * 2, kind))[0]
    return hermitian_part(q * values @ q.T.conj())


def grading(rng, n, decades):
    """Multiplying by this is D·A·D, for a shuffled D from 10^−decades to 10^decades."""
    d = rng.permutation(np.logspace(-decades, decades, n))
    return np.outer(d, d)


def exact_eigenvalues(a, b, bits=200):
    with ctx.workprec(bits):
        quotient = acb_mat(b.tolist()).solve(acb_mat(a.tolist()), algorithm="approx")
        return np.sort([float(v.real.mid()) for v in quotient.mid().eig(algorithm="approx")])


def scaled_condition(a):
    roots = np.sqrt(a.diagonal().real)
    return np.linalg.cond(a / roots / roots[:, None])
