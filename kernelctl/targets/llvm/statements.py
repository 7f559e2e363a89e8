"""Variables and structured control flow as LLVM blocks."""

from abc import ABC, abstractmethod

from kernelctl.analysis.aliasing import accesses_in
from kernelctl.ir import nodes
from kernelctl.ir.machine import Machine
from kernelctl.ir.nodes import Body, Constant, Expression, Operation, Statement, Variable
from kernelctl.ir.walk import contains
from kernelctl.targets.llvm.memory import Memory
from kernelctl.targets.llvm.operations import Operations
from kernelctl.targets.llvm.writer import LlvmFunction, Value


def _needs_strength_reduction(loop: nodes.For) -> bool:
    """It is LLVM's slowest pass, so other loops hide their induction variable from it.

    An outer loop or a remainder gains only where an address takes more than one multiplication.
    """
    if loop.schedule.cold:
        return False
    is_minor = loop.schedule.remainder or contains(loop.body, nodes.For)
    return not is_minor or any(len(access.indices) > 2 for access in accesses_in(loop.body))


class StatementEmitter(ABC):
    """Emits what is the same on every target. A subclass adds faults, threads and allocation."""

    def __init__(self, function: LlvmFunction, machine: Machine) -> None:
        self.function = function
        self.operations = Operations(function, machine)
        self.memory = Memory(self.operations, self.evaluate)
        # A mutable variable maps to its stack slot, which LLVM turns into registers.
        self.values: dict[str, Value] = {}
        self._ends: dict[str, str] = {}

    @abstractmethod
    def target_statement(self, statement: Statement) -> None:
        """Emit a statement that this class does not know."""

    def operation(self, operation: Operation, operands: list[Value]) -> Value:
        return self.operations.emit(operation, operands)

    def loop_hints(self, loop: nodes.For) -> str:
        """Metadata for the branch at a loop's foot, with its leading comma."""
        return ""

    def next_index(self, loop: nodes.For, counter: Value) -> Value:
        """Scalar evolution cannot see through `llvm.expect`, which becomes no instruction."""
        index = self.function.binary("add nsw", counter, loop.step)
        if self.operations.machine.architecture != "x86_64" or _needs_strength_reduction(loop):
            return index
        return self.function.call("i64", "llvm.expect.i64", index, index)

    def evaluate(self, expression: Expression) -> Value:
        if isinstance(expression, Variable):
            value = self.values[expression.name]
            if expression.mutable:
                type = self.operations.type_of(expression.type)
                return self.function.compute(type, f"load {type}, {value}")
            return value
        if isinstance(expression, Constant):
            return self.operations.constant(expression)
        return self.operation(expression, [self.evaluate(x) for x in expression.operands])

    def body(self, body: Body) -> None:
        for statement in body:
            self.function.locate(statement.span)
            self.statement(statement)

    def statement(self, statement: Statement) -> None:
        function = self.function
        match statement:
            case nodes.Let():
                self.values[statement.variable.name] = self.evaluate(statement.value)
            case nodes.Declare(variable, initial):
                type = self.operations.type_of(variable.type)
                # Zero rather than undefined, since lanes that are off may still be read.
                start = self.evaluate(initial) if initial else Value(type, "zeroinitializer")
                self.values[variable.name] = slot = function.slot(type)
                function.do(f"store {start}, {slot}")
            case nodes.Assign(variable, value):
                function.do(f"store {self.evaluate(value)}, {self.values[variable.name]}")
            case nodes.Load(variable):
                self.values[variable.name] = self.memory.load(statement)
            case nodes.Store():
                self.memory.store(statement)
            case nodes.Atomic(variable=variable):
                self.values[variable.name] = self.memory.update(statement)
            case nodes.Update():
                self.memory.update(statement)
            case nodes.Table(variable, _, data):
                self.values[variable.name] = function.module.data(data)
            case nodes.If():
                self._branch(statement)
            case nodes.For():
                self.memory.lane_accesses.origins.clear()
                self._count(statement)
            case nodes.While(body):
                self.memory.lane_accesses.origins.clear()
                head = function.fresh("while")
                function.jump(head)
                function.begin(head)
                self.body(body)
                function.leave_for(head)
            case nodes.Block(label, body):
                self._ends[label] = end = function.fresh("end")
                self.body(body)
                function.jump(end)
                function.begin(end)
            case nodes.Leave(label):
                function.leave_for(self._ends[label])
            case _:
                self.target_statement(statement)

    def _branch(self, branch: nodes.If) -> None:
        function = self.function
        then, otherwise, end = (function.fresh(stem) for stem in ("then", "else", "merge"))
        function.branch(self.evaluate(branch.condition), then, otherwise, branch.rare)
        for label, body in ((then, branch.then), (otherwise, branch.otherwise)):
            function.begin(label)
            self.body(body)
            function.jump(end)
        function.begin(end)

    def _count(self, loop: nodes.For) -> None:
        """A loop tested at its foot, the form in which LLVM hoists and strength-reduces."""
        function = self.function
        start, stop = self.evaluate(loop.start), self.evaluate(loop.stop)
        before, end = function.fresh("before"), function.fresh("after")
        function.branch(function.compare("icmp slt", start, stop), before, end)
        function.begin(before)
        self.iterate(loop, start, stop, end)
        function.begin(end)

    def iterate(self, loop: nodes.For, start: Value, stop: Value, end: str) -> None:
        """Run the body from `start`, which is below `stop`, and go on at the label `end`."""
        function = self.function
        before, head = function.block, function.fresh("for")
        function.jump(head)
        function.begin(head)
        phi = function.reserve()
        self.values[loop.variable.name] = counter = Value(start.type, function.fresh("%index"))
        self.body(loop.body)
        function.locate(loop.span)
        following = self.next_index(loop, counter)
        incoming = f"[{start.name}, %{before}], [{following.name}, %{function.block}]"
        function.fill(phi, f"{counter.name} = phi {start.type} {incoming}")
        again = function.compare("icmp slt", following, stop)
        function.do(f"br {again}, label %{head}, label %{end}{self.loop_hints(loop)}")
