"""Statements that fold a value into a variable or an element: `s += v`, `a[i] = max(a[i], v)`."""

import ast
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from kernelctl.frontend.arrays import elements as arrays
from kernelctl.frontend.context import Context
from kernelctl.frontend.inference.forms import cases_of
from kernelctl.frontend.inference.joining import is_newer
from kernelctl.frontend.lowering.variables import outer_symbol
from kernelctl.frontend.scalars.arithmetic import (
    BINARY,
    LOGICAL,
    exact_type,
    extreme,
    require_comparable,
    result_type,
)
from kernelctl.frontend.scalars.complex_numbers import INSEPARABLE
from kernelctl.frontend.scalars.float_errors import check_fit
from kernelctl.frontend.scalars.mixed import promoted_type
from kernelctl.frontend.scalars.numbers import cast, checked, convert, joined, operate
from kernelctl.frontend.scalars.storing import as_element
from kernelctl.frontend.source.symbols import Library
from kernelctl.frontend.source.syntax import is_whole
from kernelctl.frontend.state import ArrayWrite
from kernelctl.frontend.values import Scalar, View, literal
from kernelctl.ir import build
from kernelctl.ir.intervals import lies_in
from kernelctl.ir.nodes import Expression, If, Update, Variable
from kernelctl.ir.signature import ScalarType
from kernelctl.ir.types import limits

FOLDING = frozenset(["add", "subtract", "multiply", "and", "or", "xor"])
_CALLS = {
    **{Library(f"builtins.{name}"): name for name in ("min", "max")},
    **{Library(f"numpy.{name}"): name for name in ("minimum", "maximum", "fmin", "fmax")},
}


class Step(NamedTuple):
    """`operator` is one of the IR's reductions, or "subtract"."""

    operator: str
    operand: ast.expr
    logical: bool = False  # spelt `and` or `or`


def target_of(statement: ast.stmt) -> ast.expr | None:
    if isinstance(statement, ast.Assign):
        return statement.targets[0] if len(statement.targets) == 1 else None
    return statement.target if isinstance(statement, ast.AugAssign | ast.AnnAssign) else None


def same_text(first: Any, second: Any) -> bool:
    pending = [(first, second)]
    while pending:
        left, right = pending.pop()
        if isinstance(left, ast.expr_context):
            continue
        if type(left) is not type(right):
            return False
        if isinstance(left, ast.AST):
            pending += [(getattr(left, x, None), getattr(right, x, None)) for x in left._fields]
        elif isinstance(left, list) and len(left) == len(right):
            pending += zip(left, right, strict=True)
        elif left != right:
            return False
    return True


def _split(context: Context, node: Any) -> tuple[str, list[ast.expr]] | None:
    """The operator and operands of an expression that could be a step of a reduction."""
    if isinstance(node, ast.BinOp) and BINARY.get(type(node.op)) in FOLDING:
        return BINARY[type(node.op)], [node.left, node.right]
    if isinstance(node, ast.BoolOp):
        return "and" if isinstance(node.op, ast.And) else "or", node.values
    if isinstance(node, ast.Call) and not node.keywords:
        callee = outer_symbol(context, node.func)
        name = _CALLS.get(callee) if isinstance(callee, Library) else None
        if name and (len(node.args) == 2 or (name in ("min", "max") and len(node.args) > 2)):
            return name, node.args
    return None


def family_of(operator: str) -> str:
    return "add" if operator == "subtract" else operator


def variable_steps(context: Context, statement: ast.stmt) -> list[Step] | None:
    """What a statement folds into the variable that it assigns, if that is all that it does."""
    target = target_of(statement)
    if not isinstance(target, ast.Name):
        return None
    if isinstance(statement, ast.AugAssign):
        operator = BINARY.get(type(statement.op))
        return [Step(operator, statement.value)] if operator and operator in FOLDING else None
    # Look for the variable under operators of one family. Each entry links to the steps above it.
    family = None
    pending: list[tuple[Any, Any]] = [(statement.value, None)]  # type: ignore[attr-defined]
    while pending:
        node, above = pending.pop()
        if isinstance(node, ast.Name) and node.id == target.id and above:
            steps: list[Step] = []
            while above:
                (operator, operands, chosen, logical), above = above
                steps += [Step(operator, x, logical) for x in operands if x is not chosen]
            return _short_circuited(steps)
        if (split := _split(context, node)) and family_of(split[0]) == (
            family or family_of(split[0])
        ):
            operator, operands = split
            family, logical = family_of(operator), isinstance(node, ast.BoolOp)
            for operand in operands[:1] if operator == "subtract" else operands:
                pending.append((operand, ((operator, operands, operand, logical), above)))
    return None


def _short_circuited(steps: list[Step]) -> list[Step]:
    """`s = s and a and b` is one step, since `a` may be what makes `b` safe to evaluate."""
    if len(steps) < 2 or not all(step.logical for step in steps):
        return steps
    operands = sorted((step.operand for step in steps), key=lambda x: (x.lineno, x.col_offset))
    whole = ast.BoolOp(ast.And() if steps[0].operator == "and" else ast.Or(), operands)
    return [steps[0]._replace(operand=ast.copy_location(whole, operands[0]))]


def step_type(context: Context, operator: str, left: ScalarType, right: ScalarType) -> ScalarType:
    if operator in FOLDING:
        return result_type(context, operator, left, right)
    if (result := joined(left, right)) is None:
        message = f"no one type holds every {operator} of {left} and {right}, as an update needs"
        raise context.error(message, "cast one side with u64() or i64()")
    return ScalarType(result.element, result.weak and operator in ("min", "max"))


def signed(operator: str, value: Expression) -> Expression:
    return operate("negate", value) if operator == "subtract" else value


class ElementStep(NamedTuple):
    """`element = operator(element, operand)`, or with the two operands `swapped`."""

    operator: str
    element: ast.Subscript
    operand: ast.expr
    swapped: bool


def element_step(context: Context, statement: ast.Assign) -> ElementStep | None:
    target = target_of(statement)
    if not isinstance(target, ast.Subscript) or isinstance(statement.value, ast.BoolOp):
        return None
    operator, operands = _split(context, statement.value) or ("", [])
    if len(operands) != 2 or any(isinstance(x, ast.Starred) for x in operands):
        return None
    for side in (0,) if operator == "subtract" else (0, 1):
        if isinstance(element := operands[side], ast.Subscript) and same_text(element, target):
            return ElementStep(operator, element, operands[1 - side], swapped=bool(side))
        if context.parallel_counters and is_whole(target) and same_text(element, target.value):
            return ElementStep(operator, target, operands[1 - side], swapped=bool(side))
    return None


def is_folding(sign: ast.operator) -> str | None:
    name = BINARY.get(type(sign))
    return name if name in FOLDING else None


def watch_writes(context: Context) -> Callable[[View], bool]:
    """A test of whether anything lowered from now on may have changed an array."""
    start = len(context.effects)

    def may_have_changed(view: View) -> bool:
        written = [origins for origins in context.effects[start:] if origins]
        # Two arguments can be one array. A prange's author vouches that it does not matter.
        if context.parallel_counters and not context.serial:
            return any(x & view.origins and not _is_apart(context, x, view) for x in written)
        return bool(written)

    return may_have_changed


def _is_apart(context: Context, effect: frozenset[str], view: View) -> bool:
    """Whether it wrote another local array, such as a function's scratch or a random stream."""
    if not isinstance(effect, ArrayWrite) or effect.base not in context.allocations:
        return False
    base = view.root.base
    return base != effect.base if base in context.allocations else is_newer(effect.base, base)


def update_number(
    context: Context, view: View, operator: str, value: Scalar, swapped: bool = False
) -> bool:
    """`a[i] += v` for one element. False if that takes a load and a store, as a check does."""
    type, value = promoted_type(value), checked(value)
    result, to = step_type(context, operator, ScalarType(view.element), type).element, view.element
    if context.handlers and operator not in ("min", "max"):
        check_fit(context, value, result)
    is_weak = [case.type.weak for case in cases_of(value)]
    must_fit = to.is_integer and (result.is_float or to.kind == "int" or any(is_weak))
    if not (must_fit and context.checks_overflow):
        return update_element(context, view, operator, value, swapped)
    if operator in ("min", "max") and not result.is_float and (to.kind == "int" or all(is_weak)):
        # It has to fit only where it wins.
        inward, end = ("min", limits(to)[1]) if operator == "min" else ("max", limits(to)[0])
        winner = as_element(context, extreme(context, inward, [value, literal(end)]), to)
        return update_element(context, view, operator, Scalar(winner), swapped)
    if result == to and (operator not in ("min", "max") or lies_in(value.interval, to)):
        return update_element(context, view, operator, value, swapped)
    if shared := _sharing_counters(context, view):
        context.in_order.update(shared)
        message = f"{view.name!r} is {to} and this update is {result}, so it is checked in order"
        context.remark("widening", message, f"cast the term with {to}() to run it in parallel")
    return False


def _sharing_counters(context: Context, view: View) -> list[Expression]:
    """Those of the enclosing pranges whose iterations may meet at an element."""
    sources = {context.index_sources.get(index) for index in view.start}
    return [counter for counter in context.parallel_counters if counter not in sources]


def update_element(
    context: Context, view: View, operator: str, value: Scalar, swapped: bool = False
) -> bool:
    """Emit an Update, unless only a load and a store keep Python's meaning."""
    element = step_type(context, operator, ScalarType(view.element), promoted_type(value)).element
    value = replace(value, cases=())
    operator = LOGICAL.get(operator, operator) if element.is_bool else operator
    if element.is_complex and operator in INSEPARABLE:
        context.in_order.update(_sharing_counters(context, view))
        operands = context.as_scalar(arrays.read(context, view)), value
        result = build.apply(operator, *(convert(context, x, element) for x in operands))
        arrays.write(context, view, Scalar(result))
        return True
    if operator in ("min", "max") and not element.is_inexact:
        value = context.exact(value)
        held = Scalar(Variable(view.name, view.element))
        require_comparable(context, held, value)
        wide = exact_type(held, value)
        if wide is None:
            context.in_order.update(_sharing_counters(context, view))
            return False
        operand = cast(value, wide)
    else:
        operand = convert(context, value, element)
    if operator in ("min", "max") and element.is_float and swapped:
        return _update_swapped(context, view, operator, operand)
    _emit_update(context, view, family_of(operator), signed(operator, operand))
    return True


def _emit_update(context: Context, view: View, operator: str, operand: Expression) -> None:
    arrays.note_write(context, view)
    context.reads.append(view.origins)
    context.emit(Update(view.root, view.start, operator, operand, context.span))


def _update_swapped(context: Context, view: View, operator: str, operand: Expression) -> bool:
    """`a[k] = max(v, a[k])` keeps a NaN from `v`, and drops one from the array."""
    if not _sharing_counters(context, view):
        return False
    operand = context.share(operand)
    with context.into([]) as keeping:
        _emit_update(context, view, f"{operator}imum", operand)
    with context.into([]) as dropping:
        _emit_update(context, view, f"f{operator}", operand)
    is_nan = operate("not_equal", operand, operand)
    context.emit(dropping if is_nan == build.FALSE else If(is_nan, keeping, dropping, context.span))
    return True
