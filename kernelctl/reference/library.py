"""All that translated code can reach outside itself: these functions and attributes, by name."""

from collections.abc import Callable
from functools import cache, partial
from operator import attrgetter
from typing import Any

import numpy as np

from kernelctl.errors import InternalError
from kernelctl.frontend.arrays.flags import TESTS as FLAGS
from kernelctl.frontend.source.symbols import Library, Record, exception_class
from kernelctl.library.registry import METHOD, UFUNC_METHOD, entries
from kernelctl.reference import arithmetic, containers, iterables, ordering, strings
from kernelctl.reference.conversions import (
    COMPLEX,
    WEAK,
    Fault,
    Limit,
    convert,
    filler,
    float_facts,
    stored,
)
from kernelctl.reference.halves import for_halves
from kernelctl.reference.maths import MATHS, round_number

Function = Callable[..., Any]

_ATTRIBUTES = frozenset(
    ["shape", "size", "ndim", "itemsize", "dtype", "T", "flags", "real", "imag"]
)
# What the front end lowers itself. The registry names the rest.
_VIEWS = ("transpose", "reshape", "ravel", "view")
_METHODS = frozenset([*_VIEWS, "copy", "round"])
_AS_THEY_ARE = _METHODS | {"around", "expand_dims", "result_type", "dtype"}
_AS_THEY_ARE |= {"promote_types", "can_cast", "isscalar"}
_AS_THEY_ARE |= {name + like for name in ("empty", "zeros", "ones") for like in ("", "_like")}
_TOUCH_NOTHING = frozenset([*_VIEWS, "expand_dims", "asarray", "ascontiguousarray", "result_type"])
_TOUCH_NOTHING |= {"len", "zip", "enumerate", "reversed", "isinstance", "iscomplexobj", "isrealobj"}
# These read only some elements, which the build that checks for races sees one by one.
_TOUCH_NOTHING |= {"diag", "item", "take", "take_along_axis", "trace"}
_FLOAT_FACTS = "eps min max tiny smallest_normal epsneg smallest_subnormal resolution"
_FLOAT_FACTS += " bits precision nmant"


def outside(what: str) -> InternalError:
    return InternalError(f"the front end accepted {what}, which the reference does not know")


def _range(*bounds: Any) -> range:
    if [*bounds[2:]] == [0]:
        raise Fault("ValueError", "the step of a range is zero")
    return range(*map(int, bounds))


def _divmod(left: Any, right: Any) -> tuple[Any, Any]:
    return arithmetic.floor_divide(left, right), arithmetic.modulo(left, right)


def _pow(base: Any, exp: Any, mod: Any = None) -> Any:
    if mod is None:
        return arithmetic.power(base, exp)
    if exp < 0:
        raise Limit("ValueError", f"an integer to the negative power {exp}")
    if mod == 0:
        raise Fault("ValueError", "the modulus of pow is zero")
    return pow(int(base), int(exp), int(mod))


def _full(shape: Any, fill_value: Any, dtype: Any = None, order: Any = "C") -> np.ndarray:
    if np.ndim(fill_value):
        return np.full(shape, _converting(np.asarray, fill_value, dtype), order=order)
    kind = np.result_type(fill_value if dtype is None else dtype)
    return np.full(shape, filler(fill_value, kind.type), kind, order)


def _full_like(
    a: np.ndarray, fill_value: Any, dtype: Any = None, order: Any = "K", shape: Any = None
) -> np.ndarray:
    result = np.empty_like(a, dtype, order, shape=shape)
    _copy_to(result, fill_value) if np.ndim(fill_value) else _fill(result, fill_value)
    return result


def _limits(describe: Function, names: str, dtype: Any) -> Record:
    facts = describe(np.dtype(dtype))
    return Record.of({name: getattr(facts, name) for name in names.split()})


def _fitted(*values: Any) -> list[Any]:
    """Before version 2.5, `np.where` wraps a Python integer that does not fit."""
    kind = np.result_type(*(np.asarray(x) if np.ndim(x) else x for x in values)).type
    return [stored(value, kind) if type(value) is int else value for value in values]


def _where(condition: Any, *sides: Any) -> Any:
    return np.where(condition, *_fitted(*sides))[()] if sides else np.nonzero(condition)


def _astype(value: Any, /, dtype: Any, order: Any = "K", casting: Any = "", copy: Any = 1) -> Any:
    result = convert(value, np.dtype(dtype).type) if copy or value.dtype != dtype else value
    return np.asarray(result, order=order) if np.ndim(value) else result


def _converting(make: Function, a: Any, dtype: Any = None) -> np.ndarray:
    if dtype is not None and not isinstance(a, np.ndarray):
        numbers = np.array(a, object)
        items = [stored(x, np.dtype(dtype).type) for x in numbers.flat]
        return np.array(items, dtype).reshape(numbers.shape)
    array = make(a)
    return array if dtype is None or array.dtype == dtype else _astype(array, dtype)


def _array(object: Any, dtype: Any = None, **options: Any) -> np.ndarray:
    return np.array(_converting(np.asarray, object, dtype), **options)


def _as_array(a: Any, dtype: Any = None, order: Any = None, *, copy: Any = None) -> np.ndarray:
    return _array(a, dtype, order=order, copy=copy)


def _fill(array: np.ndarray, value: Any) -> None:
    array.fill(stored(value, array.dtype.type))


def _copy_to(dst: np.ndarray, src: Any, casting: Any = "", where: Any = True) -> None:
    if where is True:
        dst[...] = filler(src, dst.dtype.type)
    else:
        np.copyto(dst, filler(src, dst.dtype.type), "unsafe", np.copy(where))


def _wrapped(indices: Any, extent: int, mode: str) -> Any:
    """NumPy wraps an index by repeated subtraction, which for a huge one takes years."""
    return np.asarray(indices).astype(np.intp) % max(extent, 1) if mode == "wrap" else indices


def _take(a: Any, indices: Any, axis: Any = None, out: Any = None, mode: Any = "raise") -> Any:
    return np.take(a, _wrapped(indices, np.size(a, axis), mode), axis, out, mode)


def _put(a: Any, ind: Any, v: Any, mode: Any = "raise") -> None:
    np.put(a, _wrapped(ind, a.size, mode), v, mode)


def _choose(a: Any, choices: Any, out: Any = None, mode: Any = "raise") -> Any:
    return np.choose(_wrapped(a, len(choices), mode), choices, out, mode)


def _clip(a: Any, a_min: Any = None, a_max: Any = None, *out: Any, **options: Any) -> Any:
    low, high = options.pop("min", a_min), options.pop("max", a_max)
    # NumPy before 2.1 refuses a bound that leaves the whole type alone.
    if (kind := np.result_type(a)).kind in "iu":
        low = max(low, np.iinfo(kind).min) if type(low) is int else low
        high = min(high, np.iinfo(kind).max) if type(high) is int else high
    return np.clip(a, low, high, *out, **options)


def _real(symbol: Any) -> Any:
    """The class that a symbol such as `np.floating` names, or a tuple of such."""
    if isinstance(symbol, tuple):
        return tuple(map(_real, symbol))
    if symbol is None:
        return type(None)
    return exception_class(symbol) or (symbol.load() if isinstance(symbol, Library) else symbol)


def _is_instance(value: Any, kinds: Any) -> bool:
    is_handle = hasattr(type(value), "is_random")
    return issubclass(value.kind, _real(kinds)) if is_handle else isinstance(value, _real(kinds))


def _outer(ufunc: np.ufunc, a: Any, b: Any) -> Any:
    return _ufunc(ufunc, np.reshape(a, np.shape(a) + (1,) * np.ndim(b)), b)


_FAULTING: dict[Any, Function] = {np.power: arithmetic.power}
_FAULTING |= dict.fromkeys([np.floor_divide, np.remainder, np.fmod, np.divmod], _divmod)


def _ufunc(
    ufunc: np.ufunc, *operands: Any, out: Any = None, where: Any = True, **options: Any
) -> Any:
    inputs, dtype = operands[: ufunc.nin], options.get("dtype")
    if dtype is not None and np.dtype(dtype) != bool:
        inputs = tuple(convert(np.asarray(x)[()], np.dtype(dtype).type) for x in inputs)
    outputs = (*operands[ufunc.nin :], *(out if type(out) is tuple else [out]))
    if (output := next((x for x in outputs if x is not None), None)) is None:
        return _result_of(ufunc, inputs)
    if where is True:
        _copy_to(output, _result_of(ufunc, inputs))
        return output
    mask = np.broadcast_to(np.copy(where), output.shape)
    chosen = (np.broadcast_to(x, mask.shape)[mask] if np.ndim(x) else x for x in inputs)
    output[mask] = filler(_result_of(ufunc, tuple(chosen)), output.dtype.type)
    return output


def _result_of(ufunc: np.ufunc, inputs: tuple[Any, ...]) -> Any:
    if all(type(x) in WEAK for x in inputs):  # NumPy would treat a huge integer as an object
        inputs = tuple(float(x) if type(x) is int and x.bit_length() > 64 else x for x in inputs)
    if ufunc in _FAULTING:
        _FAULTING[ufunc](*inputs)  # for its check alone
    result = ufunc(*inputs)
    first = result[0] if type(result) is tuple else result
    if first.dtype != np.float16 or any(np.asarray(x).dtype == first.dtype for x in inputs):
        return result
    # Of small integers alone, the language gives f32.
    count = 1 if ufunc is np.ldexp else ufunc.nin
    widened = (x if type(x) in WEAK[1:] else convert(x, np.float32) for x in inputs[:count])
    return ufunc(*widened, *inputs[count:])


def _without_identity(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_without_identity, value))
    return 0 if value != value else value


def _hash(value: Any) -> int:
    """Python hashes NaN by its address, and a kernel as 0."""
    return hash(_without_identity(value))


_FUNCTIONS: dict[str, Function] = {
    **{f"math.{name}": function for name, function in MATHS.items()},
    **iterables.FUNCTIONS,
    **containers.FUNCTIONS,
    **ordering.FUNCTIONS,
    "builtins.len": len,
    "builtins.hash": _hash,
    "builtins.isinstance": _is_instance,
    "numpy.ndarray": np.empty,
    "builtins.abs": abs,
    "builtins.round": round_number,
    "numpy.issubdtype": lambda arg1, arg2: np.issubdtype(arg1, _real(arg2)),
    "builtins.divmod": _divmod,
    "builtins.pow": _pow,
    **strings.FUNCTIONS,
    "builtins.range": _range,
    "kernelctl.prange": _range,
    "numpy.full": _full,
    "numpy.full_like": _full_like,
    "numpy.where": _where,
    "numpy.clip": _clip,
    "numpy.copyto": _copy_to,
    "numpy.take": _take,
    "numpy.put": _put,
    "numpy.choose": _choose,
    "numpy.array": _array,
    **dict.fromkeys(["numpy.asarray", "numpy.asanyarray"], _as_array),
    "numpy.ascontiguousarray": partial(_converting, np.ascontiguousarray),
    "numpy.astype": _astype,
    "numpy.fix": partial(_ufunc, np.trunc),
    "numpy.isclose": np.isclose,
    "numpy.iinfo": partial(_limits, np.iinfo, "min max bits"),
    "numpy.finfo": partial(_limits, float_facts, _FLOAT_FACTS),
}
_OWN_METHODS: dict[str, Function] = {"astype": _astype, "fill": _fill, "clip": _clip}
_OWN_METHODS |= ordering.METHODS
_OWN_METHODS |= {"take": _take, "choose": _choose}
_OWN_METHODS["put"] = lambda a, /, indices, values, mode="raise": _put(a, indices, values, mode)


@cache
def function_named(name: str) -> Function:
    module, _, member = name.partition(".")
    if name in _FUNCTIONS:
        return for_halves(member, _FUNCTIONS[name]) if module == "numpy" else _FUNCTIONS[name]
    if module == "cmath":
        return Library(name).load()
    if module == "numpy" and member in _AS_THEY_ARE:
        return getattr(np, member)
    if module == "numpy" and isinstance(ufunc := vars(np).get(member), np.ufunc):
        return ufunc if ufunc.signature else partial(_ufunc, ufunc)
    owner, _, method = member.partition(".")
    is_of_ufunc = isinstance(vars(np).get(owner), np.ufunc) and UFUNC_METHOD + method in entries()
    if is_of_ufunc and method == "outer":
        return partial(_outer, vars(np)[owner])
    if is_of_ufunc or name in entries():
        return for_halves(member, attrgetter(member)(Library(module).load()))
    raise outside(name)


def written_argument(name: str, is_method: bool) -> int | None:
    """Which positional argument a function writes, or -1. None if it touches no element at all."""
    if name in _TOUCH_NOTHING or name.startswith("atomic_") or name.endswith("_like"):
        return None
    if isinstance(ufunc := vars(np).get(name), np.ufunc):
        return ufunc.nin
    names = (METHOD if is_method else "numpy.") + name, UFUNC_METHOD + name.partition(".")[2]
    if entry := next((entries()[x] for x in names if x in entries()), None):
        if entry.out:  # which may follow the other arguments
            return entry.function.__code__.co_argcount - (entry is entries().get(names[1]))
        return None if entry.view else -1 if entry.writes is None else entry.writes
    return {"copyto": 0, "clip": 3, "round": 2, "around": 2}.get(name, -1)


def cast_to(kind: type) -> Function:
    def cast(value: Any = 0) -> Any:
        if isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0:
            return _as_array(value, kind)
        value = value[()] if isinstance(value, np.ndarray) else value
        return convert(kind(value) if isinstance(value, str | bytes) else value, kind)

    return kind if kind in (int, bool) or issubclass(kind, COMPLEX) else cast


def _call_method(method: Any, /, *args: Any, **kwargs: Any) -> Any:
    """NumPy's methods import on first use, through builtins that a kernel's own frame lacks."""
    return method(*args, **kwargs)


def attribute_of(value: Any, name: str) -> Any:
    if isinstance(value, Record) and name in value._fields:
        return vars(value)[name]
    if isinstance(value, tuple) and name in getattr(value, "_fields", ()):
        return getattr(value, name)
    if isinstance(value, type) and name == "type":
        return value
    if isinstance(value, type | np.dtype) and name in ("type", "kind", "itemsize"):
        return getattr(np.dtype(value), name)
    if member := iterables.member_of(value, name):
        return member[0]
    if name in FLAGS and type(value) is type(np.empty(0).flags):
        return getattr(value, name)
    if isinstance(value, BaseException) and name == "args":
        return value.args
    if isinstance(value, str | bytes) and (method := strings.method_of(value, name)):
        return method
    if isinstance(value, np.ndarray | np.void) and name in (value.dtype.names or ()):
        return value[name] if name not in _ATTRIBUTES else getattr(value, name)
    if method := containers.attribute_of(value, name):
        return method
    if isinstance(value, np.ndarray | np.generic):
        if name in _OWN_METHODS:
            return partial(_OWN_METHODS[name], value)
        entry = None if name in _ATTRIBUTES else entries().get(METHOD + name)
        if name in _ATTRIBUTES or (entry and entry.attribute):
            return getattr(value, name)
        if name in _METHODS or entry:
            return partial(_call_method, for_halves(name, getattr(type(value), name)), value)
    is_plain = isinstance(
        value, int | float | complex | str | tuple | np.ndarray | np.generic | None
    )
    if is_plain and not hasattr(value, name):  # it is one alternative of a union
        raise Fault("AttributeError", f"{type(value).__name__} has no attribute {name!r}")
    raise outside(f"the attribute {name!r}")
