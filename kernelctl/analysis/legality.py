"""Whether a loop's iterations may be reordered or vectorised, and if not, what to tell its author.

The CPU's and the GPU's passes both ask here.
"""

from collections import Counter
from collections.abc import Container, Iterator
from typing import NamedTuple

from kernelctl.analysis.aliasing import Access, Aliases, accesses_in
from kernelctl.analysis.dependence import Dependence, Distance, without_repeats
from kernelctl.analysis.reductions import (
    Recurrences,
    is_declared_reduction,
    is_regroupable,
    reduction_operator,
)
from kernelctl.analysis.values import Values
from kernelctl.analysis.variance import Variance
from kernelctl.ir import nodes
from kernelctl.ir.build import FALSE, TEMPORARY, apply, array_name, stem
from kernelctl.ir.effects import CALL, FETCH, READ, RETURN, WRITE, may, own_effects
from kernelctl.ir.nodes import Atomic, Body, Expression, For, Load, Store, Update, Variable
from kernelctl.ir.types import POINTER
from kernelctl.ir.walk import bodies, changed_variables, contains, escaping_labels, walk

_MOST_PAIRS = 2000
_MOST_SOLVED = 8  # pairs in one loop whose distances are worked out
MOST_LANES = 64

_USE_PRANGE = (
    "use prange if the iterations are independent; else, lanes need a loop around this one"
)
_RECURRENCES = {
    "induction": ("is an induction variable", "compute it from the loop's variable"),
    "scan": ("is a scan", "use np.cumsum or its kin, or put a prange around this loop"),
    "argmin": ("is part of an argmin", "put a prange around this loop"),
    "argmax": ("is part of an argmax", "put a prange around this loop"),
}

Pair = tuple[Access, Access]  # a write, and any access that may be to the same array


class Obstacle(NamedTuple):
    cause: str
    fix: str = ""


_OBJECTS = Obstacle("it makes, grows or stores an object", "fill an array instead")


def _changes_objects(statement: nodes.Statement) -> bool:
    is_made = isinstance(statement, nodes.Allocate) and statement.cells is not None
    return is_made or (isinstance(statement, Store) and statement.array.element == POINTER)


def carried_obstacle(
    loop: For, fast_math: bool, handled: Container[Variable] = ()
) -> Obstacle | None:
    """An exit, a call or a variable, but those `handled`, that makes the order matter."""
    if escaping_labels(loop.body) or may(loop.body, RETURN):
        return Obstacle("it can end early", "put a prange around it, or drop the early exit")
    if may(loop.body, FETCH):
        return Obstacle("it uses the result of an atomic operation")
    if may(loop.body, CALL):
        return Obstacle("it calls a function that is recursive, or too large to inline")
    for variable in changed_variables(loop.body):
        if variable in handled:
            continue
        if variable.type == POINTER and any(map(_changes_objects, walk(loop.body))):
            return _OBJECTS
        name = "a value" if stem(variable.name) == TEMPORARY else repr(stem(variable.name))
        if reduction_operator(loop, variable) is None:
            carried = "carried from one iteration to the next"
            if known := _RECURRENCES.get(Recurrences(loop).kind(variable)):
                return Obstacle(f"{name} {known[0]}, {carried}", known[1])
            fix = "compute it from the loop's variable, or put a prange around this loop"
            return Obstacle(f"{name} is {carried}", fix)
        if not is_reorderable(loop, variable, fast_math):
            fix = "use prange or fast_math=True to allow another order"
            return Obstacle(f"reordering the reduction into {name} would change its bits", fix)
    return None


def is_reorderable(loop: For, variable: Variable, fast_math: bool) -> bool:
    """Whether it is a reduction whose steps may come in any order."""
    is_allowed = fast_math or not variable.type.is_float or is_declared_reduction(loop, variable)
    return is_allowed and reduction_operator(loop, variable) is not None


def conflicting_pairs(dependence: Dependence, aliases: Aliases) -> list[Pair] | Obstacle:
    """The pairs of accesses in a loop whose order matters if they reach the same element."""
    body = dependence.loop.body
    if any(own_effects(x) & (READ | WRITE) and not isinstance(x, Access) for x in walk(body)):
        return Obstacle("it uses arrays at indices that are not known here", _USE_PRANGE)
    accesses = [
        access
        for access in without_repeats(accesses_in(body))
        if not aliases.is_read_only(access.array) and not dependence.is_private(access.array)
    ]
    writes = [access for access in accesses if not isinstance(access, Load)]
    if len(writes) * len(accesses) > _MOST_PAIRS:
        return Obstacle("it has too many accesses to compare", _USE_PRANGE)
    return [
        (write, other)
        for write in writes
        for other in accesses
        if aliases.may_share(write.array, other.array) and not _commute(write, other)
    ]


def _commute(first: Access, second: Access) -> bool:
    if not (isinstance(first, Update) and isinstance(second, Update)):
        return False
    if isinstance(first, Atomic) or isinstance(second, Atomic):
        return False
    return first.operator == second.operator and is_regroupable(first) and is_regroupable(second)


def is_unordered(loop: For, values: Values, aliases: Aliases, fast_math: bool) -> bool:
    """Whether the loop's iterations may run in any order, with no test at run time."""
    if carried_obstacle(loop, fast_math):
        return False
    dependence = Dependence(loop, values)
    pairs = [] if loop.parallel else conflicting_pairs(dependence, aliases)
    return not isinstance(pairs, Obstacle) and not any(dependence.carries(*x) for x in pairs)


def is_free(loop: For, values: Values, aliases: Aliases, fast_math: bool) -> bool:
    """Whether its iterations may run in any order and on lanes, with no test at run time."""
    unordered = is_unordered(loop, values, aliases, fast_math)
    return unordered and not lane_obstacle(loop, Variance(loop, values))


def lane_obstacle(loop: For, variance: Variance) -> Obstacle | None:
    """A statement that has no vector form."""
    for statement in walk(loop.body):
        if isinstance(statement, nodes.Print):
            return Obstacle("it prints", "remove the print")
        if _changes_objects(statement):
            return _OBJECTS
        if isinstance(statement, nodes.Allocate) and not variance.is_uniform(statement.variable):
            fix = "give the array a small constant size, and index it only in short loops"
            return Obstacle("each iteration makes an array of its own", fix)
        if isinstance(statement, Access):
            array = statement.array
            if not variance.is_uniform(array.base, *array.strides):
                return Obstacle("its iterations choose between arrays", "choose between elements")
    for name in variance.steps:
        if variance.values.variables[name].type.kind == "pointer":
            return Obstacle("its iterations choose between arrays", "choose between elements")
    return None


class LaneLimits:
    """What a loop's dependences through memory ask of its vector form.

    Lanes run one statement for neighbouring iterations before the next statement. That keeps a
    dependence whose distance is at least the number of lanes, and one from a load to a store that
    follows it in the body, as in `x[i] = x[i + 1]`. Any other is an `obstacle`, unless a test
    before the loop can rule it out.
    """

    def __init__(self, loop: For, variance: Variance, aliases: Aliases) -> None:
        self._loop = loop
        self._dependence = Dependence(loop, variance.values)
        self._must_differ: list[tuple[Variable, Variable]] = []
        self.offsets: dict[Pair, list[Expression | None]] = {}  # with tests for the most lanes
        # The distances that limit the lanes, each with what to say if it is too short.
        self.distances: dict[int, Obstacle] = {}
        self.has_dependence = False
        self.obstacle = None if loop.parallel else self._find_obstacle(variance, aliases)

    def pointer_tests(self) -> list[Expression]:
        """If one is true, two arrays are the same, and the loop has to run in order."""
        return [apply("equal", *pair) for pair in self._must_differ]

    def offset_tests(self, lanes: int) -> list[Expression]:
        """If one is true, a dependence may be too short for so many lanes."""
        found: list[Expression | None] = []
        for pair, widest in self.offsets.items():
            tests = list(self._tests(*pair, lanes))
            found += tests if all(tests) else widest
        return [test for test in dict.fromkeys(found) if test and test != FALSE]

    def _tests(self, write: Access, other: Access, lanes: int) -> Iterator[Expression | None]:
        return (self._dependence.test(write, other, x) for x in self._harmful(write, other, lanes))

    def _find_obstacle(self, variance: Variance, aliases: Aliases) -> Obstacle | None:
        dependence = self._dependence
        pairs = conflicting_pairs(dependence, aliases)
        if isinstance(pairs, Obstacle):
            return pairs
        ordered = _lone_scatters(self._loop, variance, aliases) if pairs else []
        is_innermost = not contains(self._loop.body, For, nodes.While)
        budget = _MOST_SOLVED if is_innermost else 0
        for write, other in pairs:
            if write is other and write in ordered:
                continue
            bases = write.array.base, other.array.base
            if bases[0] != bases[1] and dependence.is_invariant(*bases):
                is_known = bases in self._must_differ or bases[::-1] in self._must_differ
                if not (is_known or dependence.independent(write, other)):
                    self._must_differ.append(bases)
            elif dependence.carries(write, other):
                self.has_dependence, budget = True, budget - 1
                if budget < 0 or not self._allow(write, other):
                    return self._describe(write, other)
        return None

    def _allow(self, write: Access, other: Access) -> bool:
        """Record what lanes have to observe for a dependence, if they can keep it at all."""
        if isinstance(write, Update) or isinstance(other, Update):
            return False
        distance = self._dependence.distance(write, other)
        harmful = self._harmful(write, other, MOST_LANES)
        if distance is not None and not any(x.least <= distance <= x.most for x in harmful):
            return True
        # At a constant distance along one axis, another axis may still keep them apart.
        axes = sum(a != b for a, b in zip(write.indices, other.indices, strict=False))
        if (distance is None or axes > 1) and all(
            tests := [*self._tests(write, other, MOST_LANES)]
        ):
            self.offsets[write, other] = tests
            return True
        if distance is None:
            return False
        self.distances.setdefault(abs(distance), self._describe(write, other))
        return abs(distance) > 1

    def _harmful(self, write: Access, other: Access, lanes: int) -> Iterator[Distance]:
        """The distances from the write to the other access at which lanes would swap them."""
        yield Distance(1, lanes - 1)
        if not (isinstance(other, Load) and _loads_first(self._loop.body, other, write)):
            yield Distance(1 - lanes, -1)

    def _describe(self, write: Access, other: Access) -> Obstacle:
        name, distance = array_name(write.array), self._dependence.distance(write, other)
        if distance is None:
            cause = f"an iteration may touch an element of {name} that another writes"
            return Obstacle(cause, _USE_PRANGE)
        verb = "reads" if isinstance(other, Load) else "writes"
        when = "an earlier" if distance > 0 else "a later"
        cause = f"an iteration {verb} an element of {name} that {when} one writes"
        return Obstacle(
            f"{cause}, at distance {abs(distance)}", "lanes need a loop around this one"
        )


def _loads_first(body: Body, load: Access, store: Access) -> bool:
    """Whether every load of that address comes before every store to this one.

    The arms of a branch have no order, since a pass may swap them.
    """

    def holders(access: Access) -> list[int]:
        def is_same(other: Access) -> bool:
            alike = other.array == access.array and other.indices == access.indices
            return alike and type(other) is type(access)

        return [at for at, x in enumerate(body) if any(map(is_same, accesses_in((x,))))]

    loads, stores = holders(load), holders(store)
    if not loads or not stores:
        return False
    if loads[-1] != stores[0]:
        return loads[-1] < stores[0]
    arms = [arm for arm in bodies(body[stores[0]]) if accesses_in(arm)]
    return len(arms) == 1 and _loads_first(arms[0], load, store)


def _lone_scatters(loop: For, variance: Variance, aliases: Aliases) -> list[Access]:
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
        if isinstance(access, Store) and access not in repeated
        if uses[aliases.group(access.array)] == 1 and variance.pattern(access) == "gathered"
    ]
