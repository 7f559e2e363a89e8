"""Ufuncs and stencils in plain Python: NumPy broadcasts, and the function runs for each element.

From the front end come only the types of a call's loop, and a stencil's margins.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from itertools import accumulate, product
from typing import Any, NamedTuple

import numpy as np

from kernelctl.ir.signature import ScalarType
from kernelctl.ir.types import BY_NUMPY_NAME
from kernelctl.language.mapped import Core, Stencil
from kernelctl.language.source import Mapped
from kernelctl.reference.conversions import WEAK, convert, filler, kind_of, stored
from kernelctl.reference.library import outside
from kernelctl.reference.memory import Memory
from kernelctl.reference.races import WRITE

Function = Callable[..., Any]


class Method(NamedTuple):
    ufunc: Mapped
    name: str

    @property
    def function(self) -> Any:
        return self.ufunc.function


def attribute_of(ufunc: Mapped, name: str) -> Any:
    if name in ufunc.attributes:
        return ufunc.attributes[name]
    if name not in ("reduce", "accumulate", "outer"):
        raise outside(f"the attribute {name!r}")
    return Method(ufunc, name)


def runnable(
    symbol: Any, compile: Callable[[Any], Function], decided: Mapping[str, Any], memory: Memory
) -> Function:
    """`compile` turns the parsed function into Python's. `decided` is by the operands' types."""
    mapped, name = symbol if isinstance(symbol, Method) else (symbol, "call")
    kind = _Stencil if isinstance(mapped, Stencil) else _Ufunc
    return getattr(kind(mapped, compile(mapped.function), decided, memory), name)


def _type_name(value: Any) -> str:
    if type(value) in WEAK:
        return type(value).__name__
    return str(ScalarType(BY_NUMPY_NAME[value.dtype.name]))


class _Call:
    def __init__(
        self, mapped: Mapped, function: Function, decided: Mapping[str, Any], memory: Memory
    ) -> None:
        self.mapped: Any = mapped
        self.function, self.decided, self.memory = function, decided, memory
        self.fitted = convert if mapped.function.dialect.name == "numba" else stored

    def decision(self, *operands: Any) -> Any:
        """A number that may have several types was promoted, so its own may not be listed."""
        return (
            self.decided.get(", ".join(map(_type_name, operands))) or [*self.decided.values()][-1]
        )


def _operand(value: Any) -> Any:
    return np.array(value) if isinstance(value, tuple | list) else value


def _as_kind(value: Any, kind: Any) -> Any:
    if isinstance(value, np.ndarray) and value.dtype == kind:
        return value  # which the function may write
    return stored(value, kind) if type(value) in WEAK else convert(value, kind)


class _Ufunc(_Call):
    def call(
        self,
        *values: Any,
        out: Any = None,
        where: Any = None,
        dtype: Any = None,
        casting: Any = None,
        axis: Any = None,
        axes: Any = None,
        keepdims: Any = False,
    ) -> Any:
        ufunc, count = self.mapped, len(self.mapped.inputs)
        inputs = [self.memory.touch(_operand(x), "an input") for x in values[:count]]
        given = values[count:] or (out if isinstance(out, tuple) else (out,))
        outs: list[Any] = [*given, *[None] * len(ufunc.outputs)][: len(ufunc.outputs)]
        kinds, results = map(kind_of, self.decision(*inputs))
        kept = len(ufunc.inputs[0]) if keepdims else 0
        cores = [*ufunc.inputs, *((1,) * kept or core for core in ufunc.outputs)]
        places = [range(-len(core), 0) if axis is None else [axis] * len(core) for core in cores]
        places[: len(axes or ())] = [np.atleast_1d(entry).tolist() for entry in axes or ()]
        inputs = [_apart(_as_kind(x, kind), outs) for x, kind in zip(inputs, kinds, strict=True)]
        mask = np.array(True if where is None else self.memory.touch(where, "the mask"))
        moved = [*map(_core_last, [*inputs, *outs], places)]
        shape, sizes = _solve(moved, cores, count, mask.shape)
        for k, kind in enumerate(results, count):
            if moved[k] is None:
                moved[k] = np.zeros(shape + tuple(sizes.get(x, x) for x in cores[k]), kind)
                outs[k - count] = np.moveaxis(moved[k], range(-len(cores[k]), 0), places[k]).copy()
            else:
                self.memory.touch(moved[k], "an output", WRITE)
        targets = [*map(_core_last, outs, places[count:])]
        filled = [*map(convert, targets, results)] if ufunc.fills_outputs else targets
        filled = [x if x.dtype != y.dtype else y for x, y in zip(filled, targets, strict=True)]
        for at in np.ndindex(shape):
            if np.broadcast_to(mask, shape)[at]:
                parts = [_part(x, core, at) for x, core in zip(moved[:count], cores, strict=False)]
                self._apply(parts, [x[(*at, *[0] * kept, ...)] for x in filled], results)
        for target, written in zip(targets, filled, strict=True):
            if written is not target:
                target[...] = convert(written, target.dtype.type)
        found = [x if x.ndim else x[()] for x in outs]
        return found[0] if len(found) == 1 else tuple(found)

    def _apply(self, parts: list[Any], outputs: list[np.ndarray], kinds: Sequence[Any]) -> None:
        parts = [np.array([x]) if k in self.mapped.boxed else x for k, x in enumerate(parts)]
        if self.mapped.fills_outputs or not outputs:
            self.function(*parts, *(x if x.ndim else x[None] for x in outputs))
            return
        result = self.function(*parts)
        results = result if isinstance(result, tuple) else (result,)
        for output, item, kind in zip(outputs, results, kinds, strict=True):
            output[...] = convert(self.fitted(item, kind), output.dtype.type)

    def outer(self, a: Any, b: Any, **options: Any) -> Any:
        a, b = _operand(a), _operand(b)
        return self.call(a[(..., *[None] * np.ndim(b))] if np.ndim(a) else a, b, **options)

    def _folding(self, array: Any) -> tuple[np.ndarray, Function]:
        array = self.memory.touch(_operand(array), "an input")
        (_, second), (kind,) = map(kind_of, self.decision(array))
        return convert(array, kind), lambda x, y: self.fitted(
            self.function(x, convert(y, second)), kind
        )

    def _deliver(self, result: np.ndarray, out: Any) -> Any:
        if out is None:
            return result if result.ndim else result[()]
        out = self.memory.touch(out[0] if isinstance(out, tuple) else out, "an output", WRITE)
        if out.shape != result.shape:
            raise ValueError(f"the result has the shape {result.shape}, but 'out' has {out.shape}")
        out[...] = convert(result, out.dtype.type)
        return out

    def reduce(
        self,
        array: Any,
        axis: Any = 0,
        dtype: Any = None,
        out: Any = None,
        keepdims: Any = False,
        initial: Any = ...,
    ) -> Any:
        result, step = self._folding(array)
        kind, rank, identity = result.dtype.type, result.ndim, self.mapped.identity
        axes = sorted(int(x) % rank for x in (range(rank) if axis is None else np.atleast_1d(axis)))
        initial = (
            (None if identity is None else convert(identity, kind)) if initial is ... else initial
        )
        start = [] if initial is None else [filler(initial, kind)]
        if not start and any(result.shape[x] == 0 for x in axes):
            raise ValueError(f"{self.mapped.name!r} has no identity for an empty axis")
        for group in [axes] if start or not axes else [[x] for x in axes[::-1]]:
            rows = _core_last(result, group)
            result = np.empty(rows.shape[: rank - len(group)], kind)
            for at in np.ndindex(result.shape):
                result[at] = reduce(step, rows[(*at, ...)].flat, *start)
            result = np.expand_dims(result, group)
        return self._deliver(result if keepdims else result.squeeze(tuple(axes)), out)

    def accumulate(self, array: Any, axis: Any = 0, dtype: Any = None, out: Any = None) -> Any:
        result, step = self._folding(array)
        rows = _core_last(result := result.copy("K"), [axis])
        for at in np.ndindex(rows.shape[:-1]):
            rows[at] = list(accumulate(rows[at], step))
        return self._deliver(result, out)


def _apart(operand: Any, outs: list[Any]) -> Any:
    """An input that no output overwrites, unless the two are the same view."""
    for out in outs if isinstance(operand, np.ndarray) else ():
        is_same = out is not None and out.__array_interface__ == operand.__array_interface__
        if out is not None and not is_same and np.may_share_memory(operand, out):
            return operand.copy()
    return operand


def _core_last(operand: Any, axes: Sequence[int]) -> Any:
    return (
        np.moveaxis(operand, axes, range(-len(axes), 0))
        if len(axes) and np.ndim(operand)
        else operand
    )


def _solve(
    operands: list[Any], cores: list[Core], count: int, mask: tuple[int, ...]
) -> tuple[tuple[int, ...], dict[Any, int]]:
    """The shape of the loops, and the extent of each core dimension."""
    sizes: dict[Any, int] = {}
    outer = {}
    for k, (operand, core) in enumerate(zip(operands, cores, strict=True)):
        if operand is not None:
            shape = np.shape(operand)
            outer[k] = shape[: len(shape) - len(core)]
            for name, extent in zip(core, shape[len(outer[k]) :], strict=True):
                if sizes.setdefault(name, name if type(name) is int else extent) != extent:
                    raise ValueError(f"operand {k + 1} has {extent} for the core dimension {name}")
    shape = np.broadcast_shapes(mask, *outer.values())
    if any(own != shape for k, own in outer.items() if k >= count):
        raise ValueError(f"an output cannot take the broadcast shape {shape}")
    return shape, sizes


def _part(operand: Any, core: Core, at: tuple[int, ...]) -> Any:
    if not isinstance(operand, np.ndarray):
        return operand
    rank = operand.ndim - len(core)
    pairs = zip(at[len(at) - rank :], operand.shape, strict=False)
    return operand[tuple(index % extent for index, extent in pairs)]


class _Relative:
    """An array whose subscripts count from a point."""

    def __init__(self, load: Function, array: np.ndarray, point: tuple[int, ...]) -> None:
        self._load, self._point = partial(load, array), point
        self.shape, self.size, self.ndim, self.dtype = (
            array.shape,
            array.size,
            array.ndim,
            array.dtype,
        )

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> Any:
        pairs = zip(key if isinstance(key, tuple) else (key,), self._point, strict=True)
        return self._load(tuple(_shifted(*pair) for pair in pairs), "a stencil's array")


def _shifted(offset: Any, centre: int) -> Any:
    if isinstance(offset, slice):
        return slice(_shifted(offset.start, centre), _shifted(offset.stop, centre), offset.step)
    return None if offset is None else centre + int(offset)


class _Stencil(_Call):
    def call(self, *values: Any, out: Any = None, **keywords: Any) -> np.ndarray:
        stencil = self.mapped
        names = [parameter.arg for parameter in stencil.function.parameters]
        given = dict(zip(names, values, strict=False)) | keywords
        arrays = {k: x for k, x in given.items() if isinstance(x, np.ndarray)}
        arrays = {k: x for k, x in arrays.items() if k not in stencil.standard_indexing}
        shape = arrays[names[0]].shape
        for array in (*arrays.values(), *([] if out is None else [out])):
            if any(np.less(array.shape, shape)):
                raise ValueError(f"a stencil over the shape {shape} has an array of {array.shape}")
        margins, type = self.decision(arrays[names[0]])
        result = np.zeros(shape, kind_of(type)) if out is None else out
        if stencil.cval is not None:
            self.memory.store(stencil.cval, result, ..., "out")
        pairs = zip(margins, shape, strict=True)
        for point in product(*(range(before, extent - after) for (before, after), extent in pairs)):
            named = given | {k: _Relative(self.memory.load, x, point) for k, x in arrays.items()}
            positional = [named.pop(name) for name in names[: len(values)]]
            value = self.fitted(self.function(*positional, **named), result.dtype.type)
            self.memory.store(value, result, point, "out")
        return result
