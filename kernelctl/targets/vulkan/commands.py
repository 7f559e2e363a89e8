"""A device's queue. Commands are recorded in batches, and take effect one after another."""

from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

from kernelctl.targets.vulkan.adapters import library

# VkPipelineStageFlagBits, with the VkAccessFlagBits of their reads and writes.
COMPUTE, TRANSFER, _HOST = 0x800, 0x1000, 0x4000
_READS = {COMPUTE: 0x20, TRANSFER: 0x800, _HOST: 0x2000}
_WRITES = {COMPUTE: 0x40, TRANSFER: 0x1000, _HOST: 0x4000}
# A long run of launches is sent in parts, so that the device need not wait for the last.
_BATCH_COMMANDS = 64


class _Batch(NamedTuple):
    commands: Any
    fence: Any


class Queue:
    def __init__(self, device: Any, family: int, begin: Callable[[Any], None]) -> None:
        """`begin` records what every batch starts with."""
        self._vk = vk = library()
        self._device = device
        self._begin = begin
        self._queue = vk.vkGetDeviceQueue(device, family, 0)
        reusable = vk.VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT
        request = vk.VkCommandPoolCreateInfo(flags=reusable, queueFamilyIndex=family)
        self._pool = vk.vkCreateCommandPool(device, request, None)
        self._once = vk.VkCommandBufferBeginInfo(
            flags=vk.VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT
        )
        self._barriers = {
            (before, after): vk.VkMemoryBarrier(
                srcAccessMask=_WRITES[before], dstAccessMask=_READS[after] | _WRITES[after]
            )
            for before in (COMPUTE, TRANSFER)
            for after in _READS
        }
        self._fences: list[Any] = []
        self._spare: list[_Batch] = []
        self._running: deque[_Batch] = deque()
        self._open: _Batch | None = None
        self._recorded = 0
        self._stage = TRANSFER

    @property
    def idle(self) -> bool:
        return self._open is None and not self._running

    def record(self, stage: int) -> Any:
        """The command buffer for one command of `stage`, which sees all that came before it."""
        if self._recorded >= _BATCH_COMMANDS:
            self._submit()
        if self._open is None:
            batch = self._spare.pop() if self._spare else self._new_batch()
            self._vk.vkBeginCommandBuffer(batch.commands, self._once)
            self._begin(batch.commands)
            self._open = batch
        self._order(self._open.commands, stage)
        self._stage = stage
        self._recorded += 1
        return self._open.commands

    def _order(self, commands: Any, stage: int) -> None:
        ffi = self._vk.ffi
        barrier = ffi.addressof(self._barriers[self._stage, stage])
        self._vk.lib.vkCmdPipelineBarrier(
            commands, self._stage, stage, 0, 1, barrier, 0, ffi.NULL, 0, ffi.NULL
        )

    def _new_batch(self) -> _Batch:
        vk = self._vk
        request = vk.VkCommandBufferAllocateInfo(commandPool=self._pool, commandBufferCount=1)
        (commands,) = vk.vkAllocateCommandBuffers(self._device, request)
        self._fences.append(vk.vkCreateFence(self._device, vk.VkFenceCreateInfo(), None))
        return _Batch(commands, self._fences[-1])

    def _submit(self) -> None:
        vk, batch = self._vk, self._open
        if batch is None:
            return
        self._open, self._recorded = None, 0
        self._order(batch.commands, _HOST)
        vk.vkEndCommandBuffer(batch.commands)
        vk.vkResetFences(self._device, 1, [batch.fence])
        work = vk.VkSubmitInfo(commandBufferCount=1, pCommandBuffers=[batch.commands])
        pointer, submit = vk.ffi.addressof(work), vk.lib.vkQueueSubmit
        try:
            result = submit(self._queue, 1, pointer, batch.fence)
        finally:  # Ctrl-C is raised just after a call into the driver, when the batch is running
            self._running.append(batch)
        if result != vk.VK_SUCCESS:
            self._running.pop()
            raise vk.exception_codes[result]

    def wait(self, seconds: float) -> bool:
        """Whether all that was recorded finished in about this long."""
        vk = self._vk
        self._submit()
        if self._running:
            fences = [batch.fence for batch in self._running]
            try:
                vk.vkWaitForFences(self._device, len(fences), fences, True, int(seconds * 1e9))
            except vk.VkTimeout:
                return False
            while self._running:
                self._spare.append(self._running.pop())
        return True

    def close(self) -> None:
        for fence in self._fences:
            self._vk.vkDestroyFence(self._device, fence, None)
        self._vk.vkDestroyCommandPool(self._device, self._pool, None)
