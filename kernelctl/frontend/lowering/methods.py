"""The methods of numbers and tuples, which library/methods.py has."""

from collections.abc import Callable

from kernelctl.frontend.lowering.library import lowering_of
from kernelctl.frontend.values import Pending, Scalar, Tuple, Value, View

_NAMES: dict[type, tuple[str, ...]] = {
    Scalar: ("bit_count", "bit_length", "is_integer", "item", "conjugate"),
    Tuple: ("count", "index"),
    View: ("item",),
    Pending: ("item",),
}


def plain_method(owner: Value, name: str) -> Callable[..., Value] | None:
    """It takes the context, then `owner` and the arguments."""
    if name not in _NAMES.get(type(owner), ()) or name in getattr(owner, "fields", ()):
        return None
    from kernelctl.library import methods

    return lowering_of(getattr(methods, name))
