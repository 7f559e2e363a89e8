"""Chooses the variant that runs a call: by target, version, tuning and aliasing.

Arguments that are already on a GPU choose the target. A written array that aliases another gets
the serial variant on the CPU, and is refused on a GPU.
"""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np

from kernelctl.boundary.leaves import Probe, is_python_sequence
from kernelctl.cache.measurements import size_limits
from kernelctl.errors import ArgumentError, CompileError, KernelWarning
from kernelctl.frontend.source.guards import Guard, Guards
from kernelctl.frontend.source.snapshot import parse_source
from kernelctl.ir.build import stem
from kernelctl.ir.definition import KernelInfo
from kernelctl.ir.signature import ArrayType, Signature, Specialisation, Structure, spelt
from kernelctl.runtime import options
from kernelctl.runtime.arrays import (
    are_identical,
    is_writable,
    overlap,
    overlaps_itself,
)
from kernelctl.runtime.binding import Call, bind, bind_signature, specialisation_key, with_literals
from kernelctl.runtime.compilation import compile_kernel, define, tunings_of
from kernelctl.runtime.containers import contained_arrays, require_unshared, share_memory
from kernelctl.runtime.locking import COMPILER_LOCK
from kernelctl.runtime.returned import returns_special_views
from kernelctl.runtime.scalars import INT, LARGE_INT
from kernelctl.runtime.small_sizes import narrowed, with_small_sizes
from kernelctl.runtime.variant import Variant
from kernelctl.runtime.versions import BaseKernel, Version, version_of
from kernelctl.targets import family_of
from kernelctl.targets.cpu.write_back import needs_originals
from kernelctl.targets.cuda.arrays import ForeignArray

_WRITES = ("write", "read_write")
_DLPACK_HINT = (
    "its library exports it read-only, as a copy, or through DLPack before version 1, which "
    "cannot say; pass a NumPy array, or return the result"
)


class Choice(NamedTuple):
    """A variant, and the calls that it may run without asking again."""

    compiled: Variant
    signature: Signature
    limits: Mapping[str, tuple[int, int]] | None  # on each dimension, where tuning depends on size
    guards: Guards
    probes: Mapping[str, Probe]  # of the structured arguments


Chooser = Callable[[tuple[Any, ...], dict[str, Any]], tuple[Call, Choice]]


class _Overlap(NamedTuple):
    first: str
    second: str  # the same, for an array that overlaps itself
    identical: bool


def select_variant(kernel: BaseKernel, call: Call, target: str | None = None) -> Variant:
    """The variant for these very arrays: tuned for their size, or serial if they overlap."""
    return _select_today(kernel, call, target or target_for(call))[1]


def _select_today(kernel: BaseKernel, call: Call, target: str | None) -> tuple[Version, Variant]:
    today = version_for(kernel, call)
    variant = partial(compile_kernel, today.kernel, target=target, sizes=call.sizes)
    try:
        sized = with_small_sizes(today.kernel, call.specialisation, call.sizes)
        return today, _select(today.kernel, call._replace(specialisation=sized), variant)
    except CompileError:
        if not today.snapshot.changing:
            raise
    # A pass or a target may need as a constant what the front end did not.
    with COMPILER_LOCK:
        code = kernel.source.code.given(call.specialisation.hosts)
        code.history.constant |= today.snapshot.changing
        code.forget(today.snapshot)
    return _select_today(kernel, call, target)


def version_for(kernel: BaseKernel, call: Call) -> Version:
    """Today's version, whose hidden arguments this adds to `call.values`.

    A global array that the call writes through an argument, or may return, must be read in place.
    """
    while True:
        today = version_of(kernel, call.specialisation)
        tables = [] if today.kernel is kernel else _tables_in_use(today, call)
        if not tables:
            guards = today.snapshot.guards
            call.values.update(guards.arguments(today.values))
            call.given.update((x.name, today.values[x.guard]) for x in guards.hidden)
            call.objects.update((x.name, x.generator()) for x in guards.hidden if x.engine)
            return today
        with COMPILER_LOCK:
            code = kernel.source.code.given(call.specialisation.hosts)
            code.history.in_place.update(table.path for table in tables)
            code.forget(today.snapshot)


def _tables_in_use(today: Version, call: Call) -> list[Guard]:
    """Those for which a copy in the code will not do."""
    if not (tables := today.snapshot.guards.tables):
        return []
    info, found = define(today.kernel, call.specialisation).info, []
    if returns_special_views(info) or needs_originals(info):
        found = [x for x in tables if today.values[x].ndim and today.values[x].dtype.isnative]
    for argument, table in product(info.arguments, tables):
        array = today.values[table]
        if argument.access in _WRITES and overlap(call.values[argument.name], array):
            if not array.ndim or not array.dtype.isnative:
                raise ArgumentError(
                    f"argument {argument.name!r} is written, and overlaps a global that "
                    f"{today.kernel.name} reads as a constant",
                    hint="pass a copy",
                )
            found.append(table)
    return found


def check_writable(info: KernelInfo, call: Call) -> None:
    contained = contained_arrays(call.objects, call.values)
    for name, declared, access, *_ in info.arguments:
        if access in _WRITES and not all(map(is_writable, contained.get(name, ()))):
            message = f"the arrays in {name.partition('[')[0]!r} must be writable"
            raise ArgumentError(f"{message}, since {info.name} writes them", hint="pass copies")
        if access in _WRITES and not is_writable(call.values[name]):
            raise ArgumentError(
                f"argument {spelt(name)!r} must be a writable array, since {info.name} writes it, "
                f"but got a read-only {declared.element} array",
                hint=_DLPACK_HINT if _is_foreign(call.given[name]) else "pass a copy",
            )


def _is_foreign(value: Any) -> bool:
    return hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray)


def any_variant(kernel: BaseKernel) -> Chooser:
    """How calls of a kernel are dispatched."""

    def choose(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Call, Choice]:
        call = bind(kernel, args, kwargs)
        (version, snapshot, _), compiled = _select_today(kernel, call, target_for(call))
        sized = call.specialisation._replace(sizes=compiled.metadata.specialisation.sizes)
        tuned = size_limits(call.sizes) if tunings_of(version, sized, compiled.target) else None
        limits = narrowed(tuned, define(version, call.specialisation).info, call.sizes)
        return call, Choice(compiled, version.signature, limits, snapshot.guards, call.probes)

    return choose


def variants_like(kernel: BaseKernel, compiled: Variant) -> Chooser:
    """Its types and constants are fixed, but other layouts and overlap still compile on demand."""
    own = compiled.metadata.specialisation
    defaulted = _with_fields(kernel.signature, "default", dict(own.constants))
    # The size of an int chooses a variant, as a layout does.
    declared = {p.name for p in kernel.signature.parameters if p.type}
    types = {x: INT if type == LARGE_INT else type for x, type in own.types if x not in declared}
    typed = _with_fields(defaulted, "type", types)
    literals = [x.path for root in own.structures for x in root.walk() if x.kind == "literal"]

    def variant(wanted: Specialisation) -> Variant:
        if specialisation_key(wanted) == specialisation_key(own):
            return compiled
        return compile_kernel(kernel, wanted, compiled.metadata.target)

    def choose(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Call, Choice]:
        call = with_literals(bind_signature(kernel.name, typed, args, kwargs, types), literals)
        for name, *_ in typed.parameters:
            got, form = call.specialisation.structure_of(name), own.structure_of(name)
            if _by_fields(got) != _by_fields(form):
                raise ArgumentError(
                    f"argument {name!r} must be {form}, for which {compiled.name} was compiled, "
                    f"but got {'a scalar or an array' if got.kind == 'leaf' else got}",
                    hint="call the kernel itself, which compiles each type on demand",
                )
        for name, value in own.constants:
            if repr(call.values[name]) != repr(value):
                raise ArgumentError(
                    f"argument {name!r} must be {value}, for which {compiled.name} was compiled, "
                    f"but got {call.values[name]}",
                    hint="call the kernel itself, which compiles each value on demand",
                )
        for name in (x for x in types if is_python_sequence(call.given[x])):
            raise ArgumentError(
                f"argument {name!r} must be an array, for which {compiled.name} was compiled",
                hint="call the kernel itself, which compiles each type on demand",
            )
        chosen = types | dict(call.specialisation.types)
        leaves = typed.leaves(own.structures)
        ordered = tuple((p.name, chosen[p.name]) for p in leaves if p.name in chosen)
        call = call._replace(specialisation=call.specialisation._replace(types=ordered))
        guards = version_for(kernel, call).snapshot.guards
        return call, Choice(_select(kernel, call, variant), defaulted, None, guards, call.probes)

    return choose


def _by_fields(structure: Structure) -> Structure:
    """Any named tuple with the same fields will do."""
    host = None if structure.kind == "tuple" else structure.host
    return structure._replace(items=tuple(map(_by_fields, structure.items)), host=host)


def _with_fields(signature: Signature, field: str, values: dict[str, Any]) -> Signature:
    parameters = (
        p._replace(**{field: values[p.name]}) if p.name in values else p
        for p in signature.parameters
    )
    return signature._replace(parameters=tuple(parameters))


def _select(
    kernel: BaseKernel, call: Call, variant: Callable[[Specialisation], Variant]
) -> Variant:
    info = define(kernel, call.specialisation).info
    check_writable(info, call)
    if info.returned:
        require_unshared(info.returned, call.objects)
    # Even a call that will run serially is refused if the kernel as written does not compile.
    fast = variant(call.specialisation)
    family = family_of(fast.metadata.target)
    if family != "cuda":
        require_host_arrays(call, f"the target {fast.metadata.target}")
    allowed = {frozenset(pair) for pair in fast.entry.identical_pairs}
    for first, second, identical in _overlaps(info, call):
        if not (identical and {first, second} in allowed):
            cause = (
                f"elements of {spelt(first)!r} overlap one another"
                if first == second
                else f"{spelt(first)!r} and {spelt(stem(second))!r} overlap"
            )
            if family != "cpu":
                raise ArgumentError(
                    f"{info.name} cannot run on a GPU, because {cause} in memory that it writes",
                    hint="pass a copy",
                )
            if parse_source(kernel.source).dialect.parallel:  # or else its author expects no more
                warnings.warn(
                    f"{info.name} runs serially and in source order, because {cause} in "
                    "memory that it writes; pass a copy to get the fast variant",
                    KernelWarning,
                    stacklevel=_levels_to_caller(),
                )
            return variant(call.specialisation._replace(serial=True))
    return fast


def _overlaps(info: KernelInfo, call: Call) -> Iterator[_Overlap]:
    """Where a written array shares memory with itself, or with another that the kernel uses."""
    used = [a for a in info.arguments if isinstance(a.type, ArrayType) and a.access != "unused"]
    contained = contained_arrays(call.objects, call.values)
    for name in (x.name for x in used if x.access in _WRITES):
        own = contained.get(name) or [call.values[name]]
        if any(map(overlaps_itself, own)) or (name in contained and share_memory(own, None)):
            yield _Overlap(name, name, identical=False)
    for first, second in combinations(used, 2):
        arrays = call.values[first.name], call.values[second.name]
        if first.access not in _WRITES and second.access not in _WRITES:
            continue
        if first.name in contained or second.name in contained:
            sides = (contained.get(x.name) or [call.values[x.name]] for x in (first, second))
            if share_memory(*sides):
                yield _Overlap(first.name, second.name, identical=False)
        elif overlap(*arrays):
            yield _Overlap(first.name, second.name, are_identical(*arrays))


def _levels_to_caller() -> int:
    """The `stacklevel` at which our caller's warning points outside this package."""
    frame, level = sys._getframe(1), 1
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    return level


def _on_gpu(call: Call) -> dict[str, ForeignArray]:
    return {name: x for name, x in call.values.items() if isinstance(x, ForeignArray)}


def target_for(call: Call) -> str | None:
    """The target that runs where the arrays are. None when the default does."""
    if not (arrays := _on_gpu(call)):
        return None
    ordinal = next((x.ordinal for x in arrays.values() if x.ordinal is not None), 0)
    default = options.resolve_target(None)
    if family_of(default.name) == "cuda" and getattr(default, "ordinal", None) == ordinal:
        return None
    return f"cuda:{ordinal}" if ordinal else "cuda"


def require_host_arrays(call: Call, reader: str) -> None:
    """`reader` names what cannot reach a GPU's memory."""
    for name in _on_gpu(call):
        raise ArgumentError(
            f"argument {name!r} must be in host memory for {reader}, but is on an NVIDIA GPU",
            hint="copy it to the host, or call the kernel itself, which then runs on that GPU",
        )
