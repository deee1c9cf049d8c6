"""Making a fit: `pca`, and `pca_stack`. The folder `fit` holds the result, and what uses it."""
