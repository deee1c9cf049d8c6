"""The pivot orders are in `rotations`."""

from linalg_pca.textbook.rotations import ORDERS as ORDERS
