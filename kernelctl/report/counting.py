"""The floating-point operations and bytes of one call, derived from the source's own loops.

Operations are counted as written, before any pass. Arithmetic, `min`, `max`, `sqrt` and every maths
function count one each, and a fused multiply-add two. Signs, comparisons, rounding and casts are
free. Bytes are the distinct elements read plus the distinct elements written, over the arrays
that the kernel takes or returns; the reads that overwrites.py finds are free. A figure that depends
on the arrays' contents is None.
"""

from collections.abc import Iterable, Mapping
from math import inf, prod
from typing import Any, NamedTuple

from kernelctl.analysis.overwrites import read_backs
from kernelctl.analysis.polytopes import (
    Polytope,
    Uncountable,
    at_least,
    count_points,
    simplify,
)
from kernelctl.ir import nodes
from kernelctl.ir.affine import Affine
from kernelctl.ir.build import ZERO, apply, constant, element_offset, integer, select
from kernelctl.ir.definition import KernelDefinition
from kernelctl.ir.nodes import Array, Body, Expression, Operation, Statement, Variable
from kernelctl.ir.operators import ARITHMETIC, LIBRARY
from kernelctl.ir.signature import Layout
from kernelctl.ir.types import BOOL, Type
from kernelctl.ir.walk import changed_variables, contains, escaping_labels, expressions
from kernelctl.report import piecewise
from kernelctl.report.footprints import Touch, count_elements, unflatten
from kernelctl.report.piecewise import Case, Value, as_number, known
from kernelctl.transforms.inlining import inline_everywhere

_COSTS = {
    **dict.fromkeys([*ARITHMETIC, *LIBRARY, "divide", "sqrt"], 1),
    **dict.fromkeys(["negate", "absolute"], 0),
    **dict.fromkeys(["muladd", "fma"], 2),
}
_MOST_STEPS = 50_000
_DATA = Variable("", BOOL)  # a condition that has no known value

Region = list[Polytope]  # the iterations that reach a statement, with no overlap
Values = dict[str, Value]


class Work(NamedTuple):
    operations: int | None = None
    bytes_read: int | None = None
    bytes_written: int | None = None

    @property
    def bytes(self) -> int | None:
        if self.bytes_read is None or self.bytes_written is None:
            return None
        return self.bytes_read + self.bytes_written

    @property
    def intensity(self) -> float | None:
        """Operations a byte."""
        return self.operations / self.bytes if self.operations is not None and self.bytes else None


def count_work(
    definition: KernelDefinition,
    sizes: Mapping[str, int],
    values: Mapping[str, Any] | None = None,
    negligible: float = 0.0,
) -> Work:
    """The work of a call that does not fault, in time independent of `sizes`.

    `definition` is the front end's. `values` gives scalar arguments by name; arrays in it are
    ignored, and a scalar left out counts as data. Bytes that depend on data are left out, and the
    rest still given, if at their most they are within the `negligible` share of the rest.
    """
    if any(dimension.name not in sizes for dimension in definition.info.dimensions):
        return Work()
    definition = inline_everywhere(definition)
    if definition.functions:  # recursion
        return Work()
    counter = _Counter(read_backs(definition.body))
    try:
        tally = counter.visit(definition.body, [()], counter.enter(definition, sizes, values or {}))
    except (Uncountable, RecursionError):
        return Work()
    ways = [counter.bytes(tally, writes) for writes in (False, True)]
    allowed = negligible * sum(least for least, _ in ways)
    near_enough = sum(doubt for _, doubt in ways) <= allowed
    return Work(tally.operations, *(x if near_enough or not doubt else None for x, doubt in ways))


class _Tally:
    def __init__(self, operations: int | None = 0, touches: Iterable[Touch] = ()) -> None:
        self.operations = operations
        self.touches = list(touches)

    def add(self, other: "_Tally") -> None:
        if self.operations is None or other.operations is None:
            self.operations = None
        else:
            self.operations += other.operations
        self.touches += other.touches

    def either(self, other: "_Tally") -> "_Tally":
        """One of the two happens, and the data decides which."""
        shared = set(self.touches) & set(other.touches)
        touches = dict.fromkeys(self.touches + other.touches)
        return _Tally(
            self.operations if self.operations == other.operations else None,
            (touch if touch in shared else touch._replace(certain=False) for touch in touches),
        )


class _Memory(NamedTuple):
    name: str
    element: Type
    shape: tuple[int, ...] | None  # with the axis that varies fastest last
    axes: tuple[int, ...] = ()  # for an argument, which of its own axes each of those is


class _Counter:
    """Visits each statement once, for all its iterations. A pointer's value numbers a memory."""

    def __init__(self, read_backs: set[Statement]) -> None:
        self.read_backs = read_backs
        self.evaluator = piecewise.Evaluator()
        self.memories: list[_Memory] = []
        self.external: dict[int | None, None] = {}  # arguments and results
        self.steps = 0

    def enter(
        self, definition: KernelDefinition, sizes: Mapping[str, int], scalars: Mapping[str, Any]
    ) -> Values:
        values: Values = {name: known(int(size)) for name, size in sizes.items()}
        strides = {}
        for name, type, _, value, layout in definition.info.arguments:
            if isinstance(value, Array):
                # A footprint is the same in any layout, so open strides are taken to leave no gaps.
                order = -1 if layout is Layout.COLUMNS else 1
                self.external[len(self.memories)] = None
                rank = len(value.shape) - type.element.is_complex  # the parts vary fastest
                axes = *range(rank)[::order], *range(rank, len(value.shape))
                shape = self._allocate(
                    value.base, value.element, [value.shape[k] for k in axes], values
                )
                self.memories[-1] = self.memories[-1]._replace(axes=axes)
                unit = type.element.size if value.bytewise else 1
                own = (shape or ())[:rank]
                strides[name] = [prod(own[k + 1 :]) * unit for k in range(len(own))][::order]
            elif type.element.is_complex:  # which comes by its address
                self._allocate(value, type.element.part, [integer(2)], values)
            elif isinstance(value, Variable) and name in scalars:
                values[value.name] = known(constant(value.type, scalars[name]).value)
        for variable, name, axis in definition.info.strides:
            values[variable.name] = known(strides[name][axis])
        return values

    def bytes(self, tally: _Tally, writes: bool) -> tuple[int, float]:
        """Those that are certain, and the most that data could add."""
        total, doubt = 0, 0.0
        for number in self.external:
            if number is None:
                return total, inf
            name, element, shape, _ = self.memories[number]
            touches = [x for x in tally.touches if x.writes == writes and x.base in (name, None)]
            elements = None if shape is None else count_elements(touches, shape)
            if touches and elements is None:
                doubt += inf if shape is None else prod(shape) * element.size
            total += (elements or 0) * element.size
        return total, doubt

    def visit(self, body: Body, region: Region, values: Values) -> _Tally:
        """Runs `body` to its end or to a jump out of it, and updates `values`."""
        tally, cost = _Tally(), 0
        pending = list(reversed(body)) if region else []
        while pending:
            statement = pending.pop()
            self.steps += len(region)
            if self.steps > _MOST_STEPS:
                raise Uncountable
            cost += _cost(statement)
            match statement:
                case nodes.Return(results):
                    for result in results:
                        if isinstance(result, Array):
                            self.external[as_number(values.get(result.base.name))] = None
                    break
                case nodes.Leave(label):
                    while pending and not _ends(pending.pop(), label):
                        pass
                case nodes.Block(label, inner, span) if _exits(statement):
                    pending += [nodes.Block(label, (), span), *reversed(inner)]
                case nodes.Block(label, inner, span) if inner:
                    tally.add(self.visit(inner, region, values))
                case nodes.If():
                    # After a jump the two sides have different futures, so each takes the rest.
                    rest = tuple(reversed(pending)) if _exits(statement) else ()
                    tally.add(self._branch(statement, rest, region, values))
                    if rest:
                        break
                case nodes.For() | nodes.While():
                    tally.add(self._loop(statement, region, values))
                    pending += [nodes.If(_DATA, (x,), (), x.span) for x in _exits(statement)]
                case nodes.Load() | nodes.Store() | nodes.Update():
                    tally.touches += self._touches(statement, region, values)
                case _:
                    self._define(statement, values)
        tally.add(_Tally(_times(cost, region)))
        return tally

    def _define(self, statement: Statement, values: Values) -> None:
        match statement:
            case nodes.Let(variable, value) | nodes.Assign(variable, value):
                values[variable.name] = self.evaluator.evaluate(value, values)
            case nodes.Declare(variable, first):
                values[variable.name] = self.evaluator.evaluate(first or _DATA, values)
            case nodes.Reduce(variable):
                values[variable.name] = None
            case nodes.Index(variable, value, extent, wraps):
                if wraps:
                    value = select(apply("less", value, ZERO), apply("add", value, extent), value)
                values[variable.name] = self.evaluator.evaluate(value, values)
            case nodes.Allocate(variable, element, shape):
                self._allocate(variable, element, shape, values)
            case nodes.Table(variable, element):
                self._allocate(variable, element, (_DATA,), values)

    def _allocate(
        self, base: Variable, element: Type, extents: Iterable[Expression], values: Values
    ) -> tuple[int, ...] | None:
        shape = self._numbers(extents, values)
        values[base.name] = known(len(self.memories))
        self.memories.append(_Memory(base.name, element, shape))
        return shape

    def _numbers(self, items: Iterable[Expression], values: Values) -> tuple[int, ...] | None:
        found = [as_number(self.evaluator.evaluate(item, values)) for item in items]
        return None if None in found else tuple(x for x in found if x is not None)

    def _branch(self, statement: nodes.If, rest: Body, region: Region, values: Values) -> _Tally:
        condition = self.evaluator.evaluate(statement.condition, values)
        sides = []
        for truth, body in ((True, statement.then), (False, statement.otherwise)):
            part = region
            if condition is not None:
                part = _narrow(region, [x.where for x in condition if x.form.constant == truth])
            own = dict(values)
            sides.append((self.visit(body + rest, part, own), own))
        (then, if_true), (otherwise, if_false) = sides
        for name in values:
            values[name] = piecewise.choose(condition, if_true[name], if_false[name])
        if condition is None:
            return then.either(otherwise)
        then.add(otherwise)
        return then

    def _loop(self, loop: nodes.For | nodes.While, region: Region, values: Values) -> _Tally:
        changed = changed_variables(loop.body)
        bounds = None
        if isinstance(loop, nodes.For) and loop.step == 1:
            ends = (self.evaluator.evaluate(end, values) for end in (loop.start, loop.stop))
            bounds = piecewise.combinations(ends)
        values.update({variable.name: None for variable in changed})
        inner = dict(values)
        if isinstance(loop, nodes.For) and bounds:
            name, counter = loop.variable.name, Affine.atom(loop.variable.name)
            low = min(self.evaluator.range_of(start)[0] for _, (start, _) in bounds)
            high = max(self.evaluator.range_of(stop)[1] for _, (_, stop) in bounds)
            self.evaluator.ranges[name] = low, max(low, high - 1)
            inner[name] = (Case((), counter),)
            cases = [
                (*where, at_least(counter, start), at_least(stop, counter, 1))
                for where, (start, stop) in bounds
            ]
            region = _narrow(region, cases)
        tally = self.visit(loop.body, region, inner)
        return tally.either(_Tally()) if bounds is None or _exits(loop) else tally

    def _touches(
        self, access: nodes.Load | nodes.Store | nodes.Update, region: Region, values: Values
    ) -> list[Touch]:
        directions = {nodes.Load: [False], nodes.Store: [True]}.get(type(access), [False, True])
        if access in self.read_backs:
            directions.remove(False)
        number = as_number(values.get(access.array.base.name))
        if number is None:
            return [Touch(None, writes) for writes in directions]
        memory = self.memories[number]
        places = self._places(access.array, access.indices, memory, region, values)
        if places is None:
            return [Touch(memory.name, writes) for writes in directions]
        return [
            Touch(memory.name, writes, where, indices, certain=True)
            for where, indices in places
            for writes in directions
        ]

    def _places(
        self,
        array: Array,
        indices: tuple[Expression, ...],
        memory: _Memory,
        region: Region,
        values: Values,
    ) -> list[tuple[Polytope, tuple[Affine, ...]]] | None:
        """Where an access lands in the axes of its memory, which a view's own axes are not."""
        if memory.shape is None:
            return None
        rank, packed = len(indices), (0, *_packed_strides(memory.shape, array))
        axes = memory.axes if len(memory.axes) == rank else range(rank)
        geometry = (array.offset, *(x[k] for x in (array.strides, array.shape) for k in axes))
        whole = self._numbers(geometry, values) == (*packed, *memory.shape)
        if whole:
            indices = tuple([indices[k] for k in axes])
        else:
            indices = (apply("floor_divide", element_offset(array, indices), _unit(array)),)
        cases = piecewise.combinations(self.evaluator.evaluate(x, values) for x in indices)
        if cases is None:
            return None
        places = []
        for where, forms in cases:
            for part in _narrow(region, [where]):
                found = forms if whole else unflatten(forms[0], part, memory.shape)
                if found is None:
                    return None
                places.append((part, found))
        return places


def _unit(array: Array) -> int:
    return array.element.size if array.bytewise else 1


def _packed_strides(shape: tuple[int, ...], array: Array) -> list[int]:
    return [prod(shape[axis + 1 :]) * _unit(array) for axis in range(len(shape))]


def _narrow(region: Region, cases: list[Polytope]) -> Region:
    parts = (simplify(polytope + case) for polytope in region for case in cases)
    return [part for part in parts if part is not None]


def _times(cost: int, region: Region) -> int | None:
    try:
        return cost and cost * sum(map(count_points, region))
    except Uncountable:
        return None


def _exits(statement: Statement) -> list[Statement]:
    """One jump for each place outside `statement` that it can go to."""
    jumps: list[Statement] = [nodes.Leave(x, statement.span) for x in escaping_labels([statement])]
    if contains([statement], nodes.Return):
        jumps.append(nodes.Return((), statement.span))
    return jumps


def _ends(statement: Statement, label: str) -> bool:
    """An empty block marks the end of one whose statements were laid out in line."""
    return isinstance(statement, nodes.Block) and statement.label == label


def _cost(statement: Statement) -> int:
    """The operations of one execution, apart from the statement's bodies."""
    total = 0
    if isinstance(statement, nodes.Reduce | nodes.Update) and statement.value.type.is_float:
        total += _COSTS[statement.operator]
    pending = list(expressions(statement))
    while pending:
        expression = pending.pop()
        if isinstance(expression, Operation):
            total += _COSTS.get(expression.operator, 0) if expression.type.is_float else 0
            pending += expression.operands
    return total
