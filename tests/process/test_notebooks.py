"""Cells that are run again, and %autoreload, in a real IPython."""

import sys

import pytest

from tests.support.processes import run

MODULE = """
import math
from kernelctl import f64, kernel

GAIN = {gain}


def helper(value, by={by}):
    # A comment, and an expression of several lines.
    if (value > 100 or
            value < -100):
        return 0.0
    return math.floor(value) + by + {more}


@kernel
def scaled(value: f64):
    return helper(value) * GAIN + {own}
"""

SESSION = f"""
import os, sys
from IPython.core.interactiveshell import InteractiveShell

shell, saves = InteractiveShell.instance(), []


def cell(text):
    shell.run_cell(text, store_history=True).raise_error()


def save(gain=1, by=0, more=0, own=0):
    with open("tools.py", "w") as file:
        file.write({MODULE!r}.format(**locals()))
    saves.append(None)
    os.utime("tools.py", (2e9 + 10 * len(saves),) * 2)


save()
cell("%load_ext autoreload\\n%autoreload 2")
cell("import math, tools\\nfrom tools import helper, scaled\\nfrom kernelctl import kernel")
cell("SHIFT = 0\\ndef near(v):\\n    return math.floor(v)")
cell("@kernel\\ndef both(v):\\n    return near(v) + helper(v) + scaled(v) + SHIFT")
cell("fast = scaled.with_settings(fast_math=True).with_settings(unroll=2)")
show = "print(*(int(k(1.0)) for k in (scaled, tools.scaled, both, both.reference)))"
show += "; assert fast(1.0) == scaled(1.0) and fast.settings.fast_math"
cell(show)
for change in dict(more=1), dict(by=2), dict(gain=5), dict(own=20), dict(own=10):
    save(**change)
    cell(show)
cell("SHIFT = 100\\ndef near(v):\\n    return -v")
cell(show)
"""


def test_a_session_never_runs_stale_code(tmp_path, monkeypatch):
    pytest.importorskip("IPython")
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    assert run(sys.executable, "-c", SESSION, folder=tmp_path).splitlines() == [
        *("1 1 3 3", "2 2 5 5", "3 3 7 7", "5 5 7 7", "21 21 23 23", "11 11 13 13", "11 11 111 111")
    ]
