"""The signature under which a function is typed: what it may know of its arguments.

A signature keeps types, ranks, unit strides and which arrays may share memory. It forgets the
values and bounds of numbers, so that calls which differ only in those share one function.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from kernelctl.frontend.arrays.overlap import share_memory
from kernelctl.frontend.context import Context
from kernelctl.frontend.inference.forms import NumberForm
from kernelctl.frontend.inference.joining import AggregateForm, ArrayForm, form_of, leaves_of
from kernelctl.frontend.scalars.numbers import WIDE
from kernelctl.frontend.state import Variables
from kernelctl.frontend.values import Aggregate, Binding, Scalar, View
from kernelctl.ir.build import FALSE, ONE
from kernelctl.ir.intervals import lies_in
from kernelctl.ir.nodes import Expression


class Signature(NamedTuple):
    forms: dict[str, Any]  # by parameter. A number that stays a constant is its own form
    unit_strides: tuple[tuple[bool, ...], ...]  # for each axis of each array
    groups: tuple[int, ...]  # for each array, the first that it may share memory with
    constants: tuple[Binding, ...]  # those of a TOML file that it reads


def items_in(binding: Binding) -> Iterator[Binding]:
    """The value itself, or what it is made of."""
    if isinstance(binding, Aggregate):
        for item in binding.items:
            yield from items_in(item)
    else:
        yield binding


def views_in(arguments: Variables) -> list[View]:
    """In the order of a signature, which is by the parameters' names."""
    items = (x for name in sorted(arguments) for x in items_in(arguments[name]))
    return [item for item in items if isinstance(item, View)]


def origin_of(position: int) -> str:
    """What stands for the origins of a function's array argument, inside that function."""
    return f"<array {position}>"


def signature_of(
    context: Context, arguments: Variables, exact: Collection[str], constants: tuple[Binding, ...]
) -> Signature:
    """The numbers of the `exact` parameters keep their values and bounds."""
    views = views_in(arguments)
    groups = list(range(len(views)))
    for position, view in enumerate(views):
        for earlier in range(position):
            if share_memory(context, view, views[earlier]) != FALSE:
                first, second = sorted((groups[earlier], groups[position]))
                groups = [first if group == second else group for group in groups]
    positions = iter(range(len(views)))

    def form(value: Any, is_exact: bool) -> Any:
        if isinstance(value, Aggregate):
            return AggregateForm(tuple([form(x, is_exact) for x in value.items]), value.holding(()))
        if isinstance(value, Scalar):
            return _number_form(value, is_exact)
        if not isinstance(found := form_of(value), ArrayForm):
            return found
        origins = {origin_of(position := next(positions)), f"<group {groups[position]}>"}
        return replace(found, origins=frozenset(origins))

    forms = {name: form(arguments[name], name in exact) for name in sorted(arguments)}
    units = tuple(tuple(x == ONE for x in view.as_array().strides) for view in views)
    return Signature(forms, units, tuple(groups), constants)


def _number_form(value: Scalar, is_exact: bool) -> NumberForm | Scalar:
    known = value.known
    is_huge = type(known) is int and not lies_in((known, known), WIDE)
    if known is not None and (is_exact or is_huge or value.element.is_bool):
        return Scalar(value.expression, value.weak)
    form = replace(NumberForm.of(value), wrapped=None)
    return form if is_exact and not value.deferred else form.unbounded()


def flattened(context: Context, arguments: Variables, signature: Signature) -> list[Expression]:
    """What a call passes: the leaves of each argument, in the order of the signature."""
    pairs = signature.forms.items()
    return [x for name, form in pairs for x in leaves_of(context, arguments[name], form)]  # type: ignore[arg-type]
