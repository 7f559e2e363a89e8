"""The comparison with the unoptimised build, and the races that that build finds."""

from contextlib import nullcontext

import numpy as np
import pytest

from kernelctl.checking import plan as checking
from kernelctl.checking.cases import Cases
from kernelctl.checking.comparison import Tolerance
from tests.support.checking import kernel_file, plan_of, plant
from tests.support.cli import invoke

LARGE = "[example]\nn = 1_000_000"


@pytest.fixture(autouse=True)
def _little_patience(monkeypatch):
    monkeypatch.setattr(checking, "PATIENCE_SECONDS", 0.2)


def test_it_says_what_it_compared():
    result = invoke("run", "gelu", "--check")
    assert result.code == 0 and "Check against plain Python, with n=" in result.out
    assert "Check against the serial, unoptimised build, with n=1048576: passed" in result.out
    assert "unoptimised" not in invoke("run", "gelu", "n=9", "--check").out


@pytest.mark.parametrize(("name", "output"), [("softmax", "out"), ("histogram", "counts")])
def test_a_wrong_full_size_result_is_not_saved(tmp_path, monkeypatch, name, output):
    spoilt = []

    def spoil_the_first_launch(values, sizes):
        if not spoilt:
            spoilt.append(sizes)
            values[output].flat[-1] *= 1.01

    plant(monkeypatch, spoil_the_first_launch)
    result = invoke("run", name, "--check", "-o", tmp_path / "out.npz")
    assert result.code == 1 and not (tmp_path / "out.npz").exists()
    assert "does not match the serial, unoptimised build" in result.err and " 1 of " in result.err


def test_varied_values_are_tried_at_the_full_size(tmp_path, monkeypatch):
    monkeypatch.setattr(checking, "_BRIEF_SECONDS", 60)
    body = "for i in prange(n):\n    out[i] = x[i] * 2"
    path = kernel_file(tmp_path, body, "x: u8[n]; out: u8[n]", LARGE)
    plant(monkeypatch, lambda values, _: values["out"][900_000:].fill(0))
    result = invoke("run", path, "--check")
    assert result.code == 1 and "n=1000000 x=randint(0,256)" in result.err


def test_a_race_that_only_the_full_size_has_is_found(tmp_path):
    body = "for i in prange(n):\n    x[i % 900_000] = x[i % 900_000] * 0.5 + i"
    result = invoke("run", kernel_file(tmp_path, body, "x: f64[n]", LARGE), "--check")
    assert result.code == 1 and "race on x[0]" in result.err and ".toml:3:" in result.err


def test_an_unchecked_kernel_faults_before_it_runs_at_the_full_size(tmp_path):
    body = "for i in prange(n):\n    x[i if i < 900_000 else i * 10**6] = 1"
    path = kernel_file(tmp_path, body, "x: f32[n]", f"[settings]\nchecked = false\n{LARGE}")
    result = invoke("run", path, "--check")
    assert result.code == 4 and "900000000000" in result.err


def test_a_comparison_that_does_not_finish_fails(tmp_path, monkeypatch):
    monkeypatch.setattr(checking, "SERIAL_SECONDS", 1e-3)
    result = invoke("run", "matmul", "--check", "-o", tmp_path / "out.npz")
    assert result.code == 1 and "could not be checked" in result.err
    assert not (tmp_path / "out.npz").exists()


ROWS = "for i in prange(m):\n    "
CELLS = ROWS + "for j in prange(n):\n        "
FLOYD = """\
for k in range(m):
    for i in prange(m):
        for j in prange(m):
            a[i, j] = min(a[i, j], a[i, k] + a[k, j] - 3)"""
SWAPS = """\
u, v = a.copy(), out
for _ in range(3):
    for i in prange(1, m):
        {}
    u, v = v, u"""


@pytest.mark.parametrize(
    ("body", "races"),
    [
        (ROWS + "out[to[i], 0] = i", True),
        (ROWS + "out[to[i], i] = i", False),
        (ROWS + "out[to[i], 0] += a[i, 0]", False),
        (ROWS + "out[to[i], 0] = max(out[to[i], 0], a[i, 0])", False),
        (ROWS + "out[to[i], 0] += i\n    out[to[i], 0] *= 2", True),
        (ROWS + "out[to[i], 0] += 1\n    a[i, 0] = out[to[i], 0]", True),
        (ROWS + "out[i, 1] = out[to[i], 0]", False),
        (ROWS + "out[i, 0] = out[to[i], 0] + 1.5 * i", True),
        (ROWS + "out[to[i]] = a[i] * i", True),
        (ROWS + "out[to[i]] += a[i]", False),
        (ROWS + "out[i, 0] = out[to[i]].sum()", True),
        (ROWS + "out.T[0, to[i]] = i", True),
        (ROWS + "out.T[0, to[i]] = 1", False),
        (ROWS + "out[to[i]] = np.nan", False),
        (ROWS + "out[to[i], 0] = 1\n    out[to[i], 0] = 2", True),
        (ROWS + "if out[to[i], 0] == 0:\n        out[to[i], 0] = i", True),
        (ROWS + "for j in range(2 * i, n, i + 1):\n        out[0, j] = 1", False),
        (FLOYD, False),
        (FLOYD + "\n" + ROWS + "out[to[i], 0] = i", True),
        (ROWS + "t = np.zeros(4)\n    t[to[i] % 4] = i\n    out[i, 0] = t[1]", False),
        ("t = np.zeros(m)\n" + ROWS + "t[to[i]] = i\nout[:, 0] = t", True),
        (CELLS + "out[i, to[j % m] // 2] = j", True),
        (CELLS + "out[to[i], j] = i + j", True),
        (CELLS + "out[i, (j + to[i]) % n] = j", False),
        (CELLS + "out[i, (j + to[i]) % n] = j\n    a[i, 0] = out[i, to[i]]", False),
        ("for i in range(m):\n    for j in prange(n):\n        out[0, (j + to[i]) % n] = i", False),
        (SWAPS.format("v[i, 0] = u[to[i], 0] + 1"), False),
        (SWAPS.format("v[i, 0] = v[to[i], 0] * 2 + u[i, 0]"), True),
    ],
)
def test_the_build_finds_the_races_that_plain_python_does(tmp_path, body, races):
    path = kernel_file(tmp_path, body, "a: f64[m, n]; to: i32[m]; out: f64[m, n]")
    plan = plan_of(path, a=np.ones((5, 6)), to="[1, 3, 3, 0, 2]")
    cases = Cases(plan, Tolerance(), nullcontext, None, 60)
    for verdict in (cases.against_unoptimised(plan), cases.against_python(plan, None)):
        assert (verdict.race is not None, verdict.passed) == (races, not races)


UNCHECKED = "[settings]\nchecked = false"
GROWING = "p = 1\nfor i in range(1, k):\n    p = p * i + 1\n"


@pytest.mark.parametrize("flags", [(), ("--timeout", "60")])
@pytest.mark.parametrize(
    ("ending", "value"),
    [
        ("return p", 4386910660075210148),
        ("return p // 7", 626701522867887164),
        ("return int(1e30 * k)", 2**63 - 1),
    ],
)
def test_an_unchecked_kernel_may_wrap(tmp_path, ending, value, flags):
    path = kernel_file(tmp_path, GROWING + ending, "k: int", UNCHECKED)
    result = invoke("run", path, "k=40", "--check", "--json", *flags)
    assert (result.code, result.json["result"]) == (0, value)
    assert "checked=False lets that pass" in result.err


def test_a_kernel_that_wraps_is_still_compared_and_kept_in_range(tmp_path, monkeypatch):
    path = kernel_file(tmp_path, GROWING + "out[p] = 1", "k: int; out: i64[4]", UNCHECKED)
    result = invoke("run", path, "k=40", "--check")
    assert result.code == 4 and "4386910660075210148 is out of range" in result.err
    path = kernel_file(tmp_path, GROWING + "out[0] = p", "k: int; out: i64[4]", UNCHECKED)
    plant(monkeypatch, lambda values, _: values["out"].fill(0))
    assert invoke("run", path, "k=40", "--check").code == 1


@pytest.mark.parametrize(("value", "code"), [("1", 0), ("i", 1)])
def test_a_loop_that_runs_in_order_fails_only_if_the_order_matters(tmp_path, value, code):
    sieve = "for i in prange(2, n):\n    if x[i] == 0:\n        for j in range(2 * i, n, i):\n"
    path = kernel_file(tmp_path, f"{sieve}            x[j] = {value}", "x: i32[n]")
    result = invoke("run", path, "n=300", "x=zeros", "--check")
    assert result.code == code and "race on x[" in result.err
