"""Missing cells, predicted by probabilistic PCA of the known ones."""
