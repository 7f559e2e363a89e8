"""One value from several, where control flow merges.

Values that can merge share a form, which says how to take each apart into IR expressions (its
leaves) and how to put one together again. Only leaves that differ need a mutable variable.
"""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import starmap
from typing import Any, NamedTuple, TypeGuard

from kernelctl.errors import InternalError
from kernelctl.frontend.context import Context
from kernelctl.frontend.inference.forms import NumberForm
from kernelctl.frontend.inference.merges import MergedType
from kernelctl.frontend.inference.narrowing import is_stable
from kernelctl.frontend.inference.unions import UNION, alternatives, is_union
from kernelctl.frontend.scalars.numbers import choose, either, negation
from kernelctl.frontend.state import Draft, Edge, Variables
from kernelctl.frontend.text import classes as text
from kernelctl.frontend.values import (
    CONSTANT,
    LOCAL,
    NONE,
    UNSET,
    Aggregate,
    AxisOrder,
    Binding,
    Deferred,
    Instance,
    Iteration,
    MaybeUnset,
    Pending,
    Reference,
    Scalar,
    Static,
    Tuple,
    Unreadable,
    Value,
    View,
    describe,
    describe_type,
)
from kernelctl.ir import build
from kernelctl.ir.nodes import Array, Assign, Declare, Expression, Variable
from kernelctl.ir.signature import ScalarType
from kernelctl.ir.types import BOOL, F64, I64, POINTER, Type
from kernelctl.ir.walk import variables_in
from kernelctl.lazy import dataclass

# Type inference must end, though a loop may make a tuple longer or deeper with each iteration.
MAX_ALTERNATIVES = 12
_MAX_UNION_DEPTH = 3

Leaves = list[Expression | None]  # None where any value will do


@dataclass(frozen=True, slots=True)
class ArrayForm:
    element: Type
    rank: int
    bytewise: bool
    origins: frozenset[str]
    order: AxisOrder


@dataclass(frozen=True, slots=True)
class AggregateForm:
    items: tuple["Form", ...]
    shell: Aggregate  # a value of this form, without its items

    def holding(self, items: Iterable["Form"]) -> "AggregateForm":
        return AggregateForm(tuple(items), self.shell)


@dataclass(frozen=True, slots=True, eq=False)
class ReferenceForm:
    """Two are equal once a join has unified their objects' types."""

    type: Any

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ReferenceForm) and self.type.root is other.type.root

    def __hash__(self) -> int:
        return 0


Form = NumberForm | ArrayForm | AggregateForm | ReferenceForm | Static


def form_of(value: Value) -> Form:
    if isinstance(value, Scalar):
        return NumberForm.of(value)
    if isinstance(value, View):
        rank, bytewise = len(value.axes), value.root.bytewise
        return ArrayForm(value.element, rank, bytewise, value.origins, value.order)
    if isinstance(value, Aggregate):
        return AggregateForm(tuple(map(form_of, value.items)), value.holding(()))
    if isinstance(value, Reference):
        return ReferenceForm(value.type)
    return value if isinstance(value, Static) else Static(value)


_FLAG = NumberForm.of(Scalar(Variable("flag", BOOL)))


def is_union_form(form: Any) -> TypeGuard[AggregateForm]:
    return isinstance(form, AggregateForm) and is_union(form.shell)


def options_of(form: Form) -> tuple[Form, ...]:
    """A union's alternatives, or any other form by itself."""
    return form.items[: len(form.items) // 2] if is_union_form(form) else (form,)


def join_forms(first: Form, second: Form) -> Form | None:
    """A form that holds both: a union, unless they are alike. None if it would be too large."""
    if not (is_union_form(first) or is_union_form(second)) and (form := _alike(first, second)):
        return form
    options = list(options_of(first))
    for new in options_of(second):
        for number, old in enumerate(options):
            if form := _alike(old, new):
                options[number] = form
                break
        else:
            options.insert(0 if new == NONE else len(options), new)
    is_lazy = any(type(x) is Static and isinstance(x.symbol, Iteration | Pending) for x in options)
    union = AggregateForm((*options, *[_FLAG] * len(options)), Instance((), UNION))
    is_small = len(options) <= MAX_ALTERNATIVES and _union_depth(union) <= _MAX_UNION_DEPTH
    return union if is_small and not is_lazy else None


def _alike(first: Form, second: Form) -> Form | None:
    """The join of two forms that need no tag to tell them apart."""
    if first != second and (form := _joined_text(first, second)):
        return form
    match first, second:
        case NumberForm() as left, NumberForm() as right:
            return left.joined(right)
        case ArrayForm(element, rank, bytewise, origins, order), ArrayForm() as other:
            if (element, rank) == (other.element, other.rank):
                bytewise, order = (
                    bytewise or other.bytewise,
                    order if order == other.order else None,
                )
                return ArrayForm(element, rank, bytewise, origins | other.origins, order)
        case ReferenceForm() as ours, ReferenceForm() as another:
            return ours if ours.type.unify(another.type) else None
        case AggregateForm(items, shell), AggregateForm(others, theirs):
            if shell == theirs and len(items) == len(others):
                takes_any = isinstance(shell, Tuple) or shell.cls.holds_unions
                forms = [
                    (join_forms if takes_any or any(map(is_union_form, pair)) else _alike)(*pair)
                    for pair in zip(items, others, strict=True)
                ]
                return None if None in forms else AggregateForm(tuple(forms), shell)  # type: ignore[arg-type]
    return first if first == second else None


def _joined_text(first: Form, second: Form) -> Form | None:
    """Different strings merge as one in memory, or as one character."""
    shells = [x.shell if isinstance(x, AggregateForm) else x for x in (first, second)]
    if not (cls := text.text_class(shells[0])) or cls != text.text_class(shells[1]):
        return None
    if all(map(text.is_character, shells)):
        return form_of(text.character(Scalar(Variable("code", cls.element))))
    origins: set[str] = set()
    for form in first, second:
        items = form.items if isinstance(form, AggregateForm) else ()
        if any(isinstance(x, NumberForm) and x.type.element.is_float for x in items):
            return None  # a message, which only the host can format
        is_held = isinstance(form, AggregateForm) and form.shell.cls == cls
        origins.update(*_origins_in(form), () if is_held else (LOCAL, CONSTANT))
    held = ArrayForm(cls.element, 1, False, frozenset(origins), (0,))
    return AggregateForm((held,), Instance((), cls))


def _origins_in(form: Form) -> list[frozenset[str]]:
    if isinstance(form, AggregateForm):
        return [origins for item in form.items for origins in _origins_in(item)]
    return [form.origins] if isinstance(form, ArrayForm) else []


def _union_depth(form: Form) -> int:
    if not isinstance(form, AggregateForm):
        return 0
    return is_union_form(form) + max(map(_union_depth, form.items), default=0)


def slot_for(value: Value, union: AggregateForm) -> int:
    """Which of a union's alternatives holds a value that is no union."""
    own, options = form_of(value), options_of(union)
    for number, option in enumerate(options):
        # A function's signature may have a constant in place of a form.
        if _alike(_as_form(option), own):
            return number
    raise InternalError(f"{describe_form(union)} has no room for {describe(value)}")


def _as_form(form: Any) -> Form:
    if isinstance(form, AggregateForm):
        return form.holding(map(_as_form, form.items))
    return form_of(form) if isinstance(form, Scalar) else form


def describe_form(form: Form) -> str:
    if isinstance(form, NumberForm):
        return describe_type(form.type)
    if isinstance(form, ArrayForm):
        return f"a {form.rank}-D array of {form.element}"
    if is_union_form(form):
        return " or ".join(map(describe_form, options_of(form)))
    if isinstance(form, AggregateForm):
        if form.shell.cls:
            return describe(form.shell)
        return f"({', '.join(map(describe_form, form.items))})"
    return form.type.noun if isinstance(form, ReferenceForm) else describe(form)


def is_tuple_form(form: Form | None) -> TypeGuard[AggregateForm]:
    return isinstance(form, AggregateForm) and isinstance(form.shell, Tuple)


def merged_type(form: Form | None) -> MergedType:
    if is_union_form(form):
        found = [x for x in map(merged_type, options_of(form)) if x is not None]
        if len(found) > 1 and all(isinstance(x, ScalarType) for x in found):
            is_real = not any(x.element.is_complex for x in found)  # type: ignore[union-attr]
            return ScalarType(F64) if is_real else None  # of a u64 and a signed integer
        return found[0] if len(found) == 1 else None
    if is_tuple_form(form):
        return tuple(map(merged_type, form.items))
    return form.type if isinstance(form, NumberForm) else None


def slots_of(form: Form | None) -> list[tuple[Type, bool]]:
    """The type of each leaf, and whether it belongs to an array or is an object's pointer."""
    if isinstance(form, ReferenceForm):
        return [(POINTER, True)]
    if isinstance(form, ArrayForm):
        return [(POINTER, True), *[(I64, True)] * (2 * form.rank + 1)]
    if isinstance(form, AggregateForm):
        return [slot for item in form.items for slot in slots_of(item)]
    return [(type, False) for type in form.slots] if isinstance(form, NumberForm) else []


def likely_leaves(form: Form | None) -> Leaves:
    """A guess at the leaves of a value that is yet to come: an array has a unit stride."""
    if isinstance(form, ArrayForm):
        return [*[None] * 2 * form.rank, build.ONE, build.ZERO]
    if isinstance(form, AggregateForm):
        return [leaf for item in form.items for leaf in likely_leaves(item)]
    return [None] * len(slots_of(form))


def widened(form: Any, before: Any) -> Any:
    """With bounds that can grow only a few more times, so that inference ends."""
    if before is not None and is_union_form(form):
        options = options_of(form)
        pairs = ((x, next((y for y in options_of(before) if _alike(x, y)), x)) for x in options)
        return form.holding([*starmap(widened, pairs), *form.items[len(options) :]])
    if isinstance(form, AggregateForm) and isinstance(before, AggregateForm):
        return form.holding(map(widened, form.items, before.items))
    both_numbers = isinstance(form, NumberForm) and isinstance(before, NumberForm)
    return form.widened(before) if both_numbers else form


def leaves_of(context: Context, value: Value, form: Form) -> list[Expression]:
    leaves = open_leaves(context, value, form)
    if all(leaves):
        return leaves  # type: ignore[return-value]
    return [x or blank(context, type) for x, (type, _) in zip(leaves, slots_of(form), strict=True)]


def blank(context: Context, type: Type) -> Expression:
    """A leaf that nothing will use: zero, or a pointer to nothing."""
    if type != POINTER:
        return build.constant(type, 0)
    variable = context.names.variable(type, mutable=True)
    context.emit(Declare(variable, None, context.span))
    return context.let(variable)


def open_leaves(context: Context, value: Value, form: Form) -> Leaves:
    """With None for those of the alternatives that the value cannot be."""
    if is_union_form(form):
        return _union_leaves(context, value, form)
    if isinstance(form, AggregateForm) and text.text_class(form.shell):
        value = text.in_class(context, value, form.shell.cls)
    if isinstance(value, Scalar) and isinstance(form, NumberForm):
        return [*form.leaves(context, value)]
    if isinstance(value, View) and isinstance(form, ArrayForm):
        array = value.as_array()
        scale = array.element.size if form.bytewise and not array.bytewise else 1
        steps = [build.multiply(x, scale) for x in (*array.strides, array.offset)]
        return [array.base, *array.shape, *steps]
    if isinstance(value, Aggregate) and isinstance(form, AggregateForm):
        pairs = zip(value.items, form.items, strict=True)
        return [leaf for item, inner in pairs for leaf in open_leaves(context, item, inner)]
    return [value.pointer] if isinstance(value, Reference) else []


def _union_leaves(context: Context, value: Value, form: AggregateForm) -> Leaves:
    options = options_of(form)
    parts: list[Leaves] = [[None] * len(slots_of(option)) for option in options]
    flags: list[Expression] = [build.FALSE] * len(options)
    for flag, item in alternatives(value):
        number = slot_for(item, form)
        with context.into([]) as draft:
            leaves = open_leaves(context, item, options[number])
        for check in (x for x in draft if type(x) is Deferred and flag != build.TRUE):
            check.guards.append(flag)
        context.draft += draft
        parts[number] = chosen_leaves(context, flag, leaves, parts[number])
        flags[number] = either(flags[number], flag)
    kept = (x for x, y in zip(flags, form.items[len(options) :], strict=True) if slots_of(y))
    return [*(leaf for part in parts for leaf in part), *kept]


def chosen_leaves(context: Context, test: Expression, first: Leaves, second: Leaves) -> Leaves:
    pairs = zip(first, second, strict=True)
    return [context.fix(choose(test, x, y)) if x and y else x or y for x, y in pairs]


def deferred_in(binding: Binding) -> list[Deferred]:
    if isinstance(binding, Aggregate):
        return [deferred for item in binding.items for deferred in deferred_in(item)]
    if isinstance(binding, MaybeUnset):
        return deferred_in(binding.value)
    return [binding.deferred] if isinstance(binding, Scalar) and binding.deferred else []


def deferred_of(bindings: Sequence[Binding]) -> Deferred:
    """The unmade checks of all the values that meet at a merge."""
    return Deferred([(deferred, 0) for binding in bindings for deferred in deferred_in(binding)])


def assemble(form: Form, leaves: Iterator[Expression], name: str, deferred: Deferred) -> Value:
    if isinstance(form, NumberForm):
        return form.assemble(leaves, deferred)
    if isinstance(form, ArrayForm):
        base = next(leaves)
        assert isinstance(base, Variable)
        shape, strides = (tuple([next(leaves) for _ in range(form.rank)]) for _ in range(2))
        root = Array(base, form.element, shape, strides, next(leaves), form.bytewise)
        return View.whole(root, form.origins, name, form.order)
    if isinstance(form, AggregateForm):
        return form.shell.holding([assemble(item, leaves, name, deferred) for item in form.items])
    return Reference(next(leaves), form.type) if isinstance(form, ReferenceForm) else form


class Join(NamedTuple):
    """All that is known of the values that one variable brings to a merge."""

    form: Form | None = None
    missing: Unreadable | None = None  # why some path brings no value
    counts: bool = False  # some loop's own variable is among them
    conflict: Unreadable | None = None

    @property
    def problem(self) -> Unreadable | None:
        return self.conflict or (self.missing if self.form is None else None)

    @property
    def guarded(self) -> bool:
        """Whether its last leaf says if it is set."""
        return self.counts or self.missing is not None

    def including(self, binding: Binding) -> "Join":
        if isinstance(binding, Unreadable):
            return self._replace(missing=binding) if self.missing in (None, UNSET) else self
        if isinstance(binding, MaybeUnset):
            join = (
                self.including(binding.problem) if binding.problem else self._replace(counts=True)
            )
            return join.including(binding.value)
        new = form_of(binding)  # type: ignore[arg-type]
        if self.conflict or self.form is None or self.form == new:
            return self._replace(form=self.form or new)
        if form := join_forms(self.form, new):
            return self._replace(form=form)
        old = options_of(self.form)
        if len(old) < MAX_ALTERNATIVES and _union_depth(self.form) < _MAX_UNION_DEPTH:
            problem = (
                f"is {describe_form(self.form)} on one path and {describe_form(new)} on another"
            )
            return self._replace(
                conflict=Unreadable(problem, "give it the same type on every path")
            )
        shown = ", or ".join(map(describe_form, old[:3]))
        problem = f"may have too many types: {textwrap.shorten(shown, 150)}, and so on"
        hint = "a tuple that grows or nests in a loop should be a list or an array"
        return self._replace(conflict=Unreadable(problem, hint))

    def leaves(self, context: Context, binding: Binding) -> Leaves:
        assert self.form is not None
        if isinstance(binding, Unreadable):
            return [*[None] * len(slots_of(self.form)), build.FALSE]
        is_set: Expression = build.TRUE
        if isinstance(binding, MaybeUnset):
            is_set, binding = binding.is_set, binding.value
        found = open_leaves(context, binding, self.form)  # type: ignore[arg-type]
        return [*found, is_set] if self.guarded else found

    def assemble(self, leaves: Sequence[Expression], name: str, deferred: Deferred) -> Binding:
        assert self.form is not None
        value = assemble(self.form, iter(leaves), name, deferred)
        problem = None if self.counts else self.missing
        return MaybeUnset(value, leaves[-1], problem) if self.guarded else value


def join_of(bindings: Sequence[Binding]) -> Join:
    join = Join()
    for binding in bindings:
        join = join.including(binding)
    return join


def watermark(context: Context) -> int:
    """A number above that of every variable so far, and below that of all later ones."""
    return _number(context.names.fresh())


def _number(name: str) -> int:
    suffix = name.rpartition(".")[2]
    return int(suffix) if suffix.isdecimal() else 0


def is_newer(first: Variable, second: Any) -> bool:
    return _number(first.name) > _number(second.name)


def is_older(leaves: Sequence[Expression], mark: int) -> bool:
    return all(_number(variable.name) < mark for variable in variables_in(leaves))


def home_of(binding: Binding | None) -> Variable | None:
    """The mutable variable in which an open loop carries a scalar. No other name refers to it."""
    if type(binding) is Scalar and type(variable := binding.expression) is Variable:
        return variable if variable.mutable else None
    return None


class Merge(NamedTuple):
    """Where a branching statement starts: only variables from before it are visible after it."""

    declarations: Draft
    mark: int
    wide: Variables  # those that a path may narrow
    test: Expression | None = None  # of two paths, it is true on the first

    @classmethod
    def starting(cls, context: Context) -> "Merge":
        variables = context.variables.items()
        wide = {x: y for x, y in variables if type(y) in (Instance, MaybeUnset)}
        return cls(context.gap(), watermark(context), wide)

    def value(
        self,
        context: Context,
        drafts: Sequence[Draft],
        bindings: Sequence[Binding],
        name: str,
        is_variable: bool = False,
    ) -> tuple[Binding, Join]:
        """The merged value. Each draft gets the assignments that its path needs."""
        join, first = join_of(bindings), bindings[0]
        if join.problem:
            return join.problem, join
        is_old = all(deferred.mark < self.mark for deferred in deferred_in(first))
        if is_old and all(x == first for x in bindings) and is_older(_parts(first), self.mark):
            return first, join
        paths = []
        for draft, binding in zip(drafts, bindings, strict=True):
            with context.into(draft):
                paths.append((draft, join.leaves(context, binding)))
        columns = zip(*(leaves for _, leaves in paths), strict=True)
        is_number = isinstance(join.form, NumberForm) and not join.guarded
        homes = [home for x in bindings if is_variable and is_number and (home := home_of(x))]
        has_flags = join.guarded or is_union_form(join.form)
        merged: list[Expression] = []
        pending: list[list[Assign]] = [[] for _ in paths]
        for number, column in enumerate(columns):
            given = [leaf for leaf in column if leaf]
            if len(set(given)) == 1 and is_older(given[:1], self.mark):
                is_home = given[0] in homes and not number
                merged.append(given[0] if is_home else context.fix(given[0], name))
                continue
            if has_flags and (flag := self._as_test(column)):
                merged.append(flag)
                continue
            own = (x for x in homes if x in column and not number)
            home = next((x for x in own if is_older([x], self.mark)), None)
            variable = home or self._declare(context, given[0].type, name, all(column))
            for assignments, new in zip(pending, column, strict=True):
                if new is not None and new != variable:
                    assignments.append(Assign(variable, new, context.span))
            merged.append(variable if variable is home else context.let(variable, name))
        for (draft, _), assignments in zip(paths, pending, strict=True):
            draft += assignments[:: -1 if homes else 1]  # the other leaves may read the home
        return join.assemble(merged, name, deferred_of(bindings)), join

    def _as_test(self, column: Sequence[Expression | None]) -> Expression | None:
        """A flag that only repeats the branch's condition, so that later tests can fold it."""
        is_flag = len(column) == 2 and set(column) == {build.TRUE, build.FALSE}
        if not (self.test and is_flag and is_stable(self.test)):
            return None
        return self.test if column[0] == build.TRUE else negation(self.test)

    def _declare(self, context: Context, type: Type, name: str, is_assigned: bool) -> Variable:
        variable = context.names.variable(type, name, mutable=True)
        start = None if is_assigned or type == POINTER else build.constant(type, 0)
        self.declarations.append(Declare(variable, start, context.span))
        return variable

    def variables(
        self, context: Context, edges: Sequence[Edge], live: Sequence[str], dead: Sequence[str]
    ) -> dict[str, MergedType]:
        """Go on from where the edges meet, and give the types of the variables that merged."""
        context.reachable = bool(edges)
        if not edges:
            return {}
        result: Variables = dict(edges[0].variables)
        types = {}
        for name, wide in self.wide.items():
            if (narrow := result.get(name, wide)) is not wide or len(edges) > 1:
                is_common = all(edge.variables.get(name) is narrow for edge in edges)
                if not (is_common and (narrow is wide or is_older(_parts(narrow), self.mark))):
                    result[name] = wide
        for name in dead:
            result.pop(name, None)
        for name in live:
            bindings = [edge.variables.get(name, UNSET) for edge in edges]
            drafts = [edge.draft for edge in edges]
            result[name], join = self.value(context, drafts, bindings, name, is_variable=True)
            if len(edges) > 1 and not join.problem:
                types[name] = merged_type(join.form)
        context.variables = result
        return types


def _parts(binding: Binding) -> list[Expression]:
    """Every expression that a value holds."""
    if isinstance(binding, Scalar):
        flags = (x for case in binding.cases for x in (case.flag, case.digits) if x)
        return [binding.expression, binding.high or build.ZERO, *flags]
    if isinstance(binding, Aggregate):
        return [part for item in binding.items for part in _parts(item)]
    if isinstance(binding, MaybeUnset):
        return [*_parts(binding.value), binding.is_set]
    if isinstance(binding, View):
        root, axes = binding.root, (part for axis in binding.axes for part in axis[1:])
        return [root.base, root.offset, *root.shape, *root.strides, *binding.start, *axes]
    return [binding.pointer] if isinstance(binding, Reference) else []
