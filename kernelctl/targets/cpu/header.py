"""The C and C++ header of an exported library."""

import re
from collections.abc import Iterable, Sequence

from kernelctl.ir.definition import FAULT_VALUES, KernelDefinition
from kernelctl.ir.signature import ArrayType
from kernelctl.targets.cpu import abi, c_interface
from kernelctl.targets.cpu.c_interface import CInterface
from kernelctl.version import VERSION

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
    KC_BAD_DIMENSION = {c_interface.BAD_DIMENSION}, /* with this and the rest, nothing has run */
    KC_OVERLAP = {c_interface.OVERLAP},
    KC_BAD_POINTER = {c_interface.BAD_POINTER}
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
void {c_interface.SET_THREADS}(int32_t count);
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
