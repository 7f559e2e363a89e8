"""Subscripts of `a.flat` that select several elements. frontend/arrays/flat.py has the rest."""

from kernelctl.library.numpy.axes import with_rank
from kernelctl.library.primitives import Value, as_array, at, flat, np, stored


def picked(a: Value, key: Value) -> Value:
    return flat(a)[key].copy()


def _positions(key: Value, size: Value) -> Value:
    if isinstance(key, slice):
        return range(*key.indices(size))
    key = flat(stored(as_array(key)).copy())
    return np.flatnonzero(key) if key.dtype.kind == "b" else key


def assign(a: Value, key: Value, value: Value) -> None:
    """The values repeat as often as it takes."""
    values = flat(with_rank(np.array(value, a.dtype), 1))
    if len(values):
        for k, position in enumerate(_positions(key, a.size)):
            a.flat[position] = at(values, k % len(values))
