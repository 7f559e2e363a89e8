"""Access to single elements: bounds checks, loads, stores, allocation and constant tables."""

import ast
from collections.abc import Callable, Sequence
from typing import Any

from kernelctl.errors import CompileError
from kernelctl.frontend.context import Context
from kernelctl.frontend.emitting import escaped
from kernelctl.frontend.inference.forms import NumberForm
from kernelctl.frontend.inference.joining import (
    assemble,
    deferred_of,
    join_of,
    leaves_of,
    merged_type,
)
from kernelctl.frontend.inference.merges import VALUE
from kernelctl.frontend.limits import MAX_RANK
from kernelctl.frontend.scalars.numbers import both, cast, choose, operate, whole_number
from kernelctl.frontend.scalars.storing import as_element
from kernelctl.frontend.source.guards import is_hidden
from kernelctl.frontend.state import ArrayWrite
from kernelctl.frontend.values import (
    CONSTANT,
    LOCAL,
    READ_ONLY,
    Scalar,
    Tuple,
    Value,
    View,
    describe,
)
from kernelctl.ir import build
from kernelctl.ir.nodes import (
    Allocate,
    Constant,
    Expression,
    For,
    Index,
    Load,
    Schedule,
    Store,
    Table,
    Variable,
)
from kernelctl.ir.signature import MAX_DIMENSION
from kernelctl.ir.types import I64, POINTER, U64, Type, packed

_FILLING = Schedule(fusible=True)


def checked_index(
    context: Context, value: Value, extent: Expression, place: str, subject: str, node: Any
) -> Variable:
    """An index that is in range. `place` says, for a fault, what it indexes."""
    if isinstance(value, Scalar) and value.element.is_bool:
        raise context.error("an index cannot be a boolean", "convert it with int()", node)
    is_unsigned = isinstance(value, Scalar) and value.element == U64
    position = cast(value, I64) if is_unsigned else whole_number(context, value, "an index", node)  # type: ignore[arg-type]
    assert isinstance(value, Scalar)
    site = None
    if (context.settings.checked or context.catches("IndexError")) and context.intrinsics is None:
        message = f"index {{0}} is out of range for {escaped(place)} with extent {{1}}"
        site = context.site("index", message, subject, unsigned=is_unsigned)
    variable = context.names.variable(I64)
    context.index_sources[variable] = position
    context.emit(Index(variable, position, extent, value.element.kind == "int", site, context.span))
    return variable


def too_many_indices(context: Context, view: View, count: int) -> CompileError:
    rank, count = len(view.axes) + view.skipped, count + view.skipped
    hint = "give at most one index for each axis"
    return context.error(f"{view.name!r} is {rank}-D, but has {count} indices here", hint)


def indexed(context: Context, view: View, indices: Sequence[tuple[Value, ast.expr]]) -> View:
    """The view with its leading axes fixed. With none left, it is one element."""
    if len(indices) > len(view.axes):
        raise too_many_indices(context, view, len(indices))
    alias = ""
    if view.name not in view.origins and all(map(str.isidentifier, view.origins)):
        alias = f" (in {' or '.join(map(repr, sorted(view.origins)))})"
    for value, node in indices:
        place = f"axis {view.skipped} of {view.name!r}{alias}"
        view = view.at(checked_index(context, value, view.axes[0].extent, place, view.name, node))
    return view


def read(context: Context, view: View) -> Scalar | View:
    """The element that a view without axes stands for. Any other view stays as it is."""
    if view.axes:
        return view
    context.reads.append(view.origins)
    variable = context.names.variable(view.element)
    context.emit(Load(variable, view.root, view.start, context.span))
    return Scalar(variable)


def note_write(context: Context, view: View) -> None:
    if READ_ONLY in view.origins:
        message = f"{view.name!r} may be a diagonal, a broadcast or a window, which is read-only"
        raise context.error(message, "write to a copy, or to the array that it views")
    if CONSTANT in view.origins or any(map(is_hidden, view.origins)):
        message = f"{view.name!r} is a global or a read-only view, so it cannot be written"
        raise context.error(message, "pass the array as an argument")
    for guard in context.write_guards:
        guard(view)
    context.effects.append(effect := ArrayWrite(view.origins))
    effect.base = view.root.base


def write(context: Context, view: View, value: Value) -> None:
    note_write(context, view)
    number = context.as_scalar(value)
    stored = as_element(context, number, view.element)
    context.emit(Store(view.root, view.start, stored, context.span))


def table(context: Context, element: Type, shape: Sequence[int], data: bytes, name: str) -> View:
    """A constant array. Its definition goes to the top of the kernel, once."""
    if len(shape) > MAX_RANK:
        hint = "merge some axes into one"
        raise context.error(f"{name!r} has {len(shape)} axes, and the limit is {MAX_RANK}", hint)
    if (element, data) not in context.tables:
        variable = context.names.variable(POINTER, name if name.isidentifier() else "table")
        context.tables[element, data] = Table(variable, element, data, context.span)
    base = context.tables[element, data].variable
    root = build.row_major(base, element, [build.integer(extent) for extent in shape])
    return View.whole(root, frozenset([CONSTANT]), name)


def tuple_item(context: Context, items: Sequence[Value], index: Expression, node: Any) -> Value:
    """The item at a run-time index that is in range, in the join of the items' types."""
    join = join_of(items)
    if join.problem or join.form is None:
        message = "the items of this tuple differ in type, so its index must be a constant"
        raise context.error(message, "give every item the same type")
    context.record(node, "value", {VALUE: merged_type(join.form)})
    scalars = [item for item in items if isinstance(item, Scalar) and item.known is not None]
    if isinstance(join.form, NumberForm) and len(scalars) == len(items) > 4:
        columns = list(zip(*(join.form.leaves(context, item) for item in scalars), strict=True))
        if all(type(leaf) is Constant for column in columns for leaf in column):
            return join.form.assemble(iter([_look_up(context, x, index) for x in columns]), None)
    leaves = leaves_of(context, items[0], join.form)
    for number, item in enumerate(items[1:], 1):
        here = operate("equal", index, number)
        pairs = zip(leaves_of(context, item, join.form), leaves, strict=True)
        leaves = [context.fix(choose(here, new, old)) for new, old in pairs]
    return assemble(join.form, iter(leaves), "item", deferred_of(items))


def _look_up(context: Context, constants: Sequence[Any], index: Expression) -> Expression:
    element, count = constants[0].type, len(constants)
    data = b"".join(packed(x.value, element) for x in constants)
    loaded = read(context, table(context, element, [count], data, "table").at(index))
    return context.as_scalar(loaded).expression


def shape_items(context: Context, shape: Value) -> tuple[Value, ...]:
    """Of a `shape` argument: a number, a tuple, or a vector of a constant length."""
    shape = context.settled(shape)
    count = shape.shape[0] if isinstance(shape, View) and len(shape.axes) == 1 else None
    if isinstance(shape, View) and type(count) is Constant:
        places = (shape.at(build.integer(k)) for k in range(min(count.value, MAX_RANK + 1)))
        return tuple([context.fixed(read(context, x)) for x in places])
    builtin = getattr(getattr(shape, "cls", None), "builtin", "")
    if builtin in ("builtins.list", "builtins.tuple") or count:
        message = f"a shape needs a constant length, and that of {describe(shape)} may vary"
        raise context.error(message, "write its items out, as in (shape[0], shape[1])")
    return shape.items if isinstance(shape, Tuple) else (shape,)


def extents_of(context: Context, shape: Value) -> list[Expression]:
    """The extents that a `shape` argument gives, checked."""
    items = shape_items(context, shape)
    if not 1 <= len(items) <= MAX_RANK:
        hint = "a shape looks like n or (m, n)"
        raise context.error(f"an array has 1 to {MAX_RANK} axes, not {len(items)}", hint)
    return [checked_extent(context, item) for item in items]


def checked_extent(context: Context, item: Value) -> Expression:
    if not isinstance(item, Scalar) or item.element.is_bool:
        hint = "a shape looks like n, (m, n) or x.shape, and its length is a constant"
        raise context.error(f"a shape holds integers, not {describe(item)}", hint)
    extent = whole_number(context, item, "an extent")
    if extent not in context.extents:
        extent = context.fix(extent)
        within = operate("less_equal", extent, MAX_DIMENSION)
        valid = both(operate("greater_equal", extent, 0), within)
        message = "cannot make an array with the extent {0}: it is negative or too large"
        context.check(valid, "value", message, extent)
        if type(extent) is Constant and valid != build.TRUE:
            extent = build.ZERO  # never reached, but passes may rely on a valid extent
    return extent


def allocate(
    context: Context, element: Type, shape: Sequence[Expression], name: str = build.TEMPORARY
) -> View:
    base = context.names.variable(POINTER, name)
    context.allocations.add(base)
    site = context.site("memory", "cannot allocate an array of {0} bytes")
    context.emit(Allocate(base, element, tuple(shape), site, context.span))
    return View.whole(build.row_major(base, element, shape), frozenset([LOCAL]), "array")


def fill(context: Context, view: View, element_at: Callable[[list[Variable]], Value]) -> None:
    """Set every element in a parallel nest. `element_at` is given the counters."""
    counters = [context.names.variable(I64) for _ in view.axes]
    with context.into([]) as body:
        write(context, element_of(view, counters), element_at(counters))
    for counter, extent in reversed(list(zip(counters, view.shape, strict=True))):
        body = [For(counter, build.ZERO, extent, body, True, context.span, 1, _FILLING)]
    context.emit(body)


def element_of(view: View, indices: Sequence[Expression]) -> View:
    for index in indices:
        view = view.at(index)
    return view


def copy(context: Context, view: View) -> View:
    result = allocate(context, view.element, view.shape)
    fill(context, result, lambda counters: read(context, element_of(view, counters)))
    return result
