"""Centring and scaling are one transform of the columns, on every route and for every table."""

from dataclasses import replace

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.decomposition import TruncatedSVD

import linalg_pca as lp
from linalg_pca import verify
from tests import exact
from tests.awkward import awkward_tables, correlated

KINDS = {
    "array": np.asarray,
    "sparse": sparse.csr_array,
    "waiting chunks": lambda x: np.array_split(x, 3),
    "reduced moments": lambda x: lp.Moments.of(np.tile(x, (30, 1)), np.full(30 * len(x), 1 / 30)),
    "dask": lambda x: da.from_array(x, chunks=(11, -1)),
}


def options_for(d):
    divisors = np.geomspace(0.1, 30, d)
    scalings = [{}, {"standardize": True}, {"scale": "pareto"}, {"scale": divisors}]
    return [{"center": center, **scaling} for center in (True, False) for scaling in scalings]


def prepared(x, center=True, standardize=False, scale=1.0):
    z = x - x.mean(axis=0) * center
    deviations = np.sqrt((z**2).sum(axis=0) / (len(x) - 1))
    if standardize:
        return z / deviations
    return z / (np.sqrt(deviations) if isinstance(scale, str) else scale)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("shape", "solver"), [((40, 6), "auto"), ((12, 30), "auto"), ((40, 6), "power")]
)
def test_each_option_gives_the_svd_of_the_prepared_table(kind, shape, solver):
    x = correlated(*shape) + 3
    for options in options_for(shape[1]):
        z = prepared(x, **options)
        u, s, _ = np.linalg.svd(z, full_matrices=False)
        fit = lp.pca(KINDS[kind](x), 3, solver=solver, **options)
        assert_allclose(fit.variances, s[:3] ** 2 / (len(x) - 1), rtol=1e-11)
        assert_allclose(fit.total_variance, (z**2).sum() / (len(x) - 1), rtol=1e-11)
        assert_allclose(abs(fit.project(x)), abs(u[:, :3] * s[:3]), atol=1e-8)


def test_an_uncentred_fit_by_products_is_a_truncated_svd():
    counts = sparse.random_array((900, 1200), density=0.01, format="csr", rng=0)
    fit = lp.pca(counts, 2, center=False)
    peer = TruncatedSVD(2, algorithm="arpack", random_state=0).fit(counts)
    assert fit.route == "products"
    assert_allclose(fit.standard_deviations * np.sqrt(899), peer.singular_values_, rtol=1e-11)
    assert_allclose(fit.project(counts), peer.transform(counts), atol=1e-8)
    assert not fit.mean.any()


@pytest.mark.parametrize("shape", [(30, 4), (4, 30)], ids=str)
def test_without_centring_a_large_mean_hides_no_small_component(shape):
    x = correlated(*shape) + 1e9
    # The rows and their negatives have mean zero, and the same singular vectors.
    mirrored = exact.variances(np.vstack([x, -x]))[:4]
    true = mirrored * (2 * len(x) - 1) / (2 * len(x) - 2)
    assert_allclose(lp.pca(x, center=False).variances, true, rtol=1e-11)


def test_without_centring_huge_integers_are_taken_about_zero():
    x = 2**60 + np.array([[0, 1], [5, 2], [9, 7]]) * 2**58
    assert_allclose(lp.pca(x, center=False).variances, lp.pca(x * 1.0, center=False).variances)


def test_without_centring_fill_values_are_refused_too():
    x = correlated(40, 4)
    x[7, :2] = 9.97e36
    with pytest.raises(lp.InputError, match="row 7"):
        lp.pca(x, center=False)


@awkward_tables
def test_awkward_tables_pass_the_judge_and_come_back_from_a_file(table, tmp_path):
    for options in options_for(table.shape[1])[2:]:
        fit = lp.pca(table, whiten=True, **options)
        assert verify.pca(table, fit).passed, options
        lp.save(fit, tmp_path / "model")
        loaded = lp.load(tmp_path / "model")
        assert_array_equal(loaded.project(table), fit.project(table))
        assert loaded.summary() == fit.summary()


def test_the_judge_sees_a_fit_that_is_scaled_otherwise_than_it_says():
    x = correlated()
    fit = lp.pca(x, scale=[1, 2, 3, 4, 5])
    assert not verify.pca(x, replace(fit, _scale_rule="pareto")).passed
    assert not verify.pca(x, replace(fit, centered=False)).passed


def test_reconstruction_undoes_the_scaling():
    x = correlated() + 5
    for options in options_for(5):
        fit = lp.pca(x, whiten=True, **options)
        assert_allclose(fit.reconstruct(fit.project(x)), x, rtol=1e-11)


@pytest.mark.parametrize("size", [1e-250, 1e250])
def test_divisors_of_any_size_keep_the_ratios(size):
    x = correlated()
    fit = lp.pca(x, scale=np.full(5, size))
    assert_allclose(fit.ratios, lp.pca(x).ratios, rtol=1e-11)
    assert_allclose(fit.project(x) * size, lp.pca(x).project(x), atol=1e-11)


def test_named_divisors_are_matched_to_the_columns():
    frame = pd.DataFrame(correlated(20, 3), columns=list("abc"))
    for scale in {"c": 3, "a": 1, "b": 2}, pd.Series([2, 3, 1], list("bca")), pd.Series([1, 2, 3]):
        assert_array_equal(lp.pca(frame, scale=scale).scale, [1, 2, 3])


@pytest.mark.parametrize("divisor", [0, np.nan, 1e-17])
def test_a_constant_column_needs_no_sound_divisor(divisor):
    x = correlated(4, 2)
    with_constant = np.column_stack([x, [0.3, 0.1 + 0.2, 0.3, 0.1 + 0.2]])
    fit = lp.pca(with_constant, 2, scale=[1, 1, divisor])
    assert_allclose(fit.project(with_constant), lp.pca(x).project(x), atol=1e-14)


def test_a_change_in_a_constant_column_is_measured_in_its_divisor():
    x = np.column_stack([correlated(30, 2), np.full(30, 7.0)])
    fit = lp.pca(x, 2, scale=[1, 1, 10])
    assert_allclose(lp.diagnose(fit, x[:1] + np.array([0, 0, 20])).q, 4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scale": "pareto", "standardize": True}, "Choose one"),
        ({"scale": "unit"}, "'pareto'"),
        ({"scale": True}, "standardize"),
        ({"scale": [1, 2]}, "2 divisors. Pass 3"),
        ({"scale": [[1, 2, 3]]}, "shape"),
        ({"scale": [1, -2, 3]}, "column 1 is -2"),
        ({"scale": [1, np.inf, 3]}, "column 1 is inf"),
        ({"scale": [1, 0, 3]}, "column 'b' is 0.0, but that column varies"),
        ({"scale": {"a": 1, "b": 2}}, "no divisor for column 'c'"),
        ({"scale": {"x": 1, "y": 2, "z": 3}}, "none of the table's columns"),
        ({"center": "no"}, "True or False"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(lp.InputError, match=message):
        lp.pca(pd.DataFrame(correlated(20, 3), columns=list("abc")), **options)
