"""Each variable's part of T² and of Q."""

import pickle

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.decomposition import PCA

import linalg_pca as lp
from tests.awkward import awkward_tables
from tests.fit.test_incomplete_rows import factors

X = factors(300, 12, 3, 0.2)
# Rows that store over 2²⁰ numbers are not copied, but are read again from their source.
MANY = factors(1100, 1000, 3, 0.2)


def test_the_parts_are_those_of_the_formulas():
    z = (X - X.mean(axis=0)) / X.std(axis=0, ddof=1)
    peer = PCA(3).fit(z)
    scores = peer.transform(z)
    found = lp.diagnose(lp.pca(X, 3, standardize=True, whiten=True), X)
    assert_allclose(found.q_contributions, (z - peer.inverse_transform(scores)) ** 2, atol=1e-12)
    t2_parts = z * (scores / peer.explained_variance_ @ peer.components_)
    assert_allclose(found.t2_contributions, t2_parts, atol=1e-11)


@awkward_tables
def test_the_parts_sum_to_the_whole(table):
    for k in 1, None:
        found = lp.diagnose(lp.pca(table, k), table)
        assert_allclose(found.t2_contributions.sum(axis=1), found.t2, rtol=1e-5, atol=1e-9)
        assert_allclose(found.q_contributions.sum(axis=1), found.q, rtol=1e-12)


def test_the_faulty_sensor_is_named_and_not_one_that_is_silent():
    rows = factors(12, 12, 3, 0.2, seed=1) + 4 * np.eye(12)
    is_gap = np.roll(np.eye(12, dtype=bool), 1, axis=1)
    found = lp.diagnose(lp.pca(X, 3), np.where(is_gap, np.nan, rows), missing="estimate")
    assert found.q_contributions.argmax(axis=1).tolist() == list(range(12))
    assert not found.q_contributions[is_gap].any()
    assert_allclose(found.q_contributions.sum(axis=1), found.q)


def test_a_change_in_a_constant_column_is_put_down_to_it():
    table = np.column_stack([X, np.full(len(X), 1e9)])
    row = table[:1] + 50 * np.eye(13)[-1]
    parts = lp.diagnose(lp.pca(table, 3), row).q_contributions[0]
    assert parts[-1] == pytest.approx(2500)
    assert parts[:-1].sum() < 2


@pytest.fixture(scope="module")
def fit_of_many():
    return lp.pca(MANY[:20], 3)


@pytest.mark.parametrize("rows", [MANY[:30], MANY], ids=["copied", "read again"])
def test_every_kind_of_table_has_them(rows, fit_of_many):
    expected = lp.diagnose(fit_of_many, rows).q_contributions
    lazy = da.from_array(rows, (len(rows) // 3, -1))
    for table in sparse.csr_array(rows), np.split(rows, 2), lazy:
        assert_allclose(lp.diagnose(fit_of_many, table).q_contributions, expected, atol=1e-12)


def test_few_rows_are_kept_even_if_their_buffer_is_used_again():
    fit = lp.pca(X, 3)
    buffer = X[:5].copy()
    found = lp.diagnose(fit, iter([buffer]))
    buffer[:] = 0
    assert_allclose(found.q_contributions, lp.diagnose(fit, X[:5]).q_contributions)


def test_rows_that_are_gone_or_changed_are_an_error(fit_of_many):
    fit = lp.pca(X, 3)
    pickled = pickle.dumps(lp.diagnose(fit, X))
    assert X[0].tobytes() not in pickled
    for found in pickle.loads(pickled), lp.diagnose(fit_of_many, iter([MANY])):
        with pytest.raises(lp.InputError, match="are gone"):
            _ = found.q_contributions

    table = MANY.copy()
    found = lp.diagnose(fit_of_many, table)
    table[3, 3] += 1
    with pytest.raises(lp.InputError, match="has changed"):
        _ = found.t2_contributions
