"""Index sets, polynomials, bits, special functions and their like agree with NumPy."""

import numpy as np
import pytest

import kernelctl
from tests.arrays.batches import assert_batch, assert_faults, assert_refused
from tests.arrays.support import numbers
from tests.support.language import build

BATCHES = {
    "indices and bits": """
        np.triu_indices(len(x), p), np.tril_indices_from(a, p), np.tri(3, 2, p), np.diagflat(i, p)
        a[np.ix_(i, [0, 1])], np.diag_indices(p), np.bitwise_count(a), np.trim_zeros(i)
        np.packbits(x > 0), np.unpackbits(i.astype("u1"), count=p, bitorder="little")
    """,
    "polynomials": """
        np.polysub(x, i), np.polyder(x), np.polyint(x, 1, p), np.vander(x), np.poly([1, p])
        np.polydiv(np.polymul([0, 1, p], [2, 1]), [2, 1])
    """,
    "special functions": """
        np.sinc(x / 3), np.i0(x * x), np.kaiser(p, 8.6), 1 / np.spacing(x + 0.5), np.isposinf(1 / x)
        np.logaddexp2(x, 1), np.geomspace(-1, -8, p + 1), np.unwrap(a, period=4)
    """,
    "shapes": """
        np.block([[a, a], [a[0], a[1]]]), np.resize(x, (2, 7)), np.rollaxis(a[None], 2)
        np.broadcast_shapes(a.shape, (2, 1, 1)), np.ediff1d(x, 9), np.array_equiv(a, a[0])
        np.add.reduceat(a, i), np.cumulative_sum(x, include_initial=True) if NEW else 0
    """.replace("NEW", str(hasattr(np, "cumulative_sum"))),
    "padding": """
        np.pad(a, (p + 1, 1), "mean", stat_length=2), np.pad(i, 3, "linear_ramp", end_values=p)
        np.pad(i, 9, "symmetric", reflect_type="odd")
    """,
    "callbacks": """
        np.apply_along_axis(lambda v, k: v[:2] * k, 0, a, p), np.fromfunction(np.add, (2, 3))
        np.piecewise(x, [x < 0, x > 2], [lambda v: -v, 7, np.sqrt])
    """,
}


@pytest.mark.parametrize("name", BATCHES)
def test_like_numpy(name):
    inputs = [
        (numbers(n), numbers((3, 4), "i2", n), np.array(i), p)
        for n, i, p in ((11, [0, 2, 0, 1, 0], 2), (1, [1], -1), (0, [0, 0], 9))
    ]
    assert_batch("x, a, i, p", BATCHES[name], inputs)


def test_joint_histograms():
    call = "np.histogram2d(x, y, (3, [-5, 0, 5]), [(-2, 4), None], weights=y * y)"
    assert_batch("x, y", call, [(numbers(n), numbers(n, seed=1)) for n in (40, 0)])


def test_as_strided_stays_inside_its_array():
    windows = build("""
        def windows(x, count):
            return np.lib.stride_tricks.as_strided(x, (count, 2), (2 * x.itemsize, x.itemsize)) + 0
    """)
    assert windows(np.arange(5), 2).tolist() == [[0, 1], [2, 3]]
    with pytest.raises(kernelctl.KernelFault, match="outside its array"):
        windows(np.arange(5), 3)


def test_faults():
    calls = """
        np.add.reduceat(x, [p])
        np.geomspace(x[0], p)
        np.broadcast_shapes(x.shape, p)
        np.asarray_chkfinite(1 / x)
    """
    assert_faults("x, p", calls, np.arange(3), 4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("np.block([[x], x])", "equally deep"),
        ("np.r_['0,2', x, x]", "no string"),
        ("np.histogramdd(a)", "must be a constant"),
        ("np.unstack(a)", "constant extent"),
    ],
)
def test_refusals(call, message):
    assert_refused(call, message)
