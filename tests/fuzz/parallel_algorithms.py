"""Parallel loops that people write, with the variations that decide how they are mapped."""

from tests.fuzz.idioms import I, J, nest, new_array, subscript, summing
from tests.fuzz.program import EXACT_DIVISION, FLOATS, INTEGERS, Axis, indent


def histogram(program):
    type, key = program.type(), program.pick(["u8", "u8", "i8", "i32", "u16"])
    axes = program.pick([[J], [J], [I, J]])
    x = subscript(program, "x", key, axes)
    # A few bins of small values would soon all hold the same extreme, and hide a lost update.
    small = "small_" * (type not in INTEGERS)
    weight = subscript(program, f"{small}x", type, axes)
    extent = program.pick(["256", "256", "256", "5", "k", "n"])
    shape = [Axis(extent)] + [Axis("3")] * program.chance(0.2)
    bins = program.array(f"{small}bins", type, shape).name
    bare = extent == "256" and (key in ("u8", "i8") or program.risky)
    bin = f"{bins}[{x if bare else f'int({x}) % {extent}'}{', j % 3' * (len(shape) - 1)}]"
    forms = [f"{bin} += 1", f"{bin} += {weight}", f"{bin} -= {weight}"]
    forms += [f"{bin} = {extreme}({bin}, {weight})" for extreme in ("min", "max", "min", "max")]
    forms += [f"{bin} {sign}= {weight}" for sign in "|&^*" if type in INTEGERS]
    step = [program.pick(forms)]
    if program.chance(0.3):
        step = [f"if {weight} > 0:", *indent(step)]
    program.work[tuple(axis.dimension for _, axis in axes)] += 1
    kinds = ["prange", "prange", "prange", "range"]
    return nest([f"{i} in {program.pick(kinds)}({axis})" for i, axis in axes], step)


def ragged_rows(program):
    """Rows whose ends come from data, as in a sparse matrix."""
    type = program.pick(["f32", "f64", "i32"])
    ends = program.array("x", "i32", [Axis("m", 1, 1)]).name
    x, out = subscript(program, "x", type, [J]), subscript(program, "out", type, [I])
    other = new_array(program, "x", type, [Axis("n")]).name
    reach = program.pick(["(n + 1)", "(n + 1)", "(n + 1)", "(n + 2)", "(n + 1) - 3"])
    inner = f"j in {summing(program)}({ends}[i] % {reach}, {ends}[i + 1] % {reach})"
    step = program.pick([f"total += {x} * {other}[along_n[j]]", f"total += {x}"])
    program.work["m", "n"] += 0.3
    return nest(
        ["i in prange(m)"], [f"total = {type}(0)", *nest([inner], [step]), f"{out} = total"]
    )


def column_sums(program):
    type = program.pick(["f32", "f64", "i32", "i16"])
    x, out = subscript(program, "x", type, [I, J], 0.2), subscript(program, "out", type, [J])
    heads = [f"i in {summing(program)}(m)", f"j in {program.pick(['range', 'prange'])}(n)"]
    program.random.shuffle(heads)
    program.work["m", "n"] += 1
    return nest(heads, [program.pick([f"{out} += {x}", f"{out} = max({out}, {x})"])])


def passes_over_a_row(program):
    """As in a softmax: a reduction, then a map that needs it, perhaps through a local array."""
    type = program.pick(["f32", "f64", "i32"])
    x, out = (subscript(program, stem, type, [I, J], 0.1) for stem in ("x", "out"))
    local = program.pick(["t[j]", "t[j]", out])
    back = program.pick([local, local, local.replace("j", "n - 1 - j")])
    first = nest([f"j in {summing(program)}(n)"], [f"{local} = {x} * 2", f"s += {x}"])
    kind = "range" if back != local == out else program.pick(["range", "prange"])
    second = nest([f"j in {kind}(n)"], [f"{out} = {back} - s"])
    made = [f"t = np.empty(n, dtype={type})"] * (local != out)
    program.work["m", "n"] += 3
    return nest(["i in prange(m)"], [f"s = {type}(0)", *made, *first, *second])


def plain_map(program):
    """A perfect nest over whole arrays or nearly whole ones, perhaps with a short last axis."""
    type = program.type()
    short = ("p", Axis(program.pick(["2", "3", "4", "12"])))
    axes = program.pick([[J], [I, J], [I, J], [J, short], [I, J, short]])
    padded = [(i, axis._replace(extra=1) if program.chance(0.1) else axis) for i, axis in axes]
    padded = [pair if pair[0] != "p" else short for pair in padded]
    x = subscript(program, "x", type, padded, 0.05)
    result = program.pick([type, type, program.type()])
    out = subscript(program, "out", result, axes, 0.05)
    part = subscript(program, "x", type, [program.pick(axes)])
    value = program.pick([x, f"{x} + 1", f"{x} * 3", f"{x} + {part}", f"{x} + {type}(j & 3)"])
    step = [f"{out} {'+=' if result == type and program.chance(0.35) else '='} {value}"]
    if program.chance(0.15):
        step = [f"if {x} > 0:", *indent(step)]
    program.work[tuple(axis.dimension for _, axis in axes)] += 1
    kinds, bounds = ["prange", "prange", "prange", "range"], ["{}"] * 8 + ["1, {}", "{} - 1"]
    heads = [f"{i} in {program.pick(kinds)}({program.pick(bounds).format(x)})" for i, x in axes]
    return nest(heads, step)


def escape_time(program):
    """Lanes that leave a loop at different times, and state that outlives their leaving."""
    type = program.pick(["f32", "f64", "i32", "u8", "i64"])
    x = subscript(program, "x", type, [J])
    out, last = (subscript(program, "out", result, [J]) for result in ("i32", type))
    step = ["z = z * 2 - 1" if program.chance(0.7) else f"z += {x}", "c += 1"]
    extra = program.pick([[], ["if z == 5:", "    break"], ["if c & 1:", "    continue", "z += 1"]])
    loop = program.pick(
        [
            ["while c < 9 and abs(z) < 40:", *indent([*step, *extra])],
            nest(["iteration in range(zero + 9)"], ["if z > 40:", "    break", *step, *extra]),
            *[
                nest(
                    ["iteration in range(zero + 9)"], [*step, "if iteration == j % 7:", "    break"]
                )
            ]
            * 2,
            nest([f"iteration in range(j % 3, int(i32({x}) & 7))"], [*step, *extra]),
        ]
    )
    program.work["n",] += 10
    return nest(["j in prange(n)"], [f"z, c = {x}, 0", *loop, f"{out} = c", f"{last} = z"])


def two_counters(program):
    type = program.pick(["i32", "f32", "u8"])
    x, y = (new_array(program, "x", type, [Axis(name)]).name for name in "nm")
    out = subscript(program, "out", "i64", [J])
    start, stride = program.pick(["0", "0", "1", "j & 1"]), program.pick([1, 2, -1])
    test = program.pick([f"a < m and {y}[a] != {x}[j]", f"a < 7 and a < {x}[j]", "a < m"])
    step = [f"s += a * b + int({y}[b % m] > 1)", "a += 1", f"b += {stride}"]
    program.random.shuffle(step)
    if program.chance(0.3):
        step.insert(program.pick([0, 1, 2, 3]), f"if s > {x}[j] * 3 or b > 9: break")
    program.work["m", "n"] += 3
    loop = [f"a, b, s = {start}, 0, 0", f"while {test}:", *indent(step)]
    return nest(["j in prange(n)"], [*loop, f"{out} = s + 100 * a + 10000 * b"])


def pixels(program):
    """Wide arithmetic on narrow elements, whose results only just fit 16 or 32 bits, or do not."""
    type, wide = program.pick(["u8", "u8", "i8", "u16", "i16"]), program.pick(["int", "i32", "u32"])
    a, b = (f"{wide}({program.array('x', type, [Axis('n')]).name}[j])" for _ in range(2))
    factor = program.pick([2, 77, 128, 129, 256, 257, 258, 32768, 65537])
    value = program.pick([f"{a} * {factor}", f"{a} * {b}", f"{a} - {b}", f"({a} + {b}) << 7"])
    value = program.pick(
        ["{}", "({}) >> 8", "({}) // 3", "abs({})", "min({}, 255)", "{} + 128", "{} > 300"]
    ).format(value)
    program.work["n",] += 1
    loop = [f"j in {program.pick(['prange', 'range'])}(n)"]
    if program.chance(0.6):
        out = program.array("out", program.pick(["i64", "i32", "f32"]), [Axis("n")]).name
        return nest(loop, [f"{out}[j] = {value}"])
    step = program.pick([[f"s += int({value})"], [f"if {a} > 2:", "    s += 1"], [f"s -= {a} & 7"]])
    return [f"s = {program.pick(['0', 'big'])}", *nest(loop, step), "return s"]


def rare_event(program):
    """Work that is the same in every lane, under a condition that seldom or never holds."""
    type = program.type()
    x = program.array("small_x", type, [Axis("n")]).name
    out, flag = (program.array("out", type, [Axis(size)]).name for size in "n2")
    rare = program.pick([f"{x}[j] > 4", f"{x}[j] > 4", f"{x}[j] == 4 and j == 40"])
    act = program.pick(
        [
            *(f"{flag}[0] = 1", 'raise ValueError("rare")', "assert w == 77"),
            *(f"{out}[j] = {flag}[w]", f"{out}[j] = {x}[big]", f"{out}[j] = w // zero"),
        ]
    )
    step = program.pick([[f"if {rare}:", f"    {act}"], [f"if not ({rare}):", "    continue", act]])
    program.work["n",] += 2
    return nest(["j in prange(n)"], [f"{out}[j] = {x}[j] + 1", *step])


def down_columns(program):
    """Each column has variables of its own, and one or two loops down it."""
    type = program.pick(["f32", "f64", "i32", "u8"])
    x, out = (subscript(program, stem, type, [I, J], 0) for stem in ("x", "out"))
    first, result = (subscript(program, stem, type, [J]) for stem in ("x", "out"))
    rows = program.pick(["range(m)", "range(m)", "range(1, m)", "range(m - 1, -1, -1)"])
    steps = [[f"s += {x}"], [f"s += {x} * t"], [f"s = max(s, {x})"], [f"s += {x}", f"{out} = s"]]
    steps.append([f"if {x} > t:", f"    t = {x}", "    s += 1"])
    body = [f"s, t = {type}(1), {first}", *nest([f"i in {rows}"], program.pick(steps))]
    if program.chance(0.4):
        body += ["u = s - t", *nest(["i in range(m)"], [f"{out} = {x} - u"])]
    program.work["m", "n"] += 2
    return nest([f"j in {program.pick(['prange', 'range'])}(n)"], [*body, f"{result} = s + t"])


def nearest_row(program):
    type, along = program.pick(["f32", "f64", "i32"]), ("p", Axis("k"))
    a, b = (subscript(program, "x", type, [row, along], 0.05) for row in (I, J))
    out, least = (subscript(program, "out", result, [I]) for result in ("i32", type))
    depth = program.pick(["range(k)", "range(1, k)", f"{summing(program)}(k)"])
    distance = [f"d = {type}(0)", *nest([f"p in {depth}"], [f"d += ({a} - {b}) * ({a} - {b})"])]
    scan = nest(["j in range(n)"], [*distance, "if d < best:", "    best, where = d, j"])
    program.work["m", "n", "k"] += 1
    body = [f"best, where = {type}(30000), -1", *scan, f"{out} = where", f"{least} = best"]
    return nest([f"i in {program.pick(['prange', 'prange', 'range'])}(m)"], body)


def relaxed_function(program):
    """One operation that `fast_math` may round otherwise, on any values."""
    type = program.pick(FLOATS)
    x, y, out = (program.array(stem, type, [Axis("n")]).name for stem in ("x", "x", "near_out"))
    power = program.pick([-2.5, -1.5, -1, -0.5, 0.5, 1.5, 2.5, 3, 4])
    divisors = [f"math.sqrt({y}[j])", f"math.sqrt(abs({y}[j]))", f"{y}[0]", "3.0"]
    value = program.pick([f"{x}[j] ** {power}", f"{x}[j] / {program.pick(divisors)}"])
    program.work["n",] += 1
    program.reorderable = True
    return nest(["j in prange(n)"], [f"{out}[j] = {value}"])


def branching_stores(program):
    """Arms that store to one element, to its neighbour, or not at all."""
    type = program.type()
    x, out, other = (subscript(program, stem, type, [J]) for stem in ("x", "out", "out"))
    kind = program.pick(["prange", "range"])
    beside = out.replace("j", "j - 1") if kind == "range" else other

    def arm(depth):
        if depth and program.chance(0.3):
            return branch(depth - 1)
        targets = [
            program.pick([out, out, out, other, beside]) for _ in range(program.pick([1, 2]))
        ]
        lines = [
            f"{target} = {program.pick([x, out, other])} + {n}" for n, target in enumerate(targets)
        ]
        return program.pick([lines, lines, lines, ["pass"], [*lines, "continue"]])

    def branch(depth):
        test = f"{program.pick([x, out, out])} > {program.pick([0, 1, 2])}"
        otherwise = ["else:", *indent(arm(depth))] if program.chance(0.6) else []
        return [f"if {test}:", *indent(arm(depth)), *otherwise]

    program.work["n",] += 3
    program.overlap_chance = 0.3
    return nest([f"j in {kind}(n)"], branch(1))


PARALLEL_ALGORITHMS = {
    branching_stores: 2,
    relaxed_function: 0.7 * EXACT_DIVISION,
    histogram: 3.2,
    ragged_rows: 1,
    column_sums: 1,
    passes_over_a_row: 1,
    plain_map: 3,
    escape_time: 2.5,
    two_counters: 1.5,
    pixels: 3,
    rare_event: 2,
    down_columns: 1.5,
    nearest_row: 1,
}
