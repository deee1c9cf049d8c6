"""What kernels are built from: views, vectors, borrowed buffers and `parallel_for`."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from linalg_pca.runtime.access import load_part, store_part
from linalg_pca.runtime.jit import kernel, step
from linalg_pca.runtime.parallel import follow_thread_limit, parallel_for
from linalg_pca.runtime.scratch import scratch
from linalg_pca.runtime.simd import W, total


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))


@kernel
def describe_views(a, start, stop, row):
    block = a[start:stop, start:]
    part = a[row, :stop]
    corner = block[0, 0] if block.size else -1.0
    return block.shape, block.size, corner, len(part), part[-1] if len(part) else -1.0


def test_a_view_in_a_kernel_is_the_one_that_numpy_takes():
    a = np.arange(60.0).reshape(10, 6)[::2, ::-1]
    for start, stop, row in itertools.product(range(-8, 9), range(-8, 9), [-2, 0, 4]):
        block, part = a[start:stop, start:], a[row, :stop]
        corner = block[0, 0] if block.size else -1
        expected = block.shape, block.size, corner, len(part), part[-1] if len(part) else -1
        assert describe_views(a, start, stop, row) == expected


@kernel
def double_and_sum(out, x):
    found = 0.0
    for j in range(0, len(x), W):
        store_part(out, j, 2.0 * load_part(x, j))
        found += total(load_part(x, j))
    return found


@pytest.mark.parametrize("dtype", [np.float64, np.uint8])
def test_a_partial_vector_stops_at_the_end_of_its_row(dtype):
    x = np.arange(200, 230).astype(dtype)
    for n in range(20):
        out = np.zeros(30)
        assert double_and_sum(out[:n], x[:n]) == x[:n].sum()
        assert_array_equal(out, np.where(np.arange(30) < n, 2.0 * x, 0))


@step
def spoil_a_buffer(task, visits):
    buffer = scratch(8, 8)
    buffer[0, 0] = -1.0
    visits[task] += 1


@step
def keep_a_buffer(task, visits, kept):
    buffer = scratch(8, 8)
    buffer[0, 0] = task
    parallel_for(spoil_a_buffer, (visits[task],), visits.shape[1], 10**7)
    kept[task] = buffer[0, 0]


@kernel
def nested_jobs(visits, kept):
    parallel_for(keep_a_buffer, (visits, kept), len(visits), 10**7)


def test_nested_jobs_run_each_task_once_and_never_share_a_buffer():
    follow_thread_limit(np.inf)
    visits, kept = np.zeros((5000, 3)), np.zeros(5000)
    nested_jobs(visits, kept)  # More tasks than there are buffers, so each must be given back.
    assert (visits == 1).all()
    assert_array_equal(kept, np.arange(5000))
