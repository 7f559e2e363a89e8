"""What a run produced: its outputs by name, and a summary of each."""

import math
from collections import UserList, deque
from collections.abc import Callable, Mapping
from enum import Enum
from typing import Any

import numpy as np

from kernelctl.boundary.leaves import KINDS, kind_of
from kernelctl.inputs import Inputs
from kernelctl.inputs.data import chunks
from kernelctl.ir.dtypes import is_float
from kernelctl.ir.signature import spelt
from kernelctl.ir.types import BF16

Outputs = dict[str, np.ndarray]
Leaf = Callable[[str, np.ndarray], Any]
SMALL = 256  # a summary lists the values of an output with no more elements than this


def output_names(written: tuple[str, ...], results: int, is_tuple: bool) -> list[str]:
    returned = [f"result{index}" for index in range(results)] if is_tuple else ["result"][:results]
    while set(written) & set(returned):
        returned = [f"{name}_" for name in returned]
    return [*written, *returned]


def outputs_of(inputs: Inputs, result: Any) -> Outputs:
    """As they are compared and summarised, where each field of records is an output."""
    return by_field(whole_outputs(inputs, result))


def whole_outputs(inputs: Inputs, result: Any) -> Outputs:
    """Each written array, then the return value as `result`, or `result0`, `result1`, ..."""
    written = {spelt(name): np.asarray(inputs.values[name]) for name in inputs.written}
    for name in inputs.changed:
        _visit(name, inputs.values[name], written.__setitem__)
    return written | results_of(result, inputs.written)


def by_field(outputs: Mapping[str, np.ndarray]) -> Outputs:
    fields: Outputs = {}
    for name, array in outputs.items():
        each_field(fields.__setitem__, name, array)
    return fields


def each_field(leaf: Leaf, name: str, array: np.ndarray) -> Any:
    """`leaf` of an array, or of each of its fields that holds numbers or text."""
    if array.dtype.names is None:
        return leaf(name, array)
    dtypes = {name: array[name].dtype for name in array.dtype.names}
    names = (name for name, x in dtypes.items() if x.kind in "biuU" or is_float(x) or x.names)
    return {x: each_field(leaf, f"{name}.{x}", array[x]) for x in names}


def results_of(result: Any, written: tuple[str, ...] = ()) -> Outputs:
    """What lies deeper is named as Python reaches it: `result.x`, `result0[1]`."""
    outputs: Outputs = {}
    rebuilt(result, written, outputs.__setitem__)
    return outputs


def rebuilt(result: Any, written: tuple[str, ...], leaf: Leaf) -> Any:
    """The result as lists and dicts of what `leaf` makes of each output's name and array."""
    if type(result) is not tuple:
        return _visit(output_names(written, 1, False)[-1], result, leaf)
    names = output_names(written, len(result), True)[len(written) :]
    return [_visit(name, item, leaf) for name, item in zip(names, result, strict=True)]


def _visit(name: str, value: Any, leaf: Leaf, outer: tuple[int, ...] = ()) -> Any:
    """What is no data, such as None or a function, gives no output."""
    if isinstance(value, list | set | frozenset | deque | UserList):
        value = _plain(value)
        if (column := _column(value)) is not None:
            return leaf(name, column)
    if (parts := _parts(value)) is None:
        array = np.asarray(_plain(value))
        return leaf(name, array) if array.dtype != object or type(value) is int else None
    if id(value) in outer:
        return None
    outer = (*outer, id(value))
    found = {key: _visit(spelt(f"{name}[{key}]"), x, leaf, outer) for key, x in parts.items()}
    return found if any(type(key) is str for key in found) else list(found.values())


def _column(items: list[Any], depth: int = 3) -> np.ndarray | None:
    """One array for numbers or for text, and records for tuples or objects of those."""
    for kind in (Enum, str, int | float | complex | np.number | np.bool_ | BF16.dtype.type):
        if all(isinstance(x, kind) for x in items):
            array = np.array([*map(_plain, items)] if kind is Enum else items)
            return None if array.dtype == object else array
    if not depth or any(kind_of(x) not in ("tuple", "object") for x in items):
        return None
    rows = [_parts(x) or {} for x in items]
    if not rows[0] or any(row.keys() != rows[0].keys() for row in rows):
        return None
    columns = {}
    for key in rows[0]:
        if (column := _column([row[key] for row in rows], depth - 1)) is None:
            return None
        columns[key if type(key) is str else f"f{key}"] = column
    records = np.empty(len(rows), [(name, x.dtype) for name, x in columns.items()])
    for name, column in columns.items():
        records[name] = column
    return records


def _parts(value: Any) -> Mapping[Any, Any] | None:
    """None for one output: a number, an array or text."""
    if isinstance(value, dict):
        return {"keys": list(value), "values": list(value.values())}
    if isinstance(value, list):
        return dict(enumerate(value))
    kind = kind_of(value)
    parts = KINDS[kind].take_apart("result", value) if kind in ("tuple", "object") else None
    return parts and parts.items


def _plain(value: Any) -> Any:
    if isinstance(value, Enum):
        return f"{type(value).__name__}.{value.name or value.value}"
    if isinstance(value, bytes | bytearray):
        return np.frombuffer(value, np.uint8)
    if isinstance(value, set | frozenset):
        return sorted(value, key=_in_order)
    return list(value) if isinstance(value, deque | UserList) else value


def _in_order(item: Any) -> Any:
    """A sort key for any item of a set, which is the same for Python's numbers and NumPy's."""
    if isinstance(item, int | float | complex | np.number | np.bool_):
        return 0, item.real, item.imag
    if parts := _parts(item):
        return 1, [*map(_in_order, parts.values())]
    return 2, str(item)


def summarise(array: np.ndarray) -> dict[str, Any]:
    """`min`, `max` and `mean` are of the finite elements, and absent when there is none.

    Those of complex numbers are of their sizes.
    """
    summary: dict[str, Any] = {"dtype": array.dtype.name, "shape": list(array.shape)}
    if array.size <= SMALL:
        summary["values"] = array.tolist()
    if array.dtype.kind == "U":
        return summary | {"dtype": "str", "non_finite": 0}
    lows, highs, sums, count = [], [], [], 0
    for _, piece in chunks(array.T if array.flags.f_contiguous else array):
        piece = np.abs(piece) if array.dtype.kind == "c" else piece
        low, high = piece.min(), piece.max()
        if not (math.isfinite(low) and math.isfinite(high)):
            piece = piece[np.isfinite(piece)]
            if not piece.size:
                continue
            low, high = piece.min(), piece.max()
        lows.append(low.item())
        highs.append(high.item())
        # Only f64 values can overflow their own sum, so only they are scaled first.
        if piece.dtype == np.float64:
            sums.append(float((piece / array.size).sum()))
        else:
            sums.append(float(piece.sum(dtype=np.float64)) / array.size)
        count += piece.size
    if count:
        summary |= {"min": min(lows), "max": max(highs), "mean": sum(sums) * (array.size / count)}
    return summary | {"non_finite": array.size - count}
