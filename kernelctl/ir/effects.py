"""What each statement reads, writes and may do, apart from defining its variable.

A pass names the effects that it can tolerate, with `does_only`. It never lists the statements that
it cannot, so a new kind of statement or effect counts as unsafe until a pass says otherwise.
"""

from collections.abc import Iterable
from functools import reduce
from operator import or_

from kernelctl.ir import nodes
from kernelctl.ir.nodes import Array, Statement
from kernelctl.ir.walk import walk

# A set of effects is an int with these bits.
PURE = 0
READ = 1 << 0  # elements of an array
WRITE = 1 << 1  # elements of an array
ATOMIC = 1 << 2  # reads and writes an element in one step, beside other threads
ASSIGN = 1 << 3  # a mutable variable
ALLOCATE = 1 << 4  # memory, which may run out
FAULT = 1 << 5  # may end the kernel with an error
GUARD = 1 << 6  # later statements may rely on its outcome, so nothing that reads moves above it
LEAVE = 1 << 7  # jumps to the end of a Block
RETURN = 1 << 8
DIVERGE = 1 << 9  # may never finish
PRINT = 1 << 10
POLL = 1 << 11  # may end the kernel at the stop flag
SYNCHRONISE = 1 << 12  # waits for other threads, and sees what they wrote
CALL = 1 << 13  # runs a function, whose accesses no Load or Store here shows
FETCH = 1 << 14  # gives what an element held, so the order of iterations shows in its result

# Straight computation on variables and elements, which always runs to its end.
COMPUTE = READ | WRITE | ASSIGN
EXIT = LEAVE | RETURN
# What one thread's own statements do, where each access is a Load, a Store or an Update. A pass
# that minds only some of these tolerates `ORDINARY & ~those`.
ORDINARY = COMPUTE | ATOMIC | ALLOCATE | FAULT | GUARD | EXIT | DIVERGE | PRINT | POLL

# The statement's own effects. Those of the bodies inside it are added by `effects`.
_TABLE: dict[type, int] = {
    nodes.Let: PURE,
    nodes.Declare: PURE,
    nodes.Assign: ASSIGN,
    nodes.Reduce: ASSIGN | FAULT,
    nodes.Index: GUARD | FAULT,
    nodes.Check: GUARD | FAULT,
    nodes.Load: READ,
    nodes.Store: WRITE,
    nodes.Update: READ | WRITE | ATOMIC,
    nodes.Atomic: READ | WRITE | ATOMIC | FETCH,
    nodes.Exchange: READ | WRITE | ATOMIC,
    nodes.Allocate: ALLOCATE,
    nodes.Table: PURE,
    nodes.If: PURE,
    nodes.For: PURE,
    nodes.While: DIVERGE,
    nodes.Block: PURE,
    nodes.Leave: LEAVE,
    nodes.Return: RETURN,
    nodes.Call: CALL,
    nodes.Print: PRINT,
    nodes.Parallel: PURE,
    nodes.Poll: POLL,
    nodes.Barrier: SYNCHRONISE,
    nodes.Launch: SYNCHRONISE | POLL,
}


def own_effects(statement: Statement) -> int:
    found = _TABLE[type(statement)]
    if type(statement) is nodes.Call:
        accesses = READ * bool(statement.reads) | WRITE * bool(statement.writes)
        return found | accesses | statement.effects
    # Only a statement with a site can fault.
    return found & ~FAULT if found & FAULT and statement.site is None else found  # type: ignore[union-attr]


def effects(body: Iterable[Statement]) -> int:
    """Those of every statement, at any depth."""
    return reduce(or_, [own_effects(x) for x in walk(body) if type(x) is not nodes.Let], PURE)


def does_only(body: Iterable[Statement], tolerated: int) -> bool:
    return not effects(body) & ~tolerated


def may(body: Iterable[Statement], effect: int) -> bool:
    """Whether any statement has any of these effects."""
    return bool(effects(body) & effect)


def arrays_read(statement: Statement) -> tuple[Array, ...]:
    if type(statement) is nodes.Call:
        return statement.reads
    return (statement.array,) if _TABLE[type(statement)] & READ else ()  # type: ignore[union-attr]


def arrays_written(statement: Statement) -> tuple[Array, ...]:
    if type(statement) is nodes.Call:
        return statement.writes
    return (statement.array,) if _TABLE[type(statement)] & WRITE else ()  # type: ignore[union-attr]
