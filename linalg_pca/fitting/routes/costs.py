"""What each route is expected to cost. How much to risk on these estimates is decided in plan.py.

The unit is one multiply-add in a large dense matrix product. The figures are approximate ratios
of speeds. A wrong one can cost time, but never accuracy.
"""

from linalg_pca.fitting.job import Shape

# Forming the matrix.
DENSE_MATRIX = 0.5  # times N·d·order: one triangle of a product
SPARSE_COVARIANCE = 2  # times entries·d
SPARSE_TO_DENSE = 200  # times N·d: a sparse table's Gram matrix is made from dense blocks

# Solving it.
MATRIX_PRODUCT = 2  # times order², for each vector that Lanczos multiplies
WHOLE_SOLVE = 8  # times order³
HARD_WHOLE_SOLVE = 10  # times order³, where Lanczos has failed on the matrix
SECOND_PASS = 4  # times N·d·order: such a matrix is likely to need one

# Multiplying one vector by Z and then Zᵀ, in a block of eight.
DENSE_PRODUCT = 7  # times N·d
SPARSE_PRODUCT = 15  # times entries
SPARSE_PRODUCT_ROW = 30  # times N
ORTHOGONALISATION = 50  # times (k + SPARE_VECTORS)·d, to keep the Lanczos basis orthogonal
SPARE_VECTORS = 30

# Correcting a float32 covariance on its leading vectors.
CORRECTED_SPARES = 6  # vectors beyond those wanted, which open a gap below the last
TWO_READINGS = 40  # times N·d

# How many vectors Lanczos multiplies to find k pairs: a fixed number, and more for each pair.
MIN_PRODUCTS = 70  # on a spectrum that falls quickly
MIN_PRODUCTS_PER_PAIR = 4
USUAL_PRODUCTS = 250  # between what a falling spectrum takes and what a flat one does
USUAL_PRODUCTS_PER_PAIR = 12


def min_products(k: int) -> int:
    return MIN_PRODUCTS + MIN_PRODUCTS_PER_PAIR * k


def usual_products(k: int) -> int:
    return USUAL_PRODUCTS + USUAL_PRODUCTS_PER_PAIR * k


def table_product(shape: Shape) -> float:
    """Return the cost of multiplying one vector by Z and then Zᵀ."""
    if shape.sparse_entries is None:
        return DENSE_PRODUCT * shape.n * shape.d
    return SPARSE_PRODUCT * shape.sparse_entries + SPARSE_PRODUCT_ROW * shape.n


def lanczos_step(shape: Shape, k: int) -> float:
    """Return the cost of one such product in a search for k pairs."""
    return table_product(shape) + ORTHOGONALISATION * (k + SPARE_VECTORS) * shape.d


def forming_matrix(shape: Shape) -> float:
    n, d, entries, _ = shape
    if entries is None:
        return DENSE_MATRIX * n * d * shape.order
    if shape.is_tall:
        return SPARSE_COVARIANCE * entries * d
    return n * d * (DENSE_MATRIX * n + SPARSE_TO_DENSE)


def solving_matrix(shape: Shape, k: int) -> float:
    """Return the cost of k pairs of the formed matrix, by the cheaper of the two solvers."""
    by_lanczos = usual_products(k) * MATRIX_PRODUCT * shape.order**2
    return min(by_lanczos, WHOLE_SOLVE * shape.order**3)


def correcting_pass(shape: Shape, k: int) -> float:
    """Return the cost of multiplying k vectors and their spares by Z and then Zᵀ, all at once."""
    return shape.n * shape.d * (2 * (k + CORRECTED_SPARES) + TWO_READINGS)


def corrected_matrix(shape: Shape, k: int) -> float:
    """Return the cost of k pairs of a float32 covariance that is corrected once."""
    return forming_matrix(shape) / 2 + correcting_pass(shape, k) + 2 * solving_matrix(shape, k)


def solving_hard_matrix(shape: Shape) -> float:
    """Return the cost of a whole solve and its second pass."""
    return HARD_WHOLE_SOLVE * shape.order**3 + SECOND_PASS * shape.n * shape.d * shape.order
