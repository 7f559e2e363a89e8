"""Makes a case's arguments, the same ones each time, with every array against a guard page."""

from math import prod

import numpy as np

from tests.fuzz.expressions import dtype_of
from tests.support.language_memory import guarded_bytes


def random_values(rng, dtype, shape, fill="any"):
    if dtype.kind == "b":
        return rng.random(shape) < 0.5
    if fill == "index":
        return rng.integers(-shape[0] * rng.integers(2), max(shape[0], 1), shape).astype(dtype)
    if fill == "small":
        return rng.integers(0 if dtype.kind == "u" else -3, 5, shape).astype(dtype)
    if dtype.kind == "f":
        edges = [0.0, -0.0, 1.0, -1.0, 0.5, 2.5, np.inf, -np.inf, np.nan, 1e-40, 3e9, -1e19, 1e30]
        values = rng.normal(0, rng.choice([1, 10, 300]), shape).astype(dtype)
    else:
        info = np.iinfo(dtype)
        edges = [0, 1, info.min, info.min + 1, info.max, info.max // 2 + 1]
        reach = [10, 100, 1 << 64][rng.integers(3)]
        values = rng.integers(max(info.min, -reach), min(info.max, reach), shape, dtype)
    unusual = rng.random(shape) < rng.choice([0, 0.02, 0.2])
    return np.where(unusual, rng.choice(np.array(edges, dtype), shape), values)


def laid_out(shape, dtype, layout, at_end):
    """An array with this layout, and all the memory around it."""
    room = {"gaps": (*shape[:-1], 2 * shape[-1]), "padded": (*shape[:-1], shape[-1] + 3)}
    full = room.get(layout, shape)
    skew = layout == "unaligned"
    memory, start = guarded_bytes(prod(full) * dtype.itemsize + skew, at_end)
    order = "F" if layout == "fortran" else "C"
    array = np.ndarray(full, dtype, memory, start + (skew and not at_end), order=order)
    last = {"gaps": slice(1, None, 2), "padded": slice(3, None), "reversed": slice(None, None, -1)}
    return array[..., last.get(layout, slice(None))], memory


def make_arguments(case, inputs):
    """The arguments by name, and every byte that they lie in."""
    rng = np.random.default_rng(inputs.seed)
    arguments, memories = {}, []
    for array in case.arrays:
        shape = tuple(axis.size(inputs.sizes) for axis in array.axes)
        dtype, layout = dtype_of(array.element), inputs.layouts.get(array.name)
        # Seeded by name, so that dropping one array while shrinking changes no other.
        own = np.random.default_rng([inputs.seed, *array.name.encode()])
        arguments[array.name], memory = laid_out(shape, dtype, layout, own.random() < 0.75)
        arguments[array.name][...] = random_values(own, dtype, shape, array.fill)
        memories.append(memory)
    if inputs.overlap:
        *names, shift = inputs.overlap
        first, second = (arguments[name] for name in names)
        size = max(first.nbytes, second.nbytes + shift * second.itemsize)
        memory, start = guarded_bytes(size)
        memories.append(memory)
        for name, old, offset in (names[0], first, 0), (names[1], second, shift):
            arguments[name] = np.ndarray(
                old.shape, old.dtype, memory, start + offset * old.itemsize
            )
            arguments[name][...] = old
    weak = {"zero": 0, "w": int(rng.choice([1, 2, 5, 17, -3, 300, -70000])), "h": rng.normal()}
    for name, type, _ in case.scalars:
        own = np.random.default_rng([inputs.seed, *name.encode()])
        arguments[name] = (
            weak[name] if name in weak else random_values(own, dtype_of(type), (1,))[0]
        )
    return arguments, memories
