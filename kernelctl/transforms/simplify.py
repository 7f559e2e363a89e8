"""Put a body in the SSA form that the analyses expect, and do the scalar optimisations on the way.

One walk does constant folding (folding.py), copy propagation, common subexpression elimination,
loop-invariant code motion and if-conversion of cheap branches. Dead code goes last (prune.py).

    for i in range(0, n):                 k = a * a
        var v = x[i]                      for i in range(0, n):
        if v < a * a:              ->         v = x[i]
            v = a * a * 1.0                   w = max(v, k)
        y[i] = v                              y[i] = w

Afterwards every operation is the whole value of a Let, and its operands are atoms: constants or
immutable variables. A mutable variable is read only by a Let that takes a snapshot of it where
paths merge, which stands for a phi.
"""

from collections.abc import Hashable
from dataclasses import replace

from kernelctl.analysis.aliasing import Access
from kernelctl.errors import Span
from kernelctl.ir import nodes
from kernelctl.ir.build import TEMPORARY, TRUE, apply, select, stem
from kernelctl.ir.effects import SYNCHRONISE, WRITE, arrays_written, may, own_effects
from kernelctl.ir.nodes import Array, Body, Constant, Expression, Operation, Statement, Variable
from kernelctl.ir.operators import COSTLY
from kernelctl.ir.types import POINTER
from kernelctl.ir.walk import (
    changed_variables,
    defines,
    escaping_labels,
    never_finishes,
    rewrite_array,
    walk,
    with_bodies,
    with_expressions,
)
from kernelctl.transforms.context import Context
from kernelctl.transforms.folding import fold
from kernelctl.transforms.prune import prune

_CLOBBERS = WRITE | SYNCHRONISE  # after these, an element may hold another value


def simplify(body: Body, context: Context) -> Body:
    if body is not context.simplified:
        body = context.simplified = prune(_Simplifier(body, context).scoped(body))
    return body


class _Scope:
    """A body that is being rebuilt. Scopes are numbered by depth, which is their level."""

    def __init__(self, level: int, floor: int, loops: tuple[int, ...]) -> None:
        self.level = level
        self.floor = floor  # the outermost level that a value from here may move to
        self.loops = loops  # the levels of the loop bodies that it is in, or is
        self.statements: list[Statement] = []
        self.is_open = True  # once it is not, its values are out of sight
        self.is_finished = False  # control does not get past its last statement


class _Simplifier:
    def __init__(self, body: Body, context: Context) -> None:
        self.names = context.names
        self.most_speculated = context.machine.cycles.speculated_operations
        self.overflow_sites = {k for k, site in enumerate(context.sites) if site.kind == "overflow"}
        self.aliases = context.aliases(body)
        # Arguments keep their declared strides, which is how the analyses recognise them.
        arrays = [x.value for x in context.info.arguments if isinstance(x.value, Array)]
        self.arguments = {array.base.name: array for array in arrays}
        self.scopes: list[_Scope] = []
        self.levels: dict[str, int] = {}  # the scope that defines each variable; inputs are in 0
        self.current: dict[str, Expression] = {}  # what each old variable is, as an atom
        self.operations: dict[str, Operation] = {}
        self.available: dict[Hashable, tuple[Expression, _Scope]] = {}
        self.writes = 0  # loads are equal only if no write came between them
        self.heap_writes = dict.fromkeys(self.aliases.heap_groups, 0)  # these are counted apart
        self.span = body[0].span if body else Span("", 0)

    def scoped(
        self, body: Body, owner: Statement | None = None, changing: list[Variable] | None = None
    ) -> Body:
        """Simplify a nested body. `changing` lists what an earlier iteration may have set."""
        level = len(self.scopes)
        sealed = isinstance(owner, nodes.Parallel) or _is_rare(owner, body)
        floor = level if sealed or not self.scopes else self.scopes[-1].floor
        loops = self.scopes[-1].loops if self.scopes else ()
        is_loop = isinstance(owner, (nodes.For, nodes.While))
        scope = _Scope(level, floor, (*loops, level) if is_loop else loops)
        self.scopes.append(scope)
        for variable in defines(owner) if owner else ():
            self.levels[variable.name] = level
        self.snapshot(changing or [])
        self.statements(body)
        self.scopes.pop().is_open = False
        return tuple(scope.statements)

    def statements(self, body: Body) -> None:
        scope = self.scopes[-1]
        for statement in body:
            if scope.is_finished:
                return
            self.span = statement.span
            if type(statement) is not nodes.Let:
                self.statement(statement)
            else:
                self.bind(statement.variable, self.atom(statement.value, statement.variable))

    def emit(self, statement: Statement) -> None:
        scope = self.scopes[-1]
        scope.statements.append(statement)
        scope.is_finished = never_finishes((statement,))
        for variable in defines(statement):
            self.levels[variable.name] = scope.level

    def snapshot(self, variables: list[Variable]) -> None:
        for variable in variables if not self.scopes[-1].is_finished else ():
            self.current[variable.name] = copy = self.names.variable(variable.type, variable.name)
            self.emit(nodes.Let(copy, variable, self.span))

    def lookup(self, value: Expression) -> Operation | None:
        return self.operations.get(value.name) if type(value) is Variable else None

    def atom(self, value: Expression, home: Variable | None = None) -> Expression:
        """`value` as a constant or an immutable variable, which is `home` if one must be made."""
        if type(value) is Variable:
            return self.current.get(value.name, value)
        if type(value) is not Operation:
            return value
        # This runs for every operation in every pass, so it builds and hashes no node needlessly.
        scope, current, levels = self.scopes[-1], self.current, self.levels
        needed, is_same = scope.floor, True
        operands: list[Expression] = []
        parts: list[Hashable] = [value.operator, value.type, value.detail]
        for old in value.operands:
            new = current.get(old.name, old) if type(old) is Variable else self.atom(old)
            operands.append(new)
            is_same = is_same and new is old
            if type(new) is Variable:
                parts.append(new.name)
                if (level := levels.get(new.name, 0)) > needed:
                    needed = level
            else:
                parts.append(new)
        key = tuple(parts)
        known = self.available.get(key)
        if known and known[1].is_open:
            return known[0]
        if not is_same:
            value = Operation(value.operator, value.type, tuple(operands), value.detail)
        folded = fold(value, self.lookup)
        if folded is not value:
            return self.atom(folded, home)
        # It goes just outside the outermost loop that its operands do not depend on.
        for level in scope.loops:
            if level > needed:
                scope = self.scopes[level - 1]
                break
        home = home or self.names.variable(value.type)
        scope.statements.append(nodes.Let(home, value, self.span))
        levels[home.name], self.operations[home.name] = scope.level, value
        self.available[key] = home, scope
        return home

    def load(self, load: nodes.Load) -> None:
        is_argument = self.arguments.get(load.array.base.name) == load.array
        array = load.array if is_argument else rewrite_array(load.array, self.atom)
        indices, lanes = tuple(map(self.atom, load.indices)), load.lanes
        lanes = lanes and nodes.Lanes(self.atom(lanes.step), lanes.mask and self.atom(lanes.mask))
        # The aliases know pointers by their old names.
        version = 0 if self.aliases.is_read_only(load.array) else self.writes
        if self.heap_writes:
            version = self.heap_writes.get(self.aliases.group(load.array), version)
        key = load.variable.type, array.base.name if is_argument else array, indices, lanes, version
        self.share(nodes.Load(load.variable, array, indices, load.span, lanes), key)

    def statement(self, statement: Statement) -> None:
        """Any but a Let."""
        if type(statement) is nodes.Load:
            self.load(statement)
            return
        written, statement = statement, with_expressions(statement, self.atom)
        if isinstance(written, Access) and written.array in self.arguments.values():
            statement = replace(statement, array=written.array)  # type: ignore[arg-type]
        match statement:
            case nodes.Declare(variable, value) | nodes.Assign(variable, value):
                self.emit(statement)
                # A pointer is read back from its variable, which is what keeps the memory alive.
                if value is None or variable.type == POINTER:
                    self.snapshot([variable])
                else:
                    self.current[variable.name] = value
            case nodes.Reduce(variable):
                self.emit(statement)
                self.snapshot([variable])
            case nodes.Index(_, value, extent, wraps, site):
                self.share(statement, (value, extent, wraps, site is None))
            case _ if own_effects(statement) & _CLOBBERS:
                self.clobber((written,))
                self.emit(statement)
                if isinstance(written, nodes.Store) and isinstance(statement, nodes.Store):
                    self.forward(written.array, statement)
            case nodes.Check(condition):
                if condition != TRUE:
                    self.emit(statement)
            case nodes.If():
                self.branch(statement)
            case nodes.For() | nodes.While() | nodes.Parallel():
                self.loop(statement)
            case nodes.Block():
                self.block(statement)
            case _:
                self.emit(statement)

    def clobber(self, body: Body) -> None:
        """Forget the loads whose elements `body` may change."""
        if not self.heap_writes:
            self.writes += may(body, _CLOBBERS)
            return
        for group in {self.aliases.group(array) for x in walk(body) for array in arrays_written(x)}:
            if group in self.heap_writes:
                self.heap_writes[group] += 1
            else:
                self.writes += 1

    def forward(self, old: Array, store: nodes.Store) -> None:
        """Until the next write, a load of that element gives the value that was stored."""
        if not store.lanes:
            version = self.heap_writes.get(self.aliases.group(old), self.writes)
            array = old.base.name if self.arguments.get(old.base.name) == old else store.array
            key = store.value.type, array, store.indices, None, version
            self.available[key] = store.value, self.scopes[-1]

    def bind(self, variable: Variable, value: Expression) -> None:
        if value is not variable:
            self.current[variable.name] = value

    def share(self, statement: nodes.Index | nodes.Load, key: Hashable) -> None:
        known = self.available.get(key)
        if known and known[1].is_open:
            self.bind(statement.variable, known[0])
        else:
            self.emit(statement)
            self.available[key] = statement.variable, self.scopes[-1]

    def loop(self, loop: nodes.For | nodes.While | nodes.Parallel) -> None:
        if isinstance(loop, nodes.For):
            start, stop = loop.start, loop.stop
            both = isinstance(start, Constant) and isinstance(stop, Constant)
            if start == stop or (both and start.value >= stop.value):  # type: ignore[union-attr]
                return
        changed = changed_variables(loop.body)
        self.clobber(loop.body)
        self.emit(with_bodies(loop, lambda body: self.scoped(body, loop, changed)))
        self.snapshot(changed)

    def block(self, block: nodes.Block) -> None:
        if block.label not in escaping_labels(block.body):
            self.statements(block.body)
            return
        changed = changed_variables(block.body)
        self.emit(with_bodies(block, self.scoped))
        self.snapshot(changed)

    def branch(self, branch: nodes.If) -> None:
        condition, then, otherwise = branch.condition, branch.then, branch.otherwise
        if isinstance(condition, Constant):
            self.statements(then if condition.value else otherwise)
            return
        if otherwise and never_finishes(otherwise) and not never_finishes(then) and not branch.rare:
            self.statement(nodes.If(apply("not", condition), otherwise, then, branch.span))
            return
        changed = changed_variables((branch,))
        before = {variable.name: self.current[variable.name] for variable in changed}
        work = tuple(x for x in then + otherwise if not self.checks_overflow(x))
        if not branch.rare and _speculation_cost(work) <= self.most_speculated:
            self.convert_to_selects(branch, changed, before)
            return
        then = self.scoped(then, branch)
        self.current.update(before)
        if never_finishes(then):
            # What follows an early exit needs no `else`, and sees the values from before it.
            self.emit(nodes.If(condition, then, (), branch.span, branch.rare))
            self.statements(otherwise)
            return
        self.emit(nodes.If(condition, then, self.scoped(otherwise), branch.span, branch.rare))
        self.snapshot(changed)

    def checks_overflow(self, statement: Statement) -> bool:
        """Such a check can take a branch's condition into its own, and so needs no branch."""
        return type(statement) is nodes.Check and statement.site in self.overflow_sites

    def convert_to_selects(
        self, branch: nodes.If, changed: list[Variable], before: dict[str, Expression]
    ) -> None:
        def outcome(body: Body, skipped: Expression) -> list[Expression]:
            for statement in body:
                if isinstance(statement, nodes.Check):
                    self.statement(
                        replace(statement, condition=apply("or", skipped, statement.condition))
                    )
                    continue
                assert isinstance(statement, nodes.Let | nodes.Assign)
                home = None if statement.variable.mutable else statement.variable
                self.bind(statement.variable, self.atom(statement.value, home))
            results = [self.current[variable.name] for variable in changed]
            self.current.update(before)
            return results

        taken = outcome(branch.then, apply("not", branch.condition))
        for variable, *choices in zip(
            changed, taken, outcome(branch.otherwise, branch.condition), strict=True
        ):
            named = stem(variable.name) != TEMPORARY
            home = self.names.variable(variable.type, variable.name) if named else None
            value = self.atom(select(branch.condition, *choices), home)
            self.statement(nodes.Assign(variable, value, branch.span))


def _is_rare(owner: Statement | None, body: Body) -> bool:
    return isinstance(owner, nodes.If) and owner.rare and body is owner.then


def _speculation_cost(body: Body) -> float:
    """The operations in `body`; infinite if it does more than compute scalars cheaply."""
    pending: list[Expression] = []
    for statement in body:
        if not isinstance(statement, nodes.Let | nodes.Assign):
            return float("inf")
        if statement.variable.type == POINTER or statement.variable.type.lanes > 1:
            return float("inf")
        pending.append(statement.value)
    count = 0
    while pending:
        if isinstance(value := pending.pop(), Operation):
            if value.operator in COSTLY:
                return float("inf")
            count += 1
            pending += value.operands
    return count
