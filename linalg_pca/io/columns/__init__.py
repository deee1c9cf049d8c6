"""A file's columns: their names, their roles, and the reading of their cells as numbers."""
