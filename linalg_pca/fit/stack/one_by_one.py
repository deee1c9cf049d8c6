"""The tables that the lanes did not settle, each through `pca`.

They are the tables that are too large for the lanes, those with a fault, which `pca` then names,
and a few that are valid but extreme: see `first_pass` and `solve`.
"""

import numpy as np

from linalg_pca.core.checks import row_weights
from linalg_pca.core.errors import ConvergenceError, InputError
from linalg_pca.core.results import Array
from linalg_pca.core.signs import signs
from linalg_pca.fit.pca import pca
from linalg_pca.fit.result import PCAResult
from linalg_pca.fit.stack.inputs import name_of, place_of, require_finite
from linalg_pca.fit.stack.outputs import Outputs
from linalg_pca.fit.stack.pack import Options

_REMEDY = "Fill it in, or give that row a weight of 0."


def fit_unwritten(out: Outputs, tables: Array, weights: Array | None, options: Options) -> None:
    """Write every result that is still missing, or raise an error that names the table."""
    for number in map(int, np.flatnonzero(~out.is_written)):
        place = place_of(number, tables.shape[:-2])
        table = tables[place]
        table_weights = None
        if weights is not None:
            table_weights = weights[place]
            table = _without_padding(table, table_weights)
        require_finite(table, place, _REMEDY)
        try:
            fit = _fit(table, table_weights, options)
        except (InputError, ConvergenceError) as error:
            error.args = (f"{name_of(place)} cannot be fitted. {error}",)
            raise
        _write(out, number, fit, options)


def _without_padding(table: Array, weights: Array) -> Array:
    """Put the heaviest row in place of each row of weight zero, which may hold anything."""
    is_padding = weights == 0
    if not is_padding.any():
        return table
    heaviest_row = table[weights.argmax()] if weights.any() else 0
    return np.where(is_padding[:, None], heaviest_row, table)


def _fit(table: Array, weights: Array | None, options: Options) -> PCAResult:
    """Fit k components, or as many as there are rows that count."""
    k = options.k
    if weights is not None:
        weights = row_weights(weights, len(table))
        k = min(k, int(np.count_nonzero(weights)))
    return pca(table, k, options.standardize, options.ddof, weights=weights, center=options.center)


def _write(out: Outputs, number: int, fit: PCAResult, options: Options) -> None:
    found = fit.n_components
    for target, values in [
        (out.variances, fit.variances),
        (out.standard_deviations, fit.standard_deviations),
        (out.ratios, fit.ratios),
    ]:
        target[number, :found] = values
        target[number, found:] = 0
    out.axes[number] = _completed(fit.axes, options.k)
    out.origin[number] = fit.origin
    out.remainder[number] = fit.remainder
    if options.standardize:
        out.scale[number] = fit.scale
    out.refined[number] = fit.refined


def _completed(axes: Array, k: int) -> Array:
    """Return these orthonormal columns, and as many more as make k, by Gram–Schmidt."""
    while axes.shape[1] < k:
        # The coordinate axis that lies least within their span loses the fewest digits.
        new_axis = np.zeros((len(axes), 1))
        new_axis[np.square(axes).sum(axis=1).argmin()] = 1
        for _ in range(2):  # Twice is enough.
            new_axis -= axes @ (axes.T @ new_axis)
        new_axis *= signs(new_axis) / np.sqrt(np.square(new_axis).sum())
        axes = np.hstack([axes, new_axis])
    return axes
