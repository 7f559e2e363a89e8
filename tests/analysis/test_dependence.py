"""The dependence tests, against visiting every pair of iterations."""

from collections import Counter, defaultdict
from itertools import product

import pytest

from kernelctl.analysis.aliasing import accesses_in
from kernelctl.analysis.dependence import EARLIER, LATER, Dependence, Distance
from kernelctl.analysis.values import Values
from kernelctl.ir.nodes import For, Store
from kernelctl.ir.signature import MAX_DIMENSION
from kernelctl.ir.walk import walk
from tests.support.ir import defining
from tests.support.nests import HEADING, HUGE, Generator, Run, evaluate, simplified

NEAR = Distance(1, 3)


def random_nest(seed, depth, odd_share):
    generator = Generator(seed)
    rng = generator.rng
    array, rank = rng.choice([("x", 1), ("y", 2)])

    def statements(names):
        def index():
            return (generator.integer if rng.random() < odd_share else generator.affine)(names)

        stored = [index() for _ in range(rank)]
        near = [f"({x}) + {rng.choice(['0', '0', '1', '-1', '2', 'p'])}" for x in stored]
        loaded = rng.choice([near, near, near[::-1], [index() for _ in stored]])
        value = generator.name("v")
        return [
            f"{value} = {array}[{', '.join(loaded)}]",
            f"{array}[{', '.join(stored)}] = {value}",
        ]

    return generator, generator.kernel(depth, statements)


def meetings(run, first, second, loop):
    """The distances at which two accesses did meet, with the counters of the loops further out."""
    reached = defaultdict(list)
    for indices, counters in run.accesses[second]:
        if all(0 <= index < MAX_DIMENSION for index in indices):
            reached[indices].append(counters)
    found = set()
    for indices, ours in run.accesses[first]:
        for theirs in reached[indices][:: 1 + len(reached[indices]) // 12]:
            gaps = [theirs[name] - ours[name] for name in ours if name in theirs]
            level = list(ours).index(loop.variable.name)
            if not any(gaps[:level]):
                found.add(tuple(gaps[level:]))
    return found


def check_pair(dependence, first, second, runs, is_outermost, tally):
    seen = [meetings(run, first, second, dependence.loop) for run in runs]
    real = set().union(*seen)
    carried = {gaps[0] for gaps in real} - {0}
    assert not (real and dependence.disjoint(first, second))
    assert not (carried and dependence.independent(first, second))
    assert dependence.distance(first, second) is None or all(
        gaps[0] == dependence.distance(first, second) for gaps in real
    )
    carries = dependence.carries(first, second)
    assert carries or not carried
    tally["independent"] += not carried
    tally["proved independent"] += not carries
    tally["proved by elimination"] += not carries and not dependence.independent(first, second)
    if not is_outermost:
        return
    vectors = dependence.vectors(first, second)
    for gaps in real:
        assert any(
            all(x.least <= k <= x.most for x, k in zip(v, gaps, strict=True)) for v in vectors
        )
    tally["directions"] += len({tuple((k > 0) - (k < 0) for k in gaps) for gaps in real})
    tally["directions claimed"] += len(vectors)
    condition, test = (
        dependence.condition(first, second, LATER),
        dependence.test(first, second, NEAR),
    )
    for run, found in zip(runs, seen, strict=True):
        holds = condition is not None and all(x.evaluate(run.values) >= 0 for x in condition)
        assert holds or not any(gaps[0] > 0 for gaps in found)
        tally["vanished at run time"] += condition is not None and not holds
        if test is not None:
            clashes = evaluate(test, run.values)
            assert clashes or not any(1 <= gaps[0] <= 3 for gaps in found)
            tally["tests true"] += clashes


def check_nests(seeds, depth, odd_share, scalars):
    tally = Counter()
    for seed in seeds:
        generator, text = random_nest(seed, depth, odd_share)
        definition = simplified(text)
        values = Values(definition.body, definition.info)
        runs = [Run(definition.body, generator.inputs(scalars)) for _ in range(8)]
        loops = [x for x in walk(definition.body) if isinstance(x, For)]
        for loop in loops:
            accesses, dependence = accesses_in(loop.body), Dependence(loop, values)
            for first, second in list(product(accesses, repeat=2))[:12]:
                if isinstance(first, Store):
                    try:
                        check_pair(dependence, first, second, runs, loop is loops[0], tally)
                    except AssertionError as error:
                        raise AssertionError(f"seed {seed}:\n{text}") from error
    return tally


@pytest.mark.parametrize(
    ("depth", "count", "proved", "real"),
    [(1, 150, 0.8, 0.6), (2, 50, 0.55, 0.4), (3, 16, 0.55, 0.4), (4, 4, 0.3, 0.1)],
)
def test_affine_nests(depth, count, proved, real):
    tally = check_nests(range(count), depth, 0, range(-3, 6))
    # The runs are small, so they miss some real dependences, and these shares cannot reach 1.
    assert tally["proved independent"] > proved * tally["independent"]
    assert tally["directions"] > real * tally["directions claimed"]
    assert tally["proved by elimination"] and tally["vanished at run time"]


@pytest.mark.parametrize(("depth", "count"), [(1, 100), (2, 25)])
def test_subscripts_that_are_not_affine(depth, count):
    tally = check_nests(range(count), depth, 0.6, range(-3, 6))
    assert tally["proved independent"] and tally["directions"]


@pytest.mark.parametrize(("depth", "count"), [(1, 120), (2, 20)])
def test_subscripts_that_wrap_around(depth, count):
    tally = check_nests(range(count), depth, 0.2, [0, 1, *HUGE])
    assert tally["proved independent"] and tally["directions"]


def analysed(*lines):
    """The tests for the loop over `i`, then its store and its load."""
    definition = simplified("\n".join([HEADING, *(f"    {line}" for line in lines)]))
    load, store = accesses_in(definition.body)
    values = Values(definition.body, definition.info)
    return Dependence(defining(definition, "i"), values), store, load


def square(loaded, stored, columns="0, m"):
    return analysed(
        "for i in range(0, m):",
        f"    for j in range({columns}):",
        f"        v = {loaded}",
        f"        {stored} = v",
    )


def row(loaded, stored, bounds="0, n"):
    return analysed(f"for i in range({bounds}):", f"    v = x[{loaded}]", f"    x[{stored}] = v")


def test_constant_distances_are_exact():
    dependence, store, load = square("y[i, j + 1]", "y[i + 1, j]", "0, i")
    assert dependence.vectors(store, load) == [(Distance(1, 1), Distance(-1, -1))]
    assert dependence.vectors(load, store) == [(Distance(-1, -1), Distance(1, 1))]


def test_a_transpose_has_opposite_directions():
    dependence, store, load = square("y[j, i]", "y[i, j]")
    vectors = dependence.vectors(store, load)
    assert ["".join(x.direction for x in vector) for vector in vectors] == ["<>", "==", "><"]


def test_triangular_bounds_rule_out_a_transpose():
    dependence, store, load = square("y[j, i]", "y[i, j]", "0, i")
    assert not dependence.carries(store, load)


def test_the_gcd_test_keeps_even_and_odd_apart():
    dependence, store, load = row("4 * i + 2 * p + 1", "2 * i")
    assert dependence.disjoint(store, load)


def test_a_common_factor_of_three_means_nothing_once_subscripts_wrap():
    dependence, store, load = row("3 * i + 3 * p + 1", "3 * i")
    assert (3 * ((2**64 - 1) // 3) + 1) % 2**64 == 0
    assert not dependence.disjoint(store, load)


def test_a_block_of_width_zero_is_no_block():
    dependence, store, load = row("i * (n + m - n - m)", "i * (n + m - n - m)")
    assert dependence.carries(store, load)


def test_an_offset_conflicts_only_while_it_is_within_the_loop():
    dependence, store, load = row("i", "i + p")
    later, earlier = (dependence.condition(store, load, x) for x in (LATER, EARLIER))
    test = dependence.test(store, load, NEAR)
    for n, p in product(range(7), range(-8, 9)):
        values = {"n": n, "p": p}
        assert all(x.evaluate(values) >= 0 for x in later) == (0 < p < n)
        assert all(x.evaluate(values) >= 0 for x in earlier) == (-n < p < 0)
        assert evaluate(test, values) == (1 <= p <= 3)


def test_a_dependence_that_is_nearly_always_there_gets_no_test():
    dependence, store, load = row("p", "i")
    assert dependence.test(store, load, NEAR) is None
