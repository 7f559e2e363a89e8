"""Find tests, made once before a loop, under which the overflow checks inside it cannot fail.

for i in range(n):                   if n * n fits i64:
    check i * i fits i64       =>        the loop without the check
"""

from dataclasses import replace

from kernelctl.analysis.magnitudes import Bound, Magnitudes, larger
from kernelctl.analysis.values import Values, defined_in
from kernelctl.ir.build import FALSE, TRUE, apply, conjunction
from kernelctl.ir.nodes import Check, Declare, Expression, For, If, Reduce, Statement, Variable
from kernelctl.ir.operators import OVERFLOW_TESTS
from kernelctl.ir.types import I64, limits
from kernelctl.transforms.context import Context

# A bound with the limit that it must stay under, or a condition that is ready to test.
Need = tuple[Bound, int] | Expression

_KINDS = ("overflow", "from_f32", "from_f64")
# Beside an overflow test, these only rule out an odd case, such as a negative mask.
_LIKELY = ("greater_equal", "not_equal", *OVERFLOW_TESTS)
_ELEMENT, _LONG = 1 << 15, 1 << 24  # a factor that stands for an element; a long array
_HINT = "fixed-width integers wrap and need none; so does a value that is only masked"


class _Region:
    """One loop, and what is to be tested before it."""

    def __init__(self, loop: For, outer: list[For], values: Values) -> None:
        self.values, self.inside = values, defined_in(loop)
        self.magnitudes = Magnitudes((loop,), values, symbolic=True)
        parallel = [x for x in outer if x.parallel]
        self.private = defined_in(parallel[-1]) if parallel else None
        self.bounds: dict[int, Bound] = {}  # by limit
        self.conditions: dict[Expression, None] = {}

    def can_read(self, name: str) -> bool:
        declaration = self.values.definitions.get(name)
        if not isinstance(declaration, Declare):
            return True
        return declaration.value is not None and (self.private is None or name in self.private)

    def is_worth_testing(self, bound: Bound, limit: int) -> bool:
        is_readable = all(self.can_read(name) for names in bound for name in names)
        return is_readable and self.magnitudes.estimate(bound) < limit // 2

    def needs(self, condition: Expression) -> list[Need] | None:
        """What makes the condition hold throughout the loop."""
        if not isinstance(condition, Variable) or condition.name not in self.inside:
            return [condition]
        operation = self.values.operation(condition)
        if operation is None:
            return None
        if operation.operator in OVERFLOW_TESTS:
            needed = self.magnitudes.of_test(operation)
            return [needed] if needed and self.is_worth_testing(*needed) else None
        if operation.operator not in ("and", "or"):
            return None
        first, second = map(self.needs, operation.operands)
        if operation.operator == "and":
            return first + second if first and second else None
        if first and second:
            return [apply("or", self.spelt(first), self.spelt(second))]
        known = self.values.operation(operation.operands[0 if first else 1])
        return (first or second) if known and known.operator in _LIKELY else None

    def spelt(self, needs: list[Need]) -> Expression:
        return conjunction(self.magnitudes.test(*x) if isinstance(x, tuple) else x for x in needs)

    def add(self, needs: list[Need]) -> None:
        for need in needs:
            if isinstance(need, tuple):
                self.bounds[need[1]] = larger(self.bounds.get(need[1], {}), need[0])
            else:
                self.conditions[need] = None


class OverflowTests:
    def __init__(self, values: Values, context: Context) -> None:
        self.values, self.context = values, context
        self.regions: dict[Statement, _Region] = {}

    def hoist(self, statement: Statement, loops: list[For]) -> Statement | None:
        """The statement without its check, if one of the loops around it can test for that."""
        condition, fast = self._check_in(statement)
        if fast is None:
            return None
        for depth, loop in enumerate(loops):
            if loop not in self.regions:
                self.regions[loop] = _Region(loop, loops[:depth], self.values)
            region = self.regions[loop]
            needs = region.needs(condition) if condition else None
            if isinstance(statement, Reduce):
                needed = region.magnitudes.of(statement.variable), limits(I64)[1]
                needs = [needed] if region.is_worth_testing(*needed) else None
            if needs:
                region.add(needs)
                return fast
        if not isinstance(statement, If):
            self.context.remark("overflow", statement.span, "an overflow check stays here", _HINT)
        return None

    def _check_in(self, statement: Statement) -> tuple[Expression | None, Statement | None]:
        """The condition that a statement checks, and the statement for when that is known."""
        match statement:
            case Check(condition, site) if self.context.sites[site].kind in _KINDS:
                return condition, None if condition == FALSE else replace(statement, condition=TRUE)
            case Reduce(site=int()):
                return None, replace(statement, site=None)
            case If(condition, rare=True) if self._negates_overflow_test(condition):
                operation = self.values.operation(condition)
                return operation and operation.operands[0], replace(statement, condition=FALSE)
        return None, None

    def _negates_overflow_test(self, condition: Expression) -> bool:
        operation = self.values.operation(condition)
        if operation is None or operation.operator != "not":
            return False
        while operation and operation.operator in ("not", "and"):
            operation = self.values.operation(operation.operands[0])
        return operation is not None and operation.operator in OVERFLOW_TESTS

    def is_pessimistic(self, loop: Statement) -> bool:
        """Whether the test assumes the largest elements, and so fails for any long array."""
        region = self.regions.get(loop)
        return region is not None and any(
            factor >= _ELEMENT and region.magnitudes.estimate({names: factor}, _LONG) >= limit
            for limit, bound in region.bounds.items()
            for names, factor in bound.items()
        )

    def before(self, loop: Statement) -> list[Expression]:
        region = self.regions.get(loop)
        if region is None:
            return []
        tests = (region.magnitudes.test(bound, limit) for limit, bound in region.bounds.items())
        return [*tests, *region.conditions]
