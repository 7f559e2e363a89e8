"""Loads, stores, atomics and barriers."""

from collections.abc import Callable

from kernelctl.ir.build import stem
from kernelctl.ir.gpu import DeviceFunction, LocalArray
from kernelctl.ir.nodes import Barrier, Exchange, Expression, Load, Store, Update
from kernelctl.ir.types import I32, I64, U32, U64, Type
from kernelctl.ir.walk import contains, walk
from kernelctl.targets.vulkan.function import Function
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

Access = Load | Store | Update | Exchange

_GLOBAL = StorageClass.PhysicalStorageBuffer
_SPACES = {"shared": StorageClass.Workgroup, "private": StorageClass.Function}
_EITHER_SIGN = {"add": Op.AtomicIAdd, "and": Op.AtomicAnd, "or": Op.AtomicOr, "xor": Op.AtomicXor}
_ATOMICS = {
    "int": {**_EITHER_SIGN, "min": Op.AtomicSMin, "max": Op.AtomicSMax},
    "uint": {**_EITHER_SIGN, "min": Op.AtomicUMin, "max": Op.AtomicUMax},
    "float": {"add": Op.AtomicFAddEXT},
}


class Memory:
    def __init__(
        self, function: Function, source: DeviceFunction, evaluate: Callable[[Expression], Id]
    ) -> None:
        self.function = function
        self.module = function.module
        self.evaluate = evaluate
        self._locals = {x.variable.name: (x, self._declare(x)) for x in source.arrays}
        self._coherent = _passed_between_threads(source)

    def _declare(self, array: LocalArray) -> Id:
        name, module = stem(array.variable.name), self.module
        if array.space == "private":
            return self.function.slot(module.array(module.type(array.element), array.count), name)
        # Drivers make one wide access only of what is declared as a vector.
        element = module.type(array.element.with_lanes(array.lanes))
        type = module.array(element, array.count // array.lanes)
        return module.variable(name, StorageClass.Workgroup, type)

    def load(self, load: Load) -> Id:
        function, type = self.function, load.variable.type
        places, alignment = self._places(load, type)
        if len(places) == 1:
            return function.compute(Op.Load, type, places[0], *alignment)
        lanes = [function.compute(Op.Load, type.element, place) for place in places]
        return function.compute(Op.CompositeConstruct, type, *lanes)

    def store(self, store: Store) -> None:
        function, type, value = self.function, store.value.type, self.evaluate(store.value)
        places, alignment = self._places(store, type)
        if len(places) == 1:
            function.do(Op.Store, places[0], value, *alignment)
            return
        for lane, place in enumerate(places):
            function.do(
                Op.Store, place, function.compute(Op.CompositeExtract, type.element, value, lane)
            )

    def update(self, update: Update) -> None:
        type, value = update.value.type, self.evaluate(update.value)
        self.function.compute(
            _ATOMICS[type.kind][update.operator], type, *self._atomic(update), value
        )

    def exchange(self, exchange: Exchange) -> Id:
        wanted, expected = self.evaluate(exchange.value), self.evaluate(exchange.expected)
        place, scope, relaxed = self._atomic(exchange)
        operands = place, scope, relaxed, relaxed, wanted, expected
        return self.function.compute(Op.AtomicCompareExchange, exchange.variable.type, *operands)

    def barrier(self, barrier: Barrier) -> None:
        order = MemorySemantics.AcquireRelease | MemorySemantics.WorkgroupMemory
        if self._coherent:
            order |= MemorySemantics.UniformMemory
        scope = self.function.word(Scope.Subgroup if barrier.subgroup else Scope.Workgroup)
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
        (place,), _ = self._places(access, type)
        scope = self.function.word(Scope.Workgroup if shared else Scope.Device)
        return place, scope, self.function.word(MemorySemantics.Relaxed)

    def _places(self, access: Access, type: Type) -> tuple[list[Id], tuple[int, ...]]:
        """A pointer to the value, or one to each lane, and the operands that give its alignment."""
        function, base, (index,) = self.function, access.array.base, access.indices
        if base.name not in self._locals:
            return [self._global(access, type)], (MemoryAccess.Aligned, type.size * type.lanes)
        array, whole = self._locals[base.name]
        space, first = (
            _SPACES[array.space],
            convert(function, self.evaluate(index), index.type, I32),
        )

        def offset(op: Op, amount: int) -> Id:
            return function.compute(op, U32, first, function.word(amount))

        if array.space == "private":
            lanes = [first, *(offset(Op.IAdd, lane) for lane in range(1, type.lanes))]
            return [function.part(space, type.element, whole, lane) for lane in lanes], ()
        path = [first]
        if array.lanes > 1:
            path = [offset(Op.ShiftRightLogical, array.lanes.bit_length() - 1)]
            if type.lanes == 1:
                path.append(offset(Op.BitwiseAnd, array.lanes - 1))
        return [function.part(space, type, whole, *path)], ()

    def _global(self, access: Access, type: Type) -> Id:
        function, module, base, (index,) = (
            self.function,
            self.module,
            access.array.base,
            access.indices,
        )
        if type.bits < 32:
            capability = Capability[f"StorageBuffer{type.bits}BitAccess"]
            module.require(f"storageBuffer{type.bits}BitAccess", capability)
        wide = convert(function, self.evaluate(index), index.type, I64)
        bytes = function.compute(
            Op.IMul, U64, wide, module.constant(U64, access.array.element.size)
        )
        address = function.compute(Op.IAdd, U64, self.evaluate(base), bytes)
        marks = [Decoration.Coherent] if base.name in self._coherent else []
        id = module.type(type)
        block = module.block(f"global_{module.labels[id]}", (("element", id, 0),), *marks)
        pointer = function.compute(Op.ConvertUToPtr, module.pointer(_GLOBAL, block), address)
        return function.part(_GLOBAL, type, pointer, function.word(0))


def _passed_between_threads(source: DeviceFunction) -> set[str]:
    """The pointers through which one thread may read, after a barrier, what another wrote."""
    if not contains(source.body, Barrier):
        return set()
    local = {array.variable.name for array in source.arrays}
    read: set[str] = set()
    written: set[str] = set()
    for statement in walk(source.body):
        if isinstance(statement, Access) and (name := statement.array.base.name) not in local:
            (read if isinstance(statement, Load) else written).add(name)
    # A pointer that is computed on the device could lead into any parameter's memory.
    parameters = {parameter.name for parameter in source.parameters}
    both = read & written
    if read - parameters and written:
        both |= written | read - parameters
    if written - parameters and read:
        both |= read | written - parameters
    return both
