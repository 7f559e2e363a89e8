"""An open Vulkan device, as the shared GPU runtime uses it."""

import atexit
import os
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NoReturn

import numpy as np

from kernelctl.errors import ArgumentError, KernelFault, TargetUnavailable
from kernelctl.targets.base import Artefact
from kernelctl.targets.gpu.device import DeviceArray, Entry
from kernelctl.targets.vulkan.adapters import (
    Adapter,
    driver_errors,
    feature_chain,
    instance,
    library,
)
from kernelctl.targets.vulkan.buffers import Buffers, Place
from kernelctl.targets.vulkan.commands import COMPUTE, TRANSFER, Queue
from kernelctl.targets.vulkan.pipelines import Pipelines, Shader
from kernelctl.targets.vulkan.profile import (
    GUARD_BINDING,
    GUARD_ITERATIONS,
    PARAMETER_BINDING,
    PUSH_BYTES,
)

CUT_LOOP = "the Vulkan driver cut a long loop short"
_STAGING_BYTES = 16 << 20
_PARAMETER_BYTES = 1 << 16  # the most that vkCmdUpdateBuffer takes
_SLICE_SECONDS = 0.05  # Python sees Ctrl-C only between waits


class _Loaded:
    """A shader, which is destroyed some time after this is."""

    def __init__(self, shader: Shader) -> None:
        self.shader = shader


class VulkanDevice:
    def __init__(self, adapter: Adapter) -> None:
        self._vk = library()
        self._adapter = adapter
        self._lock = threading.RLock()
        self._depth = 0
        self._retired: deque[Callable[[], None]] = deque()  # to run once the queue is idle
        self._refuse_after_fork()
        try:
            with driver_errors():
                self._open(adapter)
        except MemoryError as error:
            instance().abandon()
            raise TargetUnavailable(str(error)) from None
        self._closed = False
        atexit.register(self._close)

    def _open(self, adapter: Adapter) -> None:
        self._handle = handle = _create(adapter)
        self.buffers = Buffers(handle, adapter)
        self._staging = self.buffers.create(_STAGING_BYTES, "host")
        self._staged = 0
        self._parameters = self.buffers.create(_PARAMETER_BYTES, "device")
        guard = self.buffers.create(8, "host")
        self._guard = guard.view.view(np.uint32)
        self._guard[:] = GUARD_ITERATIONS, 0
        bindings = {PARAMETER_BINDING: self._parameters, GUARD_BINDING: guard}
        self.pipelines = Pipelines(handle, adapter, bindings)
        self._queue = Queue(handle, adapter.queue_family, self.pipelines.bind_buffers)
        kind = self._vk.VK_QUERY_TYPE_TIMESTAMP
        request = self._vk.VkQueryPoolCreateInfo(queryType=kind, queryCount=2)
        self._clock = self._vk.vkCreateQueryPool(handle, request, None)

    def _refuse_after_fork(self) -> None:
        if instance().process != os.getpid():
            hint = "start worker processes with multiprocessing's 'spawn' method"
            raise TargetUnavailable("Vulkan cannot be used after a fork", hint=hint)

    @contextmanager
    def session(self, values: Sequence[Any]) -> Iterator[None]:
        self._refuse_after_fork()
        for value in values:
            if isinstance(value, DeviceArray):
                self.export(value, values)
        with self._lock, driver_errors():
            self._depth += 1
            try:
                yield
                if self._depth == 1:
                    self._finish()
            finally:
                self._depth -= 1

    def export(self, array: DeviceArray, values: Sequence[Any]) -> NoReturn:
        hint = "use the target 'cuda', or copy it to the host"
        raise ArgumentError("Vulkan cannot use an array that is on a CUDA device", hint=hint)

    def load(self, artefact: Artefact, entries: Sequence[Entry]) -> Sequence[Any]:
        adapter = self._adapter
        if missing := sorted(set(artefact.launch["features"]) - adapter.profile.features):
            hint = "a Python float is an f64" if "shaderFloat64" in missing else None
            message = f"the kernel needs {', '.join(missing)}, which {adapter.name} lacks"
            raise TargetUnavailable(message, hint=hint)
        loaded = _Loaded(self.pipelines.add(artefact.code))
        weakref.finalize(loaded, self._retire, partial(self.pipelines.destroy, loaded.shader))
        pairs = zip(entries, artefact.launch["subgroups"], strict=True)
        return [(loaded, entry.name, subgroups) for entry, subgroups in pairs]

    def allocate(self, size: int) -> int:
        return self._allocate(size, "device")

    def allocate_signal(self, size: int) -> int:
        return self._allocate(size, "both")

    def _allocate(self, size: int, place: Place) -> int:
        if self._retired:
            self._finish()
        return self.buffers.create(size, place).address

    def free(self, address: int) -> None:
        self._retire(partial(self.buffers.destroy, address))

    def _retire(self, destroy: Callable[[], None]) -> None:
        """The collector may call this on any thread, and in the middle of anything."""
        self._retired.append(destroy)
        if instance().process == os.getpid() and self._lock.acquire(blocking=False):
            try:
                if not self._closed and not self._depth and self._queue.idle:
                    self._collect()
            finally:
                self._lock.release()

    def _collect(self) -> None:
        while self._retired:
            self._retired.popleft()()

    def upload(self, address: int, data: np.ndarray) -> None:
        buffer, offset = self.buffers.find(address)
        for start, part in _parts(data):
            staged = self._stage(len(part))
            self._staging.view[staged : staged + len(part)] = part
            self._copy(self._staging.handle, staged, buffer.handle, offset + start, len(part))

    def download(self, address: int, data: np.ndarray) -> None:
        buffer, offset = self.buffers.find(address)
        for start, part in _parts(data):
            staged = self._stage(len(part))
            self._copy(buffer.handle, offset + start, self._staging.handle, staged, len(part))
            self._finish()
            part[:] = self._staging.view[staged : staged + len(part)]

    def _stage(self, size: int) -> int:
        """The offset of room in the staging buffer, which is free again once the queue is idle."""
        if self._staged + size > _STAGING_BYTES:
            self._finish()
        start, self._staged = self._staged, self._staged + size + -size % 64
        return start

    def _copy(self, source: Any, start: int, target: Any, place: int, size: int) -> None:
        region = self._vk.ffi.new("VkBufferCopy *", (start, place, size))
        self._vk.lib.vkCmdCopyBuffer(self._queue.record(TRANSFER), source, target, 1, region)

    def launch(self, function: Any, groups: int, parameters: bytes) -> None:
        loaded, name, subgroups = function
        pipeline = self.pipelines.pipeline(loaded.shader, name, subgroups)
        if (size := len(parameters)) > PUSH_BYTES:
            commands = self._queue.record(TRANSFER)
            self._vk.lib.vkCmdUpdateBuffer(commands, self._parameters.handle, 0, size, parameters)
            parameters = b""
        self.pipelines.dispatch(self._queue.record(COMPUTE), pipeline, groups, parameters)

    def time(self, work: Callable[[], None], wait: Callable[[], None]) -> int:
        vk, adapter = self._vk, self._adapter
        if not adapter.timestamp_bits:
            raise TargetUnavailable(f"{adapter.name} has no clock to time a kernel by")
        commands, done = self._queue.record(COMPUTE), vk.VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT
        vk.lib.vkCmdResetQueryPool(commands, self._clock, 0, 2)
        vk.lib.vkCmdWriteTimestamp(commands, done, self._clock, 0)
        work()
        vk.lib.vkCmdWriteTimestamp(self._queue.record(COMPUTE), done, self._clock, 1)
        wait()
        ticks, flags = vk.ffi.new("uint64_t[2]"), vk.VK_QUERY_RESULT_64_BIT
        vk.vkGetQueryPoolResults(self._handle, self._clock, 0, 2, 16, ticks, 8, flags)
        elapsed = (ticks[1] - ticks[0]) % (1 << adapter.timestamp_bits)
        return round(elapsed * adapter.timestamp_nanoseconds)

    def wait(self, seconds: float) -> bool:
        if not self._queue.wait(seconds):
            return False
        self._staged = 0
        self._collect()
        if self._guard[1]:
            self._guard[1] = 0
            hint = "old lavapipe allows a thread 65,535 iterations in all; use Mesa 26, or prange"
            raise KernelFault(f"{CUT_LOOP} ({self._adapter.driver})", hint=hint)
        return True

    def _finish(self) -> None:
        while not self.wait(_SLICE_SECONDS):
            pass

    def interrupt(self, address: int, word: int) -> None:
        self.buffers.find(address)[0].view[:4].view(np.uint32)[0] = word

    def _close(self) -> None:
        # A thread that is still in a call, or a kernel that never ends, is left to the system.
        if instance().process != os.getpid() or not self._lock.acquire(blocking=False):
            return instance().abandon()
        try:
            finished = self._queue.wait(_SLICE_SECONDS)
        except self._vk.VkErrorDeviceLost:
            finished = True
        if not finished:
            return instance().abandon()
        self._closed = True
        self._vk.vkDestroyQueryPool(self._handle, self._clock, None)
        for part in (self._queue, self.pipelines, self.buffers):
            part.close()
        self._vk.vkDestroyDevice(self._handle, None)
        self._lock.release()


def _parts(data: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Stretches of an array's bytes that fit the staging buffer, each with its offset."""
    flat = data.reshape(-1).view(np.uint8)
    for start in range(0, len(flat), _STAGING_BYTES):
        yield start, flat[start : start + _STAGING_BYTES]


def _create(adapter: Adapter) -> Any:
    vk = library()
    features, holders = feature_chain(adapter.extensions)
    for feature, struct in holders.items():
        setattr(struct, feature, feature in adapter.profile.features)
    queue = vk.VkDeviceQueueCreateInfo(
        queueFamilyIndex=adapter.queue_family, pQueuePriorities=[1.0]
    )
    request = vk.VkDeviceCreateInfo(
        pNext=features,
        pQueueCreateInfos=[queue],
        ppEnabledExtensionNames=list(adapter.extensions) or None,
    )
    return vk.vkCreateDevice(adapter.handle, request, None)
