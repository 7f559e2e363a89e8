import gc
import inspect
import multiprocessing
import pickle
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import numpy as np
import pytest

import kernelctl as kc
from kernelctl import dims, f32, kernel, prange, u8
from kernelctl.runtime.locking import COMPILER_LOCK
from tests.support.processes import run_script

(n,) = dims("n")
X = np.arange(10, dtype=np.float32)


@kernel(example={"n": 10})
def total(x: f32[n], start: f32 = 0.0) -> f32:
    """Add up."""
    result = start
    for i in prange(n):
        result += x[i]
    return result


def test_it_looks_like_the_function():
    for k in (total, total.with_settings(checked=False), kernel(total)):
        assert (k.__name__, k.__doc__, k.__module__) == ("total", "Add up.", __name__)
        assert str(inspect.signature(k)) == "(x: f32[n], start: f32 = 0.0) -> f32"
        assert inspect.signature(k.compile()) == inspect.signature(k)
        assert k(X, start=5) == k.reference(X, start=5) == 50
        assert k.source.example == {"n": 10}


def test_settings_make_a_new_kernel():
    changed = total.with_settings(fast_math=True, name="other")
    assert (changed.name, changed.compile().name, total.name) == ("other", "other", "total")
    assert changed.compile().metadata.settings.fast_math
    assert not total.compile().metadata.settings.fast_math
    with pytest.raises(kc.ArgumentError, match="did you mean 'fast_math'"):
        kernel(fastmath=True)
    with pytest.raises(kc.ArgumentError, match="takes a function"):
        kernel("float32(float32)")


def test_only_the_first_use_reports_a_compile_error():
    @kernel
    def bad(x: f32[n]):
        return {x}

    for use in (bad.compile, lambda: bad(X), lambda: bad(X)):
        with pytest.raises(kc.CompileError):
            use()


def test_a_compiled_kernel_describes_itself(cache_dir):
    before = datetime.now(UTC)
    compiled = total.with_settings().compile(target="cpu")
    assert before <= compiled.created_at <= datetime.now(UTC)
    assert compiled.metadata.demangled_name == "total(float const*, float)"
    assert compiled.metadata.entrypoint.encode() in compiled.module.code
    assert [(a.name, a.access) for a in compiled.metadata.arguments] == [
        ("x", "read"),
        ("start", "read"),
    ]
    assert (compiled.debug_info.lang_tag, compiled.debug_info.id) == ("python", compiled.id)
    (loop,) = compiled.metadata.loops
    assert compiled.debug_info.source_line(*loop.span[:2]) == "    for i in prange(n):"
    assert compiled.performance.vector_width == loop.lanes
    assert compiled.function_pointer() == compiled.function_pointer() != 0
    assert (compiled.performance.runs, compiled.performance.operations) == ((), None)
    compiled.record_run("bench", {"n": 10}, 70.0, operations=10)
    later = total.with_settings().compile().performance
    assert ([run.time_ns for run in later.runs], later.operations) == ([70.0], 10)


def test_compiling_needs_samples_only_where_nothing_else_says():
    @kernel
    def first(x, a: f32):
        return x[0] * a

    assert first.compile(X)(X + 1, 3) == 3
    with pytest.raises(kc.ArgumentError, match="'x', which has no annotation"):
        first.compile()


def test_a_target_that_cannot_run_still_compiles():
    targets = [total.compile(target=name) for name in ("cpu:aarch64", "cpu:x86-64-v2")]
    (foreign,) = [compiled for compiled in targets if compiled.target.unavailable()]
    with pytest.raises(kc.TargetUnavailable):
        foreign(X)


def test_warnings_are_raised_on_a_miss_and_on_a_hit(cache_dir):
    def narrow(x: u8[n]):
        count = 0
        for i in range(n):
            count += x[i]
        return count

    for cached in (False, True):
        with pytest.warns(kc.KernelWarning, match="count") as caught:
            assert kernel(narrow).compile().cached == cached
        assert caught[0].filename == __file__


def test_threads_compile_a_variant_once():
    k, barrier = total.with_settings(name="threaded"), threading.Barrier(8)

    def use(start):
        barrier.wait()
        return k(X, start), k.compile()

    with ThreadPoolExecutor(8) as pool:
        results, variants = zip(*pool.map(use, range(8)), strict=True)
    assert list(results) == list(range(45, 53))
    assert len(set(variants)) == 1


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")
def test_a_fork_during_another_threads_compilation_can_compile():
    held, release = threading.Event(), threading.Event()

    def hold():
        with COMPILER_LOCK:
            held.set()
            release.wait(0.2)

    threading.Thread(target=hold).start()
    held.wait()
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(int(total.with_settings(name="forked")(X)))
    )
    child.start()
    child.join(120)
    child.kill()
    assert child.exitcode == 45


def test_a_dropped_kernel_is_freed():
    k = total.with_settings()
    k(X), k.compile()(X)
    references = [weakref.ref(k), weakref.ref(k.compile())]
    del k
    gc.collect()
    assert [reference() for reference in references] == [None, None]


def test_a_kernel_that_arrives_again_is_already_warm():
    data = pickle.dumps(total)
    assert pickle.loads(data) is pickle.loads(data)
    assert pickle.loads(pickle.dumps(total.compile())).id == total.compile().id


SPAWNING = """
import multiprocessing, operator, os
import kernelctl as kc

def make(step):
    @kc.kernel
    def closure(x):
        return x + step
    return closure

if __name__ == "__main__":
    def helper(x):
        return x * 3

    @kc.kernel
    def only_in_main(x: int):
        return helper(x)

    kernels = [only_in_main, make(1), make(2), kc.load("a.toml"), kc.load("b.py")]
    kernels += [make(5).with_settings(checked=False).compile(0)]
    for name in ("a.toml", "b.py", "near.py"):
        os.remove(name)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(pool.starmap(operator.call, [(k, 10) for k in kernels]))
"""


def test_kernels_of_every_origin_run_in_a_spawned_process(tmp_path):
    (tmp_path / "main.py").write_text(SPAWNING)
    (tmp_path / "a.toml").write_text('body = "return x - 1"\n[args]\nx = "int"\n')
    (tmp_path / "near.py").write_text("def half(x):\n    return x // 2\n")
    (tmp_path / "b.py").write_text(
        "import kernelctl, near\n@kernelctl.kernel\ndef b(x):\n    return near.half(x)\n"
    )
    command = [sys.executable, "main.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert done.stdout == "[30, 11, 12, 9, 5, 15]\n", done.stderr


def test_every_export_exists_and_importing_is_light():
    script = (
        "import sys; from kernelctl import *; import kernelctl; kernelctl.load('saxpy');"
        "print([name for name in ('typer', 'rich', 'llvmlite') if name in sys.modules])"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "[]\n", done.stderr


def test_the_recursion_limit_is_restored_by_the_last_thread_that_needs_it(tmp_path):
    script = """
    import sys, threading
    import numpy as np
    import kernelctl as kc
    from kernelctl.frontend.limits import deep_recursion

    def hold():
        with deep_recursion():
            meeting.wait(), meeting.wait()

    sys.setrecursionlimit(900)
    dot, x = kc.load("dot"), np.ones(4, np.float32)
    print(dot(x, x), dot.reference(x, x), sys.getrecursionlimit())
    meeting, other = threading.Barrier(2), threading.Thread(target=hold)
    other.start(), meeting.wait()
    print(dot.reference(x, x), sys.getrecursionlimit())
    meeting.wait(), other.join()
    print(sys.getrecursionlimit())
    with deep_recursion():
        sys.setrecursionlimit(7000)
    print(sys.getrecursionlimit())
    """
    assert run_script(tmp_path, script) == "4.0 4.0 900\n4.0 5000\n900\n7000\n"


@pytest.mark.parametrize("switch", [gc.enable, gc.disable])
def test_compiling_leaves_the_cycle_collector_as_it_was(switch):
    switch()
    try:
        kc.load("saxpy").compile()
        assert gc.isenabled() == (switch is gc.enable)
    finally:
        gc.enable()
