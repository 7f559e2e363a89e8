"""Records and columns: making them, and loading and storing values of any form.

A record is one row of named fields, and a column is many rows of the field ITEM. A value takes a
place in its row for each of its leaves. Offsets and alias classes (ir/objects.py) are filled in
last, since unification may still add fields.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from kernelctl.frontend.arrays.elements import copy
from kernelctl.frontend.context import Context, Unreachable
from kernelctl.frontend.inference.joining import (
    ArrayForm,
    Form,
    assemble,
    describe_form,
    form_of,
    leaves_of,
    slots_of,
)
from kernelctl.frontend.objects.inference import (
    ITEM,
    Field,
    ObjectType,
    heap_of,
    mapped,
    parts_of,
    reachable,
)
from kernelctl.frontend.values import (
    CONSTANT,
    LOCAL,
    STORED,
    Aggregate,
    Deferred,
    Iteration,
    Reference,
    Value,
    View,
)
from kernelctl.ir import build, objects
from kernelctl.ir.build import ONE, ZERO, integer
from kernelctl.ir.nodes import (
    Allocate,
    Array,
    Constant,
    Expression,
    For,
    Let,
    Load,
    Schedule,
    Store,
    Variable,
)
from kernelctl.ir.signature import MAX_DIMENSION
from kernelctl.ir.types import I64, POINTER, U8, Type

FIELD = "<field>"  # then a type's number and a field's name: the origin of what lies in that field
_PASSED = "<passed>"  # stands for `Heap.passed`
_ANY_LENGTH = integer(MAX_DIMENSION)


class _Layout(NamedTuple):
    offsets: dict[tuple[str, int], int]  # by field and leaf
    cells: int
    stride: int


def _kept(field: Field) -> list[tuple[int, Type]]:
    """The leaves that take memory."""
    types = [type for type, _ in slots_of(field.form)]
    return [(k, x) for k, x in enumerate(types) if not (field.constants and field.constants[k])]


def _layout(type: ObjectType) -> _Layout:
    """Cells come first, and then the widest numbers. Only rows with cells are padded.

    So an integer that may be Python's or NumPy's takes 9 bytes, and not 16.
    """
    leaves = [(name, *leaf) for name, field in type.root.fields.items() for leaf in _kept(field)]
    offsets, size = {}, 0
    for name, leaf, element in sorted(leaves, key=lambda x: (x[2] != POINTER, -x[2].size)):
        offsets[name, leaf] = size
        size += objects.CELL_BYTES if element == POINTER else element.size
    cells = sum(element == POINTER for *_, element in leaves)
    return _Layout(offsets, cells, size + -size % POINTER.size if cells else size)


def _shown(name: str) -> str:
    return "item" if name == ITEM else name.replace(" ", "_")


def origin_of(type: ObjectType, name: str) -> str:
    return f"{FIELD}{type.number} {name}"


def field_at(context: Context, origin: str) -> tuple[ObjectType, str]:
    number, _, name = origin.removeprefix(FIELD).partition(" ")
    return heap_of(context).types[int(number)].root, name


def _allocate(context: Context, type: ObjectType, rows: Expression) -> Reference:
    pointer, gap, span = context.names.variable(POINTER, "object"), context.gap(), context.span
    site = context.site("memory", f"cannot allocate {{0}} bytes for {type.noun}", type.noun)

    def fill() -> None:
        _, cells, stride = _layout(type)
        is_cyclic = bool(cells) and ITEM not in type.root.fields and type.is_recursive
        gap.append(Allocate(pointer, U8, (rows, integer(stride)), site, span, cells, is_cyclic))

    # An empty gap would be taken for pure, and run speculatively.
    gap.append([])
    type.heap.pending.append(fill)
    return Reference(pointer, type)


def new_record(context: Context, noun: str) -> Reference:
    """`noun` names it in messages, as "a list" does."""
    return _allocate(context, heap_of(context).type_here(context, noun), ONE)


def new_column(context: Context, capacity: Expression, noun: str) -> Reference:
    type = heap_of(context).type_here(context, noun)
    if capacity == ZERO:
        return Reference(context.let(objects.NULL, "items"), type)
    return _allocate(context, type, context.fix(capacity))


def places(context: Context, owner: Reference, name: str) -> Iterator[tuple[int, Array]]:
    """For each leaf of a field that takes memory, its number and the array of it in all rows."""
    type, span = owner.type, context.span
    for leaf, element in _kept(type.used(name)):
        base, gap = context.names.variable(POINTER, _shown(name)), context.gap()

        def fill(base: Variable = base, gap: Any = gap, leaf: int = leaf) -> None:
            offset, number = (
                _layout(type).offsets[name, leaf],
                type.heap.alias_class(type, name, leaf),
            )
            gap.append(Let(base, objects.field(owner.pointer, offset, number), span))

        type.heap.pending.append(fill)
        stride = _layout(type).stride if name == ITEM else element.size
        is_bytewise = stride % element.size != 0
        step = integer(stride if is_bytewise else stride // element.size)
        yield leaf, Array(base, element, (_ANY_LENGTH,), (step,), ZERO, is_bytewise)


def form_in(owner: Reference, name: str) -> Form | None:
    """None if nothing is stored there."""
    return owner.type.used(name).form


def load(context: Context, owner: Reference, name: str, index: Expression = ZERO) -> Value:
    field = owner.type.used(name)
    if field.form is None:  # no store has been seen; if one is, this is lowered again
        context.limit(build.FALSE, "value", f"{owner.type.noun} is read while it is empty")
        raise Unreachable
    context.reads.append(frozenset([origin_of(owner.type, name)]))
    leaves: list[Any] = list(field.constants or slots_of(field.form))
    index = context.share(index)
    for leaf, array in places(context, owner, name):
        leaves[leaf] = context.names.variable(array.element, _shown(name))
        context.emit(Load(leaves[leaf], array, (index,), context.span))
    form = mapped(field.form, lambda part: _as_loaded(context, part))
    at = 0
    for part in parts_of(form):
        if isinstance(part, ArrayForm):
            context.extents.update(leaves[at + 1 : at + 1 + part.rank])
        at += len(slots_of(part))
    return assemble(form, iter(leaves), _shown(name), Deferred())


def is_placeholder(origin: str) -> bool:
    """Whether it stands for an argument of an IR function, and so means nothing outside it."""
    return origin.startswith(("<array", "<group"))


def as_stored(origins: frozenset[str]) -> frozenset[str]:
    return frozenset(_PASSED if is_placeholder(x) else x for x in origins)


def loaded_origins(context: Context, origins: frozenset[str]) -> frozenset[str]:
    """Inside a function, an array from a cell may be any of the function's own arguments."""
    groups = (x for own in context.instances if own.is_open for x in own.signature.groups)
    passed = heap_of(context).passed if _PASSED in origins else frozenset()
    return origins | passed | {STORED, *(f"<group {x}>" for x in groups)}


def _as_loaded(context: Context, form: Form) -> Form:
    is_array = isinstance(form, ArrayForm)
    return replace(form, origins=loaded_origins(context, form.origins)) if is_array else form  # type: ignore


def _storable(context: Context, value: Value) -> Value:
    if isinstance(value, Aggregate):
        value = value.cls.stored(context, value) if value.cls else value
        return value.holding([_storable(context, item) for item in value.items])
    if isinstance(value := context.settled(value), Iteration):
        raise context.error("an iterator cannot be stored", "store a list of its items")
    if isinstance(value, View):
        context.reads.append(value.origins | {STORED})
        return replace(value, origins=as_stored(value.origins) | {STORED})  # as it is loaded
    return context.bounded(context.exact(value))


def admit(context: Context, owner: Reference, name: str, value: Value) -> list[Expression]:
    """Make room for a value in a field's type. Gives its leaves in that type."""
    type, value = owner.type, _storable(context, value)
    field, new = type.field(name), form_of(value)
    if not type.heap.widen(field, new):
        assert field.form is not None
        holder = type.noun if name == ITEM else f"the field {name!r} of {type.noun}"
        message = (
            f"{holder} holds {describe_form(field.form)}, so it cannot take {describe_form(new)}"
        )
        raise context.error(message, "give all that is stored there one type")
    field = type.field(name)
    assert field.form is not None
    leaves = leaves_of(context, value, field.form)
    pairs = zip(leaves, slots_of(field.form), strict=True)
    type.heap.meet(
        field, [x if in_array and isinstance(x, Constant) else None for x, (_, in_array) in pairs]
    )
    return leaves


def note_change(context: Context, type: ObjectType, name: str) -> None:
    context.effects.append(frozenset([origin_of(type, name)]))
    type.heap.changes[origin_of(type, name)] = context.span
    type.root.is_changed = True


def store(
    context: Context, owner: Reference, name: str, value: Value, index: Expression = ZERO
) -> None:
    leaves, index = admit(context, owner, name, value), context.share(index)
    note_change(context, owner.type, name)
    for leaf, array in places(context, owner, name):
        context.emit(Store(array, (index,), leaves[leaf], context.span))


def forget(context: Context, column: Reference, index: Expression) -> None:
    """Release the objects and arrays in one row."""
    note_change(context, column.type, ITEM)
    for _, array in places(context, column, ITEM):
        if array.element == POINTER:
            context.emit(Store(array, (index,), objects.NULL, context.span))


def resized(context: Context, old: Reference, used: Expression, capacity: Expression) -> Reference:
    """A new column of the same type, with a copy of the first rows."""
    used, new = context.fix(used), _allocate(context, old.type, context.fix(capacity))
    context.reads.append(frozenset([origin_of(old.type, ITEM)]))
    context.effects.append(frozenset([origin_of(old.type, f"{ITEM} of a copy")]))
    row, span, body = context.names.variable(I64), context.span, list[Any]()
    pairs = zip([*places(context, old, ITEM)], [*places(context, new, ITEM)], strict=True)
    for (_, source), (_, target) in pairs:
        leaf = context.names.variable(source.element)
        body += Load(leaf, source, (row,), span), Store(target, (row,), leaf, span)
    context.emit(For(row, ZERO, used, tuple(body), False, span, schedule=Schedule(cold=True)))
    return new


def mark_clean(owner: Reference) -> None:
    """From now on, `is_changed` says whether it, or what it holds, has been stored to."""
    for type in reachable([owner.type]):
        type.is_changed = False


def was_changed(owner: Reference) -> bool:
    """Whether anything has been stored in it, or in what it holds, since `mark_clean`."""
    return any(type.is_changed for type in reachable([owner.type]))


def foreign_array(
    context: Context,
    table: View,
    row: Expression,
    element: Type,
    rank: int,
    origins: frozenset[str],
    contiguous: bool,
) -> View:
    """An array of the caller's. The dense i64 table has rows (address, 0, *shape, *strides)."""
    context.reads.append(table.origins)
    row, span = context.share(row), context.span
    type = heap_of(context).type_here(context, "a table")
    cells, gap = context.names.variable(POINTER), context.gap()

    def fill() -> None:
        number = type.heap.alias_class(type, ITEM, 0)
        gap.append(Let(cells, objects.field(table.root.base, 0, number), span))

    type.heap.pending.append(fill)
    base, words = (
        context.names.variable(POINTER),
        [context.names.variable(I64) for _ in range(2 * rank)],
    )
    context.emit(Load(base, table.root._replace(base=cells, element=POINTER), (row, ZERO), span))
    for k, word in enumerate(words, 2):
        context.emit(Load(word, table.root, (row, integer(k)), span))
    context.extents.update(shape := tuple(words[:rank]))
    root = build.row_major(base, element, shape)
    if not contiguous:
        root = root._replace(strides=tuple(words[rank:]))
    return View.whole(root, origins | {STORED}, "item")


def exported_arrays(context: Context, column: Reference, count: Expression) -> View:
    """An i64 table of a column's arrays, which `targets.cpu.results.arrays_in` reads.

    Its rows are (pointer, block, *shape, *strides, offset), in bytes.
    """
    form = form_in(column, ITEM)
    assert isinstance(form, ArrayForm)
    count, span, words = context.fix(count), context.span, 3 + 2 * form.rank
    base, row = context.names.variable(POINTER), context.names.variable(I64)
    site = context.site("memory", "cannot allocate {0} bytes for a list", "a list")
    context.emit(Allocate(base, U8, (count, integer(8 * words)), site, span, cells=1))
    table = build.row_major(base, I64, (count, integer(words)))
    with context.into([]) as body:
        view: Any = load(context, column, ITEM, row)
        context.reads.append(view.origins)
        view = copy(context, view) if CONSTANT in view.origins else view
        pointer, *layout = leaves_of(context, view, replace(form, bytewise=True))
        context.emit(Store(table._replace(element=POINTER), (row, ZERO), pointer, span))
        for k, word in enumerate(layout, 2):
            context.emit(Store(table, (row, integer(k)), word, span))
    context.emit(For(row, ZERO, count, body, False, span, schedule=Schedule(cold=True)))
    return View.whole(table, frozenset([LOCAL]), "table")
