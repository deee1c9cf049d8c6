"""Nothing divides by a variance that is only the rounding of the stored values."""

import json

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import linalg_pca as lp
from linalg_pca import verify
from linalg_pca.cli import main
from tests.awkward import correlated

FORMS = {
    "array": np.asarray,
    "sparse": sparse.csr_array,
    "pandas": pd.DataFrame,
    "chunks": lambda x: np.array_split(x, 2),
    "dask": lambda x: da.from_array(x, (len(x) // 2, -1)),
}
every_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


def rank_two(n=200, d=6):
    rng = np.random.default_rng(0)
    return rng.normal(size=(n, 2)) @ rng.normal(size=(2, d))


def jittered(value, n, dtype):
    """Return one value, as sums in different orders would round it."""
    column = np.full(n, value, dtype)
    return np.where(np.arange(n) % 3, column, np.nextafter(column, dtype(np.inf)))


@every_form
@pytest.mark.parametrize("repeats", [1, 500])
def test_a_column_that_is_constant_but_for_rounding_is_not_standardised(form, repeats):
    table = np.tile([[1, 2, 0.3], [2, 4, 0.1 + 0.2], [3, 6, 0.3], [4, 8, 0.1 + 0.2]], (repeats, 1))
    fit = lp.pca(form(table), standardize=True)
    assert_allclose(fit.ratios, [1, 0, 0])
    assert_allclose(fit.project(table)[:, 1:], 0, atol=1e-14)
    assert verify.pca(table, fit)


@pytest.mark.parametrize("library", [pd, pl])
def test_each_column_of_a_frame_is_judged_in_its_own_type(library):
    single = jittered(0.3, 60, np.float32)
    frame = library.DataFrame(
        {"a": correlated()[:, 0], "single": single, "double": single.astype(float)}
    )
    assert (lp.pca(frame, standardize=True).column_deviations > 0).tolist() == [True, False, True]


def test_a_small_variance_that_is_more_than_rounding_is_standardised():
    steps = np.arange(60) % 2
    assert lp.pca(np.c_[2**51 + steps], standardize=True).rank == 1
    assert lp.pca(np.c_[1e9 + 1e-5 * steps], standardize=True).rank == 1
    assert lp.pca(np.c_[1e3 + 1e-2 * steps].astype(np.float32), standardize=True).rank == 1


@every_form
@pytest.mark.parametrize(
    "table", [rank_two().astype(np.float32), rank_two() + 1e9, rank_two(2000).astype(np.float32)]
)
def test_rounding_is_reported_as_stored_but_not_whitened(form, table):
    model = lp.PCA(whiten=True).fit(form(table))
    assert model.explained_variance_[2] > 0
    assert_allclose(model.transform(table).std(axis=0, ddof=1), [1, 1, 0, 0, 0, 0], rtol=1e-5)


def test_half_precision_is_judged_by_its_own_spacing():
    table = rank_two().astype(np.float16)
    deviations = lp.pca(table, whiten=True).project(table).std(axis=0, ddof=1)
    assert_allclose(deviations, [1, 1, 0, 0, 0, 0], rtol=1e-5)


@pytest.mark.parametrize(("dtype", "size"), [(np.float32, 1e-5), (np.float64, 1e-13)])
def test_a_faint_component_that_is_real_is_whitened(dtype, size):
    table = (rank_two() + size * np.random.default_rng(1).normal(size=(200, 6))).astype(dtype)
    assert_allclose(lp.pca(table, whiten=True).project(table).std(axis=0, ddof=1), 1, rtol=1e-2)


def test_rounding_that_is_larger_than_the_real_components_is_still_rounding():
    real = correlated(d=3).astype(np.float32)
    table = np.c_[jittered(1e10, 60, np.float32), real]
    deviations = lp.pca(table, whiten=True).project(table).std(axis=0, ddof=1)
    assert_allclose(deviations, [0, 1, 1, 1], rtol=1e-5)
    assert lp.ica(table, 2).mixing.shape == (4, 2)
    found = lp.diagnose(lp.pca(table), table)
    assert_allclose(found.t2.sum(), 3 * 59, rtol=1e-5)
    assert not found.q.any()


def test_the_rounding_of_a_large_constant_does_not_enter_q():
    real = correlated().astype(np.float32)
    table = np.c_[real, jittered(1e10, 60, np.float32)]
    found, expected = (lp.diagnose(lp.pca(x, 2, standardize=True), x) for x in (table, real))
    assert_allclose(found.q, expected.q, rtol=1e-4)
    assert_allclose(found.q_limit, expected.q_limit, rtol=1e-4)


@pytest.mark.parametrize("channels", [8, 32])
def test_ica_finds_no_source_in_the_rounding_of_an_average_reference(channels):
    rng = np.random.default_rng(0)
    sources = rng.laplace(size=(8000, channels - 1))
    table = (sources @ rng.random((channels - 1, channels))).astype(np.float32)
    table -= table.mean(axis=1, keepdims=True)
    found = lp.ica(table).project(table)
    assert found.shape == sources.shape
    correlations = np.corrcoef(found.T, sources.T)[: channels - 1, channels - 1 :]
    assert np.abs(correlations).max(axis=0).min() > 0.99


@pytest.mark.parametrize("k", [2, 3, None])
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("stored", [np.float32, lambda x: x + 1e9], ids=["float32", "offset"])
def test_rounding_changes_no_statistic(stored, standardize, k):
    exact, table = rank_two(), stored(rank_two())
    model = lp.PCA(k, standardize=standardize).fit(table)
    expected = lp.PCA(2, standardize=standardize).fit(exact)
    assert_allclose(model.score_samples(table), expected.score_samples(exact), rtol=1e-4)
    assert_allclose(model.get_precision(), expected.get_precision(), atol=1e-5)
    assert model.score(table + np.arange(6)) == -np.inf

    found, right = lp.diagnose(model.result_, table), lp.diagnose(expected.result_, exact)
    assert_allclose(found.t2, right.t2, atol=1e-4)
    assert (found.t2_limit, found.q.max()) == (right.t2_limit, 0)
    rotated = lp.varimax(model.result_).project(table)
    assert_allclose(rotated[:, :2], lp.varimax(expected.result_).project(exact), atol=1e-4)
    assert not rotated[:, 2:].any()


def test_mle_does_not_count_rounding():
    assert (
        lp.pca((rank_two() * [1, 1, 1e3, 1, 1e-3, 1]).astype(np.float32), "mle").n_components == 2
    )


def test_a_column_of_rounding_correlates_with_nothing():
    table = np.c_[correlated(), jittered(0.3, 60, np.float64)]
    assert not lp.pca(table).correlations[5].any()


@pytest.mark.parametrize("suffix", [".parquet", ".npy"])
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_a_file_is_judged_in_the_type_that_it_stores(suffix, dtype, tmp_path, capsys):
    table = np.c_[correlated(d=2).astype(dtype), jittered(0.3, 60, dtype)]
    path = tmp_path / f"table{suffix}"
    if suffix == ".npy":
        np.save(path, table)
    else:
        pd.DataFrame(table, columns=list("abc")).to_parquet(path)
    assert lp.pca(lp.read_table(path).frame, standardize=True).rank == 2
    assert main(["fit", str(path), "--standardize", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["rank"] == 2


def test_a_column_of_rounding_has_no_say_in_imputation():
    gappy = correlated()
    gappy[::7, 0] = np.nan
    filled = lp.impute(np.c_[gappy, jittered(0.3, 60, np.float64)], 2, standardize=True)
    assert_allclose(filled[:, :5], lp.impute(gappy, 2, standardize=True))


@pytest.mark.parametrize(
    ("dtype", "mean", "unit"), [(np.float32, 2500, 1e-3), (np.float16, 300, 1)]
)
def test_variation_of_a_few_steps_in_a_narrow_type_is_signal(dtype, mean, unit):
    rng = np.random.default_rng(0)
    table = (mean + unit * rng.normal(size=(500, 50))).astype(dtype)
    assert lp.pca(table, standardize=True).rank == 50
    faulty = (mean + 2 * unit * rng.normal(size=(100, 50))).astype(dtype)
    assert lp.diagnose(lp.pca(table, 3), faulty, new_rows=True).outliers.all()


@pytest.mark.parametrize(("dtype", "offset"), [(np.float32, 30), (np.float64, 100)])
def test_the_rounding_of_an_offset_that_was_subtracted_is_not_whitened(dtype, offset):
    table = (rank_two() + offset).astype(dtype)
    table -= table.mean(axis=0)
    deviations = lp.pca(table, whiten=True).project(table).std(axis=0, ddof=1)
    assert_allclose(deviations, [1, 1, 0, 0, 0, 0], rtol=1e-5)


def test_rows_in_a_narrower_type_than_the_fitted_one_stay_in_its_span():
    table = np.c_[rank_two() + 5, np.full(200, 0.1)]
    model = lp.PCA(2).fit(table)
    assert not lp.diagnose(model.result_, table.astype(np.float32)).q.any()
    assert_allclose(model.score(table.astype(np.float32)), model.score(table), rtol=1e-6)


@pytest.mark.parametrize("total", [1 + 1e-7, 1.002])
def test_shares_that_add_up_to_nearly_1_do_not_leave_a_tiny_divisor(total):
    with pytest.raises(lp.InputError, match="ddof=0"):
        lp.pca(correlated(), weights=np.full(60, total / 60))
