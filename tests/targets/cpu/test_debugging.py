"""With `debug`, gdb and perf show a kernel's name and lines."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.processes import run

SCRIPT = """\
import os
import numpy as np
from kernelctl import f64, kernel, prange

@kernel(debug=True)
def settle(x: f64[:], iterations: int):
    for i in prange(len(x)):
        v = x[i]
        for _ in range(iterations):
            v = 3.0 / (v + 1.0)
        x[i] = v

settle.compile().function_pointer()
print("process", os.getpid(), flush=True)
settle(np.ones(4096), 20_000)
"""


@pytest.fixture(scope="module")
def under(tmp_path_factory):
    """Runs the script under a tool. Gives the tool's output, and the map that was left for perf."""
    folder = tmp_path_factory.mktemp("debugging")
    (folder / "main.py").write_text(SCRIPT)

    def under(*tool):
        output = run(*tool, sys.executable, "main.py", folder=folder)
        path = Path("/tmp/perf-{}.map".format(re.search(r"^process (\d+)", output, re.M)[1]))
        left.append(path)
        return output, path.read_text()

    left = []
    yield under
    for path in left:
        path.unlink()


def require(*command):
    """A container may have the tool but not the right to use it."""
    if not shutil.which(command[0]) or subprocess.run(command, capture_output=True).returncode:
        pytest.skip(f"needs a working {command[0]}")


def test_gdb_stops_at_a_line_and_unwinds(under):
    gdb = ["gdb", "-nx", "-batch"]
    require(*gdb, "-ex", "starti", sys.executable)
    commands = ["set breakpoint pending on", "break main.py:10", "run", "bt 2"]
    output, _ = under(*gdb, *(f"-ex={command}" for command in commands), "--args")
    assert re.search(r"#0 .*settle.* at .*main\.py:10\n#1 .* in kc", output)
    assert "v = 3.0 / (v + 1.0)" in output


def test_the_map_for_perf_names_each_line(under):
    _, rows = under()
    assert all(re.fullmatch(r"[0-9a-f]+ [0-9a-f]+ settle.*", row) for row in rows.splitlines())
    assert {f"settle main.py:{line}" for line in (8, 10, 11)} <= set(re.findall("settle.*", rows))


def test_perf_charges_the_line_that_takes_the_time(under, tmp_path):
    data = os.fspath(tmp_path / "perf.data")
    record = ["perf", "record", "--no-buildid", "-F", "999", "-e", "cpu-clock:u", "-o", data]
    require(*record, "true")
    under(*record)
    report = run("perf", "report", "-i", data, "--stdio", "--sort", "symbol")
    assert re.search(r"settle main\.py:(\d+)", report)[1] in ("9", "10")
