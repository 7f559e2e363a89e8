"""Serial loops that people write, with the variations that make a rewrite of each wrong."""

from tests.fuzz.expressions import is_float
from tests.fuzz.idioms import I, J, nest, new_array, subscript
from tests.fuzz.program import Axis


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
        loop = "range(n + 40)" if program.chance(0.25) else serial_range(program)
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


SERIAL_ALGORITHMS = {best_position: 2, search: 2, almost_a_reduction: 2.5, running_position: 1}
