"""Parallel calls before and after `fork`, and under the other ways to start a process."""

import pytest

from tests.support.processes import run_script

PRELUDE = """
    import multiprocessing, os, threading
    import numpy as np
    import kernelctl as kc

    dot = kc.load("dot")
    x = np.ones(1_000_000, np.float32)

    def check(k=dot):
        \"""Exits unless the answer is right, and the pool has threads in this process.\"""
        kc.set_thread_count(3)
        assert k(x, x) == len(x) and len(os.listdir("/proc/self/task")) >= 3

    def forked(action):
        if (child := os.fork()) == 0:
            status = 1
            try:
                action()
                status = 0
            finally:
                os._exit(status)
        assert os.waitpid(child, 0)[1] == 0
"""


def test_children_of_every_kind(tmp_path):
    script = """
    if __name__ == "__main__":
        forked(check)
        check()
        forked(lambda: (check(), forked(check), check()))
        for method in ("fork", "spawn", "forkserver"):
            child = multiprocessing.get_context(method).Process(target=check, args=(dot,))
            child.start()
            child.join()
            print(method, child.exitcode)
            check()
    """
    assert run_script(tmp_path, PRELUDE + script) == "fork 0\nspawn 0\nforkserver 0\n"


@pytest.mark.parametrize("use", ["dot(x, x)", "dot.compile()", "dot.reference(x[:9], x[:9])"])
def test_a_fork_while_another_thread_first_uses_a_kernel(tmp_path, use):
    script = f"""
    import sys
    from kernelctl.runtime.locking import COMPILER_LOCK

    def note_import(event, details):
        is_first = threading.current_thread() is first
        if event == "import" and is_first and not COMPILER_LOCK.depth:
            print("a fork could interrupt the import of", details[0], flush=True)

    first = threading.Thread(target=lambda: {use})
    sys.addaudithook(note_import)
    first.start()
    while "kernelctl.runtime.binding" not in sys.modules:
        pass
    forked(check)
    print("forked")
    """
    assert run_script(tmp_path, PRELUDE + script) == "forked\n"


def test_forks_while_other_threads_call_and_compile(tmp_path):
    script = """
    def call():
        while compiler.is_alive():
            check()

    def compile_more():
        for number in range(4):
            check(dot.with_settings(name=f"more_{os.getpid()}_{number}"))
        print("compiled")

    check()
    compiler, caller = threading.Thread(target=compile_more), threading.Thread(target=call)
    compiler.start()
    caller.start()
    for _ in range(2):
        forked(lambda: check(dot.with_settings(name=f"child_{os.getpid()}")))
    while compiler.is_alive():
        forked(check)
    """
    assert run_script(tmp_path, PRELUDE + script) == "compiled\n"
