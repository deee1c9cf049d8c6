"""`parallel_for`: how a kernel uses all the cores. `queue` has the mechanism.

A kernel cuts its job into tasks by the size of the problem alone. So results do not depend on the
number of threads.
"""

from typing import Any

from numba.core import types
from numba.extending import intrinsic

from linalg_pca.runtime.jit import inline
from linalg_pca.runtime.queue import run_job, status_after
from linalg_pca.runtime.tasks import call_kernel, emit_job, raise_for
from linalg_pca.runtime.workers import follow_thread_limit as follow_thread_limit


@intrinsic
def parallel_for(typing: Any, task: Any, arguments: Any, count: Any, work: Any) -> Any:
    """Run the step ``task(i, *arguments)`` for each i below `count`.

    `work` is the time that all the tasks take, counted in the multiply-adds that a matrix product
    would do meanwhile. It decides whether to share them.
    """
    task_signature = task.get_call_type(typing, (types.intp, *arguments), {})
    emit_run = call_kernel(typing, run_job, (types.intp,) * 4)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        job = emit_job(context, builder, task, task_signature, arguments, args[1])
        return emit_run(context, builder, [*job, *args[2:]])

    return types.void(task, arguments, types.intp, types.intp), emit


@inline
def even_share(task: int, tasks: int, count: int) -> range:
    """Return the items, of `count`, that belong to one of `tasks` tasks of nearly equal size."""
    return range(count * task // tasks, count * (task + 1) // tasks)


@inline
def fixed_share(task: int, size: int, count: int) -> range:
    """Return the items that belong to a task, if each but the last takes `size` of them."""
    return range(task * size, min((task + 1) * size, count))


@inline
def allow_interrupt(work: int) -> None:
    """Let Ctrl-C act here, in a long loop that shares nothing."""
    raise_for(status_after(work))
