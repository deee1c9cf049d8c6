"""Chunks, Dask, files and the command."""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import dask.array
import numpy as np
import polars as pl
from sklearn.decomposition import IncrementalPCA

import linalg_pca as lp
from benchmarks import peers
from benchmarks.case import OURS, QUICK, Case, Race, size
from benchmarks.errors import relative_error
from benchmarks.peers import components_of
from benchmarks.samples import centred, error_function, table

CHUNK_SHAPE = 100_000, 64
PANDAS = """import sys, pandas, sklearn.decomposition as d
print(d.PCA().fit(pandas.read_csv(sys.argv[1])).explained_variance_.tolist())"""


def divisor_for_copies(chunk, count):
    """The scatter of one chunk, over this, is the covariance of `count` copies."""
    return (len(chunk) * count - 1) / count


def error_function_of_copies(chunk, count):
    return error_function(centred(chunk), divisor=divisor_for_copies(chunk, count))


def components_from_sums(n, total, scatter):
    values, vectors = np.linalg.eigh((scatter - np.outer(total, total) / n) / (n - 1))
    return values[::-1], vectors[:, ::-1]


def sum_of_scatters(chunks):
    """The fastest way in NumPy. It centres last, so it is right only where the mean is small."""
    n = sum(map(len, chunks))
    total = sum(np.ones(len(chunk)) @ chunk for chunk in chunks)
    return components_from_sums(n, total, sum(chunk.T @ chunk for chunk in chunks))


def in_chunks(count, with_incremental_pca):
    chunk = table(*CHUNK_SHAPE)
    chunks = [chunk] * size(count, 3)

    def fitted(model):
        for each in chunks:
            model.partial_fit(each)
        return components_of(model)

    calls = {
        OURS: lambda: fitted(lp.PCA()),
        "NumPy's sum of scatters": partial(sum_of_scatters, chunks),
    }
    if with_incremental_pca:
        calls["IncrementalPCA"] = lambda: fitted(IncrementalPCA())
    return Race(
        calls,
        error_function_of_copies(chunk, len(chunks)),
        flops=len(chunks) * chunk.size * chunk.shape[1],
        bytes_read=len(chunks) * chunk.nbytes,
    )


def on_dask(count):
    chunk = table(*CHUNK_SHAPE)
    count = size(count, 3)
    block = dask.array.from_array(chunk, chunk.shape)
    x = dask.array.concatenate([block.map_blocks(np.copy, name=f"copy-{i}") for i in range(count)])

    def by_sums():
        return components_from_sums(len(x), *dask.compute(x.sum(axis=0), x.T @ x))

    calls = {OURS: lambda: components_of(lp.PCA().fit(x)), "Dask's sum of scatters": by_sums}
    return Race(calls | peers.dask_ml_pca(x), error_function_of_copies(chunk, count))


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, check=True).stdout


def csv(rows, columns, copies=1):
    x = table(rows, columns).round(9)
    folder = TemporaryDirectory()  # It lasts as long as the calls that refer to it.

    def path():
        return Path(folder.name) / "table.csv"

    with path().open("wb") as file:
        for i in range(copies):
            pl.DataFrame(x).write_csv(file, include_header=i == 0)
    calls = {
        OURS: lambda: json.loads(python("-m", "linalg_pca", "fit", path(), "--json"))["variances"],
        "pandas and scikit-learn": lambda: json.loads(python("-c", PANDAS, path())),
    }
    true = np.linalg.svd(centred(x), compute_uv=False) ** 2 / divisor_for_copies(x, copies)
    return Race(calls, partial(relative_error, true=true), is_in_process=False)


def importing():
    def ready(module):
        return python("-c", f"from {module} import PCA; print(PCA().n_components)")

    calls = {
        OURS: partial(ready, "linalg_pca"),
        "scikit-learn": partial(ready, "sklearn.decomposition"),
    }
    return Race(calls, lambda printed: float(printed.strip() != b"None"), is_in_process=False)


def cases():
    case = partial(Case, "Streams and files")
    prepare = partial(in_chunks, 10, with_incremental_pca=True)
    yield case("1,000,000 x 64 in chunks", prepare, 1, {"IncrementalPCA": 10})
    yield case("10,000,000 x 64 in chunks", partial(in_chunks, 100, with_incremental_pca=False))
    yield case("1,000,000 x 64 on Dask", partial(on_dask, 10), 1, {"dask-ml": 3})
    if not QUICK:  # Starting Python for these would take longer than all the other cases.
        yield case("command, 150 x 4 CSV", partial(csv, 150, 4))
        yield case("command, 1 GB CSV", partial(csv, 100_000, 32, 27), 2)
        yield case("import PCA", importing)
