"""Reads the text of printer.py, so that a pass or an analysis can be tested on a few lines of IR.

Text that is written by hand may leave out more than the printer does: the number of a name, a
type that its value implies, the table of sites, and parentheses that Python would not need.

    kernel total(x: f32[n]) -> f32:
        var s = f32(0)
        for i in range(0, n):
            v = x[i]
            s = s + v
        return s

Each statement gets the span of its line. Only syntax is checked here; verifier.py checks the rest.
"""

import math
import re
from dataclasses import replace
from functools import partial
from typing import Any, get_args

from kernelctl.errors import CompileError, Span, suggest
from kernelctl.ir import gpu, nodes, operators, syntax
from kernelctl.ir.build import ZERO, Names, constant, row_major
from kernelctl.ir.definition import Access, FaultKind, KernelDefinition, KernelInfo, Site
from kernelctl.ir.inputs import Inputs, add_array, add_scalar
from kernelctl.ir.nodes import Array, Body, Constant, Expression, Operation, Statement, Variable
from kernelctl.ir.remarks import Remark, Topic
from kernelctl.ir.settings import Settings
from kernelctl.ir.signature import ArrayType, Layout, Specialisation, ValueType
from kernelctl.ir.tokens import LAYOUTS, Line, lines_of
from kernelctl.ir.types import BY_PYTHON_TYPE, I32, I64, POINTER, Type

_INFIX = {
    symbol: (operator, binding)
    for binding, level in enumerate(syntax.INFIX)
    for operator, symbol in level.items()
}
_SECTIONS = ("function", "device", "settings", "specialisation", "site", "remark")
# An array, or the base of one whose element is not known yet; the indices; the lanes.
_Place = tuple[Array | Variable, tuple[Expression, ...], nodes.Lanes | None]


def parse_definition(text: str, file: str = "<ir>") -> KernelDefinition:
    """Raises a CompileError that names the first bad line."""
    return parse_program(text, file)[1]


def parse_program(text: str, file: str = "<ir>") -> tuple[gpu.Program, KernelDefinition]:
    """A kernel with any device functions. The definition has the host's body."""
    lines = lines_of(text, file)
    if not lines:
        raise CompileError("expected a kernel, but the text is empty", Span(file, 1))
    parser = _Parser(lines)
    try:
        return parser.program()
    except RecursionError:
        parser.line.fail("this is nested too deeply")
    except ValueError as error:  # from a bad escape, or bad hexadecimal digits
        parser.line.fail(f"bad text in quotes: {error}")


class _Parser:
    def __init__(self, lines: list[Line]) -> None:
        self.line = lines[0]
        self.pending = lines[::-1]
        self.names = Names(
            x[0].rstrip("'") for y in lines for x in y.tokens if x.lastgroup == "name"
        )
        # Both by the name in the text, which may lack a number.
        self.variables = {x.name: x for x in (gpu.RECORD, gpu.FIRST_GROUP)}
        self.labels: dict[str, str] = {}
        self.arrays: dict[str, Array] = {}
        self.kept: set[str] = set()  # names that are defined without a number
        self.last_site = 0
        self.untyped: Operation | None = None  # the latest operation whose text gave no type

    # A kernel, and what follows it.

    def program(self) -> tuple[gpu.Program, KernelDefinition]:
        line = self.next_line()
        info, span, indent = self.interface(), line.span, line.indent
        body = self.body()
        settings, sites, remarks = Settings(), {}, []
        functions: list[nodes.Function] = []
        launched: list[gpu.DeviceFunction] = []
        while self.pending:
            line = self.next_line()
            if line.indent != indent:
                line.fail("the indentation matches no outer line")
            match line.one_of(_SECTIONS):
                case "function":
                    functions.append(self.function())
                case "device":
                    line.expect(f"function{len(launched)}")
                    self.kept = {x.name for x in info.inputs}  # it unpacks the narrow ones
                    launched.append(self.device_function())
                case "settings":
                    settings = line.noted(Settings)
                case "specialisation":
                    info = replace(info, specialisation=line.noted(Specialisation))
                case "site":
                    number = self.count_site(line.integer())
                    line.expect(":")
                    kind = line.one_of(get_args(FaultKind))
                    sites[number] = line.noted(Site, kind, line.string(), line.span)
                case "remark":
                    topic = line.one_of(get_args(Topic))
                    remarks.append(line.noted(Remark, topic, line.span, line.string()))
            line.expect("")
        table = (sites.get(x, Site("value", f"site {x}", span)) for x in range(self.last_site + 1))
        definition = KernelDefinition(body, info, settings, tuple(table), span, tuple(remarks))
        return gpu.Program(body, tuple(launched)), replace(definition, functions=tuple(functions))

    def count_site(self, number: Any) -> Any:
        if number is not None and not (type(number) is int and gpu.GRID_SITE <= number < 1 << 20):
            self.line.fail(f"{number!r} is not the number of a site")
        self.last_site = max(self.last_site, number or 0)
        return number

    def interface(self) -> KernelInfo:
        line = self.line
        line.expect("kernel")
        name, declared = line.name(), line.items(self.argument, "()")
        extents = [x for *_, type in declared if isinstance(type, ArrayType) for x in type.shape]
        used = [dimension for x in extents if x for dimension in x.terms]
        # The named dimensions come first, and then those that belong to one argument.
        ordered = sorted(used, key=lambda dimension: "." in dimension)
        inputs = Inputs([], {x: Variable(x, I64) for x in ordered}, [])
        for parameter, access, layout, type in declared:
            if isinstance(type, ArrayType):
                self.arrays[parameter] = add_array(parameter, type, layout, inputs)
                inputs.arguments[-1] = inputs.arguments[-1]._replace(access=access)
            else:
                add_scalar(parameter, type, inputs)
        results: tuple[ValueType, ...] = ()
        is_tuple = line.peek(1) == "("
        if line.accept("->"):
            results = line.items(line.value_type, "()") if is_tuple else (line.value_type(),)
        given = tuple(inputs.arguments), tuple(inputs.dimensions.values()), tuple(inputs.strides)
        info = KernelInfo(name, *given, results, is_tuple, Specialisation())
        self.variables |= {variable.name: variable for variable in info.inputs}
        return info

    def argument(self) -> tuple[str, Any, Layout, ValueType]:
        line = self.line
        name = line.name()
        line.expect(":")
        access = line.take() if line.peek() in get_args(Access) else "read_write"
        layout = LAYOUTS[line.take()] if line.peek() in LAYOUTS else Layout.CONTIGUOUS
        return name, access, layout, line.value_type()

    def function(self) -> nodes.Function:
        line = self.line
        name, parameters = line.name(), self.parameters()
        results = line.items(line.type) if line.accept("->") else ()
        notes = line.notes(nodes.Function)
        return nodes.Function(name, parameters, results, self.body(), line.span, **notes)

    def device_function(self) -> gpu.DeviceFunction:
        heading, parameters = self.line, self.parameters()
        heading.expect("as")
        name, notes = heading.name(), heading.notes(gpu.DeviceFunction)
        line = self.next_line(self.inner_indent())
        group = self.define(line.name(), I32)
        line.expect(",")
        thread = self.define(line.name(), I32)
        line.expect("=", "workgroups", "(")
        size, arrays = line.integer(), []
        line.expect(")", "")
        while self.pending and self.pending[-1].peek(2) in ("shared", "private"):
            line = self.next_line()
            variable = self.define(line.name(), POINTER)
            line.expect("=")
            space: Any = line.take()
            line.expect("(")
            element = line.type()
            line.expect("[")
            count = line.integer()
            line.expect("]", ")")
            arrays.append(line.noted(gpu.LocalArray, variable, space, element, count))
            line.expect("")
        body = self.statements(line.indent)
        return gpu.DeviceFunction(
            name, parameters, group, thread, size, tuple(arrays), body, heading.span, **notes
        )

    def parameters(self) -> tuple[Variable, ...]:
        """Those of a function, which sees nothing else."""
        found = self.line.items(self.typed, "()")
        self.variables, self.arrays = {x.name: x for x in found}, {}
        return found

    def typed(self) -> Variable:
        return Variable(self.line.name(), self.line.between(":", self.line.type))

    # Lines and names.

    def next_line(self, indent: int | None = None) -> Line:
        self.line = self.pending.pop()
        self.line.operand = self.operand
        if indent is not None and self.line.indent != indent:
            self.line.fail("the indentation matches no outer line")
        return self.line

    def inner_indent(self) -> int:
        """Ends a heading, and gives the indentation of its body."""
        self.line.expect(":", "")
        if not self.pending or self.pending[-1].indent <= self.line.indent:
            self.line.fail("expected an indented body after this", "an empty one is 'pass'")
        return self.pending[-1].indent

    def numbered(self, name: str) -> str:
        is_final = name.rpartition(".")[2].isdecimal() or name in self.kept
        return name if is_final else self.names.fresh(name)

    def define(self, name: str, type: Type, mutable: bool = False) -> Variable:
        self.variables[name] = Variable(self.numbered(name), type, mutable)
        return self.variables[name]

    def known(self, table: dict[str, Any]) -> Any:
        name = self.line.name()
        return table.get(name) or self.line.fail(f"{name} is not defined", suggest(name, table))

    # Statements.

    def body(self) -> Body:
        return self.statements(self.inner_indent())

    def statements(self, indent: int) -> Body:
        found = []
        while self.pending and self.pending[-1].indent >= indent:
            if not self.next_line(indent).accept("pass", ""):
                found.append(self.statement())
                self.arrays |= syntax.array_defined(found[-1])
        return tuple(found)

    def finish(self, kind: Any, *fields: Any, **named: Any) -> Statement:
        """A statement of these fields, and of the notes and bodies that follow."""
        line = self.line
        named |= line.notes(kind)
        self.count_site(named.get("site"))
        if kind is nodes.If:
            named |= {"then": self.body(), "otherwise": ()}
            if any(x.indent == line.indent and x.peek() == "else" for x in self.pending[-1:]):
                self.next_line().take()
                named["otherwise"] = self.body()
        elif "body" in kind.__match_args__:
            named["body"] = self.body()
        else:
            line.expect("")
        return kind(*fields, span=line.span, **named)

    def statement(self) -> Statement:
        line, finish = self.line, self.finish
        if line.peek(1) == "[" or (line.peek(), line.peek(1)) == ("view", "("):
            base, indices, lanes = self.place()
            line.expect("=")
            value = self.expression()
            return finish(nodes.Store, self.array(base, value.type), indices, value, lanes=lanes)
        if re.match(r"(?:[^=#]*=)?\s*call\s+[\w$]", line.text):
            results = () if line.kind(1) == "name" else line.items(self.typed)
            callee = line.between("= call" if results else "call", line.name)
            arguments, notes = line.items(self.expression, "()"), line.notes(nodes.Call)
            self.count_site(notes["site"])
            line.expect("")
            variables = tuple(self.define(x.name, x.type) for x in results)
            return nodes.Call(variables, callee, arguments, line.span, **notes)
        if line.peek(1) in ("=", ":"):
            return self.assignment()
        match keyword := line.take():
            case "var":
                name, type = line.name(), line.type() if line.accept(":") else None
                initial = self.value(type) if line.accept("=") else None
                type = type or (initial.type if initial else line.missing("a type or a value"))
                return finish(nodes.Declare, self.define(name, type, mutable=True), initial)
            case "reduce":
                variable = self.known(self.variables)
                return finish(nodes.Reduce, variable, line.name(), self.expression())
            case "update":
                (base, indices, _), operator, value = self.place(), line.name(), self.expression()
                return finish(nodes.Update, self.array(base, value.type), indices, operator, value)
            case "check":
                condition, *values = line.items(self.expression)
                return finish(nodes.Check, condition, values=tuple(values))
            case "if":
                return finish(nodes.If, self.expression())
            case "for":
                return self.loop()
            case "while":
                line.expect("True")
                return finish(nodes.While)
            case "block":
                name = line.name()
                self.labels[name] = self.numbered(name)
                return finish(nodes.Block, self.labels[name])
            case "leave":
                return finish(nodes.Leave, self.known(self.labels))
            case "return":
                return finish(nodes.Return, line.items(self.operand) if line.peek() else ())
            case "print":
                return finish(nodes.Print, line.items(self.part, "()"))
            case "launch":
                number = line.peek().removeprefix("function")
                line.expect(f"function{number if number.isdecimal() else 0}", "[")
                groups = self.expression()
                line.expect("]")
                return finish(nodes.Launch, int(number), groups, line.items(self.expression, "()"))
            case "poll":
                return finish(nodes.Poll)
            case "barrier":
                return finish(nodes.Barrier)
        line.fail(f"no statement starts with {keyword!r}")

    def assignment(self) -> Statement:
        """One that starts `name =` or `name: type =`."""
        line, finish = self.line, self.finish
        name, type = line.name(), line.type() if line.accept(":") else None
        line.expect("=")
        target = self.variables.get(name)
        if target and target.mutable and not type:
            return finish(nodes.Assign, target, self.value(target.type))

        def defined(implied: Type) -> Variable:
            return self.define(name, type or implied)

        if line.accept("index", "("):
            value, extent = self.expression(), line.between(",", self.expression, ")")
            return finish(nodes.Index, defined(I64), value, extent)
        if line.accept("allocate", "("):
            element, shape = line.type(), line.items(self.expression, "[]")
            line.expect(")")
            return finish(nodes.Allocate, defined(POINTER), element, shape)
        if line.accept("table", "("):
            element, digits = line.type(), line.between(",", line.string, ")")
            return finish(nodes.Table, defined(POINTER), element, bytes.fromhex(digits))
        if line.accept("atomic", "("):
            (base, indices, _), operator = self.place(), line.name()
            value, *others = line.items(self.expression)
            line.expect(")")
            fields = self.array(base, value.type), indices, operator, value
            rest = {"variable": defined(value.type), "expected": others[0] if others else None}
            return finish(nodes.Atomic, *fields, **rest)
        if line.accept("exchange", "("):
            base, indices, _ = self.place()
            expected, value = (
                line.between(",", self.expression),
                line.between(",", self.expression, ")"),
            )
            array = self.array(base, value.type)
            return finish(nodes.Exchange, defined(value.type), array, indices, expected, value)
        if line.peek(1) == "[" or (line.peek(), line.peek(1)) == ("view", "("):
            base, indices, lanes = self.place()
            array = self.array(base, type)
            return finish(nodes.Load, defined(array.element), array, indices, lanes=lanes)
        value = self.value(type)
        return finish(nodes.Let, defined(value.type), value)

    def loop(self) -> Statement:
        line = self.line
        names = line.items(line.name)
        line.expect("in")
        if len(names) == 3:
            count = line.between("threads (", self.expression)
            cost = line.between(", cycles =", self.expression, ")")
            return self.finish(nodes.Parallel, *(self.define(x, I64) for x in names), count, cost)
        if len(names) != 1:
            line.fail("a loop has one counter, or three over threads")
        parallel = line.one_of(("range", "prange")) == "prange"
        start, stop = line.between("(", self.expression), line.between(",", self.expression)
        step = line.integer() if line.accept(",") else 1
        line.expect(")")
        counter = self.define(names[0], start.type)
        return self.finish(nodes.For, counter, start, stop, parallel=parallel, step=step)

    # Arrays and expressions.

    def place(self) -> _Place:
        line = self.line
        base = self.view() if line.accept("view", "(") else self.known(self.variables)
        indices, lanes = line.between("[", partial(line.items, self.expression)), None
        if line.accept(";", "step"):
            step = self.expression()
            lanes = nodes.Lanes(step, self.expression() if line.accept(";", "mask") else None)
        line.expect("]")
        return base, indices, lanes

    def array(self, base: Array | Variable, accessed: Type | None) -> Array:
        if isinstance(base, Array):
            return base
        if accessed:
            return syntax.implied_array(base, accessed.element, self.arrays)
        return self.arrays.get(base.name) or self.line.fail("a load from a pointer needs a type")

    def view(self) -> Array:
        line = self.line
        base = self.known(self.variables)
        offset = self.expression() if line.accept("+") else ZERO
        array = row_major(base, line.between(",", line.type), line.items(self.expression, "[]"))
        if line.accept(","):
            bytewise = line.one_of(("strides", "bytes")) == "bytes"
            line.expect("=")
            array = array._replace(strides=line.items(self.expression, "[]"), bytewise=bytewise)
        line.expect(")")
        return array._replace(offset=offset)

    def operand(self) -> Expression | Array:
        return self.view() if self.line.accept("view", "(") else self.expression()

    def part(self) -> Expression | str:
        return self.line.string() if self.line.kind() == "string" else self.expression()

    def value(self, declared: Type | None) -> Expression:
        found = self.expression()
        if declared and isinstance(found, Operation) and found is self.untyped:
            return Operation(found.operator, declared, found.operands, found.detail)
        return found

    def expression(self, binding: int = 0) -> Expression:
        left = self.atom()
        while self.line.peek() in _INFIX and _INFIX[self.line.peek()][1] >= binding:
            operator, level = _INFIX[self.line.take()]
            left = self.operation(operator, None, (left, self.expression(level + 1)))
        return left

    def atom(self) -> Expression:
        line = self.line
        if line.peek() == "(":
            return line.between("(", self.expression, ")")
        if self.is_number():
            value = line.literal()
            return self.constant(BY_PYTHON_TYPE[type(value)], value)
        if line.kind() != "name":
            line.missing("an expression")
        if line.peek(1) == "[":
            line.fail("a load is a statement of its own", "give the element a name first")
        if line.peek(1) != "(":
            return self.known(self.variables)
        operator = line.take()
        if not (result := syntax.type_named(operator)):
            return self.applied(operator)
        if line.peek(1) == "[" or (self.is_number(1) and line.peek(2) == ")"):
            return self.constant(result, line.between("(", line.literal, ")"))
        return Operation("cast", result, (line.between("(", self.expression, ")"),))

    def applied(self, operator: str) -> Operation:
        """`operator(type, operands, [detail])`, where the type and the detail are optional."""
        line = self.line
        if operator not in operators.ARITY:
            line.fail(f"unknown operator {operator!r}", suggest(operator, operators.ARITY))

        def argument() -> Any:
            is_type = line.peek(1) != "(" and syntax.type_named(line.peek())
            if line.peek() == "[":
                return list(line.items(line.integer, "[]"))
            return line.type() if is_type else self.expression()

        found = list(line.items(argument, "()"))
        result = found.pop(0) if found and isinstance(found[0], Type) else None
        detail = found.pop() if found and isinstance(found[-1], list) else ()
        arity = operators.ARITY[operator]
        if len(found) != arity or any(isinstance(x, Type | list) for x in found):
            line.fail(f"{operator} takes {arity} operand{'s' * (arity != 1)}")
        return self.operation(operator, result, tuple(found), tuple(detail))

    def operation(
        self,
        operator: str,
        type: Type | None,
        operands: tuple[Expression, ...],
        detail: tuple[int, ...] = (),
    ) -> Operation:
        implied = syntax.implied_type(operator, operands, detail)
        made = Operation(operator, type or implied, operands, detail)
        self.untyped = None if type else made
        return made

    def is_number(self, ahead: int = 0) -> bool:
        return self.line.kind(ahead) == "number" or self.line.peek(ahead) in ("True", "False")

    def constant(self, type: Type, value: Any) -> Constant:
        def exact(lane: Any) -> Any:
            if isinstance(lane, float) and type.is_float:  # rounding could change a NaN's bits
                return lane if math.isnan(lane) else constant(type.element, lane).value
            if not isinstance(lane, int) or constant(type.element, lane).value != lane:
                self.line.fail(f"{lane!r} is not a value of {type.element}")
            return constant(type.element, lane).value

        return Constant(
            type, tuple(map(exact, value)) if isinstance(value, tuple) else exact(value)
        )
