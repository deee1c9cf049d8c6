"""Solvers side by side: loading a user's own, timing each within a budget, and ranking them."""
