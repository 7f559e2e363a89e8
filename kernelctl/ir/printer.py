"""The IR as text, for `--show ir` and golden tests. It reads like Python but is never parsed."""

from collections.abc import Iterable, Iterator

from kernelctl.ir import nodes
from kernelctl.ir.build import ONE, ZERO, row_major
from kernelctl.ir.definition import KernelDefinition
from kernelctl.ir.nodes import Array, Body, Constant, Expression, Statement, Variable
from kernelctl.ir.types import BOOL, I64
from kernelctl.ir.walk import walk

_SYMBOLS = {
    "add": "+",
    "subtract": "-",
    "multiply": "*",
    "divide": "/",
    "floor_divide": "//",
    "modulo": "%",
    "and": "&",
    "or": "|",
    "xor": "^",
    "shift_left": "<<",
    "shift_right": ">>",
    "equal": "==",
    "not_equal": "!=",
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
}


def format_expression(expression: Expression, nested: bool = False) -> str:
    if isinstance(expression, Variable):
        return expression.name
    if isinstance(expression, Constant):
        plain = expression.type in (I64, BOOL)
        return repr(expression.value) if plain else f"{expression.type}({expression.value!r})"
    operator, operands = expression.operator, expression.operands
    if operator in _SYMBOLS:
        text = f" {_SYMBOLS[operator]} ".join(format_expression(x, nested=True) for x in operands)
        return f"({text})" if nested else text
    if operator == "cast":
        return f"{expression.type}({_join(operands)})"
    if operator in ("bitcast", "truncate"):
        return f"{operator}({expression.type}, {_join(operands)})"
    detail = f", {list(expression.detail)}" if expression.detail else ""
    return f"{operator}({_join(operands)}{detail})"


def _join(expressions: Iterable[Expression]) -> str:
    return ", ".join(map(format_expression, expressions))


def format_definition(definition: KernelDefinition) -> str:
    info = definition.info
    arguments = ", ".join(f"{argument.name}: {argument.type}" for argument in info.arguments)
    results = f" -> {', '.join(map(str, info.results))}" if info.results else ""
    printer = _Printer(definition.body)
    printer.whole.update(x.value for x in info.arguments if isinstance(x.value, Array))
    lines = [f"kernel {info.name}({arguments}){results}:", *printer.indented(definition.body)]
    return "\n".join(lines) + "\n" + "".join(map(_format_function, definition.functions))


def _format_function(function: nodes.Function) -> str:
    parameters = ", ".join(f"{x.name}: {x.type}" for x in function.parameters)
    results = f" -> {', '.join(map(str, function.results))}" if function.results else ""
    body = "".join(f"{line}\n" for line in _Printer(function.body).indented(function.body))
    return f"\nfunction {function.name}({parameters}){results}:\n{body}"


def format_body(body: Body) -> str:
    return "".join(f"{line[4:]}\n" for line in _Printer(body).indented(body))


class _Printer:
    def __init__(self, body: Body) -> None:
        # Arrays that their base's name describes fully; any other is spelt out as a view.
        self.whole = {
            row_major(statement.variable, statement.element, statement.shape)
            for statement in walk(body)
            if isinstance(statement, nodes.Allocate)
        }

    def indented(self, body: Body) -> Iterator[str]:
        if not body:
            yield "    pass"
        for statement in body:
            yield from (f"    {line}" for line in self.statement(statement))

    def array(self, array: Array) -> str:
        if array in self.whole or (array.strides == (ONE,) and array.offset == ZERO):
            return array.base.name
        unit = "bytes" if array.bytewise else "strides"
        start = "" if array.offset == ZERO else f" + {format_expression(array.offset, True)}"
        return f"view({array.base.name}{start}, {unit}=[{_join(array.strides)}])"

    def element(self, access: nodes.Load | nodes.Store | nodes.Update) -> str:
        notes = ""
        if not isinstance(access, nodes.Update) and (lanes := access.lanes):
            notes = f"; step {format_expression(lanes.step)}"
            notes += f"; mask {format_expression(lanes.mask)}" if lanes.mask else ""
        return f"{self.array(access.array)}[{_join(access.indices)}{notes}]"

    def statement(self, statement: Statement) -> Iterator[str]:
        show = format_expression
        match statement:
            case nodes.If(condition, then, otherwise, _, rare):
                yield f"if {'rarely ' if rare else ''}{show(condition)}:"
                yield from self.indented(then)
                if otherwise:
                    yield "else:"
                    yield from self.indented(otherwise)
            case nodes.For(variable, start, stop, body, parallel, _, step, schedule):
                bounds = _join((start, stop)) + (f", {step}" if step != 1 else "")
                notes = "  # cold" if schedule.cold else ""
                notes += f"  # {schedule.lanes} lanes" if schedule.lanes > 1 else ""
                yield f"for {variable.name} in {'p' if parallel else ''}range({bounds}):{notes}"
                yield from self.indented(body)
            case nodes.While(body):
                yield "while True:"
                yield from self.indented(body)
            case nodes.Block(label, body):
                yield f"block {label}:"
                yield from self.indented(body)
            case nodes.Parallel(first, end, worker, count, cost, body):
                job = f"threads({show(count)}, cycles={show(cost)})"
                yield f"for {_join((first, end, worker))} in {job}:"
                yield from self.indented(body)
            case _:
                yield self.simple(statement)

    def simple(self, statement: Statement) -> str:
        show = format_expression
        match statement:
            case nodes.Let(variable, value):
                return f"{variable.name}: {variable.type} = {show(value)}"
            case nodes.Declare(variable, initial):
                value_text = f" = {show(initial)}" if initial else ""
                return f"var {variable.name}: {variable.type}{value_text}"
            case nodes.Assign(variable, value):
                return f"{variable.name} = {show(value)}"
            case nodes.Reduce(variable, operator, value, _, site):
                checked = "" if site is None else f", site {site}"
                return f"reduce {variable.name} {operator} {show(value)}{checked}"
            case nodes.Index(variable, value, extent, wraps, site):
                options = ("" if wraps else ", unsigned") + (
                    ", unchecked" if site is None else f", site {site}"
                )
                return f"{variable.name}: i64 = index({_join((value, extent))}{options})"
            case nodes.Check(condition, site, values):
                return f"check {show(condition)}, site {site} [{_join(values)}]"
            case nodes.Load(variable):
                return f"{variable.name}: {variable.type} = {self.element(statement)}"
            case nodes.Store():
                note = "  # streaming" if statement.streaming else ""
                return f"{self.element(statement)} = {show(statement.value)}{note}"
            case nodes.Update(_, _, operator, value):
                return f"update {self.element(statement)} {operator} {show(value)}"
            case nodes.Allocate(variable, element, shape, site):
                return f"{variable.name} = allocate({element}[{_join(shape)}], site {site})"
            case nodes.Table(variable, element, data):
                return f"{variable.name} = table({element}, {data.hex()})"
            case nodes.Exchange(variable, array, indices, expected, value):
                swap = f"{self.array(array)}[{_join(indices)}], {_join((expected, value))}"
                return f"{variable.name}: {variable.type} = exchange({swap})"
            case nodes.Call(variables, function, arguments):
                targets = ", ".join(f"{x.name}: {x.type}" for x in variables)
                return f"{targets}{' = ' * bool(targets)}call {function}({_join(arguments)})"
            case nodes.Barrier():
                return "barrier"
            case nodes.Leave(label):
                return f"leave {label}"
            case nodes.Return(values):
                results = (
                    f"{self.array(x)} as [{_join(x.shape)}]" if isinstance(x, Array) else show(x)
                    for x in values
                )
                return f"return {', '.join(results)}".rstrip()
            case nodes.Print(parts):
                texts = (repr(part) if isinstance(part, str) else show(part) for part in parts)
                return f"print({', '.join(texts)})"
        return "poll"
