"""Kernels and Python callables, made ready to be timed on given arguments."""

import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from kernelctl.bench.timing import Sampler
from kernelctl.errors import ArgumentError, KernelError
from kernelctl.inputs import Inputs
from kernelctl.inputs.outputs import by_field, output_names, outputs_of, results_of
from kernelctl.inputs.planning import arrays_read_first
from kernelctl.ir.dtypes import is_inexact
from kernelctl.ir.signature import spelt
from kernelctl.runtime import options
from kernelctl.runtime.binding import Call
from kernelctl.runtime.containers import contained_arrays
from kernelctl.runtime.variant import Event, Variant, announce
from kernelctl.targets.gpu.activity import Transfers, as_one_launch, recording, transfers_of

Outputs = dict[str, np.ndarray]
# Entered around a contestant's first call, which shows whether the rest will end in time.
Guard = Callable[[], AbstractContextManager[Any]]


class Contestant(NamedTuple):
    sampler: Sampler
    outputs: Outputs  # copies, from a first call; empty unless they were asked for
    transfers: Transfers | None = None  # on a GPU


def kernel_contestant(
    compiled: Variant, call: Call, guard: Guard, keep_outputs: bool
) -> Contestant:
    """With `keep_outputs`, the arrays are left as they were, for another contestant to use."""
    written = names_with_access(compiled, "write", "read_write")
    restore = restorer(arrays_of(call, _consumed(compiled)))
    undo = restorer(arrays_of(call, written)) if keep_outputs else None
    try:
        with guard():
            result = compiled.launch(call)
        whole = _whole_arrays(call, written)
        found = outputs_of(Inputs(whole, (), {}, call.sizes, tuple(whole)), result)
        outputs = {name: array.copy() for name, array in found.items() if keep_outputs}
        with recording() as on_gpu, guard():
            if compiled.is_for_gpu:
                # A second call, since the first also set up the driver's buffers for copying.
                if restore:
                    restore()
                compiled.launch(call)
    finally:
        if undo:
            undo()

    def report(start: int, duration: int) -> None:
        event = Event("launch", compiled.name, start, duration, compiled, call.sizes)
        if compiled.is_for_gpu:
            event = event._replace(on_gpu=as_one_launch(on_gpu, start, duration))
        announce(event)

    on_call = report if options.current().observers else None
    sampler = Sampler(compiled.prepare(call).run, restore, on_call)
    return Contestant(sampler, outputs, transfers_of(on_gpu) if compiled.is_for_gpu else None)


def arrays_of(call: Call, leaves: Iterable[str]) -> list[np.ndarray]:
    """Those leaves, or for the table of a container's arrays, the arrays."""
    contained = contained_arrays(call.objects, call.values)
    return [array for name in leaves for array in contained.get(name, [call.values[name]])]


def _whole_arrays(call: Call, leaves: Iterable[str]) -> Outputs:
    """The arguments that leaves are views of, such as records. Containers are not compared."""
    contained = contained_arrays(call.objects, call.values)
    wholes = {path: x for path, x in call.objects.items() if isinstance(x, np.ndarray)}
    found: Outputs = {}
    for leaf in (x for x in leaves if x not in contained):
        path = next((x for x in wholes if leaf.startswith(f"{x}[")), leaf)
        found[path] = wholes[path] if path in wholes else call.values[leaf]
    return found


def python_contestant(
    function: Callable[..., Any], label: str, inputs: Inputs, rival: Variant
) -> Contestant:
    """`function` gets the arguments of `rival`, and may return what that writes."""
    arrays = {name: x for name, x in inputs.values.items() if isinstance(x, np.ndarray)}
    copies = {name: np.array(array) for name, array in arrays.items()}
    result = _time_python(_bound(function, inputs, copies), label, 1)[1]
    outputs = by_field(_python_outputs(inputs, copies, result, label, rival))

    # What it changes beyond the kernel's outputs must not become the kernel's next input.
    spoilt = [
        name
        for name in arrays
        if name not in inputs.written and arrays[name].tobytes() != copies[name].tobytes()
    ]
    arrays |= {name: np.array(arrays[name]) for name in spoilt}
    consumed = _consumed(rival)
    holders = [x for x in inputs.written if any(y.startswith(f"{x}[") for y in consumed)]
    restore = restorer(arrays[x] for x in (*consumed, *holders, *spoilt) if x in arrays)
    call = _bound(function, inputs, arrays)

    def renew() -> None:
        nonlocal call
        call = _bound(function, inputs, arrays)
        if restore:
            restore()

    reset = renew if inputs.changed else restore
    return Contestant(
        Sampler(lambda repeats: _time_python(call, label, repeats)[0], reset), outputs
    )


def names_with_access(compiled: Variant, *accesses: str) -> tuple[str, ...]:
    return tuple(item.name for item in compiled.metadata.arguments if item.access in accesses)


def _consumed(compiled: Variant) -> list[str]:
    """The arrays in which a call overwrites its own input."""
    inputs = arrays_read_first(compiled.definition)
    return [name for name in names_with_access(compiled, "read_write") if name in inputs]


def restorer(arrays: Iterable[np.ndarray]) -> Callable[[], None] | None:
    """What puts today's contents back into `arrays`, or None when there are none."""
    saved = [(array, array.copy(order="K")) for array in arrays]

    def restore() -> None:
        for array, original in saved:
            np.copyto(array, original)

    return restore if saved else None


def _bound(function: Callable[..., Any], inputs: Inputs, arrays: Mapping[str, Any]) -> Any:
    changed = inputs.with_arrays(arrays)
    return partial(function, *changed.args, **_accepted(function, changed.kwargs))


def _accepted(function: Callable[..., Any], keywords: Mapping[str, Any]) -> dict[str, Any]:
    """A TOML kernel's constants are keywords, which its Python twin need not have."""
    import inspect

    try:
        parameters = inspect.signature(function).parameters
    except (TypeError, ValueError):
        return {}
    takes_any = any(item.kind is item.VAR_KEYWORD for item in parameters.values())
    return {name: value for name, value in keywords.items() if takes_any or name in parameters}


def _time_python(call: Callable[[], Any], label: str, repeats: int) -> tuple[int, Any]:
    result = None
    try:
        start = time.perf_counter_ns()
        for _ in range(repeats):
            result = call()
        return time.perf_counter_ns() - start, result
    except KernelError:
        raise
    except (Exception, SystemExit) as error:
        raise ArgumentError(
            f"{label} raised {type(error).__name__}: {error}",
            hint="it is called with the kernel's arguments, in order",
        ) from error


def _python_outputs(
    inputs: Inputs, arrays: Outputs, result: Any, label: str, rival: Variant
) -> Outputs:
    outputs = {spelt(name): arrays[name] for name in inputs.written}
    if rival.definition.info.returned:
        return outputs | results_of(result)
    returned = result if isinstance(result, tuple) else () if result is None else (result,)
    try:
        values = [np.array(value) for value in returned]
    except (TypeError, ValueError) as error:
        raise ArgumentError(f"{label} returned something that is no array: {error}") from error
    if any(not (value.dtype.kind in "biu" or is_inexact(value.dtype)) for value in values):
        raise ArgumentError(f"{label} returned {type(result).__name__}, not numbers")
    info = rival.definition.info
    if not info.results and len(values) == len(outputs):
        return dict(zip(outputs, values, strict=True))
    names = output_names((), len(values), isinstance(result, tuple))
    return outputs | dict(zip(names, values, strict=True))
