"""Objects, enums and functions as arguments: what compiles, is warm, and is never stale."""

import enum
import functools
import gc
import math
import pickle
import sys
import weakref
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest

from kernelctl import ArgumentError, CompileError, f32, kernel
from kernelctl.runtime import compilation
from tests.runtime.test_leaves import python_calls
from tests.support.language import cpu_only

X = np.arange(5.0)
OFFSET = 1.0


class Pair(NamedTuple):
    x: np.ndarray
    k: float

    def scaled(self):
        return self.x.sum() * self.k


@dataclass
class Model:
    x: np.ndarray
    k: float
    place: Path = Path("unread")

    def scaled(self):
        return self.x.sum() * self.k


class Mode(enum.Enum):
    FAST = "fast"
    SLOW = "slow"


@pytest.fixture
def lowerings(monkeypatch):
    seen, lower = [], compilation.lower_with_dependencies
    monkeypatch.setattr(
        compilation, "lower_with_dependencies", lambda *x: seen.append(x) or lower(*x)
    )
    return seen


def scaled(p):
    return p.scaled()


def shifted(value, by=2):
    return value + by + OFFSET


def apply(x, f=shifted):
    return f(x[1]) + f(x[2])


def adder(k, table=X):
    return lambda value, sign=1: sign * value + k + table[1]


def countdown():
    def total(n):
        return n + total(n - 1) if n > 0 else 0.0

    return total


@pytest.mark.parametrize(
    "function",
    [
        shifted,
        lambda value: value * 2,
        adder(3.0),
        functools.partial(shifted, by=5),
        functools.partial(math.hypot, 3.0),
        math.sqrt,
        np.exp,
        abs,
        np.float32,
    ],
)
def test_a_function_is_an_argument(function):
    made, expected = kernel(apply), pytest.approx(apply(X, function), rel=1e-15)
    assert [run(X, function) for run in (made, made, made.reference)] == [expected] * 3


@pytest.mark.parametrize(
    "text",
    [
        "f = lambda v: -v @ v",
        "import numpy; f = lambda v, k=2: numpy.exp(v[1:-1] / k).sum() ** 2 - abs(v[0])",
        "f = lambda v: v[::2].sum(axis=0) if v[1] > 0 else 1.5 * v[None, :][0, -1]",
        "f = (lambda k: lambda v, *, by=None: (k, v[1])[1] if by is None else k)(3.0)",
    ],
)
def test_a_lambda_needs_no_source(text):
    exec(text, scope := {})
    made, function = kernel(lambda f, x: f(x)), scope["f"]
    for x in X, -X:
        assert made(function, x) == pytest.approx(function(x), rel=1e-14)
        assert made.reference(function, x) == function(x)


def test_a_lambda_that_cannot_be_recovered_says_so():
    with pytest.raises(CompileError, match="source of '<lambda>' cannot be found"):
        kernel(apply)(X, eval("lambda v: sum(v for _ in range(2))"))


def test_kernels_methods_defaults_and_types_are_arguments():
    made = kernel(apply)
    assert made(X) == made(X, kernel(shifted)) == made.reference(X, kernel(shifted)) == apply(X)
    assert kernel(lambda f: f())(Model(X, 2.0).scaled) == 20
    zeros = kernel(lambda n, dtype=np.float32: np.zeros(n, dtype))
    for dtype in np.int8, np.dtype("u2"), f32, float, pickle.loads(pickle.dumps(np.dtype("i4"))):
        assert zeros(2, dtype).dtype == zeros.reference(2, dtype).dtype == np.dtype(dtype)
    assert zeros(2).dtype == np.float32


@cpu_only
def test_a_closure_may_call_itself():
    assert kernel(apply)(X, countdown()) == apply(X, countdown())


def test_a_numba_function_is_an_argument():
    numba = pytest.importorskip("numba")
    assert kernel(apply)(X, numba.njit(shifted)) == apply(X)


def test_new_values_and_fresh_closures_compile_nothing(lowerings):
    made, choose = kernel(apply), kernel(lambda mode: (mode is Mode.FAST, mode))
    for k in range(4):
        assert made(X, adder(k, X * k)) == apply(X, adder(k, X * k))
        assert made(X, lambda value, k=k: value * k) == 3 * k
    assert [choose(x) for x in Mode] == [(True, Mode.FAST), (False, Mode.SLOW)]
    assert len(lowerings) == 3


@cpu_only
def test_warm_calls_have_no_python_frame_and_keep_nothing():
    x = X.copy()
    calls = [
        (kernel(scaled), Model(x, 2.0)),
        (kernel(scaled), Pair(x, 2.0)),
        (kernel(lambda p: Pair(p[0].x, p[1])), (SimpleNamespace(x=x), 1.0)),
        (kernel(lambda mode: mode), Mode.SLOW),
        (kernel(apply), X, adder(1.0, x)),
        (kernel(apply), X, functools.partial(shifted, by=5)),
    ]
    for made, *arguments in calls:
        made(*arguments)
        gc.collect()
        count = sys.getrefcount(x)
        assert python_calls(made, *arguments) == 0 and sys.getrefcount(x) == count
    view = kernel(lambda p: p.x[1:])
    assert all(np.shares_memory(view(Model(x, 1.0)), x) for _ in range(2))
    captured = X.copy()
    alive, made = weakref.ref(captured), kernel(apply)
    made(X, adder(1.0, captured))
    del captured
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize("cls", [Pair, Model])
def test_a_patched_method_is_never_stale(cls, monkeypatch):
    made, truth = kernel(scaled), kernel(lambda p: 1 if p else 0)
    p = cls(X, 2.0)
    assert [made(p), made(p), truth(p), truth(p)] == [20, 20, 1, 1]
    monkeypatch.setattr(cls, "scaled", lambda self: self.k)
    monkeypatch.setattr(cls, "__bool__", lambda self: self.k > 5, raising=False)
    assert [made(p), made(p), truth(p)] == [2, 2, 0]
    monkeypatch.setattr(cls.scaled, "__code__", (lambda self: -self.k).__code__)
    assert made(p) == -2


def test_an_attribute_that_hides_a_method_is_seen():
    model = Model(X, 2.0)
    made, of_global = kernel(scaled), kernel(lambda: model.scaled())
    assert [made(model), made(model), of_global(), of_global()] == [20] * 4
    model.scaled = lambda: 7
    assert made(model) == of_global() == 7


def test_what_a_function_argument_reads_is_never_stale(monkeypatch):
    made = kernel(apply)
    for offset in range(5):
        monkeypatch.setitem(globals(), "OFFSET", float(offset))
        assert made(X, shifted) == made(X, shifted) == apply(X, shifted)


def test_a_field_that_no_kernel_can_take_matters_only_if_it_is_read():
    loop = SimpleNamespace(k=1)
    loop.next = loop
    assert kernel(lambda p: p.k)(loop) == 1
    with pytest.raises(CompileError, match=r"'place' is a \w*Path, which a kernel cannot take"):
        kernel(lambda p: p.place)(Model(X, 1.0))


def test_a_named_result_is_a_whole_instance():
    made = kernel(lambda k: Pair(k, k + 1))
    assert {made(1), made(1), (1, 2)} == {Pair(1, 2)} and made(1).k == 2


def remade(p, mode):
    return Pair(p.x, p.scaled()), mode is Mode.SLOW


def test_pickled_kernels_take_and_give_the_programs_classes():
    made, arguments = kernel(remade), (Model(X, 2.0), Mode.SLOW)
    for each in made, made.compile(*arguments):
        pair, is_slow = pickle.loads(pickle.dumps(each))(*arguments)
        assert (type(pair), pair.k, is_slow) == (Pair, 20, True)
    assert pickle.loads(pickle.dumps(made)).reference(*arguments)[1]
    assert pickle.loads(pickle.dumps(kernel(apply)))(X) == apply(X)


def test_a_compiled_kernel_keeps_its_function():
    compiled = kernel(apply).compile(X, adder(1.0))
    assert compiled(X, adder(2.0)) == apply(X, adder(2.0))
    with pytest.raises(ArgumentError, match="'f' must be <lambda>"):
        compiled(X, shifted)


def test_a_call_sees_changes_inside_a_class_or_a_dtype():
    @dataclass
    class Step:
        size: float = 1.0

    class Failure(KeyError):
        pass

    dtype = np.dtype([("a", "i4"), ("b", "f8")])

    def seen():
        try:
            raise Failure
        except KeyError:
            caught = 1
        except LookupError:
            caught = 2
        return Step().size, caught, np.zeros(1, dtype)["a"].dtype == np.int32

    compiled = kernel(seen)
    assert compiled() == compiled() == seen() == (1, 1, True)
    Step.__init__.__defaults__ = (5.0,)
    assert compiled() == seen() == (5, 1, True)
    Failure.__bases__ = (IndexError,)
    assert compiled() == seen() == (5, 2, True)
    dtype.names = "b", "a"
    assert compiled() == seen() == (5, 2, False)
