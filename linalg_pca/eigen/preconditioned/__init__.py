"""Jacobi's method above order 32, from a start that is nearly diagonal.

Start at `solve`. Its steps are `factor`, `preconditioner`, `one_sided` (with `pairs`) and
`extract`. An indefinite matrix in mixed units, of any order, goes to `implicit`.
"""
