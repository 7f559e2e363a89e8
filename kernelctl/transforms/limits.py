"""Limits that bound compile time and code size. They say nothing about any machine."""

# Code size, in statements unless noted.
UNROLLED_STATEMENTS = 400  # of all the copies of a fully unrolled loop
TILED_STATEMENTS = 100  # of a contraction's inner loop, which each row of a register tile copies
UNROLLED_TILE_STATEMENTS = 100  # of a register tile's inner loop, if it is to be unrolled
PEELED_STATEMENTS = 1000  # of a loop's body, which peeling copies twice
SPLIT_STATEMENTS = 1500  # of a loop's body, which splitting off its edges copies once
PEELED_ITERATIONS = 8  # at each end of a loop
REPLACED_ELEMENTS = 64  # of an array that becomes one variable for each
INLINED_STATEMENTS = 150  # of a function's further copies; they take as long as a small kernel
INLINED_FOR_LANES = 3000  # the same, where a call would keep the loop around it off the lanes
INLINED_MATHS = 5000  # operations in further copies of maths functions: about a second to compile
VECTOR_COPIES = 5  # how often each counts in a vector loop: four registers, and the remainder
MODULE_STATEMENTS = 200_000  # of all that is inlined, past which a kernel is refused
# On a GPU, in the instructions that `weight` estimates.
LIBRARY_WEIGHT = 30  # of one maths function, before it is inlined
INTERLEAVED_WEIGHT = 800  # of all the iterations that one thread interleaves
BLOCK_WEIGHT = 1000  # of one iteration of a contraction, for a thread's whole block of results
ROW_WEIGHT = 2000  # of all the elements of the rows that one thread holds

# How far a search goes.
FUSION_CANDIDATES = 3  # earlier nests that a nest may fuse with
RECYCLING_CANDIDATES = 4  # earlier arrays whose memory a new one may take over
PROMOTED_ELEMENTS = 16  # in one loop, each compared with all its accesses
FORWARDED_ACCESSES = 64  # of a loop whose stores are forwarded, which are compared in pairs
INDUCTION_DEPTH = 4  # of the loops through which a counter is followed
DISTRIBUTED_STATEMENTS = 150  # of a loop that may be split into stages
DISTRIBUTED_STAGES = 5
CROSSING_ACCESSES = 32  # of a loop that may be split, which are compared in pairs
REASSOCIATED_TERMS = 32  # of one sum
REPEATED_DEPTH = 12  # of a loop's expression that is computed again before it
CONDITION_DEPTH = 3  # of the `and`s, `or`s and `not`s that the prover looks through
ELSE_NESTING = 12  # of the `else` branches that stand for early exits
