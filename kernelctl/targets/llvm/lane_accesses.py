"""Gathers and scatters as one scalar access for each lane.

Left to LLVM, they cost a vector extraction for each address and a branch for each masked lane. Here
indices are read from memory, which is cheaper, and a lane that is off is sent to a spare slot.
"""

from collections.abc import Iterable, Iterator

from kernelctl.ir.types import I64, Type
from kernelctl.targets.llvm.operations import Operations
from kernelctl.targets.llvm.writer import Value, literal, storage_type


class LaneAccesses:
    def __init__(self, operations: Operations) -> None:
        self.operations = operations
        self.function = operations.function
        self._spilled: dict[tuple[str, Value], Value] = {}
        # Where vectors were loaded from, until a store or a loop's iteration may have changed that.
        self.origins: dict[Value, Value] = {}
        self._spares: dict[bool, Value] = {}

    def indices(self, vector: Value, type: Type) -> Iterator[Value]:
        """Each lane of an integer vector as an i64, read only when needed, to spare registers."""
        function, key = self.function, (self.function.block, vector)
        source = self.origins.get(vector) or self._spilled.get(key)
        if source is None:
            source = self._spilled[key] = function.slot(vector.type)
            # Volatile, or LLVM would turn this back into extractions.
            function.do(f"store volatile {vector}, {source}")
        element = storage_type(type.element)
        for lane in range(type.lanes):
            place = function.advance(source, lane, element)
            narrow = function.compute(element, f"load volatile {element}, {place}, align 1")
            yield self.operations.cast(narrow, type.element, I64)

    def masked(self, addresses: Iterable[Value], packed: Value, writes: bool) -> Iterator[Value]:
        function = self.function
        if writes not in self._spares:
            self._spares[writes] = function.slot("[1 x i64]", zeroed=True)
        for lane, address in enumerate(addresses):
            is_on = function.compare("icmp ne", function.binary("and", packed, 1 << lane), 0)
            yield function.select(is_on, address, self._spares[writes])

    def gather(self, addresses: Iterable[Value], type: Type) -> Value:
        vector = Value(storage_type(type), "poison")
        for lane, address in enumerate(addresses):
            element = self.function.load(storage_type(type.element), address)
            instruction = f"insertelement {vector}, {element}, {literal('i32', lane)}"
            vector = self.function.compute(vector.type, instruction)
        return vector

    def scatter(self, addresses: Iterable[Value], vector: Value, type: Type) -> None:
        for lane, address in enumerate(addresses):
            instruction = f"extractelement {vector}, {literal('i32', lane)}"
            element = self.function.compute(storage_type(type.element), instruction)
            self.function.store(element, address)
