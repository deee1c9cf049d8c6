"""Block Lanczos (Golub and Underwood) with thick restarts (Wu and Simon). Vectors are rows.

From the top down:

    missed_copies   runs Lanczos again until no copy of a repeated eigenvalue is missing
    convergence     stops a run, and keeps the best pairs of all runs
    iteration       one run: when to look at the Ritz pairs, and what a restart keeps
    basis           the Lanczos step, the Rayleigh-Ritz step and the restart
    gram_schmidt    keeps the basis orthonormal

`which` says which pairs are the best, and `unseen` whether a run can have overlooked a better one.
They see the matrix as an `Operator`, from `operators`. `inputs` makes one of a caller's matrix.
Afterwards, `small_values` says whether the matrix's large rows have cost the values their digits.
`advice` tells a caller how to do what Lanczos alone cannot.
"""
