"""What a GPU back end gives the shared runtime."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

import numpy as np

from kernelctl.targets.base import Artefact


class Entry(NamedTuple):
    """What is kept of a device function once its code is generated."""

    name: str
    workgroup: int
    shared_bytes: int
    layout: str  # of its parameters, as a `struct` format: widest first, so with no padding


class DeviceArray(NamedTuple):
    """An array that is already on the device. The runtime uses it in place."""

    address: int  # of the element whose indices are all zero
    dtype: np.dtype
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in bytes
    writable: bool
    owner: Any  # keeps the memory alive


class Device(Protocol):
    """One queue of work, which takes effect in the order given. Memory is named by its address.

    The runtime calls the other methods only inside `session`.
    """

    def session(self, values: Sequence[Any]) -> AbstractContextManager[Any]:
        """Holds the device for this thread during one call, whose arguments are `values`."""

    def load(self, artefact: Artefact, entries: Sequence[Entry]) -> Sequence[Any]:
        """A handle for each function. The code is freed with the last reference to them."""

    def allocate(self, size: int) -> int:
        """Unset memory, aligned to 16 bytes or more. `size` is a positive multiple of 16.

        Raises MemoryError if there is none. The runtime keeps freed blocks and uses them again.
        """

    def free(self, address: int) -> None:
        """Work that is still queued may use the memory."""

    def upload(self, address: int, data: np.ndarray) -> None:
        """Copy contiguous bytes to any place in a block. The caller may then change `data`."""

    def download(self, address: int, data: np.ndarray) -> None:
        """Wait for the queued work, and fill contiguous bytes from any place in a block."""

    def launch(self, function: Any, groups: int, parameters: bytes) -> None:
        """Queue from 1 to `Capabilities.groups` workgroups, which see all earlier writes."""

    def time(self, work: Callable[[], None], wait: Callable[[], None]) -> int:
        """The nanoseconds, by the device's clock, of all that `work` queues. It may download.

        `wait` is called once all is queued, and returns when the device has done it.
        """

    def wait(self, seconds: float) -> bool:
        """Whether the queued work finished within about this long."""

    def interrupt(self, address: int, word: int) -> None:
        """Set a u32 now, without waiting for the queue, or do nothing if the device cannot.

        It is always the first word of a block that came from `allocate_signal`.
        """

    def allocate_signal(self, size: int) -> int:
        """Like `allocate`, for a small block that `interrupt` can reach."""

    def export(self, array: DeviceArray, values: Sequence[Any]) -> Any:
        """A result for a caller who passed arrays on the device, as `values`."""
