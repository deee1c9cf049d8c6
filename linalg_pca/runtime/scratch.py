"""Buffers that a step borrows while it runs. They are too large for a thread's stack.

Each thread starts its search at a group of slots of its own, so it nearly always gets the buffer
that it had last, which is still in its core's cache. Buffers are made on first use, and kept.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from linalg_pca.runtime.access import LINE_BYTES
from linalg_pca.runtime.atomics import APART, N_WORDS, compare_and_swap, emit_write, read, write
from linalg_pca.runtime.emit import float64_array
from linalg_pca.runtime.jit import inline, kernel
from linalg_pca.runtime.lowering import at_return
from linalg_pca.runtime.queue import END_OF_QUEUE
from linalg_pca.runtime.tasks import call_kernel

#: The numbers in a buffer: 512 kB, the most that any step asks for.
CAPACITY = 2**16
#: A thread starts at the group (its identifier mod this). Identifiers are often evenly spaced
#: addresses, so a prime above the number of workers gives each thread a different group.
HOME_GROUPS = 67
#: One thread never holds this many buffers at once.
SLOTS_IN_GROUP = 4

# A group's shared words say whether each slot is in use, and then give the buffers' addresses.
_FIRST_GROUP = END_OF_QUEUE // APART + 1
_N_GROUPS = N_WORDS // APART - _FIRST_GROUP
_NO_SLOT = _FIRST_GROUP * APART + APART - 1  # A word that nothing reads.

_thread_number = types.ExternalFunction("PyThread_get_thread_ident", types.ulong())
_allocate = types.ExternalFunction("PyMem_RawMalloc", types.intp(types.intp))


@kernel
def borrow() -> tuple[int, int]:
    """Return the word that marks a slot as in use, and the address of its buffer."""
    slot = _claim_slot()
    if read(slot + SLOTS_IN_GROUP) == 0:
        memory = _allocate(8 * CAPACITY + LINE_BYTES)
        if memory == 0:
            write(slot, 0)
            raise MemoryError
        write(slot + SLOTS_IN_GROUP, memory + -memory % LINE_BYTES)
    return slot, read(slot + SLOTS_IN_GROUP)


@inline
def _claim_slot() -> int:
    group = np.intp(_thread_number() >> 2) % HOME_GROUPS  # Windows numbers its threads in fours.
    while True:
        first = (_FIRST_GROUP + group) * APART
        for slot in range(first, first + SLOTS_IN_GROUP):
            if compare_and_swap(slot, 0, 1):
                return slot
        group = (group + 1) % _N_GROUPS


@intrinsic(prefer_literal=True)
def scratch(typing: Any, rows: Any, columns: Any) -> Any:
    """Return an uninitialised matrix of constant shape that lasts until the step returns.

    Call it outside any loop.
    """
    if not all(isinstance(extent, types.IntegerLiteral) for extent in (rows, columns)):
        return None
    if rows.literal_value * columns.literal_value > CAPACITY:
        raise ValueError(f"A scratch buffer holds {CAPACITY} numbers.")
    emit_borrow = call_kernel(typing, borrow, ())

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        with builder.goto_entry_block():
            held = builder.alloca(cgutils.intp_t)
            builder.store(cgutils.intp_t(_NO_SLOT), held)
        slot, address = cgutils.unpack_tuple(builder, emit_borrow(context, builder, []))
        builder.store(slot, held)
        at_return(builder, lambda last: emit_write(last, last.load(held), cgutils.intp_t(0)))
        data = builder.inttoptr(address, ir.DoubleType().as_pointer())
        return float64_array(context, builder, data, args)

    return types.Array(types.float64, 2, "A")(rows, columns), emit
