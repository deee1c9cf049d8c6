"""Now in sums.py."""

from linalg_pca.products.sums import sum_of_parts as sum_of_parts
