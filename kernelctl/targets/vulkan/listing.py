"""A module in SPIR-V's assembly language, under a summary of each entry point.

Names are shown in the ids, and NoContraction beside its instruction, since as instructions of their
own they would fill pages.
"""

import linecache
import re
import struct
from collections import Counter
from collections.abc import Iterator, Sequence
from enum import Enum

from kernelctl.errors import Span
from kernelctl.ir.build import stem
from kernelctl.ir.gpu import DeviceFunction
from kernelctl.targets.vulkan.emitter import parameter_offsets
from kernelctl.targets.vulkan.grammar import Decoration, Op
from kernelctl.targets.vulkan.module import VERSION, Id, Instruction, Operand, SpirvModule
from kernelctl.targets.vulkan.profile import PARAMETER_BINDING, PUSH_BYTES

_MARGIN = 16


def format_module(module: SpirvModule, functions: Sequence[DeviceFunction]) -> str:
    summary = [
        "SPIR-V {}.{} for Vulkan 1.2".format(*VERSION),
        f"capabilities: {', '.join(x.name for x in sorted(module.capabilities))}",
        f"device features: {', '.join(sorted(module.features))}",
        *(line for function in functions for line in _describe(function)),
    ]
    return "\n".join([*(f"; {line}".rstrip() for line in summary), "", *_Text(module).lines(), ""])


def _describe(function: DeviceFunction) -> Iterator[str]:
    *offsets, size = parameter_offsets(function.parameters)
    place = "push constants" if size <= PUSH_BYTES else f"set 0, binding {PARAMETER_BINDING}"
    yield ""
    yield f"entry point: {function.name}"
    yield f"  workgroup size: {function.workgroup}"
    yield f"  shared bytes: {function.shared_bytes}"
    yield f"  bindings: {size} bytes in {place}"
    for parameter, offset in zip(function.parameters, offsets, strict=True):
        type = "buffer address" if parameter.type.kind == "pointer" else parameter.type
        yield f"    {offset:4}  {stem(parameter.name)}: {type}"


class _Text:
    def __init__(self, module: SpirvModule) -> None:
        self._module = module
        labels = {
            id: re.sub(r"\W", "_", label.replace("-", "n"), flags=re.ASCII)
            for id, label in module.labels.items()
        }
        uses = Counter(labels.values())
        self._names = {id: x if uses[x] == 1 else f"{x}_{id}" for id, x in labels.items()}
        if len(set(self._names.values())) < len(labels):
            self._names = {id: f"{x}_{id}" for id, x in labels.items()}

    def lines(self) -> Iterator[str]:
        shown, exact = None, set()
        for instruction in self._module.instructions():
            span = instruction.span
            if (
                instruction.op is Op.Decorate
                and instruction.operands[1] is Decoration.NoContraction
            ):
                exact.add(instruction.operands[0])
                continue
            if instruction.op is Op.Name:
                continue
            if instruction.op is Op.Function:
                yield ""
            if span and span.line and span[:2] != shown:
                shown = span[:2]
                yield _source(span)
            yield self._instruction(instruction) + " ; NoContraction" * (
                instruction.result in exact
            )

    def _instruction(self, instruction: Instruction) -> str:
        op, type, result, operands, _ = instruction
        head = "" if result is None else f"{self._operand(result)} ="
        parts = [self._operand(x, type) for x in (type, *operands) if x is not None]
        return " ".join([head.rjust(_MARGIN), f"Op{op.name}", *parts])

    def _operand(self, operand: Operand, type: Id | None = None) -> str:
        if isinstance(operand, Id):
            return f"%{self._names.get(operand, int(operand))}"
        if isinstance(operand, Enum):
            return operand.name.rstrip("_")
        if isinstance(operand, str):
            return '"{}"'.format(re.sub(r'["\\]', r"\\\g<0>", operand))
        if isinstance(operand, bytes):
            is_float = type is not None and self._module.labels[type].startswith("f")
            return _float(operand) if is_float else str(int.from_bytes(operand, "little"))
        return str(operand)


def _source(span: Span) -> str:
    return f"; line {span.line}: {linecache.getline(span.file, span.line).strip()}".rstrip(": ")


def _float(bits: bytes) -> str:
    """The assembler spells infinity and NaN with the exponent that is one too large."""
    wide = len(bits) == 8
    text = format(struct.unpack("<d" if wide else "<f", bits)[0], "" if wide else ".9g")
    exponent = 1024 if wide else 128
    if text == "nan":
        return f"{'-' * (bits[-1] >> 7)}0x1.8p+{exponent}"
    return text.replace("inf", f"0x1p+{exponent}")
