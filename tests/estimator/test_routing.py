"""The estimator among scikit-learn's own tools."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA
from sklearn.ensemble import BaggingRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import linalg_pca as lp
from tests.awkward import correlated

X = correlated()
WEIGHTS = 1.0 + np.arange(60) % 3


@pytest.mark.parametrize("is_bagged", [False, True])
def test_routed_weights_pass_by_as_they_do_scikit_learns_class(is_bagged):
    def predictions(step):
        model = make_pipeline(step, Ridge().set_fit_request(sample_weight=True))
        if is_bagged:
            model = BaggingRegressor(model, 3, random_state=0)
        return model.fit(X, X[:, 0], sample_weight=WEIGHTS).predict(X)

    with sklearn.config_context(enable_metadata_routing=True):
        assert_allclose(predictions(lp.PCA(2)), predictions(PCA(2)))


def test_routed_weights_are_used_if_they_are_requested():
    with sklearn.config_context(enable_metadata_routing=True):
        step = lp.PCA(2).set_fit_request(sample_weight=True)
        ridge = Ridge().set_fit_request(sample_weight=False)
        make_pipeline(step, ridge).fit(X, X[:, 0], sample_weight=WEIGHTS)
    assert_allclose(step.explained_variance_, lp.pca(X, 2, weights=WEIGHTS).variances)


def test_the_scores_of_a_dask_frame_have_the_names_of_the_output_features():
    frame = dd.from_pandas(pd.DataFrame(X, columns=list("abcde")), 2)
    model = lp.PCA(2).fit(frame)
    scores = model.transform(frame)
    assert list(scores) == list(scores.compute()) == list(model.get_feature_names_out())
