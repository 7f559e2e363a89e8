"""Holding a call to the Python signature of the function that lowers it."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import cache

from kernelctl.frontend.context import Context
from kernelctl.frontend.values import Value

Function = Callable[..., Value]  # takes the context, then the call's arguments


@cache
def _signature(function: Function) -> inspect.Signature:
    return inspect.signature(function)


def positional_names(function: Function) -> list[str]:
    """Of the parameters that a call may give by position, up to any `*rest`."""
    _, *parameters = _signature(function).parameters.values()
    return [x.name for x in parameters if x.kind <= x.POSITIONAL_OR_KEYWORD]


def accepts(function: Function, values: Sequence[Value], keywords: Mapping[str, Value]) -> bool:
    try:
        _signature(function).bind(None, *values, **keywords)
    except TypeError:
        return False
    return True


def require_arguments(
    context: Context,
    name: str,
    function: Function,
    values: Sequence[Value],
    keywords: Mapping[str, Value],
) -> None:
    try:
        _signature(function).bind(context, *values, **keywords)
    except TypeError as error:
        _, *parameters = _signature(function).parameters.values()
        shown = ", ".join(str(x.replace(annotation=x.empty, default=x.empty)) for x in parameters)
        hint = f"in a kernel it is {name}({shown})"
        raise context.error(f"wrong arguments for {name}: {error}", hint) from None
