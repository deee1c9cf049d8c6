"""`linalg-pca compile`: fill the cache of compiled kernels."""

from linalg_pca.cli.terminal import say, show


def compile() -> None:
    """Compile ahead of time, for a container image or after upgrading Numba."""
    from linalg_pca.core.errors import InputError
    from linalg_pca.precompile import fill_cache
    from linalg_pca.runtime.cache import writable_folder

    folder = writable_folder()
    if folder is None:
        raise InputError("No cache folder can be written. Set NUMBA_CACHE_DIR to one that can.")
    say("Compiling any kernels that this machine lacks. That takes about a minute.")
    fill_cache()
    show(f"The kernels are ready. The cache is {folder}.")
