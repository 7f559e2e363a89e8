"""The one lock under which kernels are lowered, compiled and loaded."""

import os
import threading

COMPILER_LOCK = threading.RLock()

# A fork waits for a compilation in progress, or the child would inherit LLVM's locks held by a
# thread that it does not have.
os.register_at_fork(
    before=COMPILER_LOCK.acquire,
    after_in_parent=COMPILER_LOCK.release,
    after_in_child=COMPILER_LOCK.release,
)
