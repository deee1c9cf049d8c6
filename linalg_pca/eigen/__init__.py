"""The tuned eigensolvers: a matrix in, eigenpairs out."""
