"""The IR as text, for `--show ir` and tests. parser.py reads back all of it but the spans.

    kernel scale(a: f32, x: f32[n]):
        for i.1 in prange(0, n) {lanes=8}:
            k.2: i64 = index(i.1 + 1, n) {site=1}
            v.3: f32 = x[k.2]
            x[i.1] = v.3 * a

Braces hold notes: the fields that differ from their defaults. docs/ir.md describes the rest.
"""

import math
import re
import struct
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, assert_never

from kernelctl.ir import nodes, syntax
from kernelctl.ir.affine import Affine
from kernelctl.ir.build import ZERO, constant, row_major
from kernelctl.ir.definition import Argument, KernelDefinition
from kernelctl.ir.gpu import DeviceFunction, Program
from kernelctl.ir.nodes import Array, Body, Constant, Expression, Statement, Variable
from kernelctl.ir.operators import CONVERSIONS
from kernelctl.ir.signature import ArrayType, Layout, ScalarType, ValueType
from kernelctl.ir.syntax import type_name
from kernelctl.ir.types import BOOL, F64, I64, Type
from kernelctl.ir.walk import bodies

_SYMBOLS = {operator: symbol for level in syntax.INFIX for operator, symbol in level.items()}
_INDENT = "    "


def format_definition(definition: KernelDefinition) -> str:
    return format_program(Program(definition.body, ()), definition)


def format_program(program: Program, definition: KernelDefinition) -> str:
    """A kernel that is mapped to a GPU: the host's body, and then each device function."""
    info = definition.info
    results = ", ".join(map(_value_type, info.results))
    results = f" -> ({results})" if info.returns_tuple else results and f" -> {results}"
    heading = f"kernel {_name(info.name)}({', '.join(map(_argument, info.arguments))}){results}:"
    sections = [
        [heading, *_Printer(info.arguments).body(program.host, _INDENT)],
        *(list(_function(function)) for function in definition.functions),
        *(list(_device_function(*numbered)) for numbered in enumerate(program.functions)),
        list(_records(definition)),
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"


def format_body(body: Body, arguments: Iterable[Argument] = ()) -> str:
    return "".join(f"{line}\n" for line in _Printer(arguments).body(body, ""))


def format_expression(
    expression: Expression, nested: bool = False, declared: Type | None = None
) -> str:
    """`declared` is the type of the variable that gets the value, which is then not repeated."""
    if isinstance(expression, Variable):
        return _name(expression.name)
    type = expression.type
    if isinstance(expression, Constant):
        value = expression.value
        plain = type in (I64, BOOL) or (type == F64 and math.isfinite(value))
        return repr(value) if plain else f"{type_name(type)}({_literal(value, type.element)})"
    operator, operands, detail = expression.operator, expression.operands, expression.detail
    if operator == "cast" and not isinstance(operands[0], Constant):
        return f"{type_name(type)}({_join(operands)})"
    implied = declared or syntax.implied_type(operator, operands, detail)
    parts = [type_name(type)] if type != implied or operator in CONVERSIONS else []
    if operator in _SYMBOLS and len(operands) == 2 and not parts and not detail:
        text = f" {_SYMBOLS[operator]} ".join(format_expression(x, nested=True) for x in operands)
        return f"({text})" if nested else text
    parts += [*map(format_expression, operands), *([_literal(detail)] if detail else [])]
    return f"{operator}({', '.join(parts)})"


def _join(expressions: Iterable[Expression]) -> str:
    return ", ".join(map(format_expression, expressions))


@lru_cache(maxsize=1024)
def _name(name: str) -> str:
    reserved = name in ("inf", "nan", *syntax.WORDS) or syntax.type_named(name)
    return name if re.fullmatch(syntax.NAME, name) and not reserved else f"${name!r}"


def _typed(variable: Variable) -> str:
    return f"{_name(variable.name)}: {type_name(variable.type)}"


def _literal(value: Any, element: Type = F64) -> str:
    """Plain data. A float has the fewest digits that tell it apart in the format `element`."""
    if isinstance(value, float) and math.isnan(value):
        bits = struct.pack(">d", value).hex()
        return {"7ff8000000000000": "nan", "fff8000000000000": "-nan"}.get(bits, f"nan:0x{bits}")
    if isinstance(value, float):
        short = (float(f"{value:.{digits}g}") for digits in range(1, 10) if element != F64)
        return repr(next((x for x in short if constant(element, x).value == value), float(value)))
    if isinstance(value, Type):
        return type_name(value)
    if isinstance(value, ScalarType | ArrayType):
        return f"type({_value_type(value)})"
    if type(value) is tuple:
        return f"[{', '.join(_literal(x, element) for x in value)}]"
    if isinstance(value, Variable | Array):
        return _values([value])
    if type(value).__name__ in syntax.RECORDS:
        return f"{type(value).__name__}({_literal(value[0])}){_notes(value)}"
    return f"layout({value.value})" if isinstance(value, Layout) else repr(value)


def _notes(record: Any) -> str:
    def differences(record: Any) -> Iterator[str]:
        for field, default in syntax.note_defaults(record.__class__).items():
            value = getattr(record, field)
            if hasattr(default, "_fields"):  # such as a Schedule, whose fields join the loop's
                yield from differences(value)
            elif isinstance(default, bool) and value != default:
                yield field if value else f"not {field}"
            elif field == "effects" and value:
                named = (name for name, bit in syntax.EFFECTS.items() if value & bit)
                yield f"effects=[{', '.join(named)}]"
            elif value != default and field != "host":
                yield f"{field}={_literal(value)}"

    text = ", ".join(differences(record))
    return text and f" {{{text}}}"


def _value_type(type: ValueType) -> str:
    if isinstance(type, ScalarType):
        is_python = type.weak and type.element in (I64, F64)
        return str(type) if is_python else f"{type.element}{_notes(type)}"
    named = (x and Affine.of(x.constant, ((_name(n), k) for n, k in x.shape)) for x in type.shape)
    return f"{type.element}[{', '.join(str(x or ':') for x in named)}]{_notes(type)}"


def _argument(argument: Argument) -> str:
    is_array = isinstance(argument.type, ArrayType)
    access = f"{argument.access} " if is_array and argument.access != "read_write" else ""
    layout = "" if argument.layout is Layout.CONTIGUOUS else f"{argument.layout.value} "
    return f"{_name(argument.name)}: {access}{layout}{_value_type(argument.type)}"


def _records(definition: KernelDefinition) -> Iterator[str]:
    if notes := _notes(definition.settings):
        yield f"settings{notes}"
    if notes := _notes(definition.info.specialisation):
        yield f"specialisation{notes}"
    for number, site in enumerate(definition.sites):
        yield f"site {number}: {site.kind} {site.message!r}{_notes(site)}"
    for remark in definition.remarks:
        yield f"remark {remark.topic} {remark.message!r}{_notes(remark)}"


def _function(function: nodes.Function) -> Iterator[str]:
    parameters = ", ".join(map(_typed, function.parameters))
    results = f" -> {', '.join(map(type_name, function.results))}" if function.results else ""
    yield f"function {_name(function.name)}({parameters}){results}{_notes(function)}:"
    yield from _Printer(()).body(function.body, _INDENT)


def _device_function(number: int, function: DeviceFunction) -> Iterator[str]:
    parameters = ", ".join(map(_typed, function.parameters))
    yield f"device function{number}({parameters}) as {_name(function.name)}{_notes(function)}:"
    yield f"{_INDENT}{_join((function.group, function.thread))} = workgroups({function.workgroup})"
    for x in function.arrays:
        yield f"{_INDENT}{_name(x.variable.name)} = {x.space}({x.element}[{x.count}]){_notes(x)}"
    yield from _Printer(()).body(function.body, _INDENT)


def _view(array: Array) -> str:
    start = "" if array.offset == ZERO else f" + {format_expression(array.offset, True)}"
    parts = [f"{_name(array.base.name)}{start}", f"{array.element}[{_join(array.shape)}]"]
    if array.bytewise or array.strides != row_major(*array[:3]).strides:
        parts.append(f"{'bytes' if array.bytewise else 'strides'}=[{_join(array.strides)}]")
    return f"view({', '.join(parts)})"


def _values(values: Iterable[Expression | Array]) -> str:
    return ", ".join(_view(x) if isinstance(x, Array) else format_expression(x) for x in values)


class _Printer:
    def __init__(self, arguments: Iterable[Argument]) -> None:
        self.arrays = {x.name: x.value for x in arguments if isinstance(x.value, Array)}

    def body(self, body: Body, indent: str) -> Iterator[str]:
        if not body:
            yield f"{indent}pass"
        for statement in body:
            inner = bodies(statement)
            yield f"{indent}{self.heading(statement)}{_notes(statement)}{':' if inner else ''}"
            self.arrays |= syntax.array_defined(statement)
            if inner:
                yield from self.body(inner[0], indent + _INDENT)
            if isinstance(statement, nodes.If) and statement.otherwise:
                yield f"{indent}else:"
                yield from self.body(statement.otherwise, indent + _INDENT)

    def element(
        self, access: nodes.Load | nodes.Store | nodes.Update | nodes.Exchange, type: Type
    ) -> str:
        array, lanes = access.array, getattr(access, "lanes", None)
        spread = f"; step {format_expression(lanes.step)}" if lanes else ""
        spread += f"; mask {format_expression(lanes.mask)}" if lanes and lanes.mask else ""
        is_implied = array == syntax.implied_array(array.base, type.element, self.arrays)
        name = _name(array.base.name) if is_implied else _view(array)
        return f"{name}[{_join(access.indices)}{spread}]"

    def heading(self, statement: Statement) -> str:
        """The statement without its notes and bodies."""
        show = format_expression
        match statement:
            case nodes.Let(variable, value):
                return f"{_typed(variable)} = {show(value, declared=variable.type)}"
            case nodes.Declare(variable, initial):
                start = f" = {show(initial, declared=variable.type)}" if initial else ""
                return f"var {_typed(variable)}{start}"
            case nodes.Assign(variable, value):
                return f"{show(variable)} = {show(value, declared=variable.type)}"
            case nodes.Reduce(variable, operator, value):
                return f"reduce {show(variable)} {operator} {show(value)}"
            case nodes.Index(variable, value, extent):
                return f"{_typed(variable)} = index({_join((value, extent))})"
            case nodes.Check(condition, _, values):
                return f"check {_join((condition, *values))}"
            case nodes.Load(variable):
                return f"{_typed(variable)} = {self.element(statement, variable.type)}"
            case nodes.Store(_, _, value):
                return f"{self.element(statement, value.type)} = {show(value)}"
            case nodes.Atomic(_, _, operator, value, variable=variable, expected=expected):
                operands = _join((value, expected) if expected else (value,))
                element = self.element(statement, value.type)
                return f"{_typed(variable)} = atomic({element} {operator} {operands})"
            case nodes.Update(_, _, operator, value):
                return f"update {self.element(statement, value.type)} {operator} {show(value)}"
            case nodes.Exchange(variable, _, _, expected, value):
                element = self.element(statement, value.type)
                return f"{_typed(variable)} = exchange({element}, {_join((expected, value))})"
            case nodes.Allocate(variable, element_type, shape):
                return f"{show(variable)} = allocate({element_type}[{_join(shape)}])"
            case nodes.Table(variable, element_type, data):
                return f"{show(variable)} = table({element_type}, {data.hex()!r})"
            case nodes.If(condition):
                return f"if {show(condition)}"
            case nodes.For(variable, start, stop):
                kind = "prange" if statement.parallel else "range"
                step = f", {statement.step}" if statement.step != 1 else ""
                return f"for {show(variable)} in {kind}({_join((start, stop))}{step})"
            case nodes.Parallel(first, end, worker, count, cost):
                job = f"threads({show(count)}, cycles={show(cost)})"
                return f"for {_join((first, end, worker))} in {job}"
            case nodes.While():
                return "while True"
            case nodes.Block(label):
                return f"block {_name(label)}"
            case nodes.Leave(label):
                return f"leave {_name(label)}"
            case nodes.Return(results):
                return f"return {_values(results)}".rstrip()
            case nodes.Call(variables, callee, arguments):
                targets = f"{', '.join(map(_typed, variables))} = " if variables else ""
                return f"{targets}call {_name(callee)}({_join(arguments)})"
            case nodes.Print(parts):
                texts = (repr(part) if isinstance(part, str) else show(part) for part in parts)
                return f"print({', '.join(texts)})"
            case nodes.Launch(function, groups, arguments):
                return f"launch function{function}[{show(groups)}]({_join(arguments)})"
            case nodes.Poll():
                return "poll"
            case nodes.Barrier():
                return "barrier"
        assert_never(statement)
