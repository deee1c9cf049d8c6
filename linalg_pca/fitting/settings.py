"""The options of `pca` that do not bear on reading the rows."""

from typing import Any, NamedTuple

from linalg_pca.core.checks import flag
from linalg_pca.fitting.routes.other_solvers import solver_name
from linalg_pca.tables.scale_option import checked_scale, scale_for_columns
from linalg_pca.tables.table import Names


class Settings(NamedTuple):
    """Each is as the caller gave it to `pca`."""

    n_components: Any
    standardize: bool
    ddof: float
    solver: Any
    center: bool = True
    scale: Any = None

    def checked(self) -> "Settings":
        """Refuse a bad option before a long stream is read."""
        solver_name(self.solver)
        standardize = flag(self.standardize, "standardize")
        scale = checked_scale(self.scale, standardize)
        center = flag(self.center, "center")
        return Settings(self.n_components, standardize, self.ddof, self.solver, center, scale)

    @property
    def cross_validates(self) -> bool:
        return isinstance(self.n_components, str) and self.n_components == "cv"

    @property
    def scale_rule(self) -> str | None:
        if self.scale is None or isinstance(self.scale, str):
            return self.scale
        return "given"

    def scale_of(self, d: int, names: Names) -> Any:
        """Return None, "pareto", or the divisors in the order of these columns."""
        return scale_for_columns(self.scale, d, names)
