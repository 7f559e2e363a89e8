"""How many threads to use: the choice made, else KERNELCTL_THREADS, else what the process has."""

from kernelctl.targets.cpu import abi
from kernelctl.targets.cpu.native.layouts import MAX_THREADS, Record
from kernelctl.targets.cpu.native.system import CPU_SET_BYTES
from kernelctl.targets.cpu.native.writer import (
    Local,
    RecordPointer,
    Word,
    choose,
    external,
    give,
    give_if,
    greatest,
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
    when,
)

_PATH_BYTES = 4096
_COUNTS = Record("chosen", "found")  # 0 while there is none


def counts() -> RecordPointer:
    linkage = "" if module().in_python else "weak"
    return RecordPointer(_COUNTS, static("kc_thread_counts", _COUNTS.size, linkage))


@routine
def _read_numbers(folder: Word, name: Word, numbers: Word) -> None:
    """Reads up to two numbers from a file, and leaves the rest as they were."""
    path = scratch(_PATH_BYTES)
    external("snprintf", path, _PATH_BYTES, string("%s/%s"), folder, name, fixed=3)
    file = external("fopen", path, string("re"))
    give_if(file == 0)
    external("fscanf", file, string("%ld %ld"), numbers, numbers + 8, fixed=2)
    external("fclose", file)


@routine
def _group_quota(folder: Word) -> None:
    """One group's quota in whole CPUs. Having none is spelt "max" in cgroup v2, and -1 in v1."""
    numbers = scratch(24)
    numbers[0] = numbers[1] = 0
    _read_numbers(folder, string("cpu.max"), numbers)
    _read_numbers(folder, string("cpu.cfs_quota_us"), numbers)
    _read_numbers(folder, string("cpu.cfs_period_us"), numbers + 8)
    quota, period = numbers[0], numbers[1]
    give_if((quota <= 0) | (period <= 0), MAX_THREADS)
    give((quota + period - 1) // period)


@routine
def _inherited_quota(root: Word, controller: Word, group: Word) -> None:
    """The least quota of a group and its ancestors. A container sees only some of them."""
    folder, quota = scratch(_PATH_BYTES), Local(MAX_THREADS)
    external("snprintf", folder, _PATH_BYTES, string("%s%s%s"), root, controller, group, fixed=3)
    with loop():
        quota.set(least(_group_quota(folder), quota))
        slash = external("strrchr", folder, ord("/"))
        give_if(slash < folder + external("strlen", root), quota)
        store(slash, 0, "i8")


@public("kc_cpu_quota", "ptr ptr", "i64")
def cpu_quota(membership: Word, root: Word) -> None:
    """The CPUs that cgroups allow. Lines of `membership` are "id:controller,...:group"."""
    file = external("fopen", membership, string("re"))
    give_if(file == 0, MAX_THREADS)
    line, quota = scratch(_PATH_BYTES), Local(MAX_THREADS)
    with loop():
        leave_if(external("fgets", line, _PATH_BYTES, file) == 0)
        store(line + external("strcspn", line, string("\n")), 0, "i8")
        colon = external("strstr", line, string(":/"))
        with when(colon > line):
            unified = load(colon - 1, "i8") == ord(":")
            store(colon, 0, "i8")
            with when(unified | (_lists_cpu(line) != 0)):
                controller = choose(unified, string(""), string("/cpu"))
                quota.set(least(_inherited_quota(root, controller, colon + 1), quota))
    external("fclose", file)
    give(quota)


@routine
def _lists_cpu(controllers: Word) -> None:
    rest = scratch(8)
    rest[0] = controllers
    with loop():
        name = external("strsep", rest, string(":,"))
        give_if(name == 0)
        give_if(external("strcmp", name, string("cpu"), returns="i32") == 0, 1)


@routine
def read_affinity(cpus: Word) -> None:
    """Fills in the CPUs that this thread may use, and gives their number, or 0."""
    give_if(external("sched_getaffinity", 0, CPU_SET_BYTES, cpus, returns="i32") != 0)
    give(external("__sched_cpucount", CPU_SET_BYTES, cpus, returns="i32"))


@public("kc_usable_cpus", "ptr ptr", "i64")
def _usable_cpus(membership: Word, root: Word) -> None:
    cpus = read_affinity(scratch(CPU_SET_BYTES))
    # The set is too small only on a machine with more CPUs than the pool can use.
    give(least(choose(cpus > 0, cpus, MAX_THREADS), cpu_quota(membership, root)))


@routine
def _find_count() -> None:
    text = external("getenv", string("KERNELCTL_THREADS"))
    with when(text != 0):
        wanted = external("strtol", text, 0, 10)
        give_if(wanted > 0, least(wanted, MAX_THREADS))
    give(_usable_cpus(string("/proc/self/cgroup"), string("/sys/fs/cgroup")))


@public(abi.WORKER_COUNT, "", "i64")
def worker_count() -> None:
    state = counts()
    chosen = state.chosen
    give_if(chosen != 0, chosen)
    found = state.found
    give_if(found != 0, found)
    state.found = found = _find_count()
    give(found)


@public("kc_choose_threads", "i64", "void")
def choose_threads(count: Word) -> None:
    """0 goes back to the default, and finds that anew."""
    state = counts()
    state.chosen = least(greatest(count, 0), MAX_THREADS)
    state.found = 0
