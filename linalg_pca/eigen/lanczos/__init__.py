"""Block Lanczos: power iteration that keeps its iterates."""
