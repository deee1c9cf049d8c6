"""The quick route: A = (QD)·T·(QD)ᴴ, where T is real and tridiagonal.

Q is a product of Householder's reflections H = I − τvvᴴ, with τ = 2/‖v‖². Reflection k zeroes
column k below the subdiagonal, and changes the rest by

    A ← HAH = A − vwᴴ − wvᴴ,    where w = τAv − (τ²·vᴴAv/2)·v.

That leaves complex numbers β on the subdiagonal. The diagonal matrix D, with d₀ = 1 and dₖ₊₁ the
phase of dₖβₖ, turns each into |β|. If Ts = λs, then QDs is an eigenvector of A. As QD is unitary,
such vectors are as orthogonal as those of T, however close their eigenvalues are.
"""

import math

import numpy as np

from linalg_pca.core.results import Array, EighResult
from linalg_pca.core.scaling import scale_to
from linalg_pca.eigen.hermitian.split import (
    ENTRY_WORK,
    VECTORS_PER_TASK,
    get,
    inner,
    less_product,
    load_split,
    put,
    rescale,
    split_workspace,
    squared_modulus,
    stack_tasks,
    store_split,
    subtract_multiple,
    write_with_fixed_phase,
)
from linalg_pca.eigen.notes import note
from linalg_pca.eigen.request import Request
from linalg_pca.products.vectors import ceil_div
from linalg_pca.runtime.jit import inline, kernel, step
from linalg_pca.runtime.parallel import even_share, fixed_share, parallel_for
from linalg_pca.runtime.simd import W

# A square below this may have lost digits to underflow. In a matrix whose largest entry is near 1,
# its root is also much too small to matter.
_NEGLIGIBLE_SQUARE = 1e-280


#: The matrix QD, for each matrix of a stack: the reflectors, their τ, and the diagonal of D.
#: Column k of a split matrix of reflectors is the v of reflection k.
_Unitary = tuple[Array, Array, Array]


class Tridiagonal:
    """The real tridiagonal forms of a split stack, which is overwritten with the reflectors."""

    def __init__(self, matrices: Array, largest: Array, request: Request) -> None:
        count, n = matrices.shape[:2]
        self.request = request
        #: The lower triangle of each T.
        self.real_matrices = np.zeros((count, n, n))
        self._scales = scale_to(largest)
        self._unitary = (matrices, np.empty((count, n)), np.empty((count, n), complex))

        workspaces = split_workspace(stack_tasks(count), 2, n=n)
        _reduce(self._unitary, self._scales, self.real_matrices, workspaces)
        note("made_tridiagonal", count, n)

    def complex_pairs(self, real_pairs: EighResult) -> EighResult:
        """Return the eigenpairs of A, given the same eigenpairs of T."""
        with np.errstate(over="ignore"):  # An eigenvalue may be beyond the range of a float.
            values = real_pairs.eigenvalues / self._scales[:, None]
        if not self.request.with_vectors:
            return EighResult(values, real_pairs.eigenvectors)

        count, n, wanted = real_pairs.eigenvectors.shape
        rows = np.empty((count, wanted, n), np.complex128)
        batches = count * -(-wanted // VECTORS_PER_TASK)
        workspaces = split_workspace(stack_tasks(batches), VECTORS_PER_TASK, n=n)
        real_rows = real_pairs.eigenvectors.mT
        _back_transform(self._unitary, real_rows, rows, workspaces)
        note("made_complex", wanted)
        return EighResult(values, rows.mT)


@kernel
def _reduce(unitary: _Unitary, scales: Array, t: Array, workspaces: Array) -> None:
    work = ENTRY_WORK * t.size * t.shape[1]
    parallel_for(_reduce_part, (unitary, scales, t, workspaces), len(workspaces), work)


@step
def _reduce_part(task: int, unitary: _Unitary, scales: Array, t: Array, workspaces: Array) -> None:
    matrices, tau, phases = unitary
    for m in even_share(task, len(workspaces), len(matrices)):
        a = matrices[m]
        for j in range(len(a)):
            rescale(a[j], scales[m])
        _reduce_matrix(a, tau[m], phases[m], t[m], workspaces[task])


@inline
def _reduce_matrix(a: Array, tau: Array, phases: Array, t: Array, workspace: Array) -> None:
    """Find T and the diagonal of D. Column k of A is left as the v of reflection k.

    A reflection's update waits until the next one needs Av, so that A is read once for both.
    """
    n = len(a)
    reflections = max(n - 2, 0)  # The last two columns have nothing below the subdiagonal.
    phases[0] = 1.0
    for k in range(n):
        # Bring column k up to date, by the latest reflection.
        latest = min(k, reflections) - 1
        waiting_w = workspace[latest & 1]
        if latest >= 0:
            _update_column(a[k], k, a[latest], waiting_w, latest + 1)
        t[k, k] = get(a[k], k).real
        if k + 1 == n:
            return

        beta = get(a[k], k + 1)
        if k < reflections:
            beta, tau[k] = _make_reflector(a[k], k + 1)
            _find_w(a, k, tau[k], waiting_w, workspace[k & 1])
        t[k + 1, k], phases[k + 1] = _polar(phases[k] * beta)


@inline
def _find_w(a: Array, k: int, tau: float, waiting_w: Array, w: Array) -> None:
    """Find the w of reflection k, and on the way, apply the one before to the later columns."""
    v = a[k]
    rest = len(a) - k - 1
    tasks = ceil_div(rest, VECTORS_PER_TASK)
    _clear_up_to(w, k + 1)
    parallel_for(_update_and_multiply, (a, k, waiting_w, w), tasks, 3 * ENTRY_WORK * rest * rest)
    subtract_multiple(w, complex(tau * inner(v, w, k + 1).real / 2), v, k + 1)
    rescale(w, tau)


@step
def _make_reflector(x: Array, start: int) -> tuple[complex, float]:
    """Overwrite x with the v that reflects its entries from `start` on to βe₁. Return β and τ."""
    alpha = get(x, start)
    _clear_up_to(x, start + 1)
    tail = inner(x, x, start).real
    if tail < _NEGLIGIBLE_SQUARE:
        return alpha, 0.0
    modulus, phase = _polar(alpha)
    length = math.sqrt(modulus * modulus + tail)
    beta = -length * phase  # With this phase, α − β cannot cancel.
    head = alpha - beta
    put(x, start, head)
    # Taken from v as it is stored, τ makes H unitary whatever the errors in β.
    return beta, 2 / (squared_modulus(head) + tail)


@step
def _clear_up_to(x: Array, stop: int) -> None:
    for i in range(stop):
        put(x, i, complex(0.0))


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
    """Apply A ← A − vwᴴ − wvᴴ to column j. Before `start`, v and w are zero."""
    along_v = get(w, j).conjugate()
    along_w = get(v, j).conjugate()
    for i in range(start // W * W, column.shape[1], W):
        entries = less_product(load_split(column, i), along_v, load_split(v, i))
        store_split(column, i, less_product(entries, along_w, load_split(w, i)))


@step
def _update_and_multiply(task: int, a: Array, k: int, waiting_w: Array, product: Array) -> None:
    """Apply reflection k − 1 to a task's columns, and find their entries of Av for reflection k."""
    share = fixed_share(task, VECTORS_PER_TASK, len(a) - k - 1)
    for j in range(k + 1 + share.start, k + 1 + share.stop):
        if k > 0:
            _update_column(a[j], j, a[k - 1], waiting_w, k + 1)
        put(product, j, inner(a[j], a[k], k + 1))  # Row j is the conjugate of column j.


@kernel
def _back_transform(unitary: _Unitary, real_rows: Array, rows: Array, workspaces: Array) -> None:
    """Write QDs into `rows`, for each row s of each matrix's `real_rows`."""
    arguments = (unitary, real_rows, rows, workspaces)
    work = ENTRY_WORK * rows.size * rows.shape[2]
    parallel_for(_back_transform_part, arguments, len(workspaces), work)


@step
def _back_transform_part(
    task: int, unitary: _Unitary, real_rows: Array, rows: Array, workspaces: Array
) -> None:
    """The vectors go in batches, which meet each reflector while it is in the cache."""
    reflectors, tau, phases = unitary
    count, wanted, n = rows.shape
    batches_per_matrix = ceil_div(wanted, VECTORS_PER_TASK)
    vectors = workspaces[task]
    for batch in even_share(task, len(workspaces), count * batches_per_matrix):
        m = batch // batches_per_matrix
        first = batch % batches_per_matrix * VECTORS_PER_TASK
        size = min(VECTORS_PER_TASK, wanted - first)
        for j in range(size):
            for i in range(n):
                put(vectors[j], i, phases[m, i] * real_rows[m, first + j, i])
        for k in range(n - 3, -1, -1):  # The n − 2 reflections, last first.
            v = reflectors[m, k]
            for j in range(size):
                along_v = tau[m, k] * inner(v, vectors[j], k + 1)
                subtract_multiple(vectors[j], along_v, v, k + 1)
        for j in range(size):
            write_with_fixed_phase(rows[m, first + j], vectors[j])
