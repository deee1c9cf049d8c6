"""Now in sums.py."""

from linalg_pca.products.sums import two_sum as two_sum
