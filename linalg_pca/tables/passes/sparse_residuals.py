"""The former home of `expanded_residuals`."""

from linalg_pca.tables.passes.sparse import expanded_residuals as expanded_residuals
