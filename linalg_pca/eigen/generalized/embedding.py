"""A complex pair as a real one of twice the order, so that the real kernels reduce it.

A complex vector is its real and imaginary parts in turn, as it lies in memory. An entry x + iy of a
matrix then acts as the block [[x, −y], [y, x]], and the conjugate transpose becomes the transpose.
So a Hermitian matrix becomes a symmetric one. If the two parts of each index stay together, its
Cholesky factor is the embedding of the complex factor.
"""

import numpy as np

from linalg_pca.core.results import Array


def embedded(a: Array, has_real_diagonal: bool) -> Array:
    """Return the real form of a stack. If it `has_real_diagonal`, the rest of that is unread."""
    n = a.shape[-1]
    real_form = np.empty((*a.shape[:-2], 2 * n, 2 * n))
    real_form[..., 0::2, 0::2] = real_form[..., 1::2, 1::2] = a.real
    imaginary = real_form[..., 1::2, 0::2]
    imaginary[...] = a.imag
    if has_real_diagonal:
        imaginary[..., np.arange(n), np.arange(n)] = 0
    real_form[..., 0::2, 1::2] = -imaginary
    return real_form


def complex_form(real_form: Array) -> Array:
    """Return the stack that these real matrices stand for. Their even rows hold x, −y, x, −y, …"""
    return real_form[:, 0::2].view(np.complex128).conj()
