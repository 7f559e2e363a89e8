"""Diagnostics: what can go wrong, and where in the user's source."""

import builtins
import linecache
from itertools import count
from typing import Any, NamedTuple


class Span(NamedTuple):
    """A stretch of one source line. Lines and columns count characters from 1."""

    file: str
    line: int
    column: int = 1
    end_column: int = 0  # one past the last character; 0 when unknown

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"

    def excerpt(self) -> str:
        """The source line with carets under the span, or "" when the file is gone."""
        text = linecache.getline(self.file, self.line).rstrip()
        if not text:
            return ""
        # A generated line can be huge, so show only the part around the carets.
        first = max(0, self.column - 1 - 80)
        shown = text[first : first + 160]
        lead = len(shown[: self.column - 1 - first].expandtabs())
        shown = shown.expandtabs()
        width = max(1, min(self.end_column - self.column, len(shown) - lead))
        return f"    {shown}\n    {' ' * lead}{'^' * width}"


NOWHERE = Span("", 0)


class Caller(NamedTuple):
    """One link in the chain of calls that led to a fault."""

    function: str  # the one that was called
    span: Span
    times: int = 1  # how many calls from there were still running

    def __str__(self) -> str:
        repeats = f" ({self.times:,} calls deep)" if self.times > 1 else ""
        return f"in {self.function!r}, called at {self.span}{repeats}"


class KernelError(Exception):
    """The base of every error that a user's kernel, arguments or machine can cause."""

    calls: tuple[Caller, ...] = ()  # that led to a fault in a helper, the innermost first

    def __init__(self, message: str, span: Span | None = None, hint: str | None = None) -> None:
        Exception.__init__(self, message)  # not that of a user's class among the bases
        self.message = message
        self.span = span if span != NOWHERE else None
        self.hint = hint
        self.excerpt = self.span.excerpt() if self.span else ""

    @property
    def file(self) -> str | None:
        return self.span.file if self.span else None

    @property
    def line(self) -> int | None:
        return self.span.line if self.span else None

    @property
    def column(self) -> int | None:
        return self.span.column if self.span else None

    def __str__(self) -> str:
        heading = f"{self.span}: {self.message}" if self.span else self.message
        hint = f"hint: {self.hint}" if self.hint else ""
        calls = (f"  {call}" for call in self.calls)
        return "\n".join(part for part in (heading, self.excerpt, *calls, hint) if part)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.message,), self.__dict__


class CompileError(KernelError):
    """The kernel or its file is outside the language."""


class ArgumentError(KernelError):
    """The arguments, settings or files given to a kernel do not fit it."""


class KernelFault(KernelError):
    """A running kernel failed a check. Arrays that it writes are then unspecified."""

    def adopt(self, original: BaseException) -> None:
        """Take the arguments and attributes of the exception that Python would have raised."""
        self.__dict__ = vars(original) | vars(self)
        self.args = original.args

    def __reduce__(self) -> tuple[Any, ...]:
        state = self.__dict__ | {"args": self.args}
        if (kind := type(self)).__bases__[0] is not KernelFault:
            return kind, (self.message,), state
        return _unpickled_fault, (kind.__bases__[-1], self.message), state


def _unpickled_fault(exception: type[BaseException], message: str) -> KernelFault:
    return fault_class(exception_name(exception))(message)


_FAULT_CLASSES: dict[str, type[KernelFault]] = {}
_USERS_EXCEPTIONS: dict[str, type[BaseException]] = {}


def exception_name(exception: type[BaseException]) -> str:
    """What a fault site calls a class. Classes that share a module and a name are numbered."""
    if getattr(builtins, exception.__name__, None) is exception:
        return exception.__name__
    stem = f"{exception.__module__}:{exception.__qualname__}"
    names = (f"{stem}#{number}" if number else stem for number in count())
    return next(x for x in names if _USERS_EXCEPTIONS.setdefault(x, exception) is exception)


def exception_named(name: str) -> type[BaseException]:
    return _USERS_EXCEPTIONS[name] if ":" in name else getattr(builtins, name)


def shown_exception(error: BaseException, heading: str | None = None) -> str:
    heading = heading or type(error).__name__
    text = str(error).encode(errors="backslashreplace").decode()
    return f"{heading}: {text}" if text or error.args else heading


def fault_class(exception: str) -> type[KernelFault]:
    """The KernelFault that is also the exception of that name, such as "IndexError"."""
    if exception not in _FAULT_CLASSES:
        kind = exception_named(exception)
        bases = (kind,) if issubclass(kind, KernelFault) else (KernelFault, kind)
        made = type(f"KernelFault[{kind.__name__}]", bases, {"__module__": __name__})
        _FAULT_CLASSES.setdefault(exception, made)
    return _FAULT_CLASSES[exception]


def __getattr__(name: str) -> type[KernelFault]:
    """Lets pickle find a fault's class by name, in a process that has not made it yet."""
    exception = name.removeprefix("KernelFault[").removesuffix("]")
    if name != f"KernelFault[{exception}]" or not hasattr(builtins, exception):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return fault_class(exception)


class TargetUnavailable(KernelError):
    """The target cannot run or link on this machine."""


class KernelWarning(UserWarning):
    """The kernel runs, but perhaps not as its author meant."""


class InternalError(Exception):
    """A bug in kernelctl, never the user's mistake."""


def suggest(name: str, known: Any) -> str | None:
    """A hint that lists the entries of `known` spelt most like `name`."""
    from difflib import get_close_matches

    near = get_close_matches(name, sorted(known), n=3)
    return f"did you mean {' or '.join(map(repr, near))}?" if near else None
