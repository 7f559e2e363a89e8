"""A kernel as a function of Numba's, which is written for each set of argument types.

    def call(x, out):
        if may_overlap(x, out): ...            # the serial variant
        n = x.shape[0]                         # each dimension, and then a test of each extent
        fault, total = variant((x, out, n))    # see native.py
        if fault[0]: raise Fault(...)
        return total

The kernel is fixed when its caller is compiled, as Numba's own functions and globals are.
"""

import threading
import warnings
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types
from numba.core.errors import TypingError
from numba.extending import overload
from numba.np.numpy_support import as_dtype

from kernelctl.errors import ArgumentError, KernelError, KernelFault, KernelWarning
from kernelctl.ir import build
from kernelctl.ir.affine import Affine
from kernelctl.ir.definition import KernelInfo
from kernelctl.ir.nodes import Array, Return
from kernelctl.ir.signature import ArrayType, ConstType, Layout, Specialisation, Structure
from kernelctl.ir.types import Type, limits
from kernelctl.ir.walk import walk
from kernelctl.runtime.binding import convert_arguments
from kernelctl.runtime.compiled import CompiledKernel, compile_fixed
from kernelctl.runtime.from_numba import native
from kernelctl.runtime.locking import COMPILER_LOCK
from kernelctl.runtime.versions import BaseKernel

# Numba never frees a caller's code, so what that code points to has to last too.
_VARIANTS: list[CompiledKernel] = []
_DISPATCHERS: dict[BaseKernel, Any] = {}
_PYTHON_NUMBERS = {types.boolean: False, types.int64: 0, types.float64: 0.0, types.complex128: 0j}


class _Fault(Exception):
    """Numba raises a class with numbers, and this one makes the fault that they stand for."""

    def __new__(cls, variant: int, site: int, *values: int) -> KernelFault:  # type: ignore[misc]
        fault = _VARIANTS[variant].definition.sites[site].fault(values)
        if all(thread.ident != threading.get_ident() for thread in threading.enumerate()):
            message = f"Numba drops what its own threads raise, so its result is wrong: {fault}"
            warnings.warn(message, KernelWarning, stacklevel=1)
        return fault


class _Leaf(NamedTuple):
    text: str  # an expression for it
    type: Any


def numba_type(kernel: BaseKernel) -> Any:
    if kernel not in _DISPATCHERS:
        parameters = kernel.signature.parameters
        names = ", ".join(parameter.name for parameter in parameters)

        def stand_in(*arguments: Any) -> None: ...

        @overload(stand_in, prefer_literal=True, strict=False)
        def typed(*arguments: Any) -> Any:
            try:
                return _Writer(kernel, arguments).function()
            except KernelError as error:
                raise TypingError(f"cannot call the kernel {kernel.name!r}: {error}") from None

        scope: dict[str, Any] = {"_kernel": stand_in}
        exec(f"def kernel({names}): return _kernel({names})", scope)
        scope["kernel"].__defaults__ = tuple(x.default for x in parameters if x.has_default)
        _DISPATCHERS[kernel] = numba.njit(scope["kernel"])
    return numba.typeof(_DISPATCHERS[kernel])


def _scalar_type(element: Type) -> Any:
    if element.is_storage_only:
        raise ArgumentError(f"Numba has no {element}")
    return numba.from_dtype(element.dtype)


class _Writer:
    def __init__(self, kernel: BaseKernel, given: Sequence[Any]) -> None:
        self.kernel = kernel
        self.leaves: dict[str, _Leaf] = {}
        self.scope: dict[str, Any] = {**vars(native), "np": np, "_Fault": _Fault}
        samples, parameters = {}, []
        for number, (parameter, type) in enumerate(
            zip(kernel.signature.parameters, given, strict=True)
        ):
            samples[parameter.name] = self._sample(parameter.name, f"arguments[{number}]", type)
            if isinstance(parameter.type, ArrayType):  # the code that is written checks the extents
                any_shape = parameter.type._replace(shape=(None,) * len(parameter.type.shape))
                parameter = parameter._replace(type=any_shape)
            elif isinstance(parameter.type, ConstType):
                samples[parameter.name] = _constant(parameter.name, type)
            parameters.append(parameter)
        signature = kernel.signature._replace(parameters=tuple(parameters))
        self.chosen = convert_arguments(kernel.name, signature, samples).specialisation

    def _sample(self, path: str, text: str, type: Any) -> Any:
        """A value of a type. Numba's widest numbers count as Python's."""
        type = (
            numba.typeof(type.value) if isinstance(type, types.Omitted) else types.unliteral(type)
        )
        if isinstance(type, types.NoneType):
            return None
        if hasattr(type, "types"):  # a tuple
            labels = enumerate(zip(getattr(type, "fields", range(len(type))), type, strict=True))
            items = [self._sample(f"{path}[{x}]", f"{text}[{k}]", item) for k, (x, item) in labels]
            return type.instance_class(*items) if hasattr(type, "fields") else tuple(items)
        self.leaves[path] = _Leaf(text, type)
        if (
            isinstance(type, types.Array)
            and type.ndim
            and isinstance(type.dtype, types.Number | types.Boolean)
        ):
            return np.zeros((2,) * type.ndim, as_dtype(type.dtype))
        if not isinstance(type, types.Number | types.Boolean):
            hint = "from Numba, a kernel takes numbers, arrays of them, tuples and None"
            raise ArgumentError(f"argument {path!r} is a {type}", hint=hint)
        return _PYTHON_NUMBERS.get(type, as_dtype(type).type(0))

    def _with_layouts(self, unknown: Layout) -> Specialisation:
        """`unknown` is for the arrays whose type does not give their layout."""
        layouts = []
        for path, (_, type) in self.leaves.items():
            if isinstance(type, types.Array):
                known = {"C": Layout.CONTIGUOUS, "F": Layout.COLUMNS, "A": unknown}[type.layout]
                layouts.append((path, known if type.aligned else Layout.STRIDED))
        return self.chosen._replace(
            layouts=tuple(x for x in layouts if x[1] is not Layout.CONTIGUOUS)
        )

    def _compile(self, chosen: Specialisation) -> CompiledKernel:
        with COMPILER_LOCK:
            return compile_fixed(self.kernel, chosen, "cpu")

    def function(self) -> Any:
        tight, loose = map(self._with_layouts, (Layout.CONTIGUOUS, Layout.STRIDED))
        general = self._compile(loose)
        cases = [("True", general)]
        if tight != loose:
            unknown = (x for x in self.leaves.values() if getattr(x.type, "layout", "") == "A")
            test = " and ".join(f"{leaf.text}.flags.c_contiguous" for leaf in unknown)
            cases.insert(0, (test, self._compile(tight)))
        if overlaps := " or ".join(self._overlaps([variant for _, variant in cases])):
            cases.insert(0, (overlaps, self._compile(loose._replace(serial=True))))
        info = general.definition.info
        results = [
            _result_type(k, [variant for _, variant in cases]) for k in range(len(info.results))
        ]
        lines = [*self._checks(info)]
        for test, variant in cases:
            lines += [f"if {test}:", *(f"    {line}" for line in self._call(variant, results))]
        exec("\n    ".join(["def call(*arguments):", *lines]), self.scope)
        return self.scope["call"]

    def _overlaps(self, variants: list[CompiledKernel]) -> Iterator[str]:
        """Tests for what only the serial variant can take."""
        arguments = variants[0].definition.info.arguments
        arrays = [x for x in arguments if isinstance(x.type, ArrayType) and x.access != "unused"]
        arrays = [x for x in arrays if x.name in self.leaves]
        for argument in (x for x in arrays if "write" in x.access):
            text, type = self.leaves[argument.name]
            if not type.mutable:
                raise ArgumentError(f"argument {argument.name!r} is written, but is read-only")
            if type.layout == "A":
                yield f"may_overlap_itself({text})"
        for first, second in combinations(arrays, 2):
            if "write" in first.access + second.access:
                pair = f"({self.leaves[first.name].text}, {self.leaves[second.name].text})"
                allowed = (map(set, variant.entry.identical_pairs) for variant in variants)
                may_be_one = all({first.name, second.name} in pairs for pairs in allowed)
                yield f"(may_overlap{pair}{f' and not are_identical{pair}' * may_be_one})"

    def _checks(self, info: KernelInfo) -> Iterator[str]:
        """Find the dimensions, and test each extent and each integer that is narrowed."""
        extents: list[tuple[str, Any, str]] = []
        for name, type, *_ in (x for x in info.arguments if x.name in self.leaves):
            text, given = self.leaves[name]
            if isinstance(type, ArrayType):
                extents += [(name, x, f"{text}.shape[{k}]") for k, x in enumerate(type.shape)]
            elif isinstance(given, types.Integer) and not type.element.is_inexact:
                low, high = limits(type.element)
                low, high = max(low, given.minval), min(high, given.maxval)
                message = f"argument {name!r} of {info.name} must fit {type}"
                yield f"if not np.{given}({low}) <= {text} <= np.{given}({high}):"
                yield f"    raise OverflowError({message!r})"
        self.sizes = {x.name: f"size{k}" for k, x in enumerate(info.dimensions)}
        known: set[str] = set()
        while extents:
            name, extent, size = entry = min(extents, key=lambda x: len(x[1].terms.keys() - known))
            extents.remove(entry)
            tests = [f"{size} != {self._sum(extent)}"]
            for new in extent.terms.keys() - known:
                rest = self._sum(extent.without(new))
                yield f"{self.sizes[new]} = ({size} - {rest}) // {extent.terms[new]}"
                tests.append(f"{self.sizes[new]} < 0")
                known.add(new)
            message = f"an extent of the argument {name!r} of {info.name} does not fit {extent}"
            yield f"if {' or '.join(tests)}: raise ValueError({message!r})"

    def _sum(self, extent: Affine) -> str:
        terms = (f" + {factor} * {self.sizes[name]}" for name, factor in extent.terms.items())
        return f"({extent.constant}{''.join(terms)})"

    def _call(self, variant: CompiledKernel, results: list[Any]) -> Iterator[str]:
        info, number = variant.definition.info, len(_VARIANTS)
        self.scope[f"variant{number}"] = native.caller(variant.function_pointer(), results)
        _VARIANTS.append(variant)
        inputs, arrays = [], {}
        for name, type, _, _, layout in info.arguments:
            text = self.leaves[name].text
            if isinstance(type, ArrayType):
                arrays[name] = (
                    text,
                    type.element,
                    1 if layout is Layout.STRIDED else type.element.size,
                )
            else:
                text = f"np.{as_dtype(_scalar_type(type.element)).type.__name__}({text})"
            inputs.append(text.replace("np.bool(", "np.bool_("))
        inputs += [self.sizes[dimension.name] for dimension in info.dimensions]
        inputs += [f"{arrays[x][0]}.strides[{k}] // {arrays[x][2]}" for _, x, k in info.strides]
        yield f"found = variant{number}(({''.join(f'{text}, ' for text in inputs)}))"
        yield "_, site, a, b, c, d = found[0]"
        yield f"if found[0][0]: raise _Fault({number}, site, a, b, c, d)"
        for k, type in enumerate(info.results):
            if not isinstance(type, ArrayType):
                yield f"result{k} = found[{k + 1}]"
                continue
            yield f"result{k}, is_new = found[{k + 1}]"
            yield "if is_new: pass"
            for text in (text for text, element, _ in arrays.values() if element == type.element):
                yield f"elif may_overlap(result{k}, {text}):"
                yield f"    result{k} = kept_alive_by(result{k}, {text})"
            yield f"else: result{k} = result{k}.copy()"  # a constant, or empty
        yield f"return {_returned(info)}"


def _constant(name: str, type: Any) -> Any:
    if isinstance(type, types.Omitted | types.Literal):
        return type.value if isinstance(type, types.Omitted) else type.literal_value
    hint = "write an integer or a boolean in the call, or leave it to its default"
    raise ArgumentError(
        f"argument {name!r} is a Const, but Numba does not know its value", hint=hint
    )


def _result_type(number: int, variants: list[CompiledKernel]) -> Any:
    type = variants[0].definition.info.results[number]
    if not isinstance(type, ArrayType):
        return _scalar_type(type.element)
    bodies = (walk(variant.definition.body) for variant in variants)
    arrays: Any = (x.values[number] for body in bodies for x in body if isinstance(x, Return))
    layout: Any = "C" if all(map(_is_row_major, arrays)) else "A"
    return types.Array(
        _scalar_type(type.element), len(type.shape), layout, readonly=bool(type.view_of)
    )


def _is_row_major(array: Array) -> bool:
    packed = build.row_major(array.base, array.element, array.shape)
    return array.strides == packed.strides and not array.bytewise


def _returned(info: KernelInfo) -> str:
    """An expression for the kernel's result."""
    names = (f"result{k}" for k in range(len(info.results)))

    def text_of(structure: Structure) -> str:
        if structure.kind == "leaf":
            return next(names)
        if structure.kind == "complex":
            return f"np.{structure.static or 'complex128'}(complex({next(names)}, {next(names)}))"
        if structure.kind not in ("tuple", "none") or structure.fields:
            hint = "to Numba, a kernel gives numbers, arrays, plain tuples and None"
            raise ArgumentError(f"it returns {structure}", hint=hint)
        items = "".join(f"{text_of(item)}, " for item in structure.items)
        return f"({items})" if structure.kind == "tuple" else repr(structure.static)

    if info.returned:
        return text_of(info.returned)
    return (
        f"({''.join(f'{name}, ' for name in names)})" if info.returns_tuple else next(names, "None")
    )
