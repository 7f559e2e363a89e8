"""Derived counts, against running each body in Python on values that count their own use."""

import itertools
import math
import random
import textwrap
from types import SimpleNamespace

import numpy as np
import pytest
import tomli_w

import kernelctl
from kernelctl.ir.signature import Layout, Specialisation
from kernelctl.report.counting import Work, count_work
from kernelctl.runtime.compilation import define

ARGUMENTS = {"steps": "int", "a": "f32[m, n]", "x": "f32[n]", "wide": "f32[4 * n + 4]"}
ARGUMENTS |= {"y": "f32[n]", "square": "f32[n, n]"}
HELPERS = """
def clamp(i, size):
    if i < 0:
        return 0
    if i >= size:
        return size - 1
    return i

def total_of(row):
    total = row[0]
    for k in range(1, len(row)):
        total += row[k]
    return total

def leaky(v):
    if v > 0:
        return v * 2.0
    return v * 0.5
"""


class Number:
    operations = 0

    def _count(self, other=None):
        Number.operations += 1
        return self

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = _count

    def __neg__(self):
        return self

    def __gt__(self, other):
        return True


class Traced:
    def __init__(self, elements, read, written):
        self.elements, self.read, self.written = elements, read, written

    def __len__(self):
        return len(self.elements)

    def __getitem__(self, index):
        found = self.elements[index]
        if found.ndim:
            return Traced(found, self.read, self.written)
        self.read.add(int(found))
        return Number()

    def __setitem__(self, index, value):
        self.written.add(int(self.elements[index]))


def trace(body, m, n, steps):
    Number.operations, read, written = 0, set(), set()
    scope = {"m": m, "n": n, "steps": steps, "prange": range}
    scope["math"] = SimpleNamespace(exp=Number._count, sqrt=Number._count)
    shapes = {"a": (m, n), "x": (n,), "wide": (4 * n + 4,), "y": (n,), "square": (n, n)}
    for position, (name, shape) in enumerate(shapes.items()):
        elements = np.arange(math.prod(shape)).reshape(shape) + position * 10**6
        scope[name] = Traced(elements, read, written)
    exec(f"{HELPERS}\ndef body():\n{textwrap.indent(body, '    ')}\nbody()", scope)
    return Work(Number.operations, 4 * len(read), 4 * len(written))


@pytest.fixture
def lower(tmp_path):
    numbers = itertools.count()

    def lower(body, layouts=()):
        path = tmp_path / f"counted{next(numbers)}.toml"
        path.write_text(tomli_w.dumps({"body": body, "helpers": HELPERS, "args": ARGUMENTS}))
        return define(kernelctl.load(str(path)), Specialisation(layouts=layouts))

    return lower


def nest(*lines):
    return "\n".join("    " * depth + line for depth, line in enumerate(lines))


ROWS, COLUMNS = "for i in range(m):", "for j in range(n):"
EXACT = {
    "stencil": nest(
        "for i in range(1, m - 1):",
        "for j in range(1, n - 1):",
        "y[j] = a[i - 1, j] + a[i + 1, j] + a[i, j - 1] + a[i, j + 1]",
    ),
    "triangle": nest("for i in range(n):", "for j in range(i):", "y[i] += square[i, j] * x[j]"),
    "tetrahedron": nest(
        "for i in range(n):",
        "for j in range(i + 1, n):",
        "for k in range(i, j):",
        "square[i, j] -= square[i, k] * square[k, j]",
    ),
    "band": nest(ROWS, "for j in range(max(0, i - 2), min(n, i + 3)):", "y[j] += a[i, j]"),
    "tiles": nest("for t in range(0, n, 4):", "for j in range(t, min(t + 4, n)):", "y[j] *= 2.0"),
    "diagonal": nest(COLUMNS, "y[j] = square[j, j] + square[j, n - 1 - j]"),
    "strides": nest(COLUMNS, "y[j] = wide[2 * j] + wide[3 * j + 1] + wide[4]"),
    "interleaved": nest(COLUMNS, "for c in range(3):", "wide[3 * j + c] = x[j] * 2.0"),
    "backwards": nest("for j in range(n - 1, 0, -2):", "y[j] = x[j] - x[j - 1]"),
    "halves": nest(COLUMNS, "y[j] = x[j // 2] * 2.0"),
    "wrapping": nest("for j in range(n // 2):", "y[j] = x[j - 1] + x[-1]"),
    "periodic": nest(COLUMNS, "y[j] = x[(j + 1) % n] + x[j]"),
    "guard": nest(ROWS, COLUMNS, "if i > 0 and j != i or j == 3:", "a[i, j] *= 2.0"),
    "skip": nest(COLUMNS, "if j < 2:", "continue") + "\n    y[j] = -math.exp(x[j])",
    "clamped": nest(COLUMNS, "y[j] = x[clamp(j - 2, n)] + wide[clamp(j + 2, n)]"),
    "rows": nest("for i in range(m // 2 if n > 0 else 0):", "wide[0] = total_of(a[i])"),
    "time": nest("for t in range(steps):", COLUMNS, "y[j] = math.sqrt(y[j]) + x[j]"),
    "even branches": nest(COLUMNS, "y[j] = leaky(x[j])"),
    "both store": nest(COLUMNS, "if x[j] > 0:", "y[j] = x[j] + 1.0")
    + "\n    else:\n        y[j] = x[j] * 2.0",
    "early return": "if n < 4:\n    return\n" + nest(COLUMNS, "y[j] += 1.0"),
    "update": nest("for i in prange(m):", COLUMNS, "y[j] += a[i, j]"),
    "reduction": "s = 0.0\n" + nest("for j in prange(n):", "s += x[j] * y[j]") + "\nwide[0] = s",
}
SIZES = [(0, 0, 0), (1, 1, 1), (2, 2, 0), (3, 7, 2), (9, 4, 3), (6, 13, -1)]


@pytest.mark.parametrize("name", EXACT)
def test_counts_equal_a_traced_run(name, lower):
    definition = lower(EXACT[name])
    for m, n, steps in SIZES:
        work = count_work(definition, {"m": m, "n": n}, {"steps": steps})
        assert work == trace(EXACT[name], m, n, steps), (m, n)


@pytest.mark.parametrize("layout", Layout)
@pytest.mark.parametrize("name", ["stencil", "rows"])
def test_the_layout_changes_nothing(name, layout, lower):
    layouts = () if layout is Layout.CONTIGUOUS else (("a", layout),)
    assert count_work(lower(EXACT[name], layouts), {"m": 6, "n": 9}) == trace(EXACT[name], 6, 9, 0)


def test_a_random_nest_is_exact_or_absent(lower):
    given = 0
    for seed in range(40):
        pick = random.Random(seed).choice
        body = nest(
            f"for i in range({pick(['n', '1, n, 2', 'n - 1, -1, -1', 'min(m, n)'])}):",
            f"for j in range({pick(['n', 'i', 'i, n', '0, i, 3', 'i // 2, i'])}):",
            f"if {pick(['i != j', 'i + j < n', 'j % 2 == 0', 'not 2 * j > i', 'steps > 0'])}:",
            f"square[{pick(['i, j', 'j, i', 'j, j', '-j, 0'])}] = "
            f"wide[{pick(['i + j', '2 * i + j', 'abs(i - j)', 'i - j', '3 * i'])}] * x[j]",
        )
        work = count_work(lower(body), {"m": 5, "n": 8}, {"steps": 1})
        for figure, expected in zip(work, trace(body, 5, 8, 1), strict=True):
            assert figure in (None, expected), body
            given += figure is not None
    assert given >= 80


def test_huge_sizes_take_no_longer(lower):
    n = 10**9
    work = count_work(lower(EXACT["triangle"]), {"m": 1, "n": n})
    assert work == (n * (n - 1), 4 * (n * (n - 1) // 2 + 2 * (n - 1)), 4 * (n - 1))


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (nest(COLUMNS, "if x[j] > 0:", "y[j] = x[j] * 2.0"), (None, 40, None)),
        (nest(COLUMNS, "if x[j] > 0:", "break") + "\n    y[j] = 1.0", (0, None, None)),
        (nest(COLUMNS, "if x[j] > 0:", "return") + "\ny[0] = x[0] + 1.0", (None, None, None)),
        (nest(COLUMNS, "y[j] = wide[int(x[j])] * 2.0"), (10, None, 40)),
        (nest(COLUMNS, "while y[j] > 1:", "y[j] *= 0.5"), (None, None, None)),
        (nest("for j in range(int(x[0])):", "y[j] += 1.0"), (None, None, None)),
        (EXACT["time"], (None, None, None)),  # `steps` is not given
        ("k = 0\n" + nest(COLUMNS, "y[k] = x[j]") + "\n    k += int(x[j])", (0, 40, None)),
        (nest(COLUMNS, "wide[u8(j * 64)] = 1.0"), (0, 0, None)),  # the index wraps
    ],
)
def test_what_depends_on_data_is_absent(body, expected, lower):
    assert count_work(lower(body), {"m": 3, "n": 10}) == expected


def test_a_call_of_lapack_is_no_obstacle(lower):
    assert count_work(lower("y[0] = np.linalg.det(np.eye(n))"), {"m": 1, "n": 40})[2] == 4


def test_a_local_array_counts_only_when_it_is_returned(lower):
    body = "local = np.empty(n, f32)\n" + nest(COLUMNS, "local[j] = x[j]")
    assert count_work(lower(body), {"m": 1, "n": 10}) == (0, 40, 0)
    assert count_work(lower(body + "\nreturn local"), {"m": 1, "n": 10}) == (0, 40, 40)


@pytest.mark.parametrize(
    ("name", "sizes", "operations", "moved"),
    [
        ("saxpy", {"n": 100}, 200, 1200),
        ("dot", {"n": 100}, 200, 800),
        ("gelu", {"n": 100}, 900, 800),
        ("matmul", {"m": 2, "n": 3, "k": 5}, 60, 4 * (10 + 15 + 6)),
        ("jacobi", {"m": 10, "n": 10}, 5 * 64, 4 * (96 + 64)),
        ("blur", {"m": 10, "n": 10}, 10 * 64, 4 * (100 + 64)),
        ("transpose", {"m": 3, "n": 5}, 0, 120),
        ("mandelbrot", {"m": 3, "n": 5}, None, 60),
        ("histogram", {"n": 100}, 0, None),
        ("spmv", {"m": 3, "n": 5, "nnz": 9}, None, None),
    ],
)
def test_bundled_kernels(name, sizes, operations, moved):
    work = count_work(define(kernelctl.load(name), Specialisation()), sizes)
    assert (work.operations, work.bytes) == (operations, moved)
