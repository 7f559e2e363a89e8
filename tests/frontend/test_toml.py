"""The TOML reader: its keys, its errors, and files as people save them."""

import numpy as np
import pytest

import kernelctl
from kernelctl import CompileError, KernelFault
from tests.support.cli import invoke
from tests.support.language_files import as_toml, load_text, lowered, without_marks

ARGS = '\n[args]\nx = "f32[n]"\n'


def test_every_key(tmp_path):
    scaled = load_text(
        tmp_path / "file.toml",
        """
        name = "scaled"
        doc = " Scales a sum. "
        returns = "f64"
        helpers = "def times(value, by=-1): return value * by * FACTOR"
        body = "return times(x[0] + shift) if ON else 0"
        [args]
        shift = "int"
        x = "f32[n + 1]"
        [constants]
        FACTOR = 0.5
        ON = true
        [settings]
        fast_math = true
        [example]
        n = 3
        """,
    )
    assert (scaled.name, scaled.doc, scaled.settings.fast_math) == ("scaled", "Scales a sum.", True)
    assert scaled.source.example == {"n": 3}
    assert [(x.name, str(x.type)) for x in scaled.signature.parameters] == [
        *[("shift", "int"), ("x", "f32[n + 1]")],
        *[("FACTOR", "Const[float]"), ("ON", "Const[bool]")],
    ]
    x = np.ones(1, np.float32)
    assert (scaled(2, x), scaled(2, x, FACTOR=2.0), scaled(2, x, ON=False)) == (-1.5, -6, 0)


def test_the_name_defaults_to_the_stem(tmp_path):
    assert load_text(tmp_path / "row sums.toml", 'body = "pass"').name == "row sums"


ERRORS = [
    ('«bdy» = "pass"', "unknown key 'bdy'", "'body'"),
    ('body = "pass"\n[«arg»]', "unknown key 'arg'", "'args'"),
    ('body = "pass"\n«fast_math» = true', "unknown key 'fast_math'", "[settings]"),
    ('[args]\n«body» = "pass"', "'body' is inside [args]", "above the first table"),
    ('«»name = "a"', "'body' is missing", "body = '''"),
    ("body = «3»", "'body' must be a string", 'body = "..."'),
    ('«body» = "# nothing"', "the body is empty", "statement"),
    ('body = "pass"\nname = «""»', "the name is empty", "file's name"),
    ('body = "pass"\nreturns = «"f23"»', "unknown type 'f23'", "'f32'"),
    ('body = "pass"\n[args]\nx = «"float32[n]"»', "unknown type 'float32'", "'f32'"),
    ('body = "pass"\n[args]\nx = «"f32[n"»', "cannot read the type", "f32[m, n]"),
    ('body = "pass"\n[args]\nx = «"f32[n * n]"»', "affine", "n + 1"),
    ('body = "pass"\nargs = { y = "f32", x = «3» }', "'x' must be a string", "[example]"),
    ('body = "pass"\nargs.«"a b"» = "f32"', "'a b' cannot name a parameter", "letters"),
    ('body = "pass"\n[args]\n«lambda» = "f32"', "cannot name a parameter", "keyword"),
    (f'body = "pass"{ARGS}«n» = "int"', "'n' is both a parameter and a dimension", "rename"),
    (f'body = "pass"{ARGS}[constants]\n«x» = 1', "both an argument and a constant", "rename"),
    ('body = "pass"\n[constants]\n«K» = [1]', "'K' must be a number", "[args]"),
    ('body = "pass"\n[settings]\n«fastmath» = true', "unknown setting 'fastmath'", "'fast_math'"),
    ('body = "pass"\n[settings]\nlanes = «3»', "one of 1, 2, 4", "leave it out"),
    ('body = "pass"\nhelpers = "«K = 1»"', "only functions", "[constants]"),
    ('body = "pass"\nhelpers = "def f(a=«n»): pass"', "literal number", "at the call"),
    ('body = "pass"\nhelpers = "@«njit»\\ndef f(): pass"', "no decorator", "remove"),
    ("body = '''\n  a = 1\n«b = 2»\n'''", "indented less", "one column"),
    ("body = '''\na = 1\nb = «(»2\n'''", "never closed", "Python"),
    # The place in the file, for each way to write a string.
    ("# ''' body = \"\n\nbody = 'a = «zzz»'", "zzz", ""),
    ("doc = '''\nbody = 1\n'''\n'body' = '''a = 1\nb = «zzz»'''", "zzz", ""),
    ('body = "if 1:\\n\\t\\u00e9 = \\"a\\"; b = «zzz»"', "zzz", ""),
    ('body = """\na = 1 + \\\n      2 + «zzz»\n"""', "zzz", ""),
    ("body = '''\n\n    # a note\n    if 1:\n        a = «zzz»\n  '''", "zzz", ""),
]


@pytest.mark.parametrize("ending", ["\n", "\r\n"], ids=["lf", "crlf"])
@pytest.mark.parametrize(("marked", "message", "hint"), ERRORS, ids=[case[1] for case in ERRORS])
def test_errors_point_into_the_file(tmp_path, marked, message, hint, ending):
    text, (line, column, _) = without_marks(marked)
    with pytest.raises(CompileError) as caught:
        lowered(load_text(tmp_path / "wrong.toml", text.replace("\n", ending)))
    error = caught.value
    assert (error.file, error.line, error.column) == (str(tmp_path / "wrong.toml"), line, column)
    assert message in error.message
    assert hint in error.hint


@pytest.mark.parametrize(
    ("data", "line", "message"),
    [
        (b'name = "a"\nbody = pass', 2, "invalid TOML"),
        (b"name = 'a'\nbody = '''\npass\n", 3, "invalid TOML"),
        (b"body = 'pass'\nbody = 'pass'\n", 2, "invalid TOML"),
        (b"a = " + b"[" * 100_000, 1, "nested too deeply"),
        (b"body = 'pass'\n[constants]\nK = " + b"9" * 5000, 1, "invalid TOML"),
        (b'body = "a = 1\\u0000"', 1, "null"),
        ("body = 'pass'".encode("utf-16"), 1, "not UTF-8"),
        ("\nbody\N{NO-BREAK SPACE}= 'pass'".encode(), 2, "no-break space"),
        ("body = “pass”".encode(), 1, "left double quotation mark"),
        ("name = élan".encode(), 1, "text needs quotes"),
        (b"", 1, "'body' is missing"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_files_that_are_no_kernel(tmp_path, data, line, message):
    with pytest.raises(CompileError, match=message) as caught:
        load_text(tmp_path / "wrong.toml", data)
    assert caught.value.line == line


@pytest.mark.parametrize("call", ["__call__", "reference"])
def test_a_fault_has_its_line_in_the_file(tmp_path, call):
    text, place = without_marks(as_toml("if n:\n    x[0] = «x[n]»", arguments={"x": "f32[n]"}))
    faulty = load_text(tmp_path / "faulty.toml", text)
    with pytest.raises(KernelFault) as caught:
        getattr(faulty, call)(np.zeros(3, np.float32))
    assert caught.value.span[1:] == place


def test_an_edit_is_seen_by_the_next_load(tmp_path):
    first = load_text(tmp_path / "edited.toml", 'body = "return 1"')
    (tmp_path / "edited.toml").write_text('body = "return 2"')
    assert (first(), kernelctl.load(tmp_path / "edited.toml")()) == (1, 2)


# Each would make the file MARK if it ran as Python.
OUTSIDE = [
    "open(MARK, 'w')",
    "import os; os.mkdir(MARK)",
    "__import__('os').mkdir(MARK)",
    "eval(\"open(MARK, 'w')\")",
    "np.save(MARK, x)",
    "np.savetxt(MARK, x)",
    "np.lib.format.open_memmap(MARK, 'w+', 'f4', (1,))",
    "x.tofile(MARK)",
    "x.dump(MARK)",
    "getattr(x, 'tofile')(MARK)",
    "print.__self__.open(MARK, 'w')",
    "prange.__globals__['__builtins__']['open'](MARK, 'w')",
    "x.dtype.type(1).tofile(MARK)",
    "f32.dtype.type(1).tofile(MARK)",
]
# Places where a call might go unseen by the compiler, and yet be run by the reference.
PLACES = [
    "{}",
    "if False:\n    {}",
    "return\n{}",
    "for i in range(0):\n    {}",
    "assert n, {}",
    "x[0] = 0 and {}",
    "value: {} = 1",
    "if 2**64 - 2**64:\n    {}",
]


@pytest.mark.parametrize("outside", OUTSIDE)
def test_a_toml_kernel_reaches_nothing_outside_the_language(tmp_path, outside):
    call, path = outside.replace("MARK", f"'{tmp_path / 'mark'}'"), tmp_path / "data.toml"
    signature = {"x": "f32[n]"}
    texts = [as_toml(place.format(call), arguments=signature) for place in PLACES]
    for helper in (
        f"def f(a={call}): pass",
        f"def f(a: {call} = 1): pass",
        f"@{call}\ndef f(): pass",
    ):
        texts.append(as_toml("f()", helper, signature))
    quoted = call.replace('"', '\\"')
    texts += [as_toml("pass", arguments={"x": type}) for type in (quoted, f"f32[{quoted}]")]
    codes = []
    for text in texts:
        path.write_text(text)
        codes.append(invoke("run", path, "n=4", "--check").code)
        assert list(tmp_path.iterdir()) == [path], text
    assert codes[0] == 3
    assert set(codes) <= {0, 3}
