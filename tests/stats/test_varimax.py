from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_wine
from sklearn.decomposition._factor_analysis import _ortho_rotation

import linalg_pca as lp
from linalg_pca.core.signs import signs
from linalg_pca.stats.varimax import _best_angles, _disjoint_pairs
from tests.awkward import awkward_tables, correlated

WINE = load_wine(as_frame=True).data


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize("k", [2, 3, 4])
def test_loadings_agree_with_scikit_learns_varimax(k, normalize):
    fit = lp.pca(WINE, k, standardize=True)
    lengths = np.sqrt(fit.cos2.sum(axis=1, keepdims=True)) if normalize else 1
    expected = _ortho_rotation(fit.correlations / lengths, tol=-1, max_iter=300).T * lengths
    expected = expected[:, np.argsort(-(expected**2).sum(axis=0))]
    found = lp.varimax(fit, normalize=normalize).loadings
    assert_allclose(found, expected * signs(expected), atol=1e-7)


def test_two_correlated_columns_are_turned_off_the_worst_rotation():
    # Their principal axes are a minimum of the criterion, where a gradient method stays.
    fit = lp.pca(correlated(d=2), standardize=True)
    assert_allclose(abs(lp.varimax(fit).rotation), np.sqrt(0.5))


def test_rotated_scores_are_white_and_correlate_as_the_loadings_say():
    rotated = lp.varimax(lp.pca(WINE, 3, standardize=True))
    scores = rotated.project(WINE)
    assert list(scores.columns) == ["RC1", "RC2", "RC3"]
    assert_allclose(scores.cov(), np.eye(3), atol=1e-12)
    assert_allclose(np.corrcoef(WINE.T, scores.T)[:13, 13:], rotated.loadings, atol=1e-12)
    assert_allclose(rotated.ratios, (rotated.loadings**2).mean(axis=0))
    assert isinstance(rotated.to_frame(), pd.DataFrame)
    assert "proline" in repr(rotated)


@awkward_tables
def test_the_rotation_is_orthogonal_and_keeps_the_explained_variance(table):
    fit = lp.pca(table)
    rotated = lp.varimax(fit)
    assert_allclose(rotated.rotation.T @ rotated.rotation, np.eye(fit.n_components), atol=1e-6)
    assert_allclose(rotated.ratios.sum(), fit.ratios.sum(), rtol=1e-6)
    assert np.isfinite(rotated.loadings).all()
    assert np.isfinite(rotated.project(table)).all()
    assert "nan" not in repr(rotated)


def test_the_closed_form_angle_beats_every_other():
    x, y = np.random.default_rng(0).standard_normal((2, 1, 9))
    z = x + 1j * y

    def criterion(angle):
        rotated = z * np.exp(-1j * angle)
        return np.var(rotated.real**2) + np.var(rotated.imag**2)

    assert criterion(_best_angles(z)) >= max(map(criterion, np.linspace(0, np.pi, 500)))


@pytest.mark.parametrize("k", [2, 5, 6])
def test_a_sweep_meets_each_pair_once_in_rounds_that_share_no_column(k):
    rounds = list(_disjoint_pairs(k))
    assert all(len({*p, *q}) == 2 * len(p) for p, q in rounds)
    pairs = [pair for p, q in rounds for pair in zip(p, q, strict=True)]
    assert sorted(pairs) == list(combinations(range(k), 2))


def test_a_rotation_that_does_not_converge_is_an_error(monkeypatch):
    monkeypatch.setattr("linalg_pca.stats.varimax.MAX_SWEEPS", 1)
    with pytest.raises(lp.ConvergenceError, match="fewer components"):
        lp.varimax(lp.pca(WINE, 4))


def test_the_decathlon_is_sorted_as_psych_sorts_it(corpus):
    table = pd.read_csv(corpus / "tables" / "decathlon.csv", sep=";", index_col=0).iloc[:, :10]
    rotated = lp.varimax(lp.pca(table, 3, standardize=True))
    # From fa.sort(principal(table, 3)).
    runs = ["400m", "Longueur", "100m", "110m H"]
    expected = [*runs, "Poids", "Disque", "Hauteur", "Javelot", "1500m", "Perche"]
    assert list(rotated.to_frame(sort=True).index) == expected
    assert [line[:8].strip() for line in repr(rotated).splitlines()[2:-1]] == expected


def test_a_long_table_lists_the_strongest_variables_of_every_component():
    rng = np.random.default_rng(0)
    factor_of = rng.permutation([0] * 90 + [1] * 5)
    table = rng.normal(size=(200, 2))[:, factor_of] + 0.3 * rng.normal(size=(200, 95))
    lines = repr(lp.varimax(lp.pca(table, 2))).splitlines()[2:-1]
    assert [factor_of[int(line.split()[0][1:])] for line in lines] == [0] * 55 + [1] * 5


def test_rotated_scores_take_a_rule_for_gaps():
    table = np.random.default_rng(0).normal(size=(30, 5))
    fit = lp.pca(table, 2, whiten=True)
    rotated = lp.varimax(fit)
    table[0, 0] = np.nan
    expected = fit.project(table, missing="estimate") @ rotated.rotation
    assert np.allclose(rotated.project(table, missing="estimate"), expected)


def test_a_notebook_gets_the_printed_table_as_html():
    rotated = lp.varimax(lp.pca(WINE, 2))
    assert all(word in rotated._repr_html_() for word in repr(rotated).split())
