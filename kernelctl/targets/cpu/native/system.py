"""The operating system and the processor, as the other routines need them."""

from kernelctl.targets.cpu.native.writer import (
    Local,
    Word,
    atomic_load,
    external,
    give,
    give_if,
    load,
    loop,
    module,
    routine,
    scratch,
    static,
    store,
    swap_if_equal,
    when,
)

# Room for the C library's opaque types, on glibc and musl alike.
SEMAPHORE_BYTES = 32
MUTEX_BYTES = 64
CPU_SET_BYTES = 128
_SIGNAL_SET_BYTES = 128
_ATTRIBUTE_BYTES = 128

_CLOCK_MONOTONIC = 1
_SIG_SETMASK = 2
_SIGBUS, _SIGSEGV = 7, 11


@routine
def nanoseconds() -> None:
    """The clock of Python's `time.monotonic_ns`."""
    time = scratch(16)
    external("clock_gettime", _CLOCK_MONOTONIC, time)
    give(time[0] * 1_000_000_000 + time[1])


@routine
def wait_for(semaphore: Word) -> None:
    with loop():  # a signal ends the wait early
        give_if(external("sem_wait", semaphore, returns="i32") == 0)


@routine
def start_thread(function: Word, argument: Word, stack_bytes: Word, name: Word) -> None:
    """Gives the thread, or 0. It takes no signal but those that its own crash would raise."""
    attributes, thread = scratch(_ATTRIBUTE_BYTES), scratch(8)
    blocked, before = scratch(_SIGNAL_SET_BYTES), scratch(_SIGNAL_SET_BYTES)
    external("pthread_attr_init", attributes)
    external("pthread_attr_setstacksize", attributes, stack_bytes)
    external("sigfillset", blocked)
    for signal in (_SIGBUS, _SIGSEGV):
        external("sigdelset", blocked, signal)
    external("pthread_sigmask", _SIG_SETMASK, blocked, before)
    error = external("pthread_create", thread, attributes, function, argument, returns="i32")
    external("pthread_sigmask", _SIG_SETMASK, before, 0)
    external("pthread_attr_destroy", attributes)
    give_if(error != 0)
    external("pthread_setname_np", thread[0], name)
    give(thread[0])


@routine
def _release(memory: Word) -> None:
    external("free", memory)


def thread_local(name: str, size: int) -> Word:
    """The running thread's own bytes, which start as zero, or 0 if there is no room for them."""
    known, made = static(name, 8), scratch(8)  # the key, plus one
    with when(atomic_load(known) == 0):
        failed = external("pthread_key_create", made, _release.address(), returns="i32") != 0
        with when(~failed), when(~swap_if_equal(known, 0, load(made, "i32") + 1)):
            external("pthread_key_delete", load(made, "i32"))
    key, found = atomic_load(known) - 1, Local(0)
    with when(key >= 0):
        found.set(external("pthread_getspecific", key))
        with when(found == 0):
            found.set(external("calloc", 1, size))
            external("pthread_setspecific", key, found)
    return Word(str(found))


def stack_bounds() -> tuple[Word, Word]:
    """The lowest and highest address of this thread's stack, or an empty range if unknown."""
    attributes, found = scratch(_ATTRIBUTE_BYTES), scratch(16)
    found[0], found[1] = 1, 0
    thread = external("pthread_self")
    with when(external("pthread_getattr_np", thread, attributes, returns="i32") == 0):
        external("pthread_attr_getstack", attributes, found, found + 8)
        external("pthread_attr_destroy", attributes)
    return found[0], found[0] + found[1]


def relax() -> None:
    """Tell the processor that this is a spin loop."""
    if module().architecture == "x86_64":
        external("llvm.x86.sse2.pause", returns="void")
    else:
        external("llvm.aarch64.isb", 15, returns="void", types=["i32"])


def prefetch(address: Word) -> None:
    """Start to read a cache line. Any address will do."""
    external("llvm.prefetch.p0", address, 0, 3, 1, returns="void", types=["ptr", *["i32"] * 3])


def float_mode() -> Word:
    """The rounding and flush-to-zero settings of this thread."""
    if module().architecture != "x86_64":
        return external("llvm.aarch64.get.fpcr")
    slot = scratch(4)
    external("llvm.x86.sse.stmxcsr", slot, returns="void", types=["ptr"])
    return load(slot, "i32")


def set_float_mode(mode: Word) -> None:
    if module().architecture != "x86_64":
        external("llvm.aarch64.set.fpcr", mode, returns="void")
        return
    slot = scratch(4)
    store(slot, mode, "i32")
    external("llvm.x86.sse.ldmxcsr", slot, returns="void", types=["ptr"])
