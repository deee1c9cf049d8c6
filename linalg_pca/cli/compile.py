"""`linalg-pca compile`: fill the cache of compiled kernels."""

from linalg_pca.cli.terminal import say, show


def compile() -> None:
    """Compile ahead of time, for a container image or after upgrading Numba."""
    from linalg_pca.precompile import fill_cache

    say("Compiling any kernels that this machine lacks. That takes about a minute.")
    folder = fill_cache()
    show(f"The kernels are ready. The cache is {folder}.")
