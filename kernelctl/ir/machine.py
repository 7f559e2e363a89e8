"""A machine description: every fact and threshold by which the passes decide what is faster.

Passes read `context.machine` and keep no such number themselves. A GPU's own are in ir/gpu.py, and
limits on compile time and code size, which are no fact about a machine, in transforms/limits.py.
The figures are estimates for an ordinary recent core, and are never shown as measurements.
"""

import hashlib
from functools import cache
from typing import NamedTuple

# These two are taken to hold on every machine.
CACHE_LINE = 64  # bytes
LONGEST_STRIDE = 8  # elements; an access gains nothing from neighbours that are further apart


class Cycles(NamedTuple):
    """Rough costs, for one register's worth of work. An operator's is in ir/operators.py."""

    load: float = 0.5
    store: float = 1.0
    update: float = 1.5
    allocation: float = 20.0
    call: float = 1000.0  # with its callee: what inlining leaves has loops, or is recursive
    bounds_check: float = 0.7
    check: float = 0.5
    branch: float = 0.7
    least_iteration: float = 0.1  # what any loop's body counts as, however empty
    line_miss: float = 3.0  # for an access that moves to another cache line each iteration
    carried_latency: float = 3.0  # of a float that each iteration hands to the next
    vector_setup: float = 6.0  # before and after a vector loop, and again for each reduction
    shuffle: float = 0.5  # for each element of the stride, in a strided access
    gathered_lane: float = 0.4  # what each lane of a gather or a scatter adds to a plain access
    updated_lane: float = 1.5  # and of an update that the lanes make one by one
    masked_store: float = 20.0  # without mask registers; AMD runs it as microcode
    masked_lane: float = 2.5  # for each lane of an access that has no masked instruction
    divergence: float = 1.5  # a factor: lanes that finish a loop early wait for the slowest
    # Where a remainder decides the exit, neighbours' trip counts have nothing in common.
    scattered_divergence: float = 6.0
    speculated_operations: int = 8  # that if-conversion may run needlessly, to save a branch
    worth_skipping: float = 8.0  # work that justifies a test for an empty mask
    # An iteration shorter than this loses more to a test for repeated keys than threads and lanes
    # give back.
    worth_a_key_test: float = 15.0


class Memory(NamedTuple):
    """The caches and prefetchers, and the sizes from which it pays to rearrange accesses."""

    first_cache_bytes: int = 32 << 10
    # With fewer bytes in all its arguments, a kernel's output may stay cached for its next reader.
    last_cache_bytes: int = 24 << 20
    prefetch_streams: int = 8  # about as many rows as a prefetcher follows at once
    fill_bytes_per_cycle: float = 8.0  # at which one thread fills and merges private copies
    # With more cycles of work for each element, memory keeps up with a loop down columns; with more
    # for each register, it is not what limits a loop's stores.
    column_bound_cycles: float = 12.0
    store_bound_cycles: float = 20.0
    streamed_run_bytes: int = 2048  # at least, since the lines at each end go through the cache
    strip_columns: int = 1024  # the most that go down a band of rows together
    strip_variables: int = 8  # the most of each column that wait in memory between bands
    strip_least_columns: int = 8  # fewer share a cache line, so strips would only cost
    transposed_tile_edge: int = 128  # elements
    tile_band_rows: int = 528  # that share a packed panel: enough that packing costs a few percent
    tile_least_depth: int = 4  # of a contraction; with less, a panel is not worth making
    tile_most_depth: int = 1 << 15  # and with more, it does not fit any cache
    panel_columns: int = 64  # short rows that are packed together, one to a column
    panel_longest_row: int = 256  # a longer one fills the lanes well by itself
    panel_least_reuse: int = 4  # readings of a row, to repay the copy
    # The most elements of 16-bit floats that are copied for a loop to update them in f32: so many,
    # and so many more for each of its cycles, so that the copy never dwarfs the loop.
    widened_elements: tuple[int, int] = (1 << 16, 4)

    @property
    def streamed_output_bytes(self) -> int:
        """The least output that is written past the cache: a sixth of what overflows it."""
        return self.last_cache_bytes // 6

    @property
    def spread_table_bytes(self) -> int:
        """The largest table that has `update_rows` copies a thread: all stay in the first cache."""
        return self.first_cache_bytes // 8


class Threads(NamedTuple):
    """How a parallel loop is cut up."""

    # A reduction's partial results are combined in order, so changing these two changes its bits.
    most_blocks: int = 256
    block_cycles: int = 4096  # enough to hide the cost of combining a block's lanes
    few_iterations: int = 8  # an outer prange with fewer leaves the threads to the one inside it
    enough_parts: int = 256  # with fewer rows than this to share out, threads take parts of rows
    # A few blocks of unknown length could each take hours, so they count as worth waking threads
    # for: up to so many blocks count as so many cycles each.
    open_blocks: int = 64
    open_block_cycles: int = 1 << 16
    private_bytes: int = (
        128 << 20
    )  # of all threads' copies of an array; past it, updates are atomic


class Loops(NamedTuple):
    """The lengths and sizes at which a loop transformation starts or stops paying."""

    # Trip counts to assume when choosing the loop to vectorise.
    dimension_trips: int = 512  # of a loop over a dimension
    data_trips: int = 16  # of one whose length depends on data
    # And when deciding whether to start threads. Guessing high costs a few microseconds of waking
    # them; guessing low could idle them for hours.
    unknown_trips: int = 1024
    acting_share: float = 0.15  # of the blocks of a skimmed loop, those assumed to run in full
    full_unroll_trips: int = 9  # a 3 x 3 window, flattened
    scalar_unroll: int = 4  # copies of a small scalar loop's body, to spend less on counting
    scalar_unroll_statements: int = 16
    # Each row of a register tile takes an address register, and may share its cache set with all
    # the others. LLVM also loads every row's value before it uses any, and spills past this many.
    register_tile_rows: int = 8
    contraction_least_trips: int = 8  # of a contraction's rows and depth, to reorder it for tiling
    register_tile_unroll: int = 2  # without it, a quarter of the instructions compute addresses
    peel_least_trips: int = 64  # a loop that must be shorter is left whole
    interchange_least_trips: int = 16  # likewise, for each loop of the nest
    transposed_statements: int = (
        60  # a longer body is bound by its arithmetic, and too large to copy
    )
    fused_statements: int = 400  # beyond this, a fused loop's values no longer fit the registers
    # A vector loop keeps several registers a value only if it is shorter than the first of these,
    # or than the second if it gathers. With shuffles, only one longer than the third has a second.
    interleaved_statements: int = 300
    interleaved_gather_statements: int = 30
    interleaved_shuffle_statements: int = 20
    scratch_lanes: int = 32  # the most for a loop whose iterations each have an array
    independent_stores: int = 6  # so many results hide latency themselves, and fill 16 registers
    # A vector load of what an earlier iteration stored waits for that store, so lanes pay only at a
    # distance of this many registers. A load that straddles two stores cannot be forwarded at all.
    forwarded_vectors: int = 2
    straddled_vectors: int = 8
    tested_vectors: int = 4  # where the distance is known only at run time
    forwarded_distance: int = 4  # iterations for which a stored value stays in a register
    distributed_strip: int = 128  # iterations that go through one stage of a loop before the next
    distributed_least_trips: int = 16
    distributed_gain: float = 1.3  # that the estimate must promise, to repay the longer compile
    settling_strip: int = 2048  # iterations before a reduction first looks whether it is settled
    settling_parts: int = 8  # and it looks at least so often
    narrow_sum_block: int = 4096  # iterations whose sum is kept narrow, between widenings
    polled_strip: int = 4096  # iterations of a light innermost loop between two polls
    unpolled_trips: int = 1 << 16  # an innermost loop this short ends soon enough without a poll


class Machine(NamedTuple):
    """The defaults describe the x86-64 baseline."""

    vector_bits: int = 128
    vector_registers: int = 16
    fma: bool = False
    rounding: bool = False  # floor, ceil, trunc and rint are instructions
    masked_bits: int | None = None  # the narrowest element with masked loads and stores
    mask_registers: bool = False  # masks are single bits, as on AVX-512
    estimate_bits: int = 11  # precision of the reciprocal square root estimate
    architecture: str = "x86_64"
    update_rows: int = 4  # copies of a small table that keep repeated updates from queueing
    half_conversions: bool = False  # f16 to and from f32 is an instruction
    cycles: Cycles = Cycles()
    memory: Memory = Memory()
    threads: Threads = Threads()
    loops: Loops = Loops()

    def can_mask(self, bits: int) -> bool:
        """Whether one instruction loads or stores some of a vector's elements of this width."""
        return self.masked_bits is not None and bits >= self.masked_bits


@cache
def fingerprint(description: tuple[object, ...]) -> str:
    """A digest of every field of a description, for the identity of its target."""
    fields = [sorted(map(repr, x)) if isinstance(x, frozenset) else x for x in description]
    return hashlib.sha256(repr(fields).encode()).hexdigest()[:16]
