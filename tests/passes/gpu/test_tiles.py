"""Transposition and reuse, through shared memory."""

import numpy as np
import pytest

from kernelctl import KernelFault
from tests.support.gpu import launched, mapping, on_gpu, whole
from tests.support.language import assert_same, build

TURN = """
def turn(x: f64[k, m, n], order: i64[m], out: f64[k, n, m]):
    for b in prange(k):
        for i in prange(m):
            for j in prange(n):
                out[b, j, i] = x[b, {}, j] + out[b, j, i]
"""


def test_a_transposed_load_is_staged():
    kernel = build(TURN.format("i"))
    assert "of x are transposed in shared memory" in mapping(kernel).remarks
    compiled = on_gpu(kernel)
    for shape, function in (((2, 16, 16), 0), ((3, 70, 33), 0), ((2, 3, 50), 1)):
        x = whole(*shape, type=np.float64)
        out = np.ones(x.transpose(0, 2, 1).shape)
        assert launched(compiled, x, np.zeros(shape[1], np.int64), out) == [function]
        assert_same(out, x.transpose(0, 2, 1) + 1)


def test_a_checked_load_is_not_made_early():
    assert "shared memory" not in mapping(build(TURN.format("order[i]"))).remarks


PRODUCT = """
def product(a: f32[m, k], b: f32[k, n], c: f32[m, n], seen: i32[k]):
    for i in prange(m):
        for j in prange(n):
            total = 0.0
            for p in range(k):
                {}
            c[i, j] = total
"""


def test_a_contraction_is_tiled_and_keeps_its_order():
    kernel = build(PRODUCT.format("total += a[i, p] * b[p, j]"), tile=64)
    assert "4 x 4 to a thread, with a and b staged" in mapping(kernel).remarks
    assert "8 x 8 to a thread" in mapping(kernel.with_settings(tile=None)).remarks
    compiled, rng = on_gpu(kernel), np.random.default_rng(0)
    for (m, k, n), function in (((16, 8, 16), 0), ((70, 29, 131), 0), ((20, 7, 20), 1)):
        a, b, c = (rng.random(shape, np.float32) for shape in ((m, k), (k, n), (m, n)))
        assert launched(compiled, a, b, c, np.zeros(k, np.int32)) == [function]
        assert_same(c, np.add.accumulate(a[:, :, None] * b, 1)[:, -1])


def test_other_contractions_are_tiled_too():
    kernel = build("""
        def nearest(a: u8[2, m, k], b: i64[n, k], c: i64[2, m, n]):
            grand = 0
            for s in prange(2):
                for i in prange(m):
                    for j in prange(n):
                        best = c[s, i, j] + j
                        for p in range(1, k):
                            best = min(best, a[s, i, p] + b[j, p - 1] + p)
                        c[s, i, j] = best
                        grand += best
            return grand
    """)
    assert "a and b staged" in mapping(kernel).remarks
    a, b = whole(2, 17, 20, type=np.uint8), whole(67, 20, type=np.int64)
    c = whole(2, 17, 67, type=np.int64)
    sums = a[:, :, None, 1:] + b[:, :-1] + np.arange(1, 20)
    expected = np.minimum(c + np.arange(67), sums.min(-1))
    assert on_gpu(kernel)(a, b, c) == expected.sum()
    assert_same(c, expected)


@pytest.mark.parametrize(
    "turn",
    [
        "total += a[i, p] * b[p, j]; assert total < 9",
        "total += a[i, p] * b[p, j]; seen[p] += 1",
        "total += a[i, p] * b[p, j]\n                if total > 9: break",
        "total += a[i, p] * a[i, p]",
    ],
)
def test_a_loop_with_an_effect_or_no_reuse_is_not_tiled(turn):
    assert "staged" not in mapping(build(PRODUCT.format(turn))).remarks


def test_all_pairs_share_their_loads():
    kernel = build("""
        def pairs(x: f32[n], weights: f64[k], out: f64[n]):
            for i in prange(n):
                total = 0.0
                for j in range(k):
                    total += abs(x[i] - j) * weights[j]
                assert total >= 0
                out[i] = total
    """)
    assert "weights staged in shared memory" in mapping(kernel).remarks
    compiled = on_gpu(kernel)
    for n, k, function in ((260, 600, 0), (16, 256, 0), (130, 255, 1)):
        x, weights, out = whole(n), whole(k, type=np.float64), np.zeros(n)
        assert launched(compiled, x, weights, out) == [function]
        assert_same(out, abs(x[:, None] - np.arange(k)) @ weights)
    with pytest.raises(KernelFault):
        compiled(whole(20), -np.ones(300), np.zeros(20))
