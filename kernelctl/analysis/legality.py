"""Whether a loop's iterations may run side by side, and if not, what to tell its author."""

from collections import Counter
from collections.abc import Container
from typing import NamedTuple

from kernelctl.analysis.aliasing import Access, Aliases, accesses_in
from kernelctl.analysis.dependence import Dependence, without_repeats
from kernelctl.analysis.reductions import (
    is_declared_reduction,
    is_regroupable,
    reduction_operator,
)
from kernelctl.analysis.variance import Variance
from kernelctl.ir import nodes
from kernelctl.ir.build import TEMPORARY, array_name, stem
from kernelctl.ir.effects import ORDINARY, RETURN, may, own_effects
from kernelctl.ir.nodes import For, Load, Update, Variable
from kernelctl.ir.walk import changed_variables, escaping_labels, walk

_MOST_PAIRS = 2000


class Obstacle(NamedTuple):
    cause: str
    fix: str = ""


def carried_obstacle(loop: For, fast_math: bool) -> Obstacle | None:
    """An exit or a variable that makes the order of iterations matter."""
    if escaping_labels(loop.body) or may(loop.body, RETURN):
        return Obstacle("it can end early", "put a prange around it, or drop the early exit")
    for variable in changed_variables(loop.body):
        name = "a value" if stem(variable.name) == TEMPORARY else repr(stem(variable.name))
        if reduction_operator(loop, variable) is None:
            fix = "compute it from the loop's variable, or put a prange around this loop"
            return Obstacle(f"{name} is carried from one iteration to the next", fix)
        if variable.type.is_float and not (fast_math or is_declared_reduction(loop, variable)):
            fix = "use prange or fast_math=True to allow another order"
            return Obstacle(f"reordering the reduction into {name} would change its bits", fix)
    return None


def memory_obstacle(
    dependence: Dependence,
    aliases: Aliases,
    must_differ: list[tuple[Variable, Variable]],
    ordered: Container[Access] = (),
) -> Obstacle | None:
    """An element that iterations may share. Adds the pointers that must differ at run time.

    The `ordered` stores will keep the order of their iterations.
    """
    if dependence.loop.parallel:
        return None
    accesses = [
        access
        for access in without_repeats(accesses_in(dependence.loop.body))
        if not aliases.is_read_only(access.array) and not dependence.is_private(access.array)
    ]
    writes = [access for access in accesses if not isinstance(access, Load)]
    fix = "use prange if the iterations are independent; else, lanes need a loop around this one"
    if len(writes) * len(accesses) > _MOST_PAIRS:
        return Obstacle("it has too many accesses to compare", fix)
    for write, other in ((write, other) for write in writes for other in accesses):
        if _commute(write, other) or not aliases.may_share(write.array, other.array):
            continue
        if (write is other and write in ordered) or dependence.independent(write, other):
            continue
        bases = write.array.base, other.array.base
        if bases[0] == bases[1] or not dependence.is_invariant(*bases):
            name = array_name(write.array)
            return Obstacle(f"an iteration may touch an element of {name} that another writes", fix)
        if bases not in must_differ and bases[::-1] not in must_differ:
            must_differ.append(bases)
    return None


def lone_scatters(loop: For, variance: Variance, aliases: Aliases) -> list[Access]:
    """Stores that an iteration makes at most once, as its only access to their array.

    A scatter writes its lanes in order, so the last iteration to reach an element still wins.
    """
    accesses = accesses_in(loop.body)
    uses = Counter(aliases.group(access.array) for access in accesses)
    loops = (x for x in walk(loop.body) if isinstance(x, For | nodes.While))
    repeated = {access for inner in loops for access in accesses_in(inner.body)}
    return [
        access
        for access in accesses
        if isinstance(access, nodes.Store) and access not in repeated
        if uses[aliases.group(access.array)] == 1 and variance.pattern(access) == "gathered"
    ]


def _commute(first: Access, second: Access) -> bool:
    if not (isinstance(first, Update) and isinstance(second, Update)):
        return False
    return first.operator == second.operator and is_regroupable(first) and is_regroupable(second)


def lane_obstacle(loop: For, variance: Variance) -> Obstacle | None:
    """A statement that has no form for several lanes."""
    for statement in walk(loop.body):
        if isinstance(statement, nodes.Print):
            return Obstacle("it prints", "remove the print")
        if isinstance(statement, nodes.Allocate):
            fix = "give the array a small constant size, and index it only in short loops"
            return Obstacle("each iteration makes an array of its own", fix)
        if isinstance(statement, nodes.Call):
            return Obstacle("it calls a function that is not inlined")
        if own_effects(statement) & ~ORDINARY:
            return Obstacle("it has a statement with no vector form")
        if isinstance(statement, Load | nodes.Store | Update):
            array = statement.array
            if not variance.is_uniform(array.base, *array.strides):
                return Obstacle("its iterations choose between arrays", "choose between elements")
    for name in variance.steps:
        if variance.values.variables[name].type.kind == "pointer":
            return Obstacle("its iterations choose between arrays", "choose between elements")
    return None
