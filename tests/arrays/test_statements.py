"""Array statements among the rest of the language: order, loops, helpers, pranges and TOML."""

import subprocess
import sys
from itertools import product

import numpy as np
import pytest

from kernelctl import CompileError, KernelFault, KernelWarning
from kernelctl.checking.comparison import Tolerance
from kernelctl.checking.plan import check_reference
from kernelctl.inputs import Request, plan_inputs
from tests.arrays.support import assert_like_numpy, numbers
from tests.support.language import build, cpu_only
from tests.support.language_files import as_toml, load_text
from tests.support.ptx_check import ptx_assembles  # noqa: F401


def test_the_right_side_is_read_first():
    shifted = build("""
        def shifted(x, a, p, q):
            x[1:] = x[:-1]
            x[:] = x[::-1] + x
            x[:-2] -= x[2:]
            x[p : p + 20] += x[q : q + 20]
            x[::2] = 2 * x[: (len(x) + 1) // 2]
            x -= x[3:4]
            a[:] = a.T
            a -= a[1]
            a[p] = a[q, ::-1]
            a[:] = np.minimum(a, a[:, p, None] + a[q])
            a[0] = a @ a[0]
            a.ravel()[1:] = a.ravel()[:-1]
            a[0], a[1] = a[1], a[0]
    """)
    for p, q in (0, 1), (1, 0), (2, 2), (0, 30):
        assert_like_numpy(shifted, numbers(3001), numbers((41, 41)), p, q)


def test_an_operand_is_computed_before_a_later_call_changes_it():
    text = """
        def bump(x):
            x += 1
            return x
        def ordered(x, y):
            first = x * 2 + bump(x)
            second = np.add(x * 3, np.negative(x, out=x))
            y[int(bump(x)[0] > 99) :] = x * 5
            kept = x + 1
            x[0] = 50
            return first, second, kept * 2
    """
    assert_like_numpy(text, numbers(40), numbers(40))


def test_arrays_are_made_rebound_and_passed_in_loops():
    text = """
        def step(u, rate):
            inner = u[1:-1] + rate * (u[2:] - u[:-2])
            return np.concatenate((u[:1], inner, u[-1:])), inner.max()
        def looped(u, v, steps):
            history, peak = u[:0], 0.0
            for t in range(steps):
                u, top = step(u, 0.5)
                w = u if t % 2 else v
                w[1:] = u[:-1] if top > peak else u[:-1] * 2
                u, v, peak = v, u, top
                history = np.hstack((history, u.sum()))
            while len(v) > 3:
                v = v[1:] - v[:-1] * 0
            rows, columns = np.outer(u, v).shape
            return u, v, history, rows + columns
    """
    for steps in 0, 1, 5:
        assert_like_numpy(text, numbers(30), numbers(30, seed=1), steps)


def test_array_statements_inside_a_prange():
    text = """
        def by_rows(a, labels, out, totals, sums):
            for i in prange(len(a)):
                row = a[i] - a[i].min()
                out[i] = row * row.sum()
                totals += a[i]
                sums[labels[i]] = sums[labels[i]] + row
    """
    a, labels = numbers((3000, 5)), np.arange(3000) % 3
    assert_like_numpy(text, a, labels, np.zeros_like(a), np.zeros(5), np.zeros((3, 5)))


@cpu_only
def test_arguments_that_overlap():
    added = build("def added(x, y, out):\n    out[:] = x + y")
    x = np.arange(100.0)
    added(x, x, x)  # element-wise, so with no warning
    assert x.tolist() == list(range(0, 200, 2))
    expected = x[:-1] * 2
    with pytest.warns(KernelWarning, match="serially"):
        added(x[:-1], x[:-1], x[1:])
    assert x[1:].tolist() == expected.tolist()
    mirrored, x = build("def mirrored(x, out):\n    out[:] = x[::-1]"), np.arange(100.0)
    with pytest.warns(KernelWarning, match="serially"):
        mirrored(x, x)
    assert x.tolist() == list(range(99, -1, -1))


def test_a_conflict_between_rows_is_refused():
    racing = build("def racing(a: f32[m, n]):\n    for i in prange(1, m):\n        a[i] = a[i - 1]")
    with pytest.raises(CompileError, match="conflict"):
        racing.compile()


def verdict_on(path, body):
    arguments = {"a": "f64[m, n]", "to": "i32[m]", "out": "f64[m, n]"}
    kernel = load_text(path / "tested.toml", as_toml(body, arguments=arguments))
    return check_reference(plan_inputs(kernel, Request({"m": 6, "n": 9})), Tolerance())


@pytest.mark.parametrize(
    "statement",
    [
        "out[to[i]] = a[i] * 2",
        "out[i] = out[to[i]] + 1",
        "out[i, 0] = out[to[i]].sum()",
        "out[i, 0] = np.dot(a[i], out[to[i]])",
        "out[i] = out[to[: i + 1], 0][0] + 1",
        "np.exp(a[i], out=out[to[i]])",
    ],
)
def test_check_finds_races_between_array_statements(tmp_path, statement):
    verdict = verdict_on(tmp_path, f"for i in prange(m):\n    {statement}")
    assert "race on out[" in verdict.race.message


def test_check_passes_array_statements_in_toml(tmp_path):
    body = """
for i in prange(m):
    row = a[i] / np.linalg.norm(a[i])
    out[to[i]] += row[::-1] * a.T[:, i]
out -= np.add.outer(a.mean(axis=1), np.arange(n))[:, np.newaxis, :][:, 0]
"""
    assert verdict_on(tmp_path, body).passed


@pytest.mark.parametrize(
    "expression",
    [
        "x.base",
        "x.ctypes",
        "x.tofile('written')",
        "x.T.data",
        "x.sum.__self__",
        "x.astype('O')",
        "x.view(object)",
        "np.linalg.LinAlgError.__init__",
        "np.add.at.__self__",
        "np.add.outer.outer",
        "np.load('read')",
        "np.sum(x, dtype=object)",
    ],
)
def test_a_toml_kernel_reaches_nothing_else_through_arrays(tmp_path, expression):
    with pytest.raises(CompileError):
        kernel = load_text(
            tmp_path / "tested.toml", as_toml(f"y = {expression}", "", {"x": "f64[n]"})
        )
        kernel.reference(np.zeros(2))


def test_the_reference_calls_methods_in_a_new_process(tmp_path):
    """NumPy imports a method's code on its first use, and a kernel's frame cannot import."""
    path = tmp_path / "tested.toml"
    path.write_text(as_toml("return x.max()", arguments={"x": "f64[n]"}))
    call = "kernelctl.load(sys.argv[1]).reference(numpy.ones(2))"
    program = f"import sys, kernelctl, numpy; print({call})"
    assert subprocess.check_output([sys.executable, "-c", program, path], text=True) == "1.0\n"


@pytest.mark.parametrize(
    "entry",
    ["np.sum(x[i] * x[j])", "np.abs(x[i] - x[j]).max()", "x[i] @ x[j]", "(x[i] < x[j]).any()"],
)
@pytest.mark.parametrize("outer", ["for _ in range(1)", "for _ in prange(1)"])
def test_reductions_fill_a_table(entry, outer):
    text = f"""
        def table(x):
            out = np.zeros((len(x), len(x)))
            {outer}:
                for i in range(len(x)):
                    for j in range(len(x)):
                        out[i, j] = {entry}
            return out
    """
    for shape in (5, 3), (19, 21):
        assert_like_numpy(text, numbers(shape))


@pytest.mark.parametrize("target", ["u[:]", "u[[2, 1, 0]]"])
def test_numbers_that_are_written_out_take_the_type_of_their_target(target):
    kernel = build(f"def listed(u, p):\n    {target} = (1, p, 2.5)")
    assert_like_numpy(kernel, np.zeros(3, np.int64), 2**53 + 1)
    with pytest.raises(OverflowError):
        kernel(np.zeros(3, np.uint8), 300)


@pytest.mark.parametrize("steps", ["s, t", "2, 1", "1, 3", "-2, -1"])
def test_a_copy_between_slices_is_numpys_or_a_fault(steps):
    spread = build(f"""
        def spread(a, p, q, s, t, n):
            s, t = {steps}
            a[p::s][:n] = a[q::t][:n]
    """)
    pairs = product((-2, -1, 1, 2, 3), repeat=2) if "s" in steps else [eval(steps)]
    for (s, t), p, n in product(pairs, range(14, 27), (1, 2, 5)):
        ours, theirs, read_first = (np.arange(42.0) for _ in range(3))
        spread.__wrapped__(theirs, p, 20, s, t, n)
        read_first[p::s][:n] = read_first[20::t][:n].copy()
        try:
            spread(ours, p, 20, s, t, n)
        except KernelFault as fault:
            assert "different steps" in fault.message
            assert {s, t} == {2, 3} or theirs.tolist() != read_first.tolist()
        else:
            assert ours.tolist() == theirs.tolist()


@cpu_only
@pytest.mark.filterwarnings("ignore::kernelctl.KernelWarning")
def test_such_a_copy_between_two_arguments():
    assign, a = build("def assign(x, y):\n    x[:] = y"), np.arange(12.0)
    assign(a[:5], a[2::2])
    assert a[:5].tolist() == [2, 4, 6, 8, 10]
    with pytest.raises(KernelFault, match="different steps"):
        assign(a[1:6], a[:10:2])
