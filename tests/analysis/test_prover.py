"""What removes checks (intervals, affine forms, magnitudes and the prover), against real runs."""

from collections import Counter
from math import prod

import pytest

from kernelctl.analysis.facts import Facts
from kernelctl.analysis.magnitudes import Magnitudes
from kernelctl.analysis.values import Values
from kernelctl.ir import nodes
from kernelctl.ir.affine import Affine
from kernelctl.ir.walk import defines, walk
from kernelctl.transforms.context import Context
from kernelctl.transforms.prove import prove
from tests.support.ir import AVX2
from tests.support.nests import HUGE, Generator, Run, simplified

SCALARS = range(-3, 6), [0, 1, *HUGE]


def arithmetic_nest(seed):
    """With chains of integer operations, and a total that the loops add to."""
    generator = Generator(seed)
    rng = generator.rng

    def statements(names):
        lines, names = [], list(names)
        for _ in range(3):
            lines.append(f"{(name := generator.name('v'))} = {generator.integer(names)}")
            lines.append(f"x[0] = {name}")
            names.append(name)
        value = rng.choice(names)
        step = rng.choice(
            [f"t + {value}", f"t - {value}", f"max(t, {value}) + 1", "t + t", "t + 1"]
        )
        return [*lines, f"t = {step}", "x[0] = t"]

    start = rng.choice(["0", "1", "p", "n"])
    return generator, generator.kernel(rng.randint(1, 3), statements, [f"var t = {start}"])


def check_each_value(seeds, checker):
    """`checker(definition, values)` gives a function that judges one variable in one run."""
    for seed in seeds:
        generator, text = arithmetic_nest(seed)
        definition = simplified(text)
        check = checker(definition, Values(definition.body, definition.info))

        def watch(statement, known, check=check, text=text):
            for variable in defines(statement):
                assert not variable.type.is_integer or check(variable, known), (variable, text)

        for scalars in SCALARS * 2:
            Run(definition.body, generator.inputs(scalars), watch)


def test_intervals_forms_and_bounds_hold():
    tally = Counter()

    def checker(definition, values):
        facts = Facts(values)
        integers = [x for x in values.variables.values() if x.type.is_integer]
        bounds = {x: facts.bounds(x.name) for x in integers}
        tally["variables"] += len(integers)
        tally["bounded"] += sum(max(map(abs, values.range_of(x))) < 1 << 60 for x in integers)

        def check(variable, known):
            value, (low, high) = known[variable.name], values.range_of(variable)
            return (
                low <= value <= high
                and values.exact(variable).evaluate(known) == value
                and (values.form(variable).evaluate(known) - value) % (1 << variable.type.bits) == 0
                and all(bound.evaluate(known) >= 0 for bound in bounds[variable])
            )

        return check

    check_each_value(range(120), checker)
    assert tally["bounded"] > 0.3 * tally["variables"]


def test_what_is_proved_not_negative_never_is():
    tally = Counter()

    def checker(definition, values):
        facts, claims = Facts(values), {}
        for statement in walk(definition.body):
            for variable in (x for x in defines(statement) if x.type.is_integer and not x.mutable):
                own = values.exact(variable)
                related = {name for bound in facts.bounds(variable.name) for name in bound.terms}
                gaps = [own - Affine.atom(name) for name in sorted(related | {"n"})]
                forms = [side - margin for x in gaps for side in (x, -x) for margin in (0, 1)]
                claims[variable] = [form for form in forms if facts.nonnegative(form)]
                tally["proved"] += sum(values.interval(x)[0] < 0 for x in claims[variable])
        return lambda variable, known: all(x.evaluate(known) >= 0 for x in claims.get(variable, ()))

    check_each_value(range(60), checker)
    assert tally["proved"] > 100  # that intervals alone could not have shown


@pytest.mark.parametrize("symbolic", [False, True])
def test_magnitudes_hold(symbolic):
    tally = Counter()

    def checker(definition, values):
        at = next((k for k, x in enumerate(definition.body) if isinstance(x, nodes.For)), 0)
        magnitudes = Magnitudes(
            definition.body[at:] if symbolic else definition.body, values, symbolic
        )
        on_entry, inside = {}, {x for y in walk(definition.body[at:]) for x in defines(y)}

        def check(variable, known):
            if variable.mutable:  # the total, as it is declared
                on_entry[variable.name] = known[variable.name]
            if symbolic and variable not in inside:
                return True
            bound, sizes = magnitudes.of(variable), known | on_entry
            limit = sum(k * prod(abs(sizes[x]) for x in names) for names, k in bound.items())
            tally["useful"] += limit < max(map(abs, values.range_of(variable)))
            return abs(known[variable.name]) <= limit

        return check

    check_each_value(range(80), checker)
    assert tally["useful"] > 100


def checked_nest(seed):
    """With bounds checks, some of them under conditions."""
    generator = Generator(seed)
    rng = generator.rng

    def statements(names):
        one, other = rng.choice(names), rng.choice(names)
        plain = [one, one, f"{one} - 1", f"{one} + 1", f"n - 1 - {one}", f"{one} - {other}"]
        plain += [f"{one} + p", f"min({one}, n - 1)", f"({one} + 1) % n", f"({one} + {other}) // 2"]
        value = rng.choice([*plain, generator.integer(names), generator.integer(names)])
        tests = [f"{value} < n", f"{value} <= n", f"{value} >= 0", f"{one} != 0", f"{one} > p"]
        tests += [generator.comparison(names)]
        index = generator.name("k")
        lines = [
            f"{index} = index({value}, n) {{site=1}}",
            f"x[{index}] = {generator.integer(names)}",
        ]
        for test in rng.sample(tests, rng.randint(0, 2)):
            arms = [f"    {line}" for line in lines], [f"    x[0] = {one}"]
            first, second = arms if rng.random() < 0.8 else arms[::-1]
            lines = [f"if {test}:", *first, "else:", *second]
        return lines

    return generator, generator.kernel(rng.randint(1, 3), statements)


def test_the_prover_removes_only_checks_that_pass():
    tally = Counter()
    for seed in range(250):
        generator, text = checked_nest(seed)
        definition = simplified(text)
        proved = prove(definition.body, Context(definition, AVX2))
        for name, body in (("before", definition.body), ("after", proved)):
            tally[name] += sum(isinstance(x, nodes.Index) for x in walk(body))
        for scalars in SCALARS * 3:
            inputs = generator.inputs(scalars)
            expected = Run(definition.body, inputs).trace
            assert Run(proved, inputs).trace == expected, (inputs, text)
            tally["faults"] += "fault" in expected
    assert tally["after"] < 0.8 * tally["before"]
    assert tally["faults"] > 100
