"""Eigensolvers side by side: loading a user's own, and timing each within a budget."""
