"""Find the global memory that a barrier has to order. Ordering the rest would cost speed."""

from collections.abc import Iterable, Iterator

from kernelctl.ir.gpu import RECORD, DeviceFunction
from kernelctl.ir.nodes import (
    Assign,
    Barrier,
    Body,
    Declare,
    Exchange,
    For,
    Launch,
    Let,
    Load,
    Statement,
    Store,
    Update,
    Variable,
    While,
)
from kernelctl.ir.types import POINTER
from kernelctl.ir.walk import bodies, contains, reads, variables_in, walk

Access = Load | Store | Update | Exchange
# For each variable that is computed from pointers, the arguments and allocations it may lead into.
Origins = dict[str, set[str]]


def passed_between_threads(
    source: DeviceFunction, launches: Iterable[Launch], host: Body
) -> set[str]:
    """The pointers through which, after a barrier, a thread may read or replace another's work."""
    if not contains(source.body, Barrier):
        return set()
    on_host = _origins(host, {})
    given: Origins = {x.name: set() for x in source.parameters if x.type == POINTER}
    for launch in launches:
        for parameter, argument in zip(source.parameters, launch.arguments, strict=True):
            if parameter.type == POINTER:
                given[parameter.name] |= _reached(variables_in([argument]), on_host)
    origins = _origins(source.body, given)
    ignored = {RECORD.name, *(array.variable.name for array in source.arrays)}
    read: set[str] = set()
    writes: dict[str, set[int]] = {}  # with the number of barriers before each
    barriers = 0
    for statement in _in_running_order(source.body):
        barriers += isinstance(statement, Barrier)
        if isinstance(statement, Access) and statement.array.base.name not in ignored:
            for origin in _reached([statement.array.base], origins):
                if isinstance(statement, Load):
                    read.add(origin)
                else:
                    writes.setdefault(origin, set()).add(barriers)
    passed = {name for name, times in writes.items() if name in read or len(times) > 1}
    return {name for name, reached in origins.items() if reached & passed}


def _in_running_order(body: Body) -> Iterator[Statement]:
    """A loop with a barrier is visited twice, since an iteration's stores may meet the next's."""
    for statement in body:
        yield statement
        repeats = isinstance(statement, For | While) and contains(statement.body, Barrier)
        for inner in bodies(statement) * (2 if repeats else 1):
            yield from _in_running_order(inner)


def _reached(variables: Iterable[Variable], origins: Origins) -> set[str]:
    """A pointer that is computed from no other is its own origin."""
    own = (origins.get(x.name, [x.name] if x.type == POINTER else []) for x in variables)
    return set().union(*own)


def _origins(body: Body, given: Origins) -> Origins:
    statements = [x for x in walk(body) if isinstance(x, Let | Declare | Assign)]
    origins: Origins = given | {x.variable.name: set() for x in statements}
    growing = True
    while growing:
        growing = False
        for statement in statements:
            found = _reached(reads(statement), origins)
            growing |= not found <= origins[statement.variable.name]
            origins[statement.variable.name] |= found
    # What is left was made of an address in memory.
    anywhere = set().union(*given.values())
    unknown = (x.variable for x in statements if x.variable.type == POINTER)
    return origins | {x.name: anywhere for x in unknown if not origins[x.name]}
