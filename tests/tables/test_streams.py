"""Chunks, merged moments and Dask give the answer of the whole table."""

import os
import pickle
import tracemalloc
from functools import reduce

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

import linalg_pca as lp
from linalg_pca import gallery


def mixed(n, d, smallest=0.1, seed=0):
    """Return correlated columns, whose components' deviations fall from 1 to `smallest`."""
    rng = np.random.default_rng(seed)
    return rng.standard_normal((n, d)) * np.geomspace(1, smallest, d) @ gallery.orthogonal(d, rng)


def assert_same(fit, whole, rtol=1e-11):
    assert_allclose(fit.variances, whole.variances, rtol=rtol)
    assert_allclose(fit.axes[:, : fit.rank], whole.axes[:, : fit.rank], atol=1e4 * rtol)
    assert_allclose(fit.origin - whole.origin + fit.remainder, whole.remainder, atol=1e-12)


@given(
    st.integers(2, 6000), st.integers(1, 12), st.sampled_from([0, 1e9]), st.booleans(), st.data()
)
def test_chunking_and_order_change_the_result_by_rounding_only(n, d, offset, drifts, data):
    x = mixed(n, d, data.draw(st.sampled_from([0.1, 1e-4])), seed=n) + offset
    if drifts:  # Sorted rows give each chunk a mean of its own.
        x = x[x[:, 0].argsort()]
    cuts = sorted(data.draw(st.lists(st.integers(0, n), max_size=20)))
    chunks = data.draw(st.permutations(np.split(x, cuts)))
    assert_same(lp.pca(iter(chunks)), lp.pca(x))


def test_a_stream_read_once_keeps_the_digits_of_collinear_columns():
    x = mixed(30_000, 6, smallest=1e-9)
    x = np.c_[x, x[:, 0]]
    for size in 7, 3000:
        fit = lp.pca(x[i : i + size] for i in range(0, len(x), size))
        assert fit.rank == 6
        assert_allclose(fit.variances, lp.pca(x).variances, rtol=1e-7)


def peak_memory_of_stream(n_chunks):
    chunk = mixed(2000, 20)
    tracemalloc.start()
    lp.pca(chunk + i for i in range(n_chunks))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def test_memory_does_not_grow_with_the_rows():
    peak_memory_of_stream(60)  # Compiling takes memory too.
    assert peak_memory_of_stream(600) < 1.5 * peak_memory_of_stream(60)


def test_a_memory_mapped_array_is_a_table(tmp_path):
    x = mixed(500, 4)
    np.save(tmp_path / "x.npy", x)
    assert_same(lp.pca(np.load(tmp_path / "x.npy", mmap_mode="r")), lp.pca(x))


def test_moments_travel_merge_by_name_and_keep_no_view_of_their_rows():
    frame = pd.DataFrame(mixed(90, 3), columns=list("abc"))
    buffer = frame[50:].to_numpy(copy=True)
    parts = [
        lp.Moments.of(frame[:20]),
        lp.Moments.of(frame[20:50][["c", "a", "b"]]),
        lp.Moments.of(buffer),
    ]
    buffer[:] = 0
    merged = sum(pickle.loads(pickle.dumps(parts)))
    assert merged.n_rows == 90
    assert lp.pca(merged).feature_names == ("a", "b", "c")
    assert_allclose(merged.covariance(), frame.cov())
    assert_allclose(merged.mean, frame.mean())


def test_weights_gaps_and_sparse_chunks_stream_too():
    x = mixed(3000, 4) * (mixed(3000, 4, seed=1) > 0)
    weights = np.arange(3000) % 4
    x[[5, 2000], 1] = np.nan
    fit = lp.pca(map(sparse.csr_array, np.split(x, [9, 1500])), weights=weights, missing="drop")
    assert_same(fit, lp.pca(x, weights=weights, missing="drop"))


def test_a_covariance_matrix_can_be_fitted():
    x = mixed(99, 4) * [1e-8, 1, 1e8, 1]
    x = np.c_[x, x[:, 1] + x[:, 3]]
    fit = lp.pca(lp.Moments.from_covariance(np.cov(x.T), 99, x.mean(axis=0)))
    assert_allclose(fit.variances, lp.pca(x).variances, rtol=1e-11)
    with pytest.raises(lp.InputError, match="no covariance"):
        lp.Moments.from_covariance([[1, 2], [2, 1]], 99)


@pytest.mark.parametrize(
    ("chunks", "message"),
    [
        ([np.eye(3), np.eye(3), np.diag([1, np.nan, 1])], "row 7, column 1"),
        ([np.eye(3), np.eye(2)], "2 columns, and the rows before it 3"),
        ([], "no chunks"),
    ],
)
def test_a_bad_chunk_is_named(chunks, message):
    with pytest.raises(lp.InputError, match=message):
        lp.pca(iter(chunks))


@pytest.mark.parametrize("chunks", [(37, 2), (5000, 5), ((1, 0, 2999), 5)])
def test_a_dask_array_of_any_chunking_is_fitted_and_projected_lazily(chunks):
    x = mixed(3000, 5) + 1e9
    weights = np.arange(3000) % 3
    lazy = da.from_array(x, chunks)
    assert_same(lp.pca(lazy, weights=weights), lp.pca(x, weights=weights))
    scores = lp.PCA(2, whiten=True).fit_transform(lazy)
    assert isinstance(scores, da.Array)
    assert_allclose(scores.compute(), lp.PCA(2, whiten=True).fit_transform(x), atol=1e-10)


def test_a_dask_frame_keeps_its_names():
    frame = pd.DataFrame(mixed(300, 3), columns=list("abc"))
    lazy = dd.from_pandas(frame, npartitions=11)
    fit = lp.pca(lazy)
    assert fit.feature_names == ("a", "b", "c")
    pd.testing.assert_frame_equal(
        fit.project(lazy[["c", "b", "a"]]).compute(), lp.pca(frame).project(frame)
    )


def _block_that_kills_its_worker_once(block, marker, block_id=None):
    if block_id[0] == 20 and not marker.exists():
        marker.touch()
        os._exit(1)
    return block


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_gives_the_same_answer(tmp_path):
    from distributed import Client, LocalCluster

    x = mixed(60_000, 8) + 1e9
    marker = tmp_path / "killed"
    lazy = da.from_array(x, (2000, 8))
    fatal = lazy.map_blocks(_block_that_kills_its_worker_once, marker, meta=x[:0])
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, processes=True, **options) as cluster, Client(cluster):
        calm = lp.pca(lazy)
        shaken = lp.pca(fatal)
        assert_allclose(calm.project(lazy).compute(), calm.project(x))
    assert marker.exists()
    assert (shaken.variances == calm.variances).all()
    assert_same(shaken, lp.pca(x))


@pytest.mark.parametrize("interface", ["pca", "partial_fit"])
def test_sparse_chunks_stay_sparse(interface):
    table = sparse.random_array((3000, 20_000), density=5e-4, format="csr", rng=0)
    table = table @ sparse.diags_array(1 / np.arange(1, 20_001) ** 0.5)
    expected = lp.pca(table, 2).variances
    chunks = [table[top : top + 500] for top in range(0, 3000, 500)]
    tracemalloc.start()
    if interface == "pca":
        variances = lp.pca(chunks, 2).variances
    else:
        variances = reduce(lp.PCA.partial_fit, chunks, lp.PCA(2)).explained_variance_
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_allclose(variances, expected, rtol=1e-11)
    dense_bytes = 8 * 3000 * 20_000
    assert peak < dense_bytes / 8


def test_many_short_sparse_chunks_mix_with_dense_ones():
    x = mixed(1500, 40) * (mixed(1500, 40, seed=1) > 0.8)
    chunks = [sparse.csr_array(row[None]) for row in x[:700]] + [x[700:710], x[710:]]
    assert_same(lp.pca(chunks[:-1]), lp.pca(x[:710]))
    assert_same(lp.pca(chunks), lp.pca(x))


@pytest.mark.parametrize(
    ("rows", "place"), [([2950], "row 2950"), ([3000], "a chunk"), (slice(1000, 2000), "a chunk")]
)
def test_rows_of_fill_values_do_not_silently_hide_the_others(rows, place):
    x = mixed(3001, 4)
    x[rows] = 9.97e36
    with pytest.raises(lp.InputError, match=f"9.97e\\+36 .*{place}.*fill values"):
        lp.pca(np.split(x, [1000, 2000, 3000]))
