"""A dozen ordinary calls in a new process, imports included. Run it as a script."""

import time

if __name__ == "__main__":
    start = time.perf_counter()
    import numpy as np
    from scipy import sparse

    import linalg_pca as lp

    rng = np.random.default_rng(0)
    for n in 4, 300:
        x = rng.standard_normal((n, n))
        lp.eigh(x @ x.T)
        lp.eigvalsh(x @ x.T)
        lp.top_eigenpairs(x @ x.T, 3)
    tables = [
        rng.standard_normal((2000, 4)),
        rng.standard_normal((900, 400)),
        rng.standard_normal((40, 900)),
        rng.standard_normal((2000, 20), np.float32),
        rng.integers(0, 9, (2000, 20)),
        sparse.random_array((900, 50), density=0.1, rng=rng),
    ]
    for table in tables:
        lp.pca(table, 2).project(table)
    print(f"{time.perf_counter() - start:.2f} s")
