"""Supplementary variables, which take no part in a fit, and help to say what its components mean.

columns       the caller's variables, as numbers or as names of groups
measuring     one pass over the rows, which sums correlations and group means
result        the result, and its printed tables
"""

from linalg_pca.stats.supplementary.measuring import supplementary

__all__ = ["supplementary"]
