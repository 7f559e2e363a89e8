"""Reads the entry points of any SPIR-V module, with their parameters and resources."""

import re
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

from kernelctl.report.foreign.records import Damaged, ForeignFile, ForeignKernel, present
from kernelctl.targets.vulkan.grammar import (
    HEADER_WORDS,
    MAGIC,
    BuiltIn,
    Capability,
    Decoration,
    ExecutionMode,
    ExecutionModel,
    Op,
    StorageClass,
)

_BYTE_ORDERS = {struct.pack(f"{order}I", MAGIC): order for order in "<>"}
_DEEPEST_TYPE = 32


_STAGES: dict[int, str] = {
    **{x: re.sub(r"\B(?=[A-Z])", " ", x.name).lower() for x in ExecutionModel},
    ExecutionModel.GLCompute: "compute",
}
_COMPUTING = (ExecutionModel.GLCompute, ExecutionModel.Kernel)
_OPAQUE: dict[int, str] = {Op.TypeBool: "bool", Op.TypeImage: "image", Op.TypeSampler: "sampler"}
_OPAQUE[Op.TypeSampledImage] = "sampled image"
_CAPABILITIES: dict[int, str] = {x: x.name for x in Capability}  # any other is shown by its number
# The operands that can name a global variable, for instructions that also hold literal numbers.
_ID_OPERANDS: dict[int, slice] = {
    Op.ExtInst: slice(4, None),
    Op.Variable: slice(3, 4),
    **dict.fromkeys([Op.Load, Op.ArrayLength], slice(2, 3)),
    **dict.fromkeys([Op.Store, Op.CopyMemory, Op.CopyMemorySized], slice(2)),
    **dict.fromkeys([Op.VectorShuffle, Op.CompositeExtract, Op.CompositeInsert, Op.Line], slice(0)),
    **dict.fromkeys([Op.LoopMerge, Op.SelectionMerge, Op.BranchConditional, Op.Switch], slice(0)),
}

Words = tuple[int, ...]


class _Instruction(NamedTuple):
    opcode: int
    operands: Words


def is_spirv(head: bytes) -> bool:
    return head[:4] in _BYTE_ORDERS


def read_spirv(data: bytes) -> ForeignFile:
    if len(data) % 4 or len(data) <= 4 * HEADER_WORDS:
        raise Damaged("it is cut short")
    words = struct.unpack(f"{_BYTE_ORDERS[data[:4]]}{len(data) // 4}I", data)
    arch = f"spirv{words[1] >> 16 & 0xFF}.{words[1] >> 8 & 0xFF}"
    try:
        module = _Module(words)
        kernels = tuple(module.kernel(entry, arch) for entry in module.all(Op.EntryPoint))
    except (LookupError, ValueError):
        raise Damaged("an instruction lacks an operand or names an undefined id") from None
    if not kernels and "Linkage" not in module.capabilities:
        raise Damaged("it has no entry point")
    return ForeignFile("SPIR-V", kernels)


def _instructions(words: Words) -> Iterator[_Instruction]:
    position = HEADER_WORDS
    while position < len(words):
        length, opcode = divmod(words[position], 1 << 16)
        if length == 0 or position + length > len(words):
            raise Damaged(f"the instruction at word {position} has an impossible length")
        yield _Instruction(opcode, words[position + 1 : position + length])
        position += length


def _text(words: Words) -> str:
    return struct.pack(f"<{len(words)}I", *words).partition(b"\0")[0].decode(errors="replace")


class _Module:
    def __init__(self, words: Words) -> None:
        self.globals: list[_Instruction] = []
        self.functions: dict[int, list[_Instruction]] = {}
        current = self.globals
        for instruction in _instructions(words):
            if instruction.opcode == Op.Function:
                current = self.functions[instruction.operands[1]] = []
            elif instruction.opcode == Op.FunctionEnd:
                current = self.globals
            else:
                current.append(instruction)
        if current is not self.globals:
            raise Damaged("its last function never ends")
        self.types = {
            x.operands[0]: x for x in self.globals if Op.TypeVoid <= x.opcode <= Op.TypePipe
        }
        self.constants = {
            x.operands[1]: x
            for x in self.globals
            if Op.ConstantTrue <= x.opcode <= Op.SpecConstantOp
        }
        # Keyed by an id, or by a struct's id and a member's number.
        self.names: dict[Words, str] = {x[:1]: _text(x[1:]) for x in self.all(Op.Name)}
        self.names |= {x[:2]: _text(x[2:]) for x in self.all(Op.MemberName)}
        self.decorations: dict[Words, Words] = {x[:2]: x[2:] for x in self.all(Op.Decorate)}
        self.decorations |= {x[:3]: x[3:] for x in self.all(Op.MemberDecorate)}
        self.capabilities = [_CAPABILITIES.get(x, str(x)) for (x,) in self.all(Op.Capability)]
        self.sizes: dict[int, int | None] = {}

    def all(self, opcode: int) -> list[Words]:
        return [x.operands for x in self.globals if x.opcode == opcode]

    def kernel(self, entry: Words, arch: str) -> ForeignKernel:
        stage, function = entry[:2]
        used = self._used_by(function)
        parameters = [
            present(name=self.names.get(x.operands[1:2]), type=self._spell(x.operands[0]))
            for x in self.functions[function]
            if x.opcode == Op.FunctionParameter
        ]
        bindings, constants, shared = [], [], []
        for pointer, variable, storage, *_ in self.all(Op.Variable):
            if variable not in used:
                continue
            type = self.types[pointer].operands[2]
            if storage == StorageClass.Workgroup:
                shared.append(self._size(type))
            elif storage == StorageClass.PushConstant:
                constants += self._push_constants(type)
            elif (variable, Decoration.Binding) in self.decorations:
                bindings.append(self._binding(variable, type, storage))
        bindings.sort(key=lambda binding: (binding.get("set", 0), binding["binding"]))
        resources = present(
            stage=_STAGES.get(stage, str(stage)),
            workgroup=self._workgroup(function) if stage in _COMPUTING else None,
            shared_bytes=None if None in shared else sum(size or 0 for size in shared),
            capabilities=self.capabilities,
        )
        return ForeignKernel(
            _text(entry[2:]), arch, resources, (*parameters, *bindings, *constants)
        )

    def _used_by(self, entry: int) -> set[int]:
        """The ids that a function or its callees mention: one module can hold many kernels."""
        used: set[int] = set()
        pending, seen = [entry], {entry}
        while pending:
            for opcode, operands in self.functions[pending.pop()]:
                used.update(operands[_ID_OPERANDS.get(opcode, slice(None))])
                if opcode == Op.FunctionCall and operands[2] not in seen:
                    seen.add(operands[2])
                    pending.append(operands[2])
        return used

    def _workgroup(self, function: int) -> list[int] | None:
        """Specialisation constants count at their defaults. The built-in overrides the modes."""
        ids: Words | None = None
        for target, mode, *operands in self.all(Op.ExecutionModeId):
            if (target, mode) == (function, ExecutionMode.LocalSizeId):
                ids = tuple(operands)
        for id, constant in self.constants.items():
            if self.decorations.get((id, Decoration.BuiltIn)) == (BuiltIn.WorkgroupSize,):
                ids = constant.operands[2:]
        if ids is not None:
            sizes = [self._number(id) for id in ids]
            return None if None in sizes else [size or 0 for size in sizes]
        modes = self.all(Op.ExecutionMode)
        return next(
            (list(x[2:]) for x in modes if x[:2] == (function, ExecutionMode.LocalSize)), None
        )

    def _number(self, id: int) -> int | None:
        opcode, operands = self.constants[id]
        return operands[2] if opcode in (Op.Constant, Op.SpecConstant) else None

    def _members(self, type: int) -> Words:
        opcode, operands = self.types[type]
        return operands[1:] if opcode == Op.TypeStruct else ()

    def _decoration(self, *key: int) -> int | None:
        return self.decorations[key][0] if key in self.decorations else None

    def _push_constants(self, block: int) -> list[dict[str, Any]]:
        return [
            present(
                name=self.names.get((block, member)),
                type=self._spell(type),
                offset=self._decoration(block, member, Decoration.Offset),
            )
            for member, type in enumerate(self._members(block))
        ]

    def _binding(self, variable: int, type: int, storage: int) -> dict[str, Any]:
        members = self._members(type)

        def marked(decoration: int) -> bool:
            on_members = ((type, k, decoration) in self.decorations for k in range(len(members)))
            return (variable, decoration) in self.decorations or (bool(members) and all(on_members))

        uniform = (
            storage == StorageClass.Uniform
            and (type, Decoration.BufferBlock) not in self.decorations
        )
        access = "write" if marked(Decoration.NonReadable) else "read_write" if members else None
        only_member = self.names.get((type, 0)) if len(members) == 1 else None
        return present(
            name=self.names.get((variable,)) or only_member or self.names.get((type,)),
            type=", ".join(map(self._spell, members or (type,))),
            access="read" if uniform or marked(Decoration.NonWritable) else access,
            set=self._decoration(variable, Decoration.DescriptorSet),
            binding=self._decoration(variable, Decoration.Binding),
        )

    def _spell(self, type: int, depth: int = 0) -> str:
        if depth > _DEEPEST_TYPE:
            raise Damaged("a type contains itself")
        opcode, operands = self.types[type]
        if opcode in (Op.TypeInt, Op.TypeFloat):
            return f"{'f' if opcode == Op.TypeFloat else 'i' if operands[2] else 'u'}{operands[1]}"
        if opcode in (Op.TypeVector, Op.TypeMatrix):
            return f"{self._spell(operands[1], depth + 1)}x{operands[2]}"
        if opcode in (Op.TypeArray, Op.TypeRuntimeArray):
            length = self._number(operands[2]) if opcode == Op.TypeArray else None
            return f"{self._spell(operands[1], depth + 1)}[{length or ''}]"
        if opcode == Op.TypePointer:
            return f"{self._spell(operands[2], depth + 1)}*"
        if opcode == Op.TypeStruct:
            return self.names.get((type,)) or "struct"
        return _OPAQUE.get(opcode, "opaque")

    def _size(self, type: int, depth: int = 0) -> int | None:
        """Without padding, which for workgroup memory is the driver's choice."""
        if depth > _DEEPEST_TYPE:
            raise Damaged("a type contains itself")
        if type not in self.sizes:
            opcode, operands = self.types[type]
            size: int | None = None
            if opcode in (Op.TypeInt, Op.TypeFloat):
                size = operands[1] // 8
            elif opcode in (Op.TypeVector, Op.TypeMatrix, Op.TypeArray):
                count = self._number(operands[2]) if opcode == Op.TypeArray else operands[2]
                element = self._size(operands[1], depth + 1)
                size = count and element and count * element
            elif opcode == Op.TypeStruct:
                parts = [self._size(member, depth + 1) for member in operands[1:]]
                size = None if None in parts else sum(part or 0 for part in parts)
            self.sizes[type] = size
        return self.sizes[type]
