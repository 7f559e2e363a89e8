"""Put a body in the form that the analyses expect, and do the easy optimisations on the way.

Afterwards every operation is the whole value of a Let, and its operands are constants or immutable
variables. A mutable variable is read only by a Let that takes a snapshot. Equal values are computed
once, outside the loops that they do not depend on, and unused ones not at all.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace

from kernelctl.analysis.aliasing import Access
from kernelctl.errors import Span
from kernelctl.ir import nodes
from kernelctl.ir.build import TEMPORARY, TRUE, apply, select, stem
from kernelctl.ir.effects import SYNCHRONISE, WRITE, may, own_effects
from kernelctl.ir.nodes import Body, Constant, Expression, Operation, Statement, Variable
from kernelctl.ir.operators import COSTLY
from kernelctl.ir.types import POINTER
from kernelctl.ir.walk import (
    changed_variables,
    defines,
    escaping_labels,
    never_finishes,
    with_bodies,
    with_expressions,
)
from kernelctl.transforms.context import Context
from kernelctl.transforms.folding import fold
from kernelctl.transforms.prune import prune

_MOST_SPECULATED = 8  # operations that may run needlessly to turn a branch into a select
_CLOBBERS = WRITE | SYNCHRONISE  # after these, an element may hold another value


def simplify(body: Body, context: Context) -> Body:
    return prune(_Simplifier(body, context).scoped(body))


@dataclass(slots=True)
class _Scope:
    is_loop: bool
    floor: int  # the outermost scope that a value from here may move to
    statements: list[Statement] = field(default_factory=list)
    keys: list[Hashable] = field(default_factory=list)


class _Simplifier:
    def __init__(self, body: Body, context: Context) -> None:
        self.names = context.names
        self.overflow_sites = {k for k, site in enumerate(context.sites) if site.kind == "overflow"}
        self.aliases = context.aliases(body)
        # Arguments keep their declared strides, which is how the analyses recognise them.
        self.arguments = {argument.value for argument in context.info.arguments}
        self.scopes: list[_Scope] = []
        self.levels: dict[str, int] = {}  # the scope that defines each variable; inputs are in 0
        self.current: dict[str, Expression] = {}  # what each old variable is, as an atom
        self.operations: dict[str, Operation] = {}
        self.available: dict[Hashable, Variable] = {}
        self.writes = 0  # loads are equal only if no write came between them
        self.span = body[0].span if body else Span("", 0)

    def scoped(
        self, body: Body, owner: Statement | None = None, changing: list[Variable] | None = None
    ) -> Body:
        """Simplify a nested body. `changing` lists what an earlier turn of a loop may have set."""
        level = len(self.scopes)
        sealed = isinstance(owner, nodes.Parallel) or _is_rare(owner, body)
        floor = level if sealed or not self.scopes else self.scopes[-1].floor
        scope = _Scope(isinstance(owner, nodes.For | nodes.While), floor)
        self.scopes.append(scope)
        for variable in defines(owner) if owner else ():
            self.levels[variable.name] = level
        self.snapshot(changing or [])
        self.statements(body)
        for key in self.scopes.pop().keys:
            del self.available[key]
        return tuple(scope.statements)

    def statements(self, body: Body) -> None:
        for statement in body:
            if self.finished():
                return
            self.span = statement.span
            self.statement(statement)

    def finished(self) -> bool:
        done = self.scopes[-1].statements
        return bool(done) and type(done[-1]) is not nodes.Let and never_finishes((done[-1],))

    def emit(self, statement: Statement) -> None:
        self.scopes[-1].statements.append(statement)
        for variable in defines(statement):
            self.levels[variable.name] = len(self.scopes) - 1

    def remember(self, key: Hashable, variable: Variable, level: int = -1) -> None:
        self.available[key] = variable
        self.scopes[level].keys.append(key)

    def snapshot(self, variables: list[Variable]) -> None:
        for variable in variables if not self.finished() else ():
            self.current[variable.name] = copy = self.names.variable(variable.type, variable.name)
            self.emit(nodes.Let(copy, variable, self.span))

    def lookup(self, value: Expression) -> Operation | None:
        return self.operations.get(value.name) if type(value) is Variable else None

    def atom(self, value: Expression, home: Variable | None = None) -> Expression:
        """`value` as a constant or an immutable variable, which is `home` if one must be made."""
        if type(value) is Variable:
            return self.current.get(value.name, value)
        if not isinstance(value, Operation):
            return value
        operands = tuple([self.atom(operand) for operand in value.operands])
        value = Operation(value.operator, value.type, operands, value.detail)
        if known := self.available.get(value):
            return known
        folded = fold(value, self.lookup)
        if folded is not value:
            return self.atom(folded, home)
        home = home or self.names.variable(value.type)
        level = self.placement(operands)
        self.scopes[level].statements.append(nodes.Let(home, value, self.span))
        self.levels[home.name], self.operations[home.name] = level, value
        self.remember(value, home, level)
        return home

    def placement(self, operands: tuple[Expression, ...]) -> int:
        """The scope just outside the outermost loop that the operands do not depend on."""
        needed = self.scopes[-1].floor
        for operand in operands:
            if type(operand) is Variable:
                needed = max(needed, self.levels.get(operand.name, 0))
        for level in range(needed + 1, len(self.scopes)):
            if self.scopes[level].is_loop:
                return level - 1
        return len(self.scopes) - 1

    def statement(self, statement: Statement) -> None:
        if type(statement) is nodes.Let:
            self.bind(statement.variable, self.atom(statement.value, statement.variable))
            return
        written, statement = statement, with_expressions(statement, self.atom)
        if isinstance(written, Access) and written.array in self.arguments:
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
            case nodes.Load(variable, array, indices, _, lanes):
                # The aliases know pointers by their old names.
                version = 0 if self.aliases.is_read_only(written.array) else self.writes  # type: ignore[union-attr]
                self.share(statement, (variable.type, array, indices, lanes, version))
            case _ if own_effects(statement) & _CLOBBERS:
                self.writes += 1
                self.emit(statement)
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

    def bind(self, variable: Variable, value: Expression) -> None:
        if value is not variable:
            self.current[variable.name] = value

    def share(self, statement: nodes.Index | nodes.Load, key: Hashable) -> None:
        if known := self.available.get(key):
            self.bind(statement.variable, known)
        else:
            self.emit(statement)
            self.remember(key, statement.variable)

    def loop(self, loop: nodes.For | nodes.While | nodes.Parallel) -> None:
        if isinstance(loop, nodes.For):
            start, stop = loop.start, loop.stop
            both = isinstance(start, Constant) and isinstance(stop, Constant)
            if start == stop or (both and start.value >= stop.value):  # type: ignore[union-attr]
                return
        changed = changed_variables(loop.body)
        self.writes += may(loop.body, _CLOBBERS)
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
        if not branch.rare and _speculation_cost(work) <= _MOST_SPECULATED:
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
