"""The singular value decomposition, by one-sided Jacobi.

Let X be A or Aᵀ, whichever is wide. An orthogonal Q that makes the rows of QX orthogonal gives
X = QᵀΣY: the lengths of those rows are the singular values, and their directions are the rows of Y.

    call        checks the arguments, and chooses a route
    dense       all the triplets of an array or a stack, by one of the next two
    lanes       small matrices, one in each vector lane, by rotations alone
    large       one larger matrix, preconditioned by the eigenvectors of XXᵀ
    lq          reduces a graded or nearly singular matrix to a triangle, for `large`
    bidiagonal  corrects the small values of a bidiagonal matrix, by bisection
    truncated   the k largest triplets, by Lanczos, of one of the `operands`
    triplets    the result that they all return
"""
