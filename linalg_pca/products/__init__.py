"""Dense, symmetric and sparse matrix products, on our own threads."""
