"""What `linalg-pca fit` prints: text, or one JSON object."""

import json
from typing import TYPE_CHECKING, Any

import numpy as np

from linalg_pca.cli.outputs import Targets
from linalg_pca.core.text import printable
from linalg_pca.fit.summary import remarks
from linalg_pca.from_files.fitting import FileFit
from linalg_pca.from_files.row_names import with_dominant_rows_named

if TYPE_CHECKING:
    from linalg_pca.stats.supplementary.result import Supplementary

JSON_KEYS = (
    *("feature_names", "n_rows", "weight", "n_components", "rank"),
    *("standard_deviations", "variances", "ratios", "cumulative_ratios"),
    *("total_variance", "residual_variance", "axes", "correlations", "mean", "scale"),
    *("centered", "standardized", "whitened", "missing", "empty_columns"),
    *("ddof", "solver", "route", "refined"),
)
CURVE_JSON_KEYS = ("counts", "errors", "n_components")
VARIMAX_JSON_KEYS = ("loadings", "ratios", "rotation", "correlations", "order")
SUPPLEMENTARY_JSON_KEYS = ("names", "n_rows", "correlations")
GROUPS_JSON_KEYS = ("names", "n_rows", "centres", "eta2")


def as_text(result: FileFit, supplementary: "Supplementary | None", targets: Targets) -> str:
    account = result.notes + [f"Wrote {path}." for path in targets if path]
    paragraphs = ["\n".join(map(printable, account)), with_dominant_rows_named(result).summary()]
    paragraphs += [repr(further) for further in (result.rotated, supplementary) if further]
    return "\n\n".join(paragraphs)


def as_json(result: FileFit, supplementary: "Supplementary | None") -> str:
    fields = _fields(result.fit, JSON_KEYS)
    if result.fit.cross_validation:
        fields["cross_validation"] = _fields(result.fit.cross_validation, CURVE_JSON_KEYS)
    if result.rotated:
        fields["varimax"] = _fields(result.rotated, VARIMAX_JSON_KEYS)
    if supplementary:
        groups = {
            name: _fields(found, GROUPS_JSON_KEYS) for name, found in supplementary.groups.items()
        }
        numeric = _fields(supplementary, SUPPLEMENTARY_JSON_KEYS)
        fields["supplementary"] = numeric | {"groups": groups}
    fields["rows_left_out"] = result.rows_left_out
    fields["set_aside"] = result.stream.roles.set_aside
    fields["notes"] = result.notes
    fields["remarks"] = remarks(with_dominant_rows_named(result))
    return json.dumps(fields)


def _fields(result: object, keys: tuple[str, ...]) -> dict[str, Any]:
    return {key: _plain(getattr(result, key)) for key in keys}


def _plain(value: Any) -> Any:
    """Return lists and numbers. JSON has no infinity, so a variance that overflows is null."""
    if isinstance(value, tuple):
        return value
    array = np.asarray(value)
    if array.dtype.kind == "f":
        array = np.where(np.isfinite(array), array, np.array(None))
    return array.tolist()
