"""What the command says: its result on standard output, and all else on standard error."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from linalg_pca.core.text import printable

if TYPE_CHECKING:
    from linalg_pca.io.stream import Batch


def say(line: str) -> None:
    print(printable(line), file=sys.stderr)


@contextmanager
def printing() -> Iterator[None]:
    """Flush what the block prints, so that a failure comes before any output file is kept."""
    try:
        yield
        sys.stdout.flush()
    except OSError as error:
        # Otherwise Python would fail again at exit, on what is left in the buffer.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):  # A reader such as `head` has had enough.
            raise OSError(error.errno, error.strerror, "standard output") from error


def show(result: str) -> None:
    with printing():
        print(result)


def with_progress(batches: "Iterable[Batch]", task: str) -> "Iterator[Batch]":
    """Pass the batches on, under a progress bar if there is a terminal and more than one."""
    bar = None
    try:
        for batch in batches:
            if bar is None and batch.done < 1 and sys.stderr.isatty():
                from rich.console import Console
                from rich.progress import Progress

                bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
                job = bar.add_task(task, total=1)
                bar.start()
            if bar is not None:
                bar.update(job, completed=batch.done)
            yield batch
    finally:
        if bar is not None:
            bar.stop()
