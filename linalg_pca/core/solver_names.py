"""The names of the solvers of `pca`. The command lists them without loading NumPy or Numba.

To add a solver of a formed matrix, give it a member of `Solver` and a line in `DESCRIPTIONS`, and
add its call in fitting/routes/other_solvers.py. Its eigenvalues are then assumed to err by ε times
the largest, like those of a caller's function. If it stops at a tolerance, list it in `ITERATIVE`.
"""

from enum import StrEnum


class Solver(StrEnum):
    """What `solver=` and `--solver` accept. Each member equals its plain string."""

    AUTO = "auto"
    JACOBI = "jacobi"
    #: Block Lanczos is power iteration that keeps all its iterates. Users ask for it by that name.
    LANCZOS = "power"
    TEXTBOOK_JACOBI = "textbook-jacobi"
    TEXTBOOK_POWER = "textbook-power"


#: What `fit.solver` reports for a caller's function.
CUSTOM = "custom"

#: What a summary calls each value of `fit.solver`.
DESCRIPTIONS: dict[str, str] = {
    Solver.JACOBI: "Jacobi rotations",
    Solver.LANCZOS: "Lanczos iteration",
    Solver.TEXTBOOK_JACOBI: "textbook Jacobi rotations",
    Solver.TEXTBOOK_POWER: "textbook power iteration",
    CUSTOM: "your own solver",
}

#: These stop at a tolerance, and not at rounding, so `verify.pca` allows them larger errors.
#: On the covariance, those other than Lanczos also get no second pass.
ITERATIVE = (Solver.LANCZOS, Solver.TEXTBOOK_POWER)
