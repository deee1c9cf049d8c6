"""The methods follow changed attributes as scikit-learn's do, and no stale model is saved."""

import copy
import pickle

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import datasets, decomposition
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import estimator_html_repr
from sklearn.utils.validation import check_is_fitted

import linalg_pca as lp

IRIS = datasets.load_iris().data
GAPPY = np.where(np.random.default_rng(0).random(IRIS.shape) < 0.05, np.nan, IRIS)
MIXING = np.array([[1, 2, 0], [0.5, -1, 1], [0, 3, 1]])


def flip(model):
    model.components_[0] *= -1


def cut(model):
    model.components_ = model.components_[:2]
    model.explained_variance_ = model.explained_variance_[:2]


def zero_the_mean(model):
    model.mean_[:] = 0


def assign_a_mean(model):
    model.mean_ = np.arange(4)


def mix(model):
    model.components_ = MIXING @ model.components_


def mix_in_place(model):
    model.components_[:] = MIXING @ model.components_


def regularise(model):
    model.explained_variance_ += 0.1


def add_noise(model):
    model.noise_variance_ = 0.05


SAVED = [flip, cut, zero_the_mean, assign_a_mean]
REFUSED = [mix, mix_in_place, regularise, add_noise]


def changed(change, kind=lp.PCA, **options):
    model = kind(3, **options).fit(IRIS)
    model.transform(IRIS)  # Nothing that this remembers may outlast the change.
    change(model)
    return model


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("change", SAVED + REFUSED)
def test_a_change_has_the_effect_that_it_has_in_scikit_learn(change, whiten):
    ours = changed(change, whiten=whiten)
    theirs = changed(change, decomposition.PCA, whiten=whiten)
    scores = theirs.transform(IRIS)
    for model in ours, pickle.loads(pickle.dumps(ours)), copy.deepcopy(ours):
        for rows in IRIS, sparse.csr_array(IRIS), [IRIS[:9], IRIS[9:]]:
            assert_allclose(model.transform(rows), scores, atol=1e-10)
        assert_allclose(model.inverse_transform(scores), theirs.inverse_transform(scores))
        assert list(model.get_feature_names_out()) == list(theirs.get_feature_names_out())
    theirs.whiten = False  # Its covariance is wrong under whitening.
    assert_allclose(ours.get_covariance(), theirs.get_covariance(), atol=1e-10)
    assert_allclose(ours.get_precision(), theirs.get_precision(), atol=1e-8)
    assert_allclose(ours.score_samples(IRIS), theirs.score_samples(IRIS))


@pytest.mark.parametrize("options", [{}, {"whiten": True, "standardize": True, "missing": "drop"}])
@pytest.mark.parametrize("change", SAVED)
def test_a_saved_model_reproduces_the_changed_transform(change, options, tmp_path):
    model = changed(change, **options)
    rows = GAPPY if options else IRIS
    scores = model.transform(rows)
    for each in model, pickle.loads(pickle.dumps(model)):
        lp.save(each, tmp_path / "model.npz")
        loaded = lp.load(tmp_path / "model.npz")
        assert_allclose(loaded.project(rows, missing="estimate"), scores, atol=1e-13)
        assert_allclose(loaded.reconstruct(scores), model.inverse_transform(scores), atol=1e-13)


@pytest.mark.parametrize("change", REFUSED)
def test_a_change_that_no_result_can_hold_is_not_saved(change, tmp_path):
    model = changed(change)
    for each in model, pickle.loads(pickle.dumps(model)):
        with pytest.raises(lp.InputError, match=r"cannot be saved.*(components_|variance_)"):
            lp.save(each, tmp_path / "model.npz")
    assert not list(tmp_path.iterdir())
    assert not hasattr(model, "result_")


def test_a_result_that_was_read_is_not_changed_later():
    model = lp.PCA(2).fit(IRIS)
    flip(model)
    result = model.result_
    scores = result.project(IRIS)
    flip(model)
    zero_the_mean(model)
    assert_array_equal(result.project(IRIS), scores)


def test_a_lazy_transform_is_not_changed_later():
    model = lp.PCA(2).fit(IRIS)
    expected = model.transform(IRIS)
    lazy = model.transform(da.from_array(IRIS, chunks=(75, 4)))
    flip(model)
    assert_allclose(lazy.compute(), expected)


def test_unchanged_attributes_keep_their_full_precision():
    x = IRIS + 1e12
    model = lp.PCA(3, whiten=True).fit(x)
    exact = lp.pca(x, 3, whiten=True).project(x)
    assert_array_equal(model.transform(x), exact)
    model.mean_ = model.mean_.copy()
    flip(model)
    assert_array_equal(model.transform(x), exact * [-1, 1, 1])


def test_a_component_of_rounding_is_not_whitened_after_another_is_changed():
    x = np.c_[IRIS[:, :2], IRIS[:, :2].sum(axis=1)] + 1e6
    model = lp.PCA(whiten=True).fit(x)
    model.components_[0] *= 2
    for each in model, pickle.loads(pickle.dumps(model)):
        assert_allclose(each.transform(x).std(axis=0, ddof=1), [2, 1, 0])


def test_a_changed_scale_is_followed():
    model = lp.PCA(2, standardize=True).fit(IRIS)
    scores = model.transform(IRIS)
    covariance = model.get_covariance()
    model.scale_ *= 2
    assert_allclose(model.transform(IRIS), scores / 2)
    assert_allclose(model.get_covariance(), 4 * covariance)
    assert not hasattr(model, "result_")


def test_gaps_are_estimated_by_the_changed_covariance():
    model = changed(mix, missing="drop")
    covariance = model.get_covariance()
    row = IRIS[7] - model.mean_
    row[0] = covariance[0, 1:] @ np.linalg.solve(covariance[1:, 1:], row[1:])
    assert_allclose(model.transform([[np.nan, *IRIS[7, 1:]]])[0], model.components_ @ row)


def test_an_empty_column_stays_aside_after_a_change():
    x = np.c_[IRIS, np.full(150, np.nan)]
    model = lp.PCA(3, missing="mean").fit(x)
    mix(model)
    assert_allclose(model.transform(x), changed(mix).transform(IRIS), atol=1e-12)
    assert_allclose(model.score(x), changed(mix).score(IRIS))


def test_attributes_set_by_hand_serve_without_a_fit(tmp_path):
    theirs = decomposition.PCA(2).fit(IRIS)
    model = lp.PCA()
    model.components_ = theirs.components_
    model.mean_ = theirs.mean_
    check_is_fitted(model)
    scores = pickle.loads(pickle.dumps(model)).transform(IRIS)
    assert_allclose(scores, theirs.transform(IRIS), atol=1e-13)
    assert_allclose(model.inverse_transform(scores), theirs.inverse_transform(scores))
    with pytest.raises(lp.InputError, match="no explained_variance_"):
        model.score(IRIS)
    model.explained_variance_ = theirs.explained_variance_
    model.noise_variance_ = theirs.noise_variance_
    assert_allclose(model.score(IRIS), theirs.score(IRIS))
    with pytest.raises(lp.InputError, match="set by hand"):
        lp.save(model, tmp_path / "model.npz")
    with pytest.raises(lp.InputError, match="set by hand"):
        model.partial_fit(IRIS)
    with pytest.raises(NotFittedError, match="Set scale_"):
        model.set_params(standardize=True).transform(IRIS)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("components_", np.ones(4), "a row for each component"),
        ("components_", np.ones((3, 5)), "5 columns, and 4 were fitted"),
        ("components_", np.ones((2, 4)), "one variance for each"),
        ("mean_", np.ones(3), "one number for each"),
        ("mean_", [0, np.nan, 0, 0], r"mean_\[1\] is nan"),
        ("scale_", np.zeros(4), "finite and positive"),
        ("explained_variance_", [1, -1, 1], "zero or more"),
    ],
)
def test_an_attribute_that_makes_no_sense_is_named(name, value, message):
    model = lp.PCA(3, whiten=True).fit(IRIS)
    setattr(model, name, value)
    with pytest.raises(lp.InputError, match=message):
        model.transform(IRIS)


def test_the_attributes_are_where_scikit_learn_keeps_them():
    model = changed(mix)
    fitted = {name for name in vars(decomposition.PCA().fit(IRIS)) if name.endswith("_")}
    assert fitted <= set(vars(model))
    assert "sk-estimator-doc-link" in estimator_html_repr(model)
    assert not fitted & set(vars(clone(model)))


def test_a_deep_copy_changes_on_its_own():
    model = lp.PCA(2).fit(IRIS)
    twin = copy.deepcopy(model)
    flip(twin)
    assert_array_equal(twin.transform(IRIS), model.transform(IRIS) * [-1, 1])


def test_a_change_lasts_until_more_rows_come():
    model = lp.PCA(2).partial_fit(IRIS[:70])
    model.mean_ = np.zeros(4)
    assert_allclose(model.transform(IRIS), IRIS @ model.components_.T, atol=1e-13)
    flip(model)
    assert_allclose(model.partial_fit(IRIS[70:]).transform(IRIS), lp.pca(IRIS, 2).project(IRIS))
