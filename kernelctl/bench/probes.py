"""Measures what this CPU can do, with loops written in LLVM so that no pass of ours shapes them."""

import ctypes
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from string import Template
from typing import Any

import llvmlite.binding as llvm
import numpy as np

Task = Callable[[int], None]  # does its work that many times

BLOCK_BYTES = 256
_TRIALS = 3
_TRIAL_SECONDS = 0.004

# Twelve independent chains cover the latency of two to four multiply-add units.
_CHAINS = 12
_ARITHMETIC = Template("""
define void @arithmetic_$name(ptr %data, i64 %repeats) "min-legal-vector-width"="512" {
start:
  %factor = load $vector, ptr %data, align 64
  $loads
  br label %loop
loop:
  %iteration = phi i64 [0, %start], [%next, %loop]
  $phis
  $steps
  %next = add i64 %iteration, 1
  %more = icmp ult i64 %next, %repeats
  br i1 %more, label %loop, label %done
done:
  $stores
  ret void
}
""")
_CHAIN = {
    "loads": "%first{0} = load volatile {1}, ptr %data, align 64",
    "phis": "%value{0} = phi {1} [%first{0}, %start], [%sum{0}, %loop]",
    "steps": "%product{0} = fmul contract {1} %value{0}, %factor\n"
    "%sum{0} = fadd contract {1} %product{0}, %factor",
    "stores": "store volatile {1} %sum{0}, ptr %data, align 64",
}

_SWEEP = Template("""
define void @$name(ptr %from, ptr %to, i64 %blocks, i64 %repeats) "min-legal-vector-width"="512" {
start:
  br label %sweep
sweep:
  %iteration = phi i64 [0, %start], [%next_iteration, %swept]
  %carried = phi <64 x i32> [zeroinitializer, %start], [%sum, %swept]
  br label %loop
loop:
  %block = phi i64 [0, %sweep], [%next, %loop]
  %total = phi <64 x i32> [%carried, %sweep], [%sum, %loop]
  %source = getelementptr <64 x i32>, ptr %from, i64 %block
  %target = getelementptr <64 x i32>, ptr %to, i64 %block
  %value = load <64 x i32>, ptr %source, align 64
  $body
  %next = add i64 %block, 1
  %more = icmp ult i64 %next, %blocks
  br i1 %more, label %loop, label %swept
swept:
  %next_iteration = add i64 %iteration, 1
  %again = icmp ult i64 %next_iteration, %repeats
  br i1 %again, label %sweep, label %done
done:
  store <64 x i32> %sum, ptr %to, align 64
  ret void
}
""")
_LOAD = "%other = load <64 x i32>, ptr %target, align 64\n"
_DOUBLE = "%sum = add <64 x i32> %value, %value\n"
_STORE = "store <64 x i32> %sum, ptr %target, align 64"
_BOTH = "%both = xor <64 x i32> %value, %other\n%sum = add <64 x i32> %total, %both"
# Each body, with the number of blocks that it reads and writes in an iteration.
_PATTERNS = {
    "read": (_LOAD + _BOTH, 2),
    "stream": (_DOUBLE + _STORE + ", !nontemporal !{i32 1}", 2),
    "copy": (_DOUBLE + _STORE, 2),
    "update": (_LOAD + "%sum = add <64 x i32> %value, %other\n" + _STORE, 3),
}
_ELEMENTS = {"f32": ("float", 32), "f64": ("double", 64)}


class Probes:
    """The compiled loops, run on `threads` threads at once. Rates are the best of a few trials."""

    def __init__(self, threads: int) -> None:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        features = llvm.get_host_cpu_features()
        self._threads = threads
        self._bits = 512 if features.get("avx512f") else 256 if features.get("avx") else 128
        machine = llvm.Target.from_default_triple().create_target_machine(
            cpu=llvm.get_host_cpu_name(), features=features.flatten(), opt=2
        )
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(self._text()), machine)
        self._engine.finalize_object()

    def flop_per_s(self, element: str) -> float:
        """The peak rate of multiplies and adds in "f32" or "f64"."""
        function = self._function(f"arithmetic_{element}", ctypes.c_void_p, ctypes.c_int64)
        buffers = [_aligned_zeros(BLOCK_BYTES) for _ in range(self._threads)]
        tasks = [partial(function, buffer.ctypes.data) for buffer in buffers]
        return 2 * _CHAINS * self._lanes(element) * self._threads * _best_rate(tasks)

    def bytes_per_s(self, working_sets: Sequence[int]) -> Iterator[float]:
        """For each size, bytes read plus bytes written, in whichever pattern is the fastest."""
        share = max(working_sets) // self._threads + 2 * BLOCK_BYTES
        buffers = [_aligned_zeros(share) for _ in range(self._threads)]
        for size in working_sets:
            half = max(1, size // self._threads // BLOCK_BYTES // 2)
            rates = [
                moved * self._sweep_rate(x, buffers, half, half)
                for x, (_, moved) in _PATTERNS.items()
            ]
            in_place = 2 * self._sweep_rate("copy", buffers, 2 * half, 0)
            yield max(*rates, in_place)

    def _sweep_rate(self, name: str, buffers: list[np.ndarray], blocks: int, offset: int) -> float:
        """Bytes a second through the source, with the target `offset` blocks after it."""
        function = self._function(name, *[ctypes.c_void_p] * 2, *[ctypes.c_int64] * 2)
        starts = [buffer.ctypes.data for buffer in buffers]
        tasks = [partial(function, at, at + offset * BLOCK_BYTES, blocks) for at in starts]
        return blocks * BLOCK_BYTES * self._threads * _best_rate(tasks)

    def _function(self, name: str, *parameters: Any) -> Any:
        return ctypes.CFUNCTYPE(None, *parameters)(self._engine.get_function_address(name))

    def _lanes(self, element: str) -> int:
        return self._bits // _ELEMENTS[element][1]

    def _text(self) -> str:
        parts = [_SWEEP.substitute(name=name, body=body) for name, (body, _) in _PATTERNS.items()]
        for name, (element, _) in _ELEMENTS.items():
            vector = f"<{self._lanes(name)} x {element}>"
            chains = {
                part: "\n".join(line.format(chain, vector) for chain in range(_CHAINS))
                for part, line in _CHAIN.items()
            }
            parts.append(_ARITHMETIC.substitute(chains, name=name, vector=vector))
        return "\n".join(parts)


def _aligned_zeros(size: int) -> np.ndarray:
    # Writing the zeros gives every page memory of its own.
    raw = np.full(size + 64, 0, np.uint8)
    return raw[-raw.ctypes.data % 64 :][:size]


def _best_rate(tasks: Sequence[Task]) -> float:
    """Repeats a second, with every task running at once."""
    repeats = 1
    while True:
        start = time.perf_counter()
        tasks[0](repeats)
        seconds = time.perf_counter() - start
        if seconds > _TRIAL_SECONDS / 16:
            break
        repeats *= 8
    repeats = max(1, round(repeats * _TRIAL_SECONDS / seconds))
    return repeats / min(_time_together(tasks, repeats) for _ in range(_TRIALS))


def _time_together(tasks: Sequence[Task], repeats: int) -> float:
    barrier = threading.Barrier(len(tasks))
    moments: list[float] = []
    cores = sorted(os.sched_getaffinity(0))

    def work(index: int) -> None:
        # A trial is too short for the scheduler to spread new threads over the cores itself.
        if len(cores) == len(tasks):
            os.sched_setaffinity(0, {cores[index]})
        barrier.wait()
        moments.append(time.perf_counter())
        tasks[index](repeats)
        moments.append(time.perf_counter())

    threads = [threading.Thread(target=work, args=(index,)) for index in range(len(tasks))]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return max(moments) - min(moments)
