"""What is given for each row or column, with labels, never goes with the wrong one."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import linalg_pca as lp
from tests.awkward import correlated

FRAME = pd.DataFrame(correlated(), columns=list("abcde"))
SERIES = pd.Series(1.0 + np.arange(60) % 4, name="w")
SORTED = FRAME.sort_values("a")
FIT = lp.pca(FRAME, 2)


def drawn(plot, **options):
    return lambda x, v: plot(FIT, x, ax=Figure().subplots(), **dict.fromkeys(options, v))


CALLS = {
    "pca": lambda x, v: lp.pca(x, weights=v),
    "moments": lambda x, v: lp.Moments.of(x, v),
    "verify": lambda x, v: lp.verify.pca(x, FIT, weights=v),
    "cv": lambda x, v: lp.pca(x, "cv", weights=v),
    "impute": lambda x, v: lp.impute(x, weights=v),
    "diagnose": lambda x, v: lp.diagnose(FIT, x, weights=v),
    "variable": lambda x, v: lp.supplementary(FIT, x, v.to_frame()),
    "supplementary": lambda x, v: lp.supplementary(FIT, x, {"v": v.to_numpy()}, weights=v),
    "fit": lambda x, v: lp.PCA().fit(x, sample_weight=v),
    "fit_transform": lambda x, v: lp.PCA().fit_transform(x, sample_weight=v),
    "partial_fit": lambda x, v: lp.PCA().partial_fit(x, sample_weight=v),
    "more": lambda x, v: lp.PCA().partial_fit(FRAME).partial_fit(x, sample_weight=v),
    "score": lambda x, v: lp.PCA(2).fit(FRAME).score(x, sample_weight=v),
    "color": drawn(lp.plots.scores, color=True),
    "ellipse weights": drawn(lp.plots.scores, weights=True),
    "labels": drawn(lp.plots.biplot, labels=True),
    "outliers": drawn(lp.plots.outlier_map, color=True),
}
KINDS = {
    "frame": lambda: SORTED,
    "chunks": lambda: iter([SORTED[:25], SORTED[25:]]),
    "dask": lambda: dd.from_pandas(SORTED, 2, sort=False),
    "xarray": lambda: xr.DataArray(SORTED),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_series_in_another_order_is_refused(kind, subtests):
    for name, call in CALLS.items():
        with subtests.test(name), pytest.raises(lp.InputError, match="in another order"):
            call(KINDS[kind](), SERIES)


@pytest.mark.parametrize("option", ["labels", "color", "weights", "supplementary"])
def test_the_report_refuses_it_too(option):
    with pytest.raises(lp.InputError, match="in another order"):
        lp.report.page(FIT, SORTED, **{option: SERIES})
    with pytest.raises(lp.InputError, match="in another order"):
        lp.report.page(FIT, [lp.report.Rows(SORTED, **{option: SERIES})])


@pytest.mark.parametrize("weights", [SERIES, [SERIES, SERIES]])
def test_a_stack_of_frames_refuses_it_too(weights):
    with pytest.raises(lp.InputError, match="in another order"):
        lp.pca_stack([FRAME, SORTED], weights=weights)


def test_aligning_it_as_the_error_says_gives_the_fit_of_the_unsorted_rows():
    expected = lp.pca(FRAME, weights=SERIES).variances
    for table in SORTED, [SORTED[:25], SORTED[25:]]:
        assert_allclose(lp.pca(table, weights=SERIES.loc[SORTED.index]).variances, expected)


def test_labels_that_are_only_partly_shared_or_drawn_twice_are_noticed():
    names = [f"sample {i}" for i in range(61)]
    with pytest.raises(lp.InputError, match="in another order"):
        lp.pca(FRAME.set_axis(names[:60]), weights=SERIES.set_axis(names[:0:-1]))
    with pytest.raises(lp.InputError, match="in another order"):
        lp.pca(FRAME.sample(60, replace=True, random_state=0), weights=SERIES)


def test_a_new_series_or_frame_beside_a_filtered_one_goes_by_position():
    even = 2 * np.arange(60)
    expected = lp.pca(FRAME, weights=SERIES).variances
    assert_allclose(lp.pca(FRAME.set_axis(even), weights=SERIES).variances, expected)
    assert_allclose(lp.pca(FRAME, weights=SERIES.set_axis(even)).variances, expected)


def test_divisors_follow_labels_that_are_numbers_or_coordinates():
    numbered = pd.DataFrame(FRAME.to_numpy())
    backwards = numbered.std()[::-1]
    expected = lp.pca(FRAME, standardize=True).variances
    assert_allclose(lp.PCA(scale=backwards).fit(numbered).explained_variance_, expected)
    assert_allclose(lp.PCA(scale=backwards).partial_fit(numbered).explained_variance_, expected)
    assert_allclose(lp.pca(FRAME, scale=xr.DataArray(FRAME.std()[::-1])).variances, expected)
    with pytest.raises(lp.InputError, match="another order"):
        lp.pca(FRAME.to_numpy(), scale=backwards)


def test_a_mean_that_is_assigned_as_a_series_goes_by_name():
    model = lp.PCA(2).fit(FRAME)
    expected = model.transform(FRAME)
    model.mean_ = FRAME.mean()[::-1]
    assert_allclose(model.transform(FRAME), expected, atol=1e-12)
