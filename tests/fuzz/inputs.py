"""Makes a case's arguments, the same ones each time, with every array against a guard page."""

import zlib
from math import prod

import numpy as np

from tests.fuzz.cases import parameters_of
from tests.fuzz.expressions import dtype_of
from tests.fuzz.program import TARGET
from tests.support.language_memory import guarded_bytes

_TINY = 1e-3 if TARGET.startswith("vulkan") else 1e-40  # Vulkan may flush subnormal products
_FLOAT_EDGES = [0.0, -0.0, 1.0, -1.0, 0.5, 2.5, np.inf, -np.inf, np.nan, _TINY, 3e9, -1e19, 1e30]


def random_values(rng, dtype, shape, fill="any", ordinary=False):
    style, rarity, signs = rng.integers(0, (3, 3, 2))
    if ordinary:
        style = rarity = 0
    if dtype.kind == "b":
        return rng.random(shape) < 0.5
    if fill == "index":
        return rng.integers(-shape[0] * signs, max(shape[0], 1), shape).astype(dtype)
    if fill == "small":
        return rng.integers(0 if dtype.kind == "u" else -3, 5, shape).astype(dtype)
    if dtype.kind == "f":
        edges = _FLOAT_EDGES
        values = rng.normal(0, (1, 10, 300)[style], shape).astype(dtype)
    else:
        info = np.iinfo(dtype)
        edges = [0, 1, info.min, info.min + 1, info.max, info.max // 2 + 1]
        reach = (10, 100, 1 << 64)[style]
        values = rng.integers(max(info.min, -reach), min(info.max, reach), shape, dtype)
    if not rarity:
        return values
    unusual = np.array(edges, dtype)[rng.integers(len(edges), size=shape)]
    return np.where(rng.random(shape) < (0.02, 0.2)[rarity - 1], unusual, values)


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


def make_arguments(case, inputs, inexact=False, moved=False, ordinary=False):
    """The arguments by name, and every byte that they lie in.

    `inexact` makes the order of a sum matter. `moved` puts each array against its other guard.
    `ordinary` leaves out the large and unusual numbers, which fault or slow a CPU down.
    """

    def generator(name):
        # Seeded by name, so that dropping one argument while shrinking changes no other.
        return np.random.default_rng(zlib.crc32(name.encode(), inputs.seed))

    arrays, scalars = parameters_of(case.source)
    arguments, memories = {}, []
    for array in arrays:
        shape = tuple(axis.size(inputs.sizes) for axis in array.axes)
        dtype, rng = dtype_of(array.element), generator(array.name)
        layout, at_end = inputs.layouts.get(array.name), (rng.random() < 0.75) != moved
        arguments[array.name], memory = laid_out(shape, dtype, layout, at_end)
        values = random_values(rng, dtype, shape, array.fill, ordinary)
        if inexact and dtype.kind == "f":
            values = values * rng.random(shape)
        arguments[array.name][...] = values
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
    for name, type, _ in scalars:
        if type == "int":
            arguments[name] = inputs.scalars.get(name, 0)
        elif type == "float":
            arguments[name] = generator(name).normal()
        else:
            arguments[name] = random_values(generator(name), dtype_of(type), (1,), "any", ordinary)[
                0
            ]
    return arguments, memories
