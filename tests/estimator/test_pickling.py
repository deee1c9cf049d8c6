"""A pickle holds the components once, and `partial_fit` goes on from it or says why it cannot."""

import copy
import pickle

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import linalg_pca as lp

TABLE = np.random.default_rng(0).standard_normal((300, 150))


def unpickled(model):
    return pickle.loads(pickle.dumps(model))


@pytest.mark.parametrize("factor", [1, -1, 2])
@pytest.mark.parametrize("rows", [TABLE, [TABLE[:99], TABLE[99:]]], ids=["table", "chunks"])
def test_a_pickle_is_about_the_size_of_the_components(rows, factor, tmp_path):
    model = lp.PCA(60, whiten=True).fit(rows)
    model.components_ *= factor
    scores = model.transform(TABLE)
    joblib.dump(model, tmp_path / "model")
    for size in len(pickle.dumps(model)), (tmp_path / "model").stat().st_size:
        assert size < 1.25 * model.components_.nbytes
    assert_array_equal(unpickled(model).transform(TABLE), scores)
    assert_array_equal(joblib.load(tmp_path / "model", mmap_mode="r").transform(TABLE), scores)


def test_an_unpickled_estimator_can_be_changed():
    model = unpickled(lp.PCA(2).fit(TABLE))
    scores = model.transform(TABLE)
    model.components_[1] *= -1
    assert_array_equal(model.transform(TABLE), scores * [1, -1])


@pytest.mark.parametrize(
    ("method", "d", "k", "duplicate"),
    [
        ("partial_fit", 150, 2, unpickled),
        ("fit", 32, 2, unpickled),
        ("fit", 150, None, unpickled),
        ("fit", 40, 2, copy.deepcopy),
        ("fit", 40, 2, copy.copy),
    ],
)
def test_partial_fit_goes_on_in_a_copy(method, d, k, duplicate):
    x = TABLE[:, :d]
    model = getattr(lp.PCA(k), method)(x[:200])
    model.components_[0] *= -1
    found = duplicate(model).partial_fit(x[200:]).explained_variance_
    assert_allclose(found, lp.pca(x, k).variances)
    assert model.n_samples_ == 200


def test_a_pickle_without_the_dropped_axes_says_so():
    with pytest.raises(lp.InputError, match=r"a pickle holds only.*partial_fit for every chunk"):
        unpickled(lp.PCA(2).fit(TABLE[:, :40])).partial_fit(TABLE[:, :40])


@pytest.mark.parametrize("k", [20, 15])
def test_a_pickle_keeps_every_bit_of_float32_scores(k):
    x = TABLE.astype(np.float32)
    model = lp.PCA(20).fit(x)
    model.components_ = model.components_[:k]
    assert_array_equal(unpickled(model).transform(x), model.transform(x))
