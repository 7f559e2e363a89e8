"""Gathers and scatters as one scalar access for each lane.

Left to LLVM, they cost a vector extraction for each address and a branch for each masked lane. Here
indices pass through the stack, which is cheaper, and a lane that is off is sent to a spare slot.
"""

from kernelctl.ir.types import I64, Type
from kernelctl.targets.llvm.operations import Operations
from kernelctl.targets.llvm.writer import Value, literal, storage_type


class LaneAccesses:
    def __init__(self, operations: Operations) -> None:
        self.operations = operations
        self.function = operations.function
        self._spilled: dict[tuple[str, Value], list[Value]] = {}
        self._spares: dict[bool, Value] = {}

    def indices(self, vector: Value, type: Type) -> list[Value]:
        """Each lane of an integer vector, as an i64."""
        function, key = self.function, (self.function.block, vector)
        if key not in self._spilled:
            slot, element = function.slot(vector.type), storage_type(type.element)
            # Volatile, or LLVM would turn this back into extractions.
            function.do(f"store volatile {vector}, {slot}")
            places = [function.advance(slot, lane, element) for lane in range(type.lanes)]
            narrow = [function.compute(element, f"load volatile {element}, {x}") for x in places]
            self._spilled[key] = [self.operations.cast(x, type.element, I64) for x in narrow]
        return self._spilled[key]

    def masked(self, addresses: list[Value], mask: Value, writes: bool) -> list[Value]:
        function = self.function
        if writes not in self._spares:
            self._spares[writes] = function.slot("[1 x i64]", zeroed=True)
        packed = self.operations.packed(mask, len(addresses))
        bits = (function.binary("and", packed, 1 << lane) for lane in range(len(addresses)))
        return [
            function.select(function.compare("icmp ne", bit, 0), address, self._spares[writes])
            for bit, address in zip(bits, addresses, strict=True)
        ]

    def gather(self, addresses: list[Value], type: Type) -> Value:
        vector = Value(storage_type(type), "poison")
        for lane, address in enumerate(addresses):
            element = self.function.load(storage_type(type.element), address)
            instruction = f"insertelement {vector}, {element}, {literal('i32', lane)}"
            vector = self.function.compute(vector.type, instruction)
        return vector

    def scatter(self, addresses: list[Value], vector: Value, type: Type) -> None:
        for lane, address in enumerate(addresses):
            instruction = f"extractelement {vector}, {literal('i32', lane)}"
            element = self.function.compute(storage_type(type.element), instruction)
            self.function.store(element, address)
