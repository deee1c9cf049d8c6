"""The notes of `eigh`, in words. The steps have the numbers that `docs/solvers.md` gives them."""

import math
from collections.abc import Callable

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.eigen.explanation.recorder import Recorder
from linalg_pca.eigen.jacobi import stacks
from linalg_pca.eigen.preconditioned.factor import Factor
from linalg_pca.eigen.preconditioned.pairs import Failures
from linalg_pca.eigen.tridiagonal.householder import Reduction

_ROTATIONS_ALONE = "Jacobi rotations alone"
_PRECONDITIONED = "preconditioned Jacobi"
_TRIDIAGONAL = "the tridiagonal form"
_QUOTIENTS = "the tridiagonal form with Rayleigh quotients"
_IMPLICIT = "implicit Jacobi"
_DIAGONAL = "reading the diagonal"
_EMPTY = "nothing to solve"
_IS_EVEN = "The diagonal is nearly even, so the tridiagonal form keeps the promised accuracy."


def _outcome_of(reduction: Reduction, name: str) -> str:
    if len(reduction.reflectors):
        return f"{name} becomes a tridiagonal T"
    return f"none is needed: {name} is a tridiagonal T already"


def _records(name: str, remark: str = "", figure: str = "") -> Callable[..., None]:
    """Return the method for an event that only records a step, with its count as that `figure`."""

    def record(recorder: Recorder, count: int = 0) -> None:
        recorder.step(name, remark, **({figure: int(count)} if figure else {}))

    return record


class EighRecorder(Recorder):
    def __init__(self, may_precondition: bool) -> None:
        super().__init__()
        self._why_rotations_alone = (
            f"Up to order {stacks.SMALL}, rotations are quicker without a preconditioner."
            if may_precondition
            else "The call has precondition=False."
        )
        # For complex input: how the current matrices became real ones, their indices counted along
        # one axis, and the shape of their whole stack.
        self._reduction = ""
        self._members: Array | None = None
        self._stack_shape: tuple[int, ...] = ()

    # A second matrix

    def pencil_reduced(self, shape: tuple[int, ...], condition: float) -> None:
        self.reasons_of_call.append(
            "With a second matrix, the pencil Av = λBv is reduced to Cy = λy. Cholesky's factor of "
            "B gives an L with LᵀBL = I. Then C = LᵀAL, and v = Ly. Below, that C is called A."
        )
        figures = {"order": shape[-1], "condition_at_most": float(condition)}
        if len(shape) > 2:
            figures = {"pencils": math.prod(shape[:-2]), **figures}
        self.step("Reduce the pencil", "scale, factor B, and form C = LᵀAL", **figures)

    def pencil_transformed(self) -> None:
        self.place = ()
        self.step("Transform the vectors back", "V = LY")

    # Rotations alone

    def swept(self, stack: Array, outcome: int, tallies: Array) -> None:
        if outcome == stacks.INPUT_NEEDS_CHECK:
            self.step("Screen", "the quick test of symmetry failed, so check in full")
            return
        self.take(_ROTATIONS_ALONE)
        self.because(self._why_rotations_alone)
        sweeps = int(tallies[:, stacks.SWEEPS].max())
        rotations = int(tallies[:, stacks.ROTATIONS].sum())
        if len(stack) > 1:
            self.because("One kernel solves the stack. The sweeps are those of its slowest matrix.")
        converged = outcome != stacks.UNCONVERGED
        remark = "every pair passes" if converged else "the limit of sweeps is reached"
        name = "Check, scale, sweep and sort"
        self._stack_step(name, remark, *stack.shape[:2], sweeps=sweeps, rotations=rotations)

    symmetry_checked = _records(
        "Check symmetry in full", "the gaps are rounding, so (A + Aᵀ)/2 is solved"
    )

    def out_of_range(self) -> None:
        self._why_rotations_alone = (
            "The diagonal spans so many powers of ten that the preconditioner would underflow."
        )

    # Preconditioned Jacobi

    def validated(self, place: tuple[int, ...], n: int, asymmetry: float) -> None:
        self.place = place
        remark = "not exactly symmetric, so (A + Aᵀ)/2 is solved" if asymmetry != 0 else ""
        self.step("Check the matrix", remark, order=n)

    def rows_isolated(self, isolated: int, coupled: int) -> None:
        if not coupled:
            self.take(_DIAGONAL)
        self.because("A row with nothing off the diagonal is an exact eigenpair, and is set aside.")
        self.step("Set rows aside", isolated=isolated, coupled=coupled)

    def cholesky(self, n: int, rank: int, sign: float = 1.0) -> None:
        remark = "" if rank == n else f"no usable pivot in the other {n - rank:,}"
        self.step(f"1. Cholesky of {'A' if sign > 0 else '−A'}", remark, rows=int(rank))

    def factor_chosen(self, factor: Factor) -> None:
        self.take(_PRECONDITIONED)
        self.because(f"Above order {stacks.SMALL}, a nearly diagonal start is quicker than sweeps.")
        if factor.sign < 0:
            self.because("A is negative definite, so −A is solved.")
        elif factor.rank < len(factor.pivots):
            self.because(
                "A is singular but for rounding. What Cholesky left gives eigenvalues of 0."
            )
        else:
            self.because(
                "Cholesky ran to the end, so A is positive definite, at least within rounding."
            )

    gram_formed = _records("2. Form M = RRᵀ", figure="order")

    def tridiagonalised(self, reduction: Reduction) -> None:
        self.step("2a. Householder reduction", _outcome_of(reduction, "M"))

    tridiagonal_solved = _records("2b. Divide and conquer", "the eigenvectors of T")
    back_transformed = _records("2c. Back transformation", "Q, which nearly diagonalises M")
    preconditioned = _records("2. Form X = QR")

    def preconditioner_left_out(self, decades: float) -> None:
        self.because(
            f"The rows' scales span {decades:.0f} powers of ten. That is too many for one "
            "preconditioner, so each cluster of rows gets its own."
        )
        self.step("2. Start from X = R")

    def refined(self, decades: float) -> None:
        self.step("3. Refine the vectors", f"the rows' scales span {decades:.1f} powers of ten")

    def pairs_tested(self, failures: Failures) -> None:
        self.step(
            "3. Test the pairs",
            rows=len(failures.gram),
            failing=failures.total,
            worst_cosine=failures.worst_cosine,
        )

    cluster_preconditioned = _records(
        "3. Precondition a cluster", "it has many large angles", figure="rows"
    )
    rotated_together = _records(
        "3. Rotate together", "small angles, as one product", figure="rotations"
    )
    rotated_one_by_one = _records("3. Rotate one by one", figure="rotations")
    null_space_added = _records("3. Add the null space", figure="rows")
    extracted = _records("4. Extract the eigenpairs")

    # Implicit Jacobi

    def rotations_lost_digits(self, count: int) -> None:
        self.because(
            "A is indefinite, and its rows differ widely in size. The rotations lost digits of a "
            "small eigenvalue, so they are repeated on a factor of A."
        )
        self.step("Go on to implicit Jacobi", matrices=count)

    def start_tested(self, is_second_try: bool) -> None:
        if is_second_try:
            self.step("Rotate V", "test its Rayleigh quotients again")
            return
        self.take(_IMPLICIT)
        self.because(
            "A is indefinite, and its rows differ widely in size. The tridiagonal form could lose "
            "its small eigenvalues, so it gives only a start."
        )
        self.step("Find a start V", "from the tridiagonal form; test its Rayleigh quotients")

    factored_with_signs = _records(
        "Factor A = GᵀJG", "by Bunch and Parlett's pivoting; form X = VGᵀ"
    )

    def off_diagonal_tested(self, fails: Array) -> None:
        self.step("Test the pairs of B = XJXᵀ", failing=int(fails.sum()) // 2)

    implicit_rows_rotated = _records("Rotate X and V", "by the rotations that diagonalise B")
    vectors_refined = _records("Refine V")
    values_checked = _records("Check the values", "against the Rayleigh quotients of A")

    # The tridiagonal form alone

    def found_indefinite(self) -> None:
        self.take(_TRIDIAGONAL)
        self.because(
            "Cholesky found A neither positive semidefinite nor negative definite. Its rows are of "
            "like sizes, so the tridiagonal form loses no digits."
        )

    def diagonal_is_even(self) -> None:
        self.take(_TRIDIAGONAL)
        self.because(_IS_EVEN)

    def digits_may_be_lost(self) -> None:
        self.because("The tridiagonal form may have lost a digit of a repeated eigenvalue.")

    def zeros_counted(self, count: int) -> None:
        self.because("The least eigenvalue is within rounding of 0, so Cholesky counts the zeros.")
        self.step("Set the exact zeros", zeros=int(count))

    def subset_chosen(self, count: int, is_even: bool, is_near_the_norm: bool) -> None:
        self.take(_TRIDIAGONAL)
        if is_even:
            self.because(_IS_EVEN)
        elif is_near_the_norm:
            self.because("The wanted eigenvalues are near the norm, and so keep their digits.")
        else:
            self.because("A is indefinite, with rows of like sizes, so no digits are lost.")
        self.step("Choose the subset", pairs=int(count))

    def subset_needs_whole(self) -> None:
        self.because("The tridiagonal form might lose digits, so the whole is solved and then cut.")

    def matrix_tridiagonalised(self, reduction: Reduction) -> None:
        self.step("Householder reduction", _outcome_of(reduction, "A"))

    def divided_and_conquered(self, with_vectors: bool) -> None:
        found = "eigenpairs" if with_vectors else "eigenvalues"
        self.step("Divide and conquer", f"the {found} of T")

    def inverse_iteration(self, count: int, converged: bool) -> None:
        remark = "eigenvectors of T" if converged else "a residual stayed too large"
        self.step("Inverse iteration", remark, vectors=int(count))

    vectors_transformed = _records("Back transformation", "the eigenvectors of A", figure="vectors")

    # Rayleigh quotients

    def mildly_graded(self) -> None:
        self.take(_QUOTIENTS)
        self.because(
            "A is definite and only mildly graded. So the tridiagonal form gives the vectors, and "
            "their Rayleigh quotients give the eigenvalues to relative accuracy."
        )

    quotients_formed = _records("Form Y = VRᵀ", "its rows' squared lengths are the quotients")

    # A complex matrix, before and after the steps on the real one that it becomes

    def split(self, count: int, n: int) -> None:
        self._stack_step("Check the complex matrix", "", count, n)

    def route_begun(self, members: Array, stack_shape: tuple[int, ...]) -> None:
        self._members = members
        self._stack_shape = stack_shape
        self.place = ()

    def real_part_taken(self, count: int, n: int) -> None:
        self._reduction = "the real part"
        self.because("Where the imaginary part is zero, the real part is solved.")
        self._stack_step("Take the real part", "", count, n)

    def made_tridiagonal(self, count: int, n: int) -> None:
        self._reduction = "a real tridiagonal form"
        self.because(
            "Where the rows are of like sizes, complex reflections keep relative accuracy. "
            "The real solver's A is the tridiagonal matrix that they leave."
        )
        self._stack_step("Complex Householder reduction", "to a real tridiagonal", count, n)

    def made_complex(self, vectors: int) -> None:
        self.place = ()
        self.step("Complex back transformation", "and fix the phases", vectors=vectors)

    def doubled(self, count: int, n: int) -> None:
        self._reduction = "a real form of twice the order"
        self.because(
            "Where the rows differ widely in size, reflections could lose the small eigenvalues. "
            "The real solver's A is then [[B, −C], [C, B]], for the complex B + iC."
        )
        self._stack_step("Form the real matrix", "it has each eigenvalue twice", count, 2 * n)

    def basis_chosen(self, vectors: int) -> None:
        self.place = ()
        self.step("Choose a complex basis", "by Gram-Schmidt; fix the phases", vectors=vectors)

    def _stack_step(self, name: str, remark: str, count: int, n: int, **others: int) -> None:
        figures = {"matrices": count} if count > 1 else {}
        self.step(name, remark, **figures, order=n, **others)

    def take(self, route: str) -> None:
        super().take(f"{route} on {self._reduction}" if self._reduction else route)

    def step(self, name: str, remark: str = "", **figures: float) -> None:
        super().step(name, remark, **figures)
        if self.place and self._members is not None:
            # The real solver knows only a matrix's place among those that share its route.
            place = np.unravel_index(self._members[self.place], self._stack_shape)
            self.steps[-1] = self.steps[-1]._replace(place=tuple(map(int, place)))

    def reasons(self) -> tuple[str, ...]:
        # A reduction is noted once for all its matrices, so the counts would be wrong.
        if self._reduction:
            return (*self.reasons_of_call, *self.reason_counts)
        return super().reasons()

    def returned(self) -> None:
        if not self.routes:
            self.take(_EMPTY)
            self.because("The array is empty.")
        super().returned()
