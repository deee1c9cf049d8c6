"""The notes of `eigh` on a complex matrix, around those on the real one that it becomes."""

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.eigen.explanation.jacobi import JacobiRecorder


class HermitianRecorder(JacobiRecorder):
    """For a real matrix, this records just what `JacobiRecorder` does."""

    #: How the matrices in hand became real ones.
    _reduction = ""
    #: Which matrices those are, counted along one axis, and the shape of their whole stack.
    _members: Array | None = None
    _stack_shape: tuple[int, ...] = ()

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
            "Where the rows are of like sizes, complex reflections cost no promised digits. "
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

    def _stack_step(self, name: str, remark: str, count: int, n: int) -> None:
        figures = {"matrices": count} if count > 1 else {}
        self.step(name, remark, **figures, order=n)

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
