"""How `pca` keeps its promise on each variance: a relative error under 1e-11, or that of an SVD.

Z is the centred table, S = ZᵀZ its covariance, s_j the deviation of column j, and ε = 2.2e-16.
A component has a variance λ and a unit axis w. Its scores are Zw. Three terms are used throughout:

loading variance
    Σ w_j²·s_j², which λ would be if the columns were uncorrelated. Rounding moves entry (i, j) of
    S by about ε·s_i·s_j, and so moves λ by about ε times its loading variance.
error scale
    The number e for which a computed λ errs by about ε·e. After Jacobi's method, e is the loading
    variance (Demmel and Veselić, 1992). After Lanczos iteration it is 10·λ₁, and after any other
    solver λ₁, where λ₁ is the largest variance.
resolved
    λ is resolved if e ≤ 1000·λ. Its relative error is then about 1000·ε = 2e-13, or less.

`pca` makes a *second pass* over the table if a variance that it needs is not resolved. With
Jacobi's method, columns in very different units cause none, since e shrinks with λ. Collinear
columns cause one, since they cancel in λ and not in e.

resolution.py        the thresholds on λ/e
spectrum.py          the eigenpairs of S, and their loading variances
refine.py            the decision on a second pass
second_pass.py       that pass, for eigenvectors of ZᵀZ
gram_axes.py         its counterpart, for eigenvectors of ZZᵀ
dropped_variance.py  the sum of the variances that a fit does not keep
lost_variance.py     the refusal of tables whose small components no pass can recover
"""
