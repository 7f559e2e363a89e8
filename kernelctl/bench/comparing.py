"""Sets a rival up on a kernel's own inputs, and checks that the two do the same job."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from kernelctl.bench.contestants import (
    Contestant,
    Guard,
    Outputs,
    kernel_contestant,
    python_contestant,
)
from kernelctl.bench.references import PythonRival, Rival
from kernelctl.checking.comparison import Tolerance
from kernelctl.checking.rounding_bounds import RoundingBounds
from kernelctl.errors import ArgumentError
from kernelctl.inputs import Inputs, Plan, plan_inputs
from kernelctl.inputs.request import known_names
from kernelctl.ir.signature import ArrayType, ConstType
from kernelctl.ir.types import BY_NUMPY_NAME
from kernelctl.runtime.binding import Call, convert_arguments
from kernelctl.runtime.compilation import define
from kernelctl.runtime.dispatch import select_variant
from kernelctl.runtime.kernel import Kernel
from kernelctl.runtime.variant import Variant


def rival_contestant(
    rival: Rival, plan: Plan, inputs: Inputs, compiled: Variant, guard: Guard
) -> Contestant:
    """It works on the very same arrays where it can, since their placement affects the time."""
    if inputs.changed:  # a call has changed those containers and objects
        inputs = plan.build()
    plan.restart_generators(inputs)
    if isinstance(rival, PythonRival):
        return python_contestant(rival.function, rival.label, inputs, compiled)
    call, renamed = _rival_call(rival, plan, inputs)
    variant = select_variant(rival, call)
    # Where code lies in memory moves a short call by a tenth, so equal code is loaded only once.
    variant = compiled if variant.id == compiled.id else variant
    sampler, outputs, _ = kernel_contestant(variant, call, guard, True)
    return Contestant(sampler, {renamed.get(name, name): x for name, x in outputs.items()})


def describe_differences(
    name: str, new: Outputs, old: Outputs, bounds: RoundingBounds
) -> list[str]:
    """How the values differ. Outputs of different shapes mean different jobs, and are an error."""
    if sorted(new) != sorted(old) and [x.shape for x in new.values()] == [
        x.shape for x in old.values()
    ]:
        old = dict(zip(new, old.values(), strict=True))  # one returns what the other writes
    shapes = [{key: array.shape for key, array in side.items()} for side in (new, old)]
    if shapes[0] != shapes[1]:
        ours, theirs = (
            ", ".join(f"{key} {shape}" for key, shape in side.items()) or "nothing"
            for side in shapes
        )
        raise ArgumentError(
            f"{name} and its reference give different shapes, so their times do not compare",
            hint=f"{name} gives {ours}; the reference gives {theirs}",
        )
    differences = []
    for key, ours_array in new.items():
        # A side that works in f32 cannot be held to the tolerance of f64.
        types = (BY_NUMPY_NAME.get(x.dtype.name) for x in (ours_array, old[key]))
        tolerance = Tolerance(max(x.format.rtol if x else 0.0 for x in types) or None)
        if not (comparison := bounds.compare(key, ours_array, old[key], tolerance)).passed:
            differences.append(comparison.describe())
    return differences


def _rival_call(rival: Kernel, plan: Plan, inputs: Inputs) -> tuple[Call, dict[str, str]]:
    """The call, and for each of the rival's parameters the kernel's that it stands for."""
    counterparts = _counterparts(plan.kernel, rival)
    values = {theirs: inputs.values[ours] for theirs, ours in counterparts.items()}
    parameters = rival.signature.parameters
    try:
        if len(values) < len(parameters):
            values = _own_values(rival, plan) | values
        for parameter in parameters:
            value = values[parameter.name]
            if isinstance(parameter.type, ArrayType) and isinstance(value, np.ndarray):
                values[parameter.name] = value.astype(parameter.type.element.dtype, copy=False)
        call = convert_arguments(rival.name, rival.signature, values)
    except ArgumentError as error:
        raise ArgumentError(
            f"{plan.kernel.name} and its reference take different shapes or types: {error.message}"
        ) from error
    # An array that only one side writes would become the other's input.
    written = {x.name for x in plan.definition.info.arguments if "write" in x.access}
    for item in define(rival, call.specialisation).info.arguments:
        root, bracket, rest = item.name.partition("[")
        written_by_kernel = counterparts.get(root, "") + bracket + rest in written
        if isinstance(item.type, ArrayType) and ("write" in item.access) != written_by_kernel:
            call.values[item.name] = np.array(call.values[item.name])
    return call, counterparts


def _counterparts(kernel: Kernel, rival: Kernel) -> dict[str, str]:
    """By name, and what remains by position. Each side keeps its own constants."""
    ours, theirs = (
        [item.name for item in side.signature.parameters if not isinstance(item.type, ConstType)]
        for side in (kernel, rival)
    )
    pairs = {name: name for name in theirs if name in ours}
    ours, theirs = ([name for name in side if name not in pairs] for side in (ours, theirs))
    return pairs | (dict(zip(theirs, ours, strict=True)) if len(ours) == len(theirs) else {})


def _own_values(rival: Kernel, plan: Plan) -> dict[str, Any]:
    """The rival's arguments from the same request and at the same sizes."""
    known = known_names(rival, plan.request)
    given: Mapping[str, Any] = {**plan.request.values, **plan.sizes}
    request = plan.request._replace(values={key: x for key, x in given.items() if key in known})
    return plan_inputs(rival, request).build().values
