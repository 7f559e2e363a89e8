"""Counter-based draws, which a prange makes on any target, and any code makes on a GPU."""

import math
import random

import numpy as np
import pytest

import kernelctl as kc
from kernelctl import kernel, prange
from kernelctl.reference.drawing import philox
from tests.support.agreement import difference
from tests.support.language import ON_CPU, build, cpu_only

DRAWS = 40_000
# Each method of a Generator, with sets of parameters that reach every one of its algorithms.
DISTRIBUTIONS = {
    "random()": [()],
    "random(dtype=np.float32)": [()],
    "normal(a, b)": [(1, 2)],
    "integers(a, b)": [(-3, 4), (0, 3 * 2**30), (0, 3 * 2**61)],
    "exponential(a)": [(2,)],
    "gamma(a, b)": [(0.05, 1), (1, 2), (7.5, 1)],
    "beta(a, b)": [(0.2, 0.4), (2, 0.5), (30, 4)],
    "poisson(a)": [(0.3,), (9.9,), (10,), (300,), (1e15,)],
    "binomial(int(a), b)": [(1, 0.5), (30, 0.9), (21, 0.5), (5000, 0.97), (1e15, 0.3)],
    "geometric(a)": [(0.7,), (1e-9,)],
    "negative_binomial(a, b)": [(2.5, 0.2)],
    "lognormal(a, b)": [(0, 1)],
    "standard_t(a)": [(3,)],
    "chisquare(a)": [(3,)],
    "f(a, b)": [(3, 5)],
    "standard_cauchy()": [()],
    "laplace(a, b)": [(1, 2)],
    "gumbel(a, b)": [(1, 2)],
    "logistic(a, b)": [(1, 2)],
    "pareto(a)": [(3,)],
    "weibull(a)": [(1.5,)],
    "power(a)": [(3,)],
    "rayleigh(a)": [(2,)],
    "vonmises(a, b)": [(3, 2), (0, 0), (0, 1e7)],
    "wald(a, b)": [(1, 2)],
    "triangular(0, a, b)": [(1, 3)],
    "choice(3, p=[0.2, a, b])": [(0.7, 0.1)],
}
# These only combine others, and compile far sooner with no lanes.
COMPOSED = "beta", "negative_binomial", "standard_t", "chisquare", "f(", "lognormal", "pareto"
COMPOSED += "weibull", "power", "rayleigh", "gumbel", "standard_cauchy", "vonmises"


def distance(first, second):
    """Kolmogorov and Smirnov's, between two samples."""
    points = np.concatenate([first, second])
    shares = [np.searchsorted(np.sort(x), points, "right") / len(x) for x in (first, second)]
    return np.abs(shares[0] - shares[1]).max()


def test_the_reference_has_the_published_philox():
    """The known answer that Random123 lists for the digits of pi."""
    counter, key = (0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344), (0xA4093822, 0x299F31D0)
    assert philox(counter, key) == (0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1)


@pytest.mark.parametrize("call", DISTRIBUTIONS)
def test_each_distribution_fits_numpys_and_is_the_references(call):
    text = f"def draw(rng, out, a, b):\n    for i in prange(len(out)): out[i] = rng.{call}"
    compiled = build(text, **{"lanes": 1} if ON_CPU and call.startswith(COMPOSED) else {})
    for seed, parameters in enumerate(DISTRIBUTIONS[call]):
        a, b, *_ = *map(int if "integers" in call else float, parameters), 0.0, 0.0
        ours, first = np.empty(DRAWS), np.empty(40)
        compiled(np.random.default_rng(seed), ours, a, b)
        compiled.reference(np.random.default_rng(seed), first, a, b)
        np.testing.assert_allclose(ours[:40], first, 1e-10)
        in_bulk = f"{call[:-1]}, size={4 * DRAWS})".replace("(, ", "(")
        theirs = eval(f"np.random.default_rng(99).{in_bulk}")
        if a < 1e15:
            assert distance(ours, theirs) < 1.95 * math.sqrt(1.25 / DRAWS), parameters  # p = 0.001
        else:  # where NumPy's own test of a candidate has lost its digits
            mean, variance = (a * b, a * b * (1 - b)) if b else (a, a)
            normal = np.random.default_rng(99).normal(mean, math.sqrt(variance), 4 * DRAWS)
            assert distance(ours, normal) < 1.95 * math.sqrt(1.25 / DRAWS), parameters


def test_every_order_is_as_likely():
    @kernel
    def orders(rng, counts):
        for _ in prange(24_000):
            order = rng.permutation(4)
            counts[order[0], order[1], order[2]] += 1

    orders(np.random.default_rng(1), counts := np.zeros((4, 4, 4), np.int64))
    seen = counts[counts > 0]
    assert len(seen) == 24 and ((seen - 1000) ** 2 / 1000).sum() < 49.7  # p = 0.001


def wander(rng, steps):
    place = 0.0
    for _ in range(steps):
        while rng.random() < 0.5:
            place += rng.normal()
    return place


def nested(rng, out):
    for _ in range(2):
        for i in prange(1, len(out)):
            shared = random.random()
            for j in prange(8, 0, -2):
                out[i, j] += shared + wander(rng, j)
            out[i, :2] += np.random.rand(2)
    for i in prange(len(out)):
        if i < 0:
            out[i, 0] = np.random.rand()
    return rng.random()


def run(function, *arguments):
    """What a seeded call gives and changes, and the next number of every stream."""
    np.random.seed(1)
    random.seed(2)
    rng, arrays = np.random.default_rng(3), [np.zeros(shape) for shape in arguments]
    return function(rng, *arrays), arrays, rng.random(), np.random.rand(), random.random()


def assert_like_reference(compiled, *shapes):
    ours, theirs = (run(function, *shapes) for function in (compiled, compiled.reference))
    assert difference(ours, theirs, rtol=1e-9) is None


def test_nested_loops_and_helpers_draw_what_the_reference_draws():
    assert_like_reference(kernel(nested), (11, 9))


def test_serial_code_draws_what_the_reference_draws():
    @kernel
    def serial(rng, out):
        out += rng.normal(size=len(out)) + np.random.default_rng(4).integers(9)
        np.random.seed(5)
        np.random.shuffle(out)
        return (
            wander(rng, 3),
            rng.choice(out, 2),
            rng.multinomial(9, [0.2, 0.8]),
            random.randint(1, 6),
        )

    assert_like_reference(serial, 7)


@cpu_only
def test_draws_are_added_to_a_local_array_in_parallel():
    @kernel
    def tally(rng, out):
        cells = np.zeros(4)
        for _ in prange(len(out)):
            cells[rng.integers(4)] += rng.random()
            cells[1] += rng.permutation(3)[0]
        return cells

    assert_like_reference(tally, 9)
    remarks = tally.compile(np.random.default_rng(), np.zeros(1)).definition.remarks
    assert not [x for x in remarks if "in order" in x.message]


@cpu_only
def test_threads_and_lanes_change_no_bit():
    def walks(rng, out):
        for i in prange(len(out)):
            out[i] = wander(rng, i % 5) + rng.integers(10)

    wide, results = kernel(walks), []
    for threads, compiled in (1, wide), (3, wide), (2, kernel(walks, lanes=1)):
        before = kc.set_thread_count(threads)
        try:
            results.append(run(compiled, 100_003))
        finally:
            kc.set_thread_count(before)
    assert difference(results[1:], results[:1] * 2) is None
    outer = wide.compile(np.random.default_rng(), np.zeros(1)).metadata.loops[0]
    assert outer.threads and outer.lanes > 1


def branches(rng, depth):
    if depth == 0 or rng.random() < 0.2:
        return np.random.rand()
    return branches(rng, depth - 1) + branches(rng, depth - 1)


@cpu_only
def test_a_recursive_function_draws_from_its_iterations_stream():
    @kernel
    def trees(rng, out):
        for i in prange(len(out)):
            out[i] = branches(rng, 3)

    assert_like_reference(trees, 9)
    assert trees.compile(np.random.default_rng(), np.zeros(1)).metadata.loops[0].threads


@cpu_only
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("out[i] = np.random.default_rng(i).normal()", None),
        ("np.random.seed(i); out[i] = np.random.rand()", "seeds a generator"),
        ("out[i] = (rng, other)[i % 2].random()", "only the data tells"),
        ("out[i] = rng.zipf(3.0)", "no parallel form"),
    ],
)
def test_a_prange_that_needs_real_streams_gives_pythons_numbers(line, cause):
    compiled = build(f"""
        def draw(rng, out, other=np.random.default_rng(1)):
            for i in prange(len(out)):
                {line}
        """)
    first = compiled.__wrapped__.__defaults__[0].bit_generator
    state, ours = first.state, run(compiled, 50)
    first.state = state
    assert difference(ours, run(compiled.__wrapped__, 50)) is None
    remarks = compiled.compile(np.random.default_rng(), np.zeros(1)).definition.remarks
    causes = [x.message for x in remarks if "runs in order" in x.message]
    assert [cause in x for x in causes] == [True] * bool(cause)


@pytest.mark.skipif(not ON_CPU, reason="the other tests run there")
def test_draws_compile_for_cuda():
    compiled = kernel(lambda rng, out: out + rng.normal(size=9)).compile(
        np.random.default_rng(), np.zeros((1, 9)), target="cuda:sm_90"
    )
    assert compiled.is_for_gpu and compiled.metadata.specialisation.counted
