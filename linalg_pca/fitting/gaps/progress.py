"""A line on the terminal that shows how a long job is getting on, and vanishes when it ends."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

#: A job that ends within this many seconds shows nothing.
QUIET_SECONDS = 1.0


class _Line:
    """A spinner, and no bar, since the number of iterations is not known ahead."""

    def __init__(self, job: str) -> None:
        self.job = job
        self.start = time.monotonic()
        self.passes = 0
        self.display: Any = None

    def count_pass(self, n_components: int) -> None:
        self.passes += 1
        if time.monotonic() - self.start < QUIET_SECONDS:
            return
        text = f"{self.job}: pass {self.passes:,} over the table, with k = {n_components}"
        if self.display is None:
            self._open(text)
        self.display.update(self.task, description=text)

    def _open(self, text: str) -> None:
        from rich.console import Console
        from rich.progress import Progress, SpinnerColumn, TextColumn

        self.display = Progress(
            SpinnerColumn("line"),
            TextColumn("{task.description}"),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        self.task = self.display.add_task(text, total=None)
        self.display.start()

    def close(self) -> None:
        if self.display is not None:
            self.display.stop()


_line: ContextVar[_Line | None] = ContextVar("line", default=None)


@contextmanager
def showing_progress(job: str) -> Iterator[None]:
    """Show the passes that are counted within the block, if there is a terminal to show them on."""
    if not _has_free_terminal():
        yield
        return
    line = _Line(job)
    token = _line.set(line)
    try:
        yield
    finally:
        _line.reset(token)
        line.close()


def count_pass(n_components: int) -> None:
    line = _line.get()
    if line is not None:
        line.count_pass(n_components)


def _has_free_terminal() -> bool:
    """Return whether standard error is a terminal that no other display of Rich's is using."""
    is_taken = hasattr(sys.stderr, "rich_proxied_file")
    return not is_taken and hasattr(sys.stderr, "isatty") and sys.stderr.isatty()
