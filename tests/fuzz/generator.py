"""From a seed to a case: a kernel's text, its settings, and recipes for its inputs."""

import random
import re
from bisect import bisect
from itertools import accumulate
from math import prod, sqrt

from tests.fuzz import statements
from tests.fuzz.array_statements import ARRAY_STATEMENTS
from tests.fuzz.carried_values import CARRIED_VALUES
from tests.fuzz.cases import Build, Case, Inputs
from tests.fuzz.functions import with_functions
from tests.fuzz.idioms import IDIOMS
from tests.fuzz.near_misses import NEAR_MISSES
from tests.fuzz.parallel_algorithms import PARALLEL_ALGORITHMS
from tests.fuzz.program import (
    DIMENSIONS,
    ON_CPU,
    STRONG,
    TARGET,
    Array,
    Axis,
    Place,
    Program,
    Scope,
    Variable,
    indent,
    size_of,
)
from tests.fuzz.serial_algorithms import SERIAL_ALGORITHMS

SIZES = (1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 24, 31, 32, 33, 47, 63, 64, 65, 67, 100, 129, 257)
LAYOUTS = ("reversed", "gaps", "fortran", "padded", "unaligned")
MOST_ELEMENTS = 30_000
MODEST = (1, 2, 2, 5, 5, 17, -1, -3, 300, -70000)
HUGE = (2**30 - 5, 2**31 - 9, -(2**31) - 9, 2**32 - 3, 2**53 - 1, 2**62 - 2, -(2**62), 2**63 - 9999)
CPUS = {"": 50, "x86-64-v3": 30, "x86-64": 7, "x86-64-v2": 3, "x86-64-v4": 6, "aarch64": 4}
_CALLS_EVERY = 16
# Each family's share of the kernels. None stands for free form.
FAMILIES = [
    ({None: 1}, 24),
    (ARRAY_STATEMENTS, 10),
    (IDIOMS, 15),
    (NEAR_MISSES, 18),
    (PARALLEL_ALGORITHMS, 24),
    (SERIAL_ALGORITHMS, 9),
    (CARRIED_VALUES, 9),
]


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
    return [f"def {name}({names}, row, zero):", *indent(body), ""]


def free_form(program, scalars):
    """Loops, branches and expressions of any shape."""
    returns = tuple(program.type() for _ in range(program.pick([0, 0, 0, 0, 1, 2])))
    variables = [variable._replace(assignable=variable.type != "int") for variable in scalars]
    scope = Scope(variables, [], returns=returns)
    body = statements.block(program, scope, 0, 1) if program.chance(0.2) else []
    for _ in range(1 + (program.room > 3 and program.chance(0.3))):
        depth = program.pick([1, 2, 2, 3, 3])
        body += statements.loop(program, scope, depth, parallel=program.chance(0.8))
        known = {place.array for place in scope.places}
        written = [x for x in program.arrays if x.name.startswith("out")]
        scope.places += [Place(array, writable=True) for array in written if array not in known]
    for name, type, _ in scope.variables[len(scalars) :]:
        if type in STRONG and program.chance(0.5):
            body += statements.observe(program, scope, name, type)
    return [*body, statements.return_line(program, scope)]


def choose_sizes(program, budget, balanced):
    """Sizes near the vector widths, with one dimension stretched to use up `budget`."""

    def fits(sizes):
        work = sum(n * prod(size_of(x, sizes) for x in key) for key, n in program.work.items())
        largest = max(prod(axis.size(sizes) for axis in x.axes) for x in program.arrays)
        return work <= budget and largest <= MOST_ELEMENTS

    # A balanced nest is long enough on every axis for a tile.
    sizes = {name: program.pick(SIZES[8 * balanced :]) for name in DIMENSIONS}
    while not fits(sizes) and max(sizes.values()) > 1:
        name = max(sizes, key=sizes.get) if balanced else program.pick(DIMENSIONS)
        sizes[name] = max(1, sizes[name] * 2 // 3)
    if balanced:
        return sizes
    if budget > 1000 and program.chance(0.7):
        name = program.pick([key[0] for key in program.work if key and key[0] in sizes] or "n")
        while sizes[name] < 2000 and fits(larger := sizes | {name: sizes[name] * 2 + 1}):
            sizes = larger
    elif program.chance(0.06):
        sizes[program.pick(DIMENSIONS)] = 0
    return sizes


def choose_overlap(program):
    """Two arrays of one type to share memory. Arrays that must keep their fill stay out of it."""
    integers = all(array.element[0] != "f" for array in program.arrays)
    free = [x for x in program.arrays if x.fill == "any" or (integers and x.fill == "small")]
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


def choose_inputs(program):
    def plain(budget, balanced=False):
        scalars = {"w": program.pick(MODEST), "big": program.pick(HUGE)}
        sizes = choose_sizes(program, budget, balanced)
        return Inputs(sizes, program.random.getrandbits(32), scalars=scalars)

    budgets = [*[40] * program.tiny_runs, 200, 1200]
    inputs = [*map(plain, budgets), plain(program.pick([2000, 2000, 5000]), balanced=True)]
    if program.chance(0.12):
        # Another layout is another variant to compile, so it takes the place of the usual one.
        chosen = [array.name for array in program.arrays if program.chance(0.5)]
        layouts = {name: program.pick(LAYOUTS) for name in chosen}
        return tuple(each._replace(layouts=layouts) for each in inputs)
    if ON_CPU and program.chance(program.overlap_chance) and (overlap := choose_overlap(program)):
        inputs[-1] = inputs[-1]._replace(overlap=overlap)
    return tuple(inputs)


def choose_settings(program):
    choices = {"lanes": [2, 4, 8, 16, 32, 64], "unroll": [1, 2, 3, 4, 8], "tile": [1, 2, 5, 8, 16]}
    if not ON_CPU:
        choices["workgroup"] = [32, 64, 128, 256]
    chances = {"lanes": 0.35, "unroll": 0.15, "tile": 0.3, "workgroup": 0.3}
    settings = {key: program.pick(x) for key, x in choices.items() if program.chance(chances[key])}
    if program.reorderable and program.chance(0.4):
        settings["fast_math"] = True
    if program.chance(0.07):
        settings["checked"] = False
    return settings


def choose_builds(program):
    settings = choose_settings(program)
    if program.chance(0.04):
        return (Build(settings, cached=True),)
    if not ON_CPU:
        return (Build(settings),)
    cpu = program.weighted(CPUS) if TARGET == "cpu" else ""
    build = Build(settings, cpu, eager=program.chance(0.7))
    return (build, Build({"lanes": 1})) if program.chance(0.05) else (build,)


def choose_writer(seed):
    """Steps by the golden ratio, so that even a short run has each writer's share of kernels."""
    shares = [
        (family, write, share * weight / sum(family.values()))
        for family, share in FAMILIES
        for write, weight in family.items()
    ]
    ends = list(accumulate(share for _, _, share in shares))
    return shares[bisect(ends, seed * (sqrt(5) - 1) / 2 % 1 * ends[-1])][:2]


def generate(seed, calls=False):
    """With `calls`, the kernel is one of functions.py, as a few are anyway."""
    rng = random.Random(seed)
    common = ["f32", "f32", "i32", "i32", "f64", "i64", "u8", *STRONG]
    palette = rng.sample(common, rng.choice([1, 2, 2, 3, 5]))
    depth, room = rng.choice([1, 1, 1, 2, 2, 3]), rng.choice([1, 2, 2, 3, 3, 4, 5, 6, 8, 12])
    program = Program(rng, palette, rng.random() < 0.25, depth, room)
    program.arrays += [Array(f"along_{name}", "i32", (Axis(name),)) for name in DIMENSIONS]
    scalars = [Variable(name, "int") for name in ("zero", "w", "big")] + [Variable("h", "float")]
    scalars += [Variable(program.name("a"), type) for type in palette[:2]]
    helpers = []
    family, write = choose_writer(seed)
    if calls or seed % _CALLS_EVERY == _CALLS_EVERY - 1:
        helpers, body = with_functions(program, scalars)
    elif write:
        program.reorderable = family not in (NEAR_MISSES, ARRAY_STATEMENTS) and program.chance(0.5)
        body = write(program)
    else:
        helpers = helper(program) if program.chance(0.15) else []
        program.room = room
        body = free_form(program, scalars)
    # Only the arguments that the text uses, and an array for each dimension that needs one.
    words = set(re.findall(r"\w+", " ".join(body)))
    solved = {axis.dimension for x in program.arrays if x.name in words for axis in x.axes}
    words |= {f"along_{name}" for name in words - solved}
    program.arrays = [x for x in program.arrays if x.name in words] or program.arrays[:1]
    parameters = [f"{name}: {type}" for name, type, _ in scalars if name in words]
    parameters += map(str, program.arrays)
    lines = [*helpers, f"def fuzzed({', '.join(parameters)}):", *indent(body), ""]
    return Case("\n".join(lines), choose_builds(program), choose_inputs(program))
