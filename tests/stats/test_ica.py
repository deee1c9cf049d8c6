import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import FastICA

import linalg_pca as lp
from linalg_pca import gallery

rng = np.random.default_rng(0)
N = 12_000  # More than one block.
SOURCES = np.c_[
    rng.laplace(size=N),
    rng.uniform(-1, 1, N),
    np.sign(np.sin(np.arange(N) / 7)),
    rng.normal(size=N),
]
MIXED = SOURCES / SOURCES.std(axis=0) @ rng.standard_normal((4, 4))


def leakage(found):
    """The largest share of a source's variance that its best match fails to explain."""
    correlations = np.corrcoef(found.T, SOURCES.T)[:4, 4:]
    return 1 - (correlations**2).max(axis=0).min()


@pytest.mark.parametrize(
    ("method", "peer"), [("symmetric", "parallel"), ("deflation", "deflation")]
)
def test_ica_separates_what_pca_leaves_mixed_as_well_as_fastica(method, peer):
    seeds = range(3)
    ours = [leakage(lp.ica(MIXED, 4, method=method, seed=s).project(MIXED)) for s in seeds]
    theirs = [leakage(FastICA(algorithm=peer, random_state=s).fit_transform(MIXED)) for s in seeds]
    assert max(ours) < max(theirs) + 1e-3
    assert max(ours) < 0.01 < 0.2 < leakage(lp.pca(MIXED).project(MIXED))


def test_sources_are_white_and_mix_back_into_the_table():
    fit = lp.ica(MIXED)
    sources = fit.project(MIXED)
    assert_allclose(np.cov(sources.T), np.eye(4), atol=1e-12)
    assert_allclose(fit.reconstruct(sources), MIXED, atol=1e-12)
    assert_allclose(sources @ fit.mixing.T + MIXED.mean(axis=0), MIXED, atol=1e-12)
    assert_allclose((MIXED - MIXED.mean(axis=0)) @ fit.unmixing, sources, atol=1e-11)


def test_order_and_signs_do_not_depend_on_the_seed():
    assert_allclose(lp.ica(MIXED, seed=1).mixing, lp.ica(MIXED, seed=2).mixing, atol=1e-2)
    assert_array_equal(lp.ica(MIXED).mixing, lp.ica(MIXED).mixing)


@pytest.mark.parametrize(
    "table",
    [MIXED + 1e9, MIXED * 1e150, MIXED * 1e-150, MIXED * [1e-8, 1, 1e4, 1e8], np.float32(MIXED)],
)
def test_offsets_units_and_precision_do_not_matter(table):
    assert leakage(lp.ica(table, 4).project(table)) < 0.01


def test_more_sensors_than_sources_give_as_many_sources_as_the_rank():
    table = MIXED @ gallery.orthogonal(7)[:4]
    assert lp.ica(table).mixing.shape == (7, 4)
    with pytest.raises(lp.InputError, match="rank is 4"):
        lp.ica(table, 5)


def test_a_frame_is_matched_by_name_and_keeps_its_index():
    frame = pd.DataFrame(MIXED, columns=list("abcd"), index=np.arange(N) + 5)
    fit = lp.ica(frame, 2)
    sources = fit.project(frame[list("dcba")])
    assert list(sources.columns) == ["IC1", "IC2"]
    assert sources.index.equals(frame.index)
    assert_allclose(sources, fit.project(MIXED), atol=1e-12)
    assert list(fit.reconstruct(sources).columns) == list("abcd")


@pytest.mark.parametrize("method", ["symmetric", "deflation"])
def test_a_run_that_does_not_converge_says_so(method):
    with pytest.raises(lp.ConvergenceError, match="max_iterations") as caught:
        lp.ica(MIXED, method=method, max_iterations=1)
    assert caught.value.partial.project(MIXED).shape == (N, 4)


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        (np.ones((9, 2)), {}, "no variance"),
        (MIXED, {"method": "fast"}, "method"),
        (MIXED, {"tol": 0}, "tol"),
        (MIXED, {"max_iterations": 0}, "max_iterations"),
    ],
)
def test_bad_input_is_named(table, options, cause):
    with pytest.raises(lp.InputError, match=cause):
        lp.ica(table, **options)


def test_a_result_prints_its_size_and_iterations():
    found = lp.ica(MIXED, 3)
    assert repr(found) == f"<ICA: 3 sources of 4 columns, in {found.iterations} iterations>"
