"""A row with gaps is scored by the density of its known cells."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.stats import multivariate_normal
from sklearn.model_selection import GridSearchCV

import linalg_pca as lp

rng = np.random.default_rng(0)
TABLE = rng.normal(size=(90, 2)) @ rng.normal(size=(2, 6)) + rng.normal(3, 0.4, (90, 6))
IS_GAP = rng.random(TABLE.shape) < 0.15
IS_GAP[0, 1:] = True
IS_GAP[1] = True
GAPPY = np.where(IS_GAP, np.nan, TABLE)


def marginals(model, rows):
    covariance = model.get_covariance()
    found = np.zeros(len(rows))
    for i, row in enumerate(rows):
        known = ~np.isnan(row + model.mean_)
        if known.any():
            part = covariance[np.ix_(known, known)]
            gaussian = multivariate_normal(model.mean_[known], part, allow_singular=True)
            found[i] = gaussian.logpdf(row[known])
    return found


@pytest.mark.parametrize("k", [0, 2, None])
@pytest.mark.parametrize(
    "options",
    [
        {"missing": "drop", "standardize": True},
        {"missing": "mean", "center": False, "whiten": True},
        {"missing": "impute", "scale": "pareto"},
    ],
    ids=str,
)
def test_the_score_is_the_marginal_density_of_the_known_cells(options, k):
    model = lp.PCA(k, **options).fit(GAPPY if k == 2 else TABLE)
    expected = marginals(model, GAPPY[:12])
    assert_allclose(model.score_samples(GAPPY[:12]), expected, atol=1e-10)
    assert_allclose(model.score_samples(sparse.csr_array(GAPPY[:12])), expected, atol=1e-10)


def test_a_gap_that_holds_a_whole_component_is_marginalised_too():
    units = [1, 1, 1, 1, 1, 1000]
    model = lp.PCA(2, missing="drop").fit(TABLE * units)
    rows = GAPPY[IS_GAP[:, 5]] * units
    assert_allclose(model.score_samples(rows), marginals(model, rows), atol=1e-9)


@pytest.mark.parametrize("standardize", [False, True])
def test_a_degenerate_model_gives_the_density_within_the_span_of_the_known_cells(standardize):
    table = TABLE.copy()
    table[:, 2] = table[:, 0] - table[:, 1]
    table[:, 3] = 7
    model = lp.PCA(missing="drop", standardize=standardize).fit(table)
    rows = np.where(IS_GAP, np.nan, table)[:25]
    assert_allclose(model.score_samples(rows), marginals(model, rows), atol=1e-9)
    assert model.score([[1, 1, 1, 7, 1, np.nan]]) == -np.inf
    rows[9, 0] = np.inf
    with pytest.raises(lp.InputError, match="row 9, column 0"):
        model.score(rows)


def test_an_empty_column_is_no_part_of_the_gaussian():
    padded = np.c_[GAPPY, np.full(90, np.nan)]
    divisors = np.arange(1, 8)
    model = lp.PCA(2, missing="mean", scale=divisors).fit(padded)
    without = lp.PCA(2, missing="mean", scale=divisors[:6]).fit(GAPPY)
    assert_allclose(model.score(padded), without.score(GAPPY))
    assert_allclose(model.get_covariance(), np.pad(without.get_covariance(), (0, 1)), atol=1e-12)
    assert_allclose(model.get_precision(), np.pad(without.get_precision(), (0, 1)), atol=1e-12)


def test_a_grid_search_on_rows_with_gaps_finds_the_number_of_factors():
    search = GridSearchCV(lp.PCA(missing="drop"), {"n_components": [1, 2, 4]}, cv=3)
    assert search.fit(GAPPY).best_params_ == {"n_components": 2}


@pytest.mark.parametrize("units", [[1e12, 1, 1, 1e-12, 1, 1], [1e-200] * 6])
def test_a_degenerate_density_follows_any_change_of_units(units):
    def score(table):
        with_constant = np.c_[table, np.zeros(len(table))]
        return lp.PCA(standardize=True).fit(with_constant).score(with_constant)

    assert_allclose(score(TABLE * units), score(TABLE) - np.log(units).sum())
