"""`np.searchsorted` and `np.interp` give NumPy's values, dtypes and errors."""

import numpy as np
import pytest

from kernelctl import CompileError, KernelFault
from tests.arrays.support import Plan, assert_like_numpy, numbers, returning
from tests.support.language import build, edges
from tests.support.language_files import lowered


@pytest.mark.parametrize(
    ("held", "sought"), [("f32", "f64"), ("i8", "u8"), ("i64", "u64"), ("b8", "b8")]
)
def test_searchsorted(held, sought):
    expressions = """
        np.searchsorted(a, v)
        a.searchsorted(v, side="right")
        np.searchsorted(a[::-1], v, "right", order)
        np.searchsorted(a, 0.1, "right") + np.searchsorted(a, 300)
    """
    searched = build(returning("a, v, order", expressions))
    tied, keys = np.sort(np.tile(edges(held), 2)), np.tile(edges(sought), (3, 1)).T
    for size in 0, 1, 2, 3, len(tied):
        assert_like_numpy(searched, tied[-size:][:size], keys, np.arange(size)[::-1].copy())


def test_interp_has_numpys_bits():
    expressions = "np.interp(x, xp, fp)\nnp.interp(x, xp, fp, -7, right=x[3])\nnp.interp(1, xp, fp)"
    interpolated = build(returning("x, xp, fp", expressions))
    rng, special = np.random.default_rng(0), [np.nan, np.inf, -np.inf]
    for size in (1, 2, 3, 9, 40) * 4:
        xp = np.sort(rng.choice([*rng.normal(size=size), 0, 1, *special[1:]], size))
        fp = rng.choice([*rng.normal(size=4), *special], size).astype(np.float32)
        assert_like_numpy(interpolated, np.array([*rng.normal(size=70), *special, *xp]), xp, fp)


def test_a_store_may_overwrite_what_is_searched():
    text = """
        def overwritten(a, fp, grid):
            a[:] = np.searchsorted(a, a[::-1] - 1)
            fp[:] = np.interp(a * 0.9, np.arange(len(fp)), fp)
            grid[:] = np.interp(grid, (-5, 0, 2, 5), grid[0])
    """
    assert_like_numpy(text, np.arange(99), numbers(99), numbers((9, 4)))


def test_a_search_fuses_with_its_expression():
    text = "def fused(x, xp, fp):\n    return np.interp(x * 2 + 1, xp, fp) - x"
    plan = Plan(text, *[np.arange(9.0) for _ in range(3)])
    assert (plan.nests, plan.allocated_ranks) == (1, [1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("np.interp(x, x, x[1:])", "'xp' has 3 elements, and 'fp' has 2"),
        ("np.interp(x, x[:0], x[:0])", "no sample points"),
        ("np.searchsorted(x, x, sorter=i[1:])", "the sorter has 2 elements, and the array 3"),
        ("np.searchsorted(x, x, sorter=i - 1)", "the sorter's index -1 is out of range"),
    ],
)
def test_value_errors(call, message):
    faulty = build(f"def faulty(x, i):\n    return {call}")
    arguments = np.arange(3.0), np.arange(3)
    for function in faulty.__wrapped__, faulty.reference, faulty:
        with pytest.raises(ValueError) as caught:
            function(*arguments)
    assert isinstance(caught.value, KernelFault)
    assert (message in caught.value.message, caught.value.line) == (True, 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("np.searchsorted(a, x)", "must be a 1-D array, not a 2-D array of f32"),
        ("np.searchsorted(x, x, 'middle')", "'left' or 'right'"),
        ("np.searchsorted(x, x, sorter=x)", "the sorter cannot hold f32"),
        ("np.interp(x, 1.0, x)", "expected an array, not a float"),
        ("np.interp(x, x, x, kind=2)", "wrong arguments for np.interp"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(CompileError, match=message) as caught:
        lowered(build(f"def refused(x: f32[n], a: f32[m, n]):\n    {call}"))
    assert caught.value.line == 2
