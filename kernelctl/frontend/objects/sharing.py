"""Objects that a function or the iterations of a prange can reach."""

from collections.abc import Iterable, Iterator

from kernelctl.errors import CompileError
from kernelctl.frontend.context import Context
from kernelctl.frontend.objects import storage
from kernelctl.frontend.objects.inference import ITEM, ObjectType, heap_of, reachable
from kernelctl.frontend.values import STORED, Aggregate, Reference, View
from kernelctl.ir import build, objects
from kernelctl.ir.nodes import Array
from kernelctl.ir.signature import MAX_DIMENSION
from kernelctl.ir.types import U8


def references_in(values: Iterable[object]) -> Iterator[Reference]:
    for value in values:
        if isinstance(value, Reference):
            yield value
        elif isinstance(value, Aggregate):
            yield from references_in(value.items)
        elif hasattr(value, "is_set"):  # a variable that may be unset
            yield from references_in([value.value])  # type: ignore[attr-defined]


def _held_directly(roots: list[ObjectType]) -> list[ObjectType]:
    """Those that are reached through no container's items."""
    found = [x.root for x in roots]
    for outer in found:
        found += [] if ITEM in outer.fields else [x for x in outer.inner() if x not in found]
    return found


def changed_item(context: Context, shared: Iterable[object], first_effect: int) -> str | None:
    """For a prange: an item of an outer container that it changes, as in `rows[i].append(x)`.

    Only the data tells whether two iterations change the same one. It is an error to change any
    other object that an iteration did not make.
    """
    roots = [x.type for x in references_in(shared)]
    types, direct, found = reachable(roots), _held_directly(roots), None
    for origins in context.effects[first_effect:]:
        for origin in sorted(x for x in origins if x.startswith(storage.FIELD)):
            type, name = storage.field_at(context, origin)
            if type in direct and name in type.fields:
                message = f"the iterations of this prange would share {type.noun} that changes"
                hint = "make it inside the loop, write to an array instead, or use range"
                raise CompileError(
                    message, heap_of(context).changes.get(origin, context.span), hint
                )
            if type in types and name in type.fields:
                found = type.noun
    return found


def footprint(
    context: Context, origins: frozenset[str], views: list[View], is_written: bool
) -> tuple[Array, ...]:
    """What a Call lists for the fields and the stored arrays among a callee's origins."""
    heap, found = heap_of(context), list[Array]()
    fields = [x for x in sorted(origins) if x.startswith(storage.FIELD)]
    for type, name in dict.fromkeys(storage.field_at(context, x) for x in fields):
        anywhere = Reference(objects.NULL, type)
        own = name if name in type.fields else ITEM
        found += (array for _, array in storage.places(context, anywhere, own))
    noted = frozenset(fields)
    if STORED in origins:
        passed = heap.passed.union(*(storage.as_stored(view.origins) for view in views))
        heap.is_stale, heap.passed = heap.is_stale or passed != heap.passed, passed
        noted = storage.loaded_origins(context, storage.as_stored(origins))
        base = context.let(objects.field(objects.NULL, 0, objects.STORED))
        found.append(build.row_major(base, U8, (build.integer(MAX_DIMENSION),)))
    if noted:
        (context.effects if is_written else context.reads).append(noted)
    return tuple(found)
