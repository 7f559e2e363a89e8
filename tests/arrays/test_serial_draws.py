"""In serial code on the CPU, a kernel draws NumPy's and Python's own numbers."""

import copy
import multiprocessing
import pickle
import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pytest

from kernelctl import ArgumentError, CompileError, kernel, prange
from kernelctl import numba as dialect
from tests.arrays.batches import assert_faults, assert_refused
from tests.support.agreement import difference
from tests.support.language import build, cpu_only

pytestmark = cpu_only

SHARED = """
    g.random(), g.random((2, 3)), g.uniform(-1, x), g.uniform(0, v, (2, 4)), g.normal(v, x)
    g.standard_normal(3), g.normal(), g.exponential(x), g.gamma(v, 2.0), g.beta(x, v[0], 5)
    g.lognormal(), g.chisquare(x), g.standard_t(x), g.pareto(x), g.weibull(x), g.power(x)
    g.rayleigh(x), g.wald(1, x), g.laplace(), g.gumbel(), g.logistic(), g.triangular(0, 0.1, x)
    g.poisson(9 * v), g.binomial(40 * k, v / 4), g.binomial(0, 0.5), g.geometric(v / 4)
    g.negative_binomial(x, 0.4), g.multinomial(50, v / v.sum(), 2), g.standard_cauchy()
    g.choice(k), g.choice(v, 3), g.choice([1, 5, 7], p=[0.2, 0.3, 0.5]), g.permutation(k)
    g.choice(k * 900, k * 20, False), g.choice(v, 3, False, v / v.sum()), g.shuffle(m)
    g.dirichlet(v * x / 20, 2), g.shuffle(m[:, :0]), g.standard_gamma(np.inf), g.vonmises(-k, x)
"""
MODERN = """
    g.random(3, np.float32), g.standard_normal(dtype=np.float32), g.standard_exponential(out=v)
    g.integers(k), g.integers(1, k + 1, 5, endpoint=True), g.integers(0, 2**64, 2, np.uint64)
    g.integers(-3, 99, 9, np.int8), g.integers(2, dtype=bool), g.integers(np.arange(3), 2**40)
    g.choice(m, 2, axis=1), g.permutation(m, 1), g.zipf(1 + x), g.integers(k, k, 0)
    np.random.default_rng(k).random(2), np.random.default_rng((k, 2**40, 3, 4)).normal()
    g.permuted(m, axis=0), g.permuted(m.T), g.hypergeometric(k, 20, 9), str(g.choice(["H", "T"]))
"""
LEGACY = """
    g.rand(), g.randn(2, 3), g.randint(k), g.randint(-4, 2**40, 3), g.randint(0, 200, 7, np.uint8)
"""
PYTHON = """
    g.random(), g.uniform(1, x), g.randint(-k, 2**40), g.randrange(100, k % 9, -7), g.choice(v)
    g.getrandbits(k % 65), g.shuffle(v), g.sample(range(k + 2), 3), g.choices(v, v, k=3)
    g.gauss(0, x), g.normalvariate(1, x), g.lognormvariate(0, x), g.expovariate(x)
    g.vonmisesvariate(k, x)
    g.paretovariate(x), g.weibullvariate(1, x), g.triangular(0, 5, x), g.betavariate(x, 1)
"""


def drawing(owner, expressions):
    lines = ",\n        ".join(x.strip() for x in expressions.splitlines() if x.strip())
    return build(f"def draw(rng, x, k, v, m):\n    {owner}\n    return (\n        {lines}\n    )")


def outcome(function, seed, bits=np.random.PCG64):
    """What a call gives and changes, and the next number of every stream."""
    np.random.seed(seed)
    random.seed(seed)
    rng = np.random.Generator(bits(seed))
    v, m = np.array([0.5, 1, 2, 3]), np.arange(6).reshape(2, 3)
    result = function(rng, (0.3, 1.0, 2.5)[seed % 3], (1, 7, 64)[seed // 3 % 3], v, m)
    return result, v, m, rng.random(), np.random.randn(), random.gauss(0, 1)


@pytest.mark.parametrize(
    ("owner", "expressions"),
    [
        ("g = rng", SHARED + MODERN),
        ("g = np.random", SHARED + LEGACY),
        ("import random as g", PYTHON),
    ],
    ids=["Generator", "np.random", "random"],
)
def test_each_draw_has_the_bits_of_the_real_stream(owner, expressions):
    compiled = drawing(owner, expressions)
    for seed in range(36):
        bits = getattr(np.random, ("PCG64", "MT19937", "Philox", "SFC64")[seed % 4])
        wanted = outcome(compiled.__wrapped__, seed, bits)
        assert difference(outcome(compiled, seed, bits), wanted) is None, seed
    assert difference(outcome(compiled.reference, seed, bits), wanted) is None


def test_a_kernel_makes_twisters_of_its_own():
    @kernel
    def made(rng, x, k, v, m):
        legacy, plain = np.random.RandomState(k), random.Random(-(k**6))
        return legacy.randn(3), legacy.randn(), plain.gauss(0, x), plain.normalvariate(0, x)

    for seed in 0, 3, 6:
        for function in made, made.reference:
            assert difference(outcome(function, seed), outcome(made.__wrapped__, seed)) is None


def test_correlated_normals_are_numpys_but_for_rounding():
    @kernel
    def correlated(rng, x, k, v, m):
        cov = np.array([[2.0, x / 4], [x / 4, 1.0]])
        return rng.multivariate_normal(v[:2], cov), np.random.multivariate_normal([0, 1], cov, k)

    wanted = outcome(correlated.__wrapped__, 4)
    assert difference(outcome(correlated, 4), wanted, rtol=1e-12) is None


def test_no_draw_is_repeated_dropped_or_moved():
    @kernel
    def mixed(rng, x, k, v, m):
        rng.random(5), rng.normal()
        wide = rng.random(3)[:, None] + v * rng.random() + np.where(v > 1, rng.random(4), 0)
        v[rng.integers(4)] += rng.random() ** 2
        for _ in range(k):
            if x > 1 and 0.2 < rng.random() < rng.random():
                break
        listed = np.array([rng.random() for _ in prange(k)])
        return wide, listed, rng.random() if x > 2 else 0.0

    for seed in range(9):
        assert difference(outcome(mixed, seed), outcome(mixed.__wrapped__, seed)) is None


def test_seeding_inside_a_kernel_seeds_the_program():
    @kernel
    def seeded(seed):
        np.random.seed(seed)
        random.seed(-seed << 33)
        return np.random.randn(), random.gauss(0, 1)

    def continued(function):
        return function(5), np.random.randn(), random.gauss(0, 1), random.random()

    assert continued(seeded) == continued(seeded.reference) == continued(seeded.__wrapped__)


def test_a_generator_with_no_seed_differs_each_time():
    fresh = kernel(lambda: np.random.default_rng().random())
    assert fresh() != fresh()


def test_wrong_parameters_raise_what_numpy_raises():
    lines = """
        g.normal(0, -x)
        g.normal(v, 1, 3)
        g.integers(k, k)
        g.integers(300 * k, dtype=np.uint8)
        g.uniform(x, 0)
        g.uniform(0, x * np.inf)
        g.poisson(-v)
        g.binomial(k, x)
        g.beta(0 * x, 1)
        g.choice(k - k)
        g.choice(k, k + 1, False)
        g.choice(4, p=v)
        g.random(-k)
        np.random.seed(-k)
        np.random.default_rng(-k)
    """
    assert_faults("g, x, k, v", lines, np.random.default_rng(0), 2.5, 7, np.arange(4.0))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("np.random.Generator(np.random.SFC64(1))", "Generator is not in the kernel language"),
        ("np.random.choice(['a', 'b'], 2)", "no arrays of strings"),
        ("np.random.normal(mu=1)", "wrong arguments for normal"),
        ("np.random.zipf(2.0)", "np.random has no 'zipf'"),
        ("np.random.choice(a)", "an integer or a vector"),
        ("np.random.seed(x)", "a seed must be an integer"),
        ("np.random.randint(i, 9, dtype=np.int8)", "only numbers as bounds"),
    ],
)
def test_what_is_lacking_is_refused(call, message):
    assert_refused(call, message)


def test_a_ufunc_cannot_draw():
    noisy = dialect.vectorize(lambda x: x + np.random.rand())
    with pytest.raises(CompileError, match="elements have no order"):
        noisy(np.zeros(3))


def test_a_kernel_that_draws_is_no_c_function():
    with pytest.raises(ArgumentError, match="draws random numbers"):
        kernel(lambda: np.random.rand()).compile().function_pointer()


@dataclass
class Walker:
    rng: np.random.Generator
    place: float = 0.0


def test_generators_arrive_inside_other_values():
    @kernel
    def walk(walker, others, legacy, draw):
        walker.place += walker.rng.normal()
        return [x.random() for x in others], legacy.randn(), draw()

    def results(function):
        rng, *others = np.random.default_rng(1).spawn(3)
        arguments = Walker(rng), others, np.random.RandomState(2), rng.random
        return [(function(*arguments), arguments[0].place) for _ in range(3)]

    assert results(walk) == results(walk.reference) == results(walk.__wrapped__)


def test_a_global_generator_is_the_one_of_the_moment():
    rng = np.random.default_rng(1)
    draw, twin = kernel(lambda: rng.random()), copy.deepcopy(rng)
    assert [draw(), draw.compile()(), rng.random()] == twin.random(3).tolist()
    assert pickle.loads(pickle.dumps(draw))() == draw() == twin.random()
    rng = np.random.RandomState(2)
    assert draw() == np.random.RandomState(2).random()


def test_cached_code_holds_no_address():
    def draw(rng):
        return rng.random() + np.random.rand()

    first, second = (kernel(draw).compile(np.random.default_rng()) for _ in range(2))
    assert first.id == second.id and second.cached


def test_threads_never_get_the_same_numbers():
    @kernel
    def draw(rng, out):
        for k in range(len(out)):
            out[k] = rng.random(), np.random.random(), random.random()

    rng, parts = np.random.default_rng(1), np.empty((4, 50_000, 3))
    draw(rng, parts[0])
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda part: draw(rng, part), parts))
    assert len(np.unique(parts)) == parts.size


def seeded_in_numba(seed):
    np.random.seed(seed)
    random.seed(seed)
    ours = np.random.gamma(0.3, 2.0), np.random.beta(2.0, 3.0), np.random.randint(1000)
    return *ours, random.randint(1, 8), random.gauss(0.0, 1.0)


def test_numbas_names_give_numbas_numbers_from_states_of_their_own():
    # What Numba 0.68 gave.
    wanted = (0.0005343429445675461, 0.36576388807192517, 730, 2, -0.7201444313805938)
    compiled, before = dialect.njit(seeded_in_numba), (np.random.get_state()[2], random.getstate())
    assert compiled(7) == pytest.approx(wanted, 1e-15) == compiled.reference(7)
    assert (np.random.get_state()[2], random.getstate()) == before


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_draws_other_numbers_where_python_and_numba_do():
    def draw():
        return random.random()

    functions, context = (kernel(draw), dialect.njit(draw)), multiprocessing.get_context("fork")
    found, queue = {function() for function in functions}, context.SimpleQueue()
    for _ in range(2):
        child = context.Process(target=lambda: queue.put([function() for function in functions]))
        child.start()
        found.update(queue.get())
        child.join()
    assert len(found) == 6
