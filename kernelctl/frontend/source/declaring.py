"""What a Python function's heading declares: its parameters, their types and their defaults."""

import builtins
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from types import FunctionType
from typing import Any

from kernelctl.errors import CompileError
from kernelctl.frontend.source import annotations
from kernelctl.frontend.source.annotations import Declaration
from kernelctl.frontend.source.parsing import ParsedFunction
from kernelctl.frontend.source.symbols import resolve_lazy_import
from kernelctl.ir.signature import ConstType, Parameter


def written_annotations(function: Any) -> dict[str, Any]:
    """From Python 3.14 they are evaluated on demand. If that fails, this gives their text."""
    if sys.version_info >= (3, 14):
        import annotationlib

        try:
            return function.__annotations__
        except Exception:
            return annotationlib.get_annotations(function, format=annotationlib.Format.STRING)
    return function.__annotations__


def declare(parsed: ParsedFunction, function: Any, enclosing: dict[str, Any]) -> Declaration:
    arguments = parsed.tree.args
    if arguments.kwarg:
        span = parsed.span(arguments.kwarg)
        raise CompileError("a kernel cannot take a ** parameter", span, "name each keyword")
    names = _Scope(function, enclosing)
    written, defaults = written_annotations(function), _defaults(function)
    parameters = []
    for node in parsed.parameters:
        name, span = node.arg, parsed.span(node.annotation or node)
        type, is_optional = annotations.parameter_hint(written.get(name, Any), names, span)
        kinds = node in arguments.kwonlyargs, node in arguments.posonlyargs
        default = defaults.get(name)
        is_none = name in defaults and default is None
        parameter = Parameter(name, type, default, *kinds, parsed.span(node), is_none)
        takes_none = (is_optional or is_none) and not isinstance(type, ConstType)
        is_hint = annotations.is_pythons(type)
        parameters.append(parameter._replace(takes_none=takes_none, is_hint=is_hint))
    if starred := arguments.vararg:
        rest = Parameter(starred.arg, None, (), span=parsed.span(starred), is_variadic=True)
        parameters.insert(len(arguments.posonlyargs) + len(arguments.args), rest)
    returns = None
    if "return" in written:
        span = parsed.span(parsed.tree.returns or parsed.tree)
        returns = annotations.result_hint(written["return"], names, span)
    return Declaration(annotations.signature_of(parameters), returns)


def _defaults(function: FunctionType) -> dict[str, Any]:
    positional = function.__code__.co_varnames[: function.__code__.co_argcount]
    pairs = zip(reversed(positional), reversed(function.__defaults__ or ()), strict=False)
    return dict(pairs) | (function.__kwdefaults__ or {})


class _Scope(Mapping[str, Any]):
    """The names that a function's text annotations can see."""

    def __init__(self, function: FunctionType, enclosing: dict[str, Any]) -> None:
        self._globals, self._locals = function.__globals__, {}
        for each in function, getattr(function, "__annotate__", None):
            if isinstance(each, FunctionType):
                for name, cell in zip(
                    each.__code__.co_freevars, each.__closure__ or (), strict=True
                ):
                    with suppress(ValueError):  # not assigned yet
                        self._locals[name] = cell.cell_contents
        self._locals |= enclosing

    def __getitem__(self, name: str) -> Any:
        if name in self._locals:
            return self._locals[name]
        resolve_lazy_import(self._globals, name)
        return self._globals[name] if name in self._globals else vars(builtins)[name]

    def __iter__(self) -> Iterator[str]:
        return iter({*self._locals, *self._globals, *vars(builtins)})

    def __len__(self) -> int:
        return sum(1 for _ in self)
