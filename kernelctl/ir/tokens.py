"""A line of IR text as tokens, and the plain data in it: names, types, literals and notes."""

import re
import struct
from collections.abc import Callable, Collection, Iterator
from typing import Any, NoReturn, TypeVar

from kernelctl.errors import CompileError, Span
from kernelctl.ir import syntax
from kernelctl.ir.affine import Affine
from kernelctl.ir.signature import ArrayType, Layout, ScalarType, ValueType
from kernelctl.ir.types import F64, I64, Type

T = TypeVar("T")

_NUMBER = r"(?:nan:0x[0-9a-f]{16}|nan|inf|\d+(?:\.\d+)?(?:e[-+]?\d+)?)(?![\w.])"
_STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_TOKEN = re.compile(
    rf"(?P<number>(?:(?<![\w)\]])-)?{_NUMBER})|(?P<name>{syntax.NAME}|\$(?:{_STRING}))"
    rf"|(?P<string>{_STRING})|(?P<comment>#.*)|(?P<symbol>->|//|<<|>>|[=!<>]=|\S)"
)
LAYOUTS = {layout.value: layout for layout in Layout}


def lines_of(text: str, file: str) -> list["Line"]:
    lines = (Line(line, file, number) for number, line in enumerate(text.split("\n"), 1))
    return [line for line in lines if line.peek()]


class Line:
    """A cursor over one line. Each method takes what it names, or raises a CompileError."""

    def __init__(self, text: str, file: str, number: int) -> None:
        self.tokens = [x for x in _TOKEN.finditer(text) if x.lastgroup != "comment"]
        self.position = 0
        self.text = text
        self.operand: Callable[[], Any] = lambda: self.missing("a value")  # a variable or a view
        self.indent = len(text) - len(text.lstrip())
        self.span = Span(file, number, self.indent + 1, len(text.rstrip()) + 1)

    def fail(self, message: str, hint: str | None = None) -> NoReturn:
        error = CompileError(message, self.span, hint)
        error.excerpt = f"    {self.text.strip()}"
        raise error from None

    def missing(self, wanted: str) -> NoReturn:
        self.fail(f"expected {wanted}, not {repr(self.peek()) if self.peek() else 'the end'}")

    def peek(self, ahead: int = 0) -> str:
        """The next token, or "" at the end."""
        at = self.position + ahead
        return self.tokens[at][0] if at < len(self.tokens) else ""

    def kind(self, ahead: int = 0) -> str | None:
        return self.tokens[self.position + ahead].lastgroup if self.peek(ahead) else None

    def take(self, kind: str | None = None) -> str:
        if kind and self.kind() != kind:
            self.missing(f"a {kind}")
        self.position += 1
        return self.peek(-1)

    def accept(self, *tokens: str) -> bool:
        """Takes these tokens if they all come next."""
        found = all(self.peek(ahead) == token for ahead, token in enumerate(tokens))
        self.position += len(tokens) if found else 0
        return found

    def expect(self, *tokens: str) -> None:
        for token in tokens:
            if not self.accept(token):
                self.missing(repr(token) if token else "the end of the line")

    def one_of(self, words: Collection[str]) -> Any:
        return self.take() if self.peek() in words else self.missing(" or ".join(sorted(words)))

    def items(self, item: Callable[[], T], brackets: str = "") -> tuple[T, ...]:
        """A list with commas, which may be empty if it has brackets."""
        self.expect(*brackets[:1])
        found = [] if brackets and self.peek() == brackets[1] else [item()]
        while self.accept(","):
            found.append(item())
        self.expect(*brackets[1:])
        return tuple(found)

    def between(self, before: str, read: Callable[[], T], behind: str = "") -> T:
        """What `read` gives, with these tokens around it."""
        self.expect(*before.split())
        found = read()
        self.expect(*behind.split())
        return found

    def name(self) -> str:
        token = self.take("name")
        return self._unquoted(token[1:]) if token[0] == "$" else token

    def string(self) -> str:
        return self._unquoted(self.take("string"))

    def _unquoted(self, token: str) -> str:
        return token[1:-1].encode("latin-1", "backslashreplace").decode("unicode_escape")

    def integer(self) -> int:
        is_whole = self.peek().lstrip("-").isdecimal()
        return int(self.take()) if is_whole else self.missing("an integer")

    def type(self) -> Type:
        found = syntax.type_named(self.peek()) or self.missing("a type")
        self.take()
        return found

    def literal(self) -> Any:
        token = self.peek()
        if token.startswith("nan:"):
            return struct.unpack(">d", bytes.fromhex(self.take()[6:]))[0]
        if self.kind() == "number":
            return self.integer() if token.lstrip("-").isdecimal() else float(self.take())
        if token == "[":
            return self.items(self.literal, "[]")
        if self.accept("type", "("):
            return self.between("", self.value_type, ")")
        if self.accept("layout", "("):
            return LAYOUTS[self.between("", lambda: self.one_of(LAYOUTS), ")")]
        if token in syntax.RECORDS and self.accept(token, "("):
            kind, first = syntax.RECORDS[token], self.between("", self.literal, ")")
            return self.noted(
                kind, first, **({"span": self.span} if "span" in kind._fields else {})
            )
        if token in syntax.WORDS:
            return syntax.WORDS[self.take()]
        if syntax.type_named(token):
            return self.type()
        return self.string() if self.kind() == "string" else self.operand()

    def value_type(self) -> ValueType:
        if self.peek() in ("int", "float"):
            return ScalarType(I64 if self.take() == "int" else F64, weak=True)
        element = self.type()
        if self.peek() != "[":
            return self.noted(ScalarType, element)
        shape = self.items(lambda: None if self.accept(":") else self._extent(), "[]")
        return self.noted(ArrayType, element, shape)

    def _extent(self) -> Affine:
        total = Affine()
        sign = self.take() if self.peek() == "-" else "+"
        while sign:
            factor, name = (self.integer(), "") if self.kind() == "number" else (1, self.name())
            name = self.name() if not name and self.accept("*") else name
            total += (Affine.atom(name) if name else Affine(1)) * (
                factor if sign == "+" else -factor
            )
            sign = self.take() if self.peek() in ("+", "-") else ""
        return Affine.of(total.constant, total.shape)

    def noted(self, kind: Callable[..., T], *fields: Any, **named: Any) -> T:
        """A record of these fields and of the notes that come next."""
        return kind(*fields, **named, **self.notes(kind))

    def notes(self, kind: Any) -> dict[str, Any]:
        """A value for each of `syntax.note_defaults`."""
        given = dict(self.items(self._note, "{}")) if self.peek() == "{" else {}
        known = []

        def values(kind: Any) -> Iterator[tuple[str, Any]]:
            for field, default in syntax.note_defaults(kind).items():
                if hasattr(default, "_fields"):
                    yield field, type(default)(**dict(values(type(default))))
                    continue
                known.append(field)
                value = given.pop(field, default)
                if default is not None and type(value) is not type(default):
                    self.fail(f"{field} takes a value like {default!r}, not {value!r}")
                yield field, value

        found = dict(values(kind))
        for field in given:
            self.fail(f"{kind.__name__} has no note {field!r}", f"its notes are {known}")
        return found

    def _note(self) -> tuple[str, Any]:
        if self.accept("not"):
            return self.name(), False
        if self.accept("effects", "="):
            named = set(self.items(lambda: self.one_of(syntax.EFFECTS), "[]"))
            return "effects", sum(syntax.EFFECTS[name] for name in named)
        return self.name(), self.literal() if self.accept("=") else True
