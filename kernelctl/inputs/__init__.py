"""From NAME=VALUE, a kernel's example and the defaults to a kernel's arguments.

request = Request({"n": "1e6", "x": "x.npy"}, seed=0)
for single in expand_sweeps(request):        # only where sweeps are allowed
    plan = plan_inputs(kernel, single)       # reads files, generates nothing
    compiled = compile_kernel(kernel, plan.specialisation)
    inputs = plan.build()                    # allocates and generates
    kernel(*inputs.args, **inputs.kwargs)
"""

from kernelctl.inputs.planning import Inputs, Plan, plan_inputs, specialise
from kernelctl.inputs.request import Request, expand_sweeps, share_request

__all__ = [
    "Inputs",
    "Plan",
    "Request",
    "expand_sweeps",
    "plan_inputs",
    "share_request",
    "specialise",
]
