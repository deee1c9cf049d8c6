"""Now in gram.py."""

from linalg_pca.products.gram import STRIP_WIDTH as STRIP_WIDTH
from linalg_pca.products.gram import add_strip_products as add_strip_products
from linalg_pca.products.gram import empty_strips as empty_strips
from linalg_pca.products.gram import parts_for as parts_for
from linalg_pca.products.gram import transpose_into as transpose_into
