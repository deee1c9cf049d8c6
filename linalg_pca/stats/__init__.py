"""Statistics of a fit, such as diagnostics and varimax, and the methods that build on PCA."""
