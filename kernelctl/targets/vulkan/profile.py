"""What the code for a device may assume of it."""

from typing import NamedTuple

from kernelctl.ir.gpu import Capabilities, integer_atomics
from kernelctl.ir.types import F32, F64, I32, I64, U32, U64

# Every device has room for this many bytes of push constants. Longer lists go through a buffer.
PUSH_BYTES = 128
PARAMETER_BINDING, GUARD_BINDING = 0, 1
# The guard buffer holds this count, and after it the word that reports a loop cut short.
GUARD_ITERATIONS = 2

# Atomic instructions, by the features that give them in both global and shared memory.
_ATOMICS = {
    ("shaderBufferInt64Atomics", "shaderSharedInt64Atomics"): integer_atomics(I64, U64),
    ("shaderBufferFloat32AtomicAdd", "shaderSharedFloat32AtomicAdd"): {("add", F32)},
    ("shaderBufferFloat64AtomicAdd", "shaderSharedFloat64AtomicAdd"): {("add", F64)},
}


class Profile(NamedTuple):
    """The defaults are the least that Vulkan allows, and so suit every device."""

    subgroup: int = 1
    workgroup: int = 128
    shared_bytes: int = 16 * 1024
    groups: int = 65535
    resident_threads: int = 1 << 16
    features: frozenset[str] = frozenset()  # by Vulkan's names
    fma: bool = False  # Vulkan lets a driver round Fma twice, and offers no way to ask
    # It divides exactly, may cut a long loop short, and loads for threads that are switched off.
    lavapipe: bool = False
    # Mesa's optimiser must not see some values. Lavapipe takes x / 0, 0 / x and x * 0 for 0, and
    # Mesa 22 finds a negative i32 above 0 once it is widened.
    hides_values: bool = True

    @property
    def capabilities(self) -> Capabilities:
        offered = (atomics for needs, atomics in _ATOMICS.items() if self.features >= set(needs))
        return Capabilities(
            subgroup=self.subgroup,
            workgroup=self.workgroup,
            shared_bytes=self.shared_bytes,
            groups=self.groups,
            resident_threads=self.resident_threads,
            atomics=integer_atomics(I32, U32).union(*offered),
            fma=self.fma,
        )
