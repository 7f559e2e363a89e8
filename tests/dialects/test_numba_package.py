"""The decorators, types and options of `kernelctl.numba`."""

import pickle
import subprocess
import sys
import warnings
from collections import namedtuple

import numpy as np
import pytest

import kernelctl as kc
from kernelctl import numba as nb
from kernelctl.numba import float32, float64, int32, njit, types
from kernelctl.numba.core.errors import TypingError
from kernelctl.numba.extending import intrinsic, overload, register_jitable

SCALE = 2


def test_it_imports_neither_numba_nor_the_compiler():
    program = "import sys, kernelctl.numba.core.types; print(sorted({*sys.modules} & {%s}))"
    program %= "'numba', 'llvmlite', 'kernelctl.frontend.context'"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"


@pytest.mark.parametrize(
    "signature",
    ["f4(i4, f8[:, ::1])", float32(int32, float64[:, ::1]), "f4(intc, Array(double, 2, 'C'))"],
)
def test_a_signature_converts_and_refuses(signature):
    function = njit(signature)(lambda n, a: n / a.size)
    matrix = np.ones((2, 5))
    assert function(2**32 + 1, matrix) == function(1.9, matrix) == float(np.float32(0.1))
    assert function.signatures == [(int32, types.Array(float64, 2, "C"))]
    for wrong in matrix.T, matrix.astype(np.float32), matrix[0], 1.0:
        with pytest.raises(TypeError, match="No matching definition"):
            function(1, wrong)


def test_the_best_of_several_signatures_is_chosen():
    square = njit(["i4(i4)", "f4(f4)", "f8(f8)", "c16(c16)"])(lambda x: x * x)
    assert square(np.int16(-3)) == 9 and square(np.int32(2**16)) == 0
    assert square(2**16) == 2.0**32 and isinstance(square(2**16), float)
    assert square(np.float32(0.1)) == float(np.float32(0.1) ** 2)


def test_text_reaches_only_types():
    for text in "f8(open('x'))", "f8(f8).__class__", "f8(", "f8(real)":
        with pytest.raises(TypeError):
            njit(text)


def test_optional_and_tuple_signatures_and_locals():
    @njit(types.UniTuple(float64, 2)(nb.optional(float32)), locals={"count": nb.uint8})
    def pair(x):
        count = 250
        count += 10
        return (0 if x is None else x), count

    assert pair(None) == pair.reference(None) == (0.0, 4.0)
    assert pair(0.1) == pair.reference(0.1) == (float(np.float32(0.1)), 4.0)


def test_globals_are_frozen_at_each_signature(monkeypatch):
    scaled = njit(lambda x: x * SCALE)
    powers = []
    for power in 1, 2:
        powers.append(njit("i8(i8)")(lambda x: x**power))  # noqa: B023
    assert [function(3) for function in powers] == [3, 9]
    assert scaled(1) == 2
    monkeypatch.setitem(globals(), "SCALE", 3)
    assert (scaled(1), scaled.py_func(1), scaled(1.0)) == (2, 3, 3.0)
    assert scaled.signatures == [(nb.int64,), (float64,)]


def test_thread_functions():
    count, before = njit(lambda: nb.get_num_threads()), nb.config.NUMBA_NUM_THREADS
    try:
        assert count() == nb.get_num_threads()
        nb.set_num_threads(1)
        assert count() == 1
        with pytest.raises(ValueError, match="between 1 and"):
            nb.set_num_threads(before + 1)
    finally:
        kc.set_thread_count(None)


def test_overlapping_arguments_do_not_warn():
    @njit
    def shift(a, b):
        for i in range(len(a)):
            a[i] = b[i] + 1

    x = np.zeros(4)
    with warnings.catch_warnings(action="error"):
        shift(x[1:], x[:-1])
    assert x.tolist() == [0, 1, 2, 3]


def test_ufuncs_and_stencils_have_numbas_rules():
    @nb.vectorize(["u1(u1, u1)"], target="parallel", cache=True)
    def mean(a, b):
        return (a + b) // 2 + 256

    @nb.guvectorize([(nb.uint8[:], nb.int64[:])], "(n)->()", nopython=True)
    def total(a, out):
        out[0] = 0
        for value in a:
            out[0] += value + value

    pixels = np.uint8([200, 200, 100])
    assert mean(pixels, pixels).tolist() == [200, 200, 100]
    assert total(pixels) == 1000
    assert nb.stencil(lambda a: a[-1] + a[1])(pixels).tolist() == [0, 300, 0]


def test_extending_and_object_mode_are_refused_by_name():
    def stub(x):
        pass

    @overload(stub)
    def implementation(x):
        return lambda x: x

    @intrinsic
    def raw(context):
        pass

    @njit
    def escapes():
        with nb.objmode():
            pass

    for function in njit(lambda: stub(1)), njit(lambda: raw()):
        with pytest.raises(TypingError, match=r"numba\.extending"):
            function()
    for function in escapes, nb.jit(forceobj=True)(lambda: 1):
        with pytest.raises(TypingError, match="object mode"):
            function()


def test_a_jitable_function_follows_its_caller():
    @register_jitable
    def double(x):
        return x + x

    assert njit(lambda x: double(x))(np.uint8(200)) == 400
    assert kc.kernel(lambda x: double(x))(np.uint8(100)).dtype == np.uint8


def test_unknown_options_are_an_error():
    with pytest.raises(KeyError, match="paralel"):
        njit(paralel=True)


def test_a_module_with_optional_cuda_and_extension_code_imports():
    from kernelctl.numba import cuda
    from kernelctl.numba.core import cgutils
    from kernelctl.numba.experimental import structref

    @cuda.jit("void(f4[:])")
    def on_device(x):
        x[cuda.grid(1)] = 0

    class Proxy(structref.StructRefProxy):
        pass

    structref.define_proxy(Proxy, structref.register(type("Kind", (types.StructRef,), {})), ["x"])
    assert not cuda.is_available()
    with pytest.raises(TypingError, match=r"numba\.cuda"):
        on_device[1, 1](np.ones(1))
    for use in Proxy, cgutils.alloca_once:
        with pytest.raises(TypingError, match=r"numba\.extending"):
            use(1)


def test_the_longer_names_that_libraries_import():
    from kernelctl.numba.core.registry import CPUDispatcher
    from kernelctl.numba.np.numpy_support import as_dtype
    from kernelctl.numba.np.ufunc.dufunc import DUFunc

    assert [as_dtype(x) for x in (float32, nb.boolean)] == [np.float32, np.bool_]
    assert nb.np.numpy_support.from_dtype(np.dtype("i4")) == int32
    assert [hasattr(x, "dtype") for x in (float32, float32[:])] == [False, True]
    assert isinstance(njit(lambda: 1), CPUDispatcher)
    assert isinstance(nb.vectorize(lambda x: x), DUFunc)


def test_internals_are_refused_at_their_use():
    from kernelctl.numba.core.imputils import lower_builtin
    from kernelctl.numba.core.typing.typeof import typeof_impl
    from kernelctl.numba.np.linalg import _LAPACK

    from kernelctl.numba.extending import models, overload_method, register_model

    def stub():
        pass

    for register in lower_builtin(stub, types.Any), typeof_impl.register(dict), overload(np.sum):
        assert register(len) is len
    register_model(types.Type)(type("Model", (models.StructModel,), {}))
    overload_method(types.Array, "twice")(lambda a: lambda a: 2 * a)
    for use in _LAPACK, njit(lambda: _LAPACK()), njit(lambda: stub()):
        with pytest.raises(TypingError, match=r"numba\.extending"):
            use()
    with pytest.raises(TypingError, match="no attribute 'twice'"):
        njit(lambda a: a.twice())(np.ones(1))


@njit
def doubled(x):
    return x + x


def test_an_unpickled_dispatcher_finds_its_function():
    copy = pickle.loads(pickle.dumps(doubled))
    assert (copy(np.uint8(200)), copy.py_func) == (400, doubled.py_func)
    assert pickle.loads(pickle.dumps(copy)).py_func is doubled.py_func
    with pytest.raises(AttributeError, match="cannot be imported"):
        _ = pickle.loads(pickle.dumps(njit(lambda: 1))).py_func


def test_a_decorator_inside_a_function_is_refused_as_one():
    with pytest.raises(TypingError, match="a decorator, which works only on the host"):
        njit(lambda x: nb.stencil(lambda a: a[-1] + a[1])(x))(np.ones(3))


def test_pndindex_and_nditer():
    @njit
    def numbered(a):
        for i, j in nb.pndindex(a.shape):
            a[i, j] = 10 * i + j
        return [k * x for k, x in enumerate(np.nditer(a))]

    for engine in numbered, numbered.reference:
        assert engine(np.zeros((2, 2))) == [0, 1, 20, 33]
        assert engine(np.zeros((2, 2), order="F")) == [0, 10, 2, 33]


def test_flags_tell_contiguity():
    def layouts(a):
        return a.flags.c_contiguous, a.flags.f_contiguous, a[:, 1:].flags.contiguous

    jitted, grid = njit(layouts), np.ones((4, 3))
    for a in grid, grid.T, grid[::2], grid[:1], grid[::2][:0]:
        assert jitted(a) == jitted.reference(a) == layouts(a)


def test_hashes_are_pythons():
    def hashes(n, big, x):
        return hash(n), hash(big), hash(x), hash((n, (x, True), ()))

    cases = [(-1, 2**64 - 1, -0.1), (-(2**63), 2**61 - 1, 5e-324), (7, 0, -np.inf), (0, 1, 1e300)]
    for compiled in njit(hashes), kc.kernel(hashes):
        for n, big, x in cases:
            arguments = n, np.uint64(big), x
            assert compiled(*arguments) == compiled.reference(*arguments) == hashes(*arguments)
    with pytest.raises(TypingError, match="numbers and tuples"):
        njit(lambda: hash("text"))()
    with pytest.raises(TypingError, match="plain tuples"):
        njit(lambda x: hash(x))(namedtuple("Point", "x")(1))


def test_a_gufunc_without_outputs_gives_an_empty_tuple():
    @nb.guvectorize(["(f8[:], f8[:])"], "(n), (k)")
    def add_first(x, out):
        out[0] += x[0]

    out = np.zeros((2, 1))
    for engine in add_first, add_first, add_first.reference:
        assert engine(np.ones((2, 3)), out) == ()
    assert out.tolist() == [[3], [3]]
