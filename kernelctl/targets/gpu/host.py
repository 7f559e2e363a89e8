"""Runs a host program: sizes, allocations, launches, and the loops and branches around them.

Each statement becomes a closure once. A pointer's value is a Block.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from ctypes import CFUNCTYPE, c_uint64
from math import prod
from operator import itemgetter
from typing import Any, NamedTuple

from kernelctl.errors import InternalError
from kernelctl.ir import nodes
from kernelctl.ir.evaluation import evaluator
from kernelctl.ir.gpu import FIRST_GROUP, RECORD
from kernelctl.ir.nodes import Array, Body, Constant, Expression, Launch, Variable
from kernelctl.ir.types import POINTER, Type, packed, unpacked
from kernelctl.targets.gpu.device import Entry
from kernelctl.targets.gpu.pool import Block
from kernelctl.targets.gpu.work import Step, Work

Frame = dict[str, Any]  # variables by name, and the call's Work
Reader = Callable[[Frame], Any]
Action = Callable[[Frame], str | None]  # gives the label of the block that it leaves

WORK = " work"
_LAUNCHED = " launched"
_RESULTS = " results"  # also the label that Return leaves
_MOST_GROUPS = 1 << 24  # in one launch, so that a fault or a time limit can end a huge grid
_NULL = Block(0, 0)


class ArrayResult(NamedTuple):
    """An array result, in bytes."""

    block: Block
    element: Type
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class HostProgram:
    def __init__(
        self, body: Body, entries: Sequence[Entry], functions: Sequence[Any], most_groups: int
    ) -> None:
        self._entries, self._functions = entries, functions
        self._most_groups = min(most_groups, _MOST_GROUPS)
        self._run = self._body(body)

    def run(self, work: Work, inputs: Frame) -> Sequence[Any]:
        """The results: numbers and Views."""
        frame = {**inputs, WORK: work, RECORD.name: work.pool.record, FIRST_GROUP.name: 0}
        self._run(frame)
        return frame.get(_RESULTS, ())

    def _body(self, body: Body) -> Action:
        actions = [self._statement(statement) for statement in body]

        def run(frame: Frame) -> str | None:
            for action in actions:
                if label := action(frame):
                    return label
            return None

        return run

    def _statement(self, statement: Any) -> Action:
        match statement:
            case nodes.Declare(variable, None):
                unset = _NULL if variable.type == POINTER else 0
                return _setter(variable, lambda _: unset)
            case nodes.Let() | nodes.Declare() | nodes.Assign():
                return _setter(statement.variable, _reader(statement.value))  # type: ignore[arg-type]
            case nodes.If(condition, then, otherwise):
                test, taken, skipped = _test(condition), self._body(then), self._body(otherwise)
                return lambda frame: taken(frame) if test(frame) else skipped(frame)
            case nodes.Block(label, body):
                inner = self._body(body)
                return lambda frame: None if (left := inner(frame)) == label else left
            case nodes.Leave(label):
                return lambda _: label
            case nodes.For() | nodes.While():
                return self._loop(statement)
            case nodes.Poll():
                return lambda _: None  # every iteration of a loop looks at the time limit
            case Launch():
                return self._launch(statement)
        if type(statement) not in _EFFECTS:
            raise InternalError(f"the host cannot run a {type(statement).__name__}")
        return _EFFECTS[type(statement)](statement)

    def _loop(self, loop: nodes.For | nodes.While) -> Action:
        body = self._body(loop.body)
        counted = isinstance(loop, nodes.For)
        name = loop.variable.name if isinstance(loop, nodes.For) else ""
        ends = _readers((loop.start, loop.stop) if isinstance(loop, nodes.For) else ())

        def run(frame: Frame) -> str | None:
            frame[WORK].decide()
            for frame[name] in range(*ends(frame)) if counted else iter(int, 1):  # noqa: B020
                frame[WORK].poll()
                if label := body(frame):
                    return label
            return None

        return run

    def _launch(self, launch: Launch) -> Action:
        entry, function = self._entries[launch.function], self._functions[launch.function]
        pack, count, most = (
            struct.Struct(entry.layout).pack,
            _reader(launch.groups),
            self._most_groups,
        )
        arguments = [_address(x) if x.type == POINTER else _reader(x) for x in launch.arguments]
        can_fault = RECORD in launch.arguments

        def run(frame: Frame) -> None:
            if _LAUNCHED in frame:
                frame[WORK].await_assertions()
            frame[_LAUNCHED], groups = True, count(frame)
            for first in range(0, groups, most):
                frame[FIRST_GROUP.name] = first
                parameters = pack(*[argument(frame) for argument in arguments])
                frame[WORK].launch(
                    Step(entry, function, min(groups - first, most), parameters, can_fault)
                )
                if first + most < groups:
                    frame[WORK].conclude()

        return run


def _setter(variable: Variable, read: Reader) -> Action:
    name = variable.name
    return lambda frame: frame.__setitem__(name, read(frame))


def _test(condition: Expression) -> Reader:
    read = _reader(condition)

    def test(frame: Frame) -> Any:
        frame[WORK].decide()
        return read(frame)

    return test


def _address(pointer: Expression) -> Reader:
    read = _reader(pointer)
    return lambda frame: read(frame).address


def _readers(expressions: Sequence[Expression]) -> Callable[[Frame], list[Any]]:
    parts = [_reader(expression) for expression in expressions]
    return lambda frame: [part(frame) for part in parts]


def _reader(expression: Expression) -> Reader:
    if isinstance(expression, Variable):
        return itemgetter(expression.name)
    if isinstance(expression, Constant):
        return lambda _: expression.value
    operator, operands = expression.operator, expression.operands
    first = _reader(operands[0])
    if operator == "bitcast" and operands[0].type == POINTER:
        return _address(operands[0])
    if operator == "bitcast" and expression.type == POINTER:
        return lambda frame: frame[WORK].blocks.get(first(frame), _NULL)
    function = evaluator(operator, expression.type, operands[0].type)
    if len(operands) == 2:
        second = _reader(operands[1])
        return lambda frame: function(first(frame), second(frame))
    every = _readers(operands)
    return lambda frame: function(*every(frame))


def _check(check: nodes.Check) -> Action:
    holds, values = _test(check.condition), _readers(check.values)
    return lambda frame: None if holds(frame) else frame[WORK].fault(check.site, values(frame))


def _load(load: nodes.Load) -> Action:
    place = _readers((load.array.base, *load.indices))
    element, size = load.array.element, load.array.element.size

    def read(frame: Frame) -> Any:
        block, index = place(frame)
        return unpacked(frame[WORK].read(block, index * size, size), element)

    return _setter(load.variable, read)


def _store(store: nodes.Store) -> Action:
    parts = _readers((store.array.base, *store.indices, store.value))
    element = store.array.element

    def write(frame: Frame) -> None:
        block, index, value = parts(frame)
        frame[WORK].write(block, index * element.size, packed(value, element))

    return write


def _allocate(made: nodes.Allocate) -> Action:
    shape = _readers(made.shape)

    def allocate(frame: Frame) -> Any:
        frame[made.variable.name] = None  # the last iteration's may serve again
        size = prod(shape(frame)) * made.element.size
        try:
            if size < 1 << 62:
                return frame[WORK].allocate(size)
        except MemoryError:
            pass
        return frame[WORK].fault(made.site, [size if size < 1 << 63 else -1])

    return _setter(made.variable, allocate)


def _table(table: nodes.Table) -> Action:
    kept: list[Block] = []

    def fetch(frame: Frame) -> Block:
        work = frame[WORK]
        if not kept:
            block = work.pool.take(len(table.data))
            if table.data:
                work.write(block, 0, table.data)
            kept.append(block)
        work.blocks[kept[0].address] = kept[0]
        return kept[0]

    return _setter(table.variable, fetch)


def _view(array: Array) -> Reader:
    unit = 1 if array.bytewise else array.element.size
    base, offset = _reader(array.base), _reader(array.offset)
    shape, strides = _readers(array.shape), _readers(array.strides)
    return lambda frame: ArrayResult(
        base(frame),
        array.element,
        offset(frame) * unit,
        tuple(shape(frame)),
        tuple(stride * unit for stride in strides(frame)),
    )


def _call_c(call: nodes.Call) -> Action:
    """One that draws a key or seeds, and so takes and gives only 64-bit integers."""
    from kernelctl.library.foreign import addresses_of

    (address,) = addresses_of([call.function]).values()
    if "&" in call.function:
        return _setter(call.variables[0], lambda _: address)
    function = CFUNCTYPE(c_uint64, *[c_uint64] * len(call.arguments))(address)
    arguments = _readers(call.arguments)

    def run(frame: Frame) -> None:
        frame[WORK].has_read = True  # so a repeated call is never replayed with the same key
        frame[WORK].decide()
        result = function(*arguments(frame))
        frame.update((variable.name, result) for variable in call.variables)

    return run


def _return(statement: nodes.Return) -> Action:
    results = [_view(x) if isinstance(x, Array) else _reader(x) for x in statement.values]

    def run(frame: Frame) -> str:
        frame[_RESULTS] = [result(frame) for result in results]
        return _RESULTS

    return run


_EFFECTS: dict[type, Callable[[Any], Action]] = {
    nodes.Call: _call_c,
    nodes.Check: _check,
    nodes.Load: _load,
    nodes.Store: _store,
    nodes.Allocate: _allocate,
    nodes.Table: _table,
    nodes.Return: _return,
}
