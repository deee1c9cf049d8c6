"""The optional peers. Each function gives its calls by name, or none if the peer is absent."""

import os
from functools import partial
from importlib.util import find_spec

from benchmarks.case import QUICK


def _is_present(module):
    return not QUICK and find_spec(module) is not None


def jax(function, *arrays):
    """JAX at its best: `function(jax.numpy, *arrays)` is compiled, and its input is in place."""
    is_one_thread = os.environ.get("OMP_NUM_THREADS") == "1"  # JAX would ignore that.
    if is_one_thread or not _is_present("jax"):
        return {}
    import jax

    jax.config.update("jax_enable_x64", True)
    placed = jax.device_put(arrays)
    compiled = jax.jit(partial(function, jax.numpy)).lower(*placed).compile()
    return {"JAX": lambda: jax.block_until_ready(compiled(*placed))}


def torch_eigh(a):
    if not _is_present("torch"):
        return {}
    import torch

    tensor = torch.from_numpy(a)
    return {"PyTorch": lambda: [part.numpy() for part in torch.linalg.eigh(tensor)]}


def intelex_pca(x, k):
    if not _is_present("sklearnex"):
        return {}
    from sklearnex.decomposition import PCA

    return {"scikit-learn-intelex": lambda: components_of(PCA(k).fit(x))}


def faiss_pca(x, k):
    if not _is_present("faiss"):
        return {}
    import faiss

    n, d = x.shape

    def fit():
        model = faiss.PCAMatrix(d, k or d)
        model.max_points_per_d = n  # Or it fits a sample.
        model.train(x)
        variances = faiss.vector_to_array(model.eigenvalues)[:k] / (n - 1)
        return variances, faiss.vector_to_array(model.A).reshape(-1, d).T

    return {"faiss": fit}


def dask_ml_pca(x):
    if not _is_present("dask_ml"):
        return {}
    from dask_ml.decomposition import PCA

    return {"dask-ml": lambda: components_of(PCA(svd_solver="full").fit(x))}


def components_of(estimator):
    return estimator.explained_variance_, estimator.components_.T
