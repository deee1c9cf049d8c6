"""The choice of the passes that suit a table. A new way to store a table is added here."""

from linalg_pca.core.results import Array
from linalg_pca.tables.passes.centred import Centred
from linalg_pca.tables.passes.dense import Dense
from linalg_pca.tables.table import Table


def as_centred(table: Table, weights: Array | None = None, center: bool = True) -> Centred:
    """Return the table as a `Centred` whose transform is yet to be set."""
    centred: Centred
    if table.is_sparse:
        from linalg_pca.tables.passes.sparse import Sparse  # SciPy takes long to import.

        centred = Sparse(table, weights)
    else:
        centred = Dense(table, weights)
    if not center:
        centred.leave_uncentred()
    return centred
