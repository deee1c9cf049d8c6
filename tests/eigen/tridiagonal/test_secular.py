"""The three steps that solve D + zzᵀ."""

from fractions import Fraction

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from linalg_pca.eigen.tridiagonal import secular
from linalg_pca.runtime.jit import kernel
from tests.eigen.steps import assert_orthonormal, randoms

find_roots = kernel(secular.find_roots.py_func)
refit_weights = kernel(secular.refit_weights.py_func)
form_vectors = kernel(secular.form_vectors.py_func)
combine_ends = kernel(secular.combine_ends.py_func)


def run(step, equation, *arguments):
    for task in range(-(-len(equation.d) // secular.ROOTS_PER_TASK)):
        step(task, equation, *arguments)


@st.composite
def solved_equations(draw, max_poles=70):
    """Some poles lie as close as 1e-12, and some weights are as small as 1e-8."""
    k = draw(st.integers(1, max_poles))
    rng = draw(randoms)
    d = np.cumsum(10 ** rng.uniform(-12, 0, k))
    z = rng.choice([-1, 1], k) * 10 ** rng.uniform(-8, 0, k)
    equation = secular.SecularEquation(d, z, np.empty(k), np.empty(k), np.zeros(k))
    run(find_roots, equation)
    assert not equation.unconverged.any()
    return equation


@given(solved_equations())
def test_the_roots_are_the_eigenvalues(equation):
    d, z, origin, offset, _ = equation
    expected = np.linalg.eigvalsh(np.diag(d) + np.outer(z, z))
    assert_allclose(origin + offset, expected, rtol=0, atol=1e-14 * expected.max())


def test_roots_converge_where_the_terms_cancel_to_rounding():
    """A matrix of low rank gives such equations. Near 0, the first pole cancels all the others."""
    rng = np.random.default_rng(0)
    for _ in range(2000):
        d = np.r_[-1e-8, -1e-15, 1e-16, np.sort(rng.uniform(0.2, 10, 30))]
        z = np.r_[0, 3e-12, 1e-11, rng.uniform(0.01, 0.5, 30)]
        z[0] = np.sqrt(-d[0] * (1 + np.sum(z[3:] ** 2 / d[3:])))
        equation = secular.SecularEquation(d, z, *np.zeros((3, len(d))))
        run(find_roots, equation)
        assert not equation.unconverged.any()


@given(solved_equations())
def test_each_root_is_measured_from_the_nearer_of_the_poles_that_it_lies_between(equation):
    d, _, origin, offset, _ = equation
    next_poles = np.append(d[1:], np.inf)
    assert (origin == np.where(offset > 0, d, next_poles)).all()
    assert (abs(offset) <= (next_poles - d) / 2).all()


@given(solved_equations(max_poles=12))
def test_even_a_tiny_offset_has_a_small_relative_error(equation):
    d, z, origins, offsets = ([Fraction(x) for x in array] for array in equation[:4])

    def f(x):
        return 1 + sum(weight**2 / (pole - x) for pole, weight in zip(d, z, strict=True))

    for origin, offset in zip(origins, offsets, strict=True):
        margin = abs(offset) / 10**12
        assert f(origin + offset - margin) < 0 < f(origin + offset + margin)


@given(solved_equations())
def test_refitting_restores_the_weights_from_the_roots_and_their_signs(equation):
    given_weights = equation.z.copy()
    equation.z[:] = np.sign(given_weights)
    run(refit_weights, equation)
    assert_allclose(equation.z, given_weights, rtol=1e-12)


@given(solved_equations(), randoms)
def test_refitted_weights_give_orthonormal_eigenvectors_with_the_poles_in_any_order(equation, rng):
    d, z, origin, offset, _ = equation
    k = len(d)
    order = rng.permutation(k)
    a = np.diag(d[order]) + np.outer(z[order], z[order])
    u = np.empty((k, k))
    run(refit_weights, equation)
    run(form_vectors, equation._replace(d=d[order], z=z[order]), u)
    assert_orthonormal(u)
    assert_allclose(a @ u.T, u.T * (origin + offset), rtol=0, atol=1e-14 * a.max())


@given(solved_equations(), randoms)
def test_the_ends_are_multiplied_by_the_eigenvectors_that_are_not_stored(equation, rng):
    k = len(equation.d)
    ends = rng.uniform(-1, 1, (k, 2))
    u = np.empty((k, k))
    combined = np.empty((k, 2))
    run(form_vectors, equation, u)
    run(combine_ends, equation, ends, combined)
    assert_allclose(combined, u @ ends, rtol=0, atol=1e-14)
