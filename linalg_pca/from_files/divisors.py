"""A file that gives each variable its divisor, for `--scale`."""

from linalg_pca.core.errors import InputError
from linalg_pca.io.paths import PathLike
from linalg_pca.io.table import read_table
from linalg_pca.tables.table import column_names


def read_divisors(path: PathLike) -> dict[str, float]:
    """Read a table with the columns `variable` and `divisor`."""
    try:
        table = read_table(path, columns="divisor", labels="variable", totals="keep")
        names = column_names(table.labels["variable"])
    except InputError as error:
        raise InputError(
            f"--scale takes pareto, or a file with the columns variable and divisor. {error}"
        ) from error
    return dict(zip(names, table.numbers[:, 0].tolist(), strict=True))
