"""One value from several, where control flow merges.

Values that can merge share a form, which says how to take each apart into IR expressions (its
leaves) and how to put one together again. Only leaves that differ need a mutable variable.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeGuard

from kernelctl.frontend.context import Context, Draft, Edge, Variables
from kernelctl.frontend.inference.forms import NumberForm
from kernelctl.frontend.inference.merges import MergedType
from kernelctl.frontend.scalars.numbers import MIXED_SIGNS_HINT
from kernelctl.frontend.values import (
    UNSET,
    Aggregate,
    AxisOrder,
    Binding,
    Deferred,
    LoopVariable,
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
from kernelctl.ir.types import I64, POINTER, Type
from kernelctl.ir.walk import variables_in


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


Form = NumberForm | ArrayForm | AggregateForm | Static


def form_of(value: Value) -> Form:
    if isinstance(value, Scalar):
        return NumberForm.of(value)
    if isinstance(value, View):
        rank, bytewise = len(value.axes), value.root.bytewise
        return ArrayForm(value.element, rank, bytewise, value.origins, value.order)
    if isinstance(value, Aggregate):
        return AggregateForm(tuple(map(form_of, value.items)), value.holding(()))
    return value if isinstance(value, Static) else Static(value)


def join_forms(first: Form, second: Form) -> Form | None:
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
        case AggregateForm(items, shell), AggregateForm(others, theirs):
            is_alike = shell == theirs or type(shell) is type(theirs) is Tuple
            if is_alike and len(items) == len(others):
                forms = [form for form in map(join_forms, items, others) if form is not None]
                return AggregateForm(tuple(forms), shell) if len(forms) == len(items) else None
    return first if first == second else None


def describe_form(form: Form) -> str:
    if isinstance(form, NumberForm):
        return describe_type(form.type)
    if isinstance(form, ArrayForm):
        return f"a {form.rank}-D array of {form.element}"
    if isinstance(form, AggregateForm):
        if form.shell.cls:
            return describe(form.shell)
        return f"({', '.join(map(describe_form, form.items))})"
    return describe(form)


def is_tuple_form(form: Form | None) -> TypeGuard[AggregateForm]:
    return isinstance(form, AggregateForm) and isinstance(form.shell, Tuple)


def merged_type(form: Form | None) -> MergedType:
    if is_tuple_form(form):
        return tuple(map(merged_type, form.items))
    return form.type if isinstance(form, NumberForm) else None


def slots_of(form: Form | None) -> list[tuple[Type, bool]]:
    """The type of each leaf, and whether it belongs to an array."""
    if isinstance(form, ArrayForm):
        return [(POINTER, True), *[(I64, True)] * (2 * form.rank + 1)]
    if isinstance(form, AggregateForm):
        return [slot for item in form.items for slot in slots_of(item)]
    return [(type, False) for type in form.slots] if isinstance(form, NumberForm) else []


def widened(form: Any, before: Any) -> Any:
    """With bounds that can grow only a few more times, so that inference ends."""
    if isinstance(form, AggregateForm) and isinstance(before, AggregateForm):
        return form.holding(map(widened, form.items, before.items))
    both_numbers = isinstance(form, NumberForm) and isinstance(before, NumberForm)
    return form.widened(before) if both_numbers else form


def leaves_of(context: Context, value: Value, form: Form) -> list[Expression]:
    if isinstance(value, Scalar) and isinstance(form, NumberForm):
        return form.leaves(context, value)
    if isinstance(value, View) and isinstance(form, ArrayForm):
        array = value.as_array()
        scale = array.element.size if form.bytewise and not array.bytewise else 1
        steps = [build.multiply(x, scale) for x in (*array.strides, array.offset)]
        return [array.base, *array.shape, *steps]
    if isinstance(value, Aggregate) and isinstance(form, AggregateForm):
        pairs = zip(value.items, form.items, strict=True)
        return [leaf for item, inner in pairs for leaf in leaves_of(context, item, inner)]
    return []


def deferred_in(binding: Binding) -> list[Deferred]:
    if isinstance(binding, Aggregate):
        return [deferred for item in binding.items for deferred in deferred_in(item)]
    if isinstance(binding, LoopVariable):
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
    return form


class Join(NamedTuple):
    """All that is known of the values that one variable brings to a merge."""

    form: Form | None = None
    missing: Unreadable | None = None  # why some path brings no value
    guarded: bool = False  # a loop's variable, whose last leaf says whether it is set
    conflict: Unreadable | None = None

    @property
    def problem(self) -> Unreadable | None:
        return self.conflict or (None if self.guarded else self.missing)

    def including(self, binding: Binding) -> "Join":
        if isinstance(binding, Unreadable):
            return self._replace(missing=self.missing or binding)
        if isinstance(binding, LoopVariable):
            return self._replace(guarded=True).including(binding.value)
        new = form_of(binding)  # type: ignore[arg-type]
        if self.conflict or self.form is None or self.form == new:
            return self._replace(form=self.form or new)
        if form := join_forms(self.form, new):
            return self._replace(form=form)
        problem = f"is {describe_form(self.form)} on one path and {describe_form(new)} on another"
        are_numbers = isinstance(self.form, NumberForm) and isinstance(new, NumberForm)
        hint = MIXED_SIGNS_HINT if are_numbers else "give it the same type on every path"
        return self._replace(conflict=Unreadable(problem, hint))

    def leaves(self, context: Context, binding: Binding) -> list[Expression] | None:
        """None for a path that brings no value."""
        assert self.form is not None
        if isinstance(binding, Unreadable):
            return None
        is_set: Expression = build.TRUE
        if isinstance(binding, LoopVariable):
            is_set, binding = binding.is_set, binding.value
        found = leaves_of(context, binding, self.form)  # type: ignore[arg-type]
        return [*found, is_set] if self.guarded else found

    def assemble(self, leaves: Sequence[Expression], name: str, deferred: Deferred) -> Binding:
        assert self.form is not None
        value = assemble(self.form, iter(leaves), name, deferred)
        return LoopVariable(value, leaves[-1]) if self.guarded else value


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


def _is_older(leaves: Sequence[Expression], mark: int) -> bool:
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

    @classmethod
    def starting(cls, context: Context) -> "Merge":
        return cls(context.gap(), watermark(context))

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
        if is_old and all(x == first for x in bindings) and _is_older(_parts(first), self.mark):
            return first, join
        paths = []
        for draft, binding in zip(drafts, bindings, strict=True):
            with context.into(draft):
                paths.append((draft, join.leaves(context, binding)))
        columns = list(zip(*(leaves for _, leaves in paths if leaves is not None), strict=True))
        homes = [home for x in bindings if is_variable and (home := home_of(x))]
        merged: list[Expression] = []
        pending: list[list[Assign]] = [[] for _ in paths]
        for number, column in enumerate(columns):
            is_flag = bool(join.missing) and number == len(columns) - 1
            if len(set(column)) == 1 and _is_older(column[:1], self.mark) and not is_flag:
                is_home = column[0] in homes and not number
                merged.append(column[0] if is_home else context.fix(column[0], name))
                continue
            own = (x for x in homes if x in column and not number)
            home = next((x for x in own if _is_older([x], self.mark)), None)
            variable = home if home and not join.guarded else self._declare(context, column, name)
            for assignments, (_, leaves) in zip(pending, paths, strict=True):
                new = leaves[number] if leaves is not None else build.FALSE if is_flag else None
                if new is not None and new != variable:
                    assignments.append(Assign(variable, new, context.span))
            merged.append(variable if variable is home else context.let(variable, name))
        for (draft, _), assignments in zip(paths, pending, strict=True):
            draft += assignments[:: -1 if homes else 1]  # the other leaves may read the home
        return join.assemble(merged, name, deferred_of(bindings)), join

    def _declare(self, context: Context, column: Sequence[Expression], name: str) -> Variable:
        variable = context.names.variable(column[0].type, name, mutable=True)
        self.declarations.append(Declare(variable, None, context.span))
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
    if isinstance(binding, LoopVariable):
        return [*_parts(binding.value), binding.is_set]
    if isinstance(binding, View):
        root, axes = binding.root, (part for axis in binding.axes for part in axis[1:])
        return [root.base, root.offset, *root.shape, *root.strides, *binding.start, *axes]
    return []
