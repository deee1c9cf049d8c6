"""All that touches Numba's internals or threads: compiling, the cache, vectors, `parallel_for`."""
