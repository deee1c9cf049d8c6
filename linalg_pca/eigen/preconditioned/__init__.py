"""Jacobi's method above order 32, from a start that is nearly diagonal.

Start at `solve`. Its steps are in `factor`, `preconditioner`, `one_sided` (with `pairs`) and
`null_space`. A graded indefinite matrix, of any order, goes to `implicit`.
"""
