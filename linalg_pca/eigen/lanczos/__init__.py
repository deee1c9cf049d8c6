"""Block Lanczos (Golub and Underwood) with thick restarts (Wu and Simon). Vectors are rows.

From the top down:

    missed_copies   runs Lanczos again until no copy of a repeated eigenvalue is missing
    convergence     stops a run, and keeps the best pairs of all runs
    iteration       one run: the size of its basis, and what a restart keeps
    schedule        when a run looks at its Ritz pairs
    basis           the Lanczos step, the Rayleigh-Ritz step and the restart
    gram_schmidt    keeps the basis orthonormal

`which` ranks the eigenvalues. All of these see the matrix as an `Operator`, from `operators`, and
`inputs` makes an `Operator` of a caller's matrix. Afterwards, `small_values` checks whether the
matrix's large rows have cost the values their digits. `advice` holds the remedies for what Lanczos
cannot do here.
"""
