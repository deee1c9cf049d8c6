"""The files that a command writes. They appear together or not at all, and replace no input."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from linalg_pca.core.errors import InputError
from linalg_pca.io.atomic import atomic_write
from linalg_pca.io.parts import PARQUET_SUFFIXES, matches

STANDARD_INPUT = 0  # Its file descriptor.
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *PARQUET_SUFFIXES)
# The suffixes that each option may write, and the same in words. Without this check,
# `fit --report a.csv b.csv`, with --report taken for a flag, would destroy a.csv.
SUFFIXES = {
    "scores": (TABLE_SUFFIXES, ".csv, .tsv or .parquet"),
    "loadings": (TABLE_SUFFIXES, ".csv, .tsv or .parquet"),
    "save": ((".npz",), ".npz"),
    "report": ((".html", ".htm"), ".html"),
}


class Targets(NamedTuple):
    scores: Path | None = None
    loadings: Path | None = None
    save: Path | None = None
    report: Path | None = None


@contextmanager
def drafts(targets: Targets, inputs: Sequence[str]) -> Iterator[Targets]:
    """Yield temporary files to write, which replace their targets only if the block succeeds."""
    wanted = {option: path for option, path in targets._asdict().items() if path is not None}
    names = [name for pattern in inputs for name in matches(pattern)]
    taken = {_identity(STANDARD_INPUT if name == "-" else name): "an input" for name in names}
    for option, path in wanted.items():
        _require_harmless(option, path, taken)
        taken[_identity(path)] = f"the output of --{option}"
    with ExitStack() as stack:
        yield Targets(
            **{option: stack.enter_context(atomic_write(path)) for option, path in wanted.items()}
        )


def _require_harmless(option: str, path: Path, taken: dict[object, str]) -> None:
    """`taken` describes each file or folder that is already in use, by its identity."""
    other = taken.get(_identity(path))
    if other:
        raise InputError(f"--{option} {path} would overwrite {other}. Choose another name.")
    in_an_input = any(_identity(folder) in taken for folder in path.absolute().parents)
    if in_an_input and path.suffix.lower() in PARQUET_SUFFIXES:
        raise InputError(f"--{option} {path} would join an input folder. Write it elsewhere.")
    suffixes, in_words = SUFFIXES[option]
    if path.suffix.lower() not in suffixes and not path.is_dir():
        raise InputError(f"--{option} cannot write {path}. End it with {in_words}.")


def _identity(file: int | str | Path) -> object:
    """Return a key that is equal for every name of one file, links included."""
    with suppress(OSError):
        found = os.stat(file)  # noqa: PTH116 (it may be a descriptor)
        return found.st_dev, found.st_ino
    return os.path.realpath(str(file))
