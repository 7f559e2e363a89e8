"""Copies a kernel, and the outer names that it uses, out of the running program."""

import ast
import builtins
import sys
from collections import ChainMap
from collections.abc import Mapping
from contextlib import suppress
from enum import IntEnum
from types import BuiltinFunctionType, FunctionType
from typing import Any

from kernelctl.errors import CompileError
from kernelctl.frontend import annotations
from kernelctl.frontend.annotations import Declaration
from kernelctl.frontend.limits import (
    MAX_NESTING,
    MAX_TABLE_BYTES,
    MAX_TUPLE_ITEMS,
    has_too_many_items,
)
from kernelctl.frontend.locating import parse_function, read_lines
from kernelctl.frontend.parsing import ParsedFunction
from kernelctl.frontend.symbols import Library, Namespace, Record, library_of
from kernelctl.ir.signature import Parameter
from kernelctl.ir.types import BY_NUMPY_NAME
from kernelctl.language.dimensions import Dimension
from kernelctl.language.scalars import ScalarKind
from kernelctl.language.source import KernelSource
from kernelctl.lazy import lazy_property

# The attributes that a function reads of a name, and of those in turn.
Uses = dict[str, "Uses"]


class KernelCode:
    """What a `KernelSource` is lowered from.

    `pinned` is set by the first compilation that succeeds, and from then on fixes the constants.
    """

    def __init__(self, pinned: ParsedFunction | None, function: Any = None) -> None:
        self.pinned = pinned
        self.function = function
        # Read now, because the file may be edited before the first call.
        self.lines = read_lines(function) if isinstance(function, FunctionType) else []
        self.enclosing: dict[str, Any] = {}  # locals that only text annotations mention

    def parse(self) -> ParsedFunction:
        return self.pinned or Snapshot().kernel(self)

    def outline(self) -> ParsedFunction:
        """The kernel with its declaration, but perhaps without its outer names."""
        return self.pinned or self._outline

    @lazy_property
    def _outline(self) -> ParsedFunction:
        parsed = parse_function(self.function, self.lines)
        parsed.declaration = _declare(parsed, self.function, self.enclosing)
        return parsed

    def __reduce__(self) -> tuple[Any, ...]:
        return KernelCode, (self.parse(),), {"lines": self.lines}


def parse_source(source: KernelSource) -> ParsedFunction:
    """The kernel, with the constants that it was first compiled with, or else today's."""
    return source.code.parse()


class Snapshot:
    """Each function is copied once, so helpers may call one another."""

    def __init__(self) -> None:
        self._functions: dict[Any, ParsedFunction] = {}
        self._lines: dict[tuple[str, int], list[str]] = {}
        self._depth = 0

    def kernel(self, code: KernelCode) -> ParsedFunction:
        if code.pinned or code in self._functions:
            return code.pinned or self._functions[code]
        outline = code.outline()
        self._lines[outline.file, id(code.function.__globals__)] = code.lines
        parsed = ParsedFunction(outline.name, outline.text, outline.tree)
        parsed.declaration = declaration = outline.declaration
        self._fill(code, parsed, code.function, code.enclosing)
        assert declaration is not None
        for name in declaration.signature.dimensions:
            parsed.names.setdefault(name, Dimension.named(name))
        return parsed

    def helper(self, function: FunctionType) -> ParsedFunction:
        if function not in self._functions:
            key = function.__code__.co_filename, id(function.__globals__)
            parsed = parse_function(function, self._lines.get(key, []))
            self._fill(function, parsed, function, {})
        return self._functions[function]

    def _fill(
        self, key: Any, parsed: ParsedFunction, function: FunctionType, enclosing: dict[str, Any]
    ) -> None:
        parsed.function = function
        # A name that the body itself reads is never one of `enclosing`, which has no cell.
        read = {*function.__code__.co_names, *function.__code__.co_freevars}
        only_annotated = {name: x for name, x in enclosing.items() if name not in read}
        scope = ChainMap(only_annotated, _scope(function))  # type: ignore[arg-type]
        uses = _outer_uses(parsed)
        self._functions[key] = parsed
        for name in uses:
            if name in scope:
                parsed.names[name] = self.symbol(scope[name], uses[name])
        parsed.defaults = {key: self.symbol(x, {}) for key, x in _defaults(function).items()}

    def symbol(self, value: Any, uses: Uses) -> Any:
        if self._depth >= MAX_NESTING:
            return Namespace(f"nested more than {MAX_NESTING} levels deep")
        self._depth += 1
        try:
            return self._copy(value, uses)
        except CompileError as error:
            # It matters only if the kernel goes on to use the name.
            return Namespace(f"a function that cannot be compiled: {error.message}")
        finally:
            self._depth -= 1

    def _copy(self, value: Any, uses: Uses) -> Any:
        if (numeric := _numpy_symbol(value)) is not None:
            return numeric
        if value is None or isinstance(value, bool | Dimension | ScalarKind):
            return value
        for plain in (int, float, str):
            if isinstance(value, plain) and (not uses or isinstance(value, IntEnum)):
                return plain(value)
        if isinstance(value, tuple) and (hasattr(value, "_fields") or not uses):
            if has_too_many_items(value, lambda x: x if isinstance(x, tuple) else ()):
                return Namespace(f"a tuple of over {MAX_TUPLE_ITEMS} items, too large to compile")
            items = tuple(self.symbol(item, {}) for item in value)
            if not hasattr(value, "_fields"):
                return items
            return Record.of(dict(zip(value._fields, items, strict=True)))
        if library := library_of(value):
            return library
        if isinstance(source := _attribute(value, "source"), KernelSource):
            return self.kernel(source.code)
        function = _attribute(value, "py_func") or value  # sees through Numba's decorators
        if isinstance(function, FunctionType):
            return self.helper(function)
        kind = (
            "built-in function" if isinstance(value, BuiltinFunctionType) else type(value).__name__
        )
        namespace = Namespace(f"{'an' if kind[0] in 'aeiouAEIOU' else 'a'} {kind}")
        for name in uses:
            if (member := _attribute(value, name)) is not None:
                namespace.members[name] = self.symbol(member, uses[name])
        return namespace


def _attribute(value: Any, name: str) -> Any:
    with suppress(Exception):  # a property can raise anything
        return getattr(value, name)
    return None


def _numpy_symbol(value: Any) -> Any:
    numpy = sys.modules.get("numpy")
    if numpy is None or not isinstance(value, numpy.ndarray | numpy.generic | numpy.dtype):
        return None
    if isinstance(value, numpy.dtype):
        return Library(f"numpy.{value.name}")
    if value.dtype.name not in BY_NUMPY_NAME:
        return Namespace(f"of type {value.dtype}")
    if value.ndim == 0:
        return value[()]
    if value.nbytes > MAX_TABLE_BYTES:
        return Namespace(f"an array of over {MAX_TABLE_BYTES} bytes, too large for a constant")
    copy = numpy.array(value, dtype=value.dtype.name, order="C")
    copy.flags.writeable = False
    return copy


def _scope(function: FunctionType) -> Mapping[str, Any]:
    closure = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not assigned yet
            closure[name] = cell.cell_contents
    return ChainMap(closure, function.__globals__, vars(builtins))


def _defaults(function: FunctionType) -> dict[str, Any]:
    positional = function.__code__.co_varnames[: function.__code__.co_argcount]
    pairs = zip(reversed(positional), reversed(function.__defaults__ or ()), strict=False)
    return dict(pairs) | (function.__kwdefaults__ or {})


def _local_annotations(parsed: ParsedFunction) -> list[ast.expr]:
    return [annotations.unquoted(x.annotation) for x in parsed.nodes if type(x) is ast.AnnAssign]


def _outer_uses(parsed: ParsedFunction) -> Uses:
    uses: Uses = {}
    for node in (*parsed.nodes, *_local_annotations(parsed)):
        path = []
        while type(node) is ast.Attribute:
            path.append(node.attr)
            node = node.value
        if type(node) is ast.Name and node.id not in parsed.local_names:
            level = uses
            for name in (node.id, *reversed(path)):
                level = level.setdefault(name, {})
    return uses


def _declare(parsed: ParsedFunction, function: Any, enclosing: dict[str, Any]) -> Declaration:
    arguments = parsed.tree.args
    if starred := arguments.vararg or arguments.kwarg:
        raise CompileError(
            "a kernel cannot take * or ** parameters", parsed.span(starred), "name each parameter"
        )
    names = ChainMap(enclosing, _scope(function))  # type: ignore[arg-type]
    written, defaults = function.__annotations__, _defaults(function)
    parameters = []
    for node in parsed.parameters:
        name, type, span = node.arg, None, parsed.span(node.annotation or node)
        if name in written and not annotations.says_nothing(written[name], names, span):
            type = annotations.parameter_type(written[name], names, span)
        kinds = node in arguments.kwonlyargs, node in arguments.posonlyargs
        default = defaults.get(name)
        is_none = name in defaults and default is None
        parameters.append(Parameter(name, type, default, *kinds, parsed.span(node), is_none))
    returns = None
    if "return" in written:
        span = parsed.span(parsed.tree.returns or parsed.tree)
        returns = annotations.return_type(written["return"], names, span)
    return Declaration(annotations.signature_of(parameters), returns)
