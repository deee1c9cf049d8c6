"""n_components="cv" through every interface."""

import json

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import linalg_pca as lp
from linalg_pca.cli import main
from tests.fit.test_incomplete_rows import factors
from tests.fit.test_mean_filling import with_gaps

X = factors(120, 10, 2, 0.2)


@pytest.fixture(scope="module")
def whole():
    return lp.pca(with_gaps(X), "cv", missing="mean", scale="pareto")


def test_the_fit_has_the_chosen_count_and_a_saved_model_keeps_the_curve(whole, tmp_path):
    assert whole.n_components == whole.cross_validation.n_components == 2
    assert "chose 2 components" in whole.summary()
    lp.save(whole, tmp_path / "model")
    np.testing.assert_equal(lp.load(tmp_path / "model").cross_validation, whole.cross_validation)


@pytest.mark.parametrize(
    "kind", [sparse.csr_array, lambda x: iter(np.split(x, 3)), lambda x: da.from_array(x, 50)]
)
def test_every_kind_of_table_gets_the_same_curve(kind, whole):
    fit = lp.pca(kind(with_gaps(X)), "cv", missing="mean", scale="pareto")
    assert_allclose(fit.cross_validation.errors, whole.cross_validation.errors)


def test_a_long_stream_is_sampled_evenly():
    table = np.column_stack([np.arange(3e5), np.ones(300_000)])
    rows, _ = lp.Moments.of(np.split(table, 30), sample=True)._sample.rows()
    counts, _ = np.histogram(rows.values[:, 0], 3, (0, 3e5))
    assert rows.n_rows == 20_000
    assert counts.max() < 2 * counts.min()


def test_the_estimator_and_the_command_choose_too(tmp_path, capsys):
    assert lp.PCA("cv").partial_fit(X[:60]).partial_fit(X[60:]).n_components_ == 2
    np.save(tmp_path / "x.npy", X)
    assert main(["fit", str(tmp_path / "x.npy"), "-k", "cv", "--json"]) == 0
    curve = json.loads(capsys.readouterr().out)["cross_validation"]
    assert curve["n_components"] == 2
    assert curve["errors"][2] < curve["errors"][1] / 2


def test_noise_keeps_one_component_and_says_that_none_helped():
    fit = lp.pca(np.random.default_rng(0).normal(size=(100, 5)), "cv")
    assert (fit.n_components, fit.cross_validation.n_components) == (1, 0)
    assert "no component helped" in fit.summary()


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (with_gaps(X), {}, "missing value"),
        (X[:1], {}, "too few rows"),
        (X, {"scale": np.arange(10)}, "column 0 is 0.0, but that column varies"),
        (lp.Moments.of(X), {}, "sample=True"),
    ],
)
def test_what_the_fit_would_refuse_is_refused_first(table, options, message):
    with pytest.raises(lp.InputError, match=message):
        lp.pca(table, "cv", **options)
