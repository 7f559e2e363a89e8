"""Runs device functions that are written by hand, with no front end and no mapping."""

import struct

import numpy as np

from kernelctl.errors import NOWHERE
from kernelctl.ir.build import ONE, ZERO, constant
from kernelctl.ir.gpu import DeviceFunction, Program
from kernelctl.ir.nodes import Array, Load, Store, Variable
from kernelctl.ir.settings import Settings
from kernelctl.ir.types import I32, POINTER
from kernelctl.targets import get_target
from kernelctl.targets.base import Artefact
from kernelctl.targets.gpu.device import Entry
from kernelctl.targets.vulkan.emitter import emit_module, uses_subgroups
from tests.support.vulkan import require_driver

GROUP, THREAD = Variable("group.1", I32), Variable("thread.2", I32)


def elements(name, type):
    return Array(Variable(name, POINTER), type, (ZERO,), (ONE,), ZERO)


def _index(index):
    return (constant(I32, index) if isinstance(index, int) else index,)


def load(variable, name, index):
    return Load(variable, elements(name, variable.type.element), _index(index), NOWHERE)


def store(name, index, value):
    return Store(elements(name, value.type.element), _index(index), value, NOWHERE)


def function(body, names, workgroup=1, arrays=()):
    parameters = tuple(Variable(name, POINTER) for name in names)
    return DeviceFunction(
        "main", parameters, GROUP, THREAD, workgroup, tuple(arrays), tuple(body), NOWHERE
    )


def run(body, groups=1, workgroup=1, local=(), profile=None, **arrays):
    """Launch `body` on the default device. Each array is a parameter, and is updated in place."""
    require_driver()
    target = get_target("vulkan")
    source = function(body, arrays, workgroup, local)
    module = emit_module(Program((), (source,)), profile or target.profile, Settings())
    launch = {"features": sorted(module.features), "subgroups": [uses_subgroups(source)]}
    device = target.device()
    with device.session(()):
        artefact = Artefact("main", "spirv", module.binary(), launch, {})
        (handle,) = device.load(artefact, [Entry("main", workgroup, 0, "")])
        addresses = [device.allocate(x.nbytes + -x.nbytes % 16) for x in arrays.values()]
        try:
            for address, array in zip(addresses, arrays.values(), strict=True):
                device.upload(address, array.view(np.uint8))
            device.launch(handle, groups, struct.pack(f"{len(addresses)}Q", *addresses))
            for address, array in zip(addresses, arrays.values(), strict=True):
                device.download(address, array.view(np.uint8))
        finally:
            for address in addresses:
                device.free(address)
