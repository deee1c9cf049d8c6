"""The passes that suit a table."""

from linalg_pca.core.results import Array
from linalg_pca.tables.passes.centred import Centred
from linalg_pca.tables.passes.dense import Dense
from linalg_pca.tables.table import Table


def centred(table: Table, weights: Array | None = None) -> Centred:
    if not table.is_sparse:
        return Dense(table, weights)
    from linalg_pca.tables.passes.sparse import Sparse  # SciPy takes long to import.

    return Sparse(table, weights)
