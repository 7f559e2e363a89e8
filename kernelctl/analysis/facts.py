"""The prover: decides inequalities from definitions and from the conditions that led here.

It is Fourier-Motzkin elimination as a depth-first search: it replaces the newest variable of a form
by one of its bounds, and repeats. It gives up after a fixed number of steps, so "no" only ever
means "not proved".
"""

from collections.abc import Iterator
from contextlib import contextmanager

from kernelctl.analysis.values import Values
from kernelctl.ir.affine import Affine
from kernelctl.ir.intervals import lies_in, result_interval
from kernelctl.ir.nodes import Constant, Expression, For, Index, Operation
from kernelctl.ir.operators import FITS, OPPOSITES, OVERFLOW_TESTS
from kernelctl.ir.types import limits

_STEPS = 150
_LATEST_FACTS = 8


def _slack(operator: str, gap: Affine) -> Affine:
    """A form that is non-negative just when an ordering holds; `gap` is left minus right."""
    strict = operator in ("less", "greater")
    return (gap if operator.startswith("greater") else -gap) - int(strict)


class Facts:
    def __init__(self, values: Values) -> None:
        self.values = values
        self._bounds: dict[str, list[Affine]] = {}  # non-negative forms, by newest variable
        self._trail: list[str] = []
        self._steps = 0

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Forget on the way out what was assumed inside."""
        mark = len(self._trail)
        yield
        while len(self._trail) > mark:
            self._bounds[self._trail.pop()].pop()

    def _newest(self, form: Affine) -> str:
        return max(form.terms, key=self.values.order.__getitem__)

    def assume_nonnegative(self, form: Affine) -> None:
        if form.terms:
            name = self._newest(form)
            self._bounds.setdefault(name, []).append(form)
            self._trail.append(name)

    def _gap(self, comparison: Operation) -> Affine | None:
        if comparison.operator not in OPPOSITES or not comparison.operands[0].type.is_integer:
            return None
        left, right = map(self.values.exact, comparison.operands)
        return left - right

    def assume(self, condition: Expression, truth: bool = True) -> None:
        pending = [(condition, truth)]
        for _ in range(_STEPS):
            if not pending:
                return
            condition, truth = pending.pop()
            operation = self.values.operation(condition)
            if operation is None:
                continue
            if operation.operator == "not":
                pending.append((operation.operands[0], not truth))
            elif operation.operator == ("and" if truth else "or"):
                pending += [(operand, truth) for operand in operation.operands]
            elif (gap := self._gap(operation)) is not None:
                self._compared(operation.operator if truth else OPPOSITES[operation.operator], gap)

    def _compared(self, operator: str, gap: Affine) -> None:
        if operator not in ("equal", "not_equal"):
            self.assume_nonnegative(_slack(operator, gap))
            return
        for side in (gap, -gap):
            if operator == "equal":
                self.assume_nonnegative(side)
            elif self._holds(side):
                self.assume_nonnegative(side - 1)

    def nonnegative(self, form: Affine) -> bool:
        self._steps = 0
        return self._holds(form)

    def decide(self, comparison: Operation) -> bool | None:
        """The outcome of an integer comparison, if it is the same whenever control is here."""
        if comparison.operator in OVERFLOW_TESTS:
            return self._passes(comparison) or None
        gap, operator = self._gap(comparison), comparison.operator
        if gap is None:
            return None
        if operator in ("equal", "not_equal"):
            if self.nonnegative(gap - 1) or self.nonnegative(-gap - 1):
                return operator == "not_equal"
            return operator == "equal" if gap == Affine() else None
        slack = _slack(operator, gap)
        return True if self.nonnegative(slack) else False if self.nonnegative(-slack - 1) else None

    def _passes(self, test: Operation) -> bool:
        """Whether an overflow test is known to pass."""
        first, second, *rest = map(self.values.exact, test.operands)
        low, high = limits(test.operands[0].type)
        if test.operator == "within":
            form, low, high = first, second.constant, rest[0].constant
        elif FITS[test.operator] != "multiply":
            form = first + second if FITS[test.operator] == "add" else first - second
        elif not second.terms:
            form = first * second.constant
        else:
            product = result_interval("multiply", *map(self.values.range_of, test.operands))
            return product is not None and lies_in(product, (low, high))
        return all(map(self._has_room, (form - low, -form + high)))

    def _has_room(self, form: Affine) -> bool:
        """Also from a fact about a newer variable: `low < high` leaves room for `low + 1`."""
        facts = (fact for name in self._trail[-_LATEST_FACTS:] for fact in self._bounds[name])
        return self.nonnegative(form) or any(self.values.interval(form - x)[0] >= 0 for x in facts)

    def _holds(self, form: Affine) -> bool:
        low, high = self.values.interval(form)
        self._steps += 1
        if low >= 0 or high < 0 or self._steps > _STEPS:
            return low >= 0
        name = self._newest(form)
        factor = form.terms[name]
        for bound in (*self._bounds.get(name, [])[-_LATEST_FACTS:], *self._own_bounds(name)):
            scale = bound.terms[name]
            if (scale > 0) == (factor > 0):
                # The form is an integer, so its multiple need only exceed minus the multiplier.
                rest = form * abs(scale) - bound * abs(factor) + (abs(scale) - 1)
                if self._holds(rest):
                    return True
        if self._holds_in_each_case(form, name):
            return True
        extreme = self.values.interval(Affine.atom(name))[factor < 0]
        return self._holds(form.replace(name, Affine(extreme)))

    def bounds(self, name: str) -> list[Affine]:
        """Non-negative forms that follow from a variable's definition."""
        self._steps = 0
        return self._own_bounds(name)

    def _own_bounds(self, name: str) -> list[Affine]:
        values, own = self.values, Affine.atom(name)
        definition = values.definitions.get(name)
        if isinstance(definition, For):
            return [own - values.exact(definition.start), values.exact(definition.stop) - own - 1]
        if isinstance(definition, Index):
            return [values.exact(definition.extent) - own - 1]
        operation = values.operation(values.variables[name])
        if operation is None or len(operation.operands) != 2 or operation.type.lanes > 1:
            return []
        if operation.operands[0].type != operation.type:
            return []
        left, right = map(values.exact, operation.operands)
        known = isinstance(operation.operands[1], Constant)
        match operation.operator:
            case "min":
                return [left - own, right - own]
            case "max":
                return [own - left, own - right]
            case "and":
                return [side - own for side in (left, right) if self._holds(side)]
            case "modulo" if self._holds(right - 1):
                return [own, right - own - 1]
            case "floor_divide" if known and right.constant > 0:
                return [left - own * right.constant, (own + 1) * right.constant - left - 1]
            case "shift_right" if known and 0 <= right.constant < 64:
                divisor = 1 << right.constant
                return [left - own * divisor, (own + 1) * divisor - left - 1]
            case "floor_divide" if self._holds(right - 1) and self._holds(left):
                return [own, left - own]
        return []

    def _holds_in_each_case(self, form: Affine, name: str) -> bool:
        """Try a variable that is one of two values as each of them."""
        operation = self.values.operation(self.values.variables[name])
        if operation is None or operation.operator not in ("min", "max", "select"):
            return False
        first, second = map(self.values.exact, operation.operands[-2:])
        for chosen, other, truth in ((first, second, True), (second, first, False)):
            with self.scope():
                if operation.operator == "select":
                    self.assume(operation.operands[0], truth)
                else:
                    self.assume_nonnegative(
                        other - chosen if operation.operator == "min" else chosen - other
                    )
                if not self._holds(form.replace(name, chosen)):
                    return False
        return True
