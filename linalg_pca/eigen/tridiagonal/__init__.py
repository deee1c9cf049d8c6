"""Householder's tridiagonal form, and its eigenpairs. Start reading at `solve`."""
