"""The names and parameters that an exported kernel has in C."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from kernelctl.errors import ArgumentError
from kernelctl.frontend.limits import MAX_TABLE_BYTES
from kernelctl.frontend.source.guards import is_hidden
from kernelctl.ir.build import stem
from kernelctl.ir.definition import KernelDefinition, KernelInfo
from kernelctl.ir.mangling import identifier
from kernelctl.ir.signature import ArrayType, Layout

# Codes that the typed functions add to those of abi.py.
BAD_DIMENSION, OVERLAP, BAD_POINTER = 4, 5, 6

SET_THREADS = "kc_set_threads"

# What the header and the runtime call their own, after "kc_".
_OWN_NAMES = re.compile(
    r"fault|function|array\d+|set_threads|thread_counts|parallel|worker_count|print|cpu_quota"
    r"|usable_cpus|forget_threads|thread"
)
# Keywords of C and C++, and the lower-case macros that standard headers and compilers define.
_RESERVED = re.compile(
    r"alignas|alignof|and|and_eq|asm|auto|bitand|bitor|bool|break|case|catch|char|class|compl"
    r"|concept|const|consteval|constexpr|constinit|const_cast|continue|contract_assert|co_await"
    r"|co_return|co_yield|decltype|default|delete|do|double|dynamic_cast|else|enum|explicit|export"
    r"|extern|false|float|for|friend|goto|if|inline|int|long|mutable|namespace|new|noexcept|not"
    r"|not_eq|nullptr|operator|or|or_eq|private|protected|public|register|reinterpret_cast"
    r"|requires|restrict|return|short|signed|sizeof|static|static_assert|static_cast|struct|switch"
    r"|template|this|thread_local|throw|true|try|typedef|typeid|typename|typeof|typeof_unqual"
    r"|union|unsigned|using|virtual|void|volatile|while|xor|xor_eq"
    r"|complex|errno|imaginary|linux|math_errhandling|noreturn|stderr|stdin|stdout|unix"
    r"|[A-Z][A-Z0-9_]*|\w+_t|kc_\w+"
)


class CParameter(NamedTuple):
    type: str  # ends in a space or a star
    name: str
    note: str


class CInterface(NamedTuple):
    function: str  # the others are this plus "_packed" and "_message"
    parameters: tuple[CParameter, ...]  # one for each entry of the kernel's `args`

    @property
    def symbols(self) -> tuple[str, ...]:
        return self.function, f"{self.function}_packed", f"{self.function}_message"


def describe_interfaces(definitions: Sequence[KernelDefinition]) -> list[CInterface]:
    """A function's name depends on its kernel alone, so a header suits any library that has it."""
    interfaces = [_interface(definition) for definition in definitions]
    owners: dict[str, str] = {}
    for definition, interface in zip(definitions, interfaces, strict=True):
        for symbol in interface.symbols:
            if symbol in owners:
                raise ArgumentError(
                    f"kernels {owners[symbol]!r} and {definition.info.name!r} would both "
                    f"define the C function {symbol}",
                    definition.span,
                    "give one of them another `name`, or export them apart",
                )
            owners[symbol] = definition.info.name
    return interfaces


def require_no_hidden(info: KernelInfo) -> None:
    """A C function has only the code, and a global array of any size cannot be part of that."""
    for name in (argument.name for argument in info.arguments if is_hidden(argument.name)):
        raise ArgumentError(
            f"{info.name} cannot be a C function, because the array {stem(name)!r} that it reads "
            f"has over {MAX_TABLE_BYTES} bytes, too many to compile in",
            hint="pass the array as an argument",
        )


def _interface(definition: KernelDefinition) -> CInterface:
    require_no_hidden(info := definition.info)
    taken = {"fault"}

    def parameter(type: str, wanted: str, note: str) -> CParameter:
        name = re.sub("^(?=_)", "p", identifier(wanted))
        name += "_" if _RESERVED.fullmatch(name) else ""
        while name in taken:
            name += "_"
        taken.add(name)
        return CParameter(type, name, note)

    parameters = []
    for name, type, access, _, layout in info.arguments:
        if layout is not Layout.CONTIGUOUS:
            raise ArgumentError(
                f"exported functions take row-major arrays, but {name!r} is not one",
                hint=f"give its type in place of a file, as in {name}='{type}'",
            )
        declared, note = f"{type.element.format.c_type} ", str(type)
        if isinstance(type, ArrayType):
            declared = f"{'' if 'write' in access else 'const '}{declared}*"
            note += f", {access.replace('_', ' and ').replace('write', 'written')}"
        parameters.append(parameter(declared, name, note))
    parameters += [parameter("int64_t ", x.name, f"dimension {x.name}") for x in info.dimensions]
    for index, type in enumerate(info.results):
        held = (
            f"kc_array{len(type.shape)}"
            if isinstance(type, ArrayType)
            else type.element.format.c_type
        )
        name = f"result{index}" if info.returns_tuple else "result"
        parameters.append(parameter(f"{held} *", name, f"receives {type}"))
    base = identifier(info.name)
    return CInterface(f"kc_{base}{'_' if _OWN_NAMES.fullmatch(base) else ''}", tuple(parameters))
