"""Complex Hermitian matrices, each reduced to a real symmetric one. Start reading at `solve`."""
