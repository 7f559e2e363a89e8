"""Writes LLVM text from Python that reads like C with one type, the 64-bit word.

A function marked `@routine` runs once for each module that uses it. Its arithmetic, and the
statements below, append instructions; Python's own `if` and `for` act while the text is written.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from kernelctl.targets.cpu.native.layouts import WORD, Record


class NativeModule:
    def __init__(self, architecture: str, in_python: bool) -> None:
        self.architecture = architecture
        self.in_python = in_python  # otherwise it is part of an exported library
        self.items: dict[str, str] = {}  # by symbol

    def write(self, routines: Iterable[Routine]) -> str:
        """The text of `routines` and of all that they use."""
        token = _body.set(_Body(self, "void"))
        for each in routines:
            each.define()
        _body.reset(token)
        return "\n".join(self.items.values()) + "\n"


class _Body:
    """The function that is being written."""

    def __init__(self, module: NativeModule, returns: str) -> None:
        self.module = module
        self.returns = returns
        self.allocas: list[str] = []
        self.lines: list[str] = []
        self.loop_ends: list[str] = []
        self.names = 0
        self.open = True  # the last block has no terminator yet

    def name(self) -> str:
        self.names += 1
        return f"v{self.names}"

    def end_block(self, terminator: str) -> None:
        if self.open:
            self.lines.append(terminator)
        self.open = False

    def start_block(self, label: str) -> None:
        self.end_block(f"br label %{label}")
        self.lines.append(f"{label}:")
        self.open = True


_body: ContextVar[_Body] = ContextVar("body")


def module() -> NativeModule:
    return _body.get().module


def effect(text: str) -> None:
    _body.get().lines.append(text)


def instruction(text: str) -> str:
    """Append an instruction, and give the name of its result."""
    body = _body.get()
    name = f"%{body.name()}"
    body.lines.append(f"{name} = {text}")
    return name


class Condition:
    """`&` and `|` evaluate both sides."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __and__(self, other: Condition) -> Condition:
        return Condition(instruction(f"and i1 {self.name}, {other.name}"))

    def __or__(self, other: Condition) -> Condition:
        return Condition(instruction(f"or i1 {self.name}, {other.name}"))

    def __invert__(self) -> Condition:
        return Condition(instruction(f"xor i1 {self.name}, true"))

    def __bool__(self) -> bool:
        raise TypeError("a Condition is known only when the code runs")


def _arithmetic(opcode: str) -> Callable[[Word, Value], Word]:
    return lambda left, right: Word(instruction(f"{opcode} i64 {left}, {right}"))


def _comparison(predicate: str) -> Callable[[Word, Value], Condition]:
    return lambda left, right: Condition(instruction(f"icmp {predicate} i64 {left}, {right}"))


class Word:
    """A signed integer or an address. `word[i]` is the i-th word at that address."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __str__(self) -> str:
        return self.name

    __add__ = _arithmetic("add")
    __sub__ = _arithmetic("sub")
    __mul__ = _arithmetic("mul")
    __floordiv__ = _arithmetic("sdiv")  # rounds toward zero
    __and__ = _arithmetic("and")
    __or__ = _arithmetic("or")
    __lshift__ = _arithmetic("shl")
    __rshift__ = _arithmetic("ashr")
    __eq__ = _comparison("eq")  # type: ignore[assignment]
    __ne__ = _comparison("ne")  # type: ignore[assignment]
    __lt__ = _comparison("slt")
    __le__ = _comparison("sle")
    __gt__ = _comparison("sgt")
    __ge__ = _comparison("sge")
    above = _comparison("ugt")  # unsigned, so that every negative number is above

    def __getitem__(self, index: Value) -> Word:
        return load(self + index * WORD)

    def __setitem__(self, index: Value, value: Value) -> None:
        store(self + index * WORD, value)


Value = Word | int


class Local(Word):
    """A variable, which is read wherever it is used."""

    def __init__(self, value: Value) -> None:
        super().__init__(_alloca(WORD))
        self.set(value)

    def __str__(self) -> str:
        return instruction(f"load i64, ptr {self.name}")

    def set(self, value: Value) -> None:
        effect(f"store i64 {value}, ptr {self.name}")


def _alloca(size: int) -> str:
    body = _body.get()
    name = f"%{body.name()}"
    body.allocas.append(f"{name} = alloca [{size} x i8], align 16")
    return name


def to_word(name: str, type: str) -> Word:
    """A float or double gives its bits."""
    if type == "float":
        return to_word(instruction(f"bitcast float {name} to i32"), "i32")
    opcode = {"ptr": "ptrtoint", "double": "bitcast"}.get(type, "sext")
    return Word(name if type == "i64" else instruction(f"{opcode} {type} {name} to i64"))


def from_word(value: Value, type: str) -> str:
    if type == "float":
        return instruction(f"bitcast i32 {from_word(value, 'i32')} to float")
    opcode = {"ptr": "inttoptr", "double": "bitcast"}.get(type, "trunc")
    if type == "i64" or (opcode == "trunc" and isinstance(value, int)):
        return str(value)
    return instruction(f"{opcode} i64 {value} to {type}")


def scratch(size: int) -> Word:
    """Unset bytes on the stack."""
    return to_word(_alloca(size), "ptr")


def static(name: str, size: int, linkage: str = "internal") -> Word:
    """Bytes that start as zero, on a cache line of their own."""
    module().items[name] = f"@{name} = {linkage} global [{size} x i8] zeroinitializer, align 128"
    return to_word(f"@{name}", "ptr")


def string(text: str) -> Word:
    data = text.encode(errors="replace") + b"\0"
    items = module().items
    name = f"text.{len(items)}"
    escaped = "".join(f"\\{byte:02x}" for byte in data)
    items[name] = f'@{name} = private constant [{len(data)} x i8] c"{escaped}"'
    return to_word(f"@{name}", "ptr")


def load(address: Word, type: str = "i64") -> Word:
    return to_word(instruction(f"load {type}, ptr {from_word(address, 'ptr')}"), type)


def store(address: Word, value: Value, type: str = "i64") -> None:
    effect(f"store {type} {from_word(value, type)}, ptr {from_word(address, 'ptr')}")


def atomic_load(address: Word, type: str = "i64") -> Word:
    pointer, size = from_word(address, "ptr"), int(type[1:]) // 8
    return to_word(instruction(f"load atomic {type}, ptr {pointer} seq_cst, align {size}"), type)


def atomic(operation: str, address: Word, value: Value) -> Word:
    """Apply "add", "and", "or" or "xchg", and give the old value."""
    pointer = from_word(address, "ptr")
    return Word(instruction(f"atomicrmw {operation} ptr {pointer}, i64 {value} seq_cst"))


def swap_if_equal(address: Word, old: Value, new: Value, type: str = "i64") -> Condition:
    values = f"{type} {from_word(old, type)}, {type} {from_word(new, type)}"
    pair = instruction(f"cmpxchg ptr {from_word(address, 'ptr')}, {values} seq_cst seq_cst")
    return Condition(instruction(f"extractvalue {{{type}, i1}} {pair}, 1"))


def choose(condition: Condition, if_true: Value, if_false: Value) -> Word:
    return Word(instruction(f"select i1 {condition.name}, i64 {if_true}, i64 {if_false}"))


def least(left: Word, right: Value) -> Word:
    return choose(left < right, left, right)


def greatest(left: Word, right: Value) -> Word:
    return choose(left > right, left, right)


class RecordPointer:
    """A record in memory. Reading an attribute loads that field, and setting one stores it."""

    address: Word

    def __init__(self, record: Record, address: Word) -> None:
        self.__dict__.update(_record=record, address=address)

    def at(self, field: str) -> Word:
        return self.address + self.__dict__["_record"].offset(field)

    def __getattr__(self, field: str) -> Word:
        return load(self.at(field))

    def __setattr__(self, field: str, value: Value) -> None:
        store(self.at(field), value)


@contextmanager
def when(condition: Condition) -> Iterator[None]:
    body = _body.get()
    then, after = body.name(), body.name()
    body.end_block(f"br i1 {condition.name}, label %{then}, label %{after}")
    body.start_block(then)
    yield
    body.start_block(after)


@contextmanager
def loop() -> Iterator[None]:
    """Repeats until `leave_if` or `give` ends it."""
    body = _body.get()
    top, after = body.name(), body.name()
    body.start_block(top)
    body.loop_ends.append(after)
    yield
    body.loop_ends.pop()
    body.end_block(f"br label %{top}")
    body.start_block(after)


def leave_if(condition: Condition) -> None:
    body = _body.get()
    rest = body.name()
    body.end_block(f"br i1 {condition.name}, label %{body.loop_ends[-1]}, label %{rest}")
    body.start_block(rest)


@contextmanager
def counting(start: Value, stop: Value, step: int = 1) -> Iterator[Word]:
    counter = Local(start)
    with loop():
        index = Word(str(counter))
        leave_if(index >= stop)
        yield index
        counter.set(index + step)


def give(value: Value = 0) -> None:
    body = _body.get()
    result = "" if body.returns == "void" else from_word(value, body.returns)
    body.end_block(f"ret {body.returns} {result}")


def give_if(condition: Condition, value: Value = 0) -> None:
    with when(condition):
        give(value)


def _call(callee: str, arguments: Sequence[Value], types: Sequence[str], returns: str) -> Word:
    passed = ", ".join(f"{t} {from_word(x, t)}" for x, t in zip(arguments, types, strict=True))
    if returns == "void":
        effect(f"call {callee}({passed})")
        return Word("poison")
    return to_word(instruction(f"call {callee}({passed})"), returns)


def call_address(function: Word, *arguments: Value, returns: str = "void") -> Word:
    callee = f"{returns} {from_word(function, 'ptr')}"
    return _call(callee, arguments, ["i64"] * len(arguments), returns)


def external(
    name: str, *arguments: Value, returns: str = "i64", types: Sequence[str] = (), fixed: int = 0
) -> Word:
    """Call a C function. One that gives an `int` needs `returns="i32"`, if that is used.

    Pointers and integers of any width travel in the same registers on both architectures.
    A variadic function has `fixed` named parameters.
    """
    types = types or ["i64"] * len(arguments)
    declared = ", ".join([*types[:fixed], "..."] if fixed else types)
    module().items.setdefault(name, f'declare {returns} @"{name}"({declared})')
    return _call(f'{returns} ({declared}) @"{name}"', arguments, types, returns)


class Routine:
    """A native function. One that runs off its end gives 0."""

    def __init__(
        self,
        write: Callable[..., None],
        name: str,
        types: Sequence[str],
        returns: str,
        linkage: str,
    ) -> None:
        self.write = write
        self.name = name
        self.types = types
        self.returns = returns
        self.linkage = linkage

    def __call__(self, *arguments: Value) -> Word:
        self.define()
        return _call(f'{self.returns} @"{self.name}"', arguments, self.types, self.returns)

    def address(self) -> Word:
        self.define()
        return to_word(f'@"{self.name}"', "ptr")

    def define(self) -> None:
        items = module().items
        if self.name in items:
            return
        items[self.name] = ""  # so that it may refer to itself
        body = _Body(module(), self.returns)
        token = _body.set(body)
        self.write(*(to_word(f"%p{index}", type) for index, type in enumerate(self.types)))
        if body.open:
            give()
        _body.reset(token)
        parameters = ", ".join(f"{type} %p{index}" for index, type in enumerate(self.types))
        declared = f'{self.linkage} {self.returns} @"{self.name}"({parameters})'
        heading = f"define {declared} nounwind uwtable {{"
        items[self.name] = "\n".join([heading, *body.allocas, *body.lines, "}"])


def routine(write: Callable[..., None]) -> Routine:
    """A function of words that is private to its module."""
    types = ["i64"] * write.__code__.co_argcount
    return Routine(write, f"kc.{write.__name__.lstrip('_')}", types, "i64", "internal")


def public(name: str, types: str, returns: str) -> Callable[[Callable[..., Any]], Routine]:
    """A function that others link to, with LLVM's `types` for its parameters."""
    return lambda write: Routine(write, name, types.split(), returns, "")
