"""IR and records as flat JSON text, for digests and for the cache.

A value is its tokens in prefix order. A string, integer, boolean or null stands for itself, and
`[kind, count]` is built from the `count` values that follow. Reading can build nothing but plain
data and the classes of `ir`, and neither direction recurses, however deep the value.
"""

import json
import struct
from collections.abc import Callable, Iterable
from typing import Any

from kernelctl.errors import Span
from kernelctl.ir import definition, gpu, nodes, records, remarks, settings, signature, types
from kernelctl.ir.affine import Affine

_ATOMS = frozenset([str, int, bool, type(None)])
_OMITTED_SPAN = ("span", 0)
_DOUBLE = struct.Struct(">d")

_FIELDS: dict[type, tuple[str, ...]] = {
    value: value.__match_args__
    for module in (definition, gpu, nodes, records, remarks, settings, signature, types)
    for value in vars(module).values()
    if isinstance(value, type) and hasattr(value, "__match_args__")
}
_PARTS: dict[type, Callable[[Any], tuple[Any, ...]]] = {
    tuple: tuple,
    list: tuple,
    dict: lambda value: tuple(value.items()),
    bytes: lambda value: (value.hex(),),
    float: lambda value: (_DOUBLE.pack(value).hex(),),  # keeps the sign of zero and of NaN
    records.KernelId: lambda value: (str(value),),
    signature.Layout: lambda value: (value.value,),
    signature.Host: lambda value: (),  # what it means for the code is in the code
    Affine: lambda value: (value.constant, value.shape),
}
_NAMES: dict[type, str] = {Affine: "Extent"}  # where the stored name is not the class's own
_BUILDERS: dict[str, Callable[..., Any]] = {
    **{kind.__name__: kind for kind in (*_FIELDS, records.KernelId, signature.Layout)},
    _NAMES[Affine]: Affine.of,
    "Host": lambda: None,
    "tuple": lambda *parts: parts,
    "list": lambda *parts: list(parts),
    "dict": lambda *items: dict(items),
    "bytes": bytes.fromhex,
    "float": lambda text: _DOUBLE.unpack(bytes.fromhex(text))[0],
}


def serialise(root: Any, omitted_spans: list[Span] | None = None) -> str:
    """The text of `root`. Given `omitted_spans`, spans go there in order and not into the text."""
    tokens: list[Any] = []
    pending = [root]
    while pending:
        value = pending.pop()
        kind = type(value)
        if kind in _ATOMS:
            tokens.append(value)
        elif kind is Span and omitted_spans is not None:
            omitted_spans.append(value)
            tokens.append(_OMITTED_SPAN)
        else:
            if kind in _PARTS:
                parts = _PARTS[kind](value)
            elif isinstance(value, tuple) and kind in _FIELDS:
                parts = value
            else:
                parts = tuple([getattr(value, field) for field in _FIELDS[kind]])
            tokens.append((_NAMES.get(kind) or kind.__name__, len(parts)))
            pending += parts[::-1]
    return json.dumps(tokens, separators=(",", ":"))


def deserialise(text: str | bytes, omitted_spans: Iterable[Span] = ()) -> Any:
    """The value that `serialise` wrote, or a ValueError."""
    builders = {**_BUILDERS, _OMITTED_SPAN[0]: list(omitted_spans).pop}
    values: list[Any] = []
    try:
        for token in reversed(json.loads(text)):
            if type(token) is list:
                kind, count = token
                token = builders[kind](*[values.pop() for _ in range(count)])
            values.append(token)
        (root,) = values
    except (LookupError, TypeError, RecursionError, struct.error) as error:
        raise ValueError(f"not a serialised value: {error!r}") from error
    return root
