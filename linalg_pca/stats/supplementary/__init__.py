"""Supplementary variables, which take no part in a fit, and help to say what its components mean.

columns       the caller's variables, as numbers or as names of groups
correlation   a correlation that is gathered block by block
measuring     the one pass over the rows
result        what it found, and its tables
"""

from linalg_pca.stats.supplementary.measuring import supplementary

__all__ = ["supplementary"]
