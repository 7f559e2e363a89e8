"""Recognise the recurrences of a loop: what it does to each variable that it carries.

    total += x[i]                          a reduction: nothing else reads `total`
    total += x[i]; out[i] = total          a scan
    k += 2                                 an induction variable
    if x[i] < best: best = x[i]; at = i    an argmin, of `best` and `at`

Only a reduction can be split among lanes or threads as it stands.
"""

import math
from typing import Literal, NamedTuple

from kernelctl.ir.build import FALSE, TRUE, constant
from kernelctl.ir.loops import Loop
from kernelctl.ir.nodes import (
    Assign,
    Constant,
    Expression,
    For,
    Let,
    Operation,
    Reduce,
    Update,
    Variable,
)
from kernelctl.ir.operators import REDUCTIONS
from kernelctl.ir.types import Type, limits
from kernelctl.ir.walk import defines, reads, walk

_FLOAT_IDENTITIES = {"add": -0.0, "multiply": 1.0, "fmin": math.nan, "fmax": math.nan}
IMPROVES = {
    "min": "less",
    "max": "greater",
}  # how a rival compares with an extreme that it replaces
_MIRRORS = {"less": "greater", "greater": "less"}

Kind = Literal["reduction", "induction", "scan", "argmin", "argmax", "other"]


def identity(operator: str, type: Type) -> Constant:
    """The value that leaves any other unchanged when combined on its right."""
    least = operator in ("min", "minimum", "fmin")
    if type.is_float:
        return constant(type, _FLOAT_IDENTITIES.get(operator, math.inf if least else -math.inf))
    low, high = limits(type.element)
    neutral = {"add": 0, "or": 0, "xor": 0, "multiply": 1, "and": -1}
    return constant(type, neutral.get(operator, high if least else low))


def is_regroupable(update: Update) -> bool:
    """Whether values may be combined with each other, in the element's type, before the element."""
    element, type = update.array.element, update.value.type
    wraps = update.operator in ("add", "multiply", "and", "or", "xor")
    return element == type or (wraps and element.is_integer and type.is_integer)


def reduction_operator(loop: Loop, variable: Variable) -> str | None:
    """The operator, if each iteration just combines `variable` with something free of it."""
    running = {variable.name}  # the variable, and the values on their way back into it
    operators = set()
    for statement in walk(loop.body):
        uses = [x.name for x in reads(statement) if x.name in running]
        if isinstance(statement, Assign | Reduce) and statement.variable == variable:
            if isinstance(statement, Assign) and statement.value in (TRUE, FALSE):
                operators.add("or" if statement.value == TRUE else "and")
            elif bool(uses) == isinstance(statement, Reduce):
                return None
            if isinstance(statement, Reduce):
                operators.add(statement.operator)
        elif uses:
            if not isinstance(statement, Let):
                return None
            if isinstance(statement.value, Operation):
                operators.add(_continued(statement.value, running))
            running.add(statement.variable.name)
    operators.discard("select")
    return operators.pop() if len(operators) == 1 and operators <= REDUCTIONS else None


def _continued(operation: Operation, running: set[str]) -> str:
    """The reduction that `operation` continues, "select" if it only chooses, or "" if neither."""
    operator = operation.operator
    flags = [isinstance(x, Variable) and x.name in running for x in operation.operands]
    if operator == "select":
        return operator if flags == [False, True, True] else ""
    if operator in ("muladd", "subtract"):
        return "add" if flags in ([False, False, True], [True, False]) else ""
    # Python's min and max skip a NaN only on the right.
    ordered = operator in ("min", "max") and operation.type.is_float
    return operator if flags == [True, False] or (flags == [False, True] and not ordered) else ""


def is_declared_reduction(loop: For, variable: Variable) -> bool:
    """Whether only `prange` reductions change it, so the source has allowed any order."""
    return not any(isinstance(x, Assign) and x.variable == variable for x in walk(loop.body))


class Step(NamedTuple):
    """`variable = operator(current, operand)`, where `current` is a snapshot of the variable.

    For a "select", it is `variable = operand if condition else current`.
    """

    assign: Assign
    operator: str
    current: Variable
    operand: Expression
    condition: Expression | None = None


class Recurrences:
    """Of one simplified loop."""

    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        statements = list(walk(loop.body))
        self._values = {x.variable: x.value for x in statements if isinstance(x, Let)}
        self._inside = {variable for x in (loop, *statements) for variable in defines(x)}
        changes: dict[Variable, list[Assign | Reduce]] = {}
        for change in statements:
            if isinstance(change, Assign | Reduce) and change.variable not in self._inside:
                changes.setdefault(change.variable, []).append(change)
        sole = (first for first, *more in changes.values() if not more and first in loop.body)
        steps = (self.step(x) for x in sole if isinstance(x, Assign))
        # For each outer variable that is assigned once, and in every iteration that finishes.
        self.steps = {step.assign.variable: step for step in steps if step}

    def step(self, assign: Assign) -> Step | None:
        """What an assignment does, if it combines its variable with one other value."""
        operation = self._operation(assign.value)
        if operation is None:
            return None
        operator, operands = operation.operator, operation.operands
        forms: list[tuple[Expression, ...]]
        if operator == "select":
            forms = [(operands[2], operands[1], operands[0])]
        elif len(operands) == 2:
            # Python's min and max skip a NaN only on the right.
            is_ordered = operator in IMPROVES and operation.type.is_float
            commutes = operator in REDUCTIONS and not is_ordered
            forms = [operands, operands[::-1]] if commutes else [operands]
        else:
            return None
        for current, *rest in forms:
            if isinstance(current, Variable) and self._values.get(current) == assign.variable:
                return Step(assign, operator, current, *rest)
        return None

    def is_induction(self, step: Step) -> bool:
        """Whether it adds the same integer in every iteration."""
        is_sum = step.operator in ("add", "subtract") and step.current.type.is_integer
        return is_sum and step.operand not in self._inside

    def tracked_extreme(self, step: Step) -> Step | None:
        """The running minimum or maximum whose changes the step records, in an index or a flag."""
        if step.operator not in ("select", "or", "and"):
            return None
        test = self._operation(step.condition or step.operand)
        if step.operator == "and":  # which clears its flag at a change
            test = self._operation(test.operands[0]) if test and test.operator == "not" else None
        for extreme in self.steps.values():
            if test and (order := IMPROVES.get(extreme.operator)):
                pair = extreme.operand, extreme.current
                if (test.operator, test.operands) in ((order, pair), (_MIRRORS[order], pair[::-1])):
                    return extreme
        return None

    def kind(self, variable: Variable) -> Kind:
        if reduction_operator(self._loop, variable):
            return "reduction"
        if (own := self.steps.get(variable)) is None:
            return "other"
        for step in self.steps.values():
            extreme = self.tracked_extreme(step) if step.operator == "select" else None
            if extreme and own in (step, extreme):
                return "argmin" if extreme.operator == "min" else "argmax"
        if self.is_induction(own):
            return "induction"
        combines = own.operator in REDUCTIONS or own.operator == "subtract"
        return "scan" if combines and not self._depends(own.operand, own.current) else "other"

    def _operation(self, value: Expression) -> Operation | None:
        found = self._values.get(value) if isinstance(value, Variable) else None
        return found if isinstance(found, Operation) else None

    def _depends(self, value: Expression, source: Variable) -> bool:
        """Whether a value may be computed from `source`. Another variable's snapshot may be."""
        tainted = {source}
        for statement in walk(self._loop.body):
            if any(x in tainted or x.mutable for x in reads(statement)):
                tainted.update(defines(statement))
        return value in tainted
