"""Loops that people write, each with the slips and variations that make a rewrite of it wrong."""

from tests.fuzz.expressions import is_float
from tests.fuzz.idioms import I, J, nest, new_array, subscript, summing
from tests.fuzz.program import INTEGERS, Axis, indent


def per_row(program, type, lines, results):
    """Runs `lines(element)` on a vector, or on each row or column of a matrix."""
    rows = program.chance(0.55)
    body = lines(subscript(program, "x", type, [I, J] if rows else [J]))
    program.work[("m", "n") if rows else ("n",)] += 2
    if not rows:
        return [*body, f"return {', '.join(results)}"]
    for name, result in results.items():
        body.append(f"{subscript(program, 'out', result, [I])} = {name}")
    return nest([f"i in {program.pick(['prange', 'prange', 'range'])}(m)"], body)


def serial_range(program):
    return program.weighted({"range(n)": 8, "range(1, n)": 2, "range(n - 1, -1, -1)": 1})


def best_position(program):
    type, beats = program.type(), program.pick(["<", ">", "<", ">", "<=", ">="])

    def lines(x):
        starts = [x.replace("j", "0"), f"{type}(2)"]
        starts += [f"{type}({'-' * (beats[0] == '>')}math.inf)"] * 2 * is_float(type)
        value = program.pick([x, x, f"abs({x})"])
        test = program.weighted({f"v {beats} best": 6, f"best {beats} v": 2, "not v >= best": 1})
        test += program.weighted({"": 6, " and j & 1 == 0": 1, " or j == 9": 0.5})
        chosen = program.weighted({"j": 6, "2 * j + 1": 1, "n - j": 1, "where + 1": 1})
        step = [f"v = {value}", f"if {test}:", "    best = v", f"    where = {chosen}"]
        loop = nest([f"j in {serial_range(program)}"], step)
        return [f"best = {program.pick(starts)}", f"where = {program.pick([0, -1])}", *loop]

    return per_row(program, type, lines, {"best": type, "where": "i64"})


def search(program):
    type = program.type()

    def lines(x):
        test = program.pick([f"{x} > 3", f"{x} == 4", f"{x} > 100", f"j == w or {x} == 77"])
        if program.chance(0.25):
            scan = [f"while j < n and not ({test}):", "    j += 1"]
            return ["j = 0", *scan, "found, count = j, 0"]
        step = [f"if {test}:", "    found = j", "    break"]
        step.insert(program.pick([0, 3]), program.pick(["count += 1", f"count += {x} > 1", "pass"]))
        # A search that ends in time may have a range that is longer than the array.
        loop = "range(n + 40)" if program.chance(0.15) else serial_range(program)
        return ["found, count = -1, 0", *nest([f"j in {loop}"], step)]

    return per_row(program, type, lines, {"found": "i64", "count": "i64"})


def almost_a_reduction(program):
    type = program.type()

    def lines(x):
        steps = [
            *([f"s += {x}"], [f"s -= {x}"], [f"s = {x} - s"], [f"s = s * 3 + {x}"], [f"s = {x}"]),
            *([f"s = max(s, {x})"], [f"s = min({x}, s)"], [f"s = max(s + {x}, {x})"]),
            [f"if {x} > s:", f"    s = {x}"],
            [f"if {x} > 1:", f"    s += {x}"],
            [f"if {x} > 1:", f"    s = {x}"],
            ["if s < 50:", f"    s += {x}"],
            [f"s += {x}", "t += s"],
            [f"t += {x} * {x}", f"s += {x}"],
            [f"t += {x} - s", f"s = {x}"],
            [f"s += {x}", f"s = min(s, {type}(90))"],
        ]
        if program.reorderable and is_float(type):
            steps.remove([f"s = s * 3 + {x}"])
        loop = nest([f"j in {serial_range(program)}"], program.pick(steps))
        return [f"s, t = {type}(1), {type}(0)", *loop]

    return per_row(program, type, lines, {"s": type, "t": type})


def running_position(program):
    """Scans, compaction and counters that stand in for an index."""
    type = program.type()
    x = subscript(program, "x", type, [J])
    out = new_array(program, "out", type, [Axis("n", 2, 1)]).name
    step = program.pick(
        [
            [f"s += {x}", f"{out}[j] = s"],
            [f"{out}[j + 1] = {out}[j] + {x}"],
            [f"if {x} > 1:", f"    {out}[c] = {x}", "    c += 1"],
            [f"{out}[c] = {x}", f"c += {program.pick([1, 2, 3, -1])}"],
            ["c += 2", f"{out}[c] = {x} + s", f"s = {x}"],
        ]
    )
    program.work["n",] += 2
    return [f"s, c = {type}(0), 0", *nest([f"j in {serial_range(program)}"], step), "return s, c"]


def histogram(program):
    type, key = program.type(), program.pick(["u8", "u8", "i8", "i32", "u16"])
    axes = program.pick([[J], [J], [I, J]])
    x = subscript(program, "x", key, axes)
    weight = subscript(program, "small_x", type, axes)
    extent = program.pick(["256", "256", "5", "k"])
    shape = [Axis(extent)] + [Axis("3")] * program.chance(0.2)
    bins = program.array("small_bins", type, shape).name
    bare = extent == "256" and (key in ("u8", "i8") or program.risky)
    bin = f"{bins}[{x if bare else f'int({x}) % {extent}'}{', j % 3' * (len(shape) - 1)}]"
    forms = [f"{bin} += 1"] * 3 + [f"{bin} += {weight}", f"{bin} -= {weight}"]
    forms += [f"{bin} = {extreme}({bin}, {weight})" for extreme in ("min", "max")]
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
    out = subscript(program, "out", program.pick([type, type, program.type()]), axes, 0.05)
    part = subscript(program, "x", type, [program.pick(axes)])
    value = program.pick([x, f"{x} + 1", f"{x} * 3", f"{x} + {part}", f"{x} + {type}(j & 3)"])
    step = [f"{out} {program.pick(['=', '=', '=', '+='])} {value}"]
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
            nest(["turn in range(zero + 9)"], ["if z > 40:", "    break", *step, *extra]),
            nest([f"turn in range(j % 3, int(i32({x}) & 7))"], [*step, *extra]),
        ]
    )
    program.work["n",] += 10
    return nest(["j in prange(n)"], [f"z, c = {x}, 0", *loop, f"{out} = c", f"{last} = z"])


ALGORITHMS = {
    best_position: 2,
    search: 1.5,
    almost_a_reduction: 2.5,
    running_position: 1,
    histogram: 2.5,
    ragged_rows: 1,
    column_sums: 1,
    passes_over_a_row: 1,
    plain_map: 3,
    escape_time: 1.5,
}
