"""Pivoted Cholesky, Householder's tridiagonal form, and divide and conquer on that form."""
