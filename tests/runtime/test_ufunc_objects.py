"""What a ufunc is beside its calls: NumPy's protocols, pickling, globals, and Numba's own."""

import pickle

import numpy as np
import pytest

import kernelctl as kc
from kernelctl import guvectorize, kernel, stencil, vectorize
from kernelctl.ir.types import BOOL, C64, C128, F32, F64, I64
from kernelctl.language.mapped import Loop
from tests.support.language import assert_same

GAIN = 2
X = np.arange(6.0).reshape(2, 3)


@vectorize(["f4(f4, f4)", "f8(f8, f8)"], identity=0)
def mixed(x, y):
    """A weighted sum."""
    return x + GAIN * y


@guvectorize([(kc.f64[:], kc.f64[:])], "(n) -> ()")
def spread(x, out):
    out[0] = x.max() - x.min()


def test_attributes():
    assert (mixed.nin, mixed.nout, mixed.nargs, mixed.identity) == (2, 1, 3, 0)
    assert (mixed.__name__, mixed.__doc__, mixed.signature) == ("mixed", "A weighted sum.", None)
    assert (mixed.types, spread.types, spread.signature) == (
        ["ff->f", "dd->d"],
        ["d->d"],
        "(n)->()",
    )


@pytest.mark.parametrize(
    ("signature", "loops"),
    [
        ("boolean(i8, float32)", [Loop((I64, F32), (BOOL,))]),
        ("f8, f32", [Loop((F64, F32))]),
        ((np.float32, int), [Loop((F32, I64))]),
        ("f8(complex128, c8)", [Loop((C128, C64), (F64,))]),
        ("f8(datetime64, f8)", []),
    ],
)
def test_signatures(signature, loops):
    assert list(vectorize(signature)(lambda x, y: x).mapped.loops) == loops


@pytest.mark.parametrize(
    ("decorator", "problem"),
    [
        (vectorize("f8(f8)"), "does not fit"),
        (vectorize("f8(f8[:], f8)"), "does not fit"),
        (vectorize("real(f8, f8)"), "'real' is not a type"),
        (vectorize(identity="zero"), "identity must be a number"),
        (guvectorize("(n)->n"), "is not a layout"),
        (guvectorize("(n)->(n),(n)"), "has 2 parameters"),
        (stencil(neighborhood=(-1, 1)), "is not a neighborhood"),
        (stencil(standard_indexing=["x"]), "first parameter"),
    ],
)
def test_bad_declarations(decorator, problem):
    with pytest.raises(kc.ArgumentError, match=problem):
        decorator(lambda x, y: x)


def test_globals_are_todays_until_it_is_pickled(monkeypatch):
    caller, copy = kernel(lambda x: mixed(x, x)), pickle.loads(pickle.dumps(mixed))
    assert mixed(X, X)[0, 1] == caller(X)[0, 1] == 3
    fixed = pickle.loads(pickle.dumps(caller))
    monkeypatch.setitem(globals(), "GAIN", 5)
    assert mixed(X, X)[0, 1] == caller(X)[0, 1] == 6
    assert copy(X, X)[0, 1] == fixed(X)[0, 1] == pickle.loads(pickle.dumps(copy))(1.0, 1.0) == 3


def test_another_class_takes_the_call():
    class Base:
        def __array_ufunc__(self, ufunc, method, *inputs, **options):
            return type(self), ufunc, method, len(inputs), sorted(options)

    class Derived(Base):
        pass

    class Unwilling:
        __array_ufunc__ = None

    assert mixed(Base(), Derived(), X) == (Derived, mixed, "__call__", 2, ["out"])
    assert mixed.reduce(Base(), initial=1)[2:] == ("reduce", 1, ["axis", "dtype", "initial"])
    with pytest.raises(TypeError, match="Unwilling"):
        mixed(X, Unwilling())


def test_a_masked_array_keeps_its_mask():
    assert mixed(np.ma.masked_less(X[0], 1), 1.0).tolist() == [None, 3, 4]


def test_another_librarys_array_is_taken_where_it_lies():
    class Tensor:
        def __init__(self, array):
            self.shape, self.ndim = array.shape, array.ndim
            self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    out = Tensor(written := np.zeros((2, 3)))
    mixed(Tensor(X), Tensor(X[:1]), out=out)
    assert_same(written, X + 2 * X[:1])
    assert_same(mixed(Tensor(X), 1.0), X + 2)
    assert_same(mixed.reduce(Tensor(X), 1), 2 * X.sum(1))


def test_dask():
    blocks = pytest.importorskip("dask.array").from_array(X, chunks=(1, 3))
    assert_same(mixed(blocks, 1.0).compute(), X + 2)
    assert_same(spread(blocks).compute(), [2.0, 2.0])


def test_pandas():
    series = pytest.importorskip("pandas").Series([1.0, 2.0], index=["a", "b"])
    assert mixed(series, series[::-1]).to_dict() == {"a": 3, "b": 6}


def test_xarray():
    xarray = pytest.importorskip("xarray")
    table = xarray.DataArray(X, dims=("row", "column"))
    assert mixed(table, table.T).identical(3 * table)
    assert xarray.apply_ufunc(spread, table, input_core_dims=[["row"]]).values.tolist() == [3] * 3


def test_numbas_own_keep_their_meaning_in_a_kernel():
    numba = pytest.importorskip("numba")
    narrow = numba.vectorize(["i1(i8)"])(lambda x: x * 100)
    wide = numba.vectorize(lambda x: x + x)
    window = numba.stencil(lambda a: a[-1:2].sum() * 0.5, neighborhood=((-1, 1),))

    @numba.guvectorize(["void(i8[:], i8[:], i8[:])"], "(n),()->(n)")
    def shifted(x, by, out):
        out[:] = x + by[0]

    def each(x):
        return narrow(x), wide(x), window(x), shifted(x, 3)

    x = np.uint8([1, 200, 3, 4])
    for engine in kernel(each), kernel(each).reference:
        for found, wanted in zip(engine(x), each(x), strict=True):
            assert_same(found, wanted)


def test_repeated_folds_and_lists_follow_their_operands():
    minus, x = vectorize(lambda a, b: a - b), np.arange(6.0).reshape(2, 3)
    for _ in range(2):
        for array, options in (x, {}), (x[0], {}), (x, {"axis": -1}), (x.astype("i4"), {}):
            assert_same(
                minus.reduce(array, **options),
                np.subtract.reduce(array, dtype=array.dtype, **options),
            )
        assert_same(minus.reduce(x, keepdims=True), np.subtract.reduce(x, keepdims=True))
        assert_same(minus.accumulate(x), np.subtract.accumulate(x))
        assert_same(minus([[1], [2]], (0.5, 1.5)), np.subtract([[1], [2]], (0.5, 1.5)))
        with pytest.raises(TypeError, match="a ufunc takes"):
            minus(["a"], [1])
