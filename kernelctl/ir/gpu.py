"""A kernel mapped to a GPU: a host program, and the device functions that it launches.

A device function's body holds only these statements:

    Let, Declare, Assign, If, While, Block, Leave
    For        serial, with a constant step; its counter and bounds are all i32 or all i64
    Load       of an array with one axis, offset 0 and stride 1. The index counts elements, is i32
    Store      or i64, and is signed. No element is a bool.
    Update     atomic and relaxed. The value has the element's type, and `Capabilities.atomics`
               lists the pair.
    Exchange   compare-and-swap, on u32 or u64
    Barrier    reached by every thread of its workgroup

Faults are ordinary code by then: an Exchange claims the record, and stores fill it in.

The base of an access is either a `LocalArray`, which is never used in any other way, or a pointer
to global memory. A pointer is a 64-bit device address. It can be copied, selected, moved by
`advance` and `bitcast` to and from u64, and the memory there can be read as any type.

A vector has 2 or 4 lanes of 32 bits, or 2 of 64. It is made only by a Load or by `pack`, and used
only by a Store or by `extract` with a constant lane. A vector access covers adjacent elements and
is aligned to its whole size. Any other access is aligned to its element.

The operators are the scalar ones of operators.py, with `operators.GPU` and `estimate_rsqrt`. Those
of `LIBRARY`, and float `floor_divide` and `modulo`, are gone.
"""

from typing import Literal, NamedTuple

from kernelctl.errors import Span
from kernelctl.ir.nodes import Body, Variable
from kernelctl.ir.types import I32, I64, POINTER, U32, U64, Type

# The runtime defines these two for the host program. The record is
# { u32 code, site; i64 values[4] }. Whoever changes `code` from zero may fill in the rest, and any
# code but zero asks the device to stop.
RECORD = Variable("record.0", POINTER)
FIRST_GROUP = Variable("first_group.0", I64)  # of each part of a launch that it has to split
FAULTED, STOPPED = 1, 2
# The host faults at this site for a grid that could not be counted in an i64, or ever finish.
GRID_SITE, MOST_ITERATIONS = -1, 1e18

VECTOR_BYTES = 16  # the widest access

_INTEGER_ATOMICS = ("add", "and", "or", "xor", "min", "max")


def integer_atomics(*types: Type) -> frozenset[tuple[str, Type]]:
    return frozenset((operator, type) for operator in _INTEGER_ATOMICS for type in types)


class Tuning(NamedTuple):
    """The sizes and thresholds by which the mapping decides what is faster on a device."""

    # Threads in a workgroup, by what it does.
    grid_workgroup: int = 256  # an iteration or a few for each thread
    allocating_workgroup: int = 64  # the same, where each thread has arrays of its own
    team_workgroup: int = 128  # one iteration, whose inner pranges the threads share
    histogram_workgroup: int = 1024  # updates of private copies, which it then merges
    all_pairs_workgroup: int = 256  # an iteration each, over elements staged in shared memory
    finishing_workgroup: int = 1024  # the one that combines the partial results of a reduction

    # Choosing a mapping.
    cheaper_than_a_launch: int = 64  # iterations of a prange in a serial loop, run by one thread
    one_thread_iterations: int = 32  # an inner prange this short stays in one thread
    enough_threads: int = 4096  # an outer prange this long gets a thread for each iteration
    long_row: int = 64  # a shorter one would leave most of a workgroup idle
    ragged_lanes: int = 8  # threads to a row whose length the data decide, as most are short
    widest_tile: int = 64  # threads; a wider one would waste more of them at the end of a row
    transposed_sides: tuple[int, ...] = (64, 32, 16)  # of a tile, the best first
    reduction_waves: int = 4  # a reduction has this many times the workgroups that fill the device
    fan_in: int = 16  # the most partial results that one thread reads

    # What one thread holds.
    thread_iterations: int = 4  # keeps enough loads in flight to fill the memory bus
    loads_in_flight: int = 32  # the most, when it fetches its part of a tile
    block_sides: tuple[int, ...] = (8, 4)  # of its square of a contraction's results, best first
    block_registers: int = 64  # the most for those results
    # The most iterations of a staged loop to unroll. Left to itself, a driver may unroll until the
    # registers spill.
    staged_unroll: int = 16
    row_elements: tuple[int, ...] = (8, 32)  # of a row kept in registers, in each version
    row_registers: int = 96  # the most for all such rows
    private_bytes: int = 2048  # for all its local arrays; larger ones go to device memory

    # Shared and device memory.
    contraction_stretch: int = 8  # iterations of a contraction's inner loop between barriers
    histogram_bytes: int = 32 << 10  # of shared memory, for all the private copies
    own_slot_bytes: int = 1024  # past this, reductions share their slots and pay a barrier for it
    scratch_bytes: int = 1 << 28  # fewer workgroups run, if that keeps one array's slots under this

    # A uniform value of this many operations is computed by the host and passed as a parameter.
    worth_a_parameter: int = 3
    integer_division_operations: int = 20  # there is no divider
    float_division_operations: int = 10  # and as many for a square root

    # Polling the stop flag.
    iterations_between_polls: int = 1 << 12  # a power of two, since each poll is an atomic
    # Seconds of work on a fast device: the iterations of one thread, and those of them all.
    unpolled_in_a_thread: float = 2.0**26
    unpolled_in_all: float = 2.0**46
    # About how many threads share the outermost `prange` of a nest, and any other.
    outer_threads: float = 2.0**16
    inner_threads: float = 2.0**8


class Capabilities(NamedTuple):
    """What the mapping may assume of a device. All of it is in the target's identity."""

    # Threads `k * subgroup` up to `(k + 1) * subgroup` of a workgroup are exactly one subgroup.
    # With 1, the code has no shuffle.
    subgroup: int = 32
    workgroup: int = 1024  # the most threads in a workgroup; at least 128
    shared_bytes: int = 48 * 1024  # at least 16 KiB
    groups: int = (1 << 31) - 1  # the most workgroups in a launch; the runtime splits larger ones
    resident_threads: int = 1 << 18  # about how many fill the device
    # Updates that are one instruction in global and in shared memory. Others become Exchange loops.
    atomics: frozenset[tuple[str, Type]] = integer_atomics(I32, U32, I64, U64)
    fma: bool = True  # `muladd` is rounded once
    estimate_bits: int = 22  # precision of `estimate_rsqrt`
    tuning: Tuning = Tuning()


class LocalArray(NamedTuple):
    """Unset memory of a workgroup ("shared") or of a thread ("private")."""

    variable: Variable
    space: Literal["shared", "private"]
    element: Type
    count: int  # type: ignore[assignment]  # a multiple of `lanes`
    lanes: int = 1  # of its vector accesses, which all have as many; it may have scalar ones too


class DeviceFunction(NamedTuple):
    """One entry point. Workgroups and grids have one axis."""

    name: str  # the kernel's entry point for the first function, with a suffix for the others
    parameters: tuple[Variable, ...]  # pointers, and scalars of 32 or 64 bits; widest first
    group: Variable  # i32, defined on entry: the workgroup's number in this launch
    thread: Variable  # i32, defined on entry: the thread's number in its workgroup
    workgroup: int
    arrays: tuple[LocalArray, ...]
    body: Body
    span: Span
    residents: int = 1  # workgroups that should fit a multiprocessor, which limits the registers
    # The position of the parameter that takes the launch's scalars to the host. One thread stores
    # each word once, and the host loads them before it does anything else.
    mailbox: int | None = None

    @property
    def shared_bytes(self) -> int:
        return sum(x.count * x.element.size for x in self.arrays if x.space == "shared")


class Program(NamedTuple):
    host: Body
    functions: tuple[DeviceFunction, ...]  # none, if the kernel only computes scalars
