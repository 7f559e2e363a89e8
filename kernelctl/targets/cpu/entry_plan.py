"""Describes one kernel to the native entry, in the tables of native/layouts.py."""

import ctypes
import struct
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from itertools import chain, combinations, starmap, zip_longest
from typing import Any, NamedTuple

import numpy as np

from kernelctl.boundary.kinds import tuple_class
from kernelctl.boundary.leaves import KINDS, Probe, result_builder
from kernelctl.frontend.source.guards import ArrayLike, Guard, Guards, Within
from kernelctl.ir import types
from kernelctl.ir.affine import Affine
from kernelctl.ir.definition import Argument, KernelDefinition, KernelInfo
from kernelctl.ir.dtypes import readable
from kernelctl.ir.signature import (
    MAX_DIMENSION,
    ArrayType,
    ConstType,
    Layout,
    Parameter,
    ScalarType,
    Signature,
    Structure,
)
from kernelctl.targets.base import stride_unit
from kernelctl.targets.cpu.argument_plan import ArgumentGuards, is_borrowed
from kernelctl.targets.cpu.brevity import brief_limit
from kernelctl.targets.cpu.guard_plan import guard_tables
from kernelctl.targets.cpu.loading import make_immortal
from kernelctl.targets.cpu.native import layouts
from kernelctl.targets.cpu.native.layouts import MAX_ENTRY_SLOTS
from kernelctl.targets.cpu.results import box_results, raise_fault, result_offsets
from kernelctl.targets.cpu.sharing_tests import shared_places, sharing_test
from kernelctl.targets.cpu.write_back import needs_originals, warm_finisher

_Row = list[int]
_METH_FASTCALL_AND_KEYWORDS = 0x80 | 0x2
_NO_SLOT = MAX_ENTRY_SLOTS
_LARGEST_FACTOR = 1 << 12  # times a dimension, this cannot overflow
_PYTHON_TYPES = {"bool": bool, "int": int, "uint": int, "float": float}
_LAYOUTS = {
    Layout.CONTIGUOUS: layouts.CONTIGUOUS,
    Layout.ROWS: layouts.ROWS,
    Layout.COLUMNS: layouts.COLUMNS,
    Layout.STRIDED: layouts.STRIDED,
}

_new_function = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
)(("PyCFunction_NewEx", ctypes.pythonapi))


class _BeyondTheTables(Exception):
    """The kernel is so unusual that every call takes the general path."""


class LoadedCode(NamedTuple):
    """A kernel in memory."""

    definition: KernelDefinition
    address: int
    entry_address: int  # of the runtime's `kc_entry`
    identical_pairs: set[frozenset[str]]  # arguments that may be the very same array
    owner: object  # keeps both addresses valid


def make_entry(
    code: LoadedCode,
    fallback: Callable[..., Any],
    signature: Signature | None,
    limits: Mapping[str, tuple[int, int]],
    guards: Guards,
    probes: Mapping[str, Probe],
) -> Callable[..., Any]:
    if any(probe.routes is None for probe in probes.values()):
        return fallback
    plan = _Plan(code, signature or _plain_signature(code.definition.info), guards, probes)
    try:
        data = plan.pack(fallback, limits)
    except _BeyondTheTables:
        return fallback
    # The tuple lets the garbage collector see what the plan points to.
    bound = (data, code, *plan.objects)
    entry: Callable[..., Any] = _new_function(_method_definition(code.entry_address), bound, None)
    return entry


@cache
def _method_definition(function: int) -> Any:
    name = ctypes.create_string_buffer(b"kernel")
    method = (ctypes.c_int64 * 4)(ctypes.addressof(name), function, _METH_FASTCALL_AND_KEYWORDS, 0)
    make_immortal((name, method))
    return method


def _plain_signature(info: KernelInfo) -> Signature:
    unannotated = dict(info.specialisation.types)
    parameters = (
        Parameter(name, None if name in unannotated else type) for name, type, *_ in info.arguments
    )
    return Signature(tuple(parameters), ())


def _kind(type: ScalarType) -> int:
    element = type.element
    if type.weak and element == types.U64:
        return layouts.LARGE_INT
    if element.is_float:
        return layouts.FLOAT32 if element.bits == 32 else layouts.FLOAT64
    return layouts.INTEGER


def _bits(element: types.Type, value: Any) -> int:
    """A scalar as the entry's conversion leaves it."""
    if not element.is_float:
        return types.wrap(int(value), types.I64)
    return int.from_bytes(
        types.packed(types.fitted(value, element), element), "little", signed=True
    )


def _is_written(argument: Argument) -> bool:
    return argument.access in ("write", "read_write")


class _Plan:
    def __init__(
        self, code: LoadedCode, signature: Signature, guards: Guards, probes: Mapping[str, Probe]
    ) -> None:
        self.objects: list[Any] = []
        self._code = code
        self._info = info = code.definition.info
        self._parameters = signature.parameters
        self._probes = probes
        # A call's objects begin with its arguments, and the items of each tuple follow in a run.
        self._nodes = [info.specialisation.structure_of(x.name) for x in signature.parameters]
        inside = ArgumentGuards(probes, {x.name for x in info.arguments if x.access != "unused"})
        for position, node in enumerate(self._nodes):
            if is_borrowed(node):
                self._nodes += node.items
            else:
                inside.add(node, position)
        self._positions = {node.path: index for index, node in enumerate(self._nodes)}
        self._arguments = {argument.name: argument for argument in info.arguments}
        self._arrays = [x for x in info.arguments if isinstance(x.type, ArrayType)]
        self._inputs = len(info.inputs)
        self._guards = guards = Guards([*guards.all, *inside.all], guards.hidden)
        # What guards fetch, such as hidden arguments, is checked as parameters are.
        self._hidden = {x.guard: x for x in guards.hidden if x.name in self._arguments}
        self._inside = inside.leaves
        arrays = {x for x in guards.all if type(x.test) is ArrayLike} - {*guards.tables}
        checked = {*self._hidden, *self._inside, *arrays}
        self._fetched = [x for x in guards.all if x in checked]
        owners = (x.owner for x in guards.all if type(x.owner) is Guard)
        held = {x.path: inside.objects[x.path] for x in shared_places(info)}
        others = (x for x in (*owners, *held.values()) if x not in inside.roots)
        kept = dict.fromkeys([*self._fetched, *others])
        self._objects = len(self._nodes) + len(kept)
        self._places = {x: place for place, x in enumerate(kept, len(self._nodes))} | inside.roots
        self._positions |= {x.name: self._places[guard] for guard, x in self._hidden.items()}
        self._positions |= {path: self._places[guard] for guard, path in self._inside.items()}
        self._positions |= {path: self._places[guard] for path, guard in held.items()}

    def _keep(self, value: Any) -> int:
        self.objects.append(value)
        return id(value)

    def pack(self, fallback: Callable[..., Any], limits: Mapping[str, tuple[int, int]]) -> bytes:
        info, definition = self._info, self._code.definition
        slots = self._inputs + len(info.specialisation.constants) + len(info.results)
        finish = warm_finisher(info, self._positions) if needs_originals(info) else None
        admit = sharing_test(info, self._positions)
        steps = list(self._steps(info.returned)) if info.returned and not finish else []
        result_words = result_offsets(info)[-1] // layouts.WORD
        if max(slots, self._objects, len(steps), result_words) > MAX_ENTRY_SLOTS:
            raise _BeyondTheTables
        written = [self._positions[x.name] for x in self._arrays if _is_written(x)]
        tables = {
            **guard_tables(self._guards, self._places, written, self._keep),
            "parameters": chain(
                starmap(self._parameter, zip_longest(self._nodes, self._parameters)),
                map(self._fetched_parameter, self._fetched),
            ),
            "equations": chain(self._equations(limits), self._guarded_extents()),
            "strides": self._strides(),
            "pairs": self._pairs(),
            "results": self._results(),
            "steps": steps,
            "end": iter(()),
        }
        offsets: dict[str, int] = {}
        words: list[int] = []
        for name, rows in tables.items():
            offsets[name] = layouts.PLAN.size + len(words) * layouts.WORD
            words += [word for row in rows for word in row]
        has_arrays = any(isinstance(result, ArrayType) for result in info.results)
        header = layouts.PLAN.pack(
            function=self._code.address,
            fallback=self._keep(fallback),
            raise_fault=self._keep(partial(raise_fault, definition)),
            box_results=has_arrays and self._keep(lambda *x: box_results(info, x[:-1], x[-1])),
            admit=self._keep(admit) if admit else 0,
            finish=self._keep(finish) if finish else 0,
            returns_tuple=info.returns_tuple,
            brief_limit=brief_limit(definition),
            parameter_count=len(self._parameters),
            positional_count=sum(not parameter.keyword_only for parameter in self._parameters),
            argument_count=len(self._nodes),
            object_count=self._objects,
            **offsets,
        )
        return struct.pack(f"{len(header) + len(words)}q", *header, *words)

    def _parameter(self, node: Structure, parameter: Parameter | None) -> _Row:
        """An item of a tuple has no `parameter`."""
        declared = parameter and parameter.type
        if node.kind != "leaf":
            fields = self._structure(node)
        elif isinstance(declared, ConstType):
            fields = self._constant(node.path, declared.scalar)
        else:
            argument = self._arguments[node.path]
            if isinstance(argument.type, ArrayType):
                fields = self._array(argument, argument.type)
            else:
                fields = self._scalar(argument.type, converts=declared is not None)
            fields["slot"] = list(self._arguments).index(node.path)
        if parameter and not parameter.positional_only:
            fields["name"] = self._keep(sys.intern(parameter.name))
        if parameter and parameter.has_default:
            fields["default"] = self._keep(parameter.default)
        return layouts.PARAMETER.pack(**fields)

    def _structure(self, node: Structure) -> dict[str, int]:
        fields = {"slot": _NO_SLOT, "exact_type": self._keep(self._probes[node.path].type)}
        if node.kind != "tuple" or not is_borrowed(node):
            return fields | {"kind": layouts.NONE}
        first = self._positions[node.items[0].path] if node.items else 0
        return fields | {"kind": layouts.TUPLE, "length": len(node.items), "first_item": first}

    def _steps(self, node: Structure) -> Iterator[_Row]:
        if node.kind == "union":  # whose other alternatives must not be built
            leaves = [layouts.STEP.pack(count=-1) for _ in node.leaves()]
            numbers = {path: number for number, path in enumerate(node.leaves())}
            chosen = self._keep(result_builder(node, numbers))
            yield from (*leaves, layouts.STEP.pack(count=len(leaves), builder=chosen))
            return
        for item in node.items:
            yield from self._steps(item)
        if node.kind == "leaf":
            yield layouts.STEP.pack(count=-1)
        elif node.kind in ("none", "literal"):
            yield layouts.STEP.pack(constant=self._keep(node.static))
        elif node.kind == "tuple":
            cls = tuple_class(node)
            yield layouts.STEP.pack(
                count=len(node.items), type=cls is not tuple and self._keep(cls)
            )
        else:
            builder = self._keep(KINDS[node.kind].builder(node))
            yield layouts.STEP.pack(count=len(node.items), builder=builder)

    def _fetched_parameter(self, guard: Guard) -> _Row:
        if guard in self._inside:
            return self._parameter(Structure(self._inside[guard]), None)
        hidden, test = self._hidden.get(guard), guard.test
        slot = list(self._arguments).index(hidden.name) if hidden else _NO_SLOT
        if hidden and isinstance(hidden.type, ScalarType):
            fields = self._scalar(hidden.type, converts=False)
            fields |= test._asdict() if isinstance(test, Within) else {}
            return layouts.PARAMETER.pack(slot=slot, **fields)
        assert isinstance(test, ArrayLike)
        if not test.dtype.isnative:
            raise _BeyondTheTables
        return layouts.PARAMETER.pack(
            slot=slot,
            kind=layouts.ARRAY,
            **self._dtype(test.dtype),
            rank=len(test.shape),
            layout=_LAYOUTS[test.layout],
        )

    def _guarded_extents(self) -> Iterator[_Row]:
        """Those of fetched arrays that the code does not take, but may have folded in."""
        for guard in self._fetched:
            shape = guard.test.shape if isinstance(guard.test, ArrayLike) else ()
            for axis, extent in enumerate(() if guard in self._hidden else shape):
                if extent is not None:
                    place = {"parameter": self._places[guard], "axis": axis, "constant": extent}
                    yield layouts.EQUATION.pack(**place, dimension=_NO_SLOT, other=_NO_SLOT)

    def _dtype(self, dtype: np.dtype) -> dict[str, int]:
        """A dtype that NumPy lacks has the kind of raw bytes, so only its class tells it apart."""
        own_type = self._keep(dtype.type) if dtype.kind == "V" else 0
        return {"dtype_kind": ord(dtype.kind), "itemsize": dtype.itemsize, "own_type": own_type}

    def _array(self, argument: Argument, type: ArrayType) -> dict[str, int]:
        return {
            "kind": layouts.ARRAY,
            **self._dtype(type.element.dtype),
            "rank": len(type.shape),
            "layout": _LAYOUTS[argument.layout],
            "written": _is_written(argument),
        }

    def _scalar(self, type: ScalarType, converts: bool) -> dict[str, int]:
        element = type.element
        if element.is_complex:  # the kernel reads it where it lies, so nothing can be converted
            own = self._keep(np.dtype(element.numpy_name).type) if converts or not type.weak else 0
            is_python = element == types.C128 and (converts or type.weak)
            return {
                "kind": layouts.COMPLEX,
                "own_type": own,
                "python_type": is_python and id(complex),
            }
        if element.is_float:
            low, high = 0, _bits(types.F64, element.format.overflow)
        else:
            low, high = types.limits(element)
        own_type = element.dtype.type
        # The entry cannot round to a storage-only type, so other numbers take the general path.
        converts = converts and not element.is_storage_only
        return {
            "kind": _kind(type),
            "own_type": self._keep(own_type) if converts or not type.weak else 0,
            "python_type": id(_PYTHON_TYPES[element.category]) if converts or type.weak else 0,
            "converts": converts,
            "low": low,
            "high": min(high, types.limits(types.I64)[1]),
        }

    def _constant(self, name: str, type: ScalarType) -> dict[str, int]:
        constants = dict(self._info.specialisation.constants)
        if type == (types.I64, True) and constants[name] > types.limits(types.I64)[1]:
            type = ScalarType(types.U64, weak=True)
        return self._scalar(type, converts=True) | {
            "slot": self._inputs + len(self._info.results) + list(constants).index(name),
            "own_type": 0,  # its copy would bring stray bytes to the comparison
            "is_constant": True,
            "constant": _bits(type.element, constants[name]),
        }

    def _equations(self, limits: Mapping[str, tuple[int, int]]) -> Iterator[_Row]:
        """Each extent in turn, in an order where none has two unknown dimensions."""
        first = len(self._arguments)
        slots = {x.name: slot for slot, x in enumerate(self._info.dimensions, first)}
        pending = [
            (self._positions[argument.name], axis, extent)
            for argument in self._arrays
            for axis, extent in enumerate(_extents(argument))
        ]
        unknown = set(slots)
        while pending:
            item = min(pending, key=lambda x: sum(name in unknown for name in x[2].terms))
            pending.remove(item)
            position, axis, extent = item
            terms = sorted(extent.terms.items(), key=lambda term: term[0] not in unknown)
            (name, factor), (other, other_factor), *_ = *terms, ("", 0), ("", 0)
            too_large = max(abs(factor), abs(other_factor), abs(extent.constant) >> 48)
            if len(terms) > 2 or other in unknown or too_large > _LARGEST_FACTOR:
                raise _BeyondTheTables
            low, high = limits.get(name, (0, MAX_DIMENSION))
            yield layouts.EQUATION.pack(
                parameter=position,
                axis=axis,
                constant=extent.constant,
                factor=factor,
                dimension=slots.get(name, _NO_SLOT),
                other_factor=other_factor,
                other=slots.get(other, _NO_SLOT),
                solves=name in unknown,
                low=max(low, 0),
                high=min(high, MAX_DIMENSION),
            )
            unknown.discard(name)
        if unknown:
            raise _BeyondTheTables

    def _strides(self) -> Iterator[_Row]:
        strides = self._info.strides
        for slot, (_, name, axis) in enumerate(strides, self._inputs - len(strides)):
            unit = stride_unit(self._arguments[name])
            yield layouts.STRIDE.pack(
                parameter=self._positions[name], axis=axis, unit=unit, slot=slot
            )

    def _pairs(self) -> Iterator[_Row]:
        used = [argument for argument in self._arrays if argument.access != "unused"]
        for first, second in combinations(used, 2):
            if _is_written(first) or _is_written(second):
                allowed = frozenset([first.name, second.name]) in self._code.identical_pairs
                alike = first.type.element == second.type.element
                same_rank = len(_extents(first)) == len(_extents(second))
                yield layouts.PAIR.pack(
                    first=self._positions[first.name],
                    second=self._positions[second.name],
                    may_be_identical=allowed and alike and same_rank,
                )

    def _results(self) -> Iterator[_Row]:
        offsets = result_offsets(self._info)
        for index, type in enumerate(self._info.results):
            place = {"slot": self._inputs + index, "offset": offsets[index]}
            element, dtype = type.element, readable(type.element.dtype)
            if isinstance(type, ArrayType):
                yield layouts.RESULT.pack(
                    **place, kind=layouts.ARRAY, type=self._keep(dtype), rank=len(type.shape)
                )
                continue
            weak = type.weak
            yield layouts.RESULT.pack(
                **place,
                kind=layouts.BOOLEAN if element.is_bool else _kind(type),
                type=0 if weak else self._keep(dtype.type),
                false=self._keep(False if weak else np.False_),
                true=self._keep(True if weak else np.True_),
            )


def _extents(argument: Argument) -> list[Affine]:
    assert isinstance(argument.type, ArrayType)
    return [extent for extent in argument.type.shape if extent is not None]
