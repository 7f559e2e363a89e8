"""Past each stated limit comes a quick refusal, and just inside it a kernel works."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.language_files import as_python, as_toml

SIGNATURE = {"x": "f32[n]"}


def toml(body, helpers=""):
    return ".toml", as_toml(body, helpers, SIGNATURE)


def python(body, outer="", **arguments):
    return ".py", as_python(body, outer, arguments or SIGNATURE)


def toml_of_size(size):
    return toml("pass #" + " " * (size - len(toml("pass #")[1])))


def chain(count):
    helpers = (f"def h{k + 1}(v): return h{k}(v)" for k in range(1, count))
    return toml(f"x[0] = h{count}(n)", "\n".join(["def h1(v): return v", *helpers]))


def long_sum(count):
    return "x[0] = " + "+".join(["n"] * count)


def nested(header, depth):
    lines = (" " * level + header.format(level) for level in range(depth))
    return "\n".join([*lines, " " * depth + "x[0] += 1"])


DOUBLING = "\n".join(f"def h{k + 1}(v): return h{k}(v) + h{k}(v)" for k in range(25))
DOUBLED = "T = 1\nfor _ in range(60): T = T, T"
STRETCHED = "A = np.broadcast_to(1.0, 2**40)"
LARGE_LOCAL = """
for i in prange(n):
    scratch = np.empty(5_000_000, f32)
    scratch[-1 - int(x[i] * 9)] = i
    x[i] = scratch[-1 - int(x[i] * 9)]"""

# The file, the exit code of `run --check`, and a part of its message.
CASES = {
    "a sum that fits": (toml(long_sum(990)), 0, ""),
    "a sum of 200,000 terms": (toml(long_sum(200_000)), 3, "the limit is 1000 levels"),
    "the same in Python": (python(long_sum(200_000)), 3, "tested.py"),
    "a sum just too long": (python(long_sum(1001)), 3, "the limit is 1000 levels"),
    "a run of signs": (toml("x[0] = " + "-" * 100_000 + "1"), 3, "too deeply nested"),
    "brackets": (toml("x[0] = " + "(" * 5000 + "1" + ")" * 5000), 3, "nested parentheses"),
    "comparisons": (toml("x[0] = " + " < ".join(["x[1]"] * 200)), 3, "more than 100 deep"),
    "branches that fit": (toml(nested("if x[0] > -{}:", 90)), 0, ""),
    "loops": (toml(nested("for i{} in range(1):", 21)), 3, "more than 20 deep"),
    "loops that fit": (toml(nested("for i{} in range(1):", 20)), 0, ""),
    "short loops that multiply": (toml(nested("for i{} in range(2):", 14)), 0, ""),
    "helpers that double": (toml("x[0] = h25(n)", "def h0(v): return v\n" + DOUBLING), 3, "100000"),
    "a chain of helpers that fits": (chain(49), 0, ""),
    "a chain of helpers": (chain(50), 3, "more than 100 deep"),
    "a tuple that doubles": (toml("t = 1\n" + "t = t, t\n" * 60), 3, "10000 items"),
    "a repeated tuple": (toml("t = (1, 2) * 10**15"), 3, "10000 items"),
    "a tuple that zip doubles": (toml("t = (1,)\n" + "t = zip(t, t)\n" * 60), 3, "only once"),
    "a global tuple that doubles": (python("return len(T)", DOUBLED), 3, "10000 items"),
    "a long global tuple": (python("return len(T)", "T = (1,) * 10_001"), 3, "10000 items"),
    "a global tuple that fits": (python("return len(T)", "T = (1,) * 10_000"), 0, ""),
    "a tuple that fits": (toml("t = (1, 2) * 5000\nreturn len(t)"), 0, ""),
    "a tuple just too long": (toml("t = (1,) * 10_001"), 3, "10000 items"),
    "axes that fit": (toml("return np.zeros((1,) * 6)"), 0, ""),
    "too many axes": (toml("return np.zeros((1,) * 7)"), 3, "1 to 6 axes"),
    "too many axes in a type": (python("pass", x="f32[1, 1, 1, 1, 1, 1, 1]"), 3, "1 to 6 axes"),
    "a large global array": (python("return len(A)", "A = np.zeros(2**17 + 1)"), 0, ""),
    "a global array larger than memory": (python("return A[0]", STRETCHED), 0, ""),
    "an integer that fits": (toml("return (2**1022 - 1 + 2**1022) % 1000"), 0, ""),
    "an integer just too large": (toml("return 2**1023 % 1000"), 3, "1023 bits"),
    "a tower of powers": (toml("x[0] = 9 ** 9 ** 9 ** 9"), 3, "1023 bits"),
    "a huge shift": (toml("x[0] = 1 << 10**15"), 3, "1023 bits"),
    "a huge factorial": (toml("x[0] = math.factorial(10**15)"), 4, "does not fit"),
    "a huge permutation": (toml("return math.perm(10**15, 10**14)"), 4, "does not fit"),
    "a huge combination": (toml("return math.comb(10**18 + n, 10**6)"), 4, "does not fit"),
    "a huge multiple": (toml("return math.lcm(2**62 + n, 3**30, 35, 11)"), 4, "does not fit"),
    "huge counts of digits": (toml("return round(5, -10**9), round(i32(n), 10**18)"), 0, ""),
    "a file that fits": (toml_of_size(2**20), 0, ""),
    "a large file": (toml_of_size(2**20 + 1), 3, "1048576 bytes"),
    "a local array larger than a stack": (toml(LARGE_LOCAL), 0, ""),
    "a local array larger than memory": (toml("return np.ones((2**40, 2**10))"), 4, "allocate"),
}

CHILD = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (120, 120))
from tests.support.cli import invoke
import kernelctl, numpy
# Before any compilation, which would raise Python's limit on recursion.
kernelctl.load(sys.argv[1]).reference(numpy.zeros(1, "f4"))
results = [invoke("run", file, "n=4", "--check", "--threads", 2) for file in sys.argv[1:]]
print(json.dumps(results))
"""


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """All the cases run in one process, under a cap on its memory and time."""
    files = []
    for (suffix, text), *_ in CASES.values():
        files.append(tmp_path_factory.mktemp("limit") / f"tested{suffix}")
        files[-1].write_text(text)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPENBLAS_NUM_THREADS", "1")  # each of its threads reserves address space
        output = subprocess.check_output(
            [sys.executable, "-c", CHILD, *files], cwd=Path(__file__).parents[2]
        )
    return dict(zip(CASES, json.loads(output), strict=True))


@pytest.mark.parametrize("case", CASES)
def test_limit(results, case):
    (_, expected, message), (code, _, errors) = CASES[case], results[case]
    assert (code, message in errors) == (expected, True), errors[:1000]
    assert len(errors) < 1000
