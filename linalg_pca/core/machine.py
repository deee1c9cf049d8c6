"""Now in memory.py."""

from linalg_pca.core.memory import large_stacks as large_stacks
