"""What every plain solver does with its arguments."""

from functools import partial

import numpy as np
import pytest

from linalg_pca import InputError, textbook

A = np.array([[4.0, 1, 2], [1, 3, 0], [2, 0, 1]])
SOLVERS = {
    "jacobi": textbook.jacobi,
    "one-sided": textbook.one_sided_jacobi,
    "householder": textbook.tridiagonalize,
    "qr": textbook.qr_algorithm,
    "power": textbook.power_iteration,
    "subspace": textbook.subspace_iteration,
    "lanczos": textbook.lanczos,
    "shifted": partial(textbook.shifted_iteration, shift=0),
    "inverse": partial(textbook.inverse_iteration, shift=1.7e308),
    "rayleigh": partial(textbook.rayleigh_iteration, start=[1, 1]),
}


@pytest.mark.parametrize("name", SOLVERS)
@pytest.mark.parametrize(
    ("a", "cause"),
    [
        ([[np.nan, 1], [1, 2]], "nan"),
        ([[1, 2], [3, 4]], "not symmetric"),
        (np.ones((2, 3)), "square"),
    ],
)
def test_a_bad_matrix_is_refused(name, a, cause):
    with pytest.raises(InputError, match=cause):
        SOLVERS[name](a)


@pytest.mark.parametrize("name", SOLVERS)
def test_an_eigenvalue_beyond_the_largest_float_is_refused(name):
    n = 3 if name == "householder" else 2  # It leaves a 2 by 2 matrix alone.
    with pytest.raises(InputError, match="largest float"):
        SOLVERS[name](np.full((n, n), 1.5e308))


@pytest.mark.parametrize("name", SOLVERS)
def test_an_empty_matrix_has_no_pairs_to_give(name):
    if name in ("jacobi", "one-sided", "householder", "qr"):
        assert SOLVERS[name](np.empty((0, 0)))[1].shape == (0, 0)
    else:
        with pytest.raises(InputError, match=r"empty|^k "):
            SOLVERS[name](np.empty((0, 0)))


@pytest.mark.parametrize(
    ("name", "option"),
    [
        ("jacobi", {"stop": "never"}),
        ("one-sided", {"max_sweeps": -1}),
        ("qr", {"shift": 0.5}),
        ("power", {"deflation": ["hotelling"]}),
        ("subspace", {"k": 4}),
        ("subspace", {"max_iterations": 0}),
        ("lanczos", {"tol": 0}),
        ("lanczos", {"start": [0, 0, 0]}),
        ("shifted", {"shift": np.nan}),
        ("inverse", {"shift": "1"}),
        ("inverse", {"shift": 10**400}),
        ("rayleigh", {"start": [1, 1]}),
    ],
)
def test_a_bad_option_is_named(name, option):
    with pytest.raises(InputError, match=f"^(The )?{next(iter(option))} "):
        SOLVERS[name](A, **option)
