"""Expressions that may skip an operand: `and`, `or`, chained comparisons and `a if c else b`."""

import ast
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from kernelctl.frontend.arrays import elementwise
from kernelctl.frontend.context import Context
from kernelctl.frontend.emitting import escaped
from kernelctl.frontend.inference.branching import branch
from kernelctl.frontend.inference.forms import cases_of, refuse_stand_ins
from kernelctl.frontend.inference.joining import Merge, join_of, merged_type
from kernelctl.frontend.inference.merges import VALUE
from kernelctl.frontend.inference.unions import is_union, possible, union_of
from kernelctl.frontend.iterators.iteration import is_iterable
from kernelctl.frontend.lowering import protocols
from kernelctl.frontend.lowering.builtins import element_type
from kernelctl.frontend.lowering.library import call_library
from kernelctl.frontend.lowering.splitting import for_each, split
from kernelctl.frontend.scalars.arithmetic import COMPARING, compare
from kernelctl.frontend.scalars.numbers import WEAK_INT, any_of, both, either, negation, truth
from kernelctl.frontend.scopes.closures import closure_class
from kernelctl.frontend.source.parsing import ParsedFunction
from kernelctl.frontend.source.symbols import Library, scalar_type_of
from kernelctl.frontend.state import Edge
from kernelctl.frontend.text.classes import text_class
from kernelctl.frontend.values import (
    NONE,
    UNSET,
    DataType,
    Instance,
    Pending,
    Scalar,
    Static,
    Tuple,
    Value,
    View,
    describe,
    identity_of,
    literal,
)
from kernelctl.ir import build
from kernelctl.ir.nodes import Check, Constant, Expression
from kernelctl.ir.types import BOOL, F64


def _recorded(context: Context, node: ast.expr, value: Value) -> Value:
    context.record(node, "value", {VALUE: merged_type(join_of([value]).form)})
    return value


def _branch(context: Context, test: Expression, *sides: Callable[[], Value]) -> Value:
    """One of two values, where either operand may assign variables with `:=`."""
    names = dict.fromkeys(context.frame.function.assigned_in_expressions)
    if not names or type(test) is Constant:
        return branch(context, test, *sides)
    merge, before, edges = Merge.starting(context), context.variables, list[Edge]()

    def changed(edge: Edge) -> list[str]:
        return [x for x in names if edge.variables.get(x) is not before.get(x)]

    def lower(side: Callable[[], Value]) -> Value:
        context.variables = dict(before)
        value = side()
        edges.append(edge := context.edge())
        if changed(edge):
            edge.draft.append([])  # what will be assigned here must not be speculated
        return value

    value = branch(context, test, *(partial(lower, side) for side in sides))
    context.variables, drafts = dict(before), [edge.draft for edge in edges]
    for name in dict.fromkeys(name for edge in edges for name in changed(edge)):
        bindings = [edge.variables.get(name, UNSET) for edge in edges]
        context.variables[name] = merge.value(context, drafts, bindings, name)[0]
    return value


def conditional(context: Context, node: ast.IfExp) -> Value:
    test = condition(context, node.test)
    arms = (partial(context.stored, arm) for arm in (node.body, node.orelse))
    value = _branch(context, test, *arms)
    return value if type(test) is Constant else _recorded(context, node, value)


def truth_of(context: Context, value: Value, node: Any = None) -> Expression:
    if is_union(value):
        return _for_each(context, value, lambda x: truth_of(context, x, node))
    for name in "__bool__", "__len__":
        if answer := protocols.call_method(context, value, name):
            return truth(context.as_scalar(context.exact(answer), node))
    if isinstance(value, Instance):
        return build.TRUE
    if isinstance(value, Tuple):
        return build.TRUE if value.items else build.FALSE
    if isinstance(value, Static):
        return build.TRUE if value.symbol else build.FALSE
    if isinstance(value, View | Pending):
        value = call_library("python.only_element", context, value)
    return truth(context.as_scalar(value, node))


def _for_each(context: Context, union: Value, test: Callable[[Value], Expression]) -> Expression:
    return for_each(context, union, lambda x: Scalar(test(x))).expression


def condition(context: Context, node: ast.expr) -> Expression:
    """Whether an expression is true. The operands of `and` and `or` then need no common type."""
    if isinstance(node, ast.BoolOp):
        return context.visit(node, _logical_condition)

    def lower() -> Scalar:
        value = context.exact(context.admitted(context.visit(node), node))
        return Scalar(truth_of(context, context.settled(value), node))

    return split(context, node, lower).expression


def _logical_condition(context: Context, node: ast.BoolOp) -> Expression:
    def operand(item: ast.expr) -> Value:
        return Scalar(condition(context, item))

    return context.as_scalar(_short_circuit(context, node, operand)[0]).expression


def logical(context: Context, node: ast.BoolOp) -> Value:
    value, merged = _short_circuit(context, node, context.evaluate)
    return _recorded(context, node, value) if merged else value


def _short_circuit(
    context: Context, node: ast.BoolOp, operand: Callable[[ast.expr], Value]
) -> tuple[Value, bool]:
    value, merged = operand(node.values[0]), False
    # Kept apart from the value, since converting a value can change whether it is true.
    test = truth_of(context, value, node.values[0])
    is_and = isinstance(node.op, ast.And)
    for item in node.values[1:]:
        if type(test) is Constant and test.value != is_and:
            break
        tested = None if item is node.values[-1] else item
        if type(test) is Constant:
            value = operand(item)
            test = truth_of(context, value, item) if tested else test
            continue
        merged = True
        value, test = _step(context, is_and, value, test, partial(operand, item), tested)
    return value, merged


def _step(
    context: Context,
    is_and: bool,
    value: Value,
    test: Expression,
    operand: Callable[[], Value],
    node: ast.expr | None,
) -> tuple[Value, Expression]:
    """One more operand. The last has no `node`, since nothing asks whether it is true."""
    decided = Scalar(Constant(build.TRUE.type, not is_and), getattr(value, "weak", True))
    if isinstance(value, Scalar) and value.element.is_bool:
        first = decided if not value.cases else replace(value, expression=decided.expression)
        result = context.shallow(
            _branch(context, test, *[operand, lambda: first][:: 1 if is_and else -1])
        )
        if isinstance(result, Scalar) and not result.element.is_bool:
            result = context.shared(result)
        return result, truth_of(context, result, node) if node else test
    if is_union(value) and not is_and:
        value = union_of(x for x in possible(value) if x.value != NONE)

    def following() -> Value:
        second = operand()
        second = context.shared(second) if isinstance(second, Scalar) else second
        return Tuple((second, Scalar(truth_of(context, second, node)) if node else decided))

    pairs = [following, lambda: Tuple((value, decided))][:: 1 if is_and else -1]
    pair: Any = _branch(context, test, *pairs)
    return pair.items[0], pair.items[1].expression


def comparison(context: Context, node: ast.Compare) -> Value:
    match node:
        case ast.Compare(ast.Name(name), [sign], [ast.Name(other)]) if name == other:
            # Python takes an item that is the very same object as equal, even if it is NaN.
            held = context.variables.get(name)
            if type(sign) in COMPARING and isinstance(held, Tuple) and not held.cls:
                return literal(isinstance(sign, ast.Eq | ast.LtE | ast.GtE))
    if len(node.ops) == 1 and isinstance(node.ops[0], ast.Is | ast.IsNot):
        sides = [context.exact(context.stored(side)) for side in (node.left, *node.comparators)]
        return _relation(context, node.ops[0], *sides)
    if len(node.ops) > 1 or type(node.ops[0]) not in COMPARING:
        return _chain(context, context.evaluate(node.left), node.ops, node.comparators)
    left, right = context.inexact(node.left), context.inexact(node.comparators[0])
    if not (isinstance(left, Scalar) and isinstance(right, Scalar)):
        left, right = context.exact(left), context.exact(right)
    if elementwise.any_array(left, right):
        return context.rules.compare_arrays(context, COMPARING[type(node.ops[0])], left, right)
    return _relation(context, node.ops[0], left, right)


def _chain(context: Context, left: Value, signs: list[ast.cmpop], rest: list[ast.expr]) -> Value:
    is_search = isinstance(signs[0], ast.In | ast.NotIn)
    right = context.evaluate_listed(rest[0]) if is_search else context.evaluate(rest[0])
    if len(signs) == 1:
        return _relation(context, signs[0], left, right)
    right = context.fixed(right)
    result = _relation(context, signs[0], left, right)

    def remainder() -> Value:
        return context.visit(context.node, lambda *_: _chain(context, right, signs[1:], rest[1:]))

    failed = Scalar(build.FALSE, result.weak)
    return context.shallow(_branch(context, result.expression, remainder, lambda: failed))


def _relation(context: Context, sign: ast.cmpop, left: Value, right: Value) -> Scalar:
    if isinstance(sign, ast.Is | ast.IsNot) and NONE in (left, right) and is_union(left):
        is_none = any_of(x.flag for x in possible(left) if x.value == NONE)
        return Scalar(negation(is_none) if isinstance(sign, ast.IsNot) else is_none, weak=True)
    if is_union(left):
        return for_each(context, left, lambda x: _relation(context, sign, x, right))
    if is_union(right):
        return for_each(context, right, lambda x: _relation(context, sign, left, x))
    if isinstance(left, Scalar) and isinstance(right, Scalar) and type(sign) in COMPARING:
        return compare(context, COMPARING[type(sign)], left, right)
    if type(sign) in COMPARING and (answer := protocols.compare(context, sign, left, right)):
        return context.as_scalar(context.exact(answer))
    is_search = isinstance(sign, ast.In | ast.NotIn)
    if is_search and (answer := protocols.call_method(context, right, "__contains__", left)):
        result = truth_of(context, answer)
    elif isinstance(sign, ast.Is | ast.IsNot) and (identity_of(left) or identity_of(right)):
        ours, theirs = identity_of(left), identity_of(right)
        result = build.apply("equal", ours, theirs) if ours and theirs else build.FALSE
    elif isinstance(sign, ast.Is | ast.IsNot) and (
        same := protocols.identical(context, left, right)
    ):
        result = truth_of(context, same)
    elif isinstance(sign, ast.Is | ast.IsNot) and _is_true_or_false(right):
        result = _is_boolean(context, left, truth(context.as_scalar(right)) == build.TRUE)
    elif isinstance(sign, ast.Is | ast.IsNot):
        if not (isinstance(left, Static) or isinstance(right, Static)):
            message = "'is' compares only with None, True and False"
            raise context.error(message, "use == for numbers")
        result = literal(_identity(left) == _identity(right)).expression
    elif is_search and all(map(_is_text, (left, right))):
        result = literal(left.symbol in right.symbol).expression  # type: ignore[union-attr]
    elif is_search and not isinstance(right, Tuple):
        if not is_iterable(context, right):
            hint = "it takes a tuple, an array, a range, a container or a generator"
            raise context.error(f"'in' cannot search {describe(right)}", hint)
        result = truth_of(context, call_library("iterables.contains", context, right, left))
    elif is_search and isinstance(right, Tuple):
        left, result = context.fixed(left), build.FALSE
        for item in right.items:
            result = context.share(either(result, _equal(context, left, item)))
    elif isinstance(sign, ast.Eq | ast.NotEq):
        result = _equal(context, left, right)
    elif isinstance(left, Tuple) and isinstance(right, Tuple):
        return _in_order(context, sign, left.items, right.items)
    else:
        return compare(context, COMPARING[type(sign)], *map(context.as_scalar, (left, right)))
    opposite = isinstance(sign, ast.IsNot | ast.NotIn | ast.NotEq)
    return Scalar(negation(result) if opposite else result, weak=True)


def _in_order(
    context: Context, sign: ast.cmpop, left: Sequence[Value], right: Sequence[Value]
) -> Scalar:
    """Tuples compare as the first items that differ do, or else as their lengths."""
    if not (left and right):
        return _relation(context, sign, literal(len(left)), literal(len(right)))
    first, second = context.fixed(left[0]), context.fixed(right[0])
    if len(left) == len(right) == 1 and isinstance(first, Scalar):
        return _relation(context, sign, first, second)

    def plain(compute: Callable[..., Scalar], *operands: Any) -> Callable[[], Value]:
        return lambda: Scalar(compute(context, sign, *operands).expression, weak=True)

    sides = plain(_in_order, left[1:], right[1:]), plain(_ordered, first, second)
    return context.shallow(branch(context, _tied(context, first, second), *sides))


def _tied(context: Context, first: Value, second: Value) -> Expression:
    """An entry of a heap, as `(time, number, task)`, may end with what is never compared."""
    if any(_is_function(context, x.value) for side in (first, second) for x in possible(side)):
        context.limit(build.FALSE, "value", "a comparison of tuples reaches a function")
        return build.FALSE
    return _equal(context, first, second)


def _is_function(context: Context, value: Value) -> bool:
    if isinstance(value, Static):
        return isinstance(value.symbol, ParsedFunction | Library)
    cls = value.cls if isinstance(value, Instance) else None
    return bool(
        cls
        and not cls.host
        and (closure_class(value) or protocols.bound_method(context, value, "__call__"))
    )


def _ordered(context: Context, sign: ast.cmpop, first: Value, second: Value) -> Scalar:
    """Items that have no order are a TypeError only if the earlier ones tie."""
    if is_union(first):
        return for_each(context, first, lambda x: _ordered(context, sign, x, second))
    if is_union(second):
        return for_each(context, second, lambda x: _ordered(context, sign, first, x))
    sides: Any = first, second
    is_own = any(isinstance(x, Instance) and x.cls.host and not x.cls.builtin for x in sides)
    if is_own and (answer := protocols.compare(context, sign, first, second)):
        return context.as_scalar(context.exact(answer))
    is_dict = any(isinstance(x, Instance) and x.cls.builtin == "builtins.dict" for x in sides)
    if not (is_own or is_dict or NONE in sides or any(_is_function(context, x) for x in sides)):
        return _relation(context, sign, first, second)
    text = escaped(f"TypeError: cannot order {describe(first)} and {describe(second)}")
    context.emit(Check(build.FALSE, context.site("raise", text, "TypeError"), (), context.span))
    return literal(False)


def _is_text(value: Value) -> bool:
    return isinstance(value, Static) and isinstance(value.symbol, str)


def _is_true_or_false(value: Value) -> bool:
    return isinstance(value, Scalar) and value.type == (BOOL, True) and value.known is not None


def _is_boolean(context: Context, value: Value, wanted: bool) -> Expression:
    """`value is True` or `value is False`, which none of NumPy's booleans is."""
    if not isinstance(value, Scalar):
        return build.FALSE
    cases, hint = cases_of(value), "use ==, or test the value itself"
    types = [case.type for case in cases]
    if WEAK_INT in types and (BOOL, True) not in types:  # a reduction makes integers of booleans
        raise context.error("'is' cannot tell a boolean from an integer", hint)
    if any(case.type == (BOOL, False) for case in cases):
        error = context.error("'is' cannot tell whether this boolean is Python's or NumPy's", hint)
        refuse_stand_ins(context, BOOL, error)
    is_pythons = any_of(case.flag for case in cases if case.type == (BOOL, True))
    return both(is_pythons, truth(value) if wanted else negation(truth(value)))


def _is_dtype(value: Value) -> bool:
    return isinstance(value, Static) and isinstance(value.symbol, DataType)


def _identity(value: Value) -> Any:
    """What `is` compares. `f32` and `np.float32` are one class, which is not its dtype."""
    is_class = isinstance(value, Static) and not _is_dtype(value)
    return (is_class and scalar_type_of(value.symbol)) or value  # type: ignore[union-attr]


def _equal(context: Context, left: Value, right: Value) -> Expression:
    if is_union(left) or is_union(right):
        return _relation(context, ast.Eq(), left, right).expression
    if answer := protocols.compare(context, ast.Eq(), left, right):
        return truth_of(context, answer)
    if isinstance(left, Tuple) and isinstance(right, Tuple):
        result: Expression = literal(len(left.items) == len(right.items)).expression
        for first, second in zip(left.items, right.items, strict=False):
            result = context.share(both(result, _equal(context, first, second)))
        return result
    if isinstance(left, Static) and isinstance(right, Static):
        if any(map(_is_dtype, (left, right))) and any(map(_is_text, (left, right))):
            elements = {element_type(context, side, F64) for side in (left, right)}
            return literal(len(elements) == 1).expression
        kinds = [scalar_type_of(side.symbol) for side in (left, right)]
        same = kinds[0].element == kinds[1].element if kinds[0] and kinds[1] else left == right
        return literal(same).expression
    plain = [x for x in (left, right) if isinstance(x, Tuple) or getattr(x, "weak", False)]
    if NONE in (left, right) or set(map(type, plain)) == {Tuple, Scalar}:
        return build.FALSE
    if any(isinstance(x, Scalar) and text_class(y) for x, y in ((left, right), (right, left))):
        return build.FALSE
    return compare(context, "equal", context.as_scalar(left), context.as_scalar(right)).expression
