"""The kernels of a PTX file.

PTX has unlimited virtual registers, so it gives no register count: only a cubin has one.
"""

import re
from collections.abc import Iterator
from math import prod
from typing import Any, NamedTuple

from kernelctl.report.foreign.records import Damaged, ForeignFile, ForeignKernel, present

_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?(?:\*/|\Z)|"[^"\n]*"', re.DOTALL)
_NAME = r"[A-Za-z_$%][\w$]*"
_NUMBER = r"(?:0[xX][0-9a-fA-F]{1,16}|[1-9][0-9]{0,18}|0)\b"
_FUNCTION = re.compile(r"\.(entry|func)\b")
_HEADING = re.compile(
    rf"(?:\s*\.attribute\s*\((?:[^()]|\([^()]*\))*\))?(?:\s*\([^()]*\))?\s*({_NAME})"
    r"(?:\s*\(([^()]*)\))?((?:\.pragma\s*;|[^{};()])*)([{;])"
)
_TYPE = re.compile(r"\.([bsuf](8|16|32|64|128))\b")
_DECLARATOR = re.compile(rf"(?<![\w.$%])({_NAME})((?:\s*\[\s*(?:{_NUMBER})?\s*\])*)")
_THREAD_DIRECTIVES = {"maxntid": "max_threads", "reqntid": "workgroup"}


class _Function(NamedTuple):
    name: str
    is_kernel: bool
    parameters: str
    directives: str
    body: str


class _Variable(NamedTuple):
    name: str
    type: str
    bytes: int | None  # None for an opaque type, or an array that the launch sizes
    alignment: int


def is_ptx(head: bytes) -> bool:
    return re.match(r"\s*\.version\b", _code(head)) is not None


def read_ptx(data: bytes) -> ForeignFile:
    text = _code(data)
    header = re.match(r"\s*\.version\s+\d+\.\d+\s+\.target\s[\w\s,]*?\b(sm_\d+[a-z]?)\b", text)
    if header is None:
        raise Damaged("it does not start with a .version and a .target")
    functions, outside = _split(text)
    module_shared = list(_declarations(outside, "shared"))
    kernels = (
        _kernel(function, header[1], functions, module_shared)
        for function in functions.values()
        if function.is_kernel
    )
    return ForeignFile("PTX", tuple(kernels))


def _code(data: bytes) -> str:
    # A file taken from a fat binary ends in zeros.
    return _COMMENT_OR_STRING.sub(" ", data.rstrip(b"\0").decode("ascii", errors="replace"))


def _split(text: str) -> tuple[dict[str, _Function], str]:
    """The functions that have a body, and the text outside them."""
    functions, outside, position = {}, [], 0
    while keyword := _FUNCTION.search(text, position):
        outside.append(text[position : keyword.start()])
        heading = _HEADING.match(text, keyword.end())
        if heading is None:
            raise Damaged(f"the heading of an {keyword[0]} is cut short or damaged")
        position = heading.end()
        if heading[4] == "{":
            position = _closing_brace(text, position, heading[1])
            body = text[heading.end() : position]
            name, is_kernel = heading[1], keyword[1] == "entry"
            functions[name] = _Function(name, is_kernel, heading[2] or "", heading[3], body)
    rest = ";".join([*outside, text[position:]])
    if rest.count("{") != rest.count("}") or not rest.isascii():
        raise Damaged("it has text that belongs to no function")
    return functions, rest


def _closing_brace(text: str, position: int, name: str) -> int:
    depth = 1
    for brace in re.compile("[{}]").finditer(text, position):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return brace.end()
    raise Damaged(f"the body of {name} never ends")


def _kernel(
    kernel: _Function, arch: str, functions: dict[str, _Function], module_shared: list[_Variable]
) -> ForeignKernel:
    reached, words = _reach(kernel, functions)
    shared = [variable for variable in module_shared if variable.name in words]
    shared += [x for function in reached for x in _declarations(function.body, "shared")]
    parameters = [_parameter(text) for text in kernel.parameters.split(",") if text.strip()]
    resources = present(
        shared_bytes=_packed_size(shared),
        dynamic_shared=any(variable.bytes is None for variable in shared) or None,
        local_bytes=_packed_size(list(_declarations(kernel.body, "local"))),
        parameter_bytes=_packed_size(parameters) if all(x.bytes for x in parameters) else None,
        **_directives(kernel.directives),
    )
    described = (present(name=x.name, type=x.type, bytes=x.bytes) for x in parameters)
    return ForeignKernel(kernel.name, arch, resources, tuple(described))


def _reach(kernel: _Function, functions: dict[str, _Function]) -> tuple[list[_Function], set[str]]:
    """The kernel with the functions that it calls, and every name that they mention."""
    reached, words = [kernel], {kernel.name}
    for function in reached:
        new = set(re.findall(_NAME, function.body)) - words
        words |= new
        called = (functions[name] for name in sorted(new) if name in functions)
        reached += [callee for callee in called if not callee.is_kernel]
    return reached, words


def _directives(text: str) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, operands in re.findall(r"\.(\w+)([^.]*)", text):
        numbers = [int(number, 0) for number in re.findall(_NUMBER, operands)]
        if numbers and name in _THREAD_DIRECTIVES:
            found[_THREAD_DIRECTIVES[name]] = [*numbers, 1, 1][:3]
        elif numbers and name == "maxnreg":
            found["max_registers"] = numbers[0]
    return found


def _declarations(text: str, space: str) -> Iterator[_Variable]:
    # A space before the word tells a declaration from an instruction such as `ld.shared`.
    for declaration in re.findall(rf"(?<![^\s;{{}}])\.{space}\b([^;]*)", text):
        yield from _variables(declaration)


def _parameter(text: str) -> _Variable:
    variables = _variables(text)
    if len(variables) != 1 or not text.lstrip().startswith(".param"):
        raise Damaged(f"{' '.join(text.split())[:60]!r} is not a parameter")
    return variables[0]


def _variables(declaration: str) -> list[_Variable]:
    scalar = _TYPE.search(declaration)
    vector = re.search(r"\.v([248])\b", declaration)
    size = (int(scalar[2]) // 8 if scalar else 0) * (int(vector[1]) if vector else 1)
    # After .ptr, the alignment is that of what the parameter points to.
    stated = re.search(rf"\.align\s+({_NUMBER})", declaration.partition(".ptr")[0])
    alignment = max(1, int(stated[1], 0) if stated else size)
    variables = []
    for name, brackets in _DECLARATOR.findall(declaration):
        extents = [int(x.strip() or "0", 0) for x in re.findall(r"\[([^\]]*)\]", brackets)]
        type = (scalar[1] if scalar else "opaque") + "".join(brackets.split())
        variables.append(_Variable(name, type, size * prod(extents) or None, alignment))
    return variables


def _packed_size(variables: list[_Variable]) -> int:
    size = 0
    for variable in variables:
        if variable.bytes:
            size += -size % variable.alignment + variable.bytes
    return size
