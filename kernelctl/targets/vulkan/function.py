"""One function's instructions, and the structured constructs that SPIR-V allows in it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from kernelctl.errors import Span
from kernelctl.ir.types import U32, Type
from kernelctl.targets.vulkan.grammar import Control, Glsl, Op, StorageClass
from kernelctl.targets.vulkan.module import Id, Instruction, Operand, SpirvModule


class Loop(NamedTuple):
    again: Id  # where `continue` goes
    end: Id  # where `break` goes


class SpirvFunction:
    """An entry point. `reachable` is false from a jump until the next block that is jumped to."""

    def __init__(self, module: SpirvModule, label: str, line_tables: bool = False) -> None:
        self.module = module
        self.id = module.fresh(label)
        self.interface: dict[Id, None] = {}  # the global variables that it uses
        self.reachable = True
        self._line_tables = line_tables
        self._span: Span | None = None
        self._slots: list[Instruction] = []
        self._code: list[Instruction] = []
        self._targets: set[Id] = set()

    def locate(self, span: Span) -> None:
        """Attribute the next instructions to `span`."""
        self._span = span
        if self._line_tables and span.line:
            self.do(Op.Line, self.module.string(span.file), span.line, span.column)

    def do(self, op: Op, *operands: Operand) -> None:
        self._add(op, None, None, operands)

    def compute(self, op: Op | Glsl, type: Type | Id, *operands: Operand) -> Id:
        if isinstance(op, Glsl):
            op, operands = Op.ExtInst, (self.module.glsl, op, *operands)
        result = self.module.fresh()
        self._add(op, self.module.type(type), result, operands)
        return result

    def _add(self, op: Op, type: Id | None, result: Id | None, operands: tuple) -> None:
        self._code.append(Instruction(op, type, result, operands, self._span))
        self._span = None

    def word(self, value: int) -> Id:
        return self.module.constant(U32, value)

    def slot(self, type: Type | Id, label: str = "", *initial: Id) -> Id:
        """A variable of one invocation, which drivers keep in registers."""
        module, storage = self.module, StorageClass.Function
        pointer = module.pointer(storage, module.type(type))
        id = module.fresh(label)
        self._slots.append(Instruction(Op.Variable, pointer, id, (storage, *initial)))
        return id

    def part(self, storage: StorageClass, type: Type | Id, whole: Id, *path: Id) -> Id:
        """A pointer to a member or element."""
        if storage not in (StorageClass.Function, StorageClass.PhysicalStorageBuffer):
            self.interface[whole] = None
        pointer = self.module.pointer(storage, self.module.type(type))
        return self.compute(Op.AccessChain, pointer, whole, *path) if path else whole

    def jump(self, target: Id) -> None:
        if self.reachable:
            self._end_block(Op.Branch, (target,), target)

    def stop(self) -> None:
        self._end_block(Op.Return, ())

    def _end_block(self, op: Op, targets: tuple[Id, ...], *operands: Id) -> None:
        self.do(op, *operands)
        self._targets.update(targets)
        self.reachable = False

    def _begin(self, label: Id) -> None:
        self._add(Op.Label, None, label, ())
        self.reachable = True

    def _merge(self, label: Id) -> None:
        self._begin(label)
        if label not in self._targets:
            self._end_block(Op.Unreachable, ())

    def either(self, condition: Id) -> Iterator[bool]:
        """Iterate over this to write the code for true, and then that for false."""
        then, otherwise, end = map(self.module.fresh, ("then", "else", "merge"))
        self.do(Op.SelectionMerge, end, Control.None_)
        self._end_block(Op.BranchConditional, (), condition, then, otherwise)
        for label in (then, otherwise):
            self._begin(label)
            yield label == then
            self.jump(end)
        self._merge(end)

    @contextmanager
    def when(self, condition: Id) -> Iterator[None]:
        then, end = map(self.module.fresh, ("then", "merge"))
        self.do(Op.SelectionMerge, end, Control.None_)
        self._end_block(Op.BranchConditional, (end,), condition, then, end)
        self._begin(then)
        yield
        self.jump(end)
        self._merge(end)

    @contextmanager
    def escapable(self) -> Iterator[Id]:
        """Code that can jump to its end, which this gives: a switch with only a default."""
        start, end = map(self.module.fresh, ("block", "end"))
        self.do(Op.SelectionMerge, end, Control.None_)
        self._end_block(Op.Switch, (), self.word(0), start)
        self._begin(start)
        yield end
        self.jump(end)
        self._merge(end)

    @contextmanager
    def loop(self, step: Callable[[], None] | None = None, *hint: int) -> Iterator[Loop]:
        """`step` writes what runs between two iterations."""
        head, body, again, end = map(self.module.fresh, ("loop", "body", "again", "after"))
        self.jump(head)
        self._begin(head)
        self.do(Op.LoopMerge, end, again, *hint or [Control.None_])
        self.jump(body)
        self._begin(body)
        yield Loop(again, end)
        self.jump(again)
        self._begin(again)
        if step and again in self._targets:
            step()
        self.jump(head)
        self._merge(end)

    def repeat_while(self, condition: Id, loop: Loop) -> None:
        """Leave `loop`, the innermost construct, unless `condition` holds."""
        rest = self.module.fresh("iteration")
        self._end_block(Op.BranchConditional, (loop.end,), condition, rest, loop.end)
        self._begin(rest)

    def finish(self) -> None:
        """Add the function to its module."""
        module = self.module
        if self.reachable:
            self.stop()
        void = module.shared("void", Op.TypeVoid, None)
        type = module.shared("procedure", Op.TypeFunction, None, void)
        module.code += [
            Instruction(Op.Function, void, self.id, (Control.None_, type)),
            Instruction(Op.Label, None, module.fresh("entry"), ()),
            *self._slots,
            *self._code,
            Instruction(Op.FunctionEnd, None, None, ()),
        ]
