"""How the threads divide one job.

Thread k always starts at the front of the k-th equal share, so that repeated jobs find their data
in the same cache. Then it takes from the back of the other shares, which leaves their owners the
rest in one piece.
"""

from kernelctl.targets.cpu import abi
from kernelctl.targets.cpu.machine import THREAD_COSTS
from kernelctl.targets.cpu.native.layouts import MAX_THREADS, Record
from kernelctl.targets.cpu.native.system import prefetch
from kernelctl.targets.cpu.native.writer import (
    Condition,
    RecordPointer,
    Word,
    atomic_load,
    call_address,
    choose,
    counting,
    give_if,
    greatest,
    least,
    leave_if,
    loop,
    routine,
    static,
    store,
    swap_if_equal,
    when,
)

# A share is one word: the unit where its rest starts, and above that, the unit where it ends.
_HALF = 32
_SHARE_BYTES = 128

# One cache line, so that a worker which sees a new generation has the job too.
_JOB = Record("generation", "task", "context", "fault", "threads", "mode")
# The job's iterations, how many of them make a unit, and the units in a chunk.
_PLAN = Record("first", "end", "unit", "smallest", "largest")


def job() -> RecordPointer:
    return RecordPointer(_JOB, static("kc.job", _JOB.size))


def _plan() -> RecordPointer:
    return RecordPointer(_PLAN, static("kc.plan", _PLAN.size))


def _share(index: Word) -> Word:
    return static("kc.shares", MAX_THREADS * _SHARE_BYTES) + index * _SHARE_BYTES


def stopped(fault: Word) -> Condition:
    return atomic_load(fault, "i32") != abi.OK


def chunk(count: Word, cycles: Word, chunk_cycles: int) -> Word:
    """How many of `count` iterations take about `chunk_cycles`."""
    return greatest(count // (cycles // chunk_cycles + 1), 1)


@routine
def deal(first: Word, end: Word, cycles: Word, threads: Word) -> None:
    """Shares out the iterations from `first`, where all of those below `end` take `cycles`."""
    unit = ((end - first) >> _HALF - 2) + 1
    units = (end - first - 1) // unit + 1
    each = units // threads
    extra = units - each * threads
    plan = _plan()
    plan.first, plan.end, plan.unit = first, end, unit
    plan.smallest = smallest = chunk(end // unit, cycles, THREAD_COSTS.smallest_chunk_cycles)
    largest = chunk(end // unit, cycles, THREAD_COSTS.largest_chunk_cycles)
    plan.largest = least(largest, greatest(each // THREAD_COSTS.chunks_in_a_share, smallest))
    with counting(0, threads) as index:
        start = index * each + least(index, extra)
        store(_share(index), start | (start + each + choose(index < extra, 1, 0)) << _HALF)


def fetch_ahead(index: Word) -> None:
    """The caller has just written all that `work` reads, so take those cache misses together."""
    for address in (_share(index), _plan().address, job().context, job().fault):
        prefetch(address)


@routine
def work(index: Word) -> None:
    """Chunks shrink as a share runs out, so that the threads finish together."""
    plan, threads, fault = _plan(), job().threads, job().fault
    with counting(index, index + threads) as iteration:
        share, own = (
            _share(choose(iteration < threads, iteration, iteration - threads)),
            iteration == index,
        )
        with loop():
            rest = atomic_load(share)
            start, end = rest & (1 << _HALF) - 1, rest >> _HALF
            leave_if(start >= end)
            give_if(stopped(fault))
            size = least(greatest((end - start) >> 2, plan.smallest), plan.largest)
            size = least(size, end - start)
            with when(swap_if_equal(share, rest, choose(own, rest + size, rest - (size << _HALF)))):
                first = plan.first + choose(own, start, end - size) * plan.unit
                last = first + least(size * plan.unit, plan.end - first)
                call_address(job().task, job().context, first, last, index, fault)
