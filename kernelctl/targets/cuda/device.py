"""A GPU as the shared runtime sees it: one queue of work, which follows the caller's stream."""

from __future__ import annotations

import ctypes
import struct
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any

import numpy as np

from kernelctl.errors import ArgumentError
from kernelctl.targets.base import Artefact
from kernelctl.targets.cuda.arrays import DEFAULT_STREAM, ForeignArray, give_to_library
from kernelctl.targets.cuda.driver import Card, call, elapsed_ns, error_for
from kernelctl.targets.cuda.modules import LoadedModule
from kernelctl.targets.gpu.device import DeviceArray, Entry

# A wait spins for this long, since waking from a sleep takes longer than most kernels.
_SPIN_SECONDS = 0.005
_NAP_SECONDS = 0.0002
# Results and fault records come back through pinned memory, in slots of this size.
SLOT_BYTES, _SLOTS = 512, 8

Place = tuple[int, int]  # an address and a size


class CudaFunction:
    """An entry point, with room for its parameters and the driver's table of where each is."""

    def __init__(self, module: LoadedModule, entry: Entry) -> None:
        self.module = module
        self.handle = module.function(entry.name)
        self.workgroup = entry.workgroup
        sizes = [struct.calcsize(f"<{code}") for code in entry.layout.lstrip("<=")]
        self.parameters = ctypes.create_string_buffer(sum(sizes))
        start = ctypes.addressof(self.parameters)
        places = [start + sum(sizes[:position]) for position in range(len(sizes))]
        self._table = (ctypes.c_void_p * len(places))(*places)
        self.table = ctypes.addressof(self._table) if places else 0


class Session:
    """Holds the device during a call. It may be entered again, for a call on the same streams."""

    def __init__(self, device: CudaDevice, streams: Sequence[int], waits: bool) -> None:
        """`waits` is for arrays whose library would not otherwise see that the work is done."""
        self._device, self._streams, self._waits = device, streams, waits

    def __enter__(self) -> None:
        self._device.begin(self._streams)

    def __exit__(self, failure: object, *_: object) -> None:
        self._device.end(self._waits and failure is None)


class CudaDevice:
    """Calls take effect in the order made, whatever their streams, since they share memory."""

    def __init__(self, card: Card) -> None:
        self.card, self._api = card, card.api
        self._lock = threading.RLock()
        self._stream = DEFAULT_STREAM
        self._queue = self._api.CUstream(DEFAULT_STREAM)  # `_stream`, as the bindings take it
        self._is_busy = False  # work may still be running in the stream
        self.small_reads: dict[Place, None] = {}  # those of this session
        self._fetched: dict[Place, int] = {}  # the pinned address that holds each, or soon will
        self._newest: LoadedModule | None = None
        flags = self._api.CUevent_flags
        with card:
            self._marker = call(self._api.cuEventCreate, flags.CU_EVENT_DISABLE_TIMING)
            self._timers = [call(self._api.cuEventCreate, flags.CU_EVENT_DEFAULT) for _ in "12"]
            apart = self._api.CUstream_flags.CU_STREAM_NON_BLOCKING
            self._side_stream = call(self._api.cuStreamCreate, apart)
            self._pinned = int(call(self._api.cuMemAllocHost, SLOT_BYTES * (_SLOTS + 1)))
        self.mailbox = self._pinned + SLOT_BYTES * _SLOTS  # a slot for a kernel to write into

    def session(self, values: Sequence[Any]) -> Session:
        arrays = [value for value in values if isinstance(value, ForeignArray) and value.size]
        for array in arrays:
            if array.ordinal != self.card.ordinal:
                raise ArgumentError(
                    f"an array is on GPU {array.ordinal}, but the kernel is to run on "
                    f"GPU {self.card.ordinal}",
                    hint="move the arrays to one GPU; the target 'cuda:N' runs on GPU N",
                )
        streams = list(dict.fromkeys(array.placement.stream for array in arrays))
        ordered = len(streams) <= 1 and all(array.placement.ordered for array in arrays)
        return Session(self, streams or [DEFAULT_STREAM], waits=not ordered)

    def begin(self, streams: Sequence[int]) -> None:
        """Take the device, to work in the first of `streams` after all that the others hold."""
        self.card.enter()
        self._lock.acquire()
        try:
            for stream in streams:
                # A graph would replay the launches without their checks, on scratch long reused.
                if stream != DEFAULT_STREAM and call(self._api.cuStreamIsCapturing, stream):
                    raise ArgumentError(
                        "a kernel's call cannot be captured in a CUDA graph",
                        hint="call it outside the capture",
                    )
            # Other than the default's, one handle may name a different stream in each thread.
            if self._is_busy and not streams[0] == self._stream == DEFAULT_STREAM:
                self._follow(streams[0], self._stream if self._stream == DEFAULT_STREAM else None)
            if streams[0] != self._stream:
                self._stream, self._queue = streams[0], self._api.CUstream(streams[0])
            self.small_reads, self._fetched = {}, {}
            for other in streams[1:]:
                self._follow(self._stream, other)
        except BaseException:
            self._lock.release()
            self.card.leave()
            raise

    def _follow(self, stream: int, other: int | None) -> None:
        """Make `stream` wait for `other`, or else for where the marker already is."""
        if other is not None:
            call(self._api.cuEventRecord, self._marker, other)
        call(self._api.cuStreamWaitEvent, stream, self._marker, 0)

    def end(self, waits: bool) -> None:
        try:
            while waits and self._is_busy:
                self.wait(1.0)
            if self._is_busy and self._stream != DEFAULT_STREAM:
                # The stream's owner may destroy it before the next call has to follow it.
                self._api.cuEventRecord(self._marker, self._queue)
        finally:
            self._lock.release()
            self.card.leave()

    def compile(self, ptx: bytes) -> LoadedModule:
        """The newest is kept, since code that was just built and measured is next loaded."""
        with self._lock, self.card:
            if self._newest is None or self._newest.ptx != ptx:
                self._newest = LoadedModule(self.card, ptx)
            return self._newest

    def load(self, artefact: Artefact, entries: Sequence[Entry]) -> Sequence[CudaFunction]:
        return [CudaFunction(self.compile(artefact.code), entry) for entry in entries]

    def allocate(self, size: int) -> int:
        if size >= 1 << 63:
            raise MemoryError
        code, address = self._api.cuMemAlloc(size)
        if code == self._api.CUresult.CUDA_ERROR_OUT_OF_MEMORY:
            raise MemoryError
        if code:
            raise error_for(code, "cuMemAlloc")
        return int(address)

    allocate_signal = allocate

    def free(self, address: int) -> None:
        self.card.release(self._api.cuMemFree, address)  # which waits for queued work

    def upload(self, address: int, data: np.ndarray) -> None:
        self._fetched.clear()
        call(self._api.cuMemcpyHtoDAsync, address, data.ctypes.data, data.nbytes, self._queue)
        # Only pageable memory has been read by now, and the array may be in pinned memory.
        self._finish()

    def download(self, address: int, data: np.ndarray) -> None:
        if data.nbytes <= SLOT_BYTES:
            data.data[:] = self.read((address, data.nbytes))
            return
        call(self._api.cuMemcpyDtoHAsync, data.ctypes.data, address, data.nbytes, self._queue)
        self._finish()

    def read(self, place: Place) -> bytes:
        """A download that fits a slot."""
        if len(self.small_reads) < _SLOTS:
            self.small_reads[place] = None
        if place not in self._fetched:
            self.fetch([place])
        if self._is_busy:
            self._finish()
        return ctypes.string_at(self._fetched[place], place[1])

    def fetch(self, places: Iterable[Place], mailed: Place | None = None) -> None:
        """Queue small downloads ahead of need, so that they follow the kernel with no pause.

        What would be at `mailed`, the queued work writes into `mailbox` instead.
        """
        self._fetched = {x: self._pinned + SLOT_BYTES * slot for slot, x in enumerate(places)}
        for place, pinned in self._fetched.items():
            self._is_busy = True
            call(self._api.cuMemcpyDtoHAsync, pinned, *place, self._queue)
        if mailed:
            self._fetched[mailed] = self.mailbox

    def _finish(self) -> None:
        call(self._api.cuStreamSynchronize, self._queue)
        self._is_busy = False

    def launch(self, function: CudaFunction, groups: int, parameters: bytes) -> None:
        function.parameters.raw = parameters
        self._fetched.clear()
        self._is_busy = True
        (code,) = self._api.cuLaunchKernel(
            function.handle, groups, 1, 1, function.workgroup, 1, 1, 0, self._queue,
            function.table, 0,
        )  # fmt: skip
        if code:
            raise error_for(code, "cuLaunchKernel")

    def time(self, work: Callable[[], None], wait: Callable[[], None]) -> int:
        api, (start, end) = self._api, self._timers
        call(api.cuEventRecord, start, self._queue)
        work()
        call(api.cuEventRecord, end, self._queue)
        wait()
        return elapsed_ns(start, end)

    def wait(self, seconds: float) -> bool:
        running, start = self._api.CUresult.CUDA_ERROR_NOT_READY, time.perf_counter()
        while (code := self._api.cuStreamQuery(self._queue)[0]) == running:
            waited = time.perf_counter() - start
            if waited >= seconds:
                return False
            if waited > _SPIN_SECONDS:
                time.sleep(_NAP_SECONDS)
        if code:
            raise error_for(code, "cuStreamQuery")
        self._is_busy = False
        return True

    def interrupt(self, address: int, word: int) -> None:
        # A copy needs no multiprocessor, so it passes a kernel that fills them all.
        data = ctypes.c_uint32(word)
        call(self._api.cuMemcpyHtoDAsync, address, ctypes.addressof(data), 4, self._side_stream)
        call(self._api.cuStreamSynchronize, self._side_stream)

    def export(self, array: DeviceArray, values: Sequence[Any]) -> Any:
        self._finish()
        result = give_to_library(array, [x for x in values if isinstance(x, ForeignArray)])
        # The library copies in a stream of its own choice, and our memory is about to be reused.
        call(self._api.cuCtxSynchronize)
        return result


device_for = cache(CudaDevice)
