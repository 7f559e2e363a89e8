"""kc_parallel on its own, with Python functions as the tasks."""

import math
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from ctypes import CFUNCTYPE, c_double, c_int32, c_int64, c_void_p
from itertools import pairwise

import pytest

from kernelctl.targets.cpu import abi
from kernelctl.targets.cpu.process import native_runtime
from tests.support.processes import DEADLINE_SECONDS, threads

TASK = CFUNCTYPE(None, c_void_p, c_int64, c_int64, c_int64, c_void_p)
PARALLEL = CFUNCTYPE(None, TASK, c_void_p, c_int64, c_double, c_int64, c_void_p)
MUCH = 1e7  # cycles


def run_job(count, cycles, workers, action=None, fault=None):
    """Each chunk as (first, end, worker), in the order in which they started."""
    chunks = []

    def task(_, first, end, worker, __):
        chunks.append((first, end, worker))
        if action:
            action(first, end, worker)

    parallel = PARALLEL(native_runtime().address(abi.PARALLEL))
    parallel(TASK(task), None, count, cycles, workers, fault or (c_int32 * 10)())
    return chunks


def assert_covers(chunks, count):
    ranges = sorted(chunks)
    assert (ranges[0][0], ranges[-1][1]) == (0, count)
    assert all(first < end for first, end, _ in ranges)
    assert all(one[1] == other[0] for one, other in pairwise(ranges))


def meeting(workers, action=lambda worker: None):
    """Holds each thread in its first chunk until all have one."""
    barrier, seen = threading.Barrier(workers, timeout=DEADLINE_SECONDS), set()

    def meet(first, end, worker):
        if worker not in seen:
            seen.add(worker)
            action(worker)
            barrier.wait()

    return meet


@pytest.mark.parametrize("workers", [1, 2, 3, 7])
def test_every_iteration_runs_once(workers):
    for count in (1, 2, 3, 7, 8, 1000, 2**30, 2**30 + 1, 2**32 + 5, 2**63 - 1):
        for cycles in (0, 1e4, 2e5, 1e9):
            chunks = run_job(count, cycles, workers)
            assert_covers(chunks, count)
            assert {worker for _, _, worker in chunks} <= set(range(workers))


@pytest.mark.parametrize("cycles", [math.inf, math.nan, 1e300, -5.0])
def test_any_estimate_will_do(cycles):
    assert_covers(run_job(50, cycles, 2), 50)


def test_an_empty_job_calls_nothing():
    assert run_job(0, MUCH, 2) == run_job(-3, MUCH, 2) == []


def test_small_work_stays_with_the_caller_in_one_piece():
    callers = []
    assert run_job(500, 1000, 4, lambda *_: callers.append(threading.get_ident())) == [(0, 500, 0)]
    assert callers == [threading.get_ident()]


def test_each_thread_starts_on_the_same_share_every_time():
    def starts():
        identities = {}
        meet = meeting(4, lambda worker: identities.update({worker: threading.get_native_id()}))
        chunks = run_job(4000, MUCH, 4, meet)
        return {worker: first for first, _, worker in reversed(chunks)}, identities

    before = starts()
    assert before[0] == {0: 0, 1: 1000, 2: 2000, 3: 3000}
    assert len(set(before[1].values())) == 4
    assert starts() == starts() == before


@pytest.mark.parametrize("slow", [0, 1])
def test_a_slow_threads_share_is_taken_from_the_back(slow):
    done, finished, meet = [], threading.Event(), meeting(2)

    def action(first, end, worker):
        meet(first, end, worker)
        done.append(end - first)
        if sum(done) == 3200:
            finished.set()
        if worker == slow:
            finished.wait(DEADLINE_SECONDS)

    chunks = run_job(3200, MUCH, 2, action)
    assert_covers(chunks, 3200)
    start = 1600 * slow
    assert [chunk for chunk in chunks if chunk[2] == slow] == [(start, start + 100, slow)]
    taken = [first for first, _, _ in chunks if start < first < start + 1600]
    assert taken == sorted(taken, reverse=True)


@pytest.mark.parametrize("workers", [1, 3])
def test_the_stop_flag_ends_a_job(workers):
    fault = (c_int32 * 10)()
    chunks = run_job(10**6, 1e12, workers, lambda *_: fault.__setitem__(0, abi.FAULT), fault)
    assert 1 <= len(chunks) <= workers


def test_a_second_caller_does_not_wait_for_the_pool():
    inner = []

    def action(first, end, worker):
        if first == 0:
            with ThreadPoolExecutor(1) as other:
                inner.extend(other.submit(run_job, 100, 1e8, 2).result(DEADLINE_SECONDS))

    assert_covers(run_job(100, MUCH, 2, action), 100)
    assert_covers(inner, 100)


def test_workers_keep_to_the_callers_cpus():
    def allowed():
        found = []
        run_job(100, MUCH, 2, meeting(2, lambda _: found.append(os.sched_getaffinity(0))))
        return found

    def pinned(cpu):
        os.sched_setaffinity(0, {cpu})
        return allowed()

    everything = os.sched_getaffinity(0)
    with threads(2), ThreadPoolExecutor(1) as caller:
        for cpu in (min(everything), max(everything)) * 20:
            allowed()
            assert caller.submit(pinned, cpu).result() == [{cpu}, {cpu}]
    assert os.sched_getaffinity(0) == everything
