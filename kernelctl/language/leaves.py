"""Flattens a call's arguments into leaves: the scalars and arrays inside them.

    f(x, Filter(taps=w, gain=0.5), None)
    leaves:      x, p[taps], p[gain]
    structures:  p is (taps=..., gain=...), and out is None

The structures are part of the variant, and the front end builds the arguments again from them.
Everything else, from type and aliasing checks to the C interface, sees only the leaves.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from kernelctl.errors import ArgumentError
from kernelctl.ir.signature import Parameter, Structure
from kernelctl.language.subclasses import value_refusal

# Each leaf is an input of the code, and loops over tuples are unrolled. More belong in an array.
MAX_ARGUMENT_ITEMS = 256

_refusal: Callable[[type], tuple[str, str] | None] = lru_cache(maxsize=64)(value_refusal)


class Flattened(NamedTuple):
    leaves: dict[str, Any]  # by path
    structures: tuple[Structure, ...]
    classes: dict[str, type]  # of each tuple and None, by path: what a warm call compares


def flatten(parameters: Iterable[Parameter], given: Mapping[str, Any]) -> Flattened:
    """An annotated parameter is always a leaf."""
    flat, structures = Flattened({}, (), {}), []
    for name, declared, *_ in parameters:
        if name not in given:
            continue
        if declared is not None:
            flat.leaves[name] = given[name]
            continue
        limit = len(flat.leaves) + len(flat.classes) + MAX_ARGUMENT_ITEMS
        if (structure := _visit(name, given[name], flat, limit)).kind != "leaf":
            structures.append(structure)
    return Flattened(flat.leaves, tuple(structures), flat.classes)


def _visit(path: str, value: Any, flat: Flattened, limit: int) -> Structure:
    if len(flat.leaves) + len(flat.classes) > limit:
        raise ArgumentError(
            f"argument {path.partition('[')[0]!r} has over {MAX_ARGUMENT_ITEMS} items, "
            "with those of the tuples inside it",
            hint="make an array with np.array(...)",
        )
    if value is not None and not isinstance(value, tuple):
        flat.leaves[path] = value
        return Structure(path)
    flat.classes[path] = kind = type(value)
    if value is None:
        return Structure(path, "none")
    if refusal := _refusal(kind):
        message = f"argument {path!r} must be a plain or named tuple, but got {refusal[0]}"
        raise ArgumentError(message, hint=refusal[1])
    fields = tuple(getattr(value, "_fields", ()))
    pairs = zip(fields or range(len(value)), value, strict=True)
    items = [_visit(f"{path}[{key}]", item, flat, limit) for key, item in pairs]
    return Structure(path, "tuple", tuple(items), fields)
