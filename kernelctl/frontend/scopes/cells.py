"""Variables that a nested function assigns, with `nonlocal` or with `:=` in a comprehension.

As in CPython, each lives in a cell that the closures share. A cell is a record, so its type is the
join of all that is assigned to it, and one that does not escape ends up in registers.
"""

from typing import Any

from kernelctl.frontend.context import Context
from kernelctl.frontend.objects import storage
from kernelctl.frontend.values import Class, Instance, Value, literal
from kernelctl.lazy import dataclass


@dataclass(frozen=True)
class Cell(Class):
    """Its one attribute is the variable, which is unset once it is given None for a value."""

    def describe(self, instance: Any) -> str:
        return "a nonlocal variable"

    def attribute(self, context: Context, instance: Any, name: str) -> Value:
        is_set = context.as_scalar(storage.load(context, instance.items[0], "is_set"))
        message = f"{name!r} is unset, because no assignment to it has run"
        context.check(is_set.expression, "unset", message)
        return storage.load(context, instance.items[0], "value")

    def set_attribute(
        self, context: Context, instance: Any, name: str, value: Value | None
    ) -> None:
        if value is not None:
            storage.store(context, instance.items[0], "value", value)
        storage.store(context, instance.items[0], "is_set", literal(value is not None))


def make_cells(context: Context) -> None:
    """At the start of a function. A parameter moves into its cell."""
    function = context.frame.function
    for name in sorted(function.cells & function.bound_names):
        cell = Instance((storage.new_record(context, f"the variable {name!r}"),), Cell())
        argument: Any = context.variables.get(name)
        Cell().set_attribute(context, cell, name, argument)
        context.variables[name] = cell
