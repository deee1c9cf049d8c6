"""Weights, gaps and scaling mean in the estimator what they mean in `pca`."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import datasets, decomposition
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import get_tags

import linalg_pca as lp

FRAME = datasets.load_iris(as_frame=True).data
IRIS = FRAME.to_numpy()
GAPPY = np.where(np.random.default_rng(0).random(IRIS.shape) < 0.05, np.nan, IRIS)
COUNTS = np.random.default_rng(1).integers(0, 4, len(IRIS))
OPTIONS = [
    {},
    {"center": False},
    {"center": False, "standardize": True, "missing": "drop"},
    {"scale": "pareto", "whiten": True},
    {"scale": [1, 2, 3, 4], "ddof": 0},
    {"missing": "drop"},
    {"missing": "mean", "standardize": True},
    {"missing": "mean", "center": False},
]
IMPUTING = {"missing": "impute"}


def table_for(options):
    return GAPPY if "missing" in options else IRIS


def expected_scores(options, weights=None):
    x = table_for(options)
    rule = "estimate" if options.get("missing") == "drop" else None
    return lp.pca(x, 2, weights=weights, **options).project(x, missing=rule)


@pytest.mark.parametrize("options", [*OPTIONS, IMPUTING], ids=str)
def test_every_row_gets_the_scores_of_pca(options):
    x = table_for(options)
    model = lp.PCA(2, **options)
    expected = expected_scores(options, COUNTS)
    assert_array_equal(model.fit_transform(x, sample_weight=COUNTS), expected)
    assert np.isfinite(model.score(x))
    assert get_tags(model).input_tags.allow_nan == ("missing" in options)
    assert_allclose(model.fit([x[:50], x[50:]], sample_weight=COUNTS).transform(x), expected)
    assert model.fit_transform(x.astype(np.float32)).dtype == np.float32


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("start", ["partial_fit", "fit of chunks", "fit"])
def test_partial_fit_goes_on_rightly_or_refuses(options, start):
    x = table_for(options)
    model = lp.PCA(2, **options)
    begin = model.partial_fit if start == "partial_fit" else model.fit
    begin([x[:30], x[30:60]] if start == "fit of chunks" else x[:60], sample_weight=COUNTS[:60])
    if start == "fit" and options.get("missing") == "mean":
        with pytest.raises(lp.InputError, match="does not hold where they were"):
            model.partial_fit(x[60:])
        return
    for rows in slice(60, 100), slice(100, None):
        model.partial_fit(x[rows], sample_weight=COUNTS[rows])
    assert_allclose(model.transform(x), expected_scores(options, COUNTS), atol=1e-11)


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [
        ({"center": False}, {"center": True}, "does not hold the mean"),
        ({"center": False}, {"missing": "mean"}, "does not hold the mean"),
        ({"missing": "drop"}, {"missing": "mean"}, "read with missing='drop'"),
        ({}, {"n_components": "cv"}, "needs a sample"),
    ],
)
def test_partial_fit_refuses_options_that_the_earlier_rows_cannot_serve(before, after, message):
    model = lp.PCA(2, **before).fit(IRIS).partial_fit(IRIS)
    with pytest.raises(lp.InputError, match=message):
        model.set_params(**after).partial_fit(IRIS)
    assert model.n_samples_ == 300


def test_a_weight_counts_rows():
    repeated = IRIS.repeat(COUNTS, axis=0)
    ours = lp.PCA(2).fit(IRIS, sample_weight=COUNTS)
    theirs = decomposition.PCA(2).fit(repeated)
    assert_allclose(ours.singular_values_, theirs.singular_values_)
    assert_allclose(ours.score(IRIS, sample_weight=COUNTS), theirs.score(repeated))


def test_a_row_without_weight_cannot_spoil_the_score():
    x = np.c_[IRIS, IRIS[:, 0]]
    model = lp.PCA().fit(x)
    outside = [0, 0, 0, 0, 1]
    assert model.score([x[0], outside], sample_weight=[1, 0]) == model.score(x[:1])


def test_weights_are_routed_through_a_search_and_a_pipeline():
    with sklearn.config_context(enable_metadata_routing=True):
        step = lp.PCA().set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        folds = [(np.arange(0, 150, 2), np.arange(1, 150, 2))]
        search = GridSearchCV(make_pipeline(step), {"pca__n_components": [2]}, cv=folds)
        search.fit(IRIS, sample_weight=COUNTS)
        scores = make_pipeline(step, "passthrough").fit_transform(IRIS, sample_weight=COUNTS)
    half = lp.PCA(2).fit(IRIS[::2], sample_weight=COUNTS[::2])
    assert_allclose(search.best_score_, half.score(IRIS[1::2], sample_weight=COUNTS[1::2]))
    assert_allclose(scores, lp.pca(IRIS, weights=COUNTS).project(IRIS))


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_no_components_is_a_model_of_noise_alone(method):
    ours = getattr(lp.PCA(0, whiten=True), method)(IRIS)
    theirs = decomposition.PCA(0).fit(IRIS)
    assert ours.transform(IRIS).shape == ours.transform(sparse.csr_array(IRIS)).shape == (150, 0)
    assert_allclose(ours.score_samples(IRIS), theirs.score_samples(IRIS))
    assert_allclose(ours.inverse_transform([[]]), [theirs.mean_])
    assert not hasattr(ours, "result_")


@pytest.mark.parametrize("options", [*OPTIONS, IMPUTING], ids=str)
def test_an_estimator_from_a_saved_model_transforms_and_refits_alike(options, tmp_path):
    x = FRAME.where(~np.isnan(table_for(options)))
    model = lp.PCA(2, **options).fit(x)
    lp.save(model, tmp_path / "model.npz")
    again = lp.PCA.from_result(lp.load(tmp_path / "model.npz"))
    assert_allclose(again.transform(x), model.transform(x), atol=1e-13)
    assert_allclose(clone(again).fit_transform(x), model.transform(x), atol=1e-13)
    assert list(again.feature_names_in_) == list(FRAME.columns)


def test_a_result_cannot_be_gone_on_from():
    with pytest.raises(lp.InputError, match="partial_fit for every chunk"):
        lp.PCA.from_result(lp.pca(IRIS)).partial_fit(IRIS)


def test_an_estimator_that_is_not_fitted_is_not_saved(tmp_path):
    with pytest.raises(ValueError, match="not fitted"):
        lp.save(lp.PCA(), tmp_path / "model.npz")


def test_an_estimator_that_imputes_has_no_partial_fit():
    assert not hasattr(lp.PCA(missing="impute"), "partial_fit")


def test_the_repr_shows_the_options_that_were_changed():
    assert repr(lp.PCA(2, standardize=True)) == "PCA(n_components=2, standardize=True)"
