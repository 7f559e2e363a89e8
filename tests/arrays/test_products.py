"""`np.einsum` and the other products of vectors, matrices and tensors agree with NumPy."""

import numpy as np
import pytest

from tests.arrays.batches import assert_batch, assert_faults, assert_refused
from tests.arrays.support import LAYOUTS, Plan, assert_like_numpy, numbers


def test_einsum():
    calls = """
        np.einsum("ij,jk", a, b), np.einsum("ij, jk -> ki", a, b), np.einsum("ij,kj", a, a)
        np.einsum("ii", b[:2, :2]), np.einsum("ii->i", b[:2, :2]) + 0, np.einsum("Ba->", a)
        np.einsum("...j,j", t, a[0]), np.einsum("j,->j", b[0], 2.0), np.einsum("ij->j", a > 0)
        np.einsum("ij,ij->i", a, a[:, :p]), np.einsum("i,ij,jk,k", a[:, 0], a, b, b[0])
        np.einsum("lij,ijk->lk", t, t.transpose(1, 2, 0)) + 1
        np.einsum(t, [..., 0], b, [0, 1], [1, ...]), np.einsum("ij,lkj->ikl", a, t)
        np.einsum("ij,ij->ij", a, a * 25, out=np.empty(a.shape)), np.einsum("ji", a)
    """
    shapes = (3, 4, 5), (17, 9, 30)
    inputs = [
        (numbers((m, n), "i1"), numbers((n, 3), "f4", 1), numbers((k, m, n)), 1)
        for m, n, k in shapes
    ]
    assert_batch("a, b, t, p", calls, inputs)


def test_named_products():
    calls = """
        np.tensordot(t, t, ([2, 0], [2, 0])), np.tensordot(a, a), np.tensordot(a[0], a[1], 0)
        np.dot(a, t.mT), np.inner(t, a), np.inner(a, 2), np.vdot(a, t[0]), np.vecdot(a, t[1])
        np.vecdot(a, a, axis=0, keepdims=True), np.linalg.trace(t, offset=1)
        np.linalg.multi_dot([a.T, a, t[0].T]), np.linalg.multi_dot([a[:, 0], a, a[0]])
        np.cross(a[:, :3], [1, 2, 3]), np.cross(a[:3], a[:3] * a[:3], axis=0)
        np.kron(t[:1, None], t[:, :2, :1])
    """
    if hasattr(np, "matvec"):
        calls += "np.matvec(t, a[0]), np.vecmat(a[:, 0], t)"
    shapes = (3, 4), (5, 3)
    assert_batch("a, t", calls, [(numbers(x, "i4"), numbers((2, *x), seed=1)) for x in shapes])


@pytest.mark.parametrize("layout", ["columns", "reversed"])
def test_layouts_and_empty_sums(layout):
    calls = """np.einsum("ij,kj->ik", a, b) + 0, np.einsum("ij,ij->ij", a, a), np.inner(a, b)"""
    inputs = [[LAYOUTS[layout](numbers((m, n))) for m in (3, 2)] for n in (4, 0)]
    assert_batch("a, b", calls, inputs)


def test_a_transposing_einsum_is_a_view():
    text = "def turned(a):\n    np.einsum('ij->ji', a)[0] += 1"
    assert_like_numpy(text, numbers((3, 4)))


@pytest.mark.parametrize(
    ("call", "ranks"),
    [
        ("np.einsum('ij,ij->i', a - 1, a) * 2", [1]),
        ("np.einsum('ij,jk,k->i', a, a, a[0])", [1, 1]),
    ],
)
def test_einsum_stores_no_more_than_it_must(call, ranks):
    plan = Plan(f"def product(a: f64[n, n]):\n    return {call}", numbers((4, 4)))
    assert plan.allocated_ranks == ranks


def test_a_cross_product_in_a_loop_allocates_nothing():
    text = """
        def areas(a, b, c, out):
            for i in prange(len(out)):
                out[i] = np.vdot(np.cross(b[i] - a[i], c[i] - a[i]), a[i])
    """
    arguments = *(numbers((9, 3), seed=k) for k in range(3)), np.zeros(9)
    assert_like_numpy(text, *arguments)
    assert Plan(text, *arguments).allocated_ranks == []


def test_faults():
    calls = """
        np.einsum("ij,jk", a, a)
        np.einsum("ii", a)
        np.tensordot(a, a[:p], (0, 0))
        np.vdot(a, a[:p])
        np.vecdot(a, a[:, :p])
        np.cross(a, a)
    """
    assert_faults("a, p", calls, numbers((3, 4)), 1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("np.einsum('ii->i', a)[0] = 1", "read-only"),
        ("np.einsum('i', a)", "1 subscripts do not fit"),
        ("np.einsum('i,i', x)", "is for 2 operands"),
        ("np.einsum('i->j', x)", "is in no operand"),
        ("np.einsum('...i->i', a)", "lacks the axes"),
        ("np.einsum('i1', a)", "a letter"),
        ("np.einsum('i,i->i', x, x, out=i)", "cannot cast f64 to i64"),
        ("np.tensordot(a, a, p)", "constant"),
    ],
)
def test_refusals(call, message):
    assert_refused(call, message)
