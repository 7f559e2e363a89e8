"""The entry points of a SPIR-V module. Numbers and names are those of Khronos's grammar."""

import struct
from collections.abc import Iterator
from enum import IntEnum
from typing import Any, NamedTuple

from kernelctl.report.foreign.records import Damaged, ForeignFile, ForeignKernel, present

_BYTE_ORDERS = {b"\x03\x02\x23\x07": "<", b"\x07\x23\x02\x03": ">"}
_HEADER_WORDS = 5
_DEEPEST_TYPE = 32


class Op(IntEnum):
    NAME = 5
    MEMBER_NAME = 6
    ENTRY_POINT = 15
    EXECUTION_MODE = 16
    CAPABILITY = 17
    BOOL = 20
    INT = 21
    FLOAT = 22
    VECTOR = 23
    MATRIX = 24
    IMAGE = 25
    SAMPLER = 26
    SAMPLED_IMAGE = 27
    ARRAY = 28
    RUNTIME_ARRAY = 29
    STRUCT = 30
    POINTER = 32
    CONSTANT = 43
    SPEC_CONSTANT = 50
    FUNCTION = 54
    FUNCTION_PARAMETER = 55
    FUNCTION_END = 56
    FUNCTION_CALL = 57
    VARIABLE = 59
    DECORATE = 71
    MEMBER_DECORATE = 72
    EXECUTION_MODE_ID = 331


_BUILT_IN, _NON_WRITABLE, _NON_READABLE, _BINDING, _SET, _OFFSET = 11, 24, 25, 33, 34, 35
_BUFFER_BLOCK, _WORKGROUP_SIZE = 3, 25
_LOCAL_SIZE, _LOCAL_SIZE_ID = 17, 38
_UNIFORM, _WORKGROUP, _PUSH_CONSTANT = 2, 4, 9
_STAGES = {0: "vertex", 1: "tessellation control", 2: "tessellation evaluation", 3: "geometry"}
_STAGES |= {4: "fragment", 5: "compute", 6: "kernel"}
_OPAQUE: dict[int, str] = {Op.BOOL: "bool", Op.IMAGE: "image", Op.SAMPLER: "sampler"}
_OPAQUE[Op.SAMPLED_IMAGE] = "sampled image"
# Those that compute kernels use. Any other is shown by its number.
_CAPABILITIES = {
    **{0: "Matrix", 1: "Shader", 4: "Addresses", 5: "Linkage", 6: "Kernel", 7: "Vector16"},
    **{8: "Float16Buffer", 9: "Float16", 10: "Float64", 11: "Int64", 12: "Int64Atomics"},
    **{18: "Groups", 22: "Int16", 38: "GenericPointer", 39: "Int8", 50: "ImageQuery"},
    **{
        number: f"GroupNonUniform{name}"
        for number, name in enumerate(
            ["", "Vote", "Arithmetic", "Ballot", "Shuffle", "ShuffleRelative", "Clustered"], 61
        )
    },
    **{4433: "StorageBuffer16BitAccess", 4434: "UniformAndStorageBuffer16BitAccess"},
    **{4448: "StorageBuffer8BitAccess", 4449: "UniformAndStorageBuffer8BitAccess"},
    **{4441: "VariablePointersStorageBuffer", 4442: "VariablePointers"},
    **{4464: "DenormPreserve", 4466: "SignedZeroInfNanPreserve", 4467: "RoundingModeRTE"},
    **{5345: "VulkanMemoryModel", 5347: "PhysicalStorageBufferAddresses"},
    **{6033: "AtomicFloat32AddEXT", 6034: "AtomicFloat64AddEXT"},
}
# The operands that can name a global variable, for instructions that also hold literal numbers:
# ExtInst, Load, Store, CopyMemory, CopyMemorySized, Variable, ArrayLength, VectorShuffle,
# CompositeExtract, CompositeInsert, Line, LoopMerge, SelectionMerge, BranchConditional and Switch.
_ID_OPERANDS = {12: slice(4, None), 61: slice(2, 3), 62: slice(2), 63: slice(2), 64: slice(2)}
_ID_OPERANDS |= {59: slice(3, 4), 68: slice(2, 3)}
_ID_OPERANDS |= dict.fromkeys([79, 81, 82, 8, 246, 247, 250, 251], slice(0))

Words = tuple[int, ...]


class _Instruction(NamedTuple):
    opcode: int
    operands: Words


def is_spirv(head: bytes) -> bool:
    return head[:4] in _BYTE_ORDERS


def read_spirv(data: bytes) -> ForeignFile:
    if len(data) % 4 or len(data) <= 4 * _HEADER_WORDS:
        raise Damaged("it is cut short")
    words = struct.unpack(f"{_BYTE_ORDERS[data[:4]]}{len(data) // 4}I", data)
    arch = f"spirv{words[1] >> 16 & 0xFF}.{words[1] >> 8 & 0xFF}"
    try:
        module = _Module(words)
        kernels = tuple(module.kernel(entry, arch) for entry in module.all(Op.ENTRY_POINT))
    except (LookupError, ValueError):
        raise Damaged("an instruction lacks an operand or names an undefined id") from None
    if not kernels and "Linkage" not in module.capabilities:
        raise Damaged("it has no entry point")
    return ForeignFile("SPIR-V", kernels)


def _instructions(words: Words) -> Iterator[_Instruction]:
    position = _HEADER_WORDS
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
            if instruction.opcode == Op.FUNCTION:
                current = self.functions[instruction.operands[1]] = []
            elif instruction.opcode == Op.FUNCTION_END:
                current = self.globals
            else:
                current.append(instruction)
        if current is not self.globals:
            raise Damaged("its last function never ends")
        self.types = {x.operands[0]: x for x in self.globals if 19 <= x.opcode <= 38}
        self.constants = {x.operands[1]: x for x in self.globals if 41 <= x.opcode <= 52}
        # Keyed by an id, or by a struct's id and a member's number.
        self.names: dict[Words, str] = {x[:1]: _text(x[1:]) for x in self.all(Op.NAME)}
        self.names |= {x[:2]: _text(x[2:]) for x in self.all(Op.MEMBER_NAME)}
        self.decorations: dict[Words, Words] = {x[:2]: x[2:] for x in self.all(Op.DECORATE)}
        self.decorations |= {x[:3]: x[3:] for x in self.all(Op.MEMBER_DECORATE)}
        self.capabilities = [_CAPABILITIES.get(x, str(x)) for (x,) in self.all(Op.CAPABILITY)]
        self.sizes: dict[int, int | None] = {}

    def all(self, opcode: int) -> list[Words]:
        return [x.operands for x in self.globals if x.opcode == opcode]

    def kernel(self, entry: Words, arch: str) -> ForeignKernel:
        stage, function = entry[:2]
        used = self._used_by(function)
        parameters = [
            present(name=self.names.get(x.operands[1:2]), type=self._spell(x.operands[0]))
            for x in self.functions[function]
            if x.opcode == Op.FUNCTION_PARAMETER
        ]
        bindings, constants, shared = [], [], []
        for pointer, variable, storage, *_ in self.all(Op.VARIABLE):
            if variable not in used:
                continue
            type = self.types[pointer].operands[2]
            if storage == _WORKGROUP:
                shared.append(self._size(type))
            elif storage == _PUSH_CONSTANT:
                constants += self._push_constants(type)
            elif (variable, _BINDING) in self.decorations:
                bindings.append(self._binding(variable, type, storage))
        bindings.sort(key=lambda binding: (binding.get("set", 0), binding["binding"]))
        resources = present(
            stage=_STAGES.get(stage, str(stage)),
            workgroup=self._workgroup(function) if stage in (5, 6) else None,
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
                if opcode == Op.FUNCTION_CALL and operands[2] not in seen:
                    seen.add(operands[2])
                    pending.append(operands[2])
        return used

    def _workgroup(self, function: int) -> list[int] | None:
        """Specialisation constants count at their defaults. The built-in overrides the modes."""
        ids: Words | None = None
        for target, mode, *operands in self.all(Op.EXECUTION_MODE_ID):
            if (target, mode) == (function, _LOCAL_SIZE_ID):
                ids = tuple(operands)
        for id, constant in self.constants.items():
            if self.decorations.get((id, _BUILT_IN)) == (_WORKGROUP_SIZE,):
                ids = constant.operands[2:]
        if ids is not None:
            sizes = [self._number(id) for id in ids]
            return None if None in sizes else [size or 0 for size in sizes]
        modes = self.all(Op.EXECUTION_MODE)
        return next((list(x[2:]) for x in modes if x[:2] == (function, _LOCAL_SIZE)), None)

    def _number(self, id: int) -> int | None:
        opcode, operands = self.constants[id]
        return operands[2] if opcode in (Op.CONSTANT, Op.SPEC_CONSTANT) else None

    def _members(self, type: int) -> Words:
        opcode, operands = self.types[type]
        return operands[1:] if opcode == Op.STRUCT else ()

    def _decoration(self, *key: int) -> int | None:
        return self.decorations[key][0] if key in self.decorations else None

    def _push_constants(self, block: int) -> list[dict[str, Any]]:
        return [
            present(
                name=self.names.get((block, member)),
                type=self._spell(type),
                offset=self._decoration(block, member, _OFFSET),
            )
            for member, type in enumerate(self._members(block))
        ]

    def _binding(self, variable: int, type: int, storage: int) -> dict[str, Any]:
        members = self._members(type)

        def marked(decoration: int) -> bool:
            on_members = ((type, k, decoration) in self.decorations for k in range(len(members)))
            return (variable, decoration) in self.decorations or (bool(members) and all(on_members))

        uniform = storage == _UNIFORM and (type, _BUFFER_BLOCK) not in self.decorations
        access = "write" if marked(_NON_READABLE) else "read_write" if members else None
        only_member = self.names.get((type, 0)) if len(members) == 1 else None
        return present(
            name=self.names.get((variable,)) or only_member or self.names.get((type,)),
            type=", ".join(map(self._spell, members or (type,))),
            access="read" if uniform or marked(_NON_WRITABLE) else access,
            set=self._decoration(variable, _SET),
            binding=self._decoration(variable, _BINDING),
        )

    def _spell(self, type: int, depth: int = 0) -> str:
        if depth > _DEEPEST_TYPE:
            raise Damaged("a type contains itself")
        opcode, operands = self.types[type]
        if opcode in (Op.INT, Op.FLOAT):
            return f"{'f' if opcode == Op.FLOAT else 'i' if operands[2] else 'u'}{operands[1]}"
        if opcode in (Op.VECTOR, Op.MATRIX):
            return f"{self._spell(operands[1], depth + 1)}x{operands[2]}"
        if opcode in (Op.ARRAY, Op.RUNTIME_ARRAY):
            length = self._number(operands[2]) if opcode == Op.ARRAY else None
            return f"{self._spell(operands[1], depth + 1)}[{length or ''}]"
        if opcode == Op.POINTER:
            return f"{self._spell(operands[2], depth + 1)}*"
        if opcode == Op.STRUCT:
            return self.names.get((type,)) or "struct"
        return _OPAQUE.get(opcode, "opaque")

    def _size(self, type: int, depth: int = 0) -> int | None:
        """Without padding, which for workgroup memory is the driver's choice."""
        if depth > _DEEPEST_TYPE:
            raise Damaged("a type contains itself")
        if type not in self.sizes:
            opcode, operands = self.types[type]
            size: int | None = None
            if opcode in (Op.INT, Op.FLOAT):
                size = operands[1] // 8
            elif opcode in (Op.VECTOR, Op.MATRIX, Op.ARRAY):
                count = self._number(operands[2]) if opcode == Op.ARRAY else operands[2]
                element = self._size(operands[1], depth + 1)
                size = count and element and count * element
            elif opcode == Op.STRUCT:
                parts = [self._size(member, depth + 1) for member in operands[1:]]
                size = None if None in parts else sum(part or 0 for part in parts)
            self.sizes[type] = size
        return self.sizes[type]
