"""How the kernels of this folder cut their work. It depends on the sizes alone."""

# Enough to keep 64 threads busy to the end.
_MAX_STACK_TASKS = 256
#: This many vectors stay in the level-2 cache together, up to order 2,000 or so.
VECTORS_PER_TASK = 16
#: The work of one complex multiply-add on a vector's entry, in the units of `parallel_for`.
ENTRY_WORK = 16


def stack_tasks(count: int) -> int:
    """Return how many tasks share `count` matrices, or batches of vectors."""
    return min(count, _MAX_STACK_TASKS)
