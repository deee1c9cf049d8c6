"""What `top_eigenpairs` advises in place of shift-invert and a second matrix gives the answer."""

import re

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, splu

import linalg_pca as lp
from tests.eigen.lanczos.test_small_values import line

SECTION = "The smallest pairs of a large sparse matrix"
K = line(50).tocsr()
M = sparse.diags_array([1.0, 4.0, 1.0], offsets=[-1, 0, 1], shape=(50, 50))


def factor(definite):
    options = {"SymmetricMode": True}
    return splu(definite.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options=options)


def operator_in(message, **names):
    """Return the operator that a message spells out."""
    code = re.search(r"LinearOperator\(.*?\.solve\)", str(message))[0]
    return eval(code, {"LinearOperator": LinearOperator, "splu": splu, **names})


@pytest.mark.parametrize("sigma", [0, 1.3])
def test_sigma_is_refused_with_an_operator_that_gives_the_nearest_values(sigma):
    with pytest.raises(lp.InputError, match="which='magnitude'") as caught:
        lp.top_eigenpairs(K, 4, sigma=sigma)
    inverse = operator_in(caught.value, K=K, sigma=sigma, I=sparse.eye_array(50))
    found = sigma + 1 / lp.top_eigenpairs(inverse, 4, "magnitude").eigenvalues
    true = np.linalg.eigvalsh(K.toarray())
    assert_allclose(found, true[np.argsort(np.abs(true - sigma))[:4]], rtol=1e-10)


@pytest.mark.parametrize(
    "call",
    [
        lambda: lp.top_eigenpairs(K, 4, M=M),
        lambda: lp.top_eigenpairs(K, 4, M),
        lambda: lp.top_eigenpairs(K, 4, sigma=0, M=M),
        lambda: lp.top_eigenpairs(LinearOperator(K.shape, lambda v: K @ v / np.arange(1, 51)), 4),
    ],
)
def test_a_second_matrix_is_sent_to_eigh_and_to_the_recipe(call):
    with pytest.raises(lp.InputError, match=rf"eigh\(K, b=M\).*{SECTION}"):
        call()


@pytest.mark.parametrize("sigma", [0, 0.3])
@pytest.mark.parametrize("decades", [0, 30])
def test_the_recipe_for_a_second_matrix_works_in_any_units(sigma, decades):
    true = scipy.linalg.eigvalsh(K.toarray(), M.toarray())
    units = sparse.diags_array(10 ** np.random.default_rng(0).uniform(-decades, decades, 50))
    stiffness, mass = units @ K @ units, units @ M @ units
    of_mass = factor(mass)
    root = (of_mass.L @ sparse.diags_array(np.sqrt(of_mass.U.diagonal()))).tocsr()[of_mass.perm_r]
    solve = factor(stiffness - sigma * mass).solve
    inverse = LinearOperator(K.shape, lambda y: root.T @ solve(root @ y))
    inverses, y = lp.top_eigenpairs(inverse, 4, "magnitude")
    vectors = solve(root @ y) / inverses
    assert_allclose(sigma + 1 / inverses, true[np.argsort(np.abs(true - sigma))[:4]], rtol=1e-10)
    assert_allclose(vectors.T @ mass @ vectors, np.eye(4), atol=1e-9)


@pytest.mark.parametrize(
    ("name", "remedy"),
    [("v0", "start"), ("maxiter", "max_products"), ("ncv", "Omit"), ("OPinv", "splu")],
)
def test_eigshs_other_keywords_name_their_counterparts(name, remedy):
    with pytest.raises(lp.InputError, match=f"eigsh's {name}.*{remedy}"):
        lp.top_eigenpairs(K, 4, **{name: 1})


def test_an_unknown_keyword_is_a_type_error():
    with pytest.raises(TypeError, match="unexpected keyword argument 'sigmas'"):
        lp.top_eigenpairs(K, 4, sigmas=0)


def test_the_inexact_solves_of_a_long_beam_name_a_tol_that_works():
    beam = line(2000) @ line(2000)
    with pytest.raises(lp.ConvergenceError, match="max_products") as caught:
        lp.top_eigenpairs(beam, 2, "smallest", max_products=50)
    inverse = operator_in(caught.value, K=beam)
    with pytest.raises(lp.ConvergenceError, match="too inexact") as caught:
        lp.top_eigenpairs(inverse, 2)
    tol = float(re.search(r"Raise it to (\S+)\.", str(caught.value))[1])
    true = 16 * np.sin(np.array([1, 2]) * np.pi / 4002) ** 4
    # The condition number is 3e12, so the solves have about four digits.
    assert_allclose(1 / lp.top_eigenpairs(inverse, 2, tol=tol).eigenvalues, true, rtol=1e-4)


def test_a_quick_search_logs_no_advice(caplog):
    lp.top_eigenpairs(K, 2, "smallest")
    assert "splu" not in caplog.text


@pytest.mark.slow
def test_a_slow_search_logs_an_operator_that_gives_the_answer(caplog):
    membrane = sparse.kronsum(line(150), line(150))
    plate = (membrane @ membrane).tocsr()

    def until_advised(v):
        if "splu" in caplog.text:
            raise TimeoutError
        return plate @ v

    with pytest.raises(TimeoutError):
        lp.top_eigenpairs(LinearOperator(plate.shape, until_advised), 4, "smallest")
    assert SECTION in caplog.text
    inverses, _ = lp.top_eigenpairs(operator_in(caplog.text, K=plate), 4)
    assert_allclose(1 / inverses[0], 64 * np.sin(np.pi / 302) ** 4, rtol=1e-7)
