"""Reads a signature in any form that Numba's decorators take."""

import ast
from typing import Any

from kernelctl.ir.types import Type
from kernelctl.language.numba_types import NAMES, SCALARS, Array, Signature, as_type, is_type


def as_signature(given: Any) -> Signature:
    """From text such as "f8(f8[:], i8)", a signature, or a tuple of the arguments' types."""
    if isinstance(given, str):
        try:
            given = _evaluated(ast.parse(given.strip(), mode="eval").body)
        except SyntaxError:
            raise TypeError(f"cannot read the signature {given!r}") from None
        given = (given,) if is_type(given) else given
    if hasattr(given, "return_type"):
        result = None if given.return_type is None else as_type(given.return_type)
        return Signature(result, tuple(map(as_type, given.args)))
    if not isinstance(given, tuple):
        raise TypeError(f"expected a signature such as 'float64(float64)', not {given!r}")
    return Signature(None, tuple(map(as_type, given)))


def array_type(element: Type, node: ast.Subscript) -> Array | None:
    """That of `float64[:, ::1]` in a function's body, or None if the subscript is no such thing."""
    try:
        return SCALARS[element][_evaluated(node.slice)]
    except (TypeError, KeyError):
        return None


def _evaluated(node: ast.expr | None) -> Any:
    """The text can reach only the types, unlike `eval`."""
    match node:
        case None:
            return None
        case ast.Constant(value):
            return value
        case ast.Name(name) | ast.Attribute(ast.Name(), name):
            if name not in NAMES:
                raise TypeError(f"unknown type {name!r} in a signature")
            return NAMES[name]
        case ast.Tuple(items) | ast.List(items):
            return tuple(map(_evaluated, items))
        case ast.Slice(lower, upper, step):
            return slice(*map(_evaluated, (lower, upper, step)))
        case ast.Subscript(owner, axes):
            return _evaluated(owner)[_evaluated(axes)]
        case ast.Call(callee, args, keywords):
            named = {str(x.arg): _evaluated(x.value) for x in keywords}
            return _evaluated(callee)(*map(_evaluated, args), **named)
    raise TypeError(f"cannot read {ast.unparse(node)!r} in a signature")
