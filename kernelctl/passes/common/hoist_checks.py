"""Test a loop's indices and overflows once, before it, and run an unchecked copy if all pass.

    for i in range(n):                   if k >= 0 and n + k <= len(x):
        check 0 <= i + k < len(x)  =>        for i in range(n): s += x[i + k]
        s += x[i + k]                    else:
                                             the loop as it was

This is loop versioning, and the test never raises. So an index that is negative, or that a
condition or an early exit skips, still means what it does in Python.
"""

from dataclasses import replace

from kernelctl.analysis.facts import Facts
from kernelctl.analysis.values import Values, defined_in
from kernelctl.analysis.variance import range_tests
from kernelctl.ir.affine import Affine
from kernelctl.ir.build import TEMPORARY, apply, array_name, conjunction, stem
from kernelctl.ir.nodes import (
    Allocate,
    Body,
    Expression,
    For,
    If,
    Index,
    Let,
    Load,
    Statement,
    Variable,
)
from kernelctl.ir.remarks import KeptCheck
from kernelctl.ir.types import I64, U64, limits
from kernelctl.ir.walk import bodies, clone, splice, walk, with_bodies
from kernelctl.transforms.context import Context
from kernelctl.transforms.overflow_tests import OverflowTests
from kernelctl.transforms.versioning import as_cold

_TAME = 1 << 50  # a test first makes sure that its variables are this small, so it cannot overflow


def hoist_checks(body: Body, context: Context) -> Body:
    hoister = _Hoister(context.values(body), context)
    hoister.survey(body, [])
    return hoister.rebuild(body) if hoister.unchecked else body


def _grows_objects(loop: For) -> bool:
    is_made = (isinstance(x, Allocate) and x.cells is not None for x in walk(loop.body))
    return not loop.schedule.cold and any(is_made)


class _Hoister:
    def __init__(self, values: Values, context: Context) -> None:
        self.values = values
        self.facts = Facts(values)
        self.context = context
        self.overflows = OverflowTests(values, context)
        # A subscript inside a `try` has a site, but no statement that faults there.
        faulting = {
            x.span for x in walk(context.source) if isinstance(x, Index) and x.site is not None
        }
        subscripts = (x for x in context.sites if x.kind == "index")
        self.subscripts = {x.span: x for x in subscripts if x.span not in faulting}
        self.unchecked: dict[Statement, Statement] = {}
        # For each loop, the forms that must be non-negative: the tightest of each shape.
        self.tests: dict[Statement, dict[object, Affine]] = {}
        self.conditions: dict[Statement, list[Expression]] = {}  # those that are not affine

    def survey(self, body: Body, loops: list[tuple[For, set[str]]], why: str = "") -> None:
        """`why` says what keeps a check in place here, if there are no `loops` to leave."""
        for statement in body:
            if loops and (fast := self.overflows.hoist(statement, [loop for loop, _ in loops])):
                self.unchecked[statement] = fast
                self.survey(fast.otherwise if isinstance(fast, If) else (), loops)
            elif isinstance(statement, Index):
                if reason := self.hoist(statement, loops):
                    self.keep(statement, reason if loops else why or reason)
            elif isinstance(statement, For) and _grows_objects(statement):
                why_not = "its loop makes or grows an object, so a second version would gain little"
                self.survey(statement.body, [], why_not)
            elif isinstance(statement, For):
                if not statement.schedule.cold:
                    self.survey(statement.body, [*loops, (statement, defined_in(statement))])
            else:
                self.keep_branch(statement)
                for inner in bodies(statement):
                    self.survey(inner, loops, why)

    def keep(self, index: Index, reason: str) -> None:
        if index.site is not None:
            array = self.context.sites[index.site].subject
            self.context.kept_checks[KeptCheck(index.span, array, reason)] = None

    def keep_branch(self, statement: Statement) -> None:
        """Inside a `try`, a bounds check is a branch to the handler, and so never moves."""
        site = self.subscripts.get(statement.span)
        if site and isinstance(statement, If) and statement.rare:
            reason = "a try around it handles the IndexError"
            self.context.kept_checks[KeptCheck(statement.span, site.subject, reason)] = None

    def hoist(self, index: Index, loops: list[tuple[For, set[str]]]) -> str | None:
        """Move the check as far out as it goes, or say why it stays."""
        if not loops:
            return "it is outside any loop over a range or an array, and nothing bounds the index"
        form, needs = self.widened(self.values.form(index.value), loops[0][1])
        extent = self.values.exact(index.extent)
        fast: Statement = Let(index.variable, self.values.expression(form), index.span)
        if index.wraps and not form.mentions(loops[0][1]):
            # It is one value for the whole nest, so letting it be negative costs nothing.
            if index.site is None:
                return None
            fast, needs = replace(index, site=None), [*needs, form + extent]
        else:
            needs.append(form)
        needs.append(extent - form - 1)
        home, tests, reason = None, [], ""
        for loop, inside in reversed(loops):
            needs = [self.at_worst(need, loop) for need in needs]
            needs = [need for need in needs if not self.facts.nonnegative(need)]
            if reason := self.obstacle(needs, inside):
                break
            home, tests = loop, needs
        if home is None:
            return None if self.hoist_progression(index, *loops[-1]) else reason
        self.unchecked[index] = fast
        known = self.tests.setdefault(home, {})
        for test in (part for need in tests for part in self.without_overflow(need)):
            if test.shape not in known or test.constant < known[test.shape].constant:
                known[test.shape] = test
        return None

    def hoist_progression(self, index: Index, loop: For, inside: set[str]) -> bool:
        terms = self.values.form(index.value).terms
        if not any(name in inside and name != loop.variable.name for name in terms):
            return False  # the index is affine in this loop, and its test is known to fail
        conditions = range_tests(index, loop, self.values)
        if conditions:
            self.unchecked[index] = Let(index.variable, index.value, index.span)
            self.conditions.setdefault(loop, []).extend(conditions)
        return bool(conditions)

    def widened(self, form: Affine, inside: set[str]) -> tuple[Affine, list[Affine]]:
        """`form` with narrow arithmetic spelt out, and what must hold for none of it to wrap."""
        needs: list[Affine] = []
        while names := [x for x in form.terms if x in inside and self.may_wrap(x)]:
            variable = self.values.variables[names[0]]
            spelt, (low, high) = self.values.form(variable), limits(variable.type)
            form = form.replace(variable.name, spelt)
            needs = [need.replace(variable.name, spelt) for need in needs]
            needs += [spelt - low, -spelt + high]
        return form, needs

    def may_wrap(self, name: str) -> bool:
        variable = self.values.variables[name]
        return variable.type.bits == 32 and self.values.form(variable) != Affine.atom(name)

    def at_worst(self, need: Affine, loop: For) -> Affine:
        name = loop.variable.name
        if need.coefficient(name) > 0:
            return need.replace(name, self.values.exact(loop.start))
        return need.replace(name, self.values.exact(loop.stop) - 1)

    def obstacle(self, needs: list[Affine], inside: set[str]) -> str:
        """Why `needs` cannot be tested before the loop that defines `inside`."""
        for need in needs:
            for name, factor in need.terms.items():
                if name in inside:
                    return self.origin(self.values.variables[name])
                steep = abs(factor) > 1 << 9 and not self.fits(need)
                if steep or self.values.variables[name].type == U64:
                    return "testing it before the loop could overflow"
            if abs(need.constant) > _TAME or self.facts.nonnegative(-need - 1):
                return "the index is negative or out of range in some iteration"
        return ""

    def origin(self, variable: Variable) -> str:
        """In the user's terms, what an index that changes unpredictably depends on."""
        pending, carried = [variable], None
        for source in pending:
            definition = self.values.definitions.get(source.name)
            if isinstance(definition, Load):
                return f"the index depends on a value read from {array_name(definition.array)}"
            if isinstance(definition, Let) and isinstance(definition.value, Variable):
                carried = carried or stem(source.name)
            elif (operation := self.values.operation(source)) and len(pending) < 50:
                pending += [x for x in operation.operands if isinstance(x, Variable)]
        if carried and carried != TEMPORARY:
            return f"the index depends on {carried!r}, which a loop or a branch changes"
        return "the index is not a sum of constant multiples of the loop variables"

    def fits(self, form: Affine) -> bool:
        (low, high), (least, most) = self.values.interval(form), limits(I64)
        return least <= low and high <= most

    def without_overflow(self, need: Affine) -> list[Affine]:
        """Tests that imply `need` even though they are computed in wrapping arithmetic."""
        if self.fits(need):
            return [need]
        wild = [Affine.atom(name) for name in need.terms]
        wild = [x for x in wild if max(map(abs, self.values.interval(x))) > _TAME]
        # A huge value fails one of its two tests, whether or not the other wraps.
        return [need, *(side + _TAME for atom in wild for side in (atom, -atom))]

    def rebuild(self, body: Body) -> Body:
        def change(statement: Statement) -> Body:
            if statement in self.unchecked:
                return (with_bodies(self.unchecked[statement], self.rebuild),)
            fast = with_bodies(statement, self.rebuild)
            forms = self.tests.get(statement, {}).values()
            tests = [
                *(apply("greater_equal", self.values.expression(form), 0) for form in forms),
                *self.conditions.get(statement, ()),
                *self.overflows.before(statement),
            ]
            if not tests:
                return (fast,)
            kind = "bounds" if forms or statement in self.conditions else "overflow"
            message, passes = f"{kind} checks run once, before the loop", conjunction(tests)
            if self.overflows.is_pessimistic(statement):
                self.context.remark("hoist", statement.span, f"{message}, or in it if it is long")
                return (
                    If(passes, (fast,), clone((statement,), self.context.names), statement.span),
                )
            self.context.remark("hoist", statement.span, message)
            checked = as_cold((statement,), self.context)
            return (If(apply("not", passes), checked, (fast,), statement.span, rare=True),)

        return splice(body, change)
