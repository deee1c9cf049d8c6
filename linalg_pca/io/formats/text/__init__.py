"""Delimited text, which `reader` takes through these steps:

unpacking → encoding → blocks of whole rows → dialect, or regular where Polars can read a block
"""

from linalg_pca.io.formats.text.reader import open_file

__all__ = ["open_file"]
