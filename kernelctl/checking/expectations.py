"""Checking a run's outputs against saved ones."""

from collections.abc import Mapping

import numpy as np

from kernelctl.checking.cases import Verdict
from kernelctl.checking.comparison import Tolerance, compare, lacking
from kernelctl.errors import ArgumentError, suggest
from kernelctl.inputs import Plan
from kernelctl.inputs.data import has_fewer_digits
from kernelctl.inputs.files import archive_keys, open_member, open_npy
from kernelctl.inputs.outputs import by_field


def check_expected(
    path: str, plan: Plan, outputs: Mapping[str, np.ndarray], tolerance: Tolerance
) -> Verdict:
    """Compare with an .npz file, which may hold the inputs too, or with one .npy file."""
    if path.lower().endswith(".npy"):
        if len(outputs) != 1:
            message = f"{path} holds one array, but the kernel has {len(outputs)} outputs"
            raise ArgumentError(message, hint="use an .npz file")
        stored = dict.fromkeys(outputs, open_npy(path))
    else:
        keys = archive_keys(path)
        others = {parameter.name for parameter in plan.kernel.signature.parameters} | {*plan.sizes}
        hint = f"the outputs are {', '.join(outputs) or 'none'}"
        for key in keys:
            if key not in outputs and key not in others:
                message = f"{path} has {key!r}, which is not an output of {plan.kernel.name}"
                raise ArgumentError(message, hint=suggest(key, outputs) or hint)
        stored = {
            name: open_member(path, name, is_text=array.dtype.kind == "U")
            for name, array in outputs.items()
            if name in keys
        }
        if not stored:
            raise ArgumentError(f"{path} has no output of {plan.kernel.name}", hint=hint)
    notices = [f"{path} has no {x}, so that was not compared" for x in outputs if x not in stored]
    actual = by_field({name: outputs[name] for name in stored})
    expected = by_field({name: data.read(data.dtype, False) for name, data in stored.items()})
    if lone := sorted(actual.keys() ^ expected.keys()):
        return Verdict(path, plan.sizes, tuple(lacking(x, x in expected) for x in lone))
    comparisons = tuple(compare(x, actual[x], expected[x], tolerance) for x in expected)
    for name in (item.name for item in comparisons if not item.passed):
        theirs, ours = expected[name].dtype, actual[name].dtype
        if has_fewer_digits(theirs, ours):
            notices.append(
                f"{path} has {name} as {theirs.name}, with fewer digits than the kernel's "
                f"{ours.name}; --rtol can allow for that"
            )
    return Verdict(path, plan.sizes, comparisons, notices=tuple(notices))
