"""Each compile error points at its cause, in the user's own names, with a hint.

In each case, « and » mark where the carets belong.
"""

import pickle
import runpy

import pytest

from kernelctl import CompileError, kernel
from tests.support.language_files import FORMS, as_python, load_text, lowered, without_marks

HELPERS = "def twice(value, scale=2):\n    return value * scale"

# The body, a part of the message, and a part of the hint.
BODIES = [
    # Names
    ("total = 0\nx[0] = «totl»", "unknown name 'totl'", "'total'"),
    ("total = 0\nfor i in prange(n): «totl» += x[i]", "unknown name 'totl'", "'total'"),
    ("«steps» += 1", "unknown name 'steps'", "steps = 0"),
    ("for i in «prang»(n): pass", "unknown name 'prang'", "'prange'"),
    ("größe = 1; x[0] = größe + «zzz»", "unknown name 'zzz'", "arguments"),
    ("x[0] = «math.sqr»(2)", "math.sqr is not in", "'sqrt'"),
    ("x[0] = «np.random.bytes»(1)[0]", "np.random has no 'bytes'", "outside"),
    ("for i, j in «np.nditer»(m, n): pass", "np.nditer is not in", "np.ndindex"),
    ("x[0] = «x.shap»[0]", "no attribute 'shap'", "'shape'"),
    ("x[0] = «value»\nvalue = 1", "'value' is read before it is set", "a value first"),
    ("a = ()\nfor v in x: a = («a», v)", "'a' may have too many types", "a list"),
    # Syntax
    ("«x[0]» = 1j", "drop its imaginary part", "z.real"),
    ("«x.size» = 1", "cannot assign to the attribute 'size'", "instance of a class"),
    ("raise «x»", "takes an exception", "ValueError"),
    ("print(f'{count}', «file=None»)", "only the strings 'sep' and 'end'", "sep="),
    # Types
    ("return «big & grid[0, 0]»", "& needs integers", "int()"),
    ("return «(x[0] > 0) - (x[1] > 0)»", "cannot subtract its booleans", "int()"),
    ("return «x[0] << 1»", "<< needs integers, not an f32", "int()"),
    ("return «grid[0, 0] + 2**31»", "2147483648 does not fit i32", "2147483647"),
    ("return «10**400»", "more than 1023 bits", "1e300"),
    ("return x[«n / 2»]", "an index must be an integer, not a float", "//"),
    ("return x[«count > 0»]", "boolean", "int()"),
    ("return «x[0, 1]»", "'x' is 1-D, but has 2 indices", "each axis"),
    ("return «count[0]»", "cannot index 'count', which is an int", "an array, a tuple, a string"),
    ("return «x.shape[1]»", "out of range for a tuple of 1", "last is -1"),
    ("return «x.shape + 1»", "expected a number, not a tuple", "index it"),
    ("«a, b» = x.shape", "cannot unpack a tuple of 1 into 2 names", "one name"),
    ("for i in «range(x[0])»: pass", "must be an integer, not an f32", "int()"),
    ("for i in «n»: pass", "cannot loop over an int", "range"),
    ("a = «np.zeros(3, 4)»", "expected an element type", "np.int32"),
    ("a = «np.zeros((1,) * 7)»", "1 to 6 axes, not 7", "(m, n)"),
    ("«return 1, math»", "cannot return math", "numbers, arrays and strings"),
    # Calls
    ("return «twice()»", "'twice' is missing the argument 'value'", "twice(value, scale)"),
    ("return «twice(1, 2, 3)»", "takes 2, not 3", "twice(value, scale)"),
    ("return «twice(1, scal=2)»", "no parameter 'scal'", "'scale'"),
    ("return «math.atan2(1)»", "wrong arguments for math.atan2", "math.atan2(x, y"),
    ("return «count(1)»", "cannot call 'count', which is an int", "plain Python functions"),
    # prange
    ("for i in prange(n):\n    «break»", "cannot break out of a prange", "range"),
    ("for i in prange(n):\n    «return i»", "cannot return from inside a prange", "range"),
    ("s = 0\nfor i in prange(n):\n    s = «s» * 2 + 1", "'s' is carried", "reduce it"),
    ("s = 0\nfor i in prange(n):\n    if i > «s»: s = i + 1", "'s' is carried", "max(s, v)"),
    ("for i in prange(n):\n    t = i\nreturn «t»", "'t' is private", "array"),
    ("s = 0\nfor i in prange(n):\n    s += i\n    x[i] = «s»", "'s' is a reduction", "after"),
    ("s = 0\nfor i in prange(n):\n    s += i\n    «s *= 2»", "'s' with both + and *", "order"),
]


def error_of(path, marked):
    text, place = without_marks(marked)
    with pytest.raises(CompileError) as caught:
        lowered(load_text(path, text))
    assert caught.value.span == (str(path), *place), caught.value
    return caught.value


@pytest.mark.parametrize("file", FORMS)
@pytest.mark.parametrize(("body", "message", "hint"), BODIES, ids=[case[1] for case in BODIES])
def test_errors_in_a_body(tmp_path, file, body, message, hint):
    error = error_of(tmp_path / file, FORMS[file](body, HELPERS))
    assert message in error.message
    assert hint in error.hint


@pytest.mark.parametrize("file", FORMS)
@pytest.mark.parametrize(
    ("helper", "message"),
    [
        ("def helper(v):\n    return «helper((v,))»", "'helper' calls itself"),
        ("def helper(v):\n    return v + «n»", "a helper cannot read the dimension 'n'"),
        ("def helper(v):\n    return «v[0]»", "cannot index 'v', which is an int"),
    ],
)
def test_an_error_in_a_helper_also_names_the_kernels_call(tmp_path, file, helper, message):
    text = FORMS[file]("return helper(count)", helper)
    call = next(n for n, line in enumerate(text.split("\n"), 1) if "helper(count)" in line)
    error = error_of(tmp_path / file, text)
    assert message in error.message
    assert f"'helper' at line {call}" in error.message


@pytest.mark.parametrize(
    ("type", "message"),
    [
        ("Const[str]", "str is not a type that a kernel can take"),
        ("f32[m * n]", "affine"),
        ("f32[n // 2]", "affine"),
        ("f32[-1]", "negative"),
        ("f32[1, 1, 1, 1, 1, 1, 1]", "1 to 6 axes"),
        ("Const[f32[n]]", "scalar"),
        ("'f33'", "unknown type 'f33'"),
    ],
)
def test_errors_in_an_annotation(tmp_path, type, message):
    error = error_of(tmp_path / "tested.py", as_python("pass", arguments={"x": f"«{type}»"}))
    assert message in error.message
    assert error.hint


@pytest.mark.parametrize(
    ("outer", "body", "message"),
    [
        ("TABLE = np.arange(3)", "«TABLE[0]» = 1", "'TABLE' is a global"),
        ("TABLE = np.zeros(2**18, '>f8')", "return «TABLE»[0]", "bytes are swapped"),
        ("import random", "return «random.getstate»()", "random has no 'getstate'"),
        ("(k,) = dims('k')", "return «k»", "the dimension 'k' is in none of"),
    ],
)
def test_errors_with_a_global(tmp_path, outer, body, message):
    assert message in error_of(tmp_path / "tested.py", as_python(body, outer)).message


def test_a_lone_dimension_that_was_not_unpacked(tmp_path):
    text = as_python("for i in «prange(size)»: pass", "size = dims('n')")
    assert '(n,) = dims("n")' in error_of(tmp_path / "tested.py", text).hint


@pytest.mark.parametrize("indent", ["    ", "\t"])
def test_the_text_of_an_error(tmp_path, indent):
    path = tmp_path / "tested.toml"
    error = error_of(path, FORMS[path.name](f"for i in prange(n):\n{indent}x[i] = «cout»"))
    shown = indent.expandtabs()
    assert str(error).split("\n") == [
        f"{path}:7:{len(indent) + 8}: unknown name 'cout'",
        f"    {shown}x[i] = cout",
        f"    {shown}       ^^^^",
        "hint: did you mean 'count'?",
    ]
    path.unlink()
    assert str(pickle.loads(pickle.dumps(error))) == str(error)


@pytest.mark.parametrize(
    ("heading", "statement", "cause"),
    [
        ("", "breakpoint()", "no interpreter"),
        ("", "open('data')", "cannot reach files"),
        ("", "with np.errstate(all='raise'):\n        pass", "neither warn nor raise"),
        ("import time", "time.time()", "no clock"),
        ("from os.path import join", "join('a', 'b')", "cannot reach files"),
        ("import logging\nlog = logging.getLogger()", "log.info('a')", "no log"),
        ("import random\nown = random.Random(0)", "own.random()", "only that module's own"),
        ("async def later():\n    pass", "later()", "no event loop"),
    ],
)
def test_a_refusal_names_its_cause(tmp_path, heading, statement, cause):
    path = tmp_path / "outside.py"
    path.write_text(f"import numpy as np\n{heading}\ndef f():\n    {statement}\n")
    with pytest.raises(CompileError, match=cause) as caught:
        kernel(runpy.run_path(str(path))["f"])()
    assert caught.value.file == str(path)
