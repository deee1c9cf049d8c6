"""The quick route: A = (QD)·T·(QD)ᴴ, where T is real and tridiagonal.

Q is a product of Householder's reflections H = I − vvᴴ, with ‖v‖² = 2. Reflection k zeroes column k
below the subdiagonal, and changes the rest by

    A ← HAH = A − vwᴴ − wvᴴ,    where w = Av − (vᴴAv/2)·v.

That leaves complex numbers β on the subdiagonal. The diagonal matrix D, with d₀ = 1 and dₖ₊₁ the
phase of dₖβₖ, turns each into |β|. If Ts = λs, then QDs is an eigenvector of A. As QD is unitary,
such vectors are as orthogonal as those of T, however close their eigenvalues are.
"""

import math

import numpy as np

from linalg_pca.core.results import Array, EighResult
from linalg_pca.core.scaling import scale_to
from linalg_pca.core.signs import fix_phases
from linalg_pca.eigen.hermitian.split import (
    get,
    inner,
    joined,
    put,
    rescale,
    squared_modulus,
    subtract_multiple,
)
from linalg_pca.eigen.hermitian.tasks import ENTRY_WORK, VECTORS_PER_TASK, share, stack_tasks
from linalg_pca.eigen.notes import note
from linalg_pca.eigen.request import Request
from linalg_pca.products.vectors import ceil_div
from linalg_pca.runtime.jit import inline, kernel, step
from linalg_pca.runtime.parallel import parallel_for

# A square below this may have lost digits to underflow. In a matrix whose largest entry is near 1,
# its root is also much too small to matter.
_NEGLIGIBLE_SQUARE = 1e-280


class Tridiagonal:
    """The real tridiagonal forms of a split stack, which is overwritten with the reflectors."""

    def __init__(self, matrices: Array, largest: Array, request: Request) -> None:
        count, n = matrices.shape[:2]
        self.request = request
        #: The lower triangle of each T.
        self.real_matrices = np.zeros((count, n, n))
        self._reflectors = matrices
        self._scales = scale_to(largest)
        self._phases = np.empty((count, n), np.complex128)

        workspaces = np.empty((stack_tasks(count), 2, 2, n))
        _reduce(matrices, self._scales, self.real_matrices, self._phases, workspaces)
        note("made_tridiagonal", count, n)

    def complex_pairs(self, real_pairs: EighResult) -> EighResult:
        """Return the pairs of A that some pairs of T stand for."""
        with np.errstate(over="ignore"):  # An eigenvalue may be beyond the range of a float.
            values = real_pairs.eigenvalues / self._scales[:, None]
        if not self.request.with_vectors:
            return EighResult(values, real_pairs.eigenvectors)

        count, n, wanted = real_pairs.eigenvectors.shape
        split_vectors = np.empty((count, wanted, 2, n))
        _back_transform(real_pairs.eigenvectors.mT, self._phases, self._reflectors, split_vectors)
        vectors = joined(split_vectors)
        fix_phases(vectors)
        note("made_complex", wanted)
        return EighResult(values, vectors)


@kernel
def _reduce(matrices: Array, scales: Array, t: Array, phases: Array, workspaces: Array) -> None:
    work = ENTRY_WORK * t.size * t.shape[1]
    parallel_for(_reduce_part, (matrices, scales, t, phases, workspaces), len(workspaces), work)


@step
def _reduce_part(
    task: int, matrices: Array, scales: Array, t: Array, phases: Array, workspaces: Array
) -> None:
    for m in share(task, len(workspaces), len(matrices)):
        a = matrices[m]
        for j in range(len(a)):
            rescale(a[j], scales[m], 0)
        _reduce_matrix(a, t[m], phases[m], workspaces[task])


@inline
def _reduce_matrix(a: Array, t: Array, phases: Array, workspace: Array) -> None:
    """Find T and the diagonal of D. Column k of A is left with reflector k below its diagonal.

    A reflection's update waits until the next one needs Av, so that A is read once for both.
    """
    n = len(a)
    phases[0] = 1.0
    for k in range(n):
        waiting_w = workspace[(k + 1) & 1]
        w = workspace[k & 1]
        if k > 0:
            _update_column(a[k], k, a[k - 1], waiting_w, k)
        t[k, k] = get(a[k], k).real
        if k + 1 == n:
            return

        v = a[k]
        modulus, phase = _polar(phases[k] * _make_reflector(v, k + 1))
        t[k + 1, k] = modulus
        phases[k + 1] = phase

        rest = n - k - 1
        tasks = ceil_div(rest, VECTORS_PER_TASK)
        work = 3 * ENTRY_WORK * rest * rest
        parallel_for(_update_and_multiply, (a, k, waiting_w, w), tasks, work)
        subtract_multiple(w, complex(inner(v, w, k + 1).real / 2), v, k + 1)


@step
def _make_reflector(x: Array, start: int) -> complex:
    """Overwrite x, from `start` on, with v. Return the β for which (I − vvᴴ)x = βe₁."""
    alpha = get(x, start)
    tail = inner(x, x, start + 1).real
    if tail < _NEGLIGIBLE_SQUARE:
        rescale(x, 0.0, start)
        return alpha
    modulus, phase = _polar(alpha)
    length = math.sqrt(modulus * modulus + tail)
    beta = -length * phase  # With this phase, α − β cannot cancel.
    put(x, start, alpha - beta)
    rescale(x, 1 / math.sqrt(length * (length + modulus)), start)
    return beta


@inline
def _polar(z: complex) -> tuple[float, complex]:
    """Return the modulus and the phase. A negligible number is taken as zero."""
    square = squared_modulus(z)
    if square < _NEGLIGIBLE_SQUARE:
        return 0.0, complex(1.0)
    modulus = math.sqrt(square)
    return modulus, complex(z.real / modulus, z.imag / modulus)


@step
def _update_column(column: Array, j: int, v: Array, w: Array, start: int) -> None:
    """Apply A ← A − vwᴴ − wvᴴ to column j, from row `start` on."""
    subtract_multiple(column, get(w, j).conjugate(), v, start)
    subtract_multiple(column, get(v, j).conjugate(), w, start)


@step
def _update_and_multiply(task: int, a: Array, k: int, waiting_w: Array, product: Array) -> None:
    """Apply reflection k − 1 to a task's columns, and find their entries of Av for reflection k."""
    first = k + 1 + task * VECTORS_PER_TASK
    for j in range(first, min(first + VECTORS_PER_TASK, len(a))):
        if k > 0:
            _update_column(a[j], j, a[k - 1], waiting_w, k + 1)
        put(product, j, inner(a[j], a[k], k + 1))  # Row j is the conjugate of column j.


@kernel
def _back_transform(real_rows: Array, phases: Array, reflectors: Array, out: Array) -> None:
    """Write QDs into `out`, for each row s of each matrix's `real_rows`."""
    count, wanted, n = real_rows.shape
    batches = ceil_div(wanted, VECTORS_PER_TASK)
    work = ENTRY_WORK * real_rows.size * n
    parallel_for(
        _reflect_batch, (batches, real_rows, phases, reflectors, out), count * batches, work
    )


@step
def _reflect_batch(
    task: int, batches: int, real_rows: Array, phases: Array, reflectors: Array, out: Array
) -> None:
    """A batch of one matrix's vectors meets each reflector while that is in the cache."""
    wanted, n = real_rows.shape[1:]
    m = task // batches
    first = task % batches * VECTORS_PER_TASK
    last = min(first + VECTORS_PER_TASK, wanted)
    vectors = out[m]
    for j in range(first, last):
        for i in range(n):
            put(vectors[j], i, phases[m, i] * real_rows[m, j, i])
    # Column n − 2 has nothing below its subdiagonal, and so no reflection.
    for k in range(n - 3, -1, -1):
        v = reflectors[m, k]
        for j in range(first, last):
            subtract_multiple(vectors[j], inner(v, vectors[j], k + 1), v, k + 1)
