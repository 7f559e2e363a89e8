"""The Vulkan target. Each method imports what it needs, so a cache hit loads no compiler."""

from __future__ import annotations

import threading
from time import perf_counter
from typing import TYPE_CHECKING, Any

from kernelctl.errors import ArgumentError, TargetUnavailable
from kernelctl.ir.machine import fingerprint
from kernelctl.targets.gpu.target import Code, GpuTarget
from kernelctl.targets.vulkan.adapters import Adapter, instance
from kernelctl.targets.vulkan.profile import Profile

if TYPE_CHECKING:
    from kernelctl.ir.definition import KernelDefinition
    from kernelctl.ir.gpu import Program
    from kernelctl.targets.gpu.device import Device

_PORTABLE = "portable"
_devices: dict[int, Device] = {}
_opening = threading.Lock()


class VulkanTarget(GpuTarget):
    """Code suits the device that it is to run on, or every device when there is none."""

    arch = "spirv1.5"
    stages = ("spirv",)

    def __init__(self, variant: str | None) -> None:
        self.name = "vulkan" if variant is None else f"vulkan:{variant}"
        numbered = variant is not None and variant.isascii() and variant.isdecimal()
        if not numbered and variant not in (None, _PORTABLE):
            hint = f"use vulkan, vulkan:{_PORTABLE}, or vulkan:N for a device that `targets` lists"
            raise ArgumentError(f"unknown target {self.name!r}", hint=hint)
        self._number = int(variant) if variant and numbered else 0
        self._adapter = None if self.unavailable() else self.adapter()
        own = self._adapter.profile if self._adapter else Profile()
        self.profile = Profile(lavapipe=own.lavapipe) if variant == _PORTABLE else own
        self.capabilities = self.profile.capabilities

    def __reduce__(self) -> tuple[Any, ...]:
        return VulkanTarget, (self.name.partition(":")[2] or None,)

    def adapter(self) -> Adapter:
        adapters = instance().adapters
        if self._number >= len(adapters):
            known = ", ".join(f"vulkan:{n} is {x.name}" for n, x in enumerate(adapters))
            raise TargetUnavailable(f"there is no Vulkan device {self._number}", hint=known)
        if problem := adapters[self._number].problem:
            raise TargetUnavailable(problem)
        return adapters[self._number]

    def identity(self) -> dict[str, str]:
        limits = self.profile._asdict()
        features = ",".join(sorted(limits.pop("features")))
        facts = {"target": self.name, "device limits": str(limits), "device features": features}
        facts["description"] = fingerprint(self.capabilities)
        # The name does not change the code, but tuned settings hold for one kind of device alone.
        return facts | ({"device": self._adapter.name} if self._adapter else {})

    def device_name(self) -> str:
        return self.adapter().name

    def devices(self) -> dict[str, str]:
        """A description of each device here, by the name of its target."""
        try:
            adapters = instance().adapters
        except TargetUnavailable:
            return {}
        return {f"vulkan:{n}": f"{x.name}, {x.kind}, {x.driver}" for n, x in enumerate(adapters)}

    def unavailable(self) -> str | None:
        try:
            self.adapter()
        except TargetUnavailable as error:
            return f"{error.message}; {error.hint}" if error.hint else error.message
        return None

    def generate(self, program: Program, definition: KernelDefinition) -> Code:
        from kernelctl.targets.vulkan.emitter import emit_module, uses_subgroups

        started = perf_counter()
        module = emit_module(
            _with_entry_point(program, definition), self.profile, definition.settings
        )
        data = module.binary()
        launch = {
            "features": sorted(module.features),
            "subgroups": [uses_subgroups(function) for function in program.functions],
        }
        seconds = {"emit": perf_counter() - started}
        return Code("spirv", data, launch, {"code_bytes": len(data)}, seconds)

    def show(self, program: Program, definition: KernelDefinition, stage: str) -> str:
        from kernelctl.targets.vulkan.emitter import emit_module
        from kernelctl.targets.vulkan.listing import format_module

        program = _with_entry_point(program, definition)
        module = emit_module(program, self.profile, definition.settings)
        return format_module(module, program.functions)

    def device(self) -> Device:
        from kernelctl.targets.vulkan.device import VulkanDevice

        adapter = self.adapter()
        with _opening:
            if self._number not in _devices:
                _devices[self._number] = VulkanDevice(adapter)
            return _devices[self._number]


def _with_entry_point(program: Program, definition: KernelDefinition) -> Program:
    """A module must have an entry point, even if all the kernel's work is the host's."""
    from kernelctl.ir.gpu import DeviceFunction
    from kernelctl.ir.mangling import mangle
    from kernelctl.ir.nodes import Variable
    from kernelctl.ir.types import I32

    if program.functions:
        return program
    name = mangle(definition.info).entrypoint
    group, thread = Variable("group", I32), Variable("thread", I32)
    idle = DeviceFunction(name, (), group, thread, 1, (), (), definition.span)
    return program._replace(functions=(idle,))


def create(variant: str | None) -> VulkanTarget:
    return VulkanTarget(variant)
