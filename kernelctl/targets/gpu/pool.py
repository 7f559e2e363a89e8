"""Device memory that is used again, since asking a driver for it takes longer than most kernels."""

from __future__ import annotations

from collections import deque

import numpy as np

from kernelctl.targets.gpu.device import Device

RECORD_BYTES = 48
_SMALLEST = 256
_MOST_IDLE_BYTES = 512 << 20
_MOST_IDLE_BLOCKS = 256


class Block:
    """`size` bytes at `address`. The last reference gives them back to their pool, if any."""

    __slots__ = ("__weakref__", "_pool", "address", "size")

    def __init__(self, address: int, size: int, pool: Pool | None = None) -> None:
        self.address, self.size, self._pool = address, size, pool

    def __del__(self) -> None:
        if self._pool:
            self._pool.returned.append((self.address, _capacity(self.size)))


def _capacity(size: int) -> int:
    """At most a sixteenth more than `size`, so that blocks of about one size serve each other."""
    step = max(1 << max(size.bit_length() - 5, 0), _SMALLEST)
    return max(-(-size // step), 1) * step


class Pool:
    """Its methods need the device's session. The queue's order makes any returned block safe."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self.returned: deque[tuple[int, int]] = deque()  # any thread may add to it, at any time
        self._idle: dict[int, int] = {}  # capacities by address, oldest first
        self._record: Block | None = None

    def take(self, size: int) -> Block:
        """Raises MemoryError."""
        self._collect()
        capacity = _capacity(size)
        for address in reversed(self._idle):
            if self._idle[address] == capacity:
                del self._idle[address]
                return Block(address, size, self)
        self.trim()
        try:
            address = self._device.allocate(capacity)
        except MemoryError:
            self.trim(0)
            address = self._device.allocate(capacity)
        return Block(address, size, self)

    def trim(self, most: int = _MOST_IDLE_BYTES) -> None:
        """Free the blocks that have been idle longest, until at most so many bytes are."""
        self._collect()
        idle = sum(self._idle.values())
        while idle > most or len(self._idle) > _MOST_IDLE_BLOCKS:
            address = next(iter(self._idle))
            idle -= self._idle.pop(address)
            self._device.free(address)

    def _collect(self) -> None:
        while self.returned:
            address, capacity = self.returned.popleft()
            self._idle[address] = capacity

    @property
    def record(self) -> Block:
        """Where any kernel reports a fault. It is clear between calls."""
        if self._record is None:
            self._record = Block(self._device.allocate_signal(RECORD_BYTES), RECORD_BYTES)
            self.clear_record()
        return self._record

    def clear_record(self) -> None:
        self._device.upload(self.record.address, np.zeros(RECORD_BYTES, np.uint8))


_POOLS: dict[Device, Pool] = {}


def pool_for(device: Device) -> Pool:
    if device not in _POOLS:
        _POOLS[device] = Pool(device)
    return _POOLS[device]
