"""Type hints that are meant for other tools, optional types, and `*args`."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Optional, TypeVar, Union

import numpy as np
import numpy.typing as npt
import pytest

from kernelctl import ArgumentError, CompileError, dims, f32, f64, i32, kernel
from tests.runtime.test_leaves import agree, python_calls

if TYPE_CHECKING:
    import scipy

(n,) = dims("n")
X = np.arange(4, dtype=np.float32)


class Fit(NamedTuple):
    value: float
    count: int


def hinted(parameter, result=Any):
    def doubled(x):
        twice: scipy.Array | None = x * 2
        return twice

    doubled.__annotations__ = {"x": parameter, "return": result}
    return kernel(doubled)


@pytest.mark.parametrize(
    "hint",
    [
        *(np.ndarray | None, Optional[int], Union[int, np.ndarray], Any, object, Fit),  # noqa: UP007, UP045
        *(npt.NDArray[np.float32], npt.ArrayLike, np.floating, Callable[[float], float]),
        *(tuple[np.ndarray, float], tuple[int, ...], Sequence[float], list[int], Literal[1]),
        *(TypeVar("T"), float, complex, f32[n] | f64[n], "float | np.ndarray", "Optional[int]"),
        *("scipy.sparse.csr_array", "Missing[np.float32]", "np.complexfloating[Any, Any]"),
        *("tuple[Missing, ...]", "an array of floats", "np.ndarray[Any, np.dtype[np.float32]]"),
    ],
    ids=str,
)
def test_a_hint_for_other_tools_stops_nothing(hint):
    made = hinted(hint, hint)
    assert made(X).tolist() == made.reference(X).tolist() == [0, 2, 4, 6]


@pytest.mark.parametrize(
    "hint", [f32[n * n], f32[n * n] | None, "f32[n * n] | None", "f33[n]", "f32[n", "Const[Fit]"]
)
def test_a_mistake_in_our_own_types_is_an_error(hint):
    for made in (
        hinted(hint),
        hinted(Any, hint if "Const" not in str(hint) else tuple[f32[-1], Any]),
    ):
        with pytest.raises(CompileError):
            made(X)


@pytest.mark.parametrize("hint", [f32[n] | None, Optional[f32[n]], "None | f32[n]", f32[n]])  # noqa: UP045
def test_an_optional_type_holds_unless_none_is_given(hint):
    def total(x: f32[n], weights=None):
        return x.sum() if weights is None else x @ weights

    total.__annotations__["weights"] = hint
    made = kernel(total)
    caller = kernel(lambda x: (made(x), made(x, x)))
    assert [made(X), made(X, X), made(X, None), made.compile()(X)] == [6, 14, 6, 6]
    assert caller(X) == caller.reference(X) == (6, 14)
    with pytest.raises(ArgumentError, match="axis 0 must have length 4"):
        made(X, X[1:])


def test_pythons_own_types_convert_numbers_and_let_the_rest_pass():
    @kernel
    def scaled(x: float, by: int = None) -> float:  # noqa: RUF013
        return x if by is None else x * by

    for _ in range(2):
        assert (type(scaled(1)), scaled(np.float32(0.5), np.int8(3))) == (float, 1.5)
        assert scaled(X, 2).dtype == np.float32 and scaled((1, 2)) == (1, 2)
    with pytest.raises(ArgumentError, match="must be an integer"):
        scaled(1.0, 2.5)


def test_a_result_hint_converts_only_where_it_names_our_types():
    def mixed(x) -> tuple[np.ndarray, i32]:
        return x, 2.5

    def foreign(x) -> tuple[np.ndarray, int]:
        return x, 2.5

    def named(x) -> tuple[float, int]:
        return Fit(x[1], 2)

    assert type(kernel(mixed)(X)[1]) is type(kernel(mixed).reference(X)[1]) is np.int32
    assert kernel(foreign)(X)[1] == 2.5 and kernel(named)(X).count == 2


def summed(first, *rest: float, scale=1):
    total = first
    for item in rest:
        total = total + item
    return total * scale, len(rest)


def test_a_kernel_takes_star_args():
    made = kernel(summed)
    for arguments in (1,), (1, 2.5), (X, 2, X):
        agree(made, *arguments, scale=2)
    agree(kernel(lambda *items: items[1].value), None, Fit(1.5, 2))
    assert kernel(lambda x: made(x, 1, 2))(3) == kernel(lambda x: made(x, 1, 2)).reference(3)
    assert made.compile(1, 2)(3, 4) == (7, 1)
    with pytest.raises(ArgumentError, match="no argument 'rest'"):
        made(1, rest=(2,))


@pytest.mark.cpu_only
def test_star_args_have_a_native_entry():
    made = kernel(summed)
    made(X, 2, X)
    assert python_calls(made, X, 3, X) == 0
