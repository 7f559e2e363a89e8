"""Builds LLVM IR text. It uses strings because llvmlite's builder is several times slower."""

import struct
from functools import cache
from typing import NamedTuple

from kernelctl.errors import Span
from kernelctl.ir.types import Type
from kernelctl.targets.llvm.line_tables import LineTables

_FLOAT_NAMES = {32: "float", 64: "double"}


class Value(NamedTuple):
    """An LLVM operand. Formatting it gives the `type name` pair that most instructions take."""

    type: str
    name: str

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


def vector_of(element: str, lanes: int) -> str:
    return element if lanes == 1 else f"<{lanes} x {element}>"


@cache
def storage_type(type: Type) -> str:
    """The LLVM type of a value in memory. A boolean is a byte; a storage-only float, its bits."""
    if type.kind == "pointer":
        return "ptr"
    if type.held_as.is_float:
        return vector_of(_FLOAT_NAMES[type.bits], type.lanes)
    return vector_of("i8" if type.kind == "bool" else f"i{type.bits}", type.lanes)


def type_suffix(type: Type) -> str:
    """How an overloaded intrinsic's name spells a type."""
    element = f"{'f' if type.held_as.is_float else 'i'}{8 if type.is_bool else type.bits}"
    return element if type.lanes == 1 else f"v{type.lanes}{element}"


def literal(llvm_type: str, value: float | tuple[float, ...]) -> Value:
    """A constant. For a vector type, one number fills every lane."""
    if llvm_type[0] == "<":
        element = llvm_type[llvm_type.index("x") + 2 : -1]
        if isinstance(value, tuple) and element[0] == "i":
            return Value(llvm_type, f"<{', '.join([f'{element} {int(x)}' for x in value])}>")
        if isinstance(value, tuple):
            return Value(llvm_type, f"<{', '.join(str(literal(element, x)) for x in value)}>")
        return Value(llvm_type, f"splat ({literal(element, value)})")
    assert not isinstance(value, tuple)
    if llvm_type[0] == "i":
        return Value(llvm_type, str(int(value)))
    # LLVM spells both float and double as the bits of a double.
    return Value(llvm_type, "0x" + struct.pack(">d", value).hex())


class LlvmModule:
    def __init__(self, line_tables: LineTables | None = None) -> None:
        self.line_tables = line_tables
        self._parts: dict[str, str] = {}
        self._data: dict[bytes, str] = {}

    def add(self, name: str, text: str) -> None:
        """Add a definition or declaration, unless one of that name is there."""
        self._parts.setdefault(name, text)

    def data(self, content: bytes) -> Value:
        """A pointer to read-only bytes."""
        name = self._data.setdefault(content, f"@data.{len(self._data)}")
        escaped = "".join(f"\\{byte:02x}" for byte in content)
        array = f'[{len(content)} x i8] c"{escaped}"'
        self.add(name, f"{name} = private unnamed_addr constant {array}, align 16")
        return Value("ptr", name)

    def text(self) -> str:
        tables = self.line_tables.text() if self.line_tables else ""
        return "\n\n".join([*self._parts.values(), tables])


class LlvmFunction:
    """One function's instructions, in the order written."""

    def __init__(self, module: LlvmModule, name: str, span: Span) -> None:
        self.module = module
        self.name = name
        self.block = "entry"
        self._count = 0
        self._setup: list[str] = []
        self._lines: list[str] = []
        tables = module.line_tables
        self._scope = tables.subprogram(name, span) if tables else ""
        self._location = ""
        self.locate(span)

    def locate(self, span: Span) -> None:
        """Attribute the next instructions to `span`."""
        if self.module.line_tables and span.line:
            self._location = f", !dbg {self.module.line_tables.location(self._scope, span)}"

    def fresh(self, stem: str) -> str:
        self._count += 1
        return f"{stem}{self._count}"

    def do(self, instruction: str) -> None:
        self._lines.append(f"  {instruction}{self._location}")

    def compute(self, type: str, instruction: str) -> Value:
        self._count += 1
        name = f"%{self._count}"  # LLVM keeps no table entry for a number
        self._lines.append(f"  {name} = {instruction}{self._location}")
        return Value(type, name)

    def binary(self, opcode: str, left: Value, right: Value | float) -> Value:
        other = right if isinstance(right, Value) else literal(left.type, right)
        return self.compute(left.type, f"{opcode} {left.type} {left.name}, {other.name}")

    def compare(self, predicate: str, left: Value, right: Value | float) -> Value:
        """`predicate` is such as "icmp slt". The result has one bit a lane."""
        other = right if isinstance(right, Value) else literal(left.type, right)
        bits = f"{left.type[: left.type.index('x')]}x i1>" if left.type[0] == "<" else "i1"
        return self.compute(bits, f"{predicate} {left}, {other.name}")

    def select(self, condition: Value, if_true: Value, if_false: Value) -> Value:
        return self.compute(if_true.type, f"select {condition}, {if_true}, {if_false}")

    def convert(self, opcode: str, value: Value, type: str) -> Value:
        return value if value.type == type else self.compute(type, f"{opcode} {value} to {type}")

    def shuffle(self, first: Value, second: Value, lanes: tuple[int, ...]) -> Value:
        type = f"<{len(lanes)} {first.type[first.type.index('x') :]}"
        order = f"<i32 {', i32 '.join(map(str, lanes))}>" if any(lanes) else "zeroinitializer"
        return self.compute(type, f"shufflevector {first}, {second}, <{len(lanes)} x i32> {order}")

    def load(self, type: str, address: Value, alignment: int = 1) -> Value:
        return self.compute(type, f"load {type}, {address}, align {alignment}")

    def store(self, value: Value, address: Value, alignment: int = 1) -> None:
        self.do(f"store {value}, {address}, align {alignment}")

    def advance(self, address: Value, count: Value | int, element: str = "i8") -> Value:
        """The address `count` elements further on."""
        count = literal("i64", count) if isinstance(count, int) else count
        return self.compute(address.type, f"getelementptr {element}, {address}, {count}")

    def call(self, result: str, name: str, *arguments: Value) -> Value:
        """Call a function, declaring it if the module does not define it."""
        types = ", ".join(argument.type for argument in arguments)
        self.module.add(name, f"declare {result} @{name}({types})")
        instruction = f"call {result} @{name}({', '.join(map(str, arguments))})"
        if result != "void":
            return self.compute(result, instruction)
        self.do(instruction)
        return Value(result, "")

    def slot(self, type: str, zeroed: bool = False) -> Value:
        """Stack space that lasts for the whole call."""
        name = self.fresh("%slot")
        self._setup.append(f"  {name} = alloca {type}{', align 64' if type[0] == '[' else ''}")
        if zeroed:
            self._setup.append(f"  store {type} zeroinitializer, ptr {name}")
        return Value("ptr", name)

    def begin(self, label: str) -> None:
        self._lines.append(f"{label}:")
        self.block = label

    def jump(self, label: str) -> None:
        self.do(f"br label %{label}")

    def branch(self, condition: Value, if_true: str, if_false: str, rare: bool = False) -> None:
        weights = ', !prof !{!"branch_weights", i32 1, i32 2000}' if rare else ""
        self.do(f"br {condition}, label %{if_true}, label %{if_false}{weights}")

    def leave_for(self, label: str) -> None:
        """Jump, and open an unreachable block for whatever is written next."""
        self.jump(label)
        self.begin(self.fresh("dead"))

    def reserve(self) -> int:
        """Hold a line for a phi whose incoming values are not known yet."""
        self._lines.append("")
        return len(self._lines) - 1

    def fill(self, line: int, text: str) -> None:
        self._lines[line] = f"  {text}"

    def finish(self, heading: str) -> None:
        """Add the function to its module. `heading` is all between `define` and the body."""
        scope = f" !dbg {self._scope}" if self._scope else ""
        body = "\n".join([*self._setup, *self._lines])
        self.module.add(self.name, f"define {heading}{scope} {{\nentry:\n{body}\n}}")
