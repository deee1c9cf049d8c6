"""The generalised problem Av = λBv, for a positive definite B, by Cholesky's reduction.

The two matrices (A, B) together are called a pencil.

solve      validate, reduce, solve and transform back, in that order
reduce     finds L with LᵀBL = I, and C = LᵀAL, and turns the eigenvectors Y of C into V = LY
refusals   checks in full the pencils that the reduction flagged, and words the errors
"""
