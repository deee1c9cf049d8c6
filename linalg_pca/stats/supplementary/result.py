"""How supplementary variables relate to the components, and the tables that show it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.core.grids import Grid, grid_html, grid_text
from linalg_pca.core.results import Array
from linalg_pca.core.text import number, shortened
from linalg_pca.fit.result import PCAResult
from linalg_pca.fit.summary import MAX_VARIABLES, NAME_WIDTH
from linalg_pca.tables.adapters.frames import labelled_frame

# With a column for the number of rows, this many keep a table within 80 columns.
MAX_AXES = 5


class Groups(NamedTuple):
    """The g groups of one categorical variable.

    Attributes
    ----------
    names : tuple of str
    n_rows : (g,) array
    centres : (g, k) array
        Each group's weighted mean of the scores that `fit.project` gives.
    eta2 : (k,) array
        η², the squared correlation ratio: the share of a score's variance that lies between groups.
    """

    names: tuple[str, ...]
    n_rows: Array
    centres: Array
    eta2: Array


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Supplementary:
    """Variables that took no part in a fit of k components: m numeric ones, and any others.

    Attributes
    ----------
    fit : PCAResult
    names : tuple of str
        Those of the numeric variables.
    correlations : (m, k) array
        With each score. Zero if either is constant.
    n_rows : (m,) array
        How many rows have a value and a weight.
    groups : dict
        The `Groups` of each categorical variable, by its name.
    """

    fit: PCAResult
    names: tuple[str, ...]
    correlations: Array
    n_rows: Array
    groups: dict[str, Groups]

    def to_frame(self, what: str = "correlations", *, library: str | None = None) -> Any:
        """Return one table of results as a data frame, with a column for each component.

        Parameters
        ----------
        what : {"correlations", "centres", "eta2"}
        library : str, optional
            Such as "pandas" or "polars". By default, that of the fitted table.

        Returns
        -------
        data frame

        Examples
        --------
        >>> import linalg_pca as lp
        >>> table = [[1, 2], [2, 1], [4, 5], [5, 4]]
        >>> found = lp.supplementary(lp.pca(table), table, {"side": list("LLRR")})
        >>> list(found.to_frame("centres", library="pandas").index)
        ['side: L', 'side: R']
        """
        groups = self.groups
        tables: dict[str, tuple[Iterable[str], Any]] = {
            "correlations": (self.names, self.correlations),
            "centres": (
                (f"{variable}: {name}" for variable in groups for name in groups[variable].names),
                [centre for found in groups.values() for centre in found.centres],
            ),
            "eta2": (groups, [found.eta2 for found in groups.values()]),
        }
        if what not in tables:
            raise InputError(f"No table is named {what!r}. Choose one of {tuple(tables)}.")
        labels, rows = tables[what]
        values = np.reshape(rows, (-1, self.fit.n_components))
        columns = dict(zip(self.fit.component_names, values.T, strict=True))
        key = "group" if what == "centres" else "variable"
        return labelled_frame(library or self.fit.frame_library, key, list(labels), columns)

    def __repr__(self) -> str:
        return "\n\n".join(map(grid_text, self._grids()))

    def _repr_html_(self) -> str:
        return "".join(map(grid_html, self._grids()))

    def _grids(self, name_width: int = NAME_WIDTH, plane: Iterable[int] = ()) -> list[Grid]:
        """Return tables of the first components, and of any later ones that span a `plane`."""
        first = range(min(MAX_AXES, self.fit.rank))
        shown = sorted({*first, *(i - 1 for i in plane if i <= self.fit.rank)})
        header = ["", "Rows", *(self.fit.component_names[i] for i in shown)]

        def row(name: str, n_rows: int, figures: Iterable[str]) -> list[str]:
            return [shortened(name, name_width), f"{n_rows:,}", *figures]

        def shares(values: Array) -> list[str]:
            return [f"{value:z.4f}" for value in values[shown]]

        grids = []
        if self.names:
            figures = map(shares, self.correlations)
            rows = list(map(row, self.names, self.n_rows, figures))
            grids.append(Grid("Correlations of supplementary variables", header, rows))
        for variable, groups in self.groups.items():
            largest = np.sort(np.argsort(-groups.n_rows, kind="stable")[:MAX_VARIABLES])
            rows = [
                row(groups.names[g], groups.n_rows[g], _centre(self.fit, groups.centres[g], shown))
                for g in largest
            ]
            rows.append(row("(η²)", groups.n_rows.sum(), shares(groups.eta2)))
            caption = f"Mean scores by {shortened(variable, name_width)}"
            if len(largest) < len(groups.names):
                caption += f" (the {len(largest)} largest of {len(groups.names):,} groups)"
            grids.append(Grid(caption, header, rows))
        return grids


def _centre(fit: PCAResult, centre: Array, shown: list[int]) -> list[str]:
    """Return figures in one form down each column: the form that suits its score's deviation."""
    deviations = np.ones(fit.n_components) if fit.whitened else fit.standard_deviations
    needs_exponent = ["e" in number(float(deviations[i])) for i in shown]
    pairs = zip(centre[shown], needs_exponent, strict=True)
    return [f"{value:z.3e}" if exponent else f"{value:z.4f}" for value, exponent in pairs]
