"""From a seed to a case: a kernel's text, its settings, and recipes for its inputs."""

import random
from math import prod
from typing import NamedTuple

from tests.fuzz import statements
from tests.fuzz.idioms import IDIOMS
from tests.fuzz.program import (
    DIMENSIONS,
    HEADER,
    STRONG,
    Array,
    Axis,
    Place,
    Program,
    Scope,
    Variable,
    indent,
    size_of,
)

SIZES = (1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 24, 31, 32, 33, 47, 63, 64, 65, 67, 100, 129, 257)
LAYOUTS = ("reversed", "gaps", "fortran", "padded", "unaligned")
MOST_ELEMENTS = 200_000


class Inputs(NamedTuple):
    seed: int
    sizes: dict[str, int]
    layouts: dict[str, str]
    overlap: tuple[str, str, int] | None = None  # the second starts so many elements into the first


class Case(NamedTuple):
    source: str
    arrays: tuple[Array, ...]
    scalars: tuple[Variable, ...]
    settings: tuple[dict, ...]
    inputs: tuple[Inputs, ...]


def helper(program):
    name, result = program.name("helper"), program.type()
    parameters = [Variable(program.name("p"), program.type()) for _ in range(program.pick([1, 2]))]
    scope = Scope(
        [*parameters, Variable("zero", "int", False), Variable("w", "int", False)],
        [Place(Array("row", "i32", (Axis("len(row)"),)))],
        dimensions=("len(row)",),
        returns=(result,),
        in_helper=True,
    )
    body = ["w = zero + 3", *statements.block(program, scope, 1)]
    body.append(statements.return_line(program, scope))
    program.helpers.append((name, tuple(parameter.type for parameter in parameters), result))
    names = ", ".join(parameter.name for parameter in parameters)
    return ["", "", f"def {name}({names}, row, zero):", *indent(body)]


def free_form(program, scalars):
    """Loops, branches and expressions of any shape."""
    returns = tuple(program.type() for _ in range(program.pick([0, 0, 1, 2])))
    variables = [variable._replace(assignable=variable.type != "int") for variable in scalars]
    scope = Scope(variables, [], returns=returns)
    body = statements.block(program, scope, 0, 1) if program.chance(0.3) else []
    for _ in range(program.pick([1, 1, 1, 2])):
        depth = program.pick([1, 2, 2, 3, 3])
        body += statements.loop(program, scope, depth, parallel=program.chance(0.8))
        known = {place.array for place in scope.places}
        written = [x for x in program.arrays if x.name.startswith("out") and not x.approximate]
        scope.places += [Place(array, writable=True) for array in written if array not in known]
    for name, type, _ in scope.variables[len(scalars) :]:
        if type in STRONG and program.chance(0.5):
            body += statements.observe(program, scope, name, type)
    return [*body, statements.return_line(program, scope)]


def choose_sizes(program, budget):
    """Sizes near the vector widths, with one dimension stretched to use up `budget`."""

    def fits(sizes):
        work = sum(n * prod(size_of(x, sizes) for x in key) for key, n in program.work.items())
        largest = max(prod(axis.size(sizes) for axis in x.axes) for x in program.arrays)
        return work <= budget and largest <= MOST_ELEMENTS

    sizes = {name: program.pick(SIZES) for name in DIMENSIONS}
    while not fits(sizes) and max(sizes.values()) > 1:
        name = program.pick(DIMENSIONS)
        sizes[name] = max(1, sizes[name] // 2)
    if budget > 10_000:
        name = program.pick([key[0] for key in program.work if key and key[0] in sizes] or "n")
        while fits(larger := sizes | {name: sizes[name] * 2 + 1}):
            sizes = larger
    elif program.chance(0.06):
        sizes[program.pick(DIMENSIONS)] = 0
    return sizes


def choose_overlap(program, exact_anyway):
    """Two arrays of one type to share memory. Arrays that must keep their fill stay out of it."""
    free = [x for x in program.arrays if (x.fill == "any" or exact_anyway) and x.fill != "index"]
    pairs = [
        (first, second)
        for first in free
        for second in free
        if first != second
        and first.element == second.element
        and not (first.approximate or second.approximate)
    ]
    alike = [(first, second) for first, second in pairs if first.axes == second.axes]
    if not pairs:
        return None
    first, second = program.pick(alike or pairs)
    return first.name, second.name, program.pick([0, 0, 0, 1, 7])


def choose_inputs(program, idiom):
    def plain(budget):
        return Inputs(program.random.getrandbits(32), choose_sizes(program, budget), {})

    inputs = [plain(300), plain(2500), plain(2500), plain(40_000 if idiom else 20_000)]
    if program.chance(0.2):
        chosen = [array.name for array in program.arrays if program.chance(0.5)]
        inputs.append(plain(2500)._replace(layouts={x: program.pick(LAYOUTS) for x in chosen}))
    integers = idiom and all(array.element[0] != "f" for array in program.arrays)
    if program.chance(0.35) and (overlap := choose_overlap(program, integers)):
        inputs.append(plain(2500)._replace(overlap=overlap))
    return tuple(inputs)


def choose_settings(program, idiom):
    other = {"lanes": program.pick([2, 4, 8, 16, 32, 64, None])}
    if program.chance(0.5):
        other["unroll"] = program.pick([1, 2, 3, 4, 8])
    if program.chance(0.5):
        other["tile"] = program.pick([1, 2, 5, 8, 16, 64])
    if idiom and program.chance(0.5):
        other["fast_math"] = True
    if program.chance(0.15):
        other["checked"] = False
    return {}, other, {"lanes": 1}


def generate(seed):
    rng = random.Random(seed)
    common = ["f32", "f32", "i32", "i32", "f64", "i64", "u8", *STRONG]
    palette = rng.sample(common, rng.choice([1, 2, 2, 3, 5]))
    program = Program(rng, palette, risky=rng.random() < 0.25, depth=rng.choice([1, 1, 2, 2, 3]))
    program.arrays += [Array(f"along_{name}", "i32", (Axis(name),), "index") for name in DIMENSIONS]
    scalars = (Variable("zero", "int"), Variable("w", "int"), Variable("h", "float"))
    scalars += tuple(Variable(program.name("a"), type) for type in palette[:2])
    idiom, helpers = program.chance(0.25), []
    if idiom:
        body = program.weighted(IDIOMS)(program)
    else:
        helpers = [line for _ in range(program.pick([0, 0, 1, 2])) for line in helper(program)]
        body = free_form(program, scalars)
    parameters = [f"{name}: {type}" for name, type, _ in scalars] + list(map(str, program.arrays))
    lines = [*helpers, "", "", f"def fuzzed({', '.join(parameters)}):", *indent(body), ""]
    settings, inputs = choose_settings(program, idiom), choose_inputs(program, idiom)
    return Case(HEADER + "\n".join(lines), tuple(program.arrays), scalars, settings, inputs)
