"""A kernel from a TOML file. The file is data: nothing in it is ever run."""

import ast
import io
import keyword
import linecache
import os
import re
import tomllib
import unicodedata
from pathlib import Path
from typing import Any

from kernelctl.errors import ArgumentError, CompileError, Span, suggest
from kernelctl.frontend.limits import MAX_SOURCE_BYTES
from kernelctl.frontend.source import annotations
from kernelctl.frontend.source.parsing import ParsedFunction
from kernelctl.frontend.source.scopes import function_def
from kernelctl.frontend.source.snapshot import KernelCode, Snapshot
from kernelctl.frontend.source.symbols import ATOMICS, PRANGE, FileConstant, Library
from kernelctl.frontend.source.syntax import BUILTIN_NAMES, EXCEPTION_NAMES, refuse_foreign_syntax
from kernelctl.frontend.source.text import Text, refuse_stray_bytes
from kernelctl.frontend.source.toml_places import Places, is_indented
from kernelctl.ir.settings import SETTING_NAMES, Settings
from kernelctl.ir.signature import ConstType, Parameter, ScalarType
from kernelctl.ir.types import BY_PYTHON_TYPE
from kernelctl.language.dimensions import Dimension
from kernelctl.language.scalars import SCALAR_KINDS
from kernelctl.language.source import KernelSource

_KEYS = {
    **dict.fromkeys(["name", "doc", "body", "returns", "helpers"], str),
    **dict.fromkeys(["args", "constants", "settings", "example"], dict),
}
_SCOPE: dict[str, Any] = {
    **{name: Library(f"builtins.{name}") for name in (*BUILTIN_NAMES, *EXCEPTION_NAMES)},
    **SCALAR_KINDS,
    "math": Library("math"),
    "cmath": Library("cmath"),
    "np": Library("numpy"),
    "prange": PRANGE,
    **{str(Library(name)): Library(name) for name in ATOMICS},
    **{name: Library(name) for name in ("heapq", "bisect", "collections")},
    **{name: Library(name) for name in ("itertools", "functools", "operator")},
}


def read_toml(path: str | os.PathLike[str]) -> KernelSource:
    file = os.fspath(path)
    linecache.checkcache(file)  # errors quote the file through this cache
    document = _read_document(file)
    table = _parse_document(file, document)
    places = Places(file, document)
    _check_keys(table, places)
    settings = _read_settings(table.get("settings", {}), places)
    name = settings.name or table.get("name", Path(file).stem)
    if not name:
        hint = "leave it out to use the file's name"
        raise CompileError("the name is empty", places.value("name"), hint)
    code = KernelCode(Snapshot(_read_kernel(name, table, places)))
    code.lines = io.StringIO(document).readlines()
    doc, example = table.get("doc", "").strip(), table.get("example")
    return KernelSource(name, doc, "toml", file, places.key("body"), settings, example, code)


def _read_document(file: str) -> str:
    try:
        with open(file, encoding="utf-8-sig", errors="surrogateescape") as stream:
            document = stream.read(MAX_SOURCE_BYTES + 1)
    except OSError as error:
        raise ArgumentError(f"cannot read {file}: {error.strerror}") from None
    refuse_stray_bytes(file, document)
    if len(document.encode()) > MAX_SOURCE_BYTES:
        message = f"the file is too large: the limit is {MAX_SOURCE_BYTES} bytes"
        raise CompileError(message, Span(file, 1), "use loops, and pass data as arguments")
    return document


def _parse_document(file: str, document: str) -> dict[str, Any]:
    try:
        return tomllib.loads(document)
    except RecursionError:
        hint = "a kernel needs only plain tables"
        raise CompileError("invalid TOML: it is nested too deeply", Span(file, 1), hint) from None
    except ValueError as error:
        message, _, place = str(error).partition(" (at ")
        numbers = [int(number) for number in re.findall(r"\d+", place)]
        line, column = numbers or (document.rstrip().count("\n") + 1 if place else 1, 1)
        hint = "text needs quotes, and code goes between ''' and '''"
        found = document.split("\n")[line - 1][column - 1 : column]
        if not found.isascii() and not found.isalnum():  # as pasted from a page or a document
            name = unicodedata.name(found, "character").lower()
            hint = f"there is a {name} (U+{ord(found):04X}) here; retype it in plain ASCII"
        raise CompileError(f"invalid TOML: {message}", Span(file, line, column), hint) from None


def _check_keys(table: dict[str, Any], places: Places) -> None:
    for key, value in table.items():
        if key not in _KEYS:
            hint = suggest(key, _KEYS) or f"the keys are {', '.join(_KEYS)}"
            if key in SETTING_NAMES:
                hint = "it belongs under [settings]"
            raise CompileError(f"unknown key {key!r}", places.key(key), hint)
        if not isinstance(value, _KEYS[key]):
            expected = "a string" if _KEYS[key] is str else "a table"
            hint = f'write {key} = "..."' if _KEYS[key] is str else f"start it with a line [{key}]"
            raise CompileError(f"{key!r} must be {expected}", places.value(key), hint)
    if "body" not in table:
        for key, value in table.items():
            if isinstance(value, dict) and "body" in value:
                hint = "move it above the first table"
                raise CompileError(f"'body' is inside [{key}]", places.key(key, "body"), hint)
        hint = "add body = '''...''' above the first table"
        raise CompileError("the key 'body' is missing", places.key(), hint)


def _read_settings(table: dict[str, Any], places: Places) -> Settings:
    settings = Settings()
    for key, value in table.items():
        try:
            settings = settings.updated({key: value})
        except ArgumentError as error:
            place = places.value if key in SETTING_NAMES else places.key
            hint = error.hint or "leave it out for the default"
            raise CompileError(error.message, place("settings", key), hint) from None
    return settings


def _read_parameters(table: dict[str, Any], places: Places) -> list[Parameter]:
    parameters = []
    for name, written in table.get("args", {}).items():
        span = places.value("args", name)
        if not isinstance(written, str):
            hint = f'write {name} = "f32[n]" or {name} = "f32"; values go under [example]'
            raise CompileError(f"the type of {name!r} must be a string", span, hint)
        declared = annotations.parameter_type(written, {}, span)
        parameters.append(Parameter(name, declared, span=places.key("args", name)))
    for name, value in table.get("constants", {}).items():
        span = places.key("constants", name)
        if type(value) not in BY_PYTHON_TYPE:
            hint = "write it without quotes; arrays go under [args]"
            raise CompileError(f"the constant {name!r} must be a number or a boolean", span, hint)
        if name in table.get("args", {}):
            hint = "remove or rename one"
            raise CompileError(f"{name!r} is both an argument and a constant", span, hint)
        declared = ConstType(ScalarType(BY_PYTHON_TYPE[type(value)], weak=True))
        parameters.append(Parameter(name, declared, value, keyword_only=True, span=span))
    for parameter in parameters:
        name = parameter.name
        is_plain = name.isidentifier() and unicodedata.is_normalized("NFKC", name)
        if not is_plain or keyword.iskeyword(name):
            hint = "use letters, digits and underscores, and no Python keyword"
            raise CompileError(f"{name!r} cannot name a parameter", parameter.span, hint)
    return parameters


def _statements(key: str, table: dict[str, Any], places: Places) -> tuple[Text, list[ast.stmt]]:
    text = places.code(key, table[key])
    statements = text.parse().body
    if is_indented(table[key]):
        opener: Any = statements[0]
        if stray := opener.orelse or statements[1:]:
            hint = "start the outermost lines in one column"
            raise CompileError(
                "this line is indented less than the first", text.span(stray[0]), hint
            )
        statements = opener.body
    return text, statements


def _read_kernel(name: str, table: dict[str, Any], places: Places) -> ParsedFunction:
    parameters = _read_parameters(table, places)
    signature = annotations.signature_of(parameters)
    returns = None
    if "returns" in table:
        returns = annotations.return_type(table["returns"], {}, places.value("returns"))
    text, body = _statements("body", table, places)
    if not body:
        raise CompileError("the body is empty", places.key("body"), "write a statement in it")
    positional = [ast.arg(x.name) for x in parameters if not x.keyword_only]
    constants = [ast.arg(x.name) for x in parameters if x.keyword_only]
    arguments = ast.arguments([], positional, None, constants, [None] * len(constants), None, [])
    tree = ast.copy_location(function_def("kernel", arguments, body), body[0])
    for argument in (*positional, *constants):
        ast.copy_location(argument, body[0])
    kernel = ParsedFunction(name, text, tree)
    kernel.declaration = annotations.Declaration(signature, returns)
    kernel.defaults = dict(table.get("constants", {}))
    helpers = _read_helpers(table, places) if "helpers" in table else {}
    scope = {
        **_SCOPE,
        **helpers,
        **{constant: FileConstant(constant) for constant in kernel.defaults},
        **{dimension: Dimension.named(dimension) for dimension in signature.dimensions},
    }
    for function in (*helpers.values(), kernel):
        function.names = scope
        refuse_foreign_syntax(function)
    return kernel


def _read_helpers(table: dict[str, Any], places: Places) -> dict[str, ParsedFunction]:
    text, statements = _statements("helpers", table, places)
    helpers = {}
    for tree in statements:
        if not isinstance(tree, ast.FunctionDef):
            hint = "math and np are already in scope, and values go under [constants]"
            raise CompileError("'helpers' can hold only functions", text.span(tree), hint)
        if tree.decorator_list:
            hint = "remove it; a helper is compiled with the kernel"
            raise CompileError(
                "a helper takes no decorator", text.span(tree.decorator_list[0]), hint
            )
        helpers[tree.name] = helper = ParsedFunction(tree.name, text, tree)
        arguments = tree.args
        positional = reversed([*arguments.posonlyargs, *arguments.args])
        for parameter, default in (
            *zip(positional, reversed(arguments.defaults), strict=False),
            *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True),
        ):
            if default is not None:
                helper.defaults[parameter.arg] = _literal(default, text)
        if len({parameter.arg for parameter in helper.parameters}) < len(helper.parameters):
            hint = "rename one"
            raise CompileError(f"{tree.name!r} repeats a parameter's name", text.span(tree), hint)
    return helpers


def _literal(node: ast.expr, text: Text) -> Any:
    match node:
        case ast.Constant(None | int() | float() as value):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
            return -number
        case ast.Tuple(items):
            return tuple(_literal(item, text) for item in items)
    hint = "pass the value at the call"
    raise CompileError("a default here must be a literal number", text.span(node), hint)
