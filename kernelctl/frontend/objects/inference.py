"""The types of mutable objects, inferred from use by unification.

Each place that makes an object has an ObjectType. Two become one where their objects merge, as in
Steensgaard's analysis, so objects of different types are never the same object. A field's form is
the join of all that is stored in it. If it widens after code has relied on it, the kernel is
lowered again.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from kernelctl.errors import Span
from kernelctl.frontend.context import Context
from kernelctl.frontend.inference.forms import NumberForm
from kernelctl.frontend.inference.joining import (
    AggregateForm,
    Form,
    ReferenceForm,
    join_forms,
    slots_of,
)
from kernelctl.frontend.inference.merges import position
from kernelctl.frontend.values import Reference
from kernelctl.ir.nodes import Constant
from kernelctl.lazy import dataclass

ITEM = "<item>"  # the one field of a column


def parts_of(form: Form | None) -> Iterator[Form]:
    """The forms that it is made of, in the order of their leaves."""
    if isinstance(form, AggregateForm):
        for item in form.items:
            yield from parts_of(item)
    elif form is not None:
        yield form


def mapped(form: Form, change: Callable[[Any], Form]) -> Form:
    if isinstance(form, AggregateForm):
        return form.holding([mapped(item, change) for item in form.items])
    return change(form)


def _general(form: Form) -> Form:
    """With room for any value of its types. What is stored has had its overflow checks."""
    if not isinstance(form, NumberForm):
        return form
    cases = tuple((x, (0, 1) if x.element.is_bool else y) for x, y in form.unbounded().cases)
    return replace(form, cases=cases, deferred=False, wrapped=None)


@dataclass(slots=True, eq=False)
class Field:
    form: Form | None = None
    # The leaves that every store gives one constant, such as a unit stride. They take no memory.
    constants: list[Constant | None] | None = None
    used_in: int = -1  # the last lowering that relied on the two
    first_stores: frozenset[Span] = frozenset()  # those that type it; see rules/numba_items.py


class ObjectType:
    def __init__(self, heap: "Heap", noun: str) -> None:
        self.heap, self.number = heap, len(heap.types)
        self.noun = noun
        self.fields: dict[str, Field] = {}
        self.is_changed = False
        self._parent: ObjectType | None = None

    @property
    def root(self) -> "ObjectType":
        """The one that stands for all that it has been unified with."""
        return self._parent.root if self._parent else self

    def field(self, name: str) -> Field:
        return self.root.fields.setdefault(name, Field())

    def used(self, name: str) -> Field:
        """The field, for code that is wrong if it changes."""
        field = self.field(name)
        field.used_in = self.heap.lowering
        return field

    def unify(self, other: "ObjectType") -> bool:
        """Make the two one type. False if some field has no form that suits both."""
        first, second = sorted((self.root, other.root), key=lambda x: x.number)
        if first is second:
            return True
        second._parent = first
        for name, theirs in list(second.fields.items()):
            ours = first.fields.setdefault(name, theirs)
            if ours is not theirs and not self.heap.merge(ours, theirs):
                second._parent = None
                return False
        first.is_changed |= second.is_changed
        return True

    @property
    def is_recursive(self) -> bool:
        """Whether its objects may hold others of its own type, at any depth."""
        return self.root in reachable(self.inner())

    def inner(self) -> Iterator["ObjectType"]:
        """The types of the objects that it holds."""
        for field in self.root.fields.values():
            yield from (x.type.root for x in parts_of(field.form) if isinstance(x, ReferenceForm))


def reachable(types: Iterable[ObjectType]) -> list[ObjectType]:
    found = list(dict.fromkeys(x.root for x in types))
    for outer in found:
        found += [x for x in dict.fromkeys(outer.inner()) if x not in found]
    return found


class Heap:
    """What is known of one kernel's objects. It outlasts each attempt at lowering."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self.types: list[ObjectType] = []
        # By class of the program: the fields in its records, and those that are to join them.
        self.assigned: dict[Hashable, list[str]] = {}
        self.requested: dict[Hashable, dict[str, None]] = {}
        self.arguments: dict[str, Reference] = {}  # the records of the kernel's own, by path
        self.cached: list[Any] = []  # the helpers that have a table; see scopes/caching.py
        self.lowering = 0
        self.is_stale = False  # this lowering relied on something that has since changed
        self.pending: list[Callable[[], None]] = []  # fill in what needs the final layouts
        self.changes: dict[str, Span] = {}  # the latest store to each field
        self.passed: frozenset[str] = frozenset()  # the origins of arrays that callees may store
        self._places: dict[Hashable, ObjectType] = {}
        self._classes: dict[tuple[ObjectType, str, int], int] = {}

    def type_here(self, context: Context, noun: str) -> ObjectType:
        """The type of the objects that this place makes. It is the same in every lowering."""
        frames = [(x.function, x.library_call) for x in context.frame.chain(inlined_only=True)]
        outermost = next(islice(context.frame.chain(), len(frames), None), context.frame).function
        path = tuple(x for x in context.frame.path if x[2] is not None or not x[0])
        place = (outermost, *frames), position(context.node), noun
        # All signatures of a function share it, lest a recursion make a new type at each depth.
        key = place, tuple(x for x in path if x[0]), context.creations.count((place, path))
        context.creations.append((place, path))
        if key not in self._places:
            self._places[key] = ObjectType(self, noun)
            self.types.append(self._places[key])
        return self._places[key]

    def widen(self, field: Field, form: Form) -> bool:
        """Make room in the field for a form. False if none holds both."""
        form = mapped(form, _general)
        joined = form if field.form is None else join_forms(field.form, form)
        if joined is not None and (joined := mapped(joined, _general)) != field.form:
            self.is_stale |= field.used_in == self.lowering
            if slots_of(joined) != slots_of(field.form):
                field.constants = None
            field.form = joined
        return joined is not None

    def meet(self, field: Field, constants: list[Constant | None]) -> None:
        """Keep only those of the field's constants that are among these."""
        pairs = zip(field.constants or constants, constants, strict=True)
        agreed = [old if old == new else None for old, new in pairs]
        self.is_stale |= field.used_in == self.lowering and agreed != field.constants
        field.constants = agreed

    def merge(self, ours: Field, theirs: Field) -> bool:
        for target, source in (ours, theirs), (theirs, ours):
            if source.form is not None and not self.widen(target, source.form):
                return False
        for target, source in (ours, theirs), (theirs, ours):
            if source.constants is not None:
                self.meet(target, source.constants)
        ours.first_stores |= theirs.first_stores
        ours.used_in = max(ours.used_in, theirs.used_in)
        return True

    def alias_class(self, type: ObjectType, name: str, leaf: int) -> int:
        return self._classes.setdefault((type.root, name, leaf), len(self._classes) + 1)

    def is_settled(self) -> bool:
        """End a lowering. If it is not the last, the next begins."""
        was_stale, self.is_stale = self.is_stale, False
        self.lowering += was_stale
        if was_stale:
            self.pending.clear()
        if self.requested:  # instances change their forms, so no type that is known still holds
            for host, names in self.requested.items():
                self.assigned[host] = [*self.assigned.get(host, ()), *names]
            self.requested, self.types, self._places = {}, [], {}
            self._context.loop_types.clear()
            self._context.instances.clear()
        return not was_stale

    def finish(self) -> None:
        for fill in self.pending:
            fill()


def heap_of(context: Context) -> Heap:
    context.heap = context.heap or Heap(context)
    return context.heap
