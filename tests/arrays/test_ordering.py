"""Sorts, partitions, set functions and quantiles give NumPy's values, dtypes and errors."""

import numpy as np
import pytest

from kernelctl import CompileError, KernelFault
from kernelctl.frontend.arrays.networks import _comparators
from kernelctl.library.long_ordering import _scattered
from kernelctl.reference.ordering import FUNCTIONS as REFERENCE
from tests.arrays.support import LAYOUTS, Plan, assert_like_numpy, outputs, returning
from tests.support.language import ON_VULKAN, build, cpu_only, edges
from tests.support.language_files import lowered
from tests.support.processes import threads

pytestmark = pytest.mark.filterwarnings("error::kernelctl.KernelWarning")


def vectors(name, sizes=(0, 1, 2, 33, 700, 20_000)):
    """Random bits, ties among the type's edges, clusters of every scale, and each one sorted."""
    rng, special = np.random.default_rng(0), edges("f32" if name == "f16" else name)
    with np.errstate(over="ignore"):
        special = special.astype(np.float16) if name == "f16" else special
    dtype = special.dtype
    for size in sizes:
        bits = rng.integers(0, 2 if name == "b8" else 256, size * dtype.itemsize, np.uint8)
        scales = rng.integers(0, 2**62, size) >> rng.integers(0, 62, size)
        with np.errstate(all="ignore"):
            made = [bits.view(dtype), rng.choice(special, size), scales.astype(dtype)]
        for x in *made, rng.integers(0, 50, size).astype(dtype), np.ones(size, dtype):
            x = np.where(x != x, dtype.type(np.nan), x) if dtype.kind == "f" else x
            if ON_VULKAN and name == "f32":  # which need not keep subnormals
                x = np.where((x != 0) & (abs(x) < np.finfo(dtype).tiny), dtype.type(1), x)
            yield from (x, np.sort(x), np.sort(x)[::-1].copy())


def grid(shape, dtype=np.float64, holes=0.0):
    rng = np.random.default_rng(1)
    values = rng.integers(-9, 9, shape).astype(dtype)
    return np.where(rng.random(shape) < holes, np.nan, values).astype(dtype) if holes else values


def assert_numpys(kernel, *arguments, rtol=0.0):
    """Without the reference, which is slow to start."""
    pairs = zip(outputs(kernel, arguments), outputs(kernel.__wrapped__, arguments), strict=True)
    for number, (actual, wanted) in enumerate(pairs):
        note = f"value {number}"
        if rtol:
            np.testing.assert_allclose(actual, wanted, rtol, err_msg=note, strict=True)
        else:
            np.testing.assert_array_equal(actual, wanted, note, strict=True)


def assert_like_reference(kernel, *arguments):
    """Also in the signs of zeros. Gives the results."""
    results = outputs(kernel, arguments)
    for actual, wanted in zip(results, outputs(kernel.reference, arguments), strict=True):
        np.testing.assert_array_equal(actual, wanted, strict=True)
        assert (np.signbit(actual) == np.signbit(wanted))[actual == actual].all()
    return results


@pytest.mark.parametrize("name", ["f64", "f16", "i8", "u64", "b8"])
def test_sorts(name):
    """With AVX-512, NumPy 2.4's default sort can leave f16 out of order, so it is no oracle."""
    sorts = build(returning("a", "np.sort(a)\na.argsort()"))
    for a in vectors(name):
        values, order = sorts(a)
        np.testing.assert_array_equal(values, np.sort(a, stable=True), strict=True)
        np.testing.assert_array_equal(order, np.argsort(a, stable=True), strict=True)


def test_what_numpy_leaves_open_is_the_references():
    expressions = "np.sort(a)\nnp.sort(a, stable=True)\nnp.argsort(a)"
    sorts = build(returning("a", expressions))
    a = np.random.default_rng(0).choice(np.float32([0.0, -0.0, np.nan, -np.nan, -1, np.inf]), 99)
    _, stable, order, _ = assert_like_reference(sorts, a)
    assert stable.tobytes() == np.sort(a, stable=True).tobytes() == a[order].tobytes()


def test_axes():
    text = """
        def along(a, b):
            before = b + 1
            b[1:].sort(axis=1)
            return before, np.sort(a, 0), np.sort(a, None), np.argsort(a * 2, -2, stable=True)
    """
    kernel = build(text)
    for shape in (3, 40, 2), (2, 0, 2):
        arrays = (LAYOUTS["reversed"](grid(shape, holes=x)) for x in (0.1, 0))
        assert_like_numpy(kernel, *arrays)


def test_lexsort():
    keyed = build(returning("a, b, m", "np.lexsort((a, b))\nnp.lexsort(m, axis=0)"))
    b = np.random.default_rng(0).choice(np.uint64([0, 1, 2**63, 2**64 - 1]), 300)
    assert_like_numpy(keyed, grid(300, np.float32, 0.2), b, grid((3, 50, 2), np.int8) // 4)


@pytest.mark.parametrize("name", ["f32", "i64"])
def test_partitions(name):
    parts = build(returning("a, k", "np.partition(a, k)\na.argpartition(k)"))
    for number, a in enumerate(vectors(name, (1, 2, 33, 3000))):
        k = (0, -1, len(a) // 2, -(len(a) // 3))[number % 4]
        values, order = parts(a, k)
        np.testing.assert_array_equal(order, REFERENCE["numpy.argpartition"](a, k))
        np.testing.assert_array_equal(values, REFERENCE["numpy.partition"](a, k))
        np.testing.assert_array_equal(values, a[order])
        np.testing.assert_array_equal(np.sort(order), np.arange(len(a)))
        sides = np.sort(values[:k]), values[[k]], np.sort(values[k:][1:])
        np.testing.assert_array_equal(np.concatenate(sides), np.sort(a))


def test_partitions_in_place_and_at_several_positions():
    text = "def parts(a):\n    b = np.partition(a, (1, -2))\n    a.partition(2, 0)\n    return b"
    a = grid((7, 9), np.int16)
    several, in_place = assert_like_reference(build(text), a)
    np.testing.assert_array_equal(several[:, [1, -2]], np.sort(a)[:, [1, -2]])
    np.testing.assert_array_equal(in_place[2], np.sort(a, 0)[2])


@pytest.mark.parametrize("name", ["f32", "i16"])
def test_unique(name):
    expressions = "np.unique(a, equal_nan=False)\n*np.unique(a, True, True, return_counts=True)"
    distinct = build(returning("a", expressions))
    for a in vectors(name, (0, 2, 700)):
        assert_numpys(distinct, a.reshape(-1, 2))


def test_unique_with_named_results():
    text = """
        def distinct(a):
            counted, places = np.unique_counts(a), np.unique_inverse(a).inverse_indices
            return np.unique_values(a), counted.counts, places, np.unique_all(a).indices
    """
    kernel = build(text)
    assert_like_numpy(kernel, grid((4, 9)))
    assert_like_reference(kernel, grid((4, 9), holes=0.2))


def test_unique_rows():
    rows = build(returning("a", "*np.unique(a, True, True, True, axis=0)\nnp.unique(a, axis=1)"))
    for shape in (60, 2), (2, 60), (0, 3):
        assert_numpys(rows, grid(shape, np.int32) // 4)


@pytest.mark.parametrize(("left", "right"), [("f32", "f64"), ("i64", "i8"), ("b8", "b8")])
def test_isin(left, right):
    expressions = "np.isin(a, b)\nnp.isin(a, [1, 7], invert=True)\nnp.isin(1, b)"
    members = build(returning("a, b", expressions))
    for a in vectors(left, (0, 2, 300)):
        for b in list(vectors(right, (0, 40)))[::3]:
            assert_numpys(members, a, b)


def test_set_operations():
    expressions = """
        np.union1d(a, b)
        np.setdiff1d(a, b)
        np.setxor1d(np.arange(4), np.arange(2, 7), assume_unique=True)
        *np.intersect1d(a, b, return_indices=True)
    """
    combined = build(returning("a, b", expressions))
    for m, n in (0, 0), (0, 5), (9, 4), (80, 9):
        assert_numpys(combined, grid(m), grid(n + 3, np.int8)[3:])


def test_many_keys_are_searched_for_in_blocks():
    expressions = "np.searchsorted(a, v)\nnp.digitize(v, a)\nnp.digitize(v, falling, right=True)"
    searched = build(returning("a, falling, v", expressions))
    for v in vectors("f64", (0, 257, 2000)):
        a = np.sort(v[::3])
        assert_numpys(searched, a, a[a == a][::-1].copy(), v)


@pytest.mark.parametrize("name", ["f64", "f16", "u8"])
def test_medians_and_percentiles(name):
    expressions = "np.median(a)\nnp.nanmedian(a)\nnp.percentile(a, q)"
    middles = build(returning("a, q", expressions))
    for number, a in enumerate(vectors(name, (1, 2, 33, 700, 9000))):
        assert_numpys(middles, a, (0.0, 100.0, 37.5, 90.0)[number % 4], rtol=1e-15)


def test_quantiles_along_axes():
    expressions = """
        np.median(a, (0, 2), keepdims=True)
        np.nanmedian(a, 1)
        np.nanpercentile(a, [10, 50, 100], axis=-1, keepdims=True)
        np.quantile(a[0], q, keepdims=True)
        np.nanquantile(a, 0.3, 0)
    """
    kernel, q = build(returning("a, q", expressions)), np.array([0.2, 1])
    for holes in 0, 0.03, 0.5:
        assert_numpys(kernel, grid((4, 6, 35), np.float32, holes) + 10, q, rtol=1e-6)


def test_quantile_methods():
    methods = """
        linear lower higher nearest midpoint inverted_cdf averaged_inverted_cdf closest_observation
        interpolated_inverted_cdf hazen weibull median_unbiased normal_unbiased
    """
    expressions = "\n".join(f"np.quantile(a[:4], q, method={x!r})" for x in methods.split())
    kernel = build(returning("a, q", expressions))
    for size in 1, 2, 3, 4:
        for q in np.arange(25) / 24:
            assert_numpys(kernel, np.int32([7, -3, 20, 1])[:size], float(q), rtol=1e-14)


@pytest.mark.parametrize("count", range(1, 33))
def test_a_network_sorts(count):
    """A network that sorts all vectors of bits sorts anything. Past 16 wires they are sampled."""
    rng = np.random.default_rng(count)
    every = np.arange(1 << min(count, 16)) >> np.arange(count)[:, None] & 1 == 1
    wires = every if count <= 16 else rng.random((count, 20_000)) < rng.random(20_000)
    for i, j in _comparators(count):
        wires[i], wires[j] = wires[i] & wires[j], wires[i] | wires[j]
    assert (wires[:-1] <= wires[1:]).all()


def test_windows_that_an_edge_cuts_short():
    text = """
        def windows(a, i, j):
            w = a[i : i + 3, j : j + 2]
            row = a[0, j : j + 5]
            return np.median(w), np.nanmedian(w), np.sort(w, None), np.argsort(row, stable=True)
    """
    kernel, a = build(text), grid((5, 6), holes=0.15)
    for i in range(-4, 7):
        for j in range(-3, 7):
            assert_numpys(kernel, a, i, j)


def test_a_median_filter_allocates_only_its_result():
    text = """
        def filtered(padded):
            out = np.empty((padded.shape[0] - 2, padded.shape[1] - 2))
            for i in prange(out.shape[0]):
                for j in range(out.shape[1]):
                    out[i, j] = np.median(padded[i : i + 3, j : j + 3])
            return out
    """
    padded = grid((6, 80), np.uint8)
    assert_like_numpy(text, padded)
    assert Plan(text, padded).allocated_ranks == [2]


@cpu_only
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_a_filter_of_any_radius_has_lanes(dtype):
    text = """
        def filtered(a, r):
            out = np.empty(a.shape)
            for i in prange(a.shape[0]):
                for j in range(a.shape[1]):
                    out[i, j] = np.median(a[max(i - r, 0) : i + r + 1, max(j - r, 0) : j + r + 1])
            return out
    """
    kernel, a = build(text), grid((18, 45), dtype)
    a[3, 20] = np.nan if dtype == np.float32 else 200
    for radius in 0, 1, 2, 8, 2**60:  # the windows of the last two are too large for a network
        assert_numpys(kernel, a[:4] if radius != 8 else a[:, :20].copy(), radius)
    assert kernel.compile(a, 1, target="cpu").metadata.loops[1].lanes > 1


def test_short_rows():
    rows = build(returning("a", "np.sort(a)\nnp.argsort(a, stable=True)\nnp.nanmedian(a, 1)"))
    for length in 1, 2, 3, 5, 9, 32, 33, 100, 255, 256, 257:
        a = grid((19, length), np.float32, 0.1)
        a[:, 0] = 1
        assert_numpys(rows, a)


def test_a_long_vector_gives_one_result_on_any_threads():
    text = """
        def ordered(a, k):
            return np.argsort(a), np.argpartition(a, k)
    """
    kernel = build(text)
    # The sample of this has only its negative elements, so the bracket misses.
    misleading = np.arange(40_001, dtype=np.float32)
    misleading[[_scattered(k) for k in range(len(misleading) >> 6)]] *= -1
    for number, a in enumerate([misleading, *list(vectors("f32", (40_001,)))[::2]]):
        k = (20_000, 0, 40_000, 39_900, 77)[number % 5]
        with threads((1, 2, 3, 7)[number % 4]):
            order, parted = kernel(a, k)
        np.testing.assert_array_equal(order, np.argsort(a, stable=True))
        np.testing.assert_array_equal(parted, REFERENCE["numpy.argpartition"](a, k))


def test_no_advice_is_given_on_a_sorts_own_loops():
    compiled = build(returning("a", "np.sort(a)")).compile(grid(9), target="cpu")
    assert {x.topic for x in compiled.metadata.remarks} & {"scalar", "memory"} == {"memory"}


def test_sorts_in_a_prange():
    text = """
        def rows(a, out):
            for i in prange(len(a)):
                out[i] = np.percentile(a[i], 30)
                a[i].sort()
    """
    assert_like_numpy(text, grid((50, 70)), np.empty(50), rtol=1e-14)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("np.partition(x[:3], 3)", "'kth' is out of range for an axis of 3 elements"),
        ("np.percentile(x[:3], 101)", r"'q' must be in the range [0, 100]"),
        ("np.digitize(1, x)", "monotonically increasing or decreasing"),
        ("np.lexsort((x[:2], x[:3]))", "cannot be sorted together"),
    ],
)
def test_value_errors(call, message):
    faulty = build(f"def faulty(x):\n    return {call}")
    for function in faulty.__wrapped__, faulty.reference, faulty:
        with pytest.raises(ValueError) as caught:
            function(np.array([1.0, 3.0, 2.0]))
    assert isinstance(caught.value, KernelFault)
    assert (message in caught.value.message, caught.value.line) == (True, 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("np.sort(x, kind='bubble')", "not a kind of sort"),
        ("np.sort(x, order='a')", "order"),
        ("np.argsort(x, kind='stable', stable=True)", "cannot both be given"),
        ("np.diag(a).sort()", "read-only"),
        ("np.partition(x, 0.5)", "'kth' must be an integer"),
        ("np.quantile(x, 0.5, method='cubic')", "not a method"),
        ("np.quantile(x, 0.5, weights=x)", "weights"),
        ("np.quantile(x > 0, 0.5)", "booleans cannot be interpolated"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(CompileError, match=message) as caught:
        lowered(build(f"def refused(x: f32[n], a: f32[m, n]):\n    {call}"))
    assert caught.value.line == 2
