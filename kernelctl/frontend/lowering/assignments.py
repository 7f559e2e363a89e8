"""Assignment in all its forms."""

import ast
from collections.abc import Sequence
from functools import partial
from itertools import chain, repeat
from typing import Any, NamedTuple

from kernelctl.frontend.arrays import elements as arrays
from kernelctl.frontend.arrays import stores, subscripts
from kernelctl.frontend.arrays.index_arrays import Selection
from kernelctl.frontend.context import Context, Unreachable
from kernelctl.frontend.inference.accumulators import reduce_variable
from kernelctl.frontend.inference.declarations import declared_type
from kernelctl.frontend.inference.joining import home_of
from kernelctl.frontend.inference.unions import is_union
from kernelctl.frontend.iterators.unpacking import unpacked
from kernelctl.frontend.lowering import protocols, reductions
from kernelctl.frontend.lowering.attributes import attribute_of
from kernelctl.frontend.lowering.expressions import combine, read_place
from kernelctl.frontend.lowering.reductions import ElementStep
from kernelctl.frontend.lowering.splitting import for_each, with_operand
from kernelctl.frontend.lowering.variables import named_load, read_name
from kernelctl.frontend.scalars.arithmetic import BINARY, extreme
from kernelctl.frontend.scalars.complex_numbers import PARTS
from kernelctl.frontend.scalars.maths import SCALAR_FUNCTIONS
from kernelctl.frontend.scalars.storing import as_declared
from kernelctl.frontend.scopes.closures import assign_cell, opened
from kernelctl.frontend.source.syntax import unsupported
from kernelctl.frontend.values import (
    NONE,
    Accumulator,
    Aggregate,
    Instance,
    MaybeUnset,
    Scalar,
    Tuple,
    Value,
    View,
    describe,
    is_updated_in_place,
)
from kernelctl.ir import build
from kernelctl.ir.nodes import Assign, Check, Operation
from kernelctl.ir.walk import variables_in


def assign_to(context: Context, target: ast.expr, value: Value, by_loop: bool = False) -> None:
    if is_union(value) and isinstance(target, ast.Tuple | ast.List | ast.Subscript):
        store = partial(assign_to, context, target, by_loop=by_loop)
        for_each(context, value, partial(with_operand, context, target, store))
        return
    if not isinstance(target, ast.Subscript):
        value = context.kept(value, getattr(target, "id", build.TEMPORARY))
    if isinstance(target, ast.Name):
        value = context.rules.value(context, value)
        if isinstance(value, Scalar) and (declared := declared_type(context, target.id)):
            value = as_declared(context, value, declared)
        if assign_cell(context, target.id, value):
            return
        value = opened(context, value)
        if by_loop:
            context.variables[target.id] = MaybeUnset(context.fixed(value, target.id))
        else:
            _set_name(context, target.id, value)
    elif isinstance(target, ast.Subscript):
        context.visit(target, lambda *_: _write(context, _place(context, target), value))
    elif isinstance(target, ast.Tuple | ast.List):
        items = context.visit(target, lambda *_: unpacked(context, value, target.elts))
        for inner, item in zip(target.elts, items, strict=True):
            assign_to(context, inner.value if type(inner) is ast.Starred else inner, item, by_loop)
    elif isinstance(target, ast.Attribute):
        owner = context.stored(target.value)
        if target.attr == "shape" and isinstance(owner, View):
            context.visit(target, lambda *_: _set_shape(context, target, owner, value))
        else:
            context.visit(target, lambda *_: _set_attribute(context, owner, target.attr, value))
    else:
        raise unsupported(target, context.frame.span(target))


def _set_shape(context: Context, target: ast.Attribute, array: View, shape: Value) -> None:
    from kernelctl.frontend.arrays.shape_assignment import with_shape

    assign_to(context, target.value, with_shape(context, target, array, shape))


def _set_attribute(context: Context, owner: Value, name: str, value: Value) -> None:
    if isinstance(owner, View) and name in PARTS:
        part: Any = attribute_of(context, owner, name)
        if part != value:  # as after `a.real += b`
            stores.assign(context, part, context.exact(value))
        return
    if not (isinstance(owner, Aggregate) and owner.cls):
        message = f"cannot assign to the attribute {name!r} of {describe(owner)}"
        if owner == NONE and context.copies > 1:  # one alternative of a union, which may never come
            site = context.site("raise", f"AttributeError: {message}", "AttributeError")
            context.emit(Check(build.FALSE, site, (), context.span))
            raise Unreachable
        raise context.error(message, "only an instance of a class has fields")
    owner.cls.set_attribute(context, owner, name, value)


def _set_name(context: Context, name: str, value: Value) -> None:
    """A step of what a loop carries is assigned in place, and anything else gets a new name."""
    home = home_of(context.variables.get(name))
    is_step = home and isinstance(value, Scalar) and home in variables_in([value.expression])
    if not (home and isinstance(value, Scalar) and is_step and value.element == home.type):
        context.variables[name] = context.fixed(value, name)
        return
    step = value.expression
    value = context.bounded(value).rewritten(lambda x: home if x is step else context.fix(x))
    if type(step) is Operation:
        context.emit(Assign(home, step, context.span))
    context.variables[name] = value


class _Item(NamedTuple):
    """A subscript of an instance."""

    owner: Value
    key: Value

    def read(self, context: Context) -> Value:
        if found := protocols.call_method(context, self.owner, "__getitem__", self.key):
            return found
        raise context.error(f"cannot read an item of {describe(self.owner)}", "define __getitem__")


def _place(context: Context, target: ast.Subscript) -> View | Selection | _Item:
    """What a subscript names, with an array's indices checked."""
    owner = context.evaluate(target.value)
    if protocols.bound_method(context, owner, "__setitem__"):
        key = context.fixed(context.evaluate(target.slice))
        elements = isinstance(owner, Instance) and owner.cls.place(context, owner, key)
        return elements or _Item(owner, key)
    if not isinstance(owner, View):
        hint = "only the items of an array, a list or a dict can be assigned; copy it into one"
        raise context.error(f"cannot assign to an item of {describe(owner)}", hint)
    return subscripts.select(context, owner, target)


def _write(context: Context, place: View | Selection | _Item, value: Value) -> None:
    if isinstance(place, _Item):
        protocols.call_method(context, place.owner, "__setitem__", place.key, value)
    elif isinstance(place, Selection):
        place.write(context.exact(value))
    elif place.axes:
        stores.assign(context, place, context.exact(value))
    else:
        arrays.write(context, place, value)


def _update_in_place(context: Context, view: View, sign: ast.operator, value: Value) -> None:
    if isinstance(sign, ast.MatMult):
        stores.assign_result(context, view, combine(context, sign, view, value))
    else:
        context.rules.update_array(context, view, BINARY[type(sign)], value)


def _reduces(context: Context, statement: ast.stmt) -> bool:
    target = reductions.target_of(statement)
    if not isinstance(target, ast.Name):
        return False
    accumulator = context.variables.get(target.id)
    if not isinstance(accumulator, Accumulator):
        return False
    steps = reductions.variable_steps(context, statement)
    assert steps is not None  # the prange looked at every assignment to the name
    reduce_variable(context, target.id, accumulator, steps)
    return True


def assign(context: Context, node: ast.Assign) -> None:
    if _reduces(context, node):
        return
    if step := reductions.element_step(context, node):
        _fold_into_element(context, node, step)
        return
    first = node.targets[0]
    name = first.id if isinstance(first, ast.Name) else build.TEMPORARY
    value = _right_side(context, first, node.value)
    if isinstance(node.value, ast.Subscript) and isinstance(first, ast.Name):
        value = named_load(context, value, name)
    if len(node.targets) > 1:
        value = context.fixed(context.settled(value, name), name)
    for target in node.targets:
        assign_to(context, target, value)


def _right_side(context: Context, target: ast.expr, node: ast.expr) -> Value:
    """In `u, v = a + 1, b + 1` each new array takes its name, for `inspect`."""
    if not (isinstance(target, ast.Tuple) and isinstance(node, ast.Tuple)):
        return context.inexact(node)
    if any(type(item) is ast.Starred for item in node.elts):
        return context.inexact(node)
    names = chain((getattr(x, "id", build.TEMPORARY) for x in target.elts), repeat(build.TEMPORARY))
    return Tuple(tuple([context.kept(context.inexact(x), next(names)) for x in node.elts]))


def annotated_assign(context: Context, node: ast.AnnAssign) -> None:
    """The annotation holds for the whole function, so `assign_to` applies it."""
    if node.value is not None and not _reduces(context, node):
        assign_to(context, node.target, context.stored(node.value))


def _augmented(context: Context, node: ast.AugAssign, before: Value) -> Value:
    """The target's new value, which is `before` itself if that changed in place."""
    change = context.inexact(node.value)
    if isinstance(before, View):
        _update_in_place(context, before, node.op, context.exact(change))
        return before
    changed = protocols.in_place(context, node.op, before, change)
    return changed or combine(context, node.op, before, change)


def augmented_assign(context: Context, node: ast.AugAssign) -> None:
    if _reduces(context, node):
        return
    if isinstance(node.target, ast.Name):
        before = context.settled(context.visit(node.target, read_name))
        after = _augmented(context, node, before)
        if not is_updated_in_place(before):
            assign_to(context, node.target, after)
        return
    if isinstance(node.target, ast.Attribute):
        owner, name = context.fixed(context.stored(node.target.value)), node.target.attr
        before = context.visit(node.target, lambda *_: attribute_of(context, owner, name))
        after = context.kept(_augmented(context, node, before))
        context.visit(node.target, lambda *_: _set_attribute(context, owner, name, after))
        return
    place = context.visit(node.target, _place)
    if isinstance(place, _Item):
        _write(context, place, _augmented(context, node, place.read(context)))
        return
    if isinstance(place, Selection) and place.is_masked:
        selected: Any = place.read()
        _update_in_place(context, selected, node.op, context.operand(node.value))
        return
    if isinstance(place, Selection):
        if context.parallel_counters and (operator := reductions.is_folding(node.op)):
            place.update(operator, context.operand(node.value))
            return
        picked: Any = context.settled(place.read())
        _update_in_place(context, picked, node.op, context.operand(node.value))
        place.write(picked)
        return
    if place.axes:
        _update_in_place(context, place, node.op, context.operand(node.value))
        return
    reading, may_have_changed = context.gap(), reductions.watch_writes(context)
    value = context.as_scalar(context.stored(node.value), node.value)
    context.node = node.target
    operator = reductions.is_folding(node.op)
    may_update = operator and not may_have_changed(place)
    if operator and may_update and context.rules.update_number(context, place, operator, value):
        return
    with context.into(reading):
        before = arrays.read(context, place)
    arrays.write(context, place, combine(context, node.op, before, value))


def _fold_into_element(context: Context, node: Any, step: ElementStep) -> None:
    """`a[i] = a[i] + v`, in Python's order. The target's indices are those of the operand."""
    value = context.operand(step.operand) if step.swapped else None
    effects, order = len(context.effects), -1 if step.swapped else 1
    may_have_changed, reads = reductions.watch_writes(context), len(context.reads)
    place = context.visit(step.element, _place)
    repeatable = len(context.effects) == effects
    indexing = frozenset[str]().union(*context.reads[reads:])

    def stays(view: View) -> bool:
        """Whether the operand has left both the indices and the elements alone."""
        has_moved = any(indexing & written for written in context.effects[effects:])
        return repeatable and not has_moved and not may_have_changed(view)

    if isinstance(place, _Item):
        operands = [place.read(context), value or context.operand(step.operand)]
        context.node = node.value
        result = _apply(context, step.operator, operands[::order])
        assign_to(context, node.targets[0], result)
        return
    if isinstance(place, Selection) or place.axes:
        operands = [read_place(context, place), value or context.operand(step.operand)]
        unchanged = len(context.effects) == effects or (isinstance(place, View) and stays(place))
        context.node = node.value
        if unchanged and context.parallel_counters and step.operator not in ("min", "max"):
            if isinstance(place, Selection):
                place.fold(step.operator, operands[1])
            else:
                stores.fold_into(context, place, step.operator, operands[1])
            return
        result = _apply(context, step.operator, operands[::order])
        context.node = node.targets[0]
        _write(context, place if unchanged else _place(context, node.targets[0]), result)
        return
    reading = context.gap()
    value = context.as_scalar(value or context.operand(step.operand), step.operand)
    context.node = node.targets[0]
    unchanged = stays(place)
    if unchanged and context.rules.update_number(
        context, place, step.operator, value, step.swapped
    ):
        return
    with context.into(reading):
        before = arrays.read(context, place)
    result = _apply(context, step.operator, [before, value][::order])
    _write(context, place if unchanged else _place(context, node.targets[0]), result)


def _apply(context: Context, operator: str, operands: Sequence[Value]) -> Value:
    if operator in ("min", "max"):
        return extreme(context, operator, [context.as_scalar(x) for x in operands])
    if operator in ("minimum", "maximum", "fmin", "fmax"):
        function = partial(SCALAR_FUNCTIONS[f"numpy.{operator}"], context)
        return context.rules.ufunc(context, f"np.{operator}", function, operands)
    return context.exact(context.rules.binary(context, operator, *operands))
