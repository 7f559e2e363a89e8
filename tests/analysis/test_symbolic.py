"""The verdicts on a `prange` whose subscripts are not affine, against visiting its iterations."""

from collections import Counter, defaultdict

from kernelctl.analysis.aliasing import Aliases, accesses_in
from kernelctl.analysis.symbolic.conflicts import judge
from kernelctl.analysis.symbolic.provenance import Provenance
from kernelctl.analysis.values import Values
from kernelctl.ir.nodes import For
from tests.support.nests import Generator, Run, evaluate, simplified


def random_prange(seed):
    generator = Generator(seed)
    rng = generator.rng

    def statements(names):
        i, j = names[0], names[-1]
        blocks = [f"{i} * n + {j}", f"{i} * p + {j}", f"{i} ^ q", f"({i} + p) % n", f"{i} * {i}"]
        stored = rng.choice([*blocks, generator.integer(names), generator.integer(names)])
        loaded = rng.choice([stored, f"({stored}) + p", generator.integer(names)])
        value = generator.name("v")
        return [f"{value} = x[({loaded}) + 50]", f"x[({stored}) + 50] = {value}"]

    text = generator.kernel(rng.randint(1, 2), statements)
    return generator, text.replace("range", "prange", 1)


def has_conflict(run, pairs, counter):
    for write, other in pairs:
        writers = defaultdict(set)
        for indices, counters in run.accesses[write]:
            writers[indices].add(counters[counter])
        if any(writers[at] - {counters[counter]} for at, counters in run.accesses[other]):
            return True
    return False


def check_verdicts(seeds):
    tally = Counter()
    for seed in seeds:
        generator, text = random_prange(seed)
        definition = simplified(text)
        body, info = definition.body, definition.info
        for loop in (x for x in body if isinstance(x, For)):
            pairs = [tuple(accesses_in(loop.body)[:2][::-1])]
            pairs += [(pairs[0][0],) * 2]
            provenance = Provenance(body, Values(body, info), Aliases(body, info))
            verdict = judge(loop, pairs, loop, provenance, info)
            assert not verdict.trusted, text
            for _ in range(0 if verdict.obstacle else 12):
                run = Run(body, generator.inputs())
                if all(0 <= at < 200 for seen in run.accesses.values() for (at,), _ in seen):
                    is_doubted = bool(verdict.doubt) and evaluate(verdict.doubt, run.values)
                    conflicts = has_conflict(run, pairs, loop.variable.name)
                    assert is_doubted or not conflicts, (run.values, text)
                    tally[is_doubted, conflicts] += 1
    return tally


def test_a_prange_that_passes_its_test_has_no_conflict():
    tally = check_verdicts(range(30, 60))
    assert tally[True, True] > 10
    assert tally[False, False] > 3 * tally[True, False]
