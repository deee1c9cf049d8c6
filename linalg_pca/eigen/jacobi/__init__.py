"""Jacobi's method: the rotation and its test, sweeps, stacks, and the one-sided form."""
