"""NVIDIA's driver: starting it, its devices, and its error codes as our exceptions."""

import ctypes
import os
from collections.abc import Callable
from functools import cache
from typing import Any

from kernelctl.errors import KernelFault, TargetUnavailable
from kernelctl.lazy import lazy_property

_LIBRARY = "libcuda.so.1"
_OLDEST_VERSION = 12000  # CUDA 12.0, before which the bindings cannot look functions up
# After these the driver refuses all further work in the process.
_FATAL = (
    "ILLEGAL_ADDRESS",
    "ILLEGAL_INSTRUCTION",
    "MISALIGNED_ADDRESS",
    "INVALID_ADDRESS_SPACE",
    "HARDWARE_STACK_ERROR",
    "LAUNCH_FAILED",
    "LAUNCH_TIMEOUT",
)
_FORKED = (
    "this process was forked from one that had started CUDA; "
    "use multiprocessing's 'spawn' or 'forkserver' start method"
)


class _Process:
    started = False  # the driver, which does not survive a fork


os.register_at_fork(after_in_child=lambda: setattr(_Process, "started", False))


@cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL(_LIBRARY)


@cache
def _start() -> Any:
    """The bindings' module, or why it cannot be used."""
    try:
        from cuda.bindings import driver
    except ImportError:
        return "the package cuda-bindings is not installed; install kernelctl[cuda]"
    version = ctypes.c_int()
    try:
        failed = _library().cuDriverGetVersion(ctypes.byref(version))
    except OSError:
        return f"no NVIDIA driver was found ({_LIBRARY}); install one"
    if not failed and version.value < _OLDEST_VERSION:
        major, minor = divmod(version.value // 10, 100)
        return f"the NVIDIA driver is for CUDA {major}.{minor}; install 525 (CUDA 12.0) or later"
    try:
        (code,) = driver.cuInit(0)
    except RuntimeError as error:
        return f"cuda-bindings cannot use the NVIDIA driver: {error}"
    if code == driver.CUresult.CUDA_ERROR_NO_DEVICE:
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        hidden = "" if visible is None else f" (CUDA_VISIBLE_DEVICES is {visible!r})"
        return f"the NVIDIA driver finds no GPU{hidden}"
    if code == driver.CUresult.CUDA_ERROR_NOT_INITIALIZED:
        return _FORKED
    if code:
        return f"the NVIDIA driver does not start: {code.name}"
    _Process.started = True
    return driver


def why_unavailable(ordinal: int) -> str | None:
    driver = _start()
    if isinstance(driver, str):
        return driver
    if not is_running():
        return _FORKED
    if ordinal >= (count := call(driver.cuDeviceGetCount)):
        return f"there is no NVIDIA GPU number {ordinal}; the driver finds {count}, from number 0"
    return None


def is_running() -> bool:
    """Whether this very process started the driver."""
    return _Process.started


def api() -> Any:
    """The bindings. Only for use once a `Card` exists."""
    return _start()


def call(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call the driver, and give its first result, if it has one."""
    returned = function(*arguments)
    if returned[0]:
        raise error_for(returned[0], function.__name__)
    return returned[1] if len(returned) > 1 else None


def elapsed_ns(start: Any, end: Any) -> int:
    """The time between two events.

    cuda-bindings 13 knows only the form of this function that came with CUDA 12.8. The driver's
    own symbol is the first form, which every driver has.
    """
    milliseconds, events = ctypes.c_float(), (ctypes.c_void_p(int(x)) for x in (start, end))
    if code := _library().cuEventElapsedTime(ctypes.byref(milliseconds), *events):
        raise error_for(api().CUresult(code), "cuEventElapsedTime")
    return round(1e6 * milliseconds.value)


def error_for(code: Any, function: str, detail: str = "") -> Exception:
    if not is_running():
        return TargetUnavailable(_FORKED)
    failed, text = api().cuGetErrorString(code)
    said = (
        f"{code.name} in {function}" if failed else f"{text.decode()} ({code.name} in {function})"
    )
    kind = code.name.removeprefix("CUDA_ERROR_")
    if kind == "OUT_OF_MEMORY":
        return KernelFault(f"the GPU is out of memory ({code.name} in {function})")
    if kind in _FATAL:
        return KernelFault(
            f"the GPU stopped: {said}",
            hint="CUDA cannot be used again in this process; if the kernel has checked=False, "
            "turn its checks on to find a bad index",
        )
    hint = "install a newer NVIDIA driver" if kind == "UNSUPPORTED_PTX_VERSION" else None
    return TargetUnavailable(
        f"the NVIDIA driver failed: {said}{detail and ': '}{detail}", hint=hint
    )


class Card:
    """One GPU. Within `with card:` its primary context, which other libraries share, is current."""

    def __init__(self, ordinal: int) -> None:
        self.ordinal = ordinal
        self.api = api()
        self.handle = call(self.api.cuDeviceGet, ordinal)
        self.name: str = call(self.api.cuDeviceGetName, 256, self.handle).split(b"\0")[0].decode()
        major, minor = (self.attribute(f"COMPUTE_CAPABILITY_{x}") for x in ("MAJOR", "MINOR"))
        self.capability = 10 * major + minor
        self.driver_version: int = call(self.api.cuDriverGetVersion)

    def attribute(self, name: str) -> int:
        key = getattr(self.api.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(call(self.api.cuDeviceGetAttribute, key, self.handle))

    @lazy_property
    def context(self) -> Any:
        """Made on first use, since it takes a while and some hundred megabytes."""
        return call(self.api.cuDevicePrimaryCtxRetain, self.handle)

    def enter(self) -> None:
        if not _Process.started:
            raise TargetUnavailable(_FORKED)
        call(self.api.cuCtxPushCurrent, self.context)

    def leave(self, *_: object) -> None:
        self.api.cuCtxPopCurrent()

    __enter__, __exit__ = enter, leave

    def release(self, function: Callable[..., Any], *arguments: Any) -> None:
        """Free something, from a finaliser, where nobody could act on a failure."""
        if is_running() and not self.api.cuCtxPushCurrent(self.context)[0]:
            function(*arguments)
            self.api.cuCtxPopCurrent()


def find_card(ordinal: int) -> Card:
    if reason := why_unavailable(ordinal):
        raise TargetUnavailable(f"cannot run on cuda: {reason}")
    return _card(ordinal)


_card = cache(Card)


def card_holding(address: int) -> int | None:
    """The number of the GPU whose memory this is, or None if the driver does not know it."""
    driver = find_card(0).api
    key = driver.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
    failed, ordinal = driver.cuPointerGetAttribute(key, address)
    return None if failed else int(ordinal)
