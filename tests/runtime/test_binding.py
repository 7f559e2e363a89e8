import array
import math

import numpy as np
import pytest

from kernelctl import ArgumentError, Const, dims, f32, kernel
from kernelctl.frontend.source.sources import parse_type
from kernelctl.ir.signature import MAX_DIMENSION
from kernelctl.runtime.binding import bind
from kernelctl.runtime.dimensions import solve_dimensions
from kernelctl.runtime.scalars import convert_scalar

(n,) = dims("n")
X = np.arange(4, dtype=np.float32)


@kernel
def scale(x: f32[n], /, y: f32[n], a: f32 = 2.0, *, tile: Const[int] = 8):
    for i in range(n):
        y[i] = a * x[i] + tile


@kernel
def untyped(value):
    pass


class OnlyDLPack:
    def __init__(self, array):
        self.array, self.__dlpack_device__ = array, array.__dlpack_device__

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


class NotOnTheHost:
    def __dlpack__(self, **options):
        raise BufferError("it is on a device")


def test_keywords_and_defaults():
    call = bind(scale, [X], {"tile": np.int8(4), "y": X})
    assert list(call.values) == ["x", "y", "a", "tile"]
    assert repr(call.values["a"]) == "np.float32(2.0)"
    assert call.sizes == {"n": 4}
    assert repr(call.specialisation.constants) == "(('tile', 4),)"


@pytest.mark.parametrize("wrap", [memoryview, OnlyDLPack, lambda x: x.view(np.recarray)])
def test_arrays_are_not_copied(wrap):
    y = np.zeros(8, np.float32)
    scale(array.array("f", X), wrap(y[::-2]))
    assert y.tolist() == [0, 14, 0, 12, 0, 10, 0, 8]


@pytest.mark.parametrize(
    ("args", "kwargs", "words"),
    [
        ([X], {}, ["missing", "'y' (f32[n])"]),
        ([X, X, 1, 2], {}, ["at most 3", "got 4"]),
        ([X, X], {"tiel": 1}, ["'tiel'", "did you mean 'tile'"]),
        ([X, X], {"n": 4}, ["'n'", "dimension"]),
        ([X, X], {"y": X}, ["'y'", "both"]),
        ([], {"x": X, "y": X}, ["'x'", "by position"]),
        ([X.astype("f8"), X], {}, ["'x'", "float32", "float64"]),
        ([X.astype(">f4"), X], {}, ["'x'", "native-endian", "byte-swapped"]),
        ([X[None], X], {}, ["'x'", "1-dimensional", "(1, 4)"]),
        ([X, X[:3]], {}, ["'y'", "(3,)", "length 4", "n = 4 from 'x'"]),
        ([[1.0], X], {}, ["'x'", "an array", "list"]),
        ([X[0], X], {}, ["'x'", "an array", "float32 0.0"]),
        ([NotOnTheHost(), X], {}, ["'x'", "host memory", "on a device"]),
        ([X, np.frombuffer(bytes(16), np.float32)], {}, ["'y'", "writable", "read-only"]),
        ([X, X, X], {}, ["'a'", "a number", "an array"]),
        ([X, X, "1"], {}, ["'a'", "a number", "'1'"]),
        ([X, X, 1e39], {}, ["'a'", "fit f32", "1e+39"]),
        ([X, X], {"tile": 1.5}, ["'tile'", "an integer", "1.5"]),
    ],
)
def test_errors_name_the_argument_what_was_expected_and_what_came(args, kwargs, words):
    scale(X, X.copy())  # so that the native entry sees the bad call first
    for call in (scale, scale.reference):
        with pytest.raises(ArgumentError) as caught:
            call(*args, **kwargs)
        assert [word for word in words if word not in str(caught.value)] == []


@pytest.mark.parametrize(
    ("value", "type"),
    [
        (True, "bool"),
        (1, "int"),
        (1.0, "float"),
        (np.float64(1), "f64"),
        (np.uint8(1), "u8"),
        (np.zeros((2, 3), bool), "b8[:, :]"),
    ],
)
def test_an_unannotated_parameter_takes_the_type_of_its_argument(value, type):
    assert str(dict(bind(untyped, [value], {}).specialisation.types)["value"]) == type


@pytest.mark.parametrize(
    "value", [1 << 64, np.datetime64(1, "s"), np.zeros(2, "m8[s]"), np.zeros(2, ">i4")]
)
def test_an_unannotated_parameter_refuses_what_the_language_lacks(value):
    with pytest.raises(ArgumentError, match="'value'"):
        bind(untyped, [value], {})


@pytest.mark.parametrize(
    ("type", "good", "bad"),
    [
        ("u8", [0, 255, True, np.int64(7)], [-1, 256, 1.0, np.int64(300)]),
        ("u64", [(1 << 64) - 1], [1 << 64, np.int8(-1)]),
        ("int", [-(1 << 63)], [1 << 63, 10**5000, np.timedelta64(1, "s"), None]),
        ("bool", [True, np.False_, 1], [2, 0.5]),
        ("f32", [math.inf, float(np.finfo("f4").max), 3], [3.41e38, 10**400, 1j]),
        ("float", [1e308, np.float32(0.5)], [10**400]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_scalars_must_fit(type, good, bad):
    assert [convert_scalar("a", parse_type(type), value) for value in good] == good
    for value in bad:
        with pytest.raises(ArgumentError, match="'a' must"):
            convert_scalar("a", parse_type(type), value)


def solve(extents, **options):
    arrays = zip("abc", extents.items(), strict=False)
    typed = {name: (parse_type(f"f32[{text}]"), shape) for name, (text, shape) in arrays}
    return solve_dimensions(typed, **options)


def test_affine_dimensions_are_solved():
    assert solve({"2 * n + 1": (7,)}) == {"n": 3}
    assert solve({"m + n": (9,), "n - 2, 3": (2, 3)}) == {"m": 5, "n": 4}
    assert solve({"m + n, m - n": (9, 1)}) == {"m": 5, "n": 4}
    assert solve({":, n": (2, 0)}) == {"a.shape0": 2, "n": 0}
    assert solve({"m + n, k": (9, 1)}, partial=True) == {"k": 1}
    assert solve({"m + n": (9,)}, known={"m": 2}) == {"m": 2, "n": 7}


@pytest.mark.parametrize(
    ("extents", "message"),
    [
        ({"n + 1": (0,)}, "'a'.* n = -1.*negative"),
        ({"2 * n": (7,)}, "'a'.*no whole number n"),
        ({"m + n": (7,)}, "'a'.*m and n cannot be solved"),
        ({"n + 1": (4,), "n": (4,)}, "'a'.*length 5"),
        ({"n": (1,), "n - 2": (0,)}, "'b'.*length -1"),
        ({"n, 3": (5, 4)}, "'a'.*axis 1 must have length 3"),
        ({":": (MAX_DIMENSION + 1,)}, "'a'.*at most"),
    ],
)
def test_dimensions_that_do_not_fit(extents, message):
    with pytest.raises(ArgumentError, match=message):
        solve(extents)


def test_a_default_of_none_suits_any_parameter():
    def weighted(x, weights=None):
        return x.sum() if weights is None else (x * weights).sum()

    def annotated(x, weights: f32[n] = None):
        return weighted(x, weights)

    assert kernel(annotated)(X) == X.sum()
    assert kernel(weighted)(X, X) == (X * X).sum()
    assert kernel(weighted)(X) == X.sum()


def test_an_int_may_need_all_64_bits():
    def halves(state: int, other):
        return state >> 1, other >> 1, state

    made = kernel(halves)
    for call in made, made.reference, made.compile(1, 1), made.compile(2**63, 2**63):
        for values in [(2**64 - 1, 5), (-5, 2**63), (2**63, 2**63), (3, -4)] * 2:
            assert repr(call(*values)) == repr(halves(*values))
        for values in (2**64, 0), (0, -(2**63) - 1):
            with pytest.raises(OverflowError, match="must fit int") as caught:
                call(*values)
            assert isinstance(caught.value, ArgumentError)
