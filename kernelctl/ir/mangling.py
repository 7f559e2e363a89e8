"""Entry-point names in the Itanium C++ ABI's mangling, which every profiler can read."""

import re
from typing import NamedTuple

from kernelctl.ir.definition import Argument, KernelInfo
from kernelctl.ir.signature import ArrayType

_DIGITS = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
# GNU's demangler gives up on a symbol of more than 1,024 characters.
_LONGEST_NAME = 200
_MOST_ARGUMENTS = 240


class Symbol(NamedTuple):
    entrypoint: str
    demangled_name: str


def mangle(info: KernelInfo) -> Symbol:
    """The kernel as a C++ function whose arrays are pointers, to const unless written."""
    name = identifier(info.name)
    seen: list[str] = []
    parts = [_parameter(argument, seen) for argument in info.arguments[:_MOST_ARGUMENTS]]
    if len(info.arguments) > _MOST_ARGUMENTS:
        parts.append(("z", "..."))
    codes = "".join(code for code, _ in parts) or "v"
    return Symbol(f"_Z{len(name)}{name}{codes}", f"{name}({', '.join(text for _, text in parts)})")


def identifier(name: str) -> str:
    """`name` as an ASCII identifier, which assemblers, PTX and text filters all keep whole."""
    text = re.sub(r"[^\x00-\x7f]", lambda match: f"_u{ord(match[0]):04x}", name)
    text = re.sub(r"\W", "_", text)
    # A digit would run into the length, and _GLOBAL_ marks an anonymous namespace.
    return (f"_{text}" if re.match(r"\d|_GLOBAL_", text) else text)[:_LONGEST_NAME]


def _in_base_36(number: int) -> str:
    return (_in_base_36(number // 36) if number >= 36 else "") + _DIGITS[number % 36]


def _parameter(argument: Argument, seen: list[str]) -> tuple[str, str]:
    format = argument.type.element.format
    code, text = format.mangled, format.demangled
    if not (isinstance(argument.type, ArrayType) or argument.type.element.is_complex):
        return code, text
    if argument.access in ("write", "read_write"):
        components, text = [f"P{code}"], f"{text}*"
    else:
        components, text = [f"K{code}", f"PK{code}"], f"{text} const*"
    if components[-1] in seen:  # the ABI requires a repeated type to refer back to its first use
        position = seen.index(components[-1])
        return f"S{_in_base_36(position - 1) if position else ''}_", text
    seen += components
    return components[-1], text
