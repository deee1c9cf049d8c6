"""Complex vectors in split storage, and how kernels work on them and share them out.

A split vector is a real 2 x n matrix: a row of real parts, and a row of imaginary parts. Complex
arithmetic then fills the vector lanes with no shuffles. A split matrix is n x 2 x n, by columns.

Operations take the index `start` before which every product is zero. They begin with the whole
register that holds it, since loads that straddle two cache lines are slow.
"""

import math
from typing import Any

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.eigen.unit_rows import ties_with_largest
from linalg_pca.runtime.access import entry, load_part, padded, store_part
from linalg_pca.runtime.jit import inline, step
from linalg_pca.runtime.procedures import procedure
from linalg_pca.runtime.simd import W, fma, total, zeros

REAL, IMAGINARY = range(2)
#: W entries of a split vector: a register of real parts, and one of imaginary parts.
Lanes = tuple[Any, Any]
# Rows that share a cache line delay one another's loads. But shorter ones would be mostly padding.
_PADDED_FROM = 5
# Enough to keep 64 threads busy to the end.
_MAX_STACK_TASKS = 256
#: This many vectors stay in the level-2 cache together, up to order 2,000 or so.
VECTORS_PER_TASK = 16
#: The work of one complex multiply-add on a vector's entry, in the units of `parallel_for`.
ENTRY_WORK = 16


@procedure
def stack_tasks(count: int) -> int:
    """Return how many tasks share `count` matrices, or batches of vectors."""
    return min(count, _MAX_STACK_TASKS)


def split_vectors(*shape: int, n: int) -> Array:
    """Return an uninitialised array of this shape, of split vectors with n entries."""
    return padded(*shape, 2, n)[..., :n] if n >= _PADDED_FROM else np.empty((*shape, 2, n))


def split_workspace(*shape: int, n: int) -> Array:
    """Return split vectors of zeros, lengthened to whole registers.

    A register that is stored in part is slow to load again, as a workspace soon is.
    """
    vectors = split_vectors(*shape, n=-(-n // W) * W)
    vectors.fill(0)
    return vectors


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


@inline
def load_split(x: Array, i: int) -> Lanes:
    return load_part(x, (REAL, i)), load_part(x, (IMAGINARY, i))


@inline
def store_split(x: Array, i: int, lanes: Lanes) -> None:
    store_part(x, (REAL, i), lanes[REAL])
    store_part(x, (IMAGINARY, i), lanes[IMAGINARY])


@inline
def less_product(y: Lanes, c: complex, x: Lanes) -> Lanes:
    """Return y − c·x."""
    real = fma(c.real, x[REAL], -c.imag * x[IMAGINARY])
    imaginary = fma(c.real, x[IMAGINARY], c.imag * x[REAL])
    return y[REAL] - real, y[IMAGINARY] - imaginary


@step
def inner(x: Array, y: Array, start: int) -> complex:
    """Return xᴴy."""
    real = imaginary = zeros(W)
    for i in range(start // W * W, x.shape[1], W):
        x_real, x_imaginary = load_split(x, i)
        y_real, y_imaginary = load_split(y, i)
        real += fma(x_real, y_real, x_imaginary * y_imaginary)
        imaginary += fma(x_real, y_imaginary, -x_imaginary * y_real)
    return complex(total(real), total(imaginary))


@step
def subtract_multiple(y: Array, c: complex, x: Array, start: int) -> None:
    """y −= c·x"""
    for i in range(start // W * W, x.shape[1], W):
        store_split(y, i, less_product(load_split(y, i), c, load_split(x, i)))


@step
def rescale(x: Array, factor: float) -> None:
    """x ← factor·x"""
    for i in range(0, x.shape[1], W):
        real, imaginary = load_split(x, i)
        store_split(x, i, (factor * real, factor * imaginary))


@inline
def write_with_fixed_phase(out: Array, x: Array) -> None:
    """Write x as complex numbers, with unit length and the phase of `core.signs`."""
    squared_length = largest_square = 0.0
    for i in range(len(out)):
        square = squared_modulus(get(x, i))
        squared_length += square
        largest_square = max(largest_square, square)
    length = math.sqrt(squared_length)
    largest = math.sqrt(largest_square)
    for leader in range(len(out)):
        modulus = math.sqrt(squared_modulus(get(x, leader)))
        if ties_with_largest(modulus, largest):
            break

    turn = get(x, leader).conjugate() * (1 / (modulus * length))
    for i in range(len(out)):
        out[i] = turn * get(x, i)
    out[leader] = modulus / length
