"""Nested functions as values: a function, its defaults, and the outer variables that it reads.

Python binds those variables late. So in a variable of the function that defined it, a closure is
*open*: it holds none of them. Each read of that variable *closes* it over their present values,
which cannot change while the expression runs. Returning it *seals* it, since they are then final.

    def scale(v): return v * k      scale = open
    k = 2
    apply(scale, x)                 apply(closed over k = 2, x)

The closures among the captured values stay open, so that functions may call one another. A call
passes the closure as one more argument, from which the body reads its free variables.
"""

import ast
from collections.abc import Callable, Iterator
from dataclasses import field, replace
from typing import Any

from kernelctl.errors import CompileError
from kernelctl.frontend.context import Context
from kernelctl.frontend.inference.merges import CallPath
from kernelctl.frontend.source.parsing import ParsedFunction
from kernelctl.frontend.source.scopes import CLOSURE, load, placed, stored_names
from kernelctl.frontend.values import (
    UNSET,
    Accumulator,
    Aggregate,
    Binding,
    Class,
    Instance,
    MaybeUnset,
    Scalar,
    Static,
    Unreadable,
    Value,
)
from kernelctl.ir import build
from kernelctl.language.dimensions import Dimension
from kernelctl.lazy import dataclass

_REDUCED = Unreadable(
    "is a reduction of this prange, so it cannot be read inside the loop",
    "read it after the loop, or use range",
)


@dataclass(frozen=True)
class Closure(Class):
    """Its items are the values of `defaults`, then those of `captured`."""

    function: ParsedFunction
    path: CallPath = field(compare=False)  # of the call that defined it
    defaults: tuple[str, ...] = ()
    captured: tuple[str, ...] | None = None  # None while it is open
    is_sealed: bool = False

    holds_unions = True

    def describe(self, instance: Aggregate) -> str:
        return f"the function {self.function.name!r}"

    def stored(self, context: Context, instance: Instance) -> Instance:
        """Nothing closes it again in memory, so its variables must have their last values."""
        owner, values = self.function.parent, instance.items[len(self.defaults) :]
        if self.is_sealed or self.captured is None or owner is None:
            return instance
        for name, value in zip(self.captured, values, strict=True):
            is_unset = isinstance(value, Static) and isinstance(value.symbol, Unreadable)
            if is_unset or _may_change(owner, name):
                raise changing_capture(context, name)
        return Instance(instance.items, replace(self, is_sealed=True))


def _may_change(function: ParsedFunction, name: str) -> bool:
    """Whether a variable may be assigned again once it is set."""
    stores = [x for x in function.own_nodes if name in stored_names([x])]
    around = list(stores)
    for node in around:
        around += [function.parents[node]] if node in function.parents else []
    repeats = any(isinstance(node, ast.For | ast.While) for node in around)
    return name not in function.cells and (
        repeats or len(stores) + (name in function.parameter_names) > 1
    )


def changing_capture(context: Context, name: str) -> CompileError:
    message = f"this function reads {name!r}, which may change before the function is called"
    return context.error(message, f"bind its value with a default, as in {name}={name}")


@dataclass(frozen=True)
class _MaybeUnset(Class):
    """A captured variable, and whether it is set."""

    problem: Unreadable | None

    holds_unions = True


def closure_class(value: Any) -> Closure | None:
    return value.cls if type(value) is Instance and type(value.cls) is Closure else None


def _changed(value: Any, owner: ParsedFunction | None, change: Callable[..., Value]) -> Any:
    """With `change(closure, cls)` applied to each closure of the running call of `owner`."""
    if isinstance(value, MaybeUnset):
        return replace(value, value=_changed(value.value, owner, change))
    if not isinstance(value, Aggregate):
        return value
    cls = closure_class(value)
    if not cls or cls.function.parent is not owner:
        return value.holding([_changed(item, owner, change) for item in value.items])
    if cls.is_sealed:
        return value
    count = len(cls.defaults)
    defaults = (_changed(item, owner, change) for item in value.items[:count])
    return change(value.holding((*defaults, *value.items[count:])), cls)


def closures_in(value: Value, owner: ParsedFunction | None) -> Iterator[Closure]:
    found: list[Closure] = []

    def note(closure: Instance, cls: Closure) -> Value:
        found.append(cls)
        return closure

    _changed(value, owner, note)
    return iter(found)


def opened(context: Context, value: Value) -> Value:
    """The value as a variable of this function holds it."""

    def emptied(closure: Instance, cls: Closure) -> Value:
        return Instance(closure.items[: len(cls.defaults)], replace(cls, captured=None))

    function = context.frame.function
    return _changed(value, function, emptied) if function.nested else value


def sealed(value: Any, owner: ParsedFunction) -> Any:
    """The value as it leaves the running call of `owner`."""
    if not owner.nested:
        return value
    return _changed(value, owner, lambda x, cls: Instance(x.items, replace(cls, is_sealed=True)))


def _captured_by(function: ParsedFunction) -> list[str]:
    """Its free variables, and the dimensions that it reads of the kernel around it."""
    kernel = function
    while kernel.parent:
        kernel = kernel.parent
    dimensions = (
        node.id
        for scope in (function.all_scopes() if kernel.declaration else ())
        for node in scope.own_nodes
        if type(node) is ast.Name and node.id not in scope.local_names
        if isinstance(function.names.get(node.id), Dimension)
    )
    return [*function.free_names, *dimensions]


def captured_dimension(context: Context, name: str) -> Value | None:
    closure: Any = context.variables.get(CLOSURE)
    return _captured(closure).get(name) if closure else None


def _captured(closure: Any) -> dict[str, Any]:
    cls = closure.cls
    return dict(zip(cls.captured, closure.items[len(cls.defaults) :], strict=True))


def _closed(value: Any, owner: Any, look_up: Callable[[str], Value], is_sealed: bool) -> Any:
    def filled(closure: Instance, cls: Closure) -> Value:
        found: dict[str, Value] = {}
        pending = list(_captured_by(cls.function))
        for name in pending:
            if name not in found:
                found[name] = look_up(name)
                pending += (
                    x for y in closures_in(found[name], owner) for x in _captured_by(y.function)
                )
        names = tuple(sorted(found))
        items = (*closure.items[: len(cls.defaults)], *(found[name] for name in names))
        return Instance(items, replace(cls, captured=names, is_sealed=is_sealed))

    return _changed(value, owner, filled)


def closed(context: Context, value: Any) -> Any:
    """The value, with each closure of this function over what its variables hold now."""

    def look_up(name: str) -> Value:
        if name not in context.frame.function.local_names:
            return context.visit(placed(load(name), context.node))
        binding = _binding(context, name)
        if isinstance(binding, Unreadable | Accumulator):
            return Static(binding if isinstance(binding, Unreadable) else _REDUCED)
        if not isinstance(binding, MaybeUnset):
            return context.fixed(binding, name)
        if binding.is_set == build.TRUE:
            return context.fixed(binding.value, name)
        parts = binding.value, Scalar(binding.is_set)
        return context.fixed(Instance(parts, _MaybeUnset(binding.problem)), name)

    function = context.frame.function
    return _closed(value, function, look_up, False) if function.nested else value


def _binding(context: Context, name: str) -> Binding:
    function = context.frame.function
    if name not in function.free_names:
        return context.variables.get(name, UNSET)
    closure: Any = context.variables[CLOSURE]
    cls, captured = closure.cls, _captured(closure)
    value = _closed(captured[name], function.parent, captured.__getitem__, cls.is_sealed)
    if isinstance(value, Instance) and isinstance(value.cls, _MaybeUnset):
        is_set = context.as_scalar(value.items[1]).expression
        return MaybeUnset(value.items[0], is_set, value.cls.problem)
    is_unreadable = isinstance(value, Static) and isinstance(value.symbol, Unreadable)
    return value.symbol if is_unreadable else value


def binding_of(context: Context, name: str) -> Binding:
    """What a local or free variable holds."""
    binding: Any = _binding(context, name)
    if name in context.frame.function.cells:
        return binding.cls.attribute(context, binding, name)
    return closed(context, binding)


def assign_cell(context: Context, name: str, value: Value | None) -> bool:
    """Assign a variable if it lives in a cell. None unsets it."""
    if name not in context.frame.function.cells:
        return False
    cell: Any = _binding(context, name)
    cell.cls.set_attribute(context, cell, name, value)
    return True


def closure_of(
    context: Context, function: ParsedFunction, defaults: dict[str, Value] | None = None
) -> Instance:
    defaults = defaults or {}
    cls = Closure(function, context.frame.path, tuple(defaults))
    return closed(context, Instance(tuple(defaults.values()), cls))
