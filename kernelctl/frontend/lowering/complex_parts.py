"""The last step of lowering: split each complex number into two floats.

    z: c128 = a[i]                   x: f64 = a[i, 0];  y: f64 = a[i, 1]
    b[i] = z * z              ->     b[i, 0] = x * x - y * y;  b[i, 1] = x * y + y * x

So the analysis, the passes and the back ends know nothing of complex numbers. An array gains a
last axis of 2, but for one that is returned, whose elements nothing touches. A scalar argument
comes by its address. An operation that has no meaning for complex numbers is refused here, so that
library code which was written for real ones never gives a wrong answer.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from kernelctl.errors import CompileError, Span
from kernelctl.frontend.scalars.complex_numbers import (
    INSEPARABLE,
    LOSS,
    NO_ORDER,
    ORDER_HINT,
    ORDERED,
    PART_HINT,
    ordered,
)
from kernelctl.ir import build, nodes
from kernelctl.ir.build import Names, apply, in_parts
from kernelctl.ir.definition import Argument, KernelDefinition
from kernelctl.ir.nodes import (
    Array,
    Body,
    Constant,
    Expression,
    Function,
    Let,
    Operation,
    Statement,
    Variable,
)
from kernelctl.ir.operators import COMPARISONS, EXTREMES, LIBRARY
from kernelctl.ir.types import POINTER, Type
from kernelctl.ir.walk import (
    clone,
    defines,
    expressions,
    transform,
    walk,
    with_bodies,
    with_expressions,
)

Parts = tuple[Expression, ...]  # two for a complex number, and one for any other
# The library's code for an operator, given the type and the number of the parts of its operands,
# and whether it rounds as Python does.
Implementation = Callable[[str, Type, int, bool], Function]

_PLACES = build.ZERO, build.ONE
_BY_PART = ("add", "subtract", "negate", "rint")
_IN_LIBRARY = frozenset(["divide", "sqrt", "sign", "rect", *LIBRARY])


def without_complex(
    definition: KernelDefinition, names: Names, implementation: Implementation
) -> KernelDefinition:
    info = definition.info
    has_arguments = any(x.type.element.is_complex for x in info.arguments)
    if not (has_arguments or any(map(_has_complex, walk(definition.code)))):
        return definition
    splitter = _Splitter(names, implementation, definition.span)
    arguments = tuple(map(splitter.argument, info.arguments))
    body = (*splitter.output, *splitter.body(definition.body))
    functions = tuple(map(splitter.function, definition.functions))
    return replace(
        definition, body=body, info=replace(info, arguments=arguments), functions=functions
    )


def _has_complex(statement: Statement) -> bool:
    if isinstance(statement, nodes.Allocate | nodes.Table):
        return statement.element.is_complex
    pending = [*defines(statement), *expressions(statement)]
    for value in pending:
        if value.type.is_complex:
            return True
        if type(value) is Operation:
            pending += value.operands
    return False


def _floats(array: Array) -> Array:
    return in_parts(array) if array.element.is_complex else array


def _types(types: Iterable[Type]) -> Iterator[Type]:
    return (part for x in types for part in ([x.part] * 2 if x.is_complex else [x]))


class _Splitter:
    def __init__(self, names: Names, implementation: Implementation, span: Span) -> None:
        self.names, self.implementation, self.span = names, implementation, span
        self.output: list[Statement] = []
        self._variables: dict[Variable, tuple[Variable, ...]] = {}
        self._in_order: set[Variable] = set()  # that the loop at hand reduces, both parts at once

    def argument(self, argument: Argument) -> Argument:
        value = argument.value
        if isinstance(value, Array):
            return argument._replace(value=_floats(value))
        if not value.type.is_complex:
            return argument
        address = Variable(value.name, POINTER)
        self._statement(nodes.Load(value, build.row_major(address, value.type, ()), (), self.span))
        return argument._replace(value=address)

    def function(self, function: Function) -> Function:
        return function._replace(
            parameters=self._all_variables(function.parameters),
            results=tuple(_types(function.results)),
            body=self.body(function.body),
        )

    def body(self, body: Body) -> Body:
        outer, self.output = self.output, []
        for statement in body:
            self._statement(statement)
        outer, self.output = self.output, outer
        return tuple(outer)

    def _variable(self, variable: Variable) -> tuple[Variable, ...]:
        if not variable.type.is_complex:
            return (variable,)
        if variable not in self._variables:
            details = variable.type.part, variable.name, variable.mutable
            self._variables[variable] = self.names.variable(*details), self.names.variable(*details)
        return self._variables[variable]

    def _all_variables(self, variables: Iterable[Variable]) -> tuple[Variable, ...]:
        return tuple([part for variable in variables for part in self._variable(variable)])

    def _statement(self, statement: Statement) -> None:
        self.span = statement.span
        if _has_complex(statement) or type(statement) is nodes.Call:
            *before, statement = self._split(statement)
            self.output += before
        statement = with_bodies(statement, self.body)
        if type(statement) is nodes.Declare:
            self._in_order.discard(statement.variable)
        if type(statement) is nodes.For and statement.parallel and self._needs_order(statement):
            schedule = statement.schedule._replace(fusible=False)
            statement = replace(statement, parallel=False, schedule=schedule)
        self.output.append(statement)

    def _needs_order(self, loop: nodes.For) -> bool:
        """Each part of a product or an extreme needs the other, so their order is kept."""
        inside = list(walk(loop.body)) if self._in_order else []
        assigned = {x.variable for x in inside if type(x) is nodes.Assign}
        declared = {x.variable for x in inside if type(x) is nodes.Declare}
        return not self._in_order.isdisjoint(assigned - declared)

    def _split(self, statement: Statement) -> list[Statement]:
        match statement:
            case nodes.Reduce(variable, name, value) if (
                variable.type.is_complex and name in INSEPARABLE
            ):
                self._in_order.update(self._variable(variable))
                return self._split(nodes.Assign(variable, apply(name, variable, value), self.span))
            case nodes.Reduce(_, name, value) | nodes.Update(_, _, name, value) if (
                value.type.is_complex and (name != "add" or type(statement) is nodes.Atomic)
            ):
                raise self._refusal(name)
            case nodes.Declare(variable, None):
                return [replace(statement, variable=x) for x in self._variable(variable)]
            case Let() | nodes.Declare() | nodes.Assign() | nodes.Reduce() if statement.value:
                values = self._parts(statement.value)
                if type(statement) is nodes.Assign and len(values) > 1:
                    values = tuple(map(self._let, values))  # the second may read the first
                pairs = zip(self._variable(statement.variable), values, strict=True)
                return [replace(statement, variable=x, value=y) for x, y in pairs]
            case nodes.Load() | nodes.Store() | nodes.Update() if (
                statement.array.element.is_complex
            ):
                return self._access(statement)
            case nodes.Update(array, _, _, value) if value.type.is_complex:
                raise self._loss(array.element)
            case nodes.Allocate(_, element, shape) if element.is_complex:
                extents = (*map(self._real, shape), build.integer(2))
                return [replace(statement, element=element.part, shape=extents)]
            case nodes.Table(_, element):
                return [replace(statement, element=element.part)]
            case nodes.Return(results):
                groups = ((x,) if isinstance(x, Array) else self._parts(x) for x in results)
                return [nodes.Return(tuple([x for group in groups for x in group]), self.span)]
            case nodes.Call(variables, _, arguments):
                call = replace(
                    statement,
                    variables=self._all_variables(variables),
                    arguments=tuple([part for x in arguments for part in self._parts(x)]),
                    reads=tuple(map(_floats, statement.reads)),
                    writes=tuple(map(_floats, statement.writes)),
                )
                return [call]
        return [with_expressions(statement, self._real)]

    def _access(self, access: nodes.Load | nodes.Store | nodes.Update) -> list[Statement]:
        array, indices = in_parts(access.array), tuple(map(self._real, access.indices))
        halves = [replace(access, array=array, indices=(*indices, x)) for x in _PLACES]
        if isinstance(access, nodes.Load):
            variables = self._variable(access.variable)
            return [replace(x, variable=y) for x, y in zip(halves, variables, strict=True)]  # type: ignore[arg-type]
        values = self._parts(access.value)
        return [replace(x, value=y) for x, y in zip(halves, values, strict=True)]  # type: ignore[arg-type]

    def _let(self, value: Expression) -> Expression:
        if type(value) is Constant:
            return value
        self.output.append(Let(variable := self.names.variable(value.type), value, self.span))
        return variable

    def _shared(self, value: Expression) -> Parts:
        return tuple([self._let(x) if type(x) is Operation else x for x in self._parts(value)])

    def _real(self, value: Expression) -> Expression:
        (only,) = self._parts(value)
        return only

    def _parts(self, value: Expression) -> Parts:
        if isinstance(value, Variable):
            return self._variable(value)
        if isinstance(value, Operation):
            if value.type.is_complex or any(x.type.is_complex for x in value.operands):
                return self._operation(value)
            return (replace(value, operands=tuple(map(self._real, value.operands))),)
        if not value.type.is_complex:
            return (value,)
        return tuple([Constant(value.type.part, x) for x in (value.value.real, value.value.imag)])

    def _operation(self, operation: Operation) -> Parts:
        name, operands = operation.operator, operation.operands
        if name == "complex":
            return tuple(map(self._real, operands))
        if name in ("real", "imag"):
            return (self._parts(operands[0])[name == "imag"],)
        if name in _BY_PART:
            return tuple([apply(name, *x) for x in zip(*map(self._parts, operands), strict=True)])
        if name == "cast":
            return self._converted(self._parts(operands[0]), operation.type)
        if name == "select":
            (test,), *sides = self._shared(operands[0]), *map(self._parts, operands[1:])
            return tuple([build.select(test, *pair) for pair in zip(*sides, strict=True)])
        if name in ("equal", "not_equal"):
            tests = (apply(name, *pair) for pair in zip(*map(self._parts, operands), strict=True))
            return (apply("and" if name == "equal" else "or", *tests),)
        if name == "multiply":
            (a, b), (x, y) = map(self._shared, operands)
            real = apply("subtract", apply(name, a, x), apply(name, b, y))
            return real, apply("add", apply(name, a, y), apply(name, b, x))
        if name in ORDERED:
            return self._extreme(name, *map(self._shared, operands))
        if name not in _IN_LIBRARY:
            raise self._refusal(name)
        return self._inlined(operation)

    def _extreme(self, name: str, first: Parts, second: Parts) -> Parts:
        holds = ordered("less_equal" if "min" in name else "greater_equal", *first, *second)
        tested = second if name.startswith("f") else first  # a NaN loses in fmin, or else wins
        is_nan = apply("or", *(apply("not_equal", x, x) for x in tested))
        keeps = self._let(apply("or", holds, is_nan))
        return tuple([build.select(keeps, *pair) for pair in zip(first, second, strict=True)])

    def _converted(self, parts: Parts, to: Type) -> Parts:
        if to.is_bool:
            return (apply("or", *(apply("not_equal", x, 0) for x in parts)),)
        if not to.is_complex:
            raise self._loss(to)
        return tuple([build.cast(to.part, x) for x in (*parts, Constant(to.part, 0.0))[:2]])

    def _inlined(self, operation: Operation) -> Parts:
        values = [self._let(part) for x in operation.operands for part in self._parts(x)]
        form = values[0].type, len(values), bool(operation.detail)
        function, span = self.implementation(operation.operator, *form), self.span
        mapping = dict(zip((x.name for x in function.parameters), values, strict=True))
        copy = clone(function.body, self.names, mapping)
        *body, end = transform(copy, lambda x: (replace(x, span=span),))
        for statement in body:
            self._statement(statement)
        return self._shared(*expressions(end))

    def _loss(self, to: Type) -> CompileError:
        return CompileError(LOSS.format(to), self.span, PART_HINT)

    def _refusal(self, name: str) -> CompileError:
        if name in COMPARISONS or name in EXTREMES:
            return CompileError(NO_ORDER, self.span, ORDER_HINT)
        return CompileError("this takes real numbers, not complex ones", self.span, PART_HINT)
