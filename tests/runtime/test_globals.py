"""A call sees today's globals, closure values, attributes and helpers, as Python does."""

import copy
import ctypes
import gc
import importlib
import pickle
import sys
import time
import weakref
from collections import namedtuple
from types import SimpleNamespace

import numpy as np
import pytest

from kernelctl import ArgumentError, CompileError, KernelWarning, kernel
from kernelctl.runtime import compilation, options
from tests.support.cli import invoke
from tests.support.processes import python_frames

X = np.arange(1.0, 7.0)
on_cpu = pytest.mark.skipif(
    not options.resolve_target(None).name.startswith("cpu"), reason="it is about the CPU"
)


@pytest.fixture
def program(tmp_path, monkeypatch):
    """Imports some text, which has NumPy, math and `kernel` in scope, and gives the module."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def run(text):
        heading = "import math\nimport numpy as np\nfrom kernelctl import *\n"
        (tmp_path / "program.py").write_text(heading + text + "\n")
        if "program" in sys.modules:
            return importlib.reload(sys.modules["program"])
        return importlib.import_module("program")

    yield run
    sys.modules.pop("program", None)


@pytest.fixture
def compiles(monkeypatch):
    """Grows by one for each variant that is built or read from the cache."""
    made, real = [], compilation._compile
    monkeypatch.setattr(compilation, "_compile", lambda *x: made.append(x) or real(*x))
    return made


def agree(made, *arguments):
    """The first call after a change goes through Python, and the second through the entry."""
    expected = made.__wrapped__(*arguments)
    for found in made(*arguments), made(*arguments), made.reference(*arguments):
        assert np.asarray(found).dtype == np.asarray(expected).dtype
        np.testing.assert_allclose(
            found, expected, rtol=1e-6 * (np.asarray(found).dtype.kind == "f")
        )
        assert np.array_equal(np.signbit(found), np.signbit(expected))


def follow(program, expression, values, x=X):
    module = program(f"@kernel\ndef k(x):\n    return {expression}")
    for value in values:
        module.G = value
        agree(module.k, x)
    return module


Pair = namedtuple("Pair", "low high")


@pytest.mark.parametrize(
    ("expression", "make"),
    [
        ("x * G", lambda i: i / 2),
        ("x[1] * G", lambda i: i - 5),
        ("x * G", np.float32),
        ("x * G", lambda i: np.array(i / 4)),
        ("x[: G * G - 1].sum() + np.ones(G + 1).sum()", lambda i: i + 1),
        ("x[0] if G % 2 == 0 else x[1]", int),
        ("pow(len(x), G, 1000 + G)", int),
        ("x**G", lambda i: i / 3),
        ("x * G[0] + G[1]", lambda i: (i / 2, 1)),
        ("x * G.low + G.high", lambda i: Pair(i / 2, i)),
        ("x * G.inner.gain", lambda i: SimpleNamespace(inner=SimpleNamespace(gain=i / 2))),
        ("x * G", lambda i: X + i),
        ("x * G[1][0]", lambda i: (1, X + i)),
        ("x * G.sum() + len(G)", lambda i: np.arange(i + 1.0)),
    ],
)
def test_what_keeps_changing_stops_compiling(program, compiles, expression, make):
    module = follow(program, expression, map(make, range(5)))
    compiles.clear()
    for i in range(5, 12):
        module.G = make(i)
        agree(module.k, X)
    assert compiles == []


@pytest.mark.parametrize(
    ("expression", "values"),
    [
        ("x * G", [0.0, -0.0, 0.0, 1, 1.0, True, np.float32(2), 3.0, 4.0, 5, 2**70, 6]),
        ("x.reshape(1, 2, 3).sum(axis=G)", [0, 1, 2, -1, -2]),
        ("(1, 2.5, True, 4, 5.5)[G]", [0, 1, 2, 3, 4]),
        ("x[0] / 10**G", [0, 1, 2, 3, 25]),
        ("((1 << G) - 1) / 3", [1, 2, 3, 64, 100]),
        ("G * G * G / 6", [1, 2, 3, 2**20, 2**30, 2**62]),
        ("math.factorial(G) / 7", [1, 2, 3, 4, 20]),
        ("u8(200) + u8(1) if G > 2 else 0.5", [0, 1, 2, 3, 0]),
        ("x[0] if G is None else x[0] * G", [1, 2, 3, None, 4]),
        ("x.astype(G)", [np.float32, np.int16, np.dtype("u1")]),
        ("G(x[1])", [np.sqrt, abs, lambda v: v * 3, np.float32]),
    ],
)
def test_a_value_keeps_the_meaning_of_a_constant(program, expression, values):
    follow(program, expression, values)


def test_a_mode_that_chooses_a_type_stays_a_constant(program):
    module = program(
        "@kernel\ndef k(x):\n    y = x[0]\n    if MODE > 2:\n        y = x[0] / 2\n    return y"
    )
    for module.MODE in 5, 4, 3, 2, 1:
        agree(module.k, np.uint8([7]))


def test_a_number_stays_a_constant_if_a_target_needs_that(program, monkeypatch):
    def build(source, lowered, *rest):
        if len(lowered.definition.info.arguments) > 1:
            raise CompileError("this target needs a constant")
        return real(source, lowered, *rest)

    real = compilation.build_entry
    monkeypatch.setattr(compilation, "build_entry", build)
    follow(program, "x / G - 0.125", [1.0, 2.0, 3.0, 4.0])


def test_switching_between_two_values_compiles_each_once(program, compiles):
    follow(program, "x.reshape(2, 3).sum(axis=G)", [0, 1] * 4)
    assert len(compiles) == 2


def test_a_closure_cell():
    gain = 1.0
    made = kernel(lambda x: x * gain)
    for gain in 2.0, 3.0, 4.0, 5.0:  # noqa: B007
        agree(made, X)


def test_names_that_come_and_go(program):
    module = program("@kernel\ndef k(x):\n    return abs(x) + LATE")
    with pytest.raises(CompileError, match="unknown name 'LATE'"):
        module.k(-1.0)
    module.LATE = 1
    agree(module.k, -1.0)
    module.abs = lambda value: value * 10
    agree(module.k, -1.0)
    del module.abs
    agree(module.k, -1.0)
    del module.LATE
    with pytest.raises(CompileError, match="unknown name 'LATE'"):
        module.k(-1.0)


def test_a_property_is_read_at_each_call():
    class Settings:
        level = 1.0

        @property
        def gain(self):
            if self.level < 0:
                raise KeyboardInterrupt if self.level < -1 else ValueError
            return self.level * 2

    settings = Settings()
    made = kernel(lambda x: x * settings.gain)
    for settings.level in 1.0, 2.0, 3.0, 4.0:
        agree(made, 1.0)
    settings.level = -2
    with pytest.raises(KeyboardInterrupt):
        made(1.0)
    settings.level = -1
    with pytest.raises(ValueError):
        made(1.0)


HELPED = """
def inner(v, by={0}, *, scale={0}):
    return v * scale + by + {0}
@kernel
def middle(v: f64, more: f64 = {0}):
    return inner(v) + more * {0}
@kernel
def k(v, extra={0}):
    return middle(v) + extra + {0}
"""


def test_a_kernel_from_before_a_reload_calls_the_new_helpers(program):
    old = program(HELPED.format(1)).k
    assert old(1.0) == 6
    new = program(HELPED.format(2)).k
    assert (old(1.0), old.reference(1.0), new(1.0)) == (12, 12, 14)


def test_a_change_behind_a_recursive_call_is_seen(program):
    text = "def even(v):\n    return odd(v - 1) if v else {}\n"
    text += "def odd(v):\n    return even(v - 1) + STEP\n@kernel\ndef k(v):\n    return odd(v)\n"
    module = program(text.format(10) + "STEP = 1")
    old = module.k
    assert old(3) == 12
    for module.STEP in 2, 3, 4, 5:
        agree(old, 3)
    program(text.format(20) + "STEP = 1")
    assert (old(3), pickle.loads(pickle.dumps(old))(5)) == (22, 23)


def test_code_and_defaults_that_are_replaced_in_place(program):
    module = program(HELPED.format(1))
    old = dict(vars(module))
    assert old["k"](1.0) == 6
    new = dict(vars(program(HELPED.format(2))))
    vars(module).update(old)
    expected = iter([7, 8, 9, 10, 12, 12, 13, 14, 14])
    for name in "inner", "middle", "k":
        ours, theirs = (getattr(x[name], "__wrapped__", x[name]) for x in (old, new))
        for part in "__code__", "__defaults__", "__kwdefaults__":
            setattr(ours, part, getattr(theirs, part))
            assert [old["k"](1.0), old["k"](1.0)] == [next(expected)] * 2
    old["inner"].__kwdefaults__["scale"] = 3
    assert old["k"](1.0) == 15


@pytest.mark.filterwarnings("ignore:Setting the:DeprecationWarning")
@pytest.mark.parametrize("size", [6, 600, 300_000])
def test_an_array_that_changes_in_place(program, size):
    module = follow(program, "x * G[1] + G.size / len(G)", [table := np.arange(float(size))], 2.0)
    table[1] = -3
    agree(module.k, 2.0)
    table.dtype = np.int64
    agree(module.k, 2.0)
    table.shape = -1, 2
    agree(module.k, 2.0)


def test_arrays_of_every_layout(program):
    grid = np.arange(24.0).reshape(4, 6)
    unaligned = np.frombuffer(bytearray(25), np.float64, 3, 1).reshape(1, 3)
    swapped, stretched = grid.astype(">f8"), np.broadcast_to(X, (3, 6))
    module = program("@kernel\ndef k(x):\n    return G * x + G[0, 1]")
    for module.G in grid, grid.T, grid[::-2, 1::2], grid[:, :3], unaligned, swapped, stretched:
        agree(module.k, 2.0)
        np.testing.assert_array_equal(module.k.compile(2.0)(2.0), module.k(2.0))
        grid += 1
        swapped += 1
        agree(module.k, 2.0)


@on_cpu
@pytest.mark.parametrize("size", [8, 1000])
def test_a_global_that_is_written_through_an_argument(program, size):
    module = program(
        "@kernel\ndef k(out):\n    for i in range(1, len(out)):\n        out[i] = G[i - 1] + 1"
    )
    module.G = np.zeros(size + 1)
    for _ in range(2):
        module.k(np.zeros(size))
    with pytest.warns(KernelWarning, match="'out' and 'G' overlap"):
        module.k(module.G[:size])
    assert module.G[:size].tolist() == list(range(size))


def test_the_reference_sees_its_own_writes_to_a_global(program):
    module = program("@kernel\ndef k(out):\n    out[0] = 5\n    return G[0]")
    module.G = np.zeros(2)
    assert module.k.reference(module.G) == 5


@pytest.mark.parametrize("size", [4, 300_000])
def test_a_global_array_cannot_be_written(program, size):
    module = program(f"G = np.zeros({size})\n@kernel\ndef k():\n    G[0] = 1")
    with pytest.raises(CompileError, match="cannot be written"):
        module.k()


@on_cpu
def test_guards_run_no_python_and_keep_no_array(program):
    module = program(
        "def helper(v, by=2):\n    return v * GAIN + by\n"
        "@kernel\ndef k(x):\n    return helper(x) + SMALL[0] + len(LARGE) * box.LARGE[1] + STEP"
    )
    module.GAIN, module.SMALL, module.LARGE = 1.5, np.ones(3), np.ones(9999)
    for module.STEP in range(4):
        module.box = SimpleNamespace(LARGE=np.ones(1000))
        module.k(1.0)
    old, counted = weakref.ref(module.box.LARGE), sys.getrefcount(module.LARGE)
    module.STEP, module.GAIN = 1000, float("1.5")
    module.box = SimpleNamespace(LARGE=np.zeros(1000))
    assert python_frames(module.k, 1.0) == []
    assert module.k(1.0) == 1004.5
    gc.collect()
    references = sys.getrefcount(module.LARGE)
    assert (old(), references) == (None, counted)


@pytest.mark.parametrize("size", [4, 1000, 300_000])
def test_compiled_and_pickled_kernels_are_fixed(program, size):
    module = program(
        "def helper(v):\n    return v\n@kernel\ndef k(x):\n    return helper(x[0]) * GAIN + G[1]"
    )
    module.G = np.ones(size)
    for module.GAIN in 0.0, 1.0, 2.0:
        module.k(X)
    compiled, other = module.k.compile(X), module.k.with_settings(fast_math=True)
    copies = [pickle.loads(pickle.dumps(x)) for x in (module.k, compiled)]
    assert "fixed" in repr(compiled) and other(X) == 3
    module.GAIN, module.helper, module.G[1] = 5.0, lambda v: -v, 7
    for fixed in compiled, *copies:
        assert [fixed(X), fixed(X), fixed(X[::2])] == [3, 3, 3]
    assert module.k(X) == other(X) == module.k.compile(X)(X) == 2
    unpickled = copies[0]
    assert kernel(lambda x: unpickled(x) + 1)(X) == 4


@on_cpu
def test_a_c_function_has_its_globals_compiled_in(program, tmp_path):
    text = "G = np.arange({}.0)\n@kernel\ndef k() -> f64:\n    return G[5]"
    compiled, result = program(text.format(1000)).k.compile(), ctypes.c_double()
    function = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_void_p] * 2)(compiled.function_pointer())
    function((ctypes.c_void_p * 1)(ctypes.addressof(result)), (ctypes.c_int64 * 5)())
    assert result.value == 5
    header = invoke("compile", tmp_path / "program.py", "--emit", "header")
    assert "kc_k(double *result, kc_fault *fault)" in " ".join(header.out.split()).replace(
        "( ", "("
    )
    with pytest.raises(ArgumentError, match="the array 'G' that it reads"):
        program(text.format(300_000)).k.compile().function_pointer()
    assert "the array 'G'" in invoke("compile", tmp_path / "program.py", "--emit", "header").err


@pytest.mark.parametrize("command", ["run --check", "inspect", "compile"])
def test_commands_take_a_kernel_with_a_large_global(program, tmp_path, command):
    program("G = np.arange(3e5)\n@kernel\ndef k(x: f64[9]):\n    x[:] += G[:9]")
    assert invoke(*command.split(), tmp_path / "program.py").code == 0


def test_a_copy_of_a_kernel_sees_todays_globals(program):
    module = program("G = 1\n@kernel\ndef k(x):\n    return x * G")
    copies = copy.copy(module.k), copy.deepcopy([module.k])[0]
    module.G = 2
    assert [each(1) for each in copies] == [2, 2]


ANNOTATED = """
def helper(x):
    t{} = 0.1
    return t + x
@kernel
def k(x):
    return helper(x)
def plain(x):
    return x + 1
"""


@pytest.mark.parametrize(("old", "new"), [(": f32", ": f64"), (": f32", ""), ("", ": f32")])
def test_a_local_annotation_is_that_of_the_imported_text(program, tmp_path, old, new):
    def tenth(annotation):
        return float(np.float32(0.1)) if "32" in annotation else 0.1

    before = program(ANNOTATED.format(old)).k
    module = program(ANNOTATED.format(old))
    time.sleep(0.02)  # for the file system's clock
    file = tmp_path / "program.py"
    file.write_text(file.read_text().replace(f"t{old} =", f"t{new} ="))
    with pytest.raises(CompileError) as caught:
        kernel(module.helper)(0)
    assert "reload" in caught.value.hint
    assert (float(module.k(0)), kernel(module.plain)(1)) == (tenth(old), 2)
    importlib.reload(module)
    assert float(before(0)) == float(kernel(module.helper)(0)) == tenth(new)


def test_a_floats_exponent_that_keeps_changing_is_hidden(program, compiles):
    module = program("G = 0\n@kernel\ndef k(x):\n    return x ** G")
    for module.G in range(-3, 6):
        agree(module.k, 1.5)
    assert len(compiles) == 3
