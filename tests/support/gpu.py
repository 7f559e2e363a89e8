"""For tests of what the GPU targets share.

Kernels run through Vulkan, which needs no GPU, unless KERNELCTL_TARGET is `cuda`.
"""

import os
from typing import NamedTuple

import numpy as np

from kernelctl.ir.nodes import Load, Store
from kernelctl.ir.signature import Specialisation
from kernelctl.ir.walk import walk
from kernelctl.passes.gpu.pipeline import map_kernel
from kernelctl.runtime.compilation import define
from kernelctl.targets import get_target
from kernelctl.targets.gpu.activity import Launched, recording
from tests.support.vulkan import require_driver


class Mapping(NamedTuple):
    """What becomes of a kernel on an NVIDIA GPU."""

    functions: tuple
    remarks: str
    loops: tuple

    def count(self, kind, function=0):
        return sum(isinstance(x, kind) for x in walk(self.functions[function].body))

    def accesses(self, name, function=0):
        """The lanes of each load of an argument, and of each store."""
        found = [x for x in walk(self.functions[function].body) if isinstance(x, Load | Store)]
        found = [x for x in found if x.array.base.name == name]
        return (
            [x.variable.type.lanes for x in found if isinstance(x, Load)],
            [x.value.type.lanes for x in found if isinstance(x, Store)],
        )


def mapping(kernel):
    mapped = map_kernel(define(kernel, Specialisation()), get_target("cuda:sm_90").capabilities)
    remarks = "\n".join(remark.message for remark in mapped.outcome.remarks)
    return Mapping(mapped.program("kernel").functions, remarks, mapped.outcome.loops)


def on_gpu(kernel, target="vulkan"):
    if target == "vulkan" and os.environ.get("KERNELCTL_TARGET") == "cuda":
        return kernel.compile(target="cuda")
    require_driver()
    return kernel.compile(target=target)


def launched(compiled, *arguments):
    """Make the call, and give the numbers of the functions that it launched."""
    with recording() as events:
        compiled(*arguments)
    return [int(x.name.partition("$")[2] or 0) for x in events if isinstance(x, Launched)]


def whole(*shape, type=np.float32, seed=0):
    """Small whole numbers, whose sums and products are exact in any order."""
    return np.random.default_rng([seed, *shape]).integers(0, 8, shape).astype(type)
