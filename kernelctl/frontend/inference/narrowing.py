"""Flow-sensitive narrowing: what the outcome of a test says about variables.

    best: None or f32                         error: set if `limit > 0`
    if best is not None and v > best:         if limit > 0:
        ...  # best: f32                          ...  # error: set

It reasons on the flags in the IR, and not on syntax, so it also sees through named conditions,
helpers and copies. A flag is false if assuming it true would give the test the other outcome.
"""

from collections.abc import Callable
from typing import TypeVar

from kernelctl.frontend.context import Context
from kernelctl.frontend.inference.unions import alternatives, holding, union_in, union_of
from kernelctl.frontend.scalars.numbers import negation
from kernelctl.frontend.state import Variables
from kernelctl.frontend.values import Instance, MaybeUnset
from kernelctl.ir.build import TRUE
from kernelctl.ir.nodes import Constant, Expression, Operation
from kernelctl.ir.walk import variables_in

Result = TypeVar("Result")

_MAX_STEPS = 200  # for one question, since definitions share their operands


def is_stable(expression: Expression) -> bool:
    """Whether no assignment can change its value."""
    return not any(x.mutable for x in variables_in([expression]))


class _Assumptions:
    """Three-valued logic over boolean expressions, of which a few have assumed values."""

    def __init__(self, context: Context) -> None:
        self.definitions = context.conditions
        self.known: dict[Expression, bool] = {}
        self.steps = _MAX_STEPS

    def assume(self, expression: Expression, truth: bool) -> None:
        self.steps -= 1
        if self.steps < 0 or type(expression) is Constant:
            return
        if is_stable(expression):
            self.known[expression], self.known[negation(expression)] = truth, not truth
        match self.definitions.get(expression, expression):
            case Operation("select", _, (test, Constant(_, a), Constant(_, b))) if a != b:
                self.assume(test, truth == a)
            case Operation("not", _, (operand,)):
                self.assume(operand, not truth)
            case Operation("and" | "or" as sign, _, operands) if truth == (sign == "and"):
                for operand in operands:
                    self.assume(operand, truth)
            case definition if definition is not expression:
                self.assume(definition, truth)

    def value(self, expression: Expression) -> bool | None:
        self.steps -= 1
        if type(expression) is Constant:
            return bool(expression.value)
        if expression in self.known or self.steps < 0:
            return self.known.get(expression)
        match self.definitions.get(expression, expression):
            case Operation("not", _, (operand,)):
                return None if (found := self.value(operand)) is None else not found
            case Operation("and" | "or" as sign, _, operands):
                values, decisive = set(map(self.value, operands)), sign == "or"
                return decisive if decisive in values else None if None in values else not decisive
            case Operation("select", _, (test, *arms)):
                chosen = self.value(test)
                values = set(map(self.value, arms if chosen is None else [arms[not chosen]]))
                return values.pop() if len(values) == 1 else None
            case definition if definition is not expression:
                return self.value(definition)
        return None


def narrowed(context: Context, test: Expression, truth: bool) -> Variables:
    """The variables of which more is known where `test` has that value."""

    def rules_out(flags: dict[Expression, bool]) -> bool:
        assumptions = _Assumptions(context)
        for flag, value in flags.items():
            assumptions.assume(flag, value)
        return assumptions.value(test) == (not truth)

    found: Variables = {}
    for name, binding in context.variables.items():
        if type(binding) is MaybeUnset:
            if binding.is_set != TRUE and rules_out({binding.is_set: False}):
                found[name] = binding = binding.value
        elif type(binding) is not Instance:
            continue
        if union := union_in(binding):
            options = alternatives(union)
            none = dict.fromkeys((x.flag for x in options), False)
            left = [x for x in options if not rules_out(none | {x.flag: True})]
            if 0 < len(left) < len(options):
                found[name] = holding(binding, union_of(left))
    return found


def given(context: Context, test: Expression, truth: bool, lower: Callable[[], Result]) -> Result:
    """`lower` an operand that is evaluated only where `test` has that value."""
    narrow = narrowed(context, test, truth)
    wide = {name: context.variables[name] for name in narrow}
    context.variables.update(narrow)
    try:
        return lower()
    finally:
        variables = context.variables
        variables.update({x: wide[x] for x in narrow if variables.get(x) is narrow[x]})
