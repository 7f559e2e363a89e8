import pytest

from kernelctl.checking import plan as checking
from tests.support.checking import kernel_file, plant, verdict_on
from tests.support.cli import invoke

EACH = "for i in prange(n):\n    "


@pytest.mark.parametrize(
    ("body", "arguments"),
    [
        ("if x[i] > 128:\n        out[x[i] % 4] = i", "x: u8[n]"),
        ("if x[i] < 0:\n        out[0] = i", "x: i16[n]"),
        ("if x[i] > 2**40:\n        out[0] = i", "x: u64[n]"),
        ("if x[i] == 123456:\n        out[0] = i", "x: i32[n]"),
        ("if x[i]:\n        out[0] = i", "x: b8[n]"),
        ("if x[i] > 200:\n        out[to[i]] = i", "to: i64[n]; x: u8[n]"),
        ("if x[to[i]] != 0:\n        out[i // 2] = i", "to: i32[n]; x: i8[9]"),
        ("for k in range(x[i], x[i + 1]):\n        out[to[k]] = i", "x: i32[n + 1]; to: i32[n]"),
        ("out[i // k] = i", "k: int"),
        ("out[i if x[i] >= 0 else 0] = i", "x: f32[n]"),
        ("if x[i] > 40.5:\n        out[0] = i", "x: f64[n]"),
        ("out[0 if k == 2 and to[i] else i] = i", "to: i32[n]; k: int"),
        ("out[0 if k == 70 and j == 9 else i] = i", "k: int; j: u8"),
        ("out[0 if a == 0.25 else i] = i", "a: f64"),
        ("out[i if flag else i // 2] = i", "flag: bool"),
    ],
)
def test_a_race_that_zeros_hide_is_found(tmp_path, body, arguments):
    verdict = verdict_on(kernel_file(tmp_path, EACH + body, f"{arguments}; out: i64[n]"), n="300")
    assert verdict.race is None and not verdict.passed
    assert verdict.others[-1].race and verdict.others[-1].values


@pytest.mark.parametrize(
    ("body", "arguments", "values"),
    [
        ("out[i] = table[x[i]]", "x: i32[n]; table: f32[7]", "x=randint(0,7)"),
        ("out[i] = table[x[i] + 1]", "x: u8[n]; table: f32[7]", "x=randint(0,6)"),
        ("out[i] = np.ones(5)[x[i]]", "x: i64[n]", "x=randint(0,5)"),
        ("out[i] = 99 // (x[i] + 1)", "x: u8[n]", "x=randint(0,"),
        ("for _ in range(x[i]):\n        out[i] = out[i] / 2 + 1", "x: u64[n]", "x=randint(0,300)"),
        ("out[x[i] : x[i + 1]] = i", "x: i32[n + 1]", "x=sorted(randint(0,301))"),
    ],
)
def test_values_stay_within_what_the_kernel_allows(tmp_path, monkeypatch, body, arguments, values):
    monkeypatch.setattr(checking, "PATIENCE_SECONDS", 0.2)
    verdict = verdict_on(kernel_file(tmp_path, EACH + body, f"{arguments}; out: f32[n]"), n="300")
    assert verdict.passed and verdict.others[0].values.startswith(values)


def test_what_was_given_is_never_varied(tmp_path):
    body, arguments = EACH + "out[i] = x[i] + k", "x: i32[n]; k: int; out: i32[n]"
    path = kernel_file(tmp_path, body, arguments)
    assert not verdict_on(path, n="9", x="zeros", k="1").others
    assert {case.values[:2] for case in verdict_on(path, n="9", x="zeros").others} == {"k="}
    path = kernel_file(tmp_path, body, arguments, '[example]\nn = 9\nx = "ones"\nk = 2')
    assert not verdict_on(path).others


def test_a_wrong_result_that_zeros_hide_is_found(tmp_path, monkeypatch):
    path = kernel_file(tmp_path, EACH + "out[i] = x[i] * 3", "x: i32[n]; out: i32[n]")
    plant(monkeypatch, lambda values, _: values["out"].fill(0))
    result = invoke("run", path, "n=50", "--check", "--json")
    assert result.code == 1 and "with n=50 x=randint(0,256): out differs" in result.err
    assert [case["passed"] for case in result.json["check"]["cases"]] == [True, False]
    assert not result.json["check"]["passed"]


def test_lines_that_no_input_reached_are_named(tmp_path):
    lines = ["z = 0", "if k[i] == 77777:", "    z = 1", "if x[i] * x[i] < 0:", "    z = 2"]
    lines += ["if x[i] > 5:", "    raise ValueError", "out[i] = z"]
    path = kernel_file(tmp_path, EACH + "\n    ".join(lines), "x: f32[n]; k: i32[n]; out: i32[n]")
    result = invoke("run", path, "n=300", "--check", "--json")
    assert result.code == 0 and f"no input reached lines 7, 9 of {path}" in result.err
    assert [place["line"] for place in result.json["check"]["unreached"]] == [7, 9]
    assert "lines 7, 9 of" in invoke("run", path, "x=[-1]", "k=[77777]", "--check").err


def test_bytes_that_overflow_fail_the_check(tmp_path):
    path = kernel_file(tmp_path, EACH + "out[i] = int(x[i]) + 100", "x: u8[n]; out: u8[n]")
    result = invoke("run", path, "n=300", "--check")
    assert result.code == 4 and "with n=300 x=randint(0,256)" in result.err


def test_values_that_were_left_out_are_named(tmp_path):
    path = kernel_file(tmp_path, EACH + "h[x[i]] += 1", "x: u8[n]; h: i64[255]")
    result = invoke("run", path, "n=3000", "--check")
    assert result.code == 0
    assert "left out x=randint(0,256), which faults: on line 3, index 255" in result.err


def test_floats_stay_within_a_function_s_domain(tmp_path):
    body = EACH + "out[i] = np.sqrt(x[i]) if x[i] < 3 else 0"
    verdict = verdict_on(kernel_file(tmp_path, body, "x: f32[n]; out: f32[n]"), n="300")
    assert verdict.passed and [case.values for case in verdict.others] == ["x=uniform(0,6)"]
