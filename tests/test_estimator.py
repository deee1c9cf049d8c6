"""`PCA` stands in for scikit-learn's, and is right where that is not."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal
from sklearn import datasets, decomposition
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import linalg_pca as lp

IRIS, SPECIES = datasets.load_iris(return_X_y=True)
WINE = datasets.load_wine(as_frame=True).data


def rank_two(d):
    rng = np.random.default_rng(d)
    return rng.standard_normal((200, 2)) @ rng.standard_normal((2, d))


@estimator_checks.parametrize_with_checks([lp.PCA(), lp.PCA(1, whiten=True, standardize=True)])
def test_scikit_learns_own_checks_pass(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_set_output_transform_polars,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
    ],
)
@pytest.mark.filterwarnings("ignore:X .*feature names")
def test_its_checks_of_data_frames_pass(check):
    check("PCA", lp.PCA())


@pytest.mark.parametrize("n_components", [None, 2, 0.99, "mle"])
@pytest.mark.parametrize("x", [IRIS, np.log(WINE.to_numpy())], ids=["iris", "wine"])
def test_attributes_and_methods_agree_with_scikit_learn(x, n_components):
    ours, theirs = (
        kind(n_components, svd_solver="full").fit(x) for kind in (lp.PCA, decomposition.PCA)
    )
    for name in vars(theirs):
        if name.endswith("_"):
            assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-11, err_msg=name)
    for method in "transform", "score_samples", "score":
        assert_allclose(getattr(ours, method)(x), getattr(theirs, method)(x), atol=1e-9)
    assert_allclose(ours.get_covariance(), theirs.get_covariance(), atol=1e-12)
    assert_allclose(ours.get_precision(), theirs.get_precision(), atol=1e-8)
    scores = ours.transform(x)
    assert_allclose(ours.inverse_transform(scores), theirs.inverse_transform(scores), atol=1e-14)


@pytest.mark.parametrize("seed", range(20))
def test_mle_chooses_as_scikit_learn_does(seed):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((80, 12)) * (1 + 2 * rng.random(12) ** 4)
    assert lp.PCA("mle").fit(x).n_components_ == decomposition.PCA("mle").fit(x).n_components_


def test_mle_finds_an_exact_rank_and_survives_ties():
    assert [lp.PCA("mle").fit(rank_two(d)).n_components_ for d in (3, 6, 40)] == [2, 2, 2]
    axes = np.tile(np.r_[np.eye(6), -np.eye(6)], (20, 1))
    assert lp.PCA("mle").fit(axes).n_components_ == 1
    assert lp.PCA("mle").fit(axes * [5, 5, 1, 1, 1, 1]).n_components_ == 2


@pytest.mark.parametrize("standardize", [False, True])
def test_the_score_is_the_gaussian_likelihood_with_or_without_whitening(standardize):
    model = lp.PCA(2, whiten=True, standardize=standardize).fit(IRIS)
    density = multivariate_normal(model.mean_, model.get_covariance())
    assert_allclose(model.score_samples(IRIS), density.logpdf(IRIS))
    assert_allclose(model.get_precision() @ model.get_covariance(), np.eye(4), atol=1e-12)
    assert round(lp.PCA(whiten=True).fit(IRIS).score(IRIS), 2) == -2.53


@pytest.mark.parametrize("k", [2, 4, 5])
def test_whitening_beyond_the_rank_gives_bounded_scores(k):
    x = rank_two(5)
    model = lp.PCA(k, whiten=True).fit(x)
    scores = model.transform(x)
    assert_allclose(scores.var(axis=0, ddof=1), np.arange(k) < 2)
    assert_allclose(model.inverse_transform(scores), x, atol=1e-13)
    density = multivariate_normal(model.mean_, np.cov(x.T), allow_singular=True)
    assert_allclose(model.score_samples(x), density.logpdf(x))
    assert model.score(x + 1) == -np.inf


def test_two_components_of_noise_are_those_of_the_full_solution():
    x = np.random.default_rng(0).standard_normal((600, 100))
    assert_allclose(lp.PCA(2).fit(x).components_, lp.PCA().fit(x).components_[:2], atol=1e-12)


def test_it_works_in_a_pipeline_and_pickles():
    pipeline = make_pipeline(lp.PCA(), LogisticRegression(max_iter=500))
    search = GridSearchCV(pipeline, {"pca__n_components": [1, 3]}, cv=3).fit(IRIS, SPECIES)
    assert search.best_params_ == {"pca__n_components": 3}
    assert pickle.loads(pickle.dumps(search)).score(IRIS, SPECIES) > 0.95


def test_partial_fit_goes_on_from_a_whole_fit_and_refuses_a_truncated_one():
    model = lp.PCA(2, standardize=True).fit(IRIS[:60]).partial_fit(IRIS[60:])
    assert_allclose(model.explained_variance_, lp.pca(IRIS, 2, standardize=True).variances)
    with pytest.raises(lp.InputError, match="partial_fit for every chunk"):
        lp.PCA(2, solver="power").fit(IRIS).partial_fit(IRIS)


def test_a_fit_that_was_too_large_to_keep_says_so_to_partial_fit():
    table = np.random.default_rng(0).normal(size=(8, 150_000)).astype(np.float32)
    with pytest.raises(lp.InputError, match=r"too large.*partial_fit for every chunk"):
        lp.PCA().fit(table).partial_fit(table)


def test_partial_fit_solves_only_when_asked():
    calls = []
    model = lp.PCA(solver=lambda s: calls.append(s) or np.linalg.eigh(s))
    for row in IRIS:
        model.partial_fit([row])
    assert (calls, model.n_samples_seen_) == ([], 150)
    assert_allclose(model.components_, lp.pca(IRIS).axes.T)
    assert_allclose(model.mean_, IRIS.mean(axis=0))
    assert len(calls) == 1


@pytest.mark.parametrize("scale", [np.float32(1e-25), np.float32(1), np.float64(1e170)])
def test_partial_fit_goes_on_from_unrounded_results(scale):
    x = rank_two(3).astype(scale.dtype) * scale
    model = lp.PCA().fit(x).partial_fit(x[:0]).partial_fit(x)
    assert_allclose(model.explained_variance_ratio_, lp.pca(x).ratios, rtol=1e-6)


def test_one_row_is_not_yet_a_fit():
    assert not hasattr(lp.PCA(2).partial_fit(IRIS[:1]), "components_")


def test_names_reach_the_result_and_any_chunks():
    model, backwards = lp.PCA(2).fit(WINE), WINE[WINE.columns[::-1]]
    assert_allclose(model.result_.project(backwards), model.transform(WINE))
    assert_allclose(model.transform([backwards[:9], backwards[9:]]), model.transform(WINE))
    assert_allclose(lp.PCA(2).fit(WINE.astype("Sparse[float]")).components_, model.components_)


def test_the_model_holds_in_any_units():
    x = IRIS * [1e9, 1, 1e-3, 1e-9]
    assert_allclose(lp.PCA(3).fit(x).get_precision(), lp.PCA().fit(x).get_precision())
    tiny = IRIS * 1e-170
    assert_allclose(
        lp.PCA(1).fit(tiny).score(tiny), lp.PCA(1).fit(IRIS).score(IRIS) - 4 * np.log(1e-170)
    )
    x = np.c_[IRIS, 3 * IRIS[:, 0]]
    assert_allclose(lp.PCA(standardize=True).fit(x).score(x), lp.PCA().fit(x).score(x))


@pytest.mark.parametrize("change", [{"n_components": 3}, {"standardize": True}, {"ddof": 0}])
def test_new_parameters_leave_a_partial_fit_as_it_was(change):
    model = lp.PCA(2).partial_fit(IRIS).set_params(**change)
    assert_allclose(model.explained_variance_, lp.pca(IRIS, 2).variances)


def test_whiten_takes_effect_without_a_new_fit_as_in_scikit_learn():
    model = lp.PCA(2).fit(IRIS).set_params(whiten=True)
    assert_allclose(model.transform(IRIS).std(axis=0, ddof=1), 1)
    assert_allclose(model.result_.project(IRIS), model.transform(IRIS))
