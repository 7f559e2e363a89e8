"""Making a `KernelSource`, and what can be read from one without compiling it."""

import os
import sys
from types import FrameType, FunctionType, ModuleType
from typing import Any

from kernelctl.errors import NOWHERE, ArgumentError, CompileError, Span
from kernelctl.frontend.source.annotations import is_alias, parameter_type
from kernelctl.frontend.source.declaring import written_annotations
from kernelctl.frontend.source.snapshot import KernelCode
from kernelctl.ir.settings import Settings
from kernelctl.ir.signature import ConstType, Signature, ValueType
from kernelctl.language.scalars import ScalarKind
from kernelctl.language.source import Example, KernelSource


def source_from_function(function: Any, settings: Settings, example: Example) -> KernelSource:
    """Never raises CompileError: whatever is wrong waits for the first compilation."""
    if hasattr(function, "py_func"):
        from kernelctl.frontend.source.numba_objects import function_of

        function = function_of(function)
    code, span = KernelCode(None, function), NOWHERE
    if isinstance(function, FunctionType):
        span = _header(function, code.lines)
        written_annotations(function)  # evaluates deferred ones, while their names are as meant
        code.enclosing = _enclosing_names(function)
    name = settings.name or getattr(function, "__name__", "kernel")
    doc = "\n".join(line.strip() for line in (function.__doc__ or "").strip().splitlines())
    return KernelSource(name, doc, "python", span.file, span, settings, example, code)


def _header(function: FunctionType, lines: list[str]) -> Span:
    """The `def` line, which is below any decorators."""
    code = function.__code__
    for number, line in enumerate(lines[code.co_firstlineno - 1 :], code.co_firstlineno):
        if line.lstrip().startswith(f"def {code.co_name}"):
            column = len(line) - len(line.lstrip()) + 1
            return Span(code.co_filename, number, column, column + len(f"def {code.co_name}"))
    return Span(code.co_filename, code.co_firstlineno)


def _enclosing_names(function: FunctionType) -> dict[str, Any]:
    """Locals of the defining function that text annotations may mean: no closure keeps them."""
    if "<locals>" not in function.__qualname__:
        return {}
    written = " ".join(x for x in written_annotations(function).values() if isinstance(x, str))
    frame: FrameType | None = sys._getframe(1)
    while frame and not any(item is function.__code__ for item in frame.f_code.co_consts):
        frame = frame.f_back
    found = frame.f_locals.items() if frame else ()
    return {name: x for name, x in found if name in written or _may_name_a_type(x)}


def _may_name_a_type(value: Any) -> bool:
    return isinstance(value, ScalarKind | ModuleType | type) or is_alias(value)


def source_from_toml(path: str | os.PathLike[str]) -> KernelSource:
    """Raises ArgumentError if the file cannot be read, and CompileError if it is no kernel."""
    from kernelctl.frontend.source.toml_reader import read_toml

    return read_toml(path)


def read_signature(source: KernelSource) -> Signature:
    return source.code.outline().declaration.signature


def known_signature(source: KernelSource) -> Signature | None:
    """The same, if that takes no parsing."""
    outline = source.code.known_outline()
    return outline and outline.declaration.signature


def parse_type(text: str) -> ValueType:
    """The type that text such as `f32[m, n]` names, or an ArgumentError."""
    try:
        parsed = parameter_type(text, {}, NOWHERE)
    except CompileError as error:
        raise ArgumentError(error.message, hint=error.hint) from None
    if isinstance(parsed, ConstType):
        raise ArgumentError(f"{text!r} is not the type of a value", hint="leave out Const")
    return parsed


def source_text(source: KernelSource) -> tuple[int, str]:
    """The number of its first line, and a function's definition or the whole of a TOML file."""
    if source.lang_tag == "toml":
        return 1, "".join(source.code.lines)
    outline = source.code.outline()
    return outline.first_line, outline.source


def source_fingerprint(source: KernelSource) -> str:
    """A digest of `source_text`, wherever in its file that lies."""
    from hashlib import sha256

    return sha256(source_text(source)[1].encode()).hexdigest()
