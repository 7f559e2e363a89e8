"""Choosing the dimensions that nobody gave, and refusing sizes that cannot be."""

import math
import os
import re
from bisect import bisect_right
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from kernelctl.errors import ArgumentError
from kernelctl.inputs.numbers import whole
from kernelctl.ir.affine import Affine
from kernelctl.ir.signature import MAX_DIMENSION, ArrayType, spelt

DEFAULT_ELEMENTS = 1 << 20


def extents_of(name: str, declared: ArrayType) -> tuple[Affine, ...]:
    """The array's extents, with `NAME.shapeAXIS` for those that have no name."""
    return tuple(
        extent or Affine.atom(f"{name}.shape{axis}") for axis, extent in enumerate(declared.shape)
    )


def dimensions_of(extents: Iterable[Affine]) -> list[str]:
    return list(dict.fromkeys(name for extent in extents for name in extent.terms))


def as_size(name: str, value: Any) -> int:
    size = whole(value.item() if hasattr(value, "item") else value)
    if type(size) is not int or not 0 <= size <= MAX_DIMENSION:
        came = f", not {value}" if isinstance(size, int | float) else ""
        raise ArgumentError(f"the dimension {name} must be a whole number from 0 to 2^48{came}")
    return size


def default_size(arrays: Iterable[tuple[Affine, ...]], known: Mapping[str, int]) -> int:
    """The size for every unknown dimension that gives the largest array a million elements."""
    affected = [shape for shape in arrays if set(dimensions_of(shape)) - set(known)]

    def largest(size: int) -> int:
        sizes = {name: known.get(name, size) for x in affected for name in dimensions_of(x)}
        counts = (math.prod(max(x.evaluate(sizes), 0) for x in shape) for shape in affected)
        return max(counts, default=0)

    return max(1, bisect_right(range(1, DEFAULT_ELEMENTS + 1), DEFAULT_ELEMENTS, key=largest))


def shape_of(name: str, declared: ArrayType, sizes: Mapping[str, int]) -> tuple[int, ...]:
    extents = extents_of(name, declared)
    shape = tuple(extent.evaluate(sizes) for extent in extents)
    # NumPy limits the product of the other extents even when one is zero.
    if min(shape, default=0) < 0 or math.prod(filter(None, shape)) > 1 << 59:
        values = format_sizes({key: sizes[key] for key in dimensions_of(extents)})
        raise ArgumentError(f"{values} gives {name} ({declared}) the impossible shape {shape}")
    return shape


def format_sizes(sizes: Mapping[str, int]) -> str:
    return " ".join(f"{spelt(name)}={size}" for name, size in sizes.items())


def memory_limit(membership: str = "/proc/self/cgroup", root: str = "/sys/fs/cgroup") -> int:
    """The bytes of this machine, or the least that its cgroups and their ancestors allow."""
    limit = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    listing = ""
    with suppress(OSError):
        listing = os.fsdecode(Path(membership).read_bytes())
    # Lines are "id:controller:/group". Version 2 names no controller, and spells no limit "max".
    for controller, group in re.findall(r"^\d+:(memory|):/(.*)", listing, re.MULTILINE):
        name = "memory.limit_in_bytes" if controller else "memory.max"
        for folder in (group, *Path(group).parents):  # a container sees only some of them
            with suppress(OSError, ValueError):
                limit = min(limit, int(Path(root, controller, folder, name).read_text()))
    return limit


def check_memory(needed: int, sizes: Mapping[str, int]) -> None:
    """The system grants more than it has, and kills the process that touches it."""
    if needed > (limit := memory_limit()):
        raise ArgumentError(
            f"the arrays need {needed / 2**30:,.1f} GiB with {format_sizes(sizes) or 'their sizes'}"
            f", and this machine has {limit / 2**30:,.1f} GiB of memory",
            hint="use smaller sizes",
        )
