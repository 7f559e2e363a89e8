"""A ufunc as Python sees it. Each call runs a small kernel that applies it, as any kernel may.

The usual call, with plain operands and perhaps its outputs, is warm as a kernel's is. Any other
comes through `_apply`, which converts the operands and writes a kernel for the call's options.
"""

from __future__ import annotations

import operator
import pickle
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from math import prod
from types import NoneType
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from kernelctl.frontend.source.reading import Reader
from kernelctl.frontend.source.snapshot import Copier, KernelCode, Snapshot
from kernelctl.frontend.source.wrappers import wrapper_source
from kernelctl.ir.signature import MAX_DIMENSION
from kernelctl.ir.types import BY_NUMPY_NAME
from kernelctl.language import mapped as records
from kernelctl.language.source import KernelSource
from kernelctl.lazy import lazy_property
from kernelctl.runtime import operands
from kernelctl.runtime.chain import Chain
from kernelctl.runtime.dispatch import any_variant
from kernelctl.runtime.kernel import Kernel
from kernelctl.runtime.locking import COMPILER_LOCK
from kernelctl.runtime.operands import OperandError, as_input, as_output, shape_of

_LEFT_OUT: Any = object()
_SHORT_ROW, _MANY_ROWS = 32, 2048  # so many rows save more as one than a call through Python costs
_MOST_FORMS = 64
_PLAIN = frozenset([np.ndarray, int, float])
_OPTIONS = ("where", "dtype", "casting", "axis", "axes", "keepdims", "order", "subok")


class _UfuncChain(Chain):
    """What no native entry accepts goes to the ufunc, and only its plain calls come back."""

    def __init__(self, ufunc: Ufunc) -> None:
        self._any_variant = any_variant(ufunc.kernel)
        super().__init__(ufunc, self._limited)

    def _limited(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """An entry declines shapes that may need broadcasting, or gain by being flattened."""
        call, choice = self._any_variant(args, kwargs)
        ranks = [x.ndim for x in args if getattr(x, "ndim", 0)]
        if choice.limits or sum(ranks) < 2:
            return call, choice
        limits = {x: (n, n) if n < 2 else (2, MAX_DIMENSION) for x, n in call.sizes.items()}
        if max(ranks) > 1:
            classes = (2, _SHORT_ROW - 1), (_SHORT_ROW, _MANY_ROWS - 1), (_MANY_ROWS, MAX_DIMENSION)
            for name, n in call.sizes.items():
                for low, high in classes:
                    if low <= n <= high:
                        limits[name] = low, high
        return call, choice._replace(limits=limits)

    def _call_in_python(self, /, *args: Any, **kwargs: Any) -> Any:
        ufunc = self._owner
        if ufunc._broadcasting and not kwargs and (known := ufunc._broadcasting.get(_forms(args))):
            return known(*args, *[None] * ufunc.nout)
        is_bare = len(args) == ufunc.nin and not kwargs
        if is_bare and (converted := operands.without_lists(args)):
            return ufunc(*converted)
        return ufunc._apply(args, kwargs, super()._call_in_python)


def _forms(values: Sequence[Any]) -> tuple[Any, ...]:
    return tuple([(x.shape, x.dtype) if type(x) is np.ndarray else type(x) for x in values])


def _has_short_rows(values: Sequence[Any]) -> bool:
    """Whether the arrays are alike and contiguous, with many rows that are too short for lanes."""
    arrays = [x for x in values if not (x is None or np.isscalar(x))]
    shape: Any = getattr(arrays[0], "shape", ()) if arrays else ()
    if len(shape) < 2 or shape[-1] >= _SHORT_ROW or prod(shape[:-1]) < _MANY_ROWS:
        return False
    return all(type(x) is np.ndarray and x.shape == shape and x.flags.c_contiguous for x in arrays)


class Ufunc:
    """A function that is applied over arrays as NumPy's ufuncs are, and has their methods."""

    __slots__ = ("__call__", "__dict__", "__weakref__")  # see runtime/chain.py
    __call__: Callable[..., Any]

    def __init__(self, mapped: records.Ufunc, source: KernelSource, names: Sequence[str]) -> None:
        """`source` is that of the user's function, and `names` are its parameters."""
        self.mapped, self._source, self._parameters = mapped, source, tuple(names)
        self.__name__ = self.__qualname__ = source.name
        self.__doc__ = source.doc or None
        self.nin, self.nout = len(mapped.inputs), len(mapped.outputs)
        self.nargs, self.identity = self.nin + self.nout, mapped.identity
        self.signature = mapped.layout
        self._outputs = [f"out{k + 1}" for k in range(self.nout)] if self.nout != 1 else ["out"]
        self._inputs = [x + "_" * (x in self._outputs) for x in names[: self.nin]]
        self._kernels: dict[tuple[str, str], Kernel] = {}
        self._broadcasting: dict[tuple[Any, ...], Kernel] = {}  # by the inputs of a plain call
        self._folds: dict[tuple[Any, ...], Kernel] = {}  # by the options of a plain fold
        self._runs_reference = False
        self.__call__ = self._first_call

    def __repr__(self) -> str:
        return f"<ufunc {self.__name__} from {self._source.path}:{self._source.span.line}>"

    def __reduce__(self) -> tuple[Any, ...]:
        with COMPILER_LOCK:
            self.kernel.signature  # noqa: B018 (finds the function's text, or says why not)
            mapped = Copier(Reader()).constant(self)
            source = replace(self._source, code=KernelCode(Snapshot(mapped.function)))
            return _unpickle, (pickle.dumps((mapped, source, self._parameters)),)

    def __copy__(self) -> Ufunc:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Ufunc:
        return self

    @property
    def types(self) -> list[str]:
        """Its signatures in NumPy's letters, such as "ff->f"."""
        letters = (
            ["".join(x.dtype.char for x in side) for side in loop]
            for loop in self.mapped.loops or ()
        )
        return list(map("->".join, letters))

    @property
    def _numba_type_(self) -> Any:
        return self.kernel._numba_type_

    @property
    def ntypes(self) -> int:
        return len(self.types)

    @lazy_property
    def kernel(self) -> Kernel:
        """The kernel that a plain call runs, which the shell runs and inspects."""
        parameters = [*self._inputs, "/", *(f"{name}=None" for name in self._outputs)]
        body = f"return _mapped({', '.join([*self._inputs, *self._outputs])})"
        source = wrapper_source(self._source, self.mapped, ", ".join(parameters), body)
        return Kernel(replace(source, example=source.example or self._example()))

    def _example(self) -> dict[str, str]:
        """Inputs of its first signature's types, or else of f64, with one axis to loop over."""
        loops, example = self.mapped.loops, {}
        for k, (name, core) in enumerate(zip(self._inputs, self.mapped.inputs, strict=True)):
            element = loops[0].inputs[k] if loops else "f64"
            axes = ", ".join(map(str, ["count" if self.signature else "n", *core]))
            example[name] = f"{element}[{axes}]".replace("bool", "b8")
        return example

    @lazy_property
    def reference(self) -> Ufunc:
        """The same ufunc, whose calls and methods run the source in plain Python."""
        twin = Ufunc(self.mapped, self._source, self._parameters)
        twin._runs_reference = True
        twin.__call__ = lambda *args, **kwargs: twin._apply(args, kwargs, self.kernel.reference)
        return twin

    def _first_call(self, /, *args: Any, **kwargs: Any) -> Any:
        with COMPILER_LOCK:
            _UfuncChain(self)
        return self.__call__(*args, **kwargs)

    def _kernel_for(self, parameters: Iterable[str], body: str) -> Kernel:
        key = ", ".join(parameters), body
        if key not in self._kernels:
            self._kernels[key] = Kernel(wrapper_source(self._source, self.mapped, *key))
        return self._kernels[key]

    def _run(self, body: str, /, **arguments: Any) -> Any:
        kernel = self._kernel_for(arguments, body)
        return (kernel.reference if self._runs_reference else kernel)(*arguments.values())

    def _overridden(self, method: str, inputs: Sequence[Any], outs: Any, options: Any) -> Any:
        """What another library's `__array_ufunc__` gives, or NotImplemented if none has one."""
        asked = operands.overriders([*inputs, *outs, options.get("where")])
        if not asked:
            return NotImplemented
        given = {"out": tuple(outs)} if any(x is not None for x in outs) else {}
        return operands.dispatch(self, method, asked, inputs, options | given)

    def _outs(self, positional: Sequence[Any], out: Any) -> list[Any]:
        if positional and out is not None:
            raise OperandError(f"{self.__name__} got its outputs both by position and as out=")
        outs = list(positional if out is None else out if isinstance(out, tuple) else [out])
        if len(outs) > self.nout or (out is not None and len(outs) < self.nout):
            raise OperandError(f"{self.__name__} has {self.nout} outputs, but got {len(outs)}")
        return outs + [None] * (self.nout - len(outs))

    def _apply(self, args: Sequence[Any], options: dict[str, Any], plainly: Any) -> Any:
        """A call in any form. `plainly` runs `kernel`, for operands that need no conversion."""
        if len(args) < self.nin:
            raise OperandError(f"{self.__name__} takes {self.nin} inputs, but got {len(args)}")
        is_bare = len(args) == self.nin and not options
        given, outs = args[: self.nin], self._outs(args[self.nin :], options.pop("out", None))
        if (result := self._overridden("__call__", given, outs, options)) is not NotImplemented:
            return result
        for name in options.keys() - _OPTIONS:
            raise OperandError(f"{self.__name__} has no keyword {name!r}")
        order, subok = options.pop("order", "K"), options.pop("subok", True)
        outputs = list(map(as_output, outs))
        in_place = bool(self.signature) or (self.nout == 1 and "where" not in options)
        inputs = [operands.apart_from(outputs, as_input(x), in_place) for x in given]
        arguments = dict(zip(self._inputs + self._outputs, inputs + outputs, strict=True))
        texts = list(arguments) if {"axis", "axes"} & options.keys() else self._spelt(arguments)
        if (where := options.pop("where", True)) is not True:
            arguments["_where"] = operands.apart_from(outputs, as_input(where))
            texts.append("where=_where")
        texts += self._keywords(options)
        is_as_given = all(map(operator.is_, (*inputs, *outputs), (*given, *outs)))
        if texts != list(arguments):
            result = self._run(body := f"return _mapped({', '.join(texts)})", **arguments)
            is_plain = is_as_given and is_bare and _PLAIN.issuperset(map(type, inputs))
            if is_plain and len(self._broadcasting) < _MOST_FORMS:
                self._broadcasting[_forms(inputs)] = self._kernel_for(arguments, body)
        elif self.nout == 1 and not self.signature and _has_short_rows([*inputs, *outputs]):
            flat = (x.reshape(-1) if np.ndim(x) else x for x in (*inputs, *outputs))
            result = self(*flat).reshape(max(map(np.shape, (*inputs, *outputs))))
        else:
            result = (plainly if is_as_given else self)(*inputs, *outputs)
        results = list(result) if self.nout > 1 else [result] * self.nout
        for k, out in enumerate(outs):
            if out is None and order in ("C", "F") and np.ndim(results[k]) > 1:
                results[k] = np.asarray(results[k], order=order)
            if out is None and subok:
                results[k] = operands.wrapped(results[k], self, given, k)
            elif out is not None:
                results[k] = out
        return results[0] if self.nout == 1 else tuple(results)

    def _spelt(self, arguments: dict[str, Any]) -> list[str]:
        """Each operand, with the axes that are broadcast made known, as in `x[:, 0, None]`."""
        cores = (*self.mapped.inputs, *self.mapped.outputs)
        shapes = map(shape_of, arguments.values())
        outer = [x[: max(len(x) - len(core), 0)] for x, core in zip(shapes, cores, strict=True)]
        texts = list(arguments)
        for k, axes in enumerate(operands.stretched_axes(outer)[: self.nin]):
            if any(axes):
                texts[k] += f"[{', '.join('0, None' if x else ':' for x in axes)}]"
        return texts

    def _keywords(self, options: dict[str, Any]) -> list[str]:
        """Options that are compile-time constants, as text."""
        texts = []
        for name, value in options.items():
            if value is None and name == "dtype":
                continue
            if name == "dtype" and np.dtype(value).name not in BY_NUMPY_NAME:
                raise OperandError(f"{self.__name__} cannot give {np.dtype(value)}")
            if name == "dtype":
                texts.append(f"dtype=_np.{np.dtype(value).name}")
            elif name in ("casting", "keepdims"):
                texts.append(f"{name}={str(value) if name == 'casting' else bool(value)!r}")
            else:
                texts.append(f"{name}={_integers(value)}")
        return texts

    def outer(self, a: Any, b: Any, /, **options: Any) -> Any:
        """The function of each element of `a` with each of `b`."""
        outs = self._outs((), options.pop("out", None))
        if (result := self._overridden("outer", (a, b), outs, options)) is not NotImplemented:
            return result
        if self.nin != 2 or self.signature:
            raise records.OperandShapeError(f"{self.__name__} is not a function of two numbers")
        a, b = (x if np.isscalar(x) or hasattr(x, "shape") else as_input(x) for x in (a, b))
        return self(a[(..., *[None] * np.ndim(b))] if np.ndim(a) else a, b, *outs, **options)

    def reduce(
        self,
        array: Any,
        axis: Any = 0,
        dtype: Any = None,
        out: Any = None,
        keepdims: bool = False,
        initial: Any = _LEFT_OUT,
    ) -> Any:
        """Fold the function along an axis, in order."""
        options = {"axis": axis, "dtype": dtype} | ({"keepdims": keepdims} if keepdims else {})
        start = {} if initial is _LEFT_OUT else {"initial": initial}
        return self._fold("reduce", array, out, options, start)

    def accumulate(self, array: Any, axis: int = 0, dtype: Any = None, out: Any = None) -> Any:
        """The running results of `reduce`."""
        return self._fold("accumulate", array, out, {"axis": axis, "dtype": dtype}, {})

    def _fold(self, method: str, array: Any, out: Any, options: Any, start: Any) -> Any:
        key = None
        is_bare = out is None and options["dtype"] is None and not (start or self._runs_reference)
        if is_bare and type(options["axis"]) in (int, NoneType) and operands.is_plain_array(array):
            key = method, array.ndim, options["axis"], "keepdims" in options
            if key in self._folds:
                return self._folds[key](array)
        outs = self._outs((), out)
        if (
            result := self._overridden(method, [array], outs, options | start)
        ) is not NotImplemented:
            return result
        source, axis, out = as_input(array), options["axis"], outs[0]
        if not shape_of(source) and method == "reduce" and axis in (None, 0, -1, ()):
            source, options = np.array([source]), options | {"axis": 0, "keepdims": False}
        elif axis is not None:
            axes = normalize_axis_tuple(axis, len(shape_of(source)))
            options = options | {"axis": axes if method == "reduce" or len(axes) != 1 else axes[0]}
        if options["dtype"] is None and isinstance(out, np.ndarray) and not self.mapped.loops:
            options = options | {"dtype": np.result_type(source, out)}
        arguments = {name: x if x is None else as_input(x) for name, x in start.items()}
        texts = [*self._keywords(options), *(f"{name}={name}" for name in arguments)]
        if is_foreign := bool(shape_of(out)) and not isinstance(out, np.ndarray):
            arguments["out"], texts = as_output(out), [*texts, "out=out"]
        body = f"return _mapped.{method}(array, {', '.join(texts)})"
        result = self._run(body, array=source, **arguments)
        if key:
            self._folds[key] = self._kernel_for(["array"], body)
        if out is None:
            return operands.wrapped(result, None, [array], 0)
        return out if is_foreign else _stored(result, out)

    def reduceat(
        self, array: Any, indices: Any, axis: int = 0, dtype: Any = None, out: Any = None
    ) -> Any:
        """`reduce` from each index up to the next, or of one element if that slice is empty."""
        outs, options = self._outs((), out), {"axis": axis, "dtype": dtype}
        result = self._overridden("reduceat", [array, indices], outs, options)
        if result is not NotImplemented:
            return result
        source, starts = as_input(np.asarray(array)), np.asarray(indices, np.int64)
        rows = np.moveaxis(source, normalize_axis_index(axis, np.ndim(source)), 0)
        if starts.ndim != 1 or not ((starts >= 0) & (starts < len(rows))).all():
            raise IndexError(f"reduceat needs a vector of indices from 0 to {len(rows) - 1}")
        stops = np.maximum(np.append(starts[1:], len(rows))[: len(starts)], starts + 1)
        typed = "".join(f", {text}" for text in self._keywords({"dtype": dtype}))
        body = (
            f"sample = _mapped.accumulate(rows[:0]{typed})\n"
            "result = _np.empty((len(starts),) + rows.shape[1:], sample.dtype)\n"
            "for k in _prange(len(starts)):\n"
            f"    result[k] = _mapped.reduce(rows[starts[k] : stops[k]], initial=None{typed})\n"
            "return result"
        )
        result = np.moveaxis(self._run(body, rows=rows, starts=starts, stops=stops), 0, axis)
        return result if outs[0] is None else _stored(result, outs[0])

    def at(self, a: Any, indices: Any, b: Any = None, /) -> None:
        """`a[indices] = f(a[indices], b)` one element at a time, so that repeats all count."""
        others = [] if b is None else [b]
        if self._overridden("at", [a, indices, *others], (), {}) is not NotImplemented:
            return
        if self.signature or (self.nin, self.nout) != (1 + len(others), 1):
            message = f"{self.__name__}.at needs a function of one number, or of two and then b"
            raise records.OperandShapeError(message)
        target = as_output(a)
        grids: Any = np.indices(target.shape, sparse=True)
        places = [np.broadcast_to(grid, target.shape)[indices] for grid in grids]
        arguments = {f"i{k}": np.ravel(place) for k, place in enumerate(places)}
        element = f"a[{', '.join(f'{name}[k]' for name in arguments)}]"
        for other in others:
            other = np.array(other, np.result_type(target, other) if np.isscalar(other) else None)
            arguments["b"] = np.broadcast_to(as_input(other), np.shape(places[0])).flatten()
        call = f"_mapped({element}{', b[k]' * len(others)})"
        self._run(
            f"for k in range(len(i0)):\n    {element} = a.dtype.type({call})", a=target, **arguments
        )


def _integers(value: Any) -> Any:
    """An axis, or nested tuples of them, in Python's own integers."""
    if isinstance(value, tuple | list):
        return tuple(map(_integers, value))
    return None if value is None else operator.index(value)


def _stored(result: Any, out: Any) -> Any:
    if not isinstance(out, np.ndarray):
        raise OperandError(f"this output must be one of NumPy's arrays, not a {type(out).__name__}")
    if np.shape(result) != out.shape:
        message = f"the result has the shape {np.shape(result)}, but 'out' has {out.shape}"
        raise records.OperandShapeError(message)
    np.copyto(out, result, casting="unsafe")
    return out


# A worker gets the same ufunc with every task, and should keep its warm variants.
@lru_cache(maxsize=128)
def _unpickle(state: bytes) -> Ufunc:
    return Ufunc(*pickle.loads(state))
