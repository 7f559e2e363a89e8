"""Variables and control flow.

SPIR-V can jump only to the end of the innermost loop or switch, or to a loop's next iteration. A
`Leave` that goes further sets a flag and leaves that construct, and a test after each one passes it
on.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from kernelctl.ir.build import stem
from kernelctl.ir.nodes import (
    Assign,
    Block,
    Body,
    Constant,
    Declare,
    Expression,
    For,
    If,
    Leave,
    Let,
    Statement,
    Variable,
    While,
)
from kernelctl.ir.types import BOOL
from kernelctl.ir.walk import escaping_labels
from kernelctl.targets.vulkan.function import SpirvFunction
from kernelctl.targets.vulkan.grammar import Control, Op
from kernelctl.targets.vulkan.module import Id
from kernelctl.targets.vulkan.operations import translate


class _Construct(NamedTuple):
    """A loop or switch that is being written."""

    end: Id
    jumps: dict[str, Id]  # for the blocks that one jump from here can leave
    passing: dict[str, None]  # the blocks further out, which it is left for with a flag set


class _Tail(NamedTuple):
    """What else ends where a statement does."""

    labels: tuple[str, ...] = ()
    target: Id | None = None  # the jump that gets there, if the innermost construct has one


_NO_TAIL = _Tail()


class ControlFlow(ABC):
    """Emits the statements that touch no memory."""

    def __init__(self, function: SpirvFunction) -> None:
        self.function = function
        self.module = function.module
        self.values: dict[str, Id] = {}  # a mutable variable maps to its slot
        self._constructs: list[_Construct] = []
        self._flags: dict[str, Id] = {}

    @abstractmethod
    def other_statement(self, statement: Statement) -> None:
        """Emit a statement that this class does not know."""

    def evaluate(self, expression: Expression) -> Id:
        if isinstance(expression, Variable):
            value = self.values[expression.name]
            if expression.mutable:
                return self.function.compute(Op.Load, expression.type, value)
            return value
        if isinstance(expression, Constant):
            return self.module.constant(expression.type, expression.value)
        return translate(self.function, expression, [*map(self.evaluate, expression.operands)])

    def define(self, variable: Variable, value: Id) -> None:
        self.values[variable.name] = value
        if name := stem(variable.name).strip(" _"):
            self.module.labels.setdefault(value, name)

    def body(self, body: Body, tail: _Tail = _NO_TAIL) -> None:
        for number, statement in enumerate(body, 1):
            if not self.function.reachable:
                return
            self.function.locate(statement.span)
            self._statement(statement, tail if number == len(body) else _NO_TAIL)

    def _statement(self, statement: Statement, tail: _Tail) -> None:
        function = self.function
        match statement:
            case Let(variable, value):
                self.define(variable, self.evaluate(value))
            case Declare(variable, initial):
                self.define(variable, slot := function.slot(variable.type))
                if initial:
                    function.do(Op.Store, slot, self.evaluate(initial))
            case Assign(variable, value):
                function.do(Op.Store, self.values[variable.name], self.evaluate(value))
            case If(condition, then, ()):
                with function.when(self.evaluate(condition)):
                    self.body(then, tail)
            case If(condition, then, otherwise):
                for holds in function.either(self.evaluate(condition)):
                    self.body(then if holds else otherwise, tail)
            case For():
                self._count(statement, tail)
            case While(body):
                with self._flags_tested(tail), function.loop() as loop:
                    self._enter(loop.end, tail)
                    self.body(body, _Tail((), loop.again))
            case Block():
                self._block(statement, tail)
            case Leave(label):
                self._leave(label, tail)
            case _:
                self.other_statement(statement)

    def _count(self, statement: For, tail: _Tail) -> None:
        function, type = self.function, statement.variable.type
        counter, stop = function.slot(type), self.evaluate(statement.stop)
        function.do(Op.Store, counter, self.evaluate(statement.start))

        def step() -> None:
            stride = self.module.constant(type, statement.step)
            last = function.compute(Op.Load, type, counter)
            function.do(Op.Store, counter, function.compute(Op.IAdd, type, last, stride))

        with self._flags_tested(tail), function.loop(step, *_hint(statement)) as loop:
            self._enter(loop.end, tail)
            self.define(statement.variable, index := function.compute(Op.Load, type, counter))
            function.repeat_while(function.compute(Op.SLessThan, BOOL, index, stop), loop)
            self.body(statement.body, _Tail((), loop.again))

    def _block(self, block: Block, tail: _Tail) -> None:
        function, label = self.function, block.label
        inner = tail._replace(labels=(*tail.labels, label))
        if tail.target is not None:
            self._constructs[-1].jumps[label] = tail.target
        if tail.target is not None or not _leaves_early(block.body, label):
            self.body(block.body, inner)
            return
        with self._flags_tested(tail), function.escapable() as end:
            self._enter(end, inner)
            self.body(block.body, inner._replace(target=end))

    def _enter(self, end: Id, tail: _Tail) -> None:
        self._constructs.append(_Construct(end, dict.fromkeys(tail.labels, end), {}))

    @contextmanager
    def _flags_tested(self, tail: _Tail) -> Iterator[None]:
        """After the construct entered within this, carry on each `Leave` that it stopped."""
        yield
        for label in self._constructs.pop().passing:
            with self.function.when(self.function.compute(Op.Load, BOOL, self._flags[label])):
                self._set_flag(label, False)
                self._leave(label, _NO_TAIL)

    def _leave(self, label: str, tail: _Tail) -> None:
        if label in tail.labels:
            return
        construct = self._constructs[-1]
        if label not in construct.jumps:
            self._set_flag(label, True)
            construct.passing[label] = None
        self.function.jump(construct.jumps.get(label, construct.end))

    def _set_flag(self, label: str, value: bool) -> None:
        if label not in self._flags:
            self._flags[label] = self.function.slot(BOOL, "leaving", self.module.constant(BOOL, 0))
        self.function.do(Op.Store, self._flags[label], self.module.constant(BOOL, value))


def _hint(loop: For) -> tuple[int, ...]:
    return (Control.DontUnroll,) if loop.schedule.cold else ()


def _leaves_early(body: Body, label: str) -> bool:
    """Whether a block needs a jump, other than the `break` of a loop that it ends with."""
    if not body:
        return False
    if label in escaping_labels(body[:-1]):
        return True
    match body[-1]:
        case If(_, then, otherwise):
            return _leaves_early(then, label) or _leaves_early(otherwise, label)
        case Block(_, inner):
            return _leaves_early(inner, label)
    return False
