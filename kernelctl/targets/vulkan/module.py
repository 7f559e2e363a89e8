"""Builds a SPIR-V module: its sections, its types and constants, and its binary form."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from kernelctl.errors import Span
from kernelctl.ir.types import U32, Type, bit_pattern
from kernelctl.targets.vulkan.grammar import (
    MAGIC,
    AddressingModel,
    Capability,
    Decoration,
    MemoryModel,
    Op,
    StorageClass,
)

VERSION = (1, 5)  # what Vulkan 1.2 takes


class Id(int):
    """The number of a result, as opposed to a literal."""

    __slots__ = ()


# Bytes are a constant's bits, little-endian and in whole words.
Operand = int | str | bytes
Member = tuple[str, Id, int]  # of a struct: its name, type and offset


class Instruction(NamedTuple):
    op: Op
    type: Id | None
    result: Id | None
    operands: tuple[Operand, ...]
    span: Span | None = None  # on the first instruction of a statement


class SpirvModule:
    """Integers have no sign here: SPIR-V's instructions say how they read their operands."""

    def __init__(self) -> None:
        self.capabilities = {Capability.Shader, Capability.PhysicalStorageBufferAddresses}
        self.features = {"bufferDeviceAddress"}  # what a device needs to run it
        self.extensions: set[str] = set()
        self.float_widths: set[int] = set()
        self.entry_points: list[Instruction] = []
        self.modes: list[Instruction] = []
        self.code: list[Instruction] = []
        self.labels: dict[Id, str] = {}  # what the listing calls an id
        self._strings: dict[str, Id] = {}
        self._names: list[Instruction] = []
        self._decorations: list[Instruction] = []
        self._globals: list[Instruction] = []
        self._known: dict[object, Id] = {}
        self._count = 0
        self.glsl = self.fresh("glsl")

    def fresh(self, label: str = "") -> Id:
        self._count += 1
        id = Id(self._count)
        if label:
            self.labels[id] = label
        return id

    def require(self, feature: str, capability: Capability) -> None:
        self.features.add(feature)
        self.capabilities.add(capability)

    def string(self, text: str) -> Id:
        return self._strings.get(text) or self._strings.setdefault(text, self.fresh("file"))

    def name(self, id: Id, text: str, member: int | None = None) -> None:
        """A name that stays in the binary, for debuggers and `kernelctl inspect FILE`."""
        if member is None:
            self._names.append(Instruction(Op.Name, None, None, (id, text)))
        else:
            self._names.append(Instruction(Op.MemberName, None, None, (id, member, text)))

    def decorate(self, id: Id, *operands: Operand, member: int | None = None) -> None:
        op, place = (Op.Decorate, (id,)) if member is None else (Op.MemberDecorate, (id, member))
        self._decorations.append(Instruction(op, None, None, (*place, *operands)))

    def define(self, label: str, op: Op, type: Id | None, *operands: Operand) -> Id:
        """A new type, constant or global variable."""
        id = self.fresh(label)
        self._globals.append(Instruction(op, type, id, operands))
        return id

    def shared(self, label: str, op: Op, type: Id | None, *operands: Operand) -> Id:
        """Like `define`, but one id serves all who ask for the same."""
        key = (op, type, operands)
        if key not in self._known:
            self._known[key] = self.define(label, op, type, *operands)
        return self._known[key]

    def scalar(self, type: Type) -> Id:
        """The type of one lane in a register. A pointer is its 64-bit address.

        A narrow integer, or the bits of a storage-only float, are extended to 32 bits. Arithmetic
        on fewer is optional in Vulkan, and NVIDIA's does not always wrap.
        """
        if type not in self._known:
            if type.is_bool:
                id = self.shared("bool", Op.TypeBool, None)
            elif type.held_as.is_float:
                self.float_widths.add(type.bits)
                if type.bits == 64:
                    self.require("shaderFloat64", Capability.Float64)
                id = self.shared(f"f{type.bits}", Op.TypeFloat, None, type.bits)
            else:
                if type.bits == 64:
                    self.require("shaderInt64", Capability.Int64)
                id = self.integer(max(type.bits, 32))
            self._known[type] = id
        return self._known[type]

    def integer(self, bits: int) -> Id:
        return self.shared(f"u{bits}", Op.TypeInt, None, bits, 0)

    def type(self, type: Type | Id) -> Id:
        if isinstance(type, Id):
            return type
        id = self.scalar(type)
        if type.lanes == 1:
            return id
        return self.shared(f"{self.labels[id]}x{type.lanes}", Op.TypeVector, None, id, type.lanes)

    def array(self, element: Id, count: int) -> Id:
        label = f"{self.labels[element]}_array"
        return self.shared(label, Op.TypeArray, None, element, self.constant(U32, count))

    def pointer(self, storage: StorageClass, type: Id) -> Id:
        return self.shared(
            f"{self.labels[type]}_{storage.name}", Op.TypePointer, None, storage, type
        )

    def block(self, label: str, members: tuple[Member, ...], *marks: Decoration) -> Id:
        """A struct in memory, whose members all get the `marks`."""
        if (members, marks) in self._known:
            return self._known[members, marks]
        self._known[members, marks] = id = self.define(
            label, Op.TypeStruct, None, *(type for _, type, _ in members)
        )
        self.decorate(id, Decoration.Block)
        for number, (name, _, offset) in enumerate(members):
            self.name(id, name, number)
            self.decorate(id, Decoration.Offset, offset, member=number)
            for mark in marks:
                self.decorate(id, mark, member=number)
        return id

    def variable(self, label: str, storage: StorageClass, type: Id, *initial: Id) -> Id:
        id = self.define(label, Op.Variable, self.pointer(storage, type), storage, *initial)
        self.name(id, label)
        return id

    def constant(self, type: Type, value: float) -> Id:
        id = self.scalar(type)
        if type.is_bool:
            op = Op.ConstantTrue if value else Op.ConstantFalse
            return self.shared(str(bool(value)).lower(), op, id)
        number = bit_pattern(value, type) if type.is_float else int(value)
        size = max(type.size, 4)
        bits = (number % (1 << 8 * size)).to_bytes(size, "little")
        return self.shared(f"{self.labels[id]}_{value:.9g}", Op.Constant, id, bits)

    def instructions(self) -> Iterator[Instruction]:
        """In the order that the specification requires."""
        for capability in sorted(self.capabilities):
            yield Instruction(Op.Capability, None, None, (capability,))
        for extension in sorted(self.extensions):
            yield Instruction(Op.Extension, None, None, (extension,))
        yield Instruction(Op.ExtInstImport, None, self.glsl, ("GLSL.std.450",))
        models = AddressingModel.PhysicalStorageBuffer64, MemoryModel.GLSL450
        yield Instruction(Op.MemoryModel, None, None, models)
        yield from self.entry_points
        yield from self.modes
        for text, id in self._strings.items():
            yield Instruction(Op.String, None, id, (text,))
        for section in (self._names, self._decorations, self._globals, self.code):
            yield from section

    def binary(self) -> bytes:
        words = [MAGIC, VERSION[0] << 16 | VERSION[1] << 8, 0, self._count + 1, 0]
        for op, type, result, operands, _ in self.instructions():
            start = len(words)
            words.append(op)
            for operand in (type, result, *operands):
                if isinstance(operand, int):
                    words.append(operand)
                elif operand is not None:
                    words.extend(_words_of(operand))
            words[start] |= len(words) - start << 16
        return struct.pack(f"<{len(words)}I", *words)


def _words_of(operand: str | bytes) -> tuple[int, ...]:
    data = operand.encode(errors="replace") + b"\0" if isinstance(operand, str) else operand
    data += bytes(-len(data) % 4)
    return struct.unpack(f"<{len(data) // 4}I", data)
