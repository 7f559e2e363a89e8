"""Races three recursive programs, checks on, against Numba, and times compiling many calls."""

import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import harness
import numpy as np
from harness import NUMBA, OURS, Result, Target, Tolerance

import kernelctl
from kernelctl.runtime.options import configured

COMPILING = "heap_sorts"
Program = tuple[Callable[..., Any], list[Any]]  # a function and its arguments
Decorator = Callable[..., Any]


def fibonacci(jit: Decorator, prange: Any) -> Program:
    @jit
    def fib(n):
        if n < 2:
            return n
        return fib(n - 1) + fib(n - 2)

    return fib, [32]


def _partition(jit: Decorator) -> Callable[..., Any]:
    @jit
    def partition(a, lo, hi):
        pivot, i = a[hi], lo
        for j in range(lo, hi):
            if a[j] < pivot:
                a[i], a[j] = a[j], a[i]
                i += 1
        a[i], a[hi] = a[hi], a[i]
        return i

    return partition


def _unsorted(*shape: int) -> list[np.ndarray]:
    return [np.random.default_rng(0).random(shape), np.empty(shape)]


def quicksort(jit: Decorator, prange: Any) -> Program:
    partition = _partition(jit)

    @jit
    def sort(a, lo, hi):
        if lo < hi:
            p = partition(a, lo, hi)
            sort(a, lo, p - 1)
            sort(a, p + 1, hi)

    @jit
    def sorted_copy(x, out):
        for i in range(len(x)):
            out[i] = x[i]
        sort(out, 0, len(out) - 1)

    return sorted_copy, _unsorted(200_000)


def quicksort_rows(jit: Decorator, prange: Any) -> Program:
    partition = _partition(jit)

    @jit
    def sort(a):
        if len(a) > 1:
            p = partition(a, 0, len(a) - 1)
            sort(a[:p])
            sort(a[p + 1 :])

    @partial(jit, parallel=True)
    def sorted_rows(x, out):
        for i in prange(len(x)):
            for j in range(x.shape[1]):
                out[i, j] = x[i, j]
            sort(out[i])

    return sorted_rows, _unsorted(256, 2000)


def union_find(jit: Decorator, prange: Any) -> Program:
    @jit
    def find(parent, i):
        if parent[i] != i:
            parent[i] = find(parent, parent[i])
        return parent[i]

    @jit
    def components(edges, parent):
        for i in range(len(parent)):
            parent[i] = i
        count = len(parent)
        for e in range(len(edges)):
            a, b = find(parent, edges[e, 0]), find(parent, edges[e, 1])
            if a != b:
                parent[a] = b
                count -= 1
        return count

    edges = np.random.default_rng(0).integers(0, 50_000, (200_000, 2))
    return components, [edges, np.empty(50_000, np.int64)]


PROGRAMS = {x.__name__: x for x in (fibonacci, quicksort, quicksort_rows, union_find)}


def race_program(name: str, schedule: harness.Schedule) -> Result:
    import numba

    ours, arguments = PROGRAMS[name](
        lambda f, parallel=False: kernelctl.kernel(f), kernelctl.prange
    )
    rival, _ = PROGRAMS[name](numba.njit, numba.prange)
    calls = {OURS: partial(ours, *arguments), NUMBA: partial(rival, *arguments)}
    return harness.race(name, calls, arguments, Tolerance(0), schedule)


def heap_sort(a):
    for step in range(len(a) // 2 + len(a) - 1):
        root, end = len(a) // 2 - 1 - step, len(a)
        if root < 0:
            root, end = 0, end + root
            a[0], a[end] = a[end], a[0]
        while 2 * root + 1 < end:
            child = 2 * root + 1
            child += child + 1 < end and a[child] < a[child + 1]
            if a[root] >= a[child]:
                break
            a[root], a[child], root = a[child], a[root], child


def one_sort(x):
    heap_sort(x[0])


def sixteen_sorts(x):
    heap_sort(x[0]), heap_sort(x[1]), heap_sort(x[2]), heap_sort(x[3])
    heap_sort(x[4]), heap_sort(x[5]), heap_sort(x[6]), heap_sort(x[7])
    heap_sort(x[8]), heap_sort(x[9]), heap_sort(x[10]), heap_sort(x[11])
    heap_sort(x[12]), heap_sort(x[13]), heap_sort(x[14]), heap_sort(x[15])


def compile_seconds(rounds: int) -> list[float]:
    """The least CPU time that one call and that sixteen take to compile, with no cache."""

    def seconds(function: Callable[..., Any]) -> float:
        x, kernel = _unsorted(16, 100)[0], kernelctl.kernel(function)
        start = time.process_time()
        kernel.compile(x)
        taken = time.process_time() - start
        kernel(x)
        if not (np.diff(x[: 16 if function is sixteen_sorts else 1]) >= 0).all():
            raise harness.WrongAnswer(f"{function.__name__} left a row unsorted")
        return taken

    with configured(use_cache=False):
        pairs = [(seconds(one_sort), seconds(sixteen_sorts)) for _ in range(rounds + 1)]
    return [min(times) for times in zip(*pairs, strict=True)]


def main() -> int:
    options = harness.parse_options(__doc__, [*PROGRAMS, COMPILING])
    figures: dict[str, Any] = {}
    targets = []
    if COMPILING in options.names:
        one, sixteen = figures["compile_seconds"] = compile_seconds(options.schedule.rounds)
        harness.show(f"Compiling: {1e3 * one:.1f} ms for one heap sort, {1e3 * sixteen:.1f} for 16")
        targets.append(Target("Compiling 16 calls over one", sixteen / one, 2, at_most=True))
    results = [race_program(name, options.schedule) for name in options.names if name in PROGRAMS]
    table = harness.new_table("Program", "ms", "Numba ms", "Over Numba")
    for result in results:
        times = [f"{1e3 * result.seconds[label]:.3f}" for label in (OURS, NUMBA)]
        table.add_row(result.name, *times, f"{result.speed_over(NUMBA):.2f}x")
        targets.append(Target(f"{result.name} over Numba", result.speed_over(NUMBA), 0.9))
    harness.show(table)
    figures["results"] = [result._asdict() for result in results]
    return harness.conclude(targets, figures, options.json)


if __name__ == "__main__":
    with harness.fair_environment():
        sys.exit(main())
