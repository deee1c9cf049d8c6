"""Triangular factorisations, for definite and for indefinite matrices."""
