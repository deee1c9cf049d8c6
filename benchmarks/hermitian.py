"""Complex Hermitian eigenproblems."""

from functools import partial

import numpy as np

from benchmarks.case import Case, size
from benchmarks.families import complex_covariance, stack_height
from benchmarks.matrices import all_pairs, values_alone


def stack(n, race=all_pairs):
    return race(complex_covariance(n, stack_height(2 * n * n)))


def one_matrix(n, race=all_pairs):
    return race(complex_covariance(size(n, 40)))


def graded(n):
    """This shows the price of relative accuracy, which NumPy does not promise."""
    gains = np.geomspace(1, 1e-6, size(n, 40))
    return all_pairs(complex_covariance(len(gains)) * np.outer(gains, gains))


def cases():
    case = partial(Case, "Complex Hermitian")
    for n in 2, 4, 8:
        yield case(f"stack, n = {n}", partial(stack, n), 1, {"NumPy": 2})
    yield case("eigvalsh, stack, n = 4", partial(stack, 4, values_alone), 1, {"NumPy": 2})
    for n in 203, 907:
        yield case(f"n = {n}", partial(one_matrix, n), 0.4)
    yield case("eigvalsh, n = 601", partial(one_matrix, 601, values_alone), 0.4)
    yield case("graded, n = 203", partial(graded, 203), 0.4)
