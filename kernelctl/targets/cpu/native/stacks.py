"""What calls need to know of the running thread: where its stack ends, and room for a trace."""

from kernelctl.targets.cpu import abi
from kernelctl.targets.cpu.native.layouts import Record
from kernelctl.targets.cpu.native.system import stack_bounds, thread_local
from kernelctl.targets.cpu.native.writer import (
    RecordPointer,
    choose,
    give,
    greatest,
    public,
    scratch,
    static,
    when,
)

# Left free below the last check: for one more frame, the C library and a signal handler.
_RESERVE_BYTES = 32 << 10
# A stack with no limit would let endless recursion take all the memory first.
_MOST_BYTES = 1 << 30
# Taken on trust on a stack that is not the thread's own, such as a coroutine's.
_UNKNOWN_BYTES = 16 << 10

_THREAD = Record(*abi.THREAD_FIELDS, size=abi.THREAD_BYTES)


@public(abi.THREAD, "", "ptr")
def thread_record() -> None:
    address = thread_local("kc.thread_key", _THREAD.size)
    with when(address == 0):  # out of memory, so no call may go deeper
        spare = RecordPointer(_THREAD, static("kc.spare_thread", _THREAD.size))
        spare.limit = (1 << 63) - 1
        give(spare.address)
    thread, here = RecordPointer(_THREAD, address), scratch(8)
    with when(thread.top == 0):
        bottom, thread.top = stack_bounds()
        thread.bottom = greatest(bottom, thread.top - _MOST_BYTES)
    is_own = (thread.bottom < here) & (here < thread.top)
    thread.limit = choose(is_own, thread.bottom + _RESERVE_BYTES, here - _UNKNOWN_BYTES)
    give(address)
