"""Decoding of Parquet in a child process, which runs this file as a script.

On some damaged pages arro3 aborts its process, and on others it prints a Rust backtrace. In a
child, both become an ordinary error. Nothing of our package is imported, so the child starts in
about 20 ms. It is then kept for the next file.
"""

import atexit
import io
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from arro3.core import RecordBatch
from arro3.io import read_ipc_stream, read_parquet, write_ipc_stream

# With the usual 64 kB, the two processes would wait for each other far more often.
PIPE_BYTES = 1 << 20
# The child sends this when it starts, and after the last result of each job.
_READY = None

_idle_children: list[subprocess.Popen[bytes]] = []


class DecodingError(Exception):
    """The file is damaged."""


def batches(path: Path, rows: range, batch_rows: int) -> Generator[RecordBatch, None, None]:
    """Yield a batch without rows, which gives the schema, and then these rows, counted from 1."""
    with closing(_run(_encoded_batches, str(path.absolute()), rows, batch_rows)) as streams:
        for stream in streams:
            yield from read_ipc_stream(stream)


def count_rows(path: Path) -> int | None:
    """Return the number of rows, or None if the file has a type that Polars lacks."""
    with suppress(DecodingError):
        [n_rows] = _run(_row_count, str(path.absolute()))
        return n_rows
    return None


def _encoded_batches(path: str, rows: range, batch_rows: int) -> Iterator[bytes]:
    reader = read_parquet(path, batch_size=batch_rows)
    yield _encoded(reader.schema.empty_table().combine_chunks().to_batches()[0])
    first = 1  # The number of the next batch's first row.
    while first < rows.stop and (batch := next(reader, None)) is not None:
        start = max(0, rows.start - first)
        stop = min(batch.num_rows, rows.stop - first)
        if start < stop:
            yield _encoded(batch.slice(start, stop - start))
        first += batch.num_rows


def _encoded(batch: RecordBatch) -> bytes:
    stream = io.BytesIO()
    write_ipc_stream(batch, stream, compression=None)
    return stream.getvalue()


def _row_count(path: str) -> Iterator[int]:
    import polars as pl  # arro3 does not report the number of rows.

    with Path(path).open("rb") as file:
        yield pl.scan_parquet(file).select(pl.len()).collect().item()


def _run(job: Callable[..., Iterator[Any]], *arguments: object) -> Generator[Any, None, None]:
    """Yield what one of this module's generators yields. It runs in a child, if one can start."""
    child = _child()
    if child is None:
        with as_decoding_errors():
            yield from job(*arguments)
        return
    failure = None
    try:
        _send((job.__name__, arguments), child.stdin)
        while (message := _receive(child.stdout)) is not _READY:
            if isinstance(message, str):
                failure = message
            else:
                yield message
    except BaseException:  # The child has crashed, or the caller has stopped reading.
        _end(child)
        raise
    _idle_children.append(child)
    if failure is not None:
        raise DecodingError(failure)


@contextmanager
def as_decoding_errors() -> Iterator[None]:
    """arro3 raises a bare `Exception`, and each Rust library has a class of its own for a panic."""
    try:
        yield
    except BaseException as error:
        if isinstance(error, Exception) or type(error).__name__ == "PanicException":
            raise DecodingError(" ".join(str(error).split())) from error
        raise


def _child() -> subprocess.Popen[bytes] | None:
    """Return a child that waits for a job, or None where there is no Python to run one."""
    with suppress(IndexError):
        while (child := _idle_children.pop()).poll() is not None:
            _end(child)
        return child
    if getattr(sys, "frozen", False) or not sys.executable:
        return None
    try:
        child = subprocess.Popen(
            [sys.executable, "-P", __file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            pipesize=PIPE_BYTES,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        )
    except OSError:
        return None
    with suppress(DecodingError):
        _receive(child.stdout)
        return child
    _end(child)
    return None


def _end(child: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), child:  # Leaving the block closes the pipes, and waits.
        child.kill()


@atexit.register
def _end_idle_children() -> None:
    while _idle_children:
        _end(_idle_children.pop())


def _send(message: object, pipe: Any) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def _receive(pipe: Any) -> Any:
    try:
        return pickle.load(pipe)
    except (EOFError, pickle.UnpicklingError) as error:
        raise DecodingError("its decoder crashed") from error


def _serve(jobs: IO[bytes], results: IO[bytes]) -> None:
    """Answer each job with its results or the text of an error, until the pipe closes."""
    while True:
        _send(_READY, results)
        name, arguments = _receive(jobs)
        try:
            with as_decoding_errors():
                for result in globals()[name](*arguments):
                    _send(result, results)
        except DecodingError as error:
            _send(str(error), results)


if hasattr(os, "register_at_fork"):  # Two processes must not share a child.
    os.register_at_fork(after_in_child=_idle_children.clear)

if __name__ == "__main__":
    _serve(sys.stdin.buffer, sys.stdout.buffer)
