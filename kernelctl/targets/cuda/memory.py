"""Loads, stores and atomics in a GPU's global, shared and private memory."""

from kernelctl.ir.nodes import Exchange, Load, Store, Update
from kernelctl.ir.types import F32, Type
from kernelctl.targets.llvm.memory import Memory
from kernelctl.targets.llvm.writer import Value, storage_type

GLOBAL, SHARED = "ptr addrspace(1)", "ptr addrspace(3)"

# The f32 atomic add of global memory takes subnormals as zero. From this size up, an addend rounds
# any subnormal away by itself and cannot cancel down to one, so the sum is still exact IEEE.
_LEAST_SAFE_ADDEND = 2.0**-100


def _width(type: Type) -> int:
    return type.lanes * type.element.size


def _ordering(address: Value) -> str:
    return f'syncscope("{"block" if address.type == SHARED else "device"}") monotonic'


class DeviceMemory(Memory):
    def load(self, load: Load) -> Value:
        type = load.variable.type
        return self.function.load(storage_type(type), self._element(load), _width(type))

    def store(self, store: Store) -> None:
        address = self._element(store)
        self.function.store(self.evaluate(store.value), address, _width(store.value.type))

    def update(self, update: Update) -> None:
        address, value = self._element(update), self.evaluate(update.value)
        type, opcode = update.value.type, update.operator
        if type == F32 and address.type != SHARED:
            self._add_keeping_subnormals(address, value)
        elif type.is_float:
            self._atomic("fadd", address, value)
        else:
            unsigned = type.kind == "uint" and opcode in ("min", "max")
            self._atomic(f"u{opcode}" if unsigned else opcode, address, value)

    def exchange(self, exchange: Exchange) -> Value:
        address = self._element(exchange)
        return self._swap(address, *map(self.evaluate, (exchange.expected, exchange.value)))

    def _element(self, access: Load | Store | Update | Exchange) -> Value:
        (index,) = access.indices
        base, element = self.evaluate(access.array.base), storage_type(access.array.element)
        return self.function.advance(base, self.evaluate(index), element)

    def _atomic(self, opcode: str, address: Value, value: Value) -> None:
        instruction = f"atomicrmw {opcode} {address}, {value} {_ordering(address)}"
        self.function.compute(value.type, instruction)

    def _swap(self, address: Value, expected: Value, value: Value) -> Value:
        instruction = f"cmpxchg {address}, {expected}, {value} {_ordering(address)} monotonic"
        outcome = self.function.compute(f"{{ {value.type}, i1 }}", instruction)
        return self.function.compute(value.type, f"extractvalue {outcome}, 0")

    def _add_keeping_subnormals(self, address: Value, value: Value) -> None:
        function = self.function
        retry, swap, native, done = map(function.fresh, ("retry", "swap", "native", "added"))
        size = self.operations.intrinsic("fabs", F32, value)
        function.branch(function.compare("fcmp olt", size, _LEAST_SAFE_ADDEND), retry, native)
        function.begin(retry)
        seen = function.compute("i32", f"load atomic i32, {address} {_ordering(address)}, align 4")
        total = function.binary("fadd", function.convert("bitcast", seen, "float"), value)
        wanted = function.convert("bitcast", total, "i32")
        # Nearly every tiny addend is a zero, which changes nothing.
        function.branch(function.compare("icmp eq", wanted, seen), done, swap)
        function.begin(swap)
        swapped = function.compare("icmp eq", self._swap(address, seen, wanted), seen)
        function.branch(swapped, done, retry)
        function.begin(native)
        self._atomic("fadd", address, value)
        function.jump(done)
        function.begin(done)
