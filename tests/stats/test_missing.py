import io
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from rich.console import Console
from rich.progress import Progress
from scipy import sparse
from sklearn.datasets import load_wine

import linalg_pca as lp
from tests.awkward import TABLES, awkward_tables, correlated


def with_gaps(table, share=0.1):
    gaps = np.random.default_rng(0).random(table.shape) < share
    gaps[0] = False
    return np.where(gaps, np.nan, table)


def factors(n, d, k=3, noise=0.1, strengths=1):
    rng = np.random.default_rng(1)
    loadings = rng.normal(size=(d, k)) * strengths
    return rng.normal(size=(n, k)) @ loadings.T + noise * rng.normal(size=(n, d)), loadings


def best_possible(table, loadings, noise=0.1):
    """Each cell's expectation, given the known cells of its row and the true model."""
    grams = np.einsum("ij,ja,jb->iab", ~np.isnan(table), loadings, loadings)
    targets = np.nan_to_num(table) @ loadings
    scores = np.linalg.solve(grams + noise**2 * np.eye(loadings.shape[1]), targets[..., None])
    return scores[..., 0] @ loadings.T


def error(found, truth, table):
    return np.sqrt(np.mean((found - truth)[np.isnan(table)] ** 2))


def maximum_likelihood(table, k):
    """Tipping and Bishop's EM for probabilistic PCA, over the known cells."""
    known, x = ~np.isnan(table), np.nan_to_num(table)
    loadings = np.random.default_rng(0).normal(size=(x.shape[1], k))
    mean, noise = np.nanmean(table, axis=0), 1.0
    for _ in range(200):
        grams = np.einsum("ij,ja,jb->iab", known, loadings, loadings, optimize=True)
        inverses = np.linalg.inv(grams + noise * np.eye(k))
        z = np.c_[np.einsum("iab,ib->ia", inverses, known * (x - mean) @ loadings), np.ones(len(x))]
        moments = z[:, :, None] * z[:, None]
        moments[:, :k, :k] += noise * inverses
        solved = np.linalg.solve(np.tensordot(known.T, moments, 1), (x.T @ z)[..., None])[..., 0]
        loadings, mean = solved[:, :k], solved[:, k]
        noise = (x * (x - z @ solved.T)).sum() / known.sum()
    return np.where(known, table, z @ solved.T)


ROW, COLUMN = np.indices((500, 30))
CHANCE = np.random.default_rng(0).random((500, 30))
GAPS = {
    "10%": CHANCE < 0.1,
    "50%": CHANCE < 0.5,
    "80%": CHANCE < 0.8,
    "90%": CHANCE < 0.9,
    "uneven columns": np.linspace(0, 0.95, 30) > CHANCE,
    "dropping out": 2 + 28 * CHANCE[:, :1] < COLUMN,
    "a band": abs(ROW / 500 - COLUMN / 30) > 0.2,
    "two overlapping blocks": np.where(ROW < 250, COLUMN >= 18, COLUMN < 12),
}


@pytest.mark.parametrize("n_components", [3, 8, None])
@pytest.mark.parametrize("gaps", GAPS.values(), ids=GAPS)
def test_predictions_are_nearly_as_good_as_the_true_models(gaps, n_components):
    truth, loadings = factors(500, 30)
    table = np.where(gaps, np.nan, truth)
    least = error(best_possible(table, loadings), truth, table)
    assert error(lp.impute(table, n_components), truth, table) < 1.15 * least


@pytest.mark.parametrize("n_components", [3, None])
def test_a_wide_table_is_predicted_nearly_to_its_noise(n_components):
    truth, _ = factors(30, 500)
    table = with_gaps(truth, 0.5)
    assert error(lp.impute(table, n_components), truth, table) < 0.13


def test_columns_with_few_known_cells_are_not_overfitted():
    truth, _ = factors(30, 200)
    table = with_gaps(truth, 0.8)
    by_likelihood = error(maximum_likelihood(table, 3), truth, table)
    assert error(lp.impute(table, 3), truth, table) < min(by_likelihood, truth.std() / 2)


def test_with_many_rows_the_predictions_are_those_of_maximum_likelihood():
    table = with_gaps(factors(2000, 10, noise=0.5)[0], 0.3)
    assert error(lp.impute(table, 3), maximum_likelihood(table, 3), table) < 0.01


def test_weak_components_are_not_lost_beside_strong_ones():
    truth, loadings = factors(500, 30, noise=0.01, strengths=[100, 10, 1])
    table = with_gaps(truth, 0.6)
    least = error(best_possible(table, loadings, 0.01), truth, table)
    assert error(lp.impute(table, 3), truth, table) < 1.15 * least


@pytest.mark.parametrize("n_components", [None, 4])
def test_pure_noise_is_predicted_as_well_as_by_its_means(n_components):
    truth = np.random.default_rng(1).normal(size=(300, 12))
    table = with_gaps(truth, 0.4)
    by_means = error(np.nanmean(table, axis=0), truth, table)
    assert error(lp.impute(table, n_components), truth, table) < 1.02 * by_means


def test_columns_that_no_row_links_do_not_predict_each_other():
    table = np.where((ROW < 250) == (COLUMN < 15), np.nan, factors(500, 30)[0])
    expected = np.where(np.isnan(table), np.nanmean(table, axis=0), table)
    assert_allclose(lp.impute(table, 3), expected, atol=1e-5)


def test_no_more_components_are_used_than_were_asked_for():
    table = with_gaps(factors(200, 12)[0], 0.3)
    table[:50, 6:] = np.nan
    assert np.linalg.matrix_rank(np.diff(lp.impute(table, 2)[:50, 6:], axis=0), tol=1e-9) == 2


def test_a_completed_table_overstates_its_leading_ratios():
    truth, _ = factors(500, 30, noise=1)
    completed = lp.pca(with_gaps(truth, 0.5), 3, missing="impute")
    assert completed.ratios.sum() > lp.pca(truth, 3).ratios.sum() + 0.05


def test_the_chosen_count_is_repeatable():
    table = with_gaps(correlated())
    assert_array_equal(lp.impute(table), lp.impute(table))
    assert_array_equal(lp.impute(table, "cv"), lp.impute(table, "cv"))


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("n_components", [2, None, 0.9, 8])
def test_a_table_of_low_rank_is_recovered(n_components, standardize):
    table = correlated(d=2) @ np.random.default_rng(1).normal(size=(2, 8)) + 5
    found = lp.impute(with_gaps(table), n_components, standardize=standardize)
    assert_allclose(found, table, atol=1e-4)


@pytest.mark.parametrize("n_components", [None, 1, 2, 12])
def test_predictions_beat_the_column_means_whatever_the_units(n_components):
    wine = load_wine().data
    table = with_gaps(wine, 0.25)
    means = np.where(np.isnan(table), np.nanmean(table, axis=0), table)
    errors = [
        np.std((x - wine) / wine.std(axis=0)) for x in (lp.impute(table, n_components), means)
    ]
    assert errors[0] < 0.9 * errors[1]


@awkward_tables
def test_known_cells_are_unchanged_and_the_rest_are_finite(table):
    table = with_gaps(table)
    table[-1, 0] = np.nan  # Chance alone can leave a small table without a gap.
    before, found = table.copy(), lp.impute(table)
    assert_array_equal(table, before)
    assert_array_equal(found[~np.isnan(table)], table[~np.isnan(table)])
    assert np.isfinite(found).all()
    assert found.dtype == table.dtype


@pytest.mark.parametrize("factor", [1e-200, 1e200])
def test_predictions_scale_with_the_table(factor):
    table = with_gaps(correlated())
    assert_allclose(lp.impute(table * factor, 2) / factor, lp.impute(table, 2), atol=1e-6)


def test_a_constant_column_stays_constant_and_an_empty_row_gets_the_mean():
    table = with_gaps(TABLES["constant column"])
    table[3] = np.nan
    found = lp.impute(table, 2)
    assert (found[:, 5] == 0.1).all()
    assert_allclose(found[3], found.mean(axis=0), atol=1e-6)


def test_weights_act_as_repeated_rows():
    table, weights = with_gaps(correlated()), np.arange(60) % 3 + 1
    found = lp.impute(table, 2, standardize=True, weights=weights).repeat(weights, axis=0)
    assert_allclose(found, lp.impute(table.repeat(weights, axis=0), 2, standardize=True), atol=1e-5)


@pytest.mark.parametrize("n_components", [3, None])
@pytest.mark.parametrize("weight", [1, 0.01])
@pytest.mark.slow
def test_rows_of_weight_zero_are_filled_and_change_nothing(weight, n_components):
    truth, _ = factors(200, 12)
    table = with_gaps(truth, 0.3)
    table[150:] *= 1e6
    found = lp.impute(table, n_components, weights=weight * (np.arange(200) < 100))
    assert_allclose(found[:100], lp.impute(table[:100], n_components), atol=1e-9)
    assert error(found[100:150], truth[100:150], table[100:150]) < 0.2
    assert np.isfinite(found).all()


def test_weights_that_are_shares_have_no_scale():
    truth, _ = factors(200, 12)
    table = with_gaps(truth, 0.3)
    weights = np.random.default_rng(2).exponential(size=200)
    found = lp.impute(table, 3, weights=weights / weights.sum())
    assert_allclose(found, lp.impute(table, 3, weights=1000 * weights), atol=1e-9)
    assert error(found, truth, table) < 1.1 * error(lp.impute(table, 3), truth, table)


def test_shares_that_amount_to_one_row_give_cells_within_the_tables_range():
    table = with_gaps(correlated(5, 12), 0.4)
    found = lp.impute(table, weights=[0.9, 1e-3, 1e-5, 1e-7, 1e-9])
    assert np.abs(found).max() <= np.nanmax(np.abs(table))


def test_weights_that_leave_nothing_to_impute_from_are_named():
    table = [[1, np.nan], [2, np.nan], [3, 4]]
    with pytest.raises(lp.InputError, match="Column 1 has no values in rows of positive weight"):
        lp.impute(table, weights=[1, 1, 0])
    with pytest.raises(lp.InputError, match="weight"):
        lp.impute(table, weights=[0, 0, 0])


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_one_column_in_extreme_units_is_predicted_like_the_others(unit):
    truth, _ = factors(200, 12)
    table = with_gaps(truth, 0.2)
    units = np.r_[unit, np.ones(11)]
    assert error(lp.impute(table * units, 3) / units, truth, table) < 0.2


def test_nulls_and_masks_are_missing_and_frames_keep_their_kind():
    table = with_gaps(correlated())
    expected, frame = lp.impute(table, 2), pd.DataFrame(table, index=np.arange(60) * 2)
    pd.testing.assert_frame_equal(lp.impute(frame, 2), pd.DataFrame(expected, index=frame.index))
    assert_allclose(lp.impute(pl.DataFrame(table).fill_nan(None), 2).to_numpy(), expected)
    assert_allclose(lp.impute(np.ma.array(np.nan_to_num(table), mask=np.isnan(table)), 2), expected)


def test_pca_fits_the_imputed_table():
    table = with_gaps(correlated())
    expected = lp.pca(lp.impute(table, 2), 2).variances
    assert_allclose(lp.pca(table, 2, missing="impute").variances, expected)


@pytest.mark.parametrize(
    ("table", "n_components", "cause"),
    [
        ([[1, np.nan], [2, np.inf], [3, 1]], 1, r"infinity at \[1, 1\]"),
        (sparse.eye_array(3), 1, "sparse"),
        (with_gaps(correlated()), 6, "n_components"),
    ],
)
def test_what_cannot_be_imputed_is_named(table, n_components, cause):
    with pytest.raises(lp.InputError, match=cause):
        lp.impute(table, n_components)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"scale": "range"}, "scale is 'range'"),
        ({"scale": [1, 2]}, "Pass 5"),
        ({"scale": [1, 2, 0, 1, 1]}, "column 2 is 0"),
        ({"scale": [1, np.nan, 1, 1, 1]}, "column 1 is nan"),
        ({"scale": "pareto", "standardize": True}, "Choose one"),
    ],
)
def test_a_bad_scale_is_named(options, cause):
    with pytest.raises(lp.InputError, match=cause):
        lp.impute(with_gaps(correlated()), **options)


@pytest.mark.parametrize("is_pareto", [False, True])
def test_a_scale_acts_as_dividing_the_columns(is_pareto):
    table = with_gaps(factors(100, 8, noise=1)[0])
    divisors = np.nanstd(table, axis=0) ** 0.5 if is_pareto else np.linspace(1, 2, 8)
    found = lp.impute(table, 2, scale="pareto" if is_pareto else divisors)
    assert_allclose(found, lp.impute(table / divisors, 2) * divisors, atol=1e-6)
    assert not np.allclose(found, lp.impute(table, 2), atol=0.01)


def test_an_empty_column_stays_empty_and_is_named_as_text():
    table = with_gaps(correlated())
    frame = pd.DataFrame(table).assign(**{"a\x1b[2J": np.nan})
    with pytest.warns(UserWarning, match=r"1 column, left as NaN: 'a\\x1b\[2J'"):
        found = lp.impute(frame, 2).to_numpy()
    assert_array_equal(found[:, :5], lp.impute(table, 2))
    assert np.isnan(found[:, 5]).all()
    with pytest.warns(UserWarning, match="2 columns, left as NaN: 0, 1"):
        assert np.isnan(lp.impute(np.full((3, 2), np.nan))).all()


@pytest.mark.parametrize("dtype", ["int8", "float32", "float64"])
@pytest.mark.parametrize("share", [0, 0.1])
def test_a_masked_array_is_left_as_it_was(dtype, share):
    cells = (10 * factors(30, 5)[0]).astype(dtype)
    masked = np.ma.array(cells.copy(), mask=np.isnan(with_gaps(cells, share)))
    assert not np.shares_memory(lp.impute(masked, 2), masked)
    assert_array_equal(masked.data, cells)


def test_a_table_of_several_slabs_is_filled_as_its_distinct_rows_are_with_weights():
    table = with_gaps(np.c_[np.ones(200), factors(200, 12)[0]], 0.3)
    weights = 350 * (1 + np.arange(200) % 3) // 2
    repeated = table.repeat(weights, axis=0)  # With k = 3, a slab has 2¹⁶ rows.
    expected = lp.impute(table, 3, weights=weights).repeat(weights, axis=0)
    assert_allclose(lp.impute(repeated, 3), expected, atol=1e-4)


def test_a_row_of_weight_zero_has_no_effect_however_large():
    table = with_gaps(factors(50, 6)[0])
    found = lp.impute(np.r_[table, np.full((1, 6), 1e300)], 2, weights=np.arange(51) < 50)
    assert_allclose(found[:50], lp.impute(table, 2), atol=1e-9)


def test_a_masked_table_needs_under_twice_the_memory_of_the_result(monkeypatch):
    # A slab is then as small beside this table as it usually is beside a large one.
    monkeypatch.setattr("linalg_pca.fitting.gaps.cells.SLAB_SIZE", 1)
    cells = (10 * factors(3000, 400, k=2)[0]).astype("int8")
    cells[:, 0] = 1
    masked = np.ma.array(cells, mask=np.isnan(with_gaps(cells, 0.02)))
    lp.impute(masked[:50, :20], 2)  # Imports and kernels are no part of it.
    tracemalloc.start()
    found = lp.impute(masked, 2, standardize=True)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2 * found.nbytes


def test_components_of_noise_end_where_further_iterations_change_no_prediction(monkeypatch):
    rng = np.random.default_rng(0)
    table = with_gaps(rng.binomial(2, rng.uniform(0.05, 0.95, 300), (100, 300)), 0.02)
    # Only the test on the predictions can end this iteration.
    monkeypatch.setattr("linalg_pca.fitting.gaps.filling.TOLERANCE", 0)
    found = lp.impute(table, 5)
    monkeypatch.undo()
    monkeypatch.setattr("linalg_pca.fitting.gaps.variational_bayes.PREDICTION_TOLERANCE", 0)
    assert error(found, lp.impute(table, 5), table) < 0.002 * np.nanstd(table, axis=0).mean()


class Terminal(io.StringIO):
    def isatty(self):
        return True


def shown_by_impute(stream, quiet_seconds, monkeypatch, is_taken=False):
    monkeypatch.setattr("linalg_pca.fitting.gaps.progress.QUIET_SECONDS", quiet_seconds)
    monkeypatch.setattr("sys.stderr", stream)
    monkeypatch.setenv("TERM", "xterm")
    with Progress(console=Console(stderr=True), disable=not is_taken):
        lp.impute(with_gaps(correlated()), 1)
    return stream.getvalue()


def test_a_long_job_shows_progress_on_a_terminal_and_then_erases_it(monkeypatch):
    shown = shown_by_impute(Terminal(), 0, monkeypatch)
    assert "Imputing: pass" in shown
    assert shown.endswith("\x1b[2K")


def test_no_progress_is_shown_in_a_file_or_for_a_short_job_or_over_another_display(monkeypatch):
    assert not shown_by_impute(io.StringIO(), 0, monkeypatch)
    assert not shown_by_impute(Terminal(), 1000, monkeypatch)
    assert "Imputing" not in shown_by_impute(Terminal(), 0, monkeypatch, is_taken=True)


def test_predictions_that_do_not_converge_are_an_error(monkeypatch):
    monkeypatch.setattr("linalg_pca.fitting.gaps.filling.MAX_ITERATIONS", 2)
    with pytest.raises(lp.ConvergenceError, match="did not converge"):
        lp.impute(with_gaps(correlated()), 2)


def test_groups_that_share_no_row_each_use_up_their_own_rank():
    rng = np.random.default_rng(0)
    table = np.full((600, 20), np.nan)
    for rows, columns in ((slice(300), slice(10)), (slice(300, None), slice(10, None))):
        signal = rng.normal(size=(300, 3)) @ rng.normal(size=(3, 10))
        table[rows, columns] = signal + 0.1 * rng.normal(size=(300, 10))
    rank, noise_factor = lp.pca(table, 3, missing="impute")._imputation
    assert rank == 6
    assert noise_factor == pytest.approx((20 - 6) / (10 - 3))
