"""Following the remedy of each of `eigh`'s errors gives the right answer."""

import re
from pathlib import Path

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.datasets import load_digits, load_wine

import linalg_pca as lp
from linalg_pca import gallery, textbook

PAGE = (Path(__file__).parents[2] / "docs" / "eigenproblems.md").read_text("utf-8")


def message_of(solve, *arguments, **options):
    with pytest.raises(lp.InputError) as caught:
        solve(*arguments, **options)
    return str(caught.value)


def scatters(table, labels):
    """Return those between the classes and within them."""
    means = np.array([table[labels == c].mean(axis=0) for c in np.unique(labels)])[labels]
    return np.cov(means.T), np.cov((table - means).T)


def assert_names_a_section(message):
    [title] = re.findall(r"'([A-Z][\w ]+)' in docs/eigenproblems.md", message)
    assert re.search(rf"(?m)^#+ {title}$", PAGE)


@pytest.mark.parametrize(
    "solve",
    [
        lp.eigh,
        textbook.jacobi,
        lambda a: lp.eigvalsh(a + 0j),
        lambda a: lp.top_eigenpairs(a, 2),
        lambda a: lp.top_eigenpairs(sparse.csr_array(a), 2),
    ],
)
def test_a_product_is_sent_to_its_two_factors_and_never_averaged(solve):
    between, within = scatters(*load_wine(return_X_y=True))
    weights = np.abs(gallery.matrix("random", 40).matrix) ** 4
    for product in np.linalg.inv(within) @ between, weights / weights.sum(axis=1, keepdims=True):
        message = message_of(solve, product)
        assert "eigh(A, b=B)" in message
        assert "/ 2" not in message
        assert "UPLO" not in message
    assert_allclose(lp.eigvalsh(between, b=within)[-2:], [4.128, 9.082], atol=1e-3)
    assert_allclose(lp.eigvalsh(weights, b=np.diag(weights.sum(axis=1)))[-1], 1)


def test_entries_that_were_rounded_apart_are_averaged():
    a = gallery.with_spectrum([3, 2, 1])
    rounded = a + 1e-4 * np.triu(a, 1)
    assert "(a + a.T) / 2" in message_of(lp.eigh, rounded)
    assert "(b + b.T) / 2" in message_of(lp.eigh, a, b=rounded)
    assert_allclose(lp.eigvalsh((rounded + rounded.T) / 2), [1, 2, 3], rtol=1e-4)


@pytest.mark.parametrize("triangle", [np.tril, np.triu])
@pytest.mark.parametrize("dtype", [float, complex])
def test_the_triangle_that_is_named_is_the_one_that_is_filled_in(triangle, dtype):
    half = triangle(gallery.with_spectrum([3, 2, 1])).astype(dtype)
    [uplo] = re.findall("UPLO='(.)'", message_of(lp.eigh, half))
    assert_allclose(lp.eigvalsh(half, uplo), [1, 2, 3])


@pytest.mark.parametrize("offset", [0, 0.1])
def test_a_singular_scatter_is_solved_within_its_range(offset):
    table, labels = load_digits(return_X_y=True)
    between, within = scatters(table + offset, labels)
    varying = np.ix_(table.any(axis=0), table.any(axis=0))
    true = scipy.linalg.eigvalsh(between[varying], within[varying])
    if not offset:
        assert_names_a_section(message_of(lp.eigh, between, b=within))

    recipe = {"np": np, "lp": lp}
    exec(re.search(r"(?s)def eigh_within_range.*?\n\n\n", PAGE)[0], recipe)
    values, vectors = recipe["eigh_within_range"](between, within, np.ptp(table, axis=0))
    assert_allclose(values[-9:], true[-9:], rtol=1e-10)
    assert_allclose(vectors.T @ within @ vectors, np.eye(61), atol=1e-10)


def test_a_sparse_pair_is_told_what_works():
    k = sparse.csr_array(gallery.matrix("laplacian", 6).matrix)
    m = 2 * sparse.eye_array(6)
    for a, b in (k, m), (k, m.toarray()), (k.toarray(), m):
        message = message_of(lp.eigh, a, b=b)
        assert "toarray()" in message
        assert "top_eigenpairs" not in message
        assert_names_a_section(message)
    true = gallery.matrix("laplacian", 6).eigenvalues / 2
    assert_allclose(lp.eigvalsh(k.toarray(), b=m.toarray()), true)


@pytest.mark.parametrize("shape", [(10**12, 3, 3), (10**6, 10**6, 40, 40), (10**7, 10**7)])
@pytest.mark.parametrize("dtype", ["float64", "float16", "int8", "complex64"])
def test_an_input_that_cannot_fit_is_refused_at_once(shape, dtype):
    huge = np.broadcast_to(np.ones(1, dtype), shape)
    for solve in lp.eigh, lp.eigvalsh, lambda a: lp.eigh(a, b=a), lp.explain:
        with pytest.raises(lp.TooLargeError):
            solve(huge)


def test_the_plain_solvers_refuse_it_too():
    with pytest.raises(lp.TooLargeError):
        textbook.jacobi(np.broadcast_to(1.0, (10**7, 10**7)))


def test_a_number_beyond_the_floats_is_named():
    assert "np.inf" in message_of(lp.eigh, np.eye(2), subset_by_value=(0, 10**400))
    assert lp.eigvalsh(np.eye(2), subset_by_value=(0, np.inf)).tolist() == [1, 1]
    assert "subset_by_index" in message_of(lp.eigh, np.eye(2), subset_by_index=(0, 10**400))
    assert "matrix" in message_of(lp.eigh, [[10**400]])
