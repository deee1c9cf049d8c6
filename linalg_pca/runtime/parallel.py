"""Sharing a kernel's tasks among threads: ``parallel_for(task, arguments, count, work)``.

The calling thread posts its job on a board and starts on it. Helpers claim tasks as they arrive,
and nobody waits for a helper that has not. If the board is taken, by an outer job or by another
caller, the job runs in the calling thread alone. So jobs nest, callers never deadlock, and the
cores are not oversubscribed. Handing over a task takes well under a microsecond, which lets
steps as short as one Householder reflection use every core.

Tasks are cut by the size of the problem, so results do not depend on the number of threads.
"""

import ctypes
import os
import threading
from contextlib import suppress
from functools import cache
from typing import Any

import llvmlite.binding
import numba
import numpy as np
from numba.core import types
from numba.extending import intrinsic

from linalg_pca.runtime.jit import inline, kernel, step
from linalg_pca.runtime.native import (
    BOARD_SYMBOL,
    IS_X86,
    JOB,
    acquire_lock,
    add,
    check_signals,
    emit_job,
    raise_for,
    read,
    relax,
    release_lock,
    run,
    swap_if,
    write,
)

# Work is counted in multiply-adds at the speed of a matrix product: about 50 per nanosecond.
WORTH_SHARING = 150_000
WORTH_WAKING = 600_000
_BETWEEN_SIGNAL_CHECKS = 5_000_000_000
_PATIENCE = 12_000 if IS_X86 else 500_000  # Idle turns before a helper sleeps: about 0.2 ms.
_MOST_HELPERS = 63

# The words of the board. Those that different threads write lie on different cache lines.
# UNCLAIMED holds a range of tasks: its start in the high half of the word, its length in the low.
_UNCLAIMED, _FUNCTION, _ARGUMENTS, _SEATS = range(4)
_HIGH = 2**32
_FINISHED, _STATUS, _TAKEN, _WORK_DONE, _ASLEEP = 16, 17, 32, 48, 64
_LOCK = _ASLEEP + _MOST_HELPERS

_board = np.zeros(_LOCK + _MOST_HELPERS, np.intp)
llvmlite.binding.add_symbol(BOARD_SYMBOL, _board.ctypes.data)
ctypes.pythonapi.Py_IncRef(ctypes.py_object(_board))  # Helpers outlive the interpreter's clean-up.
_hiring = threading.Lock()


@step
def _run_job(posted: tuple[int, int], count: int, work: int) -> None:
    """Run tasks 0 to count − 1 of a job that takes `work` in all. Ctrl-C acts between tasks."""
    function, arguments = posted
    if count > 1 and work >= WORTH_SHARING and read(_SEATS) > 0 and swap_if(_TAKEN, 0, 1):
        write(_FUNCTION, function)
        write(_ARGUMENTS, arguments)
        write(_FINISHED, 0)
        write(_UNCLAIMED, count)
        _wake(min(count - 1, read(_SEATS)) if work >= WORTH_WAKING else 0)
        while _do_one_task(True):
            _report(_status_after(work // count))
        while read(_FINISHED) < count:
            relax()
        status = write(_STATUS, 0)
        write(_TAKEN, 0)
        raise_for(status)
    else:
        for i in range(count):
            raise_for(run(function, arguments, i) or _status_after(work // count))


@intrinsic
def parallel_for(typing: Any, task: Any, arguments: Any, count: Any, work: Any) -> Any:
    """Run ``task(i, *arguments)`` for each i below `count`, on as many threads as `work` repays."""
    call = task.get_call_type(typing, (types.intp, *arguments), {})
    runner = typing.resolve_value_type(_run_job)
    running = runner.get_call_type(typing, (JOB, types.intp, types.intp), {})

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        job = emit_job(context, builder, task, call, arguments, args[1])
        compiled = _run_job.overloads[running.args]
        context.add_linking_libs([compiled.library])
        return context.call_internal(builder, compiled.fndesc, running, [job, *args[2:]])

    return types.void(task, arguments, types.intp, types.intp), emit


@inline
def allow_interrupt(work: int) -> None:
    """Let Ctrl-C act here, in a long loop that shares nothing."""
    raise_for(_status_after(work))


@step
def _status_after(work: int) -> int:
    # Checking needs the GIL, so it is done about ten times a second.
    if work < WORTH_SHARING or add(_WORK_DONE, work) < _BETWEEN_SIGNAL_CHECKS:
        return 0
    write(_WORK_DONE, 0)
    return check_signals()


@step
def _do_one_task(from_front: bool) -> bool:
    """Threads work from opposite ends, so that each tends to meet its own data from job to job."""
    tasks = read(_UNCLAIMED)
    while tasks % _HIGH and not swap_if(_UNCLAIMED, tasks, tasks - 1 + _HIGH * from_front):
        tasks = read(_UNCLAIMED)
    start, length = tasks // _HIGH, tasks % _HIGH
    if length == 0:
        return False
    # The job is read only after the claim, which keeps it on the board.
    if read(_STATUS) == 0:
        _report(run(read(_FUNCTION), read(_ARGUMENTS), start if from_front else start + length - 1))
    add(_FINISHED, 1)
    return True


@inline
def _report(status: int) -> None:
    if status:
        write(_STATUS, status)


@inline
def _wake(helpers: int) -> None:
    for seat in range(helpers):
        if read(_ASLEEP + seat) and swap_if(_ASLEEP + seat, 1, 0):
            release_lock(read(_LOCK + seat))


@kernel
def _serve(seat: int, forever: bool) -> None:
    while forever:
        idle = 0
        while idle < _PATIENCE and seat < read(_SEATS):
            idle = 0 if _do_one_task(seat & 1 == 1) else idle + 1
            relax()
        write(_ASLEEP + seat, 1)
        posted_meanwhile = read(_UNCLAIMED) % _HIGH > 0 and seat < read(_SEATS)
        if not (posted_meanwhile and swap_if(_ASLEEP + seat, 1, 0)):
            acquire_lock(read(_LOCK + seat), 1)


def follow_thread_limit(size: float) -> None:
    """Seat as many helpers as the limits now allow. Call it before kernels with this much work."""
    if size > 1024:
        seats = min(thread_limit() - 1, _MOST_HELPERS)
        if seats and not _board[_LOCK + seats - 1]:
            _hire(seats)
        _board[_SEATS] = seats


def _hire(seats: int) -> None:
    _serve(0, False)  # Compile here: a fork must not find a helper holding the compiler's lock.
    allocate = ctypes.PYFUNCTYPE(ctypes.c_ssize_t)(("PyThread_allocate_lock", ctypes.pythonapi))
    with _hiring:
        for seat in range(seats):
            if not _board[_LOCK + seat]:
                _board[_LOCK + seat] = allocate()
                name = f"linalg_pca-{seat}"
                threading.Thread(target=_serve, args=(seat, True), name=name, daemon=True).start()


def thread_limit() -> int:
    """Return the least of Numba's and the BLAS's thread limits.

    Between them they follow the processor affinity, NUMBA_NUM_THREADS, OMP_NUM_THREADS and their
    kin, threadpoolctl, and joblib's workers.
    """
    limit = numba.config.NUMBA_NUM_THREADS
    with suppress(ValueError):  # Asking Numba's pool before it has started would start it.
        numba.threading_layer()
        limit = numba.get_num_threads()
    return int(min([limit, *(pool.num_threads or limit for pool in _blas_pools())]))


@cache
def _blas_pools() -> list[Any]:
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def _forget_helpers() -> None:
    global _hiring
    _board[:], _hiring = 0, threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_helpers)
