"""Jacobi's method. `rotation` holds the rotation that both forms share.

Up to order 32, two-sided rotations do all the work. Start at `stacks`, which runs the `sweeps`.

Above it, start at `preconditioned`. Its steps are `factor`, `precondition`, `one_sided` (with
`pairs`) and `extract`.

An indefinite matrix in mixed units, of any order, goes to `implicit`.
"""
