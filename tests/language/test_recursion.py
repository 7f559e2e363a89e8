"""Functions that call themselves, and the chain of calls behind a fault."""

import pickle
import threading
import time
import warnings

import numpy as np
import pytest

import kernelctl
from kernelctl import CompileError, KernelFault
from kernelctl.reference import ReferenceTooSlow, run_reference
from kernelctl.runtime.binding import bind
from tests.support.language import assert_like_python, assert_same, build, cpu_only, line_of, sample

pytestmark = cpu_only

FIBONACCI = """
    def fib(k):
        return k if k < 2 else fib(k - 1) + fib(k - 2)
"""
QUICKSORT = """
    def partition(a, lo, hi):
        pivot, i = a[hi], lo
        for j in range(lo, hi):
            if a[j] < pivot:
                a[i], a[j] = a[j], a[i]
                i += 1
        a[i], a[hi] = a[hi], a[i]
        return i
    def between(a, lo, hi):
        if lo < hi:
            p = partition(a, lo, hi)
            between(a, lo, p - 1)
            between(a, p + 1, hi)
    def sliced(a):
        if len(a) > 1:
            p = partition(a, 0, len(a) - 1)
            sliced(a[:p])
            sliced(a[p + 1 :])
"""
ENDLESS = """
    def down(k):
        scratch = np.zeros(k % 3 + 1)
        return down(k + 1) + scratch[0] if k >= 0 else 0.0
    def start(k):
        return down(k)
"""


def test_fibonacci(engine):
    assert engine(build(FIBONACCI), 20) == 6765


def test_a_kernel_calls_itself_with_dimensions_of_its_own(engine):
    total = build("""
        @kernel
        def pairwise(x: f64[n]) -> f64:
            if n < 2:
                return x[0] if n else 0.0
            return pairwise(x[: n // 2]) + pairwise(x[n // 2 :]) + n
        def total(x):
            return pairwise(x)
    """)
    assert engine(total, np.arange(4.0)) == 6 + 2 + 2 + 4


def test_mutual_recursion(engine):
    even = build("""
        def odd(k):
            return k != 0 and even(k - 1)
        def even(k):
            return k == 0 or odd(k - 1)
    """)
    assert [engine(even, k) for k in (0, 7, 100)] == [True, False, True]


@pytest.mark.parametrize("call", ["between(x, 0, len(x) - 1)", "sliced(x)", "sliced(x[::-2])"])
def test_quicksort(engine, call):
    sort = build(f"{QUICKSORT}\n    def sort(x):\n        {call}")
    for length in 0, 1, 300:
        assert_like_python(engine, sort, sample("f32", length))


def test_union_find(engine):
    components = build("""
        def find(parent, i):
            if parent[i] != i:
                parent[i] = find(parent, parent[i])
            return parent[i]
        def components(parent, edges):
            count = len(parent)
            for e in range(len(edges)):
                a, b = find(parent, edges[e, 0]), find(parent, int(edges[e, 1]))
                if a != b:
                    parent[a] = b
                    count -= 1
            return count
    """)
    assert_like_python(engine, components, np.arange(90, dtype="i4"), sample("i64", (70, 2), 0, 90))


def test_arrays_and_tuples_come_back(engine):
    merge_sort = build("""
        def merged(x):
            if len(x) < 2:
                return x, 0
            (a, first), (b, second) = merged(x[: len(x) // 2]), merged(x[len(x) // 2 :])
            out, i, j, swaps = np.empty_like(x), 0, 0, first + second
            for at in range(len(x)):
                if j == len(b) or (i < len(a) and a[i] <= b[j]):
                    out[at], i = a[i], i + 1
                else:
                    out[at], j, swaps = b[j], j + 1, swaps + len(a) - i
            return out, swaps
    """)
    for length in 1, 2, 77:
        assert_like_python(engine, merge_sort, sample("i16", length))


def test_a_result_may_be_a_view_of_an_argument_or_of_another_result(engine):
    poke = build("""
        def tail(x, k):
            return x if k == 0 else tail(x[1:], k - 1)
        def twins(k):
            if k:
                return twins(k - 1)
            made = np.zeros(3)
            return made, made
        def poke(x, k):
            before = x[k]
            tail(x, k)[0] += 1
            a, b = twins(k)
            old = b[0]
            a[0] = 5
            return tail(np.ones(9), k), x[k] - before, b[0] - old
    """)
    assert_like_python(engine, poke, np.zeros(5), 2)


def test_two_parameters_may_be_one_array(engine):
    smear = build("""
        def carry(a, b, depth):
            for i in range(len(a)):
                b[i] += a[i]
            if depth:
                carry(a, b, depth - 1)
        def smear(x, y):
            carry(x[:-1], x[1:], 1)
            carry(x, y, 1)
    """)
    x, y = sample("i64", 99), sample("i64", 99)
    assert_like_python(engine, smear, x, y)
    both, expected = np.arange(100), np.arange(100)
    with warnings.catch_warnings(action="ignore"):  # that it runs serially
        engine(smear, both[:-1], both[1:])
    smear.__wrapped__(expected[:-1], expected[1:])
    assert_same(both, expected)


def test_two_arguments_may_be_one_array():
    shift = build("""
        def carry(a, b, depth):
            for i in range(1, len(a)):
                b[i] = a[i - 1]
            if depth:
                carry(a, b, depth - 1)
        def shift(x, y):
            carry(x, y, 1)
    """)
    x = np.arange(99)
    with pytest.warns(kernelctl.KernelWarning, match="overlap"):
        shift(x, x)
    assert not x.any()


def test_a_loop_around_a_call_keeps_its_order(engine):
    visit = build("""
        def note(log, value, depth):
            if depth:
                note(log, value, depth - 1)
            log[0] = log[0] * 3 % 1009 + value
        def visit(x, log):
            for j in range(x.shape[1]):
                for i in range(x.shape[0]):
                    x[i, j] += log[0]
                    note(log, i, 1)
    """)
    assert_like_python(engine, visit, sample("i64", (40, 40)), np.ones(1, "i8"))


def test_the_reference_keeps_to_a_deadline_with_no_loop():
    call = bind(fib := build(FIBONACCI), (90,), {})
    with pytest.raises(ReferenceTooSlow):
        variant = fib.source, call.specialisation, fib.settings
        run_reference(*variant, call.values, call.sizes, deadline=time.monotonic() + 0.2)


def test_the_result_takes_every_type_that_reaches_it(engine):
    total = build("""
        def total(x):
            return 0 if len(x) == 0 else total(x[1:]) + x[0]
    """)
    for kind in "u8", "f32":
        assert_like_python(engine, total, sample(kind, 40))


def test_only_the_low_bits_of_a_recursive_hash_matter(engine):
    digest = build("""
        def mix(x, h):
            return h if len(x) == 0 else mix(x[1:], h * 1000003 + int(x[0]))
        def digest(x):
            return mix(x, 7) & 0xFFFFFFFF
    """)
    assert_like_python(engine, digest, sample("u8", 30))


def test_a_constant_that_is_passed_on_stays_one(engine):
    folded = build("""
        WEIGHTS = np.array([1.0, 2.0, 4.0])
        def fold(x, axis, depth):
            return fold(x, axis, depth - 1) * WEIGHTS[depth] if depth else np.sum(x, axis=axis)
        def folded(x):
            return fold(x, 1, 2)
    """)
    assert_like_python(engine, folded, sample("f64", (3, 4)))


def test_a_function_may_be_passed_to_itself(engine):
    factorial = build("""
        def step(self, k):
            return k * self(self, k - 1) if k else 1
        def factorial(k):
            return step(step, k)
    """)
    assert engine(factorial, 20) == 2432902008176640000


def test_a_recursive_result_that_overflows_faults():
    with pytest.raises(OverflowError):
        build("def factorial(k):\n    return k * factorial(k - 1) if k else 1")(21)


def test_types_that_never_settle_are_refused():
    nest = build("""
        def wrap(t, k):
            return wrap((t,), k - 1) if k else 0
        def nest(k: int):
            return wrap(1, k)
    """)
    with pytest.raises(CompileError, match="other types or constants each time"):
        nest.compile()


@pytest.mark.parametrize(
    ("call", "threads"),
    [
        ("sliced(x[i])", True),
        ("between(x[i], 0, x.shape[1] - 1)", True),
        ("sliced(x[:, i])", True),
        ("sliced(x[i // 2])", False),
        ("between(x[0], i, x.shape[1] - 1)", False),
    ],
)
def test_a_prange_has_threads_only_if_its_calls_keep_apart(call, threads):
    sort = build(
        f"{QUICKSORT}\n    def sort(x):\n        for i in prange(len(x)):\n            {call}"
    )
    x = sample("i32", (40, 40))
    assert_like_python(lambda kernel, x: kernel(x), sort, x)
    (loop,) = (x for x in sort.compile(x).metadata.loops if x.parallel)
    assert loop.threads == threads


def test_a_recursive_function_may_hold_a_prange(engine):
    leaves = build("""
        def leaves(depth):
            if depth == 0:
                return 1
            total = 0
            for _ in prange(3):
                total += leaves(depth - 1)
            return total
    """)
    assert engine(leaves, 7) == 3**7


def test_compiled_code_goes_deeper_than_python():
    depth = build("def depth(k):\n    return depth(k - 1) + 1 if k else 0")
    assert depth(20_000) == 20_000
    with pytest.raises(RecursionError, match="too deep for plain Python"):
        depth.reference(20_000)


@pytest.mark.parametrize("stack_bytes", [0, 1 << 16])
def test_running_out_of_stack_is_a_fault(stack_bytes):
    start, caught = build(ENDLESS), []
    assert start(-1) == 0

    def attempt():
        with pytest.raises(RecursionError) as error:
            start(0)
        caught.append(error.value)

    before = threading.stack_size(stack_bytes)
    try:
        thread = threading.Thread(target=attempt)
        thread.start()
    finally:
        threading.stack_size(before)
    thread.join()
    attempt()
    assert len(caught) == 2
    for fault in caught:
        assert isinstance(fault, KernelFault)
        assert [call.function for call in fault.calls] == ["down", "down"]
        assert fault.calls[0].times > 20


def test_a_worker_that_runs_out_of_stack_faults():
    spread = build(f"""{ENDLESS}
    def spread(out):
        for i in prange(len(out)):
            out[i] = start(i)
    """)
    with pytest.raises(RecursionError) as caught:
        spread(np.zeros(64))
    assert [call.function for call in caught.value.calls] == ["down", "down", "start"]


@pytest.mark.parametrize("loop", ["range", "prange"])
def test_deep_calls_have_a_budget_of_heap(loop):
    hoard = build(f"""
        def hoard(depth, size, width):
            kept = np.empty(size, np.uint8)  # its pages stay untouched
            kept[depth % size], total = 1, 0
            for _ in {loop}(width if depth else 0):
                total += hoard(depth - 1, size, width)
            return total + int(kept[depth % size])
    """)
    with pytest.raises(RecursionError) as caught:
        hoard(-1, 1 << 20, 1)
    assert 1020 < sum(call.times for call in caught.value.calls) < 1030
    assert hoard(1000, 3 << 19, 1) == 1001
    assert hoard(4000, 1 << 10, 1) == 4001


def test_a_call_that_returns_gives_its_budget_back():
    comb = build("""
        def comb(depth, size):
            kept = np.empty(size, np.uint8)
            kept[depth % size] = 1
            below = comb(0, size) + comb(0, size) * comb(depth - 1, size) if depth else 0
            return below + int(kept[depth % size])
    """)
    assert comb(1000, 1 << 20) == 2001


def test_an_integer_that_is_returned_beside_floats_is_exact_or_faults():
    power = build("""
        def power(x, n):
            if n < 0:
                return 1 / power(x, -n)
            return x * power(x, n - 1) if n else 1
    """)
    result = power(np.int64(3), 33)
    assert type(result) is np.float64 and int(result) == 3**33
    with pytest.raises(OverflowError):
        power(np.int64(3), 39)


def test_where_does_not_discard_a_division_in_a_recursive_helper():
    shares = build("""
        def share(n, d):
            return share(n - 1, d) if n else 10 // d
        def shares(d):
            return np.where(d != 0, share(2, d), 0)
    """)
    assert shares(np.array([5, 2])).tolist() == [2, 5]
    with pytest.raises(ZeroDivisionError):
        shares(np.array([0, 2]))


def test_a_time_limit_stops_recursion():
    fib = build(FIBONACCI)
    assert fib(2) == 1
    with pytest.raises(KernelFault, match="time limit"), kernelctl.time_limit(0.05):
        fib(90)


def test_a_fault_shows_the_chain_of_calls(engine):
    outer = build("""
        def item(x, i):
            return x[i]
        def walk(x, i):
            return item(x, i) + walk(x, i + 1) if i < 99 else 0.0
        def middle(x):
            return walk(x, 0)
        def outer(x):
            return middle(x)
    """)
    with pytest.raises(IndexError) as caught:
        engine(outer, np.zeros(5))
    fault = pickle.loads(pickle.dumps(caught.value))
    links = [(call.function, call.span.line, call.times) for call in fault.calls]
    last = line_of(outer, "middle(x)")
    assert links == [("item", 4, 1), ("walk", 4, 5), ("walk", 6, 1), ("middle", last, 1)]
    assert f"in 'walk', called at {fault.file}:4:25 (5 calls deep)" in str(fault)


def test_the_chain_passes_through_threads():
    root = build("""
        def visit(x, at, depth):
            total = 0.0
            for child in prange(2):
                total += visit(x, 2 * at + child, depth - 1) if depth else x[at]
            return total
        def root(x):
            return visit(x, 0, 9)
    """)
    for _ in range(20):
        with pytest.raises(IndexError) as caught:
            root(np.ones(300))
        assert [call.times for call in caught.value.calls] == [9, 1]


@pytest.mark.parametrize("target", ["cuda:sm_90", "vulkan"])
def test_a_gpu_refuses_recursion(target):
    with pytest.raises(CompileError, match="'fib' is recursive, and a GPU has no call stack"):
        build(FIBONACCI).compile(5, target=target)
