"""How a caller follows a pass over the files."""

from collections.abc import Callable, Iterable

from linalg_pca.io.stream import Batch

# Takes the batches of a pass and the name of its task, and passes the batches on.
Progress = Callable[[Iterable[Batch], str], Iterable[Batch]]


def silently(batches: Iterable[Batch], task: str) -> Iterable[Batch]:
    return batches
