"""`vectorize`, `guvectorize` and `stencil`, against NumPy's own ufuncs and plain loops."""

import math

import numpy as np
import pytest

import kernelctl as kc
from kernelctl import f32, f64, guvectorize, kernel, prange, stencil, vectorize
from tests.support.language import LONG, assert_same, sample

m, n = kc.dims("m", "n")


@vectorize
def minus(x, y):
    return x - y


@vectorize(["i4(i4, i4)", "float32(float32, float32)", "f8(f8, f8)"], identity=0)
def plus(x, y):
    return x + y


@vectorize(identity="reorderable")
def larger(x, y):
    if x > y:
        return x
    return y


@vectorize(nout=2)
def split(x, y):
    return x // y, x % y > 1


@vectorize
def steps(value):
    count = 0
    while value > 1:
        value = value // 2 if value % 2 == 0 else 3 * value + 1
        count += 1
    return count


@guvectorize(["void(f4[:, :], f4[:], f4[:])", "void(f8[:, :], f8[:], f8[:])"], "(m,n),(n)->(m)")
def matvec(a, x, out):
    for i in range(a.shape[0]):
        out[i] = 0
        for j in range(a.shape[1]):
            out[i] += a[i, j] * x[j]


@guvectorize("(n),(n)->()")
def inner(x, y):
    return (x * y).sum()


@guvectorize("(n),()->(),(n)")
def summary(x, shift, mean, moved):
    mean[0] = x.sum() / len(x)
    moved[:] = x + shift


@pytest.fixture
def run(engine):
    return lambda ufunc: ufunc if engine.compiled else ufunc.reference


def test_broadcasting(run):
    shapes = [(5,), (5,)], [(1,), (5,)], [(3, 1), (1, 4)], [(3, 4), (3, 4)], [(3, 4), (3, 1)]
    for pair in (*shapes, [(3, 4), (4,)], [(0,), (1,)], [(), (2,)]):
        x, y = (sample("f32", shape, seed=k) for k, shape in enumerate(pair))
        assert_same(run(minus)(x, y), x - y, pair)
    with pytest.raises(ValueError):
        run(minus)(np.ones(2, "f4"), np.ones(3, "f4"))


def test_many_elements():
    x, y = sample("f32", LONG), sample("f32", LONG, seed=1)
    assert_same(minus(x, y), x - y)
    assert_same(larger(x, y), np.maximum(x, y))
    rows = x[:30_000].reshape(-1, 3)
    assert_same(minus(rows, 1), rows - 1)
    for _ in range(2):
        assert_same(minus(rows, rows[:, :1]), rows - rows[:, :1])


def test_operands_and_types(run):
    x = sample("f32", 4)
    for a, b in (x, 0.5), (3, 1), ([1, 2], [[3], [4]]), (np.array(2.0), True), (x.astype(">f4"), x):
        found, wanted = run(minus)(a, b), np.subtract(a, b)
        assert_same(found, wanted)
        assert type(found) is type(wanted)
    assert_same(run(steps)([1, 6, 27]), [0, 8, 111])
    assert_same(run(minus)(x, x[::-1], dtype=np.float64), np.subtract(x, x[::-1], dtype=np.float64))


def test_choice_of_signature(run):
    for first, second, wanted in [
        (np.int16([1]), 2, "i4"),
        (np.float32([1]), 2.5, "f4"),
        (np.int64([1]), np.int64([1]), "f8"),
        (np.int16([1]), 2.5, "f8"),
    ]:
        assert_same(run(plus)(first, second), np.add(first, second, dtype=wanted))
    with pytest.raises(TypeError, match="no signature"):
        run(matvec)(np.ones((2, 2)), np.ones(2), dtype=np.int8)


def test_out_and_where(run):
    x, y = sample("f32", 9), sample("f32", 9, seed=1)
    out = np.zeros((2, 9))
    assert run(minus)(x, y, out=out) is out
    assert_same(out, np.subtract(x, y, out=np.zeros((2, 9))))
    ours, theirs = x.copy(), x.copy()
    for function, z in (run(minus), ours), (np.subtract, theirs):
        function(z, y, z)
        function(z[:-1], y[1:], out=(z[1:],))
        function(y, z, out=z, where=y > 0)
    assert_same(ours, theirs)
    single = np.zeros(())
    assert run(minus)(3.0, 1.0, out=single) is single and single == 2
    with pytest.raises(TypeError, match="cannot cast"):
        run(minus)(x, y, out=np.zeros(9, int))


def test_where_skips_what_would_fault(run):
    x, y = np.array([7, 8, 9]), np.array([2, 0, 5])
    quotients, flags = run(split)(x, y, where=y != 0, out=(np.full(3, -1), None))
    assert_same(quotients, [3, -1, 1])
    assert_same(flags, [False, False, True])
    with pytest.raises(ZeroDivisionError):
        run(split)(x, y)


def test_reduce(run):
    x = sample("f32", (3, 4, 5))
    assert_same(run(minus).reduce(x), np.subtract.reduce(x))
    assert_same(run(minus).reduce(x, -1, initial=2), np.subtract.reduce(x, -1, initial=2))
    assert_same(run(plus).reduce(x, (0, 2), keepdims=True), x.sum((0, 2), keepdims=True))
    assert_same(run(larger).reduce(x, None), x.max())
    assert_same(run(plus).reduce(np.int16([30000, 30000])), np.int32(60000))
    assert_same(run(plus).reduce(x[0, 0, :0]), np.float32(0))
    for problem, axis, part in ("identity", 0, x[:0]), ("reorderable", None, x):
        with pytest.raises(ValueError, match=problem):
            run(minus).reduce(part, axis)


def test_other_methods(run):
    x, index = sample("f32", (6, 3)), [4, 0, 0, 2]
    for axis in 0, 1:
        assert_same(run(minus).accumulate(x, axis), np.subtract.accumulate(x, axis))
    assert_same(run(minus).outer(x, x[0]), np.subtract.outer(x, x[0]))
    assert_same(run(minus).reduceat(x, index), np.subtract.reduceat(x, index))
    ours, theirs = x.copy(), x.copy()
    run(minus).at(ours, index, [1, 2, 3])
    np.subtract.at(theirs, index, [1, 2, 3])
    assert_same(ours, theirs)


def test_core_dimensions(run):
    a, x = sample("f32", (2, 1, 3, 4)), sample("f32", (5, 4))
    assert_same(run(matvec)(a, x), (a @ x[..., None])[..., 0])
    out = np.zeros(3)
    assert run(matvec)(a[0, 0], x[0], out) is out
    assert_same(out, (a[0, 0] @ x[0]).astype("f8"))
    assert_same(run(inner)(x[0], x[1]), x[0] @ x[1])
    assert_same(run(inner)(x, x, axis=0, keepdims=True), (x * x).sum(0, keepdims=True))
    b = a[:, 0]
    moved = run(matvec)(b, x[0, :3], axes=[(2, 1), 0, 0])
    assert_same(moved, np.einsum("kji,j->ik", b, x[0, :3]))
    for wrong in (a, x[:, :3]), (x[0], x[0]):
        with pytest.raises(ValueError):
            run(matvec)(*wrong)


def test_outputs_without_types(run):
    x = sample("i32", (3, 4))
    mean, moved = run(summary)(x, np.int32([1, 2, 3]))
    assert_same(mean, x.mean(1))
    assert_same(moved, x + np.int32([[1], [2], [3]]))


def test_annotations_and_outputs_that_are_passed_in(run):
    @guvectorize("(n)->(m)")
    def tiled(x: f32[n], out: f64[m]):
        for i in range(m):
            out[i] = x[i % n]

    out = run(tiled)(np.int8([[1, 2], [3, 4]]), np.zeros((2, 3)))
    assert_same(out, [[1.0, 2, 1], [3, 4, 3]])
    with pytest.raises(ValueError, match="passed in"):
        run(tiled)(np.ones(2, "f4"))


@kernel
def combined(a, x, out):
    out[:] = 2 * minus(x + 1, larger(x, 0))
    total = minus(x[0], 1) + plus.reduce(x * x) + plus.nin
    for i in prange(len(a)):
        minus(a[i], x, out=a[i])
    return total, matvec(a, x) + inner(a, x), minus.outer(x, x), plus.accumulate(x)


def test_inside_a_kernel(engine):
    a, x, out = sample("f32", (3, 4)), sample("f32", 4, seed=1), np.zeros(4, "f4")
    moved = a - x
    total, product, table, running = engine(combined, a, x, out)
    assert_same(out, 2 * (x + 1 - np.maximum(x, 0)))
    assert_same(total, x[0] - 1 + x @ x + 2)
    assert_same(product, 2 * (moved @ x))
    assert_same(table, x[:, None] - x)
    assert_same(running, x.cumsum())


@stencil
def slope(a, scale=1):
    return (a[0, 1] - a[-2, 0]) * scale


@stencil(neighborhood=((-1, 1),), cval=math.nan, standard_indexing=("weights",))
def weighted(a, weights):
    total = 0.0
    for k in range(-1, 2):
        total += a[k] * weights[k + 1]
    return total


def test_stencils(engine):
    a = sample("f32", (6, 7))
    wanted = np.zeros_like(a)
    wanted[2:, :-1] = a[2:, 1:] - a[:-2, :-1]
    assert_same(engine(slope, a), wanted)
    assert_same(engine(slope, a[:1]), wanted[:1])
    out = np.full((6, 7), 9, "f4")
    assert engine(slope, a, scale=2, out=out) is out
    assert_same(out[2:, :-1], 2 * wanted[2:, :-1])
    assert (out[:2] == 9).all() and (out[:, -1] == 9).all()

    @kernel
    def smoothed(x, weights):
        return weighted(x + 1, weights) * 2

    weights = np.float32([1, 2, 3])
    middle = 2 * np.correlate(a[0] + 1, weights)
    assert_same(engine(smoothed, a[0], weights), np.float32([np.nan, *middle, np.nan]))


def test_a_stencil_checks_its_offsets(engine):
    with pytest.raises(kc.CompileError, match="needs a neighborhood"):
        engine(stencil(lambda a, k: a[k]), np.ones(4), 1)
    with pytest.raises(IndexError):
        engine(stencil(lambda a, k: a[k], neighborhood=[(0, 1)]), np.ones(4), 2)
