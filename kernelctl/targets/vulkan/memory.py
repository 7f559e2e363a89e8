"""Loads, stores, atomics and barriers."""

from collections.abc import Callable
from typing import NamedTuple

from kernelctl.ir.build import stem
from kernelctl.ir.gpu import DeviceFunction, LocalArray
from kernelctl.ir.nodes import (
    Exchange,
    Expression,
    Load,
    Store,
    Update,
)
from kernelctl.ir.types import I32, I64, U32, U64, Type
from kernelctl.ir.walk import walk
from kernelctl.targets.vulkan.coherence import Access
from kernelctl.targets.vulkan.function import SpirvFunction
from kernelctl.targets.vulkan.grammar import (
    Capability,
    Decoration,
    MemoryAccess,
    MemorySemantics,
    Op,
    Scope,
    StorageClass,
)
from kernelctl.targets.vulkan.module import Id
from kernelctl.targets.vulkan.operations import convert

_GLOBAL = StorageClass.PhysicalStorageBuffer
_SPACES = {"shared": StorageClass.Workgroup, "private": StorageClass.Function}
_EITHER_SIGN = {"add": Op.AtomicIAdd, "and": Op.AtomicAnd, "or": Op.AtomicOr, "xor": Op.AtomicXor}
_ATOMICS = {
    "int": {**_EITHER_SIGN, "min": Op.AtomicSMin, "max": Op.AtomicSMax},
    "uint": {**_EITHER_SIGN, "min": Op.AtomicUMin, "max": Op.AtomicUMax},
    "float": {"add": Op.AtomicFAddEXT},
}


class _Local(NamedTuple):
    variable: Id
    storage: StorageClass
    lanes: int  # of each element, as it is declared


class _Places(NamedTuple):
    pointers: list[Id]  # to the value, or to each of its lanes
    type: Id  # that they point to
    alignment: tuple[int, ...] = ()  # as operands of a load or store


class Memory:
    def __init__(
        self,
        function: SpirvFunction,
        source: DeviceFunction,
        coherent: set[str],
        evaluate: Callable[[Expression], Id],
    ) -> None:
        self.function = function
        self.module = function.module
        self.evaluate = evaluate
        self._coherent = coherent
        narrowly = {
            x.array.base.name
            for x in walk(source.body)
            if isinstance(x, Store | Update | Exchange) and x.value.type.lanes == 1
        }
        self._locals = {x.variable.name: self._declare(x, narrowly) for x in source.arrays}

    def _declare(self, array: LocalArray, written_narrowly: set[str]) -> _Local:
        name, module, storage = stem(array.variable.name), self.module, _SPACES[array.space]
        # A driver may write one lane of a vector by writing all, and undo another thread's work.
        whole = array.space == "shared" and array.variable.name not in written_narrowly
        lanes = array.lanes if whole else 1
        type = module.array(
            self._stored(array.element.with_lanes(lanes), storage), array.count // lanes
        )
        if array.space == "private":
            return _Local(self.function.slot(type, name), storage, lanes)
        return _Local(module.variable(name, storage, type), storage, lanes)

    def _stored(self, type: Type, storage: StorageClass) -> Id:
        """The type of a value in memory, where a narrow integer is narrow."""
        bits = type.bits
        if bits >= 32 or storage is StorageClass.Function:
            return self.module.type(type)
        if storage is _GLOBAL:
            capability = Capability[f"StorageBuffer{bits}BitAccess"]
            self.module.require(f"storageBuffer{bits}BitAccess", capability)
        else:
            self.module.require(f"shaderInt{bits}", Capability[f"Int{bits}"])
        return self.module.integer(bits)

    def load(self, load: Load) -> Id:
        function, type = self.function, load.variable.type
        places = self._places(load, type)
        parts = [
            function.compute(Op.Load, places.type, x, *places.alignment) for x in places.pointers
        ]
        if len(parts) > 1:
            return function.compute(Op.CompositeConstruct, type, *parts)
        if places.type == self.module.type(type):
            return parts[0]
        return function.compute(Op.SConvert if type.kind == "int" else Op.UConvert, type, *parts)

    def store(self, store: Store) -> None:
        function, type, value = self.function, store.value.type, self.evaluate(store.value)
        places = self._places(store, type)
        for lane, pointer in enumerate(places.pointers):
            part = value
            if len(places.pointers) > 1:
                part = function.compute(Op.CompositeExtract, places.type, value, lane)
            elif places.type != self.module.type(type):
                part = function.compute(Op.UConvert, places.type, value)
            function.do(Op.Store, pointer, part, *places.alignment)

    def update(self, update: Update) -> Id:
        type, value = update.value.type, self.evaluate(update.value)
        return self.function.compute(
            _ATOMICS[type.kind][update.operator], type, *self._atomic(update), value
        )

    def exchange(self, exchange: Exchange) -> Id:
        wanted, expected = self.evaluate(exchange.value), self.evaluate(exchange.expected)
        place, scope, relaxed = self._atomic(exchange)
        operands = place, scope, relaxed, relaxed, wanted, expected
        return self.function.compute(Op.AtomicCompareExchange, exchange.variable.type, *operands)

    def barrier(self) -> None:
        order = MemorySemantics.AcquireRelease | MemorySemantics.WorkgroupMemory
        if self._coherent:
            order |= MemorySemantics.UniformMemory
        scope = self.function.word(Scope.Workgroup)
        self.function.do(Op.ControlBarrier, scope, scope, self.function.word(order))

    def _atomic(self, access: Update | Exchange) -> tuple[Id, Id, Id]:
        """The pointer, scope and ordering that an atomic instruction starts with."""
        type, shared = access.value.type, access.array.base.name in self._locals
        space = "Shared" if shared else "Buffer"
        if type.is_float:
            capability = Capability[f"AtomicFloat{type.bits}AddEXT"]
            self.module.require(f"shader{space}Float{type.bits}AtomicAdd", capability)
            self.module.extensions.add("SPV_EXT_shader_atomic_float_add")
        elif type.bits == 64:
            self.module.require(f"shader{space}Int64Atomics", Capability.Int64Atomics)
        (place,) = self._places(access, type).pointers
        scope = self.function.word(Scope.Workgroup if shared else Scope.Device)
        return place, scope, self.function.word(MemorySemantics.Relaxed)

    def _places(self, access: Access, type: Type) -> _Places:
        function, base, (index,) = self.function, access.array.base, access.indices
        if base.name not in self._locals:
            return self._global(access, type)
        whole, storage, lanes = self._locals[base.name]
        first = convert(function, self.evaluate(index), index.type, I32)

        def from_first(op: Op, amount: int) -> Id:
            return function.compute(op, U32, first, function.word(amount))

        if lanes == 1:
            if type.lanes > 1:  # this changes nothing, but shows the driver that it can merge them
                first = from_first(Op.BitwiseAnd, -type.lanes)
            stored = self._stored(type.element, storage)
            indices = [first, *(from_first(Op.IAdd, lane) for lane in range(1, type.lanes))]
            return _Places([function.part(storage, stored, whole, x) for x in indices], stored)
        path = [from_first(Op.ShiftRightLogical, lanes.bit_length() - 1)]
        if type.lanes == 1:
            path.append(from_first(Op.BitwiseAnd, lanes - 1))
        return _Places([function.part(storage, type, whole, *path)], self.module.type(type))

    def _global(self, access: Access, type: Type) -> _Places:
        function, module = self.function, self.module
        base, (index,) = access.array.base, access.indices
        wide = convert(function, self.evaluate(index), index.type, I64)
        offset = function.compute(
            Op.IMul, U64, wide, module.constant(U64, access.array.element.size)
        )
        address = function.compute(Op.IAdd, U64, self.evaluate(base), offset)
        marks = [Decoration.Coherent] if base.name in self._coherent else []
        stored = self._stored(type, _GLOBAL)
        block = module.block(f"global_{module.labels[stored]}", (("element", stored, 0),), *marks)
        pointer = function.compute(Op.ConvertUToPtr, module.pointer(_GLOBAL, block), address)
        element = function.part(_GLOBAL, stored, pointer, function.word(0))
        return _Places([element], stored, (MemoryAccess.Aligned, type.size * type.lanes))
