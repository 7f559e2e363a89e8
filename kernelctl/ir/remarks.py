"""The compiler's account of what it decided and why, in the user's terms."""

from typing import Literal, NamedTuple

from kernelctl.errors import Span

Topic = Literal[
    "warning",  # also raised as a KernelWarning
    "widening",
    "types",  # a loop is compiled for several
    "threads",
    "lanes",
    "scalar",  # why a loop has no lanes; the hint is the fix
    "access",
    "hoist",
    "overflow",
    "unroll",
    "tiling",
    "fusion",
    "random",
    "scatter",
    "memory",
    "message",
]
Pattern = Literal["uniform", "contiguous", "strided", "gathered"]


class Remark(NamedTuple):
    """One decision. A remark about a loop has the span of that loop."""

    topic: Topic
    span: Span
    message: str
    hint: str = ""


class AccessPattern(NamedTuple):
    """How the lanes of a loop read or write an array."""

    array: str
    writes: bool
    pattern: Pattern


class LoopVerdict(NamedTuple):
    """What became of one loop of the source."""

    span: Span
    depth: int
    parallel: bool  # written as a prange
    threads: bool
    lanes: int  # 1 unless this very loop is spread over the lanes
    nest_has_lanes: bool  # this loop, one around it or one inside it has lanes
    note: str
    hint: str
    accesses: tuple[AccessPattern, ...]


class KeptCheck(NamedTuple):
    """A bounds check that still runs at each access on the fast path."""

    span: Span
    array: str
    reason: str
