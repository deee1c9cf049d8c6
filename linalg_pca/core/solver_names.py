"""The names of the solvers of `pca`. The command lists them without loading NumPy or Numba."""

from enum import StrEnum


class Solver(StrEnum):
    """What `solver=` and `--solver` accept. Each member equals its plain string."""

    AUTO = "auto"
    JACOBI = "jacobi"
    POWER = "power"
    TEXTBOOK_JACOBI = "textbook-jacobi"
    TEXTBOOK_POWER = "textbook-power"
