"""Passes over a table that is centred and scaled as it is read, so that it is never copied.

transform.py    how a cell x becomes a cell of Z, the centred and scaled table
centred.py      `Centred`: Z, and the products with it that PCA needs
measure.py      the first pass, which finds the transform and the covariance
dense.py        `Centred` for an array, on the kernels of tiles.py, scatter.py and dense_products.py
sparse.py       `Centred` for a sparse matrix, on the kernels of sparse_kernels.py
dispatch.py     which of those two a table gets
"""
