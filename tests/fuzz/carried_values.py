"""Loops that carry something from one iteration to the next, in variables or through memory."""

from tests.fuzz.expressions import is_float
from tests.fuzz.idioms import I, J, nest, new_array, subscript
from tests.fuzz.program import EXACT_DIVISION, INTEGERS, Axis, indent
from tests.fuzz.serial_algorithms import per_row, serial_range


def counted_while(program):
    type = program.type()

    def lines(x):
        start, test, step = program.pick(
            [
                *[("0", "j < n", "+= 1")] * 3,
                ("zero", "n > j", f"+= {program.pick([1, 2, 5])}"),
                ("1", "j <= n - 1", f"+= {program.pick([1, 3])}"),
                ("n - 1", "j >= 0", f"-= {program.pick([1, 1, 2])}"),
                ("n - 1", "not j <= zero", "-= 1"),
                ("i32(0)", "j < i32(n)", "+= 1"),
                ("u8(3)", "j < u8(n // 2)", "+= 2"),
                ("zero - 2", f"j < n + {int(program.risky)}", "+= 1"),
            ]
        )
        test += program.weighted({"": 5, f" and {x} != 4": 2, " and t < 9": 1})
        work = [[f"s += {x}"], [f"j {step}"], [f"t += {program.pick(['1', '2', 'zero + 3', 'j'])}"]]
        if program.chance(0.4):
            work.append([f"if {x} == 3:", "    break"])
        if program.chance(0.3):
            program.random.shuffle(work)
        loop = [f"while {test}:", *indent(line for part in work for line in part)]
        loop += ["else:", "    t += 100"] * program.chance(0.25)
        return [f"s, t, j = {type}(0), 0, {start}", *loop, "t += int(j)"]

    return per_row(program, type, lines, {"s": type, "t": "i64"})


def nested_counter(program):
    type = program.type()
    x = subscript(program, "x", type, [I, J])
    out = new_array(program, "out", type, [Axis("area", 2, 9)]).name
    inner = program.weighted({"range(n)": 5, "range(1, n)": 1, "range(min(i, n))": 2})
    step = [f"{out}[c] = {x}", f"c += {program.pick(['1', '1', '2', 'zero + 1', '-1'])}"]
    step += [f"if {x} == 3:", f"    {program.pick(['break', 'c += 1'])}"] * program.chance(0.25)
    rest = ["c -= 1"] * program.chance(0.3)
    program.work["m", "n"] += 2
    start = program.pick(["0", "zero", "i32(1)"])
    return [
        f"c = {start}",
        *nest(["i in range(m)"], [*nest([f"j in {inner}"], step), *rest]),
        "return c",
    ]


def last_values(program):
    type = program.type()

    def lines(x):
        out = x.replace(
            x.partition("[")[0], new_array(program, "out", type, program.arrays[-1].axes).name
        )
        steps = [
            [f"s = {x}"],
            [f"if {x} > 1:", f"    s = {x}", "    at = j"],
            [f"if {x} > 3:", "    at = j", f"elif {x} == 1:", "    at = -j"],
            [f"if {x} > 1:", f"    {out} = {x}", "    at = j"],
            [f"if {x} > 1:", "    continue", f"s = {x} + {x}"],
            [f"{out} = {x} - s", f"s = {x}"],
            [f"v = {out}", f"{out} = v + s", "s = v"],
            [f"{out} = s + t", "t = s", f"s = {x}"],
            [f"{out} = {x} + s", f"s = {out}"],
            [f"{out} = {x} + {x.replace('j', 'at')}", "at = j"],
            [f"if seen and {x} > 1:", "    at += 1", f"seen = {x} > 2"],
            ["t = s", f"if {x} > 1:", f"    s = {x}"],
        ]
        loop = nest([f"j in {serial_range(program)}"], program.pick(steps))
        return [f"s, t, at, seen = {type}(1), {type}(0), -1, False", *loop]

    return per_row(program, type, lines, {"s": type, "t": type, "at": "i64"})


def tangled_statements(program):
    """Some statements form recurrences, and the others only come before or after them."""
    type, reach = program.type(), 4
    arrays = [new_array(program, "out", type, [Axis("n", 1, reach)]).name for _ in range(3)]
    x = subscript(program, "x", type, [J])
    keys = subscript(program, "along", "i32", [J])

    def element():
        index = program.weighted({"j + 2": 6, "j + 1": 3, "j + 3": 2, "j": 1, "2": 1, keys: 0.5})
        return f"{program.pick(arrays)}[{index}]"

    def value():
        parts = [program.pick([element(), element(), x, "s"]) for _ in range(2)]
        divides = is_float(type) and EXACT_DIVISION and not program.reorderable
        return " + ".join(parts) + " / 3" * (divides and program.chance(0.6))

    body = []
    for _ in range(program.pick([1, 2, 2, 3, 4])):
        line = [f"{program.pick([element(), element(), element(), 's'])} = {value()}"]
        body += [f"if {element()} > 1:", *indent(line)] if program.chance(0.25) else line
    program.work["n",] += 2 * len(body)
    return [f"s = {type}(1)", *nest([f"j in {serial_range(program)}"], body), "return s"]


def fixed_cell(program):
    type = program.type()
    x, out = subscript(program, "x", type, [I, J]), new_array(program, "out", type, [I[1]]).name
    cell = f"{out}[{program.weighted({'i': 5, 'i + w': program.risky * 1.0})}]"
    test = program.pick([f"{x} > 1", f"{x} > {cell}", f"{x} > 100", "j == 3"])
    change = program.pick([f"= {x}", "= 1", f"+= {x}", f"= {type}(j & 7)"])
    step = [
        f"if {test}:",
        f"    {cell} {change}",
        *["else:", f"    {cell} += 1"] * program.chance(0.2),
    ]
    program.work["m", "n"] += 2
    return nest(["i in range(m)", "j in range(n)"], step)


def quotients(program):
    type = program.type(INTEGERS)
    x, y, out = (subscript(program, stem, type, [J]) for stem in ("x", "x", "out"))
    divisor = program.pick([f"({y} | 1)", "d", "d", "7", "100"])
    program.work["n",] += 2
    step = [f"{out} = {x} {program.pick(['//', '%'])} {divisor}"]
    return [
        f"d = {y.replace('j', 'n // 2')} | 1 if n else {type}(1)",
        *nest(["j in prange(n)"], step),
    ]


CARRIED_VALUES = {
    counted_while: 2,
    nested_counter: 1,
    last_values: 2.5,
    tangled_statements: 4,
    fixed_cell: 1,
    quotients: 1,
}
