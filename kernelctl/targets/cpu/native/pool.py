"""The thread pool.

One job runs at a time, divided as sharing.py says. Workers pass a gate to join it. The caller shuts
the gate once every share is taken, and so waits only for running tasks, never for a late worker.
"""

from kernelctl.targets.cpu import abi
from kernelctl.targets.cpu.machine import THREAD_COSTS
from kernelctl.targets.cpu.native import sharing
from kernelctl.targets.cpu.native.capacity import counts, read_affinity, worker_count
from kernelctl.targets.cpu.native.layouts import MAX_THREADS, WORKER_STACK_BYTES, Record
from kernelctl.targets.cpu.native.system import (
    CPU_SET_BYTES,
    SEMAPHORE_BYTES,
    float_mode,
    nanoseconds,
    relax,
    set_float_mode,
    start_thread,
    wait_for,
)
from kernelctl.targets.cpu.native.writer import (
    Condition,
    Local,
    RecordPointer,
    Word,
    atomic,
    atomic_load,
    call_address,
    choose,
    counting,
    external,
    from_word,
    give,
    give_if,
    greatest,
    instruction,
    least,
    leave_if,
    load,
    loop,
    module,
    public,
    routine,
    scratch,
    static,
    store,
    string,
    swap_if_equal,
    when,
)

_OPEN, _WAITING = 1 << 32, 1 << 33  # the gate's low bits count the workers inside

_POOL = Record("owned", "started", "last_job", "caller", "avoided_cpu", "steered", "crowded")
_NO_CPU = -2  # sched_getcpu gives -1 when it fails
_WORKER = Record("thread", "asleep", "semaphore", size=128)


def _pool() -> RecordPointer:
    return RecordPointer(_POOL, static("kc.pool", _POOL.size))


def _worker(index: Word) -> RecordPointer:
    return RecordPointer(
        _WORKER, static("kc.workers", MAX_THREADS * _WORKER.size) + index * _WORKER.size
    )


def _gate() -> Word:
    return static("kc.gate", 8)


def _generation() -> Word:
    return sharing.job().at("generation")


def _finished() -> Word:
    return static("kc.finished", SEMAPHORE_BYTES)


@routine
def _wake_children(index: Word) -> None:
    """Waking takes microseconds, so each thread wakes just two more."""
    with counting(index * 2 + 1, least(index * 2 + 3, sharing.job().threads)) as child:
        asleep = _worker(child).at("asleep")
        with when(atomic_load(asleep) != 0), when(swap_if_equal(asleep, 1, 0)):
            external("sem_post", _worker(child).at("semaphore"))


@routine
def _spin(address: Word, old: Word, deadline: Word, polite: Word) -> None:
    """Gives 1 once the word at `address` is not `old`, or 0 at the deadline.

    A `polite` thread offers its CPU to others, and may lose it for milliseconds.
    """
    with loop():
        with counting(0, 256):
            give_if(atomic_load(address) != old, 1)
            relax()
        give_if(nanoseconds() > deadline)
        with when(polite != 0):
            external("sched_yield")


@routine
def _sleep(index: Word, seen: Word) -> None:
    worker = _worker(index)
    atomic("xchg", worker.at("asleep"), 1)
    with when(atomic_load(_generation()) != seen):
        give_if(swap_if_equal(worker.at("asleep"), 1, 0))  # or else a post is on its way
    wait_for(worker.at("semaphore"))


@routine
def _join(index: Word) -> None:
    """Gives 0 if the job has no share for this worker."""
    job = sharing.job()
    sharing.fetch_ahead(index)
    is_open = (atomic("add", _gate(), 1) & _OPEN) != 0
    wanted = index < atomic_load(job.at("threads"))
    with when(is_open & wanted):
        _wake_children(index)
        set_float_mode(job.mode)
        sharing.work(index)
    last_out = atomic("add", _gate(), -1) == _WAITING + 1
    with when(last_out), when(swap_if_equal(_gate(), _WAITING, 0)):
        external("sem_post", _finished())
    give_if(wanted, 1)


@routine
def _serve(index: Word) -> None:
    deadline = Local(0)
    with loop():
        seen = atomic_load(_generation())
        wanted = _join(index) != 0
        now = nanoseconds()
        deadline.set(choose(wanted, now + THREAD_COSTS.spin_nanoseconds, deadline))
        with when(now < deadline):
            _spin(_generation(), seen, deadline, 1)
        with when(atomic_load(_generation()) == seen):
            _sleep(index, seen)


@public("kc_forget_threads", "", "void")
def forget_threads() -> None:
    """For the child of a fork, which has none of the workers and may get other CPUs."""
    external("memset", _pool().address, 0, _POOL.size)
    store(_gate(), 0)
    counts().found = 0


@routine
def _start_workers(threads: Word) -> None:
    """Gives how many threads there are, which is fewer if the system refuses more."""
    pool = _pool()
    with when(pool.started == 0):
        external("sem_init", _finished(), 0, 0)
        pool.started = 1
    with counting(pool.started, threads) as index:
        worker = _worker(index)
        worker.asleep = 0
        external("sem_init", worker.at("semaphore"), 0, 0)
        worker.thread = start_thread(
            _serve.address(), index, WORKER_STACK_BYTES, string("kernelctl")
        )
        give_if(worker.thread == 0, index)
        pool.started = index + 1
    give(threads)


@routine
def _steer(cpu: Word) -> None:
    """Keep the workers on the caller's CPUs, but off the one that it is using.

    Linux likes to wake a thread on its waker's CPU, where it would wait out the whole job.
    """
    pool, cpus = _pool(), scratch(CPU_SET_BYTES)
    applied = static("kc.affinity", CPU_SET_BYTES)
    available = read_affinity(cpus)
    pool.avoided_cpu = cpu
    pool.crowded = choose(worker_count() > available, 1, 0)
    give_if(available == 0)
    with when((pool.crowded == 0) & ~cpu.above(CPU_SET_BYTES * 8 - 1)):
        bit = Word(instruction(f"shl i64 1, {cpu & 63}"))
        cpus[cpu // 64] = (cpus[cpu // 64] | bit) - bit
    same = external("memcmp", cpus, applied, CPU_SET_BYTES, returns="i32") == 0
    with counting(choose(same, greatest(pool.steered, 1), 1), pool.started) as index:
        external("pthread_setaffinity_np", _worker(index).thread, CPU_SET_BYTES, cpus)
    external("memcpy", applied, cpus, CPU_SET_BYTES)
    pool.steered = pool.started


@routine
def _shut_gate() -> None:
    give_if(atomic("and", _gate(), ~_OPEN) & ~_OPEN == 0)
    deadline = nanoseconds() + THREAD_COSTS.patience_nanoseconds
    with loop():
        inside = atomic_load(_gate())
        give_if(inside == 0)
        with when(_spin(_gate(), inside, deadline, _pool().crowded) == 0):
            _steer(_NO_CPU)  # a worker that another program has displaced can finish on this CPU
            with when(swap_if_equal(_gate(), inside, inside | _WAITING)):
                give(wait_for(_finished()))


@routine
def _gather_workers(wanted: Word, cycles: Word) -> None:
    """Gives how many threads to use. A small job wakes workers only if it follows another."""
    pool, first_worker = _pool(), _worker(Word("1"))
    cold = (pool.started < wanted) | (atomic_load(first_worker.at("asleep")) != 0)
    with when(cold & (cycles < THREAD_COSTS.cycles_to_wake)):
        before = pool.last_job
        pool.last_job = now = nanoseconds()
        give_if(now - before > THREAD_COSTS.spin_nanoseconds, 1)
    threads = _start_workers(wanted)
    cpu, caller = external("sched_getcpu", returns="i32"), external("pthread_self")
    with when(cold | (cpu != pool.avoided_cpu) | (caller != pool.caller)):
        pool.caller = caller
        _steer(cpu)
    give(threads)


def _whole_cycles(bits: Word) -> Word:
    """An estimate as an integer, with NaN and infinity counted as huge."""
    cycles = from_word(bits, "double")
    modest = Condition(instruction(f"fcmp olt double {cycles}, 1.0e18"))
    return choose(modest, Word(instruction(f"fptosi double {cycles} to i64")), 10**18)


@public(abi.PARALLEL, "ptr ptr i64 double i64 ptr", "void")
def parallel(
    task: Word, context: Word, count: Word, estimate: Word, workers: Word, fault: Word
) -> None:
    give_if(count <= 0)
    cycles = _whole_cycles(estimate)
    with when(cycles < THREAD_COSTS.cycles_per_thread):
        call_address(task, context, 0, count, 0, fault)
        give()
    _prepare_for_fork()
    pool, job, first = _pool(), sharing.job(), Local(0)
    largest = sharing.chunk(count, cycles, THREAD_COSTS.largest_chunk_cycles)
    wanted = least(least(workers, MAX_THREADS), cycles // THREAD_COSTS.cycles_per_thread + 1)
    # While another caller has the pool, work alone and try again after each chunk.
    with loop():
        left = count - first
        give_if((left == 0) | sharing.stopped(fault))
        with when(least(wanted, left) > 1):
            leave_if(swap_if_equal(pool.at("owned"), 0, 1))
        last = first + least(largest, left)
        call_address(task, context, first, last, 0, fault)
        first.set(last)
    threads = _gather_workers(least(wanted, left), cycles)
    sharing.deal(first, count, cycles, threads)
    mode = float_mode()
    job.task, job.context, job.fault, job.mode, job.threads = task, context, fault, mode, threads
    with when(threads > 1):
        atomic("or", _gate(), _OPEN)
        atomic("add", _generation(), 1)
        _wake_children(0)
    sharing.work(0)
    _shut_gate()
    atomic("xchg", pool.at("owned"), 0)


def _prepare_for_fork() -> None:
    """Python has its own hook, and `pthread_atfork` is only there for a static linker."""
    if not module().in_python:
        done = static("kc.fork_ready", 8)
        with when(load(done) == 0), when(swap_if_equal(done, 0, 1)):
            external("pthread_atfork", 0, 0, forget_threads.address())
