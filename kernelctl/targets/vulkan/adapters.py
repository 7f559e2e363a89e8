"""The Vulkan loader, and the devices that it finds."""

import atexit
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from types import ModuleType
from typing import Any, NamedTuple

from kernelctl.errors import TargetUnavailable
from kernelctl.targets.vulkan.profile import Profile

SUBGROUP_EXTENSION = "VK_EXT_subgroup_size_control"
_INSTALL = "install your GPU's Vulkan driver, or mesa-vulkan-drivers to run on the CPU"
_API = (1, 2)
# The features that kernels can use: by struct, the extension that has it and its members.
FEATURES = {
    "VkPhysicalDeviceFeatures": (None, ("shaderFloat64", "shaderInt64", "shaderInt16")),
    "VkPhysicalDeviceVulkan11Features": (None, ("storageBuffer16BitAccess",)),
    "VkPhysicalDeviceVulkan12Features": (
        None,
        (
            *("bufferDeviceAddress", "shaderInt8", "storageBuffer8BitAccess"),
            *("shaderBufferInt64Atomics", "shaderSharedInt64Atomics"),
        ),
    ),
    "VkPhysicalDeviceShaderAtomicFloatFeaturesEXT": (
        "VK_EXT_shader_atomic_float",
        tuple(f"shader{x}Float{bits}AtomicAdd" for x in ("Buffer", "Shared") for bits in (32, 64)),
    ),
    "VkPhysicalDeviceSubgroupSizeControlFeatures": (
        SUBGROUP_EXTENSION,
        ("subgroupSizeControl", "computeFullSubgroups"),
    ),
}
# VkPhysicalDeviceType, best first.
_KINDS = {2: "discrete GPU", 1: "integrated GPU", 3: "virtual GPU", 4: "CPU", 0: "other"}


class Adapter(NamedTuple):
    """A physical device."""

    handle: Any
    name: str
    kind: str
    driver: str
    problem: str | None  # why no kernel can run on it
    profile: Profile
    extensions: tuple[str, ...]  # those to enable
    queue_family: int = 0
    largest_allocation: int = 0
    timestamp_bits: int = 0
    timestamp_nanoseconds: float = 0.0
    sets_subgroup: bool = False  # its subgroup size varies, so each pipeline has to fix it


@cache
def library() -> ModuleType:
    try:
        import vulkan
    except ImportError:
        hint = "install it with: pip install 'kernelctl[vulkan]'"
        raise TargetUnavailable("the package 'vulkan' is missing", hint=hint) from None
    except OSError:
        hint = f"install libvulkan1, and then {_INSTALL}"
        raise TargetUnavailable("the Vulkan loader, libvulkan, is missing", hint=hint) from None
    return vulkan


@contextmanager
def driver_errors() -> Iterator[None]:
    vk = library()
    try:
        yield
    except (vk.VkError, vk.VkException) as error:
        lost = isinstance(error, vk.VkErrorDeviceLost)
        hint = "a GPU that drives a display may end a launch after a few seconds" if lost else None
        message = f"the Vulkan driver failed with {type(error).__name__}"
        raise TargetUnavailable(message, hint=hint) from None


class Instance:
    def __init__(self) -> None:
        vk = library()
        self.process = os.getpid()
        application = vk.VkApplicationInfo(
            pEngineName="kernelctl", apiVersion=vk.VK_MAKE_VERSION(*_API, 0)
        )
        try:
            self._handle = vk.vkCreateInstance(
                vk.VkInstanceCreateInfo(pApplicationInfo=application), None
            )
            atexit.register(self._close)
            handles = vk.vkEnumeratePhysicalDevices(self._handle)
        except (vk.VkErrorIncompatibleDriver, vk.VkErrorInitializationFailed):
            handles = []
        if not handles:
            raise TargetUnavailable("no Vulkan driver offers a device", hint=_INSTALL)
        order = list(_KINDS.values())
        self.adapters = sorted(
            map(_describe, handles), key=lambda x: (x.problem is not None, order.index(x.kind))
        )

    def abandon(self) -> None:
        """Do not destroy this at exit, since one of its devices is still open."""
        atexit.unregister(self._close)

    def _close(self) -> None:
        if self.process == os.getpid():
            library().vkDestroyInstance(self._handle, None)


@cache
def instance() -> Instance:
    """Raises TargetUnavailable if there is no device at all."""
    with driver_errors():
        return Instance()


def feature_chain(extensions: tuple[str, ...]) -> tuple[Any, dict[str, Any]]:
    """A VkPhysicalDeviceFeatures2 with every struct of FEATURES, and the struct of each feature."""
    vk = library()
    head = last = vk.VkPhysicalDeviceFeatures2()
    holders: dict[str, Any] = {}
    for name, (extension, features) in FEATURES.items():
        if name == "VkPhysicalDeviceFeatures":
            holders |= dict.fromkeys(features, head.features)
        elif extension is None or extension in extensions:
            struct = getattr(vk, name)()
            last.pNext, last = vk.ffi.addressof(struct), struct
            holders |= dict.fromkeys(features, struct)
    return head, holders


def _properties(handle: Any, name: str) -> Any:
    vk = library()
    struct = getattr(vk, name)()
    head = vk.VkPhysicalDeviceProperties2(pNext=struct)
    vk.lib.vkGetPhysicalDeviceProperties2(handle, vk.ffi.addressof(head))
    return struct


def _describe(handle: Any) -> Adapter:
    vk = library()
    basics = vk.vkGetPhysicalDeviceProperties(handle)
    name, kind, limits = basics.deviceName, _KINDS[basics.deviceType], basics.limits
    version = vk.VK_VERSION_MAJOR(basics.apiVersion), vk.VK_VERSION_MINOR(basics.apiVersion)
    families = vk.vkGetPhysicalDeviceQueueFamilyProperties(handle)
    computing = [n for n, x in enumerate(families) if x.queueFlags & vk.VK_QUEUE_COMPUTE_BIT]
    if version < _API or not computing:
        problem = f"{name} does not offer compute on Vulkan {_API[0]}.{_API[1]}"
        return Adapter(handle, name, kind, "Vulkan {}.{}".format(*version), problem, Profile(), ())
    offered = {x.extensionName for x in vk.vkEnumerateDeviceExtensionProperties(handle, None)}
    # A driver that is not fully conformant, such as MoltenVK, must be told that we know.
    wanted = [*(extension for extension, _ in FEATURES.values()), "VK_KHR_portability_subset"]
    extensions = tuple(x for x in wanted if x and x in offered)
    head, holders = feature_chain(extensions)
    vk.lib.vkGetPhysicalDeviceFeatures2(handle, vk.ffi.addressof(head))
    features = {feature for feature, struct in holders.items() if getattr(struct, feature)}
    older = _properties(handle, "VkPhysicalDeviceVulkan11Properties")
    newer = _properties(handle, "VkPhysicalDeviceVulkan12Properties")
    subgroup, sets_subgroup = _subgroup(handle, older, features)
    words = (
        vk.ffi.string(x).decode(errors="replace") for x in (newer.driverName, newer.driverInfo)
    )
    driver = " ".join(words)
    lavapipe = newer.driverID == vk.VK_DRIVER_ID_MESA_LLVMPIPE
    profile = Profile(
        subgroup=subgroup,
        workgroup=min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]),
        shared_bytes=limits.maxComputeSharedMemorySize,
        groups=min(limits.maxComputeWorkGroupCount[0], (1 << 31) - 1),
        resident_threads=1 << 18 if kind == "discrete GPU" else Profile().resident_threads,
        features=frozenset(features | _float_controls(newer)),
        fma=newer.driverID == vk.VK_DRIVER_ID_NVIDIA_PROPRIETARY,
        lavapipe=lavapipe,
        hides_values=lavapipe
        or ("Mesa" in driver and vk.VK_VERSION_MAJOR(basics.driverVersion) < 26),
    )
    missing = [x for x in ("bufferDeviceAddress", "shaderInt64") if x not in features]
    return Adapter(
        handle,
        name,
        kind,
        driver,
        f"{name} lacks {' and '.join(missing)}, which every kernel needs" if missing else None,
        profile,
        extensions,
        computing[0],
        older.maxMemoryAllocationSize,
        families[computing[0]].timestampValidBits,
        limits.timestampPeriod,
        sets_subgroup,
    )


def _float_controls(properties: Any) -> set[str]:
    """Where one mode governs all widths, it counts only if both of ours have it."""
    tied = library().VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE
    found: set[str] = set()
    for mode, independent in (
        ("SignedZeroInfNanPreserve", True),
        ("DenormPreserve", properties.denormBehaviorIndependence != tied),
        ("RoundingModeRTE", properties.roundingModeIndependence != tied),
    ):
        names = [f"shader{mode}Float{bits}" for bits in (32, 64)]
        offered = [name for name in names if getattr(properties, name)]
        found.update(offered if independent or offered == names else ())
    return found


def _subgroup(handle: Any, properties: Any, features: set[str]) -> tuple[int, bool]:
    """The size of subgroup that code can count on, and whether a pipeline has to ask for it."""
    vk = library()
    compute = vk.VK_SHADER_STAGE_COMPUTE_BIT
    if not (
        "computeFullSubgroups" in features
        and properties.subgroupSupportedStages & compute
        and properties.subgroupSupportedOperations & vk.VK_SUBGROUP_FEATURE_SHUFFLE_BIT
    ):
        return 1, False
    sizes = _properties(handle, "VkPhysicalDeviceSubgroupSizeControlProperties")
    size = min(sizes.maxSubgroupSize, 32)  # which divides every workgroup
    if sizes.minSubgroupSize == size == sizes.maxSubgroupSize:
        return size, False
    can_ask = "subgroupSizeControl" in features and sizes.requiredSubgroupSizeStages & compute
    enough = sizes.maxComputeWorkgroupSubgroups * size >= 1024
    return (size, True) if can_ask and enough and size >= sizes.minSubgroupSize else (1, False)
