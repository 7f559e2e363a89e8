"""All that translated code can reach outside itself: these functions and attributes, by name."""

import builtins
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from kernelctl.errors import InternalError
from kernelctl.frontend.reference import arithmetic
from kernelctl.frontend.reference.conversions import WEAK, Fault, convert, fit
from kernelctl.frontend.reference.maths import MATHS, round_number

Function = Callable[..., Any]

_ATTRIBUTES = frozenset(["shape", "size", "ndim", "dtype", "type", "T"])
_REDUCTIONS = "sum prod min max mean std var any all argmin argmax cumsum"
_VIEWS = "transpose reshape ravel copy clip dot round"
_METHODS = frozenset(f"{_REDUCTIONS} {_VIEWS} flatten fill".split())
_AS_THEY_ARE = frozenset(
    f"""{_REDUCTIONS} {_VIEWS} amin amax around empty zeros ones empty_like zeros_like ones_like
    flip expand_dims outer eye identity triu tril arange linspace concatenate hstack vstack
    shape size ndim array asarray ascontiguousarray""".split()
)
_LIMITS = frozenset(["min", "max", "bits", "eps", "tiny", "smallest_normal"])


def outside(what: str) -> InternalError:
    return InternalError(f"the front end accepted {what}, which the reference does not know")


def _range(*bounds: Any) -> range:
    whole = [convert(bound, int) for bound in bounds]
    if whole[2:] == [0]:
        raise Fault("the step of a range is zero")
    return range(*whole)


def _divmod(left: Any, right: Any) -> tuple[Any, Any]:
    return arithmetic.floor_divide(left, right), arithmetic.modulo(left, right)


def _pow(base: Any, exponent: Any, modulus: Any = None) -> Any:
    if modulus is None:
        return arithmetic.power(base, exponent)
    return pow(int(base), int(exponent), int(modulus))


def _full(shape: Any, fill_value: Any, dtype: Any = None) -> np.ndarray:
    kind = np.result_type(fill_value if dtype is None else dtype)
    return np.full(shape, convert(fill_value, kind.type), kind)


def _full_like(a: np.ndarray, fill_value: Any, dtype: Any = None) -> np.ndarray:
    return _full(np.shape(a), fill_value, np.result_type(a) if dtype is None else dtype)


def _where(condition: Any, if_true: Any, if_false: Any) -> Any:
    return np.where(condition, *fit((if_true, if_false)))[()]


def _astype(value: Any, dtype: Any) -> Any:
    return convert(value, np.dtype(dtype).type)


_FAULTING: dict[Any, Function] = {np.power: arithmetic.power}
_FAULTING |= dict.fromkeys([np.floor_divide, np.remainder, np.fmod, np.divmod], _divmod)


def _ufunc(ufunc: np.ufunc, *operands: Any, **options: Any) -> Any:
    inputs, outputs = operands[: ufunc.nin], operands[ufunc.nin :]
    if ufunc in _FAULTING:
        _FAULTING[ufunc](*inputs)  # for its check alone
    try:
        result = ufunc(*inputs, *outputs, **options)
    except OverflowError:
        result = ufunc(*fit(inputs), *outputs, **options)
    first = result[0] if type(result) is tuple else result
    if first.dtype != np.float16:
        return result
    count = 1 if ufunc is np.ldexp else ufunc.nin
    widened = (x if type(x) in WEAK[1:] else convert(x, np.float32) for x in inputs[:count])
    return ufunc(*widened, *inputs[count:], **options)


_FUNCTIONS: dict[str, Function] = {
    **{f"math.{name}": function for name, function in MATHS.items()},
    **{f"builtins.{x}": getattr(builtins, x) for x in ("len", "enumerate", "zip", "reversed")},
    "builtins.abs": arithmetic.absolute,
    "builtins.min": arithmetic.minimum,
    "builtins.max": arithmetic.maximum,
    "builtins.round": round_number,
    "builtins.divmod": _divmod,
    "builtins.pow": _pow,
    "builtins.print": builtins.print,
    "builtins.range": _range,
    "kernelctl.prange": _range,
    "numpy.full": _full,
    "numpy.full_like": _full_like,
    "numpy.where": _where,
    "numpy.iinfo": np.iinfo,
    "numpy.finfo": np.finfo,
}


@cache
def function_named(name: str) -> Function:
    module, _, member = name.partition(".")
    if name in _FUNCTIONS:
        return _FUNCTIONS[name]
    if module == "numpy" and member in _AS_THEY_ARE:
        return getattr(np, member)
    if module == "numpy" and isinstance(ufunc := vars(np).get(member), np.ufunc):
        return partial(_ufunc, ufunc)
    raise outside(name)


def cast_to(kind: type) -> Function:
    return lambda value=0: convert(value, kind)


def attribute_of(value: Any, name: str) -> Any:
    if isinstance(value, np.iinfo | np.finfo) and name in _LIMITS:
        return getattr(value, name)
    if isinstance(value, np.ndarray | np.generic | np.dtype):
        if name == "astype":
            return partial(_astype, value)
        if name in _ATTRIBUTES or name in _METHODS:
            return getattr(value, name)
    raise outside(f"the attribute {name!r}")
