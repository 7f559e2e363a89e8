"""An optimised kernel as LLVM text with the interface of abi.py."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import chain, count, zip_longest
from typing import Any, NamedTuple, TypeVar

from kernelctl.errors import InternalError, Span
from kernelctl.ir import nodes
from kernelctl.ir.build import cast, multiply
from kernelctl.ir.calls import CallGraph, calls_in, is_foreign
from kernelctl.ir.definition import FAULT_VALUES, KernelDefinition
from kernelctl.ir.machine import Machine
from kernelctl.ir.nodes import Array, Body, Expression, Operation, Statement
from kernelctl.ir.types import F64, I64, POINTER, Type
from kernelctl.ir.walk import bodies, contains, defines, free_variables, walk
from kernelctl.library.foreign import symbol_of
from kernelctl.targets.cpu import abi
from kernelctl.targets.cpu.allocation import NULL, LocalMemory, Sharing, is_cell, uses_cells
from kernelctl.targets.cpu.calling import Link
from kernelctl.targets.llvm.line_tables import LineTables
from kernelctl.targets.llvm.statements import StatementEmitter
from kernelctl.targets.llvm.writer import LlvmFunction, LlvmModule, Value, literal, storage_type
from kernelctl.transforms.polling import split_polls

_ARGUMENTS, _CONTEXT, _FAULT = (Value("ptr", name) for name in ("%args", "%context", "%fault"))
_Passed = TypeVar("_Passed", bound=Expression)
_ESTIMATES = {
    ("x86_64", 512): "llvm.x86.avx512.rsqrt14.ps.512",
    ("x86_64", 128): "llvm.x86.sse.rsqrt.ps",
    ("x86_64", 256): "llvm.x86.avx.rsqrt.ps.256",
    ("aarch64", 128): "llvm.aarch64.neon.frsqrte.v4f32",
}
_LAUNCH_STATEMENTS = 150  # even unoptimised, they take less time than the call from Python

_REPORT = f"""
define internal i1 @kc.report(ptr %fault, i32 %site, ptr %values) cold noinline nounwind {{
  %claim = cmpxchg ptr %fault, i32 {abi.OK}, i32 {abi.FAULT} seq_cst seq_cst
  %first = extractvalue {{ i32, i1 }} %claim, 1
  br i1 %first, label %fill, label %done
fill:
  %site.field = getelementptr {abi.FAULT_TYPE}, ptr %fault, i32 0, i32 1
  store i32 %site, ptr %site.field
  %values.field = getelementptr {abi.FAULT_TYPE}, ptr %fault, i32 0, i32 2
  %copy = load [{FAULT_VALUES} x i64], ptr %values
  store [{FAULT_VALUES} x i64] %copy, ptr %values.field
  br label %done
done:
  ret i1 %first
}}"""


def emit_module(
    definition: KernelDefinition, entrypoint: str, machine: Machine, line_tables: bool = False
) -> str:
    """LLVM text with no triple or data layout. Only `entrypoint` is visible outside it."""
    module = LlvmModule(LineTables(definition.span) if line_tables else None)
    graph = CallGraph(definition.body, definition.functions)
    tasks = [x for x in walk(definition.code) if isinstance(x, nodes.Parallel)]
    concurrent = graph.reachable(call.function for call in calls_in(tasks))
    prints, has_cells = contains(definition.code, nodes.Print), uses_cells(definition.code)
    has_cycles = any(type(x) is nodes.Allocate and x.cyclic for x in walk(definition.code))
    traits = prints, has_cells, has_cycles
    unit = _Unit(module, machine, entrypoint, graph.recursive, concurrent, *traits)
    emitter = _Emitter(unit, entrypoint, definition.span, definition.body)
    function = emitter.function
    function.do(f"store atomic i32 {abi.OK}, {_FAULT} monotonic, align 4")
    if any(call.site is not None for call in calls_in(definition.code)):
        emitter.link = Link.new(function, _FAULT, unit.prints, None)
    emitter.first_result = len(definition.info.inputs)
    for position, variable in enumerate(definition.info.inputs):
        value = emitter.argument(position)
        if variable.type != POINTER:
            stored = function.load(storage_type(variable.type), value)
            value = emitter.memory.from_storage(stored, variable.type)
        emitter.values[variable.name] = value
    emitter.whole_function(definition.body)
    function.do(f"ret {emitter.stop_code()}")
    attributes = _attributes(machine)
    if machine.architecture == "x86_64" and _only_launches(definition.body):
        attributes += " optnone noinline"
    function.finish(f'i32 @"{entrypoint}"({_ARGUMENTS}, {_FAULT}) {attributes}')
    for callee in definition.functions:
        _FunctionEmitter(unit, callee).define()
    return module.text()


class _Unit(NamedTuple):
    """What the functions of one module share."""

    module: LlvmModule
    machine: Machine
    entrypoint: str
    recursive: set[str]
    concurrent: list[str]  # the functions that tasks call
    prints: bool
    has_cells: bool
    has_cycles: bool

    def symbol(self, function: str) -> str:
        return f"{self.entrypoint}.{function}"


def _attributes(machine: Machine) -> str:
    # Left alone, LLVM splits 512-bit vectors in two on most CPUs that have them.
    bits = machine.vector_bits
    return f'nounwind uwtable "min-legal-vector-width"="{bits}" "prefer-vector-width"="{bits}"'


def _only_launches(body: Body) -> bool:
    """Whether a few straight statements lead up to threads. Optimising those gains nothing."""
    own = list(body)
    for statement in own:
        if not isinstance(statement, nodes.Parallel):
            own += chain(*bodies(statement))
    kinds = set(map(type, own))
    is_short = len(own) <= _LAUNCH_STATEMENTS and not kinds & {nodes.For, nodes.While}
    return is_short and nodes.Parallel in kinds


def _dwarfs_a_poll(statement: Statement) -> bool:
    gathers = isinstance(statement, nodes.Load) and any(x.type.lanes > 1 for x in statement.indices)
    return gathers or isinstance(statement, nodes.For | nodes.While | nodes.Call)


class _Emitter(StatementEmitter):
    """Emits the entry point, or the task that threads run for one Parallel."""

    def __init__(
        self,
        unit: _Unit,
        name: str,
        span: Span,
        body: Body,
        is_callee: bool = False,
        task_in: Body | None = None,
    ) -> None:
        super().__init__(LlvmFunction(unit.module, name, span), unit.machine)
        self.unit, self.machine = unit, unit.machine
        self.is_callee = is_callee  # or a task of one
        self.link: Link | None = None
        self._may_recurse = False  # the stack and the stop flag were checked on the way here
        is_concurrent = task_in is not None or name in map(unit.symbol, unit.concurrent)
        sharing = Sharing(unit.has_cells, is_concurrent)
        self.locals = LocalMemory(self, body, task_in or body, is_callee, sharing)
        self._ring: Value | None = None  # a function uses its link's
        self.first_result = 0
        self._streams = any(isinstance(x, nodes.Store) and x.streaming for x in walk(body))
        self._tasks = count(1)
        self._workers: Value | None = None
        self._report_values = self.function.slot(f"{{ [{FAULT_VALUES} x i64] }}")

    def argument(self, position: int) -> Value:
        return self.function.load("ptr", self.function.advance(_ARGUMENTS, position, "ptr"), 8)

    def fault(self) -> Value:
        return _FAULT

    def stop_code(self) -> Value:
        return self.function.compute("i32", f"load atomic i32, {self.fault()} monotonic, align 4")

    def body(self, body: Body) -> None:
        before = self._may_recurse
        super().body(body)
        self._may_recurse = before

    def whole_function(self, body: Body) -> None:
        """Emit `body`, then the one way out that every return, fault and stop goes through."""
        function = self.function
        if contains(body, nodes.Parallel):
            # Asked once, so that scratch sized by it fits every job of this call.
            self._workers = function.call("i64", abi.WORKER_COUNT)
        if self.unit.has_cycles and not isinstance(self, _FunctionEmitter):
            self._ring = self.locals.new_ring()
            if self.link:
                self.link.set_ring(self._ring)
        self.body(body)
        function.jump("exit")
        function.begin("exit")
        self._fence()
        self.locals.release_all()
        if self._ring:
            self.locals.sweep(self._ring)

    def _fence(self) -> None:
        """Other threads may otherwise see streaming stores late."""
        if self._streams:
            self.function.call("void", "llvm.x86.sse.sfence")

    def operation(self, operation: Operation, operands: list[Value]) -> Value:
        if operation.operator == "worker_count":
            return self._workers or literal("i64", 1)
        if operation.operator == "field":
            return self.function.advance(operands[0], operation.detail[0])
        if operation.operator == "advance":
            return self.function.advance(operands[0], operands[1])
        if operation.operator == "null":
            return NULL
        if operation.operator == "estimate_rsqrt":
            return self._estimate(operands[0], operation.type.lanes)
        return super().operation(operation, operands)

    def _estimate(self, value: Value, lanes: int) -> Value:
        """The machine's intrinsics take exactly one register of f32, so split or pad to that."""
        function = self.function
        native = self.machine.vector_bits // 32
        if lanes > native:
            parts = (tuple(range(start, start + lanes // 2)) for start in (0, lanes // 2))
            low, high = (self._estimate(function.shuffle(value, value, x), len(x)) for x in parts)
            return function.shuffle(low, high, tuple(range(lanes)))
        if lanes == 1:
            estimates = self._estimate(self.operations.broadcast(value, native), native)
            return function.compute("float", f"extractelement {estimates}, i32 0")
        padded = function.shuffle(value, value, tuple(lane % lanes for lane in range(native)))
        name = _ESTIMATES[self.machine.architecture, native * 32]
        unmasked = (padded, literal("i16", -1)) if self.machine.mask_registers else ()
        estimates = function.call(padded.type, name, padded, *unmasked)
        return function.shuffle(estimates, estimates, tuple(range(lanes)))

    def statement(self, statement: Statement) -> None:
        match statement:
            case nodes.Let() | nodes.Declare() | nodes.Assign() if (
                statement.variable.type == POINTER
            ):
                self.locals.copy(statement.variable, statement.value)
            case nodes.Load(variable, array, indices) if is_cell(statement):
                cell = self.memory.address(array, indices)
                self.values[variable.name] = self.locals.load_cell(variable, cell)
                return
            case nodes.Store(array, indices, pointer) if is_cell(statement):
                self.locals.store_cell(self.memory.address(array, indices), pointer)
                return
        super().statement(statement)

    def target_statement(self, statement: Statement) -> None:
        match statement:
            case nodes.Check(condition, site, values):
                failed = self.function.binary("xor", self.evaluate(condition), -1)
                self._fault_if(failed, site, values)
            case nodes.Poll():
                self._poll()
            case nodes.Allocate(variable, _, _, site):
                data = self.locals.on_stack(statement)
                if data is None:
                    data, size = self.locals.on_heap(statement)
                    refused = self.function.compute("i1", f"icmp eq {data}, null")
                    self._fault_if(refused, site, (size,))
                    if statement.cyclic:
                        ring = self._ring or self.link.ring()  # type: ignore[union-attr]
                        self.locals.enrol(ring, variable, self.function.advance(data, size))
                self.values[variable.name] = data
            case nodes.Parallel():
                self._charged(self._launch, statement)
            case nodes.Return(results):
                self.give(results)
                self.function.leave_for("exit")
            case nodes.Call() if is_foreign(statement):
                self._call_c(statement)
            case nodes.Call():
                self._charged(self._call, statement)
            case nodes.Print(parts, _, tree):
                self._print(parts, tree)
            case _:
                raise InternalError(f"{type(statement).__name__} should not reach the emitter")

    def _fault_if(self, failed: Value, site: int, values: tuple[Expression | Value, ...]) -> None:
        function = self.function
        report, proceed = function.fresh("fault"), function.fresh("checked")
        function.branch(failed, report, proceed, rare=True)
        function.begin(report)
        function.do(f"store [{FAULT_VALUES} x i64] zeroinitializer, {self._report_values}")
        words = [x if isinstance(x, Value) else self.evaluate(cast(I64, x)) for x in values]
        self._store_words(words, self._report_values)
        function.module.add("kc.report", _REPORT)
        details = literal("i32", site), self._report_values
        is_first = function.call("i1", "kc.report", self.fault(), *details)
        if self.link and self.is_callee:
            self.link.claim(is_first)
        function.jump("exit")
        function.begin(proceed)

    def _store_words(self, words: list[Value], address: Value) -> None:
        for position, word in enumerate(words):
            self.function.store(word, self.function.advance(address, position, "i64"), 8)

    def iterate(self, loop: nodes.For, start: Value, stop: Value, end: str) -> None:
        """A cheap innermost loop polls between strips of iterations, and not in each of them."""
        polls, work = split_polls(loop.body)
        if not polls or any(map(_dwarfs_a_poll, walk(work))):
            super().iterate(loop, start, stop, end)
            return
        function, iterations = self.function, self.machine.loops.polled_strip
        width = literal("i64", iterations * loop.step)
        following = function.slot("i64")
        strip, done, more = map(function.fresh, ("strip", "strip.done", "strip.next"))
        function.store(start, following)
        function.jump(strip)
        function.begin(strip)
        first = function.load("i64", following)
        length = function.call("i64", "llvm.umin.i64", function.binary("sub", stop, first), width)
        last = function.binary("add", first, length)
        function.store(last, following)
        super().iterate(replace(loop, body=work), first, last, done)
        function.begin(done)
        function.branch(function.compare("icmp ne", last, stop), more, end, rare=True)
        function.begin(more)
        self._poll()
        function.jump(strip)

    def _poll(self) -> None:
        proceed = self.function.fresh("running")
        stopped = self.function.compare("icmp ne", self.stop_code(), abi.OK)
        self.function.branch(stopped, "exit", proceed, rare=True)
        self.function.begin(proceed)

    def returned_type(self, results: Iterable[Type]) -> str:
        """What a function returns; see calling.py."""
        types = ("ptr, ptr" if x == POINTER else self.operations.type_of(x) for x in results)
        return f"{{ {', '.join(['i1', *types])} }}"

    def _charged(self, emit: Callable[[Any], None], statement: Statement) -> None:
        """While a statement recurses, this function's arrays count against the link's heap."""
        sites = [x.site or 0 for x in calls_in([statement]) if x.function in self.unit.recursive]
        if link := self.link if sites and self.is_callee and self.locals.sources else None:
            self._fault_if(link.charge(held := self.locals.held_bytes()), sites[0], ())
        emit(statement)
        if link:
            link.charge(held, "add")

    def _with_blocks(self, values: Iterable[_Passed]) -> list[_Passed]:
        """Those whose blocks are passed too, since the receiver may store them."""
        return [x for x in values if x.type == POINTER] if self.unit.has_cells else []

    def _call(self, call: nodes.Call) -> None:
        function, link = self.function, self.link
        if call.function in self.unit.recursive and not self._may_recurse:
            assert link and call.site is not None
            self._fault_if(link.is_out_of_stack(), call.site, ())
            self._poll()
            self._may_recurse = True
        self.memory.lane_accesses.origins.clear()
        if call.site is not None:
            self._fence()
        type = self.returned_type(variable.type for variable in call.variables)
        address = link.address if link else Value("ptr", "null")
        blocks = map(self.locals.block_of, self._with_blocks(call.arguments))
        arguments = ", ".join(map(str, (address, *map(self.evaluate, call.arguments), *blocks)))
        callee = f'@"{self.unit.symbol(call.function)}"'
        returned = function.compute(type, f"call fastcc {type} {callee}({arguments})")
        types = type.strip("{ }").split(", ")
        fields = (function.compute(x, f"extractvalue {returned}, {k}") for k, x in enumerate(types))
        was_stopped = next(fields)
        if call.site is not None:
            assert link
            stopped, proceed = function.fresh("stopped"), function.fresh("returned")
            function.branch(was_stopped, stopped, proceed, rare=True)
            function.begin(stopped)
            link.unwind(call.site)
            function.jump("exit")
            function.begin(proceed)
        for variable in call.variables:
            self.values[variable.name] = next(fields)
            if variable.type == POINTER:
                self.locals.take_over(variable, next(fields))

    def _call_c(self, call: nodes.Call) -> None:
        if "&" in call.function:
            name = symbol_of(call.function)
            self.function.module.add(name, f"@{name} = external global i8")
            address = self.function.convert("ptrtoint", Value("ptr", f"@{name}"), "i64")
            self.values[call.variables[0].name] = address
            return
        self.memory.lane_accesses.origins.clear()
        self._fence()
        type = self.operations.type_of(call.variables[0].type) if call.variables else "void"
        arguments = map(self.evaluate, call.arguments)
        result = self.function.call(type, symbol_of(call.function), *arguments)
        self.values.update((variable.name, result) for variable in call.variables)

    def _launch(self, parallel: nodes.Parallel) -> None:
        function = self.function
        captured = [
            variable
            for variable in free_variables(parallel.body)
            if variable not in (parallel.first, parallel.end, parallel.worker)
        ]
        values = [self.evaluate(variable) for variable in captured]
        lent = self._with_blocks(captured)
        values += map(self.locals.block_of, lent)
        values += [self.link.address] if self.link else []
        record = f"{{ {', '.join(value.type for value in values)} }}"
        name = f"{function.name}.task{next(self._tasks)}"
        task = _Emitter(
            self.unit, name, parallel.span, parallel.body, self.is_callee, self.locals.whole
        )
        context, parent = function.slot(record), None
        for position, (variable, value) in enumerate(zip_longest(captured, values)):
            field = f"getelementptr {record}, {{}}, i32 0, i32 {position}"
            place = function.compute("ptr", field.replace("{}", str(context)))
            function.do(f"store {value}, {place}")
            place = task.function.compute("ptr", field.replace("{}", str(_CONTEXT)))
            if 0 <= position - len(captured) < len(lent):
                task.locals.borrow(lent[position - len(captured)], task.function.load("ptr", place))
            elif variable is None:
                parent = task.function.load("ptr", place, 8)
            else:
                task.values[variable.name] = (
                    place
                    if variable.mutable
                    else task.function.compute(value.type, f"load {value.type}, {place}")
                )
        if parent and (self.is_callee or contains(parallel.body, nodes.Call)):
            task.link = Link.new(task.function, _FAULT, self.unit.prints, parent)
        ranges = [Value("i64", name) for name in ("%first", "%end", "%worker")]
        for variable, value in zip(defines(parallel), ranges, strict=True):
            task.values[variable.name] = value
        task.whole_function(parallel.body)
        if task.link and parent:
            task.link.hand_over(parent)
        task.function.do("ret void")
        parameters = ", ".join(map(str, (_CONTEXT, *ranges, _FAULT)))
        task.function.finish(f'internal void @"{name}"({parameters}) {_attributes(self.machine)}')
        assert self._workers
        self._fence()
        job = self.evaluate(parallel.count), self.evaluate(parallel.cost), self._workers
        function.call("void", abi.PARALLEL, Value("ptr", f'@"{name}"'), context, *job, self.fault())
        self._poll()

    def give(self, results: tuple[Expression | Array, ...]) -> None:
        for position, result in enumerate(results, self.first_result):
            self._result(result, self.argument(position))

    def _result(self, result: Expression | Array, address: Value) -> None:
        if not isinstance(result, Array):
            self.function.store(self.memory.to_storage(self.evaluate(result), result.type), address)
            return
        unit = 1 if result.bytewise else result.element.size
        offset = self.evaluate(multiply(result.offset, unit))
        data = self.function.advance(self.evaluate(result.base), offset)
        layout = [*result.shape, *(multiply(stride, unit) for stride in result.strides)]
        words = [data, self.locals.hand_over(result.base), *map(self.evaluate, layout)]
        self._store_words(words, address)

    def _print(self, parts: tuple[str | Expression, ...], tree: str) -> None:
        text, words = "", []
        for part in parts:
            if isinstance(part, str):
                text += part.replace("%", "%%")
                continue
            type = part.type
            text += f"%{type.format.code if type.is_float else type.kind[0]}"
            words.append(self.evaluate(cast(F64 if type.is_float else I64, part)))
        values = self.function.slot(f"[{len(words)} x i64]")
        self._store_words(words, values)
        text = abi.TREE + tree if tree else text
        template = self.function.module.data(text.encode(errors="backslashreplace") + b"\0")
        self.function.call("void", abi.PRINT, template, values)


class _FunctionEmitter(_Emitter):
    """Emits an IR function."""

    link: Link

    def __init__(self, unit: _Unit, callee: nodes.Function) -> None:
        super().__init__(unit, unit.symbol(callee.name), callee.span, callee.body, is_callee=True)
        self._callee = callee
        self._type = self.returned_type(callee.results)
        self._returned = self.function.slot(self._type)
        self.link = Link(self.function, Value("ptr", "%link"))

    def define(self) -> None:
        function, parameters = self.function, [self.link.address]
        for number, variable in enumerate(self._callee.parameters):
            parameters.append(Value(self.operations.type_of(variable.type), f"%parameter{number}"))
            self.values[variable.name] = parameters[-1]
        for number, variable in enumerate(self._with_blocks(self._callee.parameters)):
            parameters.append(Value("ptr", f"%block{number}"))
            self.locals.borrow(variable, parameters[-1])
        self._set_returned([literal("i1", 1)])
        self.whole_function(self._callee.body)
        function.do(f"ret {function.load(self._type, self._returned)}")
        heading = f'{self._type} @"{function.name}"({", ".join(map(str, parameters))})'
        function.finish(f"internal fastcc {heading} {_attributes(self.machine)}")

    def fault(self) -> Value:
        return self.link.fault()

    def give(self, results: tuple[Expression | Array, ...]) -> None:
        fields = [literal("i1", 0)]
        for result in results:
            assert not isinstance(result, Array)
            fields.append(self.evaluate(result))
            fields += [self.locals.hand_over(result)] if result.type == POINTER else []
        self._set_returned(fields)

    def _set_returned(self, fields: list[Value]) -> None:
        record = Value(self._type, "undef")
        for position, field in enumerate(fields):
            record = self.function.compute(self._type, f"insertvalue {record}, {field}, {position}")
        self.function.store(record, self._returned)
