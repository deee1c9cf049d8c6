"""The queue of tasks, and what the caller and the workers do with it.

The queue holds one job at a time. The caller posts it and starts on it. Workers claim tasks as they
arrive, and nobody waits for a worker that has not. If the queue is in use, by an outer job or by
another caller, the job runs in the calling thread alone. So jobs nest, callers never deadlock, and
the cores are not oversubscribed. Handing over a task takes well under a microsecond, which lets
steps as short as one Householder reflection use every core.

*Work* is counted in multiply-adds at the speed of a matrix product: about 50 in a nanosecond.
"""

import ctypes
import sys

import llvmlite.binding
from numba.core import types

from linalg_pca.runtime.atomics import APART, add, compare_and_swap, pause, read, write
from linalg_pca.runtime.jit import inline, kernel, step
from linalg_pca.runtime.target import IS_X86
from linalg_pca.runtime.tasks import check_signals, raise_for, run_task, thread_entry

#: The least work, about 3 µs, for which it pays to hand tasks to a worker that is awake.
WORTH_SHARING = 150_000
#: The least work, about 12 µs, for which it pays to wake a worker by a system call.
WORTH_WAKING = 600_000
#: A check for Ctrl-C needs the GIL, so there are only about ten in a second.
WORK_BETWEEN_SIGNAL_CHECKS = 5_000_000_000
#: A thread that waits spins for about 10 µs, and then offers its core to any other thread.
SPINS_BETWEEN_YIELDS = 600 if IS_X86 else 25_000
#: After about 0.2 ms without a task, a worker sleeps.
SPINS_BEFORE_SLEEP = 20 * SPINS_BETWEEN_YIELDS
MAX_WORKERS = 63

# The shared words. Idle workers poll the first four, which do not change between jobs.
UNCLAIMED = 0  # A range of tasks: its length times _HIGH_HALF, plus its start.
ENTRY = 1
ARGUMENTS = 2
N_WORKERS = 3  # How many of the workers the thread limit allows now.
FINISHED = APART  # Tasks done by workers. Each adds its count when it finds none left.
STATUS = 2 * APART  # The status of a failed task, or 0. It is read often and seldom written.
RECORDER = STATUS + 1  # 0, or a function that runs and times each job, for benchmarks/cores.
IN_USE = 3 * APART
WORK_SINCE_SIGNAL_CHECK = 4 * APART
IS_ASLEEP = 5 * APART  # One word for each worker,
LOCK = IS_ASLEEP + MAX_WORKERS  # and the address of the lock that it sleeps on.
END_OF_QUEUE = LOCK + MAX_WORKERS

_HIGH_HALF = 2**32
_WAIT = 1

_acquire = types.ExternalFunction("PyThread_acquire_lock", types.intc(types.intp, types.intc))
_release = types.ExternalFunction("PyThread_release_lock", types.void(types.intp))
_yield_core = types.ExternalFunction("linalg_pca_yield", types.intc())
if sys.platform == "win32":
    _system_yield = ctypes.windll.kernel32.SwitchToThread
else:
    _system_yield = ctypes.CDLL(None).sched_yield
llvmlite.binding.add_symbol("linalg_pca_yield", ctypes.cast(_system_yield, ctypes.c_void_p).value)


@kernel
def run_job(entry: int, arguments: int, count: int, work: int) -> None:
    """Run tasks 0 to count − 1 of a job that takes `work` in all. Ctrl-C acts between tasks."""
    is_worth_sharing = count > 1 and work >= WORTH_SHARING and read(N_WORKERS) > 0
    if is_worth_sharing and compare_and_swap(IN_USE, 0, 1):
        status = _run_with_workers(entry, arguments, count, work)
        write(IN_USE, 0)
        raise_for(status)
        return
    for index in range(count):
        raise_for(run_task(entry, arguments, index))
        raise_for(status_after(work // count))


@inline
def _run_with_workers(entry: int, arguments: int, count: int, work: int) -> int:
    write(ENTRY, entry)
    write(ARGUMENTS, arguments)
    if read(RECORDER):
        return run_task(read(RECORDER), work, count)
    write(FINISHED, 0)
    write(UNCLAIMED, count * _HIGH_HALF)  # Last, since this is what the workers look for.
    if work >= WORTH_WAKING:
        _wake(min(count - 1, read(N_WORKERS)))
    own_tasks = 0
    while _claim_and_run(True):
        own_tasks += 1
        _report(status_after(work // count))
    spins = 0
    while own_tasks + read(FINISHED) < count:
        spins = _wait_a_moment(spins)
    return write(STATUS, 0) if read(STATUS) else 0


@step
def _claim_and_run(from_front: bool) -> bool:
    """Run one task, if any is left, and return whether one was.

    Threads take from opposite ends, so that each tends to meet its own data from job to job.
    A claim is one addition. With compare-and-swap, all the threads but one would have to try again.
    """
    if not _has_tasks():
        return False
    unclaimed = add(UNCLAIMED, 1 - _HIGH_HALF if from_front else -_HIGH_HALF)
    length = unclaimed // _HIGH_HALF
    start = unclaimed % _HIGH_HALF
    if length <= 0:  # Others were quicker. The length stays negative until the next job.
        return False
    # The job is read only after the claim, which keeps it from being replaced.
    if read(STATUS) == 0:
        index = start if from_front else start + length - 1
        _report(run_task(read(ENTRY), read(ARGUMENTS), index))
    return True


@inline
def _has_tasks() -> bool:
    return read(UNCLAIMED) >= _HIGH_HALF


@inline
def _report(status: int) -> None:
    if status:
        write(STATUS, status)


@step
def status_after(work: int) -> int:
    """Count this much work as done, and run Python's signal handlers if they are due."""
    if work < WORTH_SHARING or add(WORK_SINCE_SIGNAL_CHECK, work) < WORK_BETWEEN_SIGNAL_CHECKS:
        return 0
    write(WORK_SINCE_SIGNAL_CHECK, 0)
    return check_signals()


@inline
def _wait_a_moment(spins: int) -> int:
    """With more threads than cores, the one that is waited for may need this very core."""
    pause()
    if spins % SPINS_BETWEEN_YIELDS == SPINS_BETWEEN_YIELDS - 1:
        _yield_core()
    return spins + 1


@inline
def _wake(n_workers: int) -> None:
    for worker in range(n_workers):
        if read(IS_ASLEEP + worker) and compare_and_swap(IS_ASLEEP + worker, 1, 0):
            _release(read(LOCK + worker))


@step
def _serve(worker: int) -> None:
    """The life of a worker: run tasks while they come, and then sleep until it is woken."""
    from_front = worker % 2 == 1  # The caller takes from the front, so worker 0 does not.
    while worker >= 0:  # Always true, but Numba needs a loop that can end.
        spins = 0
        while spins < SPINS_BEFORE_SLEEP and worker < read(N_WORKERS):
            own_tasks = 0
            while _claim_and_run(from_front):
                own_tasks += 1
            if own_tasks:
                add(FINISHED, own_tasks)
            spins = 0 if own_tasks else _wait_a_moment(spins)
        write(IS_ASLEEP + worker, 1)
        posted_meanwhile = _has_tasks() and worker < read(N_WORKERS)
        # If another thread cleared IS_ASLEEP first, it releases the lock, so this one must take it.
        if not (posted_meanwhile and compare_and_swap(IS_ASLEEP + worker, 1, 0)):
            _acquire(read(LOCK + worker), _WAIT)


@kernel
def worker_entry() -> int:
    """Return the address of the C function that a worker's thread runs."""
    return thread_entry(_serve)
