"""Av = λBv for a positive definite B, by Cholesky's reduction to a standard problem.

solve           validate, reduce, solve and transform back, in that order
reduce          finds L with LᵀBL = I, and C = LᵀAL
refusals        looks into what the reduction doubted, and words the errors
back_transform  turns the eigenvectors Y of C into V = LY
embedding       a complex pair as a real one of twice the order
"""
