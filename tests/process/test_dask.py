"""Kernels on a Dask cluster of worker processes, all on loopback."""

import json

import pytest

from tests.support.processes import run_script

pytest.importorskip("distributed")

CELL = """
def scaled(v):
    return v * FACTOR

FACTOR = 3

@kc.kernel
def from_a_cell(x: kc.f64[:]):
    out = np.empty_like(x)
    for i in kc.prange(len(x)):
        out[i] = scaled(x[i])
    return out
"""

TOML = """
body = '''
out = np.empty(n)
for i in prange(n):
    out[i] = x[i] + 1
return out
'''
[args]
x = "f64[n]"
"""

PYTHON = """
import numpy as np
from kernelctl import kernel, prange

@kernel
def from_python(x):
    out = np.empty_like(x)
    for i in prange(len(x)):
        out[i] = -x[i]
    return out
"""

MAIN = """
    import json, linecache, os, sys
    from pathlib import Path
    import numpy as np
    import kernelctl as kc
    from kernelctl.runtime import options

    def keep_to_loopback(event, arguments):
        if event in ("socket.bind", "socket.connect") and isinstance(arguments[1], tuple):
            if arguments[1][0] != "127.0.0.1":
                Path("strayed").write_text(f"{event} {arguments[1]}")
                raise PermissionError(arguments[1])

    sys.addaudithook(keep_to_loopback)  # in the workers too, which import this file

    def listen(dask_worker):
        events = dask_worker.heard = []
        options.configure(observers=(lambda event: events.append((event.kind, event.name)),))

    def report(dask_worker):
        names = [(task / "comm").read_text() for task in Path("/proc/self/task").iterdir()]
        lookups = sorted(event for event in dask_worker.heard if event[0].startswith("cache"))
        return {"lookups": lookups, "threads": kc.thread_count(), "pool": "kernelctl\\n" in names}

    if __name__ == "__main__":
        import dask.array as da
        from distributed import Client, LocalCluster

        # As IPython runs a cell: its text is in linecache, under the name of no file.
        cell, name = sys.argv[1], "/nowhere/ipykernel_1/2.py"
        linecache.cache[name] = len(cell), None, cell.splitlines(True), name
        exec(compile(cell, name, "exec"))
        kernels = [from_a_cell, kc.load("from_toml.toml"), kc.load("from_python.py")]
        os.remove("from_toml.toml"), os.remove("from_python.py")
        for k in kernels[:2]:
            k.compile()
        cluster = LocalCluster(
            n_workers=2, threads_per_worker=1, env={"KERNELCTL_THREADS": "1"},
            host="127.0.0.1", dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
        )
        with cluster, Client(cluster) as client:
            client.run(listen)
            for start, worker in enumerate([*client.nthreads()] * 2):
                numbers = da.arange(start, 400_000.0, chunks=100_000)
                for k in kernels:
                    numbers = numbers.map_blocks(k, meta=np.empty(0))
                result = client.compute(numbers, workers=[worker]).result()
                assert np.array_equal(result, -(3 * np.arange(start, 400_000.0) + 1))
            print(json.dumps(list(client.run(report).values())))
"""


def test_each_kernel_is_compiled_once_and_no_worker_starts_threads(tmp_path, cache_dir):
    (tmp_path / "from_toml.toml").write_text(TOML)
    (tmp_path / "from_python.py").write_text(PYTHON)
    workers = json.loads(run_script(tmp_path, MAIN, CELL))
    assert not (tmp_path / "strayed").exists()
    names = ["from_a_cell", "from_python", "from_toml"]
    for worker in workers:
        assert sorted(name for _, name in worker["lookups"]) == names
        assert (worker["threads"], worker["pool"]) == (1, False)
    lookups = [event for worker in workers for event in worker["lookups"]]
    assert len(workers) == 2
    assert [name for kind, name in lookups if kind == "cache_miss"] == ["from_python"]
