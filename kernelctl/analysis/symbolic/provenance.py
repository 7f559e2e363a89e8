"""Taint analysis: which values come from data that changes with a loop's iteration.

A `prange` is trusted to keep apart the accesses whose subscripts do, as no test could check them.
A value that depends only on sizes and scalars is no data, even if it has been through an array.
Nor is one that is loaded from the same place in every iteration, or that data picks from a few.
"""

from collections import defaultdict
from collections.abc import Iterable
from itertools import permutations
from typing import NamedTuple

from kernelctl.analysis.aliasing import Access, Aliases
from kernelctl.analysis.values import Values, defined_in
from kernelctl.ir import nodes
from kernelctl.ir.loops import Loop
from kernelctl.ir.nodes import (
    Array,
    Body,
    Expression,
    For,
    If,
    Load,
    Statement,
    Table,
    Update,
    Variable,
    While,
)
from kernelctl.ir.walk import (
    array_expressions,
    changed_variables,
    expressions,
    never_finishes,
    variables_in,
    walk,
)
from kernelctl.lazy import lazy_property

Loops = frozenset[Loop]
Source = Load | Loop  # a loop is the source of what it counts or searches for

_COUNT = ""  # stands for any variable that a loop counts up
_FEW = 64  # as many values as a tuple of the source may list, such as a stencil's offsets


class _Origin(NamedTuple):
    varies: Loops = frozenset()  # with which the value changes
    swayed: Loops = frozenset()  # with which data that has any say in it changes
    carried: frozenset[tuple[Loop, Source]] = frozenset()  # and data that is a term of it
    earlier: frozenset[str] = frozenset()  # the groups of arrays that it builds on, or `_COUNT`

    def __or__(self, other: "_Origin") -> "_Origin":
        loops = self.varies | other.varies, self.swayed | other.swayed
        return _Origin(*loops, self.carried | other.carried, self.earlier | other.earlier)

    @property
    def indirect(self) -> "_Origin":
        return _Origin(self.varies, self.swayed)


_Held = dict[str, _Origin]  # by the mutable variables, at one place


class Provenance:
    def __init__(self, body: Body, values: Values, aliases: Aliases) -> None:
        self.values = values
        self.aliases = aliases
        self._arguments = {aliases.group(x) for x in values.arguments if isinstance(x, Array)}
        # A kernel may fill an argument itself, which a first look finds out.
        self._filled: set[str] = set()
        self._analyse(body)
        if self._computed:
            self._filled = self._computed
            self._analyse(body)

    def sources(self, loop: Statement, *roots: Expression) -> set[Source]:
        """Of the data in those values that changes with the iteration of `loop`."""
        return {source for own, source in self._of(roots).carried if own is loop}

    def loops(self, value: Expression) -> set[Loop]:
        """Those for which it has sources."""
        return {loop for loop, _ in self._of([value]).carried}

    def listed(self, load: Load) -> list[int] | None:
        """The integers among which a load chooses, if the source lists them."""
        table, type = self.values.definitions.get(load.array.base.name), load.array.element
        if not (isinstance(table, Table) and type.is_integer and type == table.element):
            return None
        starts = range(0, len(table.data), type.size)
        if not 0 < len(starts) <= _FEW:
            return None
        items = (table.data[at : at + type.size] for at in starts)
        return [int.from_bytes(item, "little", signed=type.kind == "int") for item in items]

    def _analyse(self, body: Body) -> None:
        self._origins: dict[str, _Origin] = defaultdict(_Origin)
        self._contents: dict[str, _Origin] = defaultdict(_Origin)  # by group of arrays
        self._made_in: dict[str, Loops] = {}  # the loops around each local array's allocation
        self._computed: set[str] = set()  # the arguments that a loop stores no data in
        self._carried_over: dict[tuple[Loop, str], _Origin] = defaultdict(_Origin)
        self._exits: dict[str, _Origin] = defaultdict(_Origin)  # what decides to leave each block
        self._leaving: dict[str, list[_Held]] = defaultdict(list)
        self._entered: dict[str, int] = {}  # how many statements are around each block
        before: object = None
        while before != (before := ({**self._contents}, {**self._carried_over}, {**self._exits})):
            self._computed.clear()
            self._visit(body, {}, (), frozenset())

    def _of(self, roots: Iterable[Expression]) -> _Origin:
        total = _Origin()
        for variable in variables_in(roots):
            total |= self._origins[variable.name]
        return total

    def _visit(self, body: Body, held: _Held, control: tuple[_Origin, ...], around: Loops) -> None:
        """`control` has what steers each statement around `body`. Brings `held` up to date."""
        for statement in body:
            own = self._of(expressions(statement))
            match statement:
                case nodes.Let(variable, Variable(name, mutable=True)):
                    self._origins[variable.name] = held.get(name, _Origin())
                case nodes.Let(variable, nodes.Operation("select", _, (test, *arms))):
                    options = [self._of([arm]) for arm in arms]
                    self._define(variable, _chosen(self._of([test]), options))
                case nodes.Let(variable):
                    self._define(variable, own)
                case nodes.Index(variable, value):
                    self._origins[variable.name] = own.indirect | self._of([value])
                case Load(variable):
                    self._define(variable, self._loaded(statement, own, around))
                case nodes.Atomic(variable=variable):  # what it finds is data, in every loop
                    self._store(statement, control, around)
                    self._define(
                        variable, _Origin(around, around, frozenset((x, x) for x in around))
                    )
                case nodes.Store() | nodes.Update():
                    self._store(statement, control, around)
                case nodes.Call(variables):  # what it computes is never taken for data
                    self._origins.update({x.name: _Origin(own.varies) for x in variables})
                case nodes.Allocate(variable):
                    self._made_in[self.aliases.root(variable.name)] = around
                case nodes.Declare(variable) | nodes.Assign(variable):
                    held[variable.name] = own
                case nodes.Reduce(variable):
                    step = own | _Origin(around)
                    held[variable.name] = held.get(variable.name, _Origin()) | step
                case nodes.If(_, then, otherwise):
                    ends = [(arm, dict(held)) for arm in (then, otherwise)]
                    for arm, end in ends:
                        self._visit(arm, end, (*control, own), around)
                    _merge(held, own, [end for arm, end in ends if not never_finishes(arm)])
                case nodes.Block(label, inner):
                    self._entered[label] = len(control)
                    end = dict(held)
                    self._visit(inner, end, (*control, self._exits[label]), around)
                    finished = [] if never_finishes(inner) else [end]
                    _merge(held, self._exits[label], finished + self._leaving.pop(label, []))
                case nodes.Leave(label):
                    self._leaving[label].append(dict(held))
                    for steering in control[self._entered[label] :]:
                        self._exits[label] |= steering.indirect
                case For() | While():
                    self._loop(statement, held, (*control, own), around)

    def _loop(self, loop: Loop, held: _Held, control: tuple[_Origin, ...], around: Loops) -> None:
        """Inside it, a variable has only the data that it starts with: all iterations begin there.

        Afterwards, it has what data made the loop count up to, or stop at.
        """
        moving = _Origin(frozenset([loop]))
        if isinstance(loop, For):
            self._origins[loop.variable.name] = self._of([loop.start]) | moving
        changed = [variable.name for variable in changed_variables(loop.body)]
        for name in changed:
            held[name] = held.get(name, _Origin()) | self._carried_over[loop, name]
        entry, earlier = dict(held), {x: len(ends) for x, ends in self._leaving.items()}
        self._visit(loop.body, held, control, around | {loop})
        exits = [
            (self._exits[label], end)
            for label, ends in self._leaving.items()
            for end in ends[earlier.get(label, 0) :]
        ]
        for name in changed:
            last = held[name]
            counts = self._trips(loop) >= _FEW and not self._is_flag(name, loop)
            self._carried_over[loop, name] |= last.indirect | moving
            self._carried_over[loop, name] |= _Origin(earlier=frozenset([_COUNT] * counts))
            for ending, end in ((control[-1], held), *exits):
                final = end[name] | entry[name] | last | ending.indirect
                found = frozenset((x, loop) for x in final.swayed if counts)
                end[name] = final | _Origin(carried=found)

    def _is_flag(self, name: str, loop: Loop) -> bool:
        """Whether a loop only ever sets a variable to values that are fixed in it."""
        sets = (x for x in walk(loop.body) if isinstance(x, nodes.Assign | nodes.Reduce))
        own = [x for x in sets if x.variable.name == name]
        options = [x.value for x in own]
        for option in options:
            maker = self.values.definitions.get(getattr(option, "name", ""))
            match maker.value if isinstance(maker, nodes.Let) else None:
                case nodes.Operation("select", _, (_, *arms)):
                    options += [arm for arm in arms if arm not in options]
                case Variable(mutable=True) as read if read.name == name:
                    pass
                case _ if loop in self._of([option]).varies:
                    return False
        return not any(isinstance(x, nodes.Reduce) and x.operator == "add" for x in own)

    def _define(self, variable: Variable, origin: _Origin) -> None:
        carried = frozenset(x for x in origin.carried if self._can_tell_apart(variable, x[0]))
        self._origins[variable.name] = origin._replace(carried=carried)

    def _can_tell_apart(self, value: Expression, loop: Loop) -> bool:
        """Whether it has more than a few values, or one for each iteration."""
        if not (isinstance(value, Variable) and value.type.is_integer):
            return not value.type.is_bool
        low, high = self.values.range_of(value)
        return high - low + 1 >= min(_FEW, self._trips(loop))

    def _trips(self, loop: Loop) -> int:
        return self.values.interval(self.values.trips(loop))[1] if isinstance(loop, For) else _FEW

    def _loaded(self, load: Load, address: _Origin, around: Loops) -> _Origin:
        if self.listed(load):
            return address.indirect
        group = self.aliases.group(load.array)
        contents, outer = self._contents[group], self._made_in.get(group, frozenset())
        is_given = group not in self._made_in or group in self._arguments
        is_given &= group not in self._filled
        moving = {
            loop
            for part in (load.array.base, load.array.offset, *load.indices)
            for loop in self._of([part]).varies
            if self._can_tell_apart(part, loop)
        }
        # Data that was stored in the loops around the allocation is the same in every element.
        stored = {loop for loop, _ in contents.carried}
        loops = {loop for loop, _ in address.carried} | (stored & outer)
        loops |= moving if is_given or stored - outer else set()
        swayed = address.swayed | (contents.swayed & around) | loops
        swayed |= address.varies if is_given or contents.swayed - outer else set()
        varies = address.varies | (contents.varies & around)
        return _Origin(varies, swayed, frozenset((x, load) for x in loops), frozenset([group]))

    def _store(
        self, write: nodes.Store | nodes.Update, control: tuple[_Origin, ...], around: Loops
    ) -> None:
        """An array also holds data if data decides where its values go, or what they add up to."""
        group = self.aliases.group(write.array)
        value, place = self._of([write.value]), self._of([write.array.offset, *write.indices])
        stored = value | place.indirect
        for steering in control:
            stored |= steering.indirect
        is_update = isinstance(write, nodes.Update)
        is_tally = is_update or not value.earlier.isdisjoint([group, _COUNT])
        placing = stored.swayed if is_tally else place.swayed if value.varies else ()
        self._contents[group] |= stored | _Origin(carried=frozenset((x, x) for x in placing))
        if value.varies & around and not (is_update or stored.swayed) and group in self._arguments:
            self._computed.add(group)


def _chosen(test: _Origin, options: list[_Origin]) -> _Origin:
    """Where data has no say in a choice, every option has to come from data."""
    total = test.indirect
    for option in options:
        total |= option
    common = set.intersection(*({loop for loop, _ in x.carried} for x in options))
    carried = frozenset(x for x in total.carried if x[0] in common or x[0] in test.swayed)
    return total._replace(carried=carried)


def _merge(held: _Held, test: _Origin, ends: list[_Held]) -> None:
    """Set `held` to what the variables hold where those paths join."""
    for name, before in held.items():
        options = [end[name] for end in ends]
        if any(option is not before for option in options):
            held[name] = _chosen(test, options)


class Trust:
    """Which pairs of accesses a `prange` is trusted to keep apart.

    Reading an element and writing it back is no sign that other iterations leave it alone.
    It is how a histogram, a queue or a hash table is written, so it is never trusted.
    """

    def __init__(self, loop: For, provenance: Provenance, values: Values) -> None:
        self._loop = loop
        self._provenance = provenance
        self._values = values

    def sources(self, access: Access) -> set[Source]:
        array = access.array
        return self._provenance.sources(self._loop, *access.indices, array.offset, *array.strides)

    def covers(self, write: Access, other: Access) -> bool:
        ours, theirs = self.sources(write), self.sources(other)
        if ours & self._segment_ends and theirs & self._segment_ends:
            return True
        if isinstance(write, Update) or isinstance(other, Update):
            return False
        if isinstance(other, Load):
            return bool(set(map(_array_of, theirs)) - set(map(_array_of, ours)))
        return bool(ours or theirs)

    def key(self, pairs: list[tuple[Access, Access]]) -> Load | None:
        """The one `at[i]` that the untrusted indices come from, if the loop leaves `at` alone."""
        values, loop = self._values, self._loop
        accesses = (x for pair in pairs if not self.covers(*pair) for x in pair)
        sources = set[Source]().union(*map(self.sources, accesses))
        loads = [x for x in walk(loop.body) if isinstance(x, Load) and x in sources]
        if len(loads) != len(sources) or len(set(map(values.element, loads))) != 1:
            return None
        key, inside = loads[0], defined_in(loop)
        parts = (*array_expressions(key.array), *map(values.before_wrapping, key.indices))
        moving = [x for x in variables_in(parts) if x.name in inside]
        is_plain = moving == [loop.variable] and loop.variable in parts[-len(key.indices) :]
        is_kept = self._provenance.aliases.within(loop.body).is_read_only(key.array)
        return key if is_plain and is_kept and key.variable.type.is_integer else None

    @lazy_property
    def _segment_ends(self) -> set[Source]:
        """The loads of `start[i]` and `start[i + 1]`, if a loop runs between the two.

        Such segments, the rows of a sparse matrix among them, lie end to end.
        """
        places: set[object] = set()
        for inner in walk(self._loop.body):
            bounds = self._bounds(inner)
            loads = [
                x for x in self._provenance.sources(self._loop, *bounds) if isinstance(x, Load)
            ]
            for first, second in permutations(loads, 2):
                if self._place(first, 1) == self._place(second) and not self.sources(first):
                    places |= {self._place(first), self._place(second)}
        loads = [x for x in walk(self._loop.body) if isinstance(x, Load)]
        return {load for load in loads if places and self._place(load) in places}

    def _bounds(self, loop: Statement) -> tuple[Expression, ...]:
        """Those of a `for` loop, or what a `while` loop compares."""
        if isinstance(loop, For):
            return loop.start, loop.stop
        body = loop.body if isinstance(loop, While) else ()
        parts = tuple(x.condition for x in body if isinstance(x, If))[:1]
        while len(parts) == 1 and (operation := self._values.operation(parts[0])):
            parts = operation.operands
        return parts

    def _place(self, load: Load, ahead: int = 0) -> object:
        forms = [self._values.form(self._values.before_wrapping(x)) for x in load.indices]
        forms[-1:] = [form + ahead for form in forms[-1:]]
        return load.array, *((form.constant, frozenset(form.terms.items())) for form in forms)


def _array_of(source: Source) -> object:
    return source.array.base if isinstance(source, Load) else source
