"""The work of `project`: one pass over the files."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import linalg_pca as lp
from linalg_pca.cli import outputs
from linalg_pca.cli.census import Census
from linalg_pca.cli.terminal import announcing_compilation, printing, say, with_progress
from linalg_pca.core.errors import InputError
from linalg_pca.fit.summary import printable
from linalg_pca.io.source import Options
from linalg_pca.io.stream import open_table


def run(model: Path, files: Sequence[str], reading: Options, scores: Path | None) -> None:
    fit = lp.load(model)
    if reading.columns and fit.feature_names:
        raise InputError("The model names its own columns. Leave --columns out.")
    to_stdout = scores is None or str(scores) == "-"
    with ExitStack() as stack:
        if to_stdout:  # Through a file, so that a late fault leaves nothing half printed.
            draft = Path(stack.enter_context(TemporaryDirectory()), "scores.csv")
        else:
            targets = outputs.drafts(outputs.Targets(scores), [str(model), *files])
            draft = stack.enter_context(targets).scores or Path()
        table = stack.enter_context(open_table(files, reading, fit.feature_names or ()))
        if len(table.roles.used) != len(fit.axes):
            raise InputError(
                f"The model has {len(fit.axes)} unnamed columns, and the table has "
                f"{len(table.roles.used)} of numbers. Leave any others out with --exclude."
            )
        census = Census(table)
        batches = census.counting(with_progress(table.batches(labels=True), "Projecting"))
        with announcing_compilation():
            outputs.write_scores(draft, fit, None, table, batches)
        if to_stdout:
            _print(draft)
    for line in census.account("No scores for") + [f"Wrote {scores}."] * (not to_stdout):
        say(line)


def _print(path: Path) -> None:
    with path.open("rb") as file, printing():
        if sys.stdout.isatty():
            for line in file:
                print(printable(line.decode().removesuffix("\n")))
        else:
            sys.stdout.buffer.writelines(iter(lambda: file.read(1 << 20), b""))
