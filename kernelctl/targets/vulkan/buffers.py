"""Buffers, each with memory of its own, found by their device addresses."""

from bisect import bisect_right, insort
from typing import Any, Literal, NamedTuple

import numpy as np

from kernelctl.targets.vulkan.adapters import Adapter, library

Place = Literal["device", "host", "both"]

_DEVICE, _VISIBLE, _CACHED = 1, 2 | 4, 8  # VkMemoryPropertyFlagBits; visible is also coherent
_UNUSUAL = ~(_DEVICE | _VISIBLE | _CACHED)
# What the memory of each place must be, and what it had better be.
_PROPERTIES = {"device": (0, _DEVICE), "host": (_VISIBLE, _CACHED), "both": (_VISIBLE, _DEVICE)}


class Buffer(NamedTuple):
    handle: Any
    memory: Any
    address: int
    size: int
    view: np.ndarray  # its bytes, or none if the host cannot reach them


class Buffers:
    def __init__(self, device: Any, adapter: Adapter) -> None:
        self._device = device
        self._adapter = adapter
        memory = library().vkGetPhysicalDeviceMemoryProperties(adapter.handle)
        types = [memory.memoryTypes[number] for number in range(memory.memoryTypeCount)]
        self._types = [(x.propertyFlags, memory.memoryHeaps[x.heapIndex].size) for x in types]
        self._addresses: list[int] = []
        self._buffers: dict[int, Buffer] = {}

    def __len__(self) -> int:
        return len(self._buffers)

    def create(self, size: int, place: Place) -> Buffer:
        """Raises MemoryError if there is no room."""
        vk, device, adapter = library(), self._device, self._adapter
        if size > (limit := adapter.largest_allocation):
            raise MemoryError(f"{adapter.name} allows at most {limit:,} bytes in one array")
        usage = (
            vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT
            | vk.lib.VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT
            | vk.VK_BUFFER_USAGE_TRANSFER_SRC_BIT
            | vk.VK_BUFFER_USAGE_TRANSFER_DST_BIT
        )
        handle = None
        try:
            handle = vk.vkCreateBuffer(device, vk.VkBufferCreateInfo(size=size, usage=usage), None)
            memory = self._allocate(vk.vkGetBufferMemoryRequirements(device, handle), place)
        except (vk.VkErrorOutOfDeviceMemory, vk.VkErrorOutOfHostMemory, vk.VkErrorTooManyObjects):
            if handle is not None:
                vk.vkDestroyBuffer(device, handle, None)
            raise MemoryError(f"{adapter.name} has no room for {size:,} more bytes") from None
        vk.vkBindBufferMemory(device, handle, memory, 0)
        request = vk.VkBufferDeviceAddressInfo(buffer=handle)
        address = vk.lib.vkGetBufferDeviceAddress(device, vk.ffi.addressof(request))
        mapped = b"" if place == "device" else vk.vkMapMemory(device, memory, 0, size, 0)
        view = np.frombuffer(mapped, np.uint8)
        self._buffers[address] = Buffer(handle, memory, address, size, view)
        insort(self._addresses, address)
        return self._buffers[address]

    def _allocate(self, needs: Any, place: Place) -> Any:
        vk = library()
        required, preferred = _PROPERTIES[place]
        # Drivers list the plainest and fastest of equal types first.
        ranked = sorted(
            (flags & preferred != preferred, number)
            for number, (flags, heap_size) in enumerate(self._types)
            if needs.memoryTypeBits >> number & 1
            and flags & (required | _UNUSUAL) == required
            and heap_size >= needs.size
        )
        # An array in the host's memory would work, but many times slower than anyone expects.
        if not ranked or (place == "device" and ranked[0][0]):
            raise vk.VkErrorOutOfDeviceMemory
        flags = vk.VkMemoryAllocateFlagsInfo(flags=vk.lib.VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT)
        request = vk.VkMemoryAllocateInfo(
            pNext=flags, allocationSize=needs.size, memoryTypeIndex=ranked[0][1]
        )
        return vk.vkAllocateMemory(self._device, request, None)

    def find(self, address: int) -> tuple[Buffer, int]:
        """The buffer that holds an address, and the offset there."""
        start = self._addresses[bisect_right(self._addresses, address) - 1]
        return self._buffers[start], address - start

    def destroy(self, address: int) -> None:
        buffer = self._buffers.pop(address)
        self._addresses.remove(address)
        library().vkDestroyBuffer(self._device, buffer.handle, None)
        library().vkFreeMemory(self._device, buffer.memory, None)

    def close(self) -> None:
        for address in list(self._buffers):
            self.destroy(address)
