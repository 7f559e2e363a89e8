"""The C interface of exported kernels: their names and parameters, and the header for C and C++."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from kernelctl.errors import ArgumentError
from kernelctl.frontend.limits import MAX_TABLE_BYTES
from kernelctl.frontend.source.guards import is_hidden
from kernelctl.ir.build import stem
from kernelctl.ir.calls import draws
from kernelctl.ir.definition import FAULT_VALUES, KernelDefinition
from kernelctl.ir.mangling import identifier
from kernelctl.ir.signature import ArrayType, Layout, spelt
from kernelctl.targets.cpu import abi
from kernelctl.version import VERSION

# Codes that the typed functions add to those of abi.py.
BAD_DIMENSION, OVERLAP, BAD_POINTER = 4, 5, 6

SET_THREADS = "kc_set_threads"
# The structures that are just their leaves, in order.
_CAUSES = {
    "graph": "it changes or returns containers or objects that are its caller's",
    "union": "{} may have several types",
    "records": "{} is a structured array",
    "0-D": "{} is a 0-D array",
    "bytes": "{} is a bytes object",
    **dict.fromkeys(("str", "literal", "formatted"), "{} is a string"),
}
_KINDS: tuple[str, ...] = (
    "leaf",
    "none",
    "tuple",
    "object",
    "member",
    "function",
    "partial",
    "constant",
    "opaque",
)
_KINDS += ("complex",)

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
# Functions may be declared twice, so only types are guarded, and any headers can be combined.
_COMMON = f"""#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif

#ifndef KC_INTERFACE_VERSION
#define KC_INTERFACE_VERSION 1

/* What a kernel's function returns. */
enum {{
    KC_OK = {abi.OK},
    KC_FAULT = {abi.FAULT}, /* a check failed; written arrays are unspecified */
    KC_INTERRUPTED = {abi.INTERRUPTED}, /* another thread stored this or the next in fault->code */
    KC_TIMED_OUT = {abi.TIMED_OUT},
    KC_BAD_DIMENSION = {BAD_DIMENSION}, /* with this and the rest, nothing has run */
    KC_OVERLAP = {OVERLAP},
    KC_BAD_POINTER = {BAD_POINTER}
}};

typedef struct kc_fault {{
    int32_t code;
    int32_t site;
    int64_t values[{FAULT_VALUES}];
}} kc_fault;

/* The type of each NAME_packed, and of function_pointer() in Python. These check no argument and
 * need a kc_fault. args[i] stands for the typed function's parameter i: it is that pointer itself,
 * or else the address of that value. */
typedef int32_t (*kc_function)(void **args, kc_fault *fault);
#endif

/* How many threads kernels may use. 0 is KERNELCTL_THREADS, or else every CPU available. */
void {SET_THREADS}(int32_t count);
"""

_ARRAY = """#ifndef KC_ARRAY{rank}_DEFINED
#define KC_ARRAY{rank}_DEFINED
/* An array result. Strides are in bytes. Pass each distinct owner of a call to free(). */
typedef struct kc_array{rank} {{
    void *data;
    void *owner;
    int64_t shape[{rank}];
    int64_t strides[{rank}];
}} kc_array{rank};
#endif
"""

_USAGE = (
    "Arrays are row-major with no gaps. `fault` may be NULL. NAME_message puts a fault into",
    "words as snprintf would, and returns the length of the whole text.",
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


def require_c_form(definition: KernelDefinition) -> None:
    """C passes only leaves. It has only the code, and a large global array is no part of that."""
    info = definition.info
    if draws(definition):
        message = f"{info.name} cannot be a C function, because it draws random numbers"
        raise ArgumentError(message, hint="draw them outside, and pass them in an array")
    structures = *info.specialisation.structures, *filter(None, [info.returned])
    for part in (x for top in structures for x in top.walk() if x.kind not in _KINDS):
        if part.kind == "literal" and not part.path.startswith("result"):
            continue  # an option that the kernel was compiled for
        cause = _CAUSES.get(part.kind, "{} is a " + part.kind + ", which C has no type for")
        raise ArgumentError(
            f"{info.name} cannot be a C function, because {cause.format(repr(spelt(part.path)))}",
            hint="take and return numbers and arrays, alone or in tuples and dataclasses",
        )
    for name in (argument.name for argument in info.arguments if is_hidden(argument.name)):
        raise ArgumentError(
            f"{info.name} cannot be a C function, because the array {stem(name)!r} that it reads "
            f"has over {MAX_TABLE_BYTES} bytes, too many to compile in",
            hint="pass the array as an argument",
        )


def _interface(definition: KernelDefinition) -> CInterface:
    require_c_form(definition)
    info = definition.info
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
        if isinstance(type, ArrayType) or type.element.is_complex:
            declared = f"{'' if 'write' in access else 'const '}{declared}*"
            note += f", {access.replace('_', ' and ').replace('write', 'written')}"
        note += ", as real and imaginary parts" * type.element.is_complex
        parameters.append(parameter(declared, name, note))
    parameters += [parameter("int64_t ", x.name, f"dimension {x.name}") for x in info.dimensions]
    for index, type in enumerate(info.results):
        held = (
            f"kc_array{len(type.shape)}"
            if isinstance(type, ArrayType)
            else type.element.format.c_type
        )
        name = f"result{index}" if info.returns_tuple else "result"
        name = spelt([*info.returned.leaves()][index]) if info.returned else name
        parameters.append(parameter(f"{held} *", name, f"receives {type}"))
    base = identifier(info.name)
    return CInterface(f"kc_{base}{'_' if _OWN_NAMES.fullmatch(base) else ''}", tuple(parameters))


def write_header(
    kernels: Sequence[tuple[KernelDefinition, CInterface, str]], library: str, arch: str
) -> str:
    """Each kernel comes with its doc."""
    results = [type for definition, _, _ in kernels for type in definition.info.results]
    ranks = sorted({len(type.shape) for type in results if isinstance(type, ArrayType)})
    title = f"{library}: kernels compiled for {arch} by kernelctl {VERSION}."
    parts = [
        _comment([title, "", *_USAGE]),
        _COMMON,
        *(_ARRAY.format(rank=rank) for rank in ranks),
        *(_declarations(*kernel) for kernel in kernels),
        "#ifdef __cplusplus\n}\n#endif\n",
    ]
    return "\n".join(parts)


def _declarations(definition: KernelDefinition, interface: CInterface, doc: str) -> str:
    info, parameters = definition.info, interface.parameters
    width = max((len(parameter.name) for parameter in parameters), default=0)
    lines = [
        *(doc or info.name).splitlines(),
        "",
        *(f"args[{i}]  {x.name:{width}}  {x.note}" for i, x in enumerate(parameters)),
        *(f"Compiled with {name} = {value}." for name, value in info.specialisation.constants),
    ]
    declared = ", ".join([*(type + name for type, name, _ in parameters), "kc_fault *fault"])
    typed, packed, message = interface.symbols
    return (
        f"{_comment(lines)}int32_t {typed}({declared});\n"
        f"int32_t {packed}(void **args, kc_fault *fault);\n"
        f"int32_t {message}(const kc_fault *fault, char *text, size_t size);\n"
    )


def _comment(lines: Iterable[str]) -> str:
    body = "".join(f" * {_harmless(line)}".rstrip() + "\n" for line in lines)
    return f"/*\n{body} */\n"


def _harmless(line: str) -> str:
    """Text that cannot end or nest a comment, form a trigraph or join the next line."""
    line = "".join(character if character.isprintable() else " " for character in line).rstrip()
    line = re.sub(r"\*(?=/)|/(?=\*)|\?(?=\?)", r"\g<0> ", line)
    return f"{line} ." if line.endswith("\\") else line
