"""Device functions as LLVM text for the NVPTX back end."""

from collections.abc import Iterator, Sequence
from itertools import count

from kernelctl.errors import InternalError, Span
from kernelctl.ir import nodes
from kernelctl.ir.gpu import DeviceFunction
from kernelctl.ir.machine import Machine
from kernelctl.ir.nodes import Constant, Exchange, Load, Operation, Statement, Store, Update
from kernelctl.ir.types import F32, POINTER, Type
from kernelctl.targets.llvm.line_tables import LineTables
from kernelctl.targets.llvm.memory import Memory
from kernelctl.targets.llvm.operations import Operations
from kernelctl.targets.llvm.statements import StatementEmitter
from kernelctl.targets.llvm.writer import LlvmFunction, LlvmModule, Value, literal, storage_type

GLOBAL, SHARED = "ptr addrspace(1)", "ptr addrspace(3)"

# The f32 atomic add of global memory takes subnormals as zero. From this size up, an addend rounds
# any subnormal away by itself and cannot cancel down to one, so the sum is still exact IEEE.
_LEAST_SAFE_ADDEND = 2.0**-100
WARP = 32
_FIRST_HINT = 1 << 30  # line tables number their metadata from 0

_MACHINE = Machine(fma=True, rounding=True, half_conversions=True, architecture="nvptx64")
_WHOLE_WARP = literal("i32", -1)
_APPROXIMATIONS = {
    "estimate_rsqrt": "llvm.nvvm.rsqrt.approx.ftz.f",
    "quick_divide": "llvm.nvvm.div.full",
}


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

    def update(self, update: Update) -> Value:
        address, value = self._element(update), self.evaluate(update.value)
        type, opcode = update.value.type, update.operator
        if type == F32 and address.type != SHARED:
            return self._add_keeping_subnormals(address, value)
        if type.is_float:
            return self._atomic("fadd", address, value)
        unsigned = type.kind == "uint" and opcode in ("min", "max")
        return self._atomic(f"u{opcode}" if unsigned else opcode, address, value)

    def exchange(self, exchange: Exchange) -> Value:
        address = self._element(exchange)
        return self._swap(address, *map(self.evaluate, (exchange.expected, exchange.value)))

    def _element(self, access: Load | Store | Update | Exchange) -> Value:
        (index,) = access.indices
        base, element = self.evaluate(access.array.base), storage_type(access.array.element)
        return self.function.advance(base, self.evaluate(index), element)

    def _atomic(self, opcode: str, address: Value, value: Value) -> Value:
        instruction = f"atomicrmw {opcode} {address}, {value} {_ordering(address)}"
        return self.function.compute(value.type, instruction)

    def _swap(self, address: Value, expected: Value, value: Value) -> Value:
        instruction = f"cmpxchg {address}, {expected}, {value} {_ordering(address)} monotonic"
        outcome = self.function.compute(f"{{ {value.type}, i1 }}", instruction)
        return self.function.compute(value.type, f"extractvalue {outcome}, 0")

    def _add_keeping_subnormals(self, address: Value, value: Value) -> Value:
        function, old = self.function, self.function.slot("float")
        retry, swap, native, done = map(function.fresh, ("retry", "swap", "native", "added"))
        size = self.operations.intrinsic("fabs", F32, value)
        function.branch(function.compare("fcmp olt", size, _LEAST_SAFE_ADDEND), retry, native)
        function.begin(retry)
        seen = function.compute("i32", f"load atomic i32, {address} {_ordering(address)}, align 4")
        before = function.convert("bitcast", seen, "float")
        function.do(f"store {before}, {old}")
        total = function.binary("fadd", before, value)
        wanted = function.convert("bitcast", total, "i32")
        # Nearly every tiny addend is a zero, which changes nothing.
        function.branch(function.compare("icmp eq", wanted, seen), done, swap)
        function.begin(swap)
        swapped = function.compare("icmp eq", self._swap(address, seen, wanted), seen)
        function.branch(swapped, done, retry)
        function.begin(native)
        function.do(f"store {self._atomic('fadd', address, value)}, {old}")
        function.jump(done)
        function.begin(done)
        return function.compute("float", f"load float, {old}")


def emit_module(
    functions: Sequence[DeviceFunction], generation: int, span: Span, line_tables: bool
) -> str:
    module = LlvmModule(LineTables(span) if line_tables and functions else None)
    numbers = count()
    for function in functions:
        _Emitter(module, function, numbers).emit(generation)
    # Full debug information would make the driver compile without optimising.
    return module.text().replace("emissionKind: FullDebug", "emissionKind: DebugDirectivesOnly")


class _DeviceOperations(Operations):
    def __init__(self, function: LlvmFunction, machine: Machine) -> None:
        super().__init__(function, machine)
        # Given a choice between a shifted value and zero, LLVM 22 leaves it to PTX's clamping,
        # which sees only the low 32 bits of the count.
        self.instructions = self.instructions._replace(masked_shift_bits=64)

    def type_of(self, type: Type) -> str:
        return GLOBAL if type == POINTER else super().type_of(type)

    def constant(self, constant: Constant) -> Value:
        if constant.type == POINTER:
            return self.function.convert("inttoptr", literal("i64", constant.value), GLOBAL)
        return super().constant(constant)

    def instruction(self, operation: Operation, operands: list[Value]) -> Value:
        function, operator, type = self.function, operation.operator, operation.type
        match operator:
            case "advance":
                return function.advance(operands[0], operands[1])
            case "bitcast" if POINTER in (type, operation.operands[0].type):
                opcode = "inttoptr" if type == POINTER else "ptrtoint"
                return function.convert(opcode, operands[0], self.type_of(type))
            case "pack2" | "pack4":
                vector = Value(self.type_of(type), "poison")
                for lane, element in enumerate(operands):
                    instruction = f"insertelement {vector}, {element}, i32 {lane}"
                    vector = function.compute(vector.type, instruction)
                return vector
            case "shuffle_xor":
                lanes = literal("i32", operation.detail[0]), literal("i32", WARP - 1)
                name = "llvm.nvvm.shfl.sync.bfly.i32"
                return function.call("i32", name, _WHOLE_WARP, operands[0], *lanes)
            case _ if operator in _APPROXIMATIONS:
                return function.call("float", _APPROXIMATIONS[operator], *operands)
        return super().instruction(operation, operands)


class _Emitter(StatementEmitter):
    memory: DeviceMemory

    def __init__(self, module: LlvmModule, source: DeviceFunction, numbers: Iterator[int]) -> None:
        super().__init__(LlvmFunction(module, source.name, source.span), _MACHINE)
        self.operations = _DeviceOperations(self.function, _MACHINE)
        self.memory = DeviceMemory(self.operations, self.evaluate)
        self._source, self._numbers = source, numbers

    def emit(self, generation: int) -> None:
        source, function = self._source, self.function
        parameters = [
            Value(self.operations.type_of(variable.type), f"%parameter{position}")
            for position, variable in enumerate(source.parameters)
        ]
        self.values |= {x.name: y for x, y in zip(source.parameters, parameters, strict=True)}
        self.values[source.group.name] = self._register("ctaid", (1 << 31) - 1)
        self.values[source.thread.name] = self._register("tid", source.workgroup)
        for array in source.arrays:
            type = f"[{max(array.count, 1)} x {storage_type(array.element)}]"
            if array.space == "private":
                self.values[array.variable.name] = function.slot(type)
                continue
            name = f"@shared_{next(self._numbers)}"
            function.module.add(
                name, f"{name} = internal addrspace(3) global {type} undef, align 16"
            )
            self.values[array.variable.name] = Value(SHARED, name)
        self.body(source.body)
        function.do("ret void")
        signature = f'@"{source.name}"({", ".join(map(str, parameters))})'
        attributes = f'convergent nounwind "nvvm.reqntid"="{source.workgroup}"'
        # Before sm_90 the driver, told nothing, may unroll a whole loop over a shared tile and
        # spill kilobytes to keep to 32 registers.
        if source.residents > 1 or (generation < 90 and source.shared_bytes):
            attributes += f' "nvvm.minctasm"="{source.residents}"'
        function.finish(f"ptx_kernel void {signature} {attributes}")

    def _register(self, name: str, limit: int) -> Value:
        intrinsic = f"llvm.nvvm.read.ptx.sreg.{name}.x"
        self.function.module.add(intrinsic, f"declare i32 @{intrinsic}()")
        return self.function.compute("i32", f"call range(i32 0, {limit}) i32 @{intrinsic}()")

    def loop_hints(self, loop: nodes.For) -> str:
        if not loop.schedule.cold:
            return ""
        # The driver would unroll it, and every thread would pay for the registers.
        name = f"!{_FIRST_HINT + next(self._numbers)}"
        hint = f'{name} = distinct !{{{name}, !{{!"llvm.loop.unroll.disable"}}}}'
        self.function.module.add(name, hint)
        return f", !llvm.loop {name}"

    def target_statement(self, statement: Statement) -> None:
        match statement:
            case nodes.Barrier():
                name = "llvm.nvvm.barrier.cta.sync.aligned.all"
                self.function.call("void", name, literal("i32", 0))
            case nodes.Exchange(variable):
                self.values[variable.name] = self.memory.exchange(statement)
            case _:
                raise InternalError(f"{type(statement).__name__} should not reach the emitter")
