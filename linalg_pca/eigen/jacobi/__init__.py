"""Jacobi's method itself: two-sided rotations, which do all the work up to order 32.

Start at `stacks`, which runs the `sweeps`. Larger matrices go to `eigen.large_routes`.
"""
