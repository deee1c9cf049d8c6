"""Complex vectors in split storage, and what kernels do with them.

A split vector is a real 2 x n matrix: a row of real parts, and a row of imaginary parts. Complex
arithmetic then fills the vector lanes with no shuffles. A split matrix is n x 2 x n, by columns.
"""

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.runtime.access import entry, load_part, store_part
from linalg_pca.runtime.jit import inline, step
from linalg_pca.runtime.simd import W, fma, total, zeros

REAL, IMAGINARY = range(2)


def joined(vectors: Array) -> Array:
    """Return split vectors, of shape (..., k, 2, n), as the columns of complex matrices."""
    rows = np.empty(vectors[..., REAL, :].shape, np.complex128)
    rows.real = vectors[..., REAL, :]
    rows.imag = vectors[..., IMAGINARY, :]
    return rows.mT


@inline
def get(x: Array, i: int) -> complex:
    return complex(entry(x, (REAL, i)), entry(x, (IMAGINARY, i)))


@inline
def put(x: Array, i: int, value: complex) -> None:
    x[REAL, i] = value.real
    x[IMAGINARY, i] = value.imag


@inline
def squared_modulus(z: complex) -> float:
    return z.real * z.real + z.imag * z.imag


@step
def inner(x: Array, y: Array, start: int) -> complex:
    """Return xᴴy, over the entries from `start` on."""
    real = imaginary = zeros(W)
    for i in range(start, x.shape[1], W):
        x_real, x_imaginary = load_part(x, (REAL, i)), load_part(x, (IMAGINARY, i))
        y_real, y_imaginary = load_part(y, (REAL, i)), load_part(y, (IMAGINARY, i))
        real += fma(x_real, y_real, x_imaginary * y_imaginary)
        imaginary += fma(x_real, y_imaginary, -x_imaginary * y_real)
    return complex(total(real), total(imaginary))


@step
def subtract_multiple(y: Array, c: complex, x: Array, start: int) -> None:
    """y −= c·x, over the entries from `start` on."""
    for i in range(start, x.shape[1], W):
        x_real, x_imaginary = load_part(x, (REAL, i)), load_part(x, (IMAGINARY, i))
        y_real, y_imaginary = load_part(y, (REAL, i)), load_part(y, (IMAGINARY, i))
        store_part(y, (REAL, i), y_real - fma(c.real, x_real, -c.imag * x_imaginary))
        store_part(y, (IMAGINARY, i), y_imaginary - fma(c.real, x_imaginary, c.imag * x_real))


@step
def rescale(x: Array, factor: float, start: int) -> None:
    """x ← factor·x, over the entries from `start` on."""
    for part in range(2):
        for i in range(start, x.shape[1], W):
            store_part(x, (part, i), factor * load_part(x, (part, i)))
