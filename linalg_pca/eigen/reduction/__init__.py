"""Cholesky's and Householder's reductions, and divide and conquer."""
