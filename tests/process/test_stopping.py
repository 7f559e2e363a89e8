"""Ctrl-C and time limits end kernels that would never end."""

import math
import pickle
import threading

import numpy as np
import pytest

import kernelctl as kc
from kernelctl import f64, kernel, prange
from tests.support.language import build
from tests.support.processes import run_script, threads


@kernel
def endless(x: f64[:], form: int, many: int):
    """`x` holds ones, but for its first element, which tells that the kernel has started."""
    x[0] = 1
    total = 0.0
    if form == 0:
        while x[1] > 0:
            total += 1
    elif form == 1:
        for i in range(many):
            total += 1 / (total + i)
    elif form == 2:
        for i in prange(many):
            total += 1 / (i + 1)
    elif form == 3:
        for i in prange(len(x)):
            while x[i] > 0 and i == len(x) - 1:
                x[i] += 1
    elif form == 4:
        for _ in range(many):
            for i in prange(len(x)):
                x[i] += 1
    elif form == 5:
        for i in prange(len(x)):
            for _ in range(many):
                x[i] = 1 / (x[i] + 1)
    return total


FORMS = range(6)


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("form", FORMS)
def test_a_time_limit_stops_every_kind_of_loop(form, count):
    x = np.ones(100_000)
    endless(x, -1, 0)
    late = pytest.raises(kc.KernelFault, match=r"'endless' ran past its time limit of 0\.02 s")
    with threads(count), kc.time_limit(0.02), late:
        endless(x, form, 2**62)
    with threads(count):
        assert endless(x, 2, 2) == 1.5


@kernel
def over_an_extent(x: f64[:, :], form: int):
    total = 0.5
    if form == 0:
        for _ in range(len(x)):
            total = total * total - 1.9
    else:
        for _ in prange(x.shape[1] + 2):
            value = 0.5
            for _ in range(len(x)):
                value = math.sin(value) + 1
            total += value
    return total


@pytest.mark.parametrize("form", range(2))
def test_a_time_limit_stops_a_scalar_loop_over_an_extent(form):
    scalar = over_an_extent.with_settings(lanes=1)
    scalar(np.empty((0, 0)), form)
    with kc.time_limit(0.02), pytest.raises(kc.KernelFault, match="time limit"):
        scalar(np.empty((2**47, 0)), form)


INNERMOST = {
    "on lanes": "total = 0|for i in range(len(x)): total ^= i * 3|return total",
    "a parallel reduction": "total = 0|for i in prange(len(x)): total ^= i * 3|return total",
    "an accurate sum": "return y.sum()",
    "a search": "return y.argmax()",
    "inside lanes": "for j in prange(len(out)):| for i in range(len(x)): out[j] = out[j] * 0.5 + 1",
    "in a row": "for j in prange(2):| for i in prange(len(y)): out[j] += y[i]",
}


@pytest.mark.parametrize("body", INNERMOST.values(), ids=INNERMOST)
def test_a_time_limit_stops_an_innermost_loop_that_no_memory_bounds(body):
    vast = build("\n    ".join(["def vast(x, y, out):", *body.split("|")]))
    vast(np.empty((9, 0)), np.broadcast_to(1.0, 9), np.zeros(64))
    with kc.time_limit(0.02), pytest.raises(kc.KernelFault, match="time limit"):
        vast(np.empty((2**47, 0)), np.broadcast_to(1.0, 2**47), np.zeros(64))


def test_a_time_limit_stops_comb_in_a_warm_call():
    @kernel(checked=False)  # or the result's overflow would end it
    def choose(n: int, k: int):
        return math.comb(n, k)

    assert choose(5, 2) == 10
    with kc.time_limit(0.02), pytest.raises(kc.KernelFault, match="time limit"):
        choose(2**62, 2**61)


def test_a_limit_holds_for_its_own_thread_and_is_never_extended():
    x, results = np.ones(2), []
    with kc.time_limit(0.01):
        with kc.time_limit(1e6), pytest.raises(kc.KernelFault, match=r"0\.01 s"):
            endless(x, 0, 0)
        other = threading.Thread(target=lambda: results.append(endless(x, 2, 2)))
        other.start()
        other.join()
    assert results == [1.5]
    with pytest.raises(kc.ArgumentError, match="more than 0"), kc.time_limit(0):
        pass


INTERRUPTING = """
    import os, pickle, signal, sys, threading, time
    import numpy as np
    import kernelctl as kc

    with open("endless.pickle", "rb") as file:
        endless = pickle.load(file)

    def interrupted(form):
        x = np.ones(100_000)
        x[0] = 0
        time.sleep(0.001)

        def press():
            while x[0] == 0:
                time.sleep(0.001)
            os.kill(os.getpid(), signal.SIGINT)

        threading.Thread(target=press).start()
        try:
            endless(x, form, 2**62)
        except BaseException as error:
            return f"{type(error).__name__} {endless(x, 2, 2)}"

    kc.set_thread_count(3)
    for form in range(6):
        print(interrupted(form))
    signal.signal(signal.SIGINT, lambda *_: sys.exit())
    print(interrupted(0), flush=True)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if os.fork() == 0:
        print(interrupted(3), flush=True)
        os._exit(0)
    os.wait()
    # A daemon thread's kernel must not hold up the exit, or crash it.
    x = np.ones(100_000)
    threading.Thread(target=endless, args=(x, 4, 2**62), daemon=True).start()
    while x[1] == 1:
        time.sleep(0.001)
"""


def test_ctrl_c_raises_keyboard_interrupt_and_the_next_call_works(tmp_path):
    (tmp_path / "endless.pickle").write_bytes(pickle.dumps(endless))
    assert run_script(tmp_path, INTERRUPTING).splitlines() == [
        *["KeyboardInterrupt 1.5"] * len(FORMS),
        "SystemExit 1.5",
        "KeyboardInterrupt 1.5",
    ]


COMPILING = """
    import signal, sys
    import kernelctl as kc
    from kernelctl.runtime.options import configured

    def doubled(value: int):
        return value * 2

    def compile_with_ctrl_c(is_wanted, skipped):
        '''Presses it as a function starts that `is_wanted`, after `skipped` of those.'''
        left = [skipped]

        def watch(frame, event, _):
            if event == "call" and is_wanted(frame.f_code):
                left[0] -= 1
                if left[0] < 0:
                    sys.setprofile(None)
                    signal.raise_signal(signal.SIGINT)

        fresh = kc.kernel(doubled)
        sys.setprofile(watch)
        try:
            fresh.compile()
        except KeyboardInterrupt:
            return "raised" if fresh(4) == 8 else "broken"
        finally:
            sys.setprofile(None)
        return "lost" if left[0] < 0 else "not pressed"

    with configured(use_cache=False):
        kc.kernel(doubled)(1)
        for skipped in range(3):
            print(compile_with_ctrl_c(lambda code: code.co_name == "__del__", skipped))
            print(compile_with_ctrl_c(lambda code: "llvmlite" in code.co_filename, skipped * 17))
            print(compile_with_ctrl_c(lambda code: code.co_name == "simplify", skipped))
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
"""


def test_ctrl_c_is_never_lost_in_a_compilation(tmp_path):
    assert run_script(tmp_path, COMPILING).splitlines() == ["raised"] * 9
