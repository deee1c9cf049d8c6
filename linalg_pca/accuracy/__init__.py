"""The accuracy of PCA: what rounding does to a variance, and the second pass that recovers it."""
