"""One launch under construction: its tiles of work, its memory, and what it reduces.

Until `outline`, a launch is a Parallel: `first` is the workgroup's number, `worker` the thread's,
`count` the number of workgroups and `cost` their size.
"""

from kernelctl.errors import Span
from kernelctl.ir import nodes
from kernelctl.ir.build import ONE, ZERO, add, apply, cast, constant, integer, multiply
from kernelctl.ir.definition import SCRATCH_SITE
from kernelctl.ir.nodes import (
    Allocate,
    Array,
    Assign,
    Body,
    Declare,
    Expression,
    Let,
    Load,
    Reduce,
    Statement,
    Store,
    Variable,
)
from kernelctl.ir.types import F64, I64, POINTER, U64, Type
from kernelctl.ir.walk import changed_variables, clone, walk
from kernelctl.passes.gpu.arithmetic import flat_array, from_word, pieces, serial, to_word, when
from kernelctl.passes.gpu.collectives import across_workgroup, slots_needed
from kernelctl.passes.gpu.faults import guarded
from kernelctl.passes.gpu.state import Mapper


class Launcher:
    """Workgroups take tiles, numbered from 0: one each, or several where `limit` was called."""

    def __init__(self, mapper: Mapper, workgroup: int, span: Span) -> None:
        self.mapper, self.tuning = mapper, mapper.tuning
        self.names, self.capabilities = mapper.names, mapper.capabilities
        self.workgroup = workgroup
        self.span = span
        self.group, self.groups, self.tile, self.thread = (
            self.names.variable(I64, name) for name in ("group", "groups", "tile", "thread")
        )
        self.exit = self.names.fresh("exit")  # a block around all the tiles
        self.before: list[Statement] = []  # on the host, where `groups` is known
        self.prologue: list[Statement] = []
        self.epilogue: list[Statement] = []
        self.after: list[Statement] = []
        self.totals: dict[str, Expression] = {}  # each thread's share of an outer variable
        self._reductions: list[tuple[Variable, str, Variable]] = []
        self._limits: list[Expression] = []
        self._slots = slots_needed(workgroup, self.capabilities.subgroup)
        self._own_slot_bytes = 0
        self._common_slots: dict[Type, Array] = {}
        self.spare_bytes = (
            self.capabilities.shared_bytes - self.tuning.own_slot_bytes - 12 * self._slots
        )

    @property
    def repeats(self) -> bool:
        """Whether a workgroup may take several tiles."""
        return bool(self._limits)

    def limit(self, groups: Expression) -> None:
        self._limits.append(groups)

    def limit_to_waves(self, waves: int) -> None:
        self.limit(integer(max(waves * self.capabilities.resident_threads // self.workgroup, 1)))

    def shared(self, element: Type, count: int, name: str = "shared") -> Array:
        self.spare_bytes -= -(-count * element.size // 16) * 16
        return self._shared(element, count, name)

    def _shared(self, element: Type, count: int, name: str) -> Array:
        array = flat_array(self.names.variable(POINTER, name), element, count)
        self.mapper.decisions.shared.add(array.base.name)
        self.prologue.insert(0, Allocate(array.base, element, array.shape, SCRATCH_SITE, self.span))
        return array

    def reduction_slots(self, word: Type) -> tuple[Array, bool]:
        """Shared memory for a reduction, and whether others use it too."""
        self._own_slot_bytes += self._slots * word.size + 16
        if self._own_slot_bytes <= self.tuning.own_slot_bytes:
            return self._shared(word, self._slots, "partial"), False
        if word not in self._common_slots:
            self._common_slots[word] = self._shared(word, self._slots, "partial")
        return self._common_slots[word], True

    def reduce_outer_variables(self, body: Body) -> None:
        """Give each thread its own `totals`, which `finish` combines."""
        for variable, operator in reductions_of(body):
            total = self.names.variable(variable.type, variable.name, mutable=True)
            self.prologue.append(self.mapper.start_share(total, variable, operator, self.span))
            self.totals[variable.name] = total
            self._reductions.append((variable, operator, total))
        if self._reductions:
            self.limit_to_waves(self.tuning.reduction_waves)

    def copy(self, body: Body, values: dict[str, Expression]) -> Body:
        return clone(body, self.names, {**self.totals, **values})

    def finish(self, tiles: Expression, work: Body) -> Body:
        """The host's statements that do `work` for each `tile`."""
        names, span = self.names, self.span
        groups = tiles
        for limit in self._limits:
            groups = apply("min", groups, limit)
        if self.repeats:
            wave = names.variable(I64, "wave")
            tile = Let(self.tile, add(multiply(wave, self.groups), self.group), span)
            inner = (tile, when(apply("less", self.tile, tiles), work, span))
            work = (serial(wave, ZERO, pieces(tiles, self.groups), inner, span),)
        else:
            work = (Let(self.tile, self.group, span), *work)
        work = guarded((nodes.Block(self.exit, work, span),), self.mapper, span)
        if self._reductions:
            self._combine_workgroups()
        worker = names.variable(I64)
        thread = Let(self.thread, apply("and", worker, self.workgroup - 1), span)
        body = (thread, *self.prologue, *work, *self.epilogue)
        size = constant(F64, self.workgroup)
        launch = nodes.Parallel(
            self.group, names.variable(I64), worker, self.groups, size, body, span
        )
        steps = (Let(self.groups, groups, span), *self.before, launch, *self.after)
        return steps if tiles == ONE else (when(apply("greater", tiles, 0), steps, span),)

    def mailbox(self, values: list[Variable]) -> tuple[Body, list[Expression]]:
        """Stores that send `values` to the host, and what it then has for each."""
        names, span = self.names, self.span
        box = flat_array(names.variable(POINTER, "mailbox"), U64, len(values))
        self.mapper.decisions.mailboxes.add(box.base.name)
        words = [names.variable(U64) for _ in values]
        self.before.append(Allocate(box.base, U64, box.shape, SCRATCH_SITE, span))
        self.after += [Load(word, box, (integer(at),), span) for at, word in enumerate(words)]
        stores = tuple(
            Store(box, (integer(at),), cast(U64, to_word(value)), span)
            for at, value in enumerate(values)
        )
        return stores, [from_word(x.type, word) for x, word in zip(values, words, strict=True)]

    def once(self, body: Body) -> Statement:
        return when(apply("equal", self.thread, 0), body, self.span)

    def _combine_workgroups(self) -> None:
        """Each workgroup leaves one value, and a second launch combines those in order."""
        names, span = self.names, self.span
        last = Launcher(
            self.mapper, min(self.tuning.finishing_workgroup, self.capabilities.workgroup), span
        )
        place, sums = names.variable(I64), []
        gather: list[Statement] = []
        for variable, operator, share in self._reductions:
            type, total = share.type, names.variable(share.type, mutable=True)
            parts = flat_array(names.variable(POINTER, "partials"), type, self.groups)
            self.before.append(Allocate(parts.base, type, parts.shape, SCRATCH_SITE, span))
            self.epilogue.append(Declare(total, share, span))
            self.epilogue += across_workgroup(total, operator, self, repeated=False)
            self.epilogue.append(self.once((Store(parts, (self.group,), total, span),)))
            part, running = names.variable(type), names.variable(type, share.name, mutable=True)
            last.prologue.append(self.mapper.start_share(running, variable, operator, span))
            gather += [Load(part, parts, (place,), span), Reduce(running, operator, part, span)]
            sums.append(whole := names.variable(type, mutable=True))
            last.epilogue.append(Declare(whole, running, span))
            last.epilogue += across_workgroup(whole, operator, last, repeated=False)
        stores, results = last.mailbox(sums)
        last.epilogue.append(last.once(stores))
        loop = serial(place, last.thread, self.groups, tuple(gather), span, last.workgroup)
        self.after += last.finish(ONE, (loop,))
        for (variable, operator, _), result in zip(self._reductions, results, strict=True):
            self.after.append(Assign(variable, apply(operator, variable, result), span))


def reductions_of(body: Body) -> list[tuple[Variable, str]]:
    """The outer variables that a parallel loop's body reduces, each with its operator."""
    operators = {x.variable.name: x.operator for x in walk(body) if isinstance(x, Reduce)}
    return [(variable, operators[variable.name]) for variable in changed_variables(body)]
