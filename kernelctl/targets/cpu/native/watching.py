"""Runs a kernel without the GIL, under a watchdog that stops it on Ctrl-C or at its deadline.

A call only links itself into a list. The watchdog thread looks at that list every tick while calls
are being made, and sleeps otherwise. It learns of Ctrl-C from a handler that sits in front of
Python's, and that is put back whenever `signal.signal` has replaced it.
"""

from kernelctl.targets.cpu import abi
from kernelctl.targets.cpu.native.layouts import HOST, PYTHON_ERROR, REPEAT, WATCH, Record
from kernelctl.targets.cpu.native.system import (
    MUTEX_BYTES,
    SEMAPHORE_BYTES,
    nanoseconds,
    start_thread,
    wait_for,
)
from kernelctl.targets.cpu.native.writer import (
    Local,
    RecordPointer,
    Word,
    atomic,
    atomic_load,
    call_address,
    choose,
    counting,
    external,
    give,
    give_if,
    leave_if,
    load,
    loop,
    public,
    routine,
    scratch,
    static,
    store,
    string,
    swap_if_equal,
    when,
)

TICK_MICROSECONDS = 25_000
# Asking for the handler takes as long as a small kernel, so calls in quick succession skip it.
_RECHECK_NANOSECONDS = 50_000
_STACK_BYTES = 1 << 20
_SIGINT, _SIG_IGN = 2, 1
_SIGACTION_BYTES = 256  # the handler is the first field

_WATCHDOG = Record("thread", "awake", "calls", "recent_call", "handler_checked")
_SIGNALS = Record("count", "next_handler", "handling")


def host() -> RecordPointer:
    return RecordPointer(HOST, static("kc_host", HOST.size, linkage=""))


def _watchdog() -> RecordPointer:
    return RecordPointer(_WATCHDOG, static("kc.watchdog", _WATCHDOG.size))


def _signals() -> RecordPointer:
    return RecordPointer(_SIGNALS, static("kc.signals", _SIGNALS.size))


def _mutex() -> Word:
    return static("kc.watchdog_mutex", MUTEX_BYTES)


def _alarm() -> Word:
    return static("kc.watchdog_alarm", SEMAPHORE_BYTES)


@routine
def _on_interrupt(number: Word, information: Word, context: Word) -> None:
    signals = _signals()
    atomic("add", signals.at("count"), 1)
    # A library that chains handlers as we do may lead back here, and never to Python's.
    with when(atomic("xchg", signals.at("handling"), 1) != 0):
        external("PyErr_SetInterrupt")
        give()
    call_address(signals.next_handler, number, information, context)
    signals.handling = 0


@routine
def _install_handler() -> None:
    action = scratch(_SIGACTION_BYTES)
    external("sigaction", _SIGINT, 0, action)
    ours = _on_interrupt.address()
    give_if((action[0] == ours) | ~action[0].above(_SIG_IGN))
    _signals().next_handler = action[0]
    action[0] = ours
    external("sigaction", _SIGINT, action, 0)


@routine
def _inspect(address: Word) -> None:
    watch = RecordPointer(WATCH, address)
    with when((watch.deadline != 0) & (nanoseconds() >= watch.deadline)):
        watch.stop = abi.TIMED_OUT
    with when(watch.on_main_thread != 0):
        _install_handler()
        with when(atomic_load(_signals().at("count")) != watch.interrupts):
            watch.stop = abi.INTERRUPTED
    swap_if_equal(address, abi.OK, watch.stop, "i32")


@routine
def _patrol(_: Word) -> None:
    watchdog = _watchdog()
    with loop():
        external("usleep", TICK_MICROSECONDS)
        external("pthread_mutex_lock", _mutex())
        watch = Local(watchdog.calls)
        with loop():
            leave_if(watch == 0)
            _inspect(watch)
            watch.set(RecordPointer(WATCH, watch).next)
        watchdog.awake = needed = watchdog.calls | watchdog.recent_call
        watchdog.recent_call = 0
        external("pthread_mutex_unlock", _mutex())
        with when(needed == 0):
            wait_for(_alarm())


@routine
def _rouse() -> None:
    watchdog = _watchdog()
    with when(watchdog.thread != 0):
        watchdog.awake = 1
        give(external("sem_post", _alarm()))
    external("sem_init", _alarm(), 0, 0)
    watchdog.thread = watchdog.awake = start_thread(
        _patrol.address(), 0, _STACK_BYTES, string("kernelctl-watch")
    )


@routine
def _enlist(address: Word) -> None:
    watch, watchdog, now = RecordPointer(WATCH, address), _watchdog(), nanoseconds()
    on_main_thread = external("pthread_self") == host().main_thread
    watch.on_main_thread = choose(on_main_thread, 1, 0)
    watch.interrupts = atomic_load(_signals().at("count"))
    external("pthread_mutex_lock", _mutex())
    watch.next = watchdog.calls
    watchdog.calls, watchdog.recent_call = address, 1
    with when(watchdog.awake == 0):
        _rouse()
    with when(on_main_thread & (now - watchdog.handler_checked > _RECHECK_NANOSECONDS)):
        _install_handler()
        watchdog.handler_checked = now
    external("pthread_mutex_unlock", _mutex())


@routine
def _discharge(address: Word) -> None:
    external("pthread_mutex_lock", _mutex())
    link = Local(_watchdog().at("calls"))
    with loop():
        found = load(link)
        leave_if(found == 0)  # a fork has emptied the list
        with when(found == address):
            store(link, RecordPointer(WATCH, address).next)
        leave_if(found == address)
        link.set(RecordPointer(WATCH, found).at("next"))
    external("pthread_mutex_unlock", _mutex())


@routine
def _deadline() -> None:
    found = scratch(8)
    external("PyContextVar_Get", host().deadline_variable, 0, found)
    give_if(found[0] == 0)
    deadline = external("PyLong_AsLongLong", found[0])
    external("Py_DecRef", found[0])
    give(deadline)


@public("kc_call_watched", "ptr ptr ptr", "i64")
def call_watched(function: Word, arguments: Word, address: Word) -> None:
    """Gives the kernel's code, or PYTHON_ERROR with an exception set. Needs the GIL."""
    watch = RecordPointer(WATCH, address)
    watch.code_and_site = watch.stop = 0
    watch.deadline = deadline = _deadline()
    with when(deadline != 0):
        give_if(nanoseconds() >= deadline, abi.TIMED_OUT)
    _enlist(address)
    code = Local(PYTHON_ERROR)
    # Only Python knows of a signal that came before the call was listed.
    with when(external("PyErr_CheckSignals", returns="i32") == 0):
        thread_state = external("PyEval_SaveThread")
        code.set(call_address(function, arguments, address, returns="i32"))
        external("PyEval_RestoreThread", thread_state)
    _discharge(address)
    with when(code == abi.INTERRUPTED):
        give_if(external("PyErr_CheckSignals", returns="i32") != 0, PYTHON_ERROR)
    give(code)


@public("kc_forget_calls", "", "void")
def forget_calls() -> None:
    """For the child of a fork, whose only thread is now the main one."""
    external("memset", _watchdog().address, 0, _WATCHDOG.size)
    external("pthread_mutex_init", _mutex(), 0)
    host().main_thread = external("pthread_self")


@routine
def _free_results(owners: Word, count: Word) -> None:
    with counting(0, count) as index:
        owner = load(owners[index])
        with counting(index, count) as other, when(load(owners[other]) == owner):
            store(owners[other], 0)
        external("free", owner)


@public("kc_repeat", "ptr ptr", "i32")
def repeat(address: Word, watch: Word) -> None:
    """Has a kernel's signature, and times many calls of one."""
    plan = RecordPointer(REPEAT, address)
    function, arguments, owner_count = plan.function, plan.arguments, plan.owner_count
    start = nanoseconds()
    with counting(0, plan.repeats):
        code = call_address(function, arguments, watch, returns="i32")
        give_if(code != abi.OK, code)
        with when(owner_count != 0):
            _free_results(plan.owners, owner_count)
        stop = RecordPointer(WATCH, watch).stop
        give_if(stop != abi.OK, stop)
    plan.nanoseconds = nanoseconds() - start


@public(abi.PRINT, "ptr ptr", "void")
def print_through_python(format: Word, values: Word) -> None:
    state = external("PyGILState_Ensure")
    result = external(
        "PyObject_CallFunction", host().printer, string("yL"), format, values, fixed=2
    )
    # The printer keeps its own errors. All that escapes is Ctrl-C, which the watchdog has seen.
    external("PyErr_Clear")
    external("Py_DecRef", result)
    external("PyGILState_Release", state)
