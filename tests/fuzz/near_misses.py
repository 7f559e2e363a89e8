"""Kernels on the edge of what the prover and the dependence tests may conclude.

Nothing here is safe by construction: an index may be just out of range, and iterations of a serial
loop may just meet. The reference says which.
"""

from tests.fuzz.expressions import COMPARISONS
from tests.fuzz.idioms import nest
from tests.fuzz.program import Axis, indent


def nudged(program, term):
    step = program.pick([0, 0, 0, 1, 1, -1, -1, 2, -2])
    return f"({term} + {step})" if step else term


def integer_term(program, known):
    """One operation on terms already known, so that later comparisons are between relatives."""
    a, b = program.pick(known[-4:]), program.pick(known)
    c, extent = program.pick([2, 2, 3, 4, 7]), program.pick(["n", "n", "m"])
    narrow = program.pick(["i32", "i32", "u32", "i8", "u8", "i16"])
    forms = {
        **dict.fromkeys([f"{a} + {b}", f"{a} - {b}", f"{a} + {c}", f"{a} - {c}"], 3),
        **dict.fromkeys([f"{extent} - 1 - {a}", f"{a} * {c}", f"{a} // {c}", f"{a} % {c}"], 2),
        **dict.fromkeys([f"min({a}, {nudged(program, b)})", f"max({a}, {nudged(program, b)})"], 3),
        **dict.fromkeys([f"abs({a})", f"-{a}", f"{a} >> 1", f"{a} << {c}", f"{a} & {b}"], 1),
        **dict.fromkeys([f"{a} | {c}", f"{a} ^ {b}", f"{a} * {b}", f"{a} // -{c}"], 0.5),
        f"{a} % max({extent}, 1)": 1,
        f"{a} % {extent}": 2,
        f"{a} // ({extent} + 1)": 1,
        f"{a} if {a} {program.pick(COMPARISONS)} {nudged(program, b)} else {b}": 2,
        f"int({narrow}({a}))": 1,
        f"int({narrow}({a}) {program.pick('+-*')} {narrow}({b}))": 2,
    }
    return program.weighted(forms)


def counted_loop(program, variable, dimension, parallel):
    """The loop's head, and an expression for how far along `dimension` it is."""
    origin = program.weighted({"": 6, "w": 1, "big": 1.5})
    kind = "prange" if parallel else "range"
    if origin:
        head = f"{variable} in {kind}({origin}, {origin} + {dimension})"
        return head, f"{variable} - {origin}"
    forms = {"{}": 6, "1, {}": 1, "{} - 1": 1, "1, {} - 1": 1, "{} - 1, -1, -1": 1, "0, {}, 3": 1}
    return f"{variable} in {kind}({program.weighted(forms).format(dimension)})", variable


def bounds_puzzle(program):
    """Comparisons, clamps and indices whose outcome follows, or nearly, from what came before."""
    x = program.array("x", "i32", [Axis("n", *program.pick([(1, 0), (1, 0), (1, 1), (2, 0)]))])
    extent, known, heads, places = f"({x.axes[0]})", ["w", "n", "big"], [], []
    loops = [("i", "m"), ("j", "n")][program.pick([0, 1, 1]) :]
    for variable, dimension in loops:
        head, place = counted_loop(program, variable, dimension, program.chance(0.6))
        heads, places, known = [*heads, head], [*places, place], [*known, variable]
    out = program.array("out", "i64", [Axis(dimension) for _, dimension in loops])
    target, body = f"{out.name}[{', '.join(places)}]", [f"t = {places[-1]}", "seen = zero"]
    known.append("t")
    for _ in range(program.pick([1, 2, 3, 4])):
        name = program.name("t")
        body.append(f"{name} = {integer_term(program, known)}")
        known.append(name)

    edges = ["0", "0", extent, f"({extent} - 1)"]

    def comparison():
        left, right = program.pick([*known[-3:], "t"]), program.pick([*known, *edges])
        return f"{left} {program.pick(COMPARISONS)} {nudged(program, right)}"

    def use():
        term = program.pick(known[-3:])
        if program.chance(0.4):
            value = program.pick([f"int({comparison()})", integer_term(program, known)])
            return [f"seen = seen * 3 + ({value})"]
        if program.chance(0.1):
            return [f"seen += int(f32({term}) * 0.5)"]
        low = program.pick(["0", "0", "-1", f"-{extent}", f"-{extent}", f"-{extent} - 1", None])
        high = program.pick([f"< {extent}"] * 4 + [f"<= {extent}", f"!= {extent}", None])
        tests = [f"{term} >= {low}"] * bool(low) + [f"{term} {high}"] * bool(high)
        read, guard = f"seen += {x.name}[{term}]", " and ".join(tests) or comparison()
        return program.pick(
            [
                *[[f"if {guard}:", *indent([read])]] * 4,
                [f"if not ({guard}):", f"    {target} = seen", "    continue", read],
                [f"if {guard}:", "    seen += 1", "else:", *indent(use())]
                if program.chance(0.3)
                else [read],
            ]
        )

    for _ in range(program.pick([1, 2, 3])):
        body += [f"if {comparison()}:", *indent(use())] if program.chance(0.4) else use()
    body += [f"seen = seen * 2 + int({comparison()})" for _ in range(program.pick([0, 3, 6]))]
    program.work[tuple(dimension for _, dimension in loops)] += len(body)
    program.tiny_runs = 4
    return nest(heads, [*body, f"{target} = seen"])


def dependence_puzzle(program):
    """A serial nest that reads and writes one array at addresses that may or may not meet."""
    type = program.pick(["i32", "i32", "f32", "i64", "u8"])
    style = program.pick(["line", "line", "flat", "grid"])
    axes = {
        "line": [Axis("n", 4, 40)],
        "flat": [Axis("area", 2, 40)],
        "grid": [Axis("m", 1, 4), Axis("n", 2, 40)],
    }[style]
    names = [program.array("out", type, axes).name for _ in range(program.pick([1, 1, 2]))]
    x = program.array("x", type, [Axis("n")]).name
    scale = program.pick([1, 1, 1, 2, 3] if style == "line" else [1, 1, 1, 2])
    pitch = program.pick(["n", "n", "n", "(n - 1)", "(n + 1)", "2"])

    def element(column, row):
        index = {"line": column, "flat": f"({row}) * {pitch} + {column}"}.get(style)
        return f"{program.pick(names)}[{index or f'{row}, {column}'}]"

    def usual():
        return element(f"{scale} * j + 3", "i + 1")

    def stray():
        shift = program.pick([2, 2, 2, 4, 4, 1, 0, 5, 11, 19, -1, "w % 8", "n + 3", "(n + 2)"])
        forms = {f"{scale} * j + {shift}": 16, f"j + {shift}": 1, f"n - j + {shift}": 1}
        forms |= {f"{shift}": 1.5, "j // 2": 0.5, "-1 - j": 0.5, f"2 * n - 1 - {scale} * j": 1}
        return element(program.weighted(forms), program.weighted({"i + 1": 5, "i": 2, "0": 1}))

    # Mostly one access alone differs from the rest, so that all depends on one test.
    count = program.pick([1, 1, 2, 3])
    places = [stray(), *(program.pick([usual] * 7 + [stray])() for _ in range(2 * count - 1))]
    program.random.shuffle(places)
    body = []
    for target, source in zip(places[::2], places[1::2], strict=True):
        line = f"{target} {program.pick(['=', '=', '+='])} {source} + {x}[j]"
        body += [f"if {x}[j] > 1:", f"    {line}"] if program.chance(0.15) else [line]
    heads = [f"j in range({program.pick(['n', 'n', 'n', '1, n', 'n - 1, -1, -1'])})"]
    if style != "line":
        heads.insert(program.pick([0, 0, 1]), "i in range(m)")
    program.work[("n",) if style == "line" else ("m", "n")] += len(body)
    program.overlap_chance = 0.6
    rebinds = len(names) == 2 and program.chance(0.3)
    return ["if w > 1:", f"    {names[-1]} = {names[0]}"] * rebinds + nest(heads, body)


def in_place(program):
    """A map whose input and output the caller may make one array."""
    type = program.pick(["i32", "f32", "u8", "f64"])
    x, out, other = (program.array(stem, type, [Axis("n")]).name for stem in ("x", "out", "out"))
    near = ["j"] * 8 + ["j - n", "-1 - j", "n - 1 - j", "j - 1", "-1", "0", "min(j + 1, n - 1)"]
    body = [f"{out}[j] {program.pick(['=', '+='])} {x}[{program.pick(near)}] + 1"]
    if program.chance(0.5):
        body.append(f"{other}[j] = {program.pick([x, out])}[j] * 3")
    program.work["n",] += 2
    program.overlap_chance = 1
    return nest([f"j in {program.pick(['prange', 'range'])}(n)"], body)


def shifted_reads(program):
    """Indices that can be tested before their loop, and that `w` may take just past an end."""
    type, scale, spare = program.type(), program.pick([1, 1, 2]), program.pick([0, 1, 1, 2, 4])
    x = program.array("x", type, [Axis("n", scale, spare)]).name
    out = program.array("out", type, [Axis("n")]).name
    forms = [
        "{} * j + w",
        "{} * j + w",
        "{} * (n - 1 - j) + w",
        "{} * j - w",
        "{} * i32(j) + i32(w)",
    ]
    step = [f"{out}[j] = {x}[{program.pick(forms).format(scale)}]"]
    if program.chance(0.25):
        step = [f"if {program.pick(['j < n - 1', f'{out}[j] > 0'])}:", *indent(step)]
    program.work["n",] += 1
    program.tiny_runs = 6
    return nest([f"j in {program.pick(['prange', 'range'])}(n)"], step)


def run_time_steps(program):
    """Indices that move by a step known only at run time, to an end or just past it."""
    type, spare = program.type(), program.pick([0, 0, 1])
    x = program.array("x", type, [Axis("n", program.pick([1, 2, 5]), spare)]).name
    out = program.array("out", type, [Axis("n")]).name
    step = program.weighted({"w": 5, "(w - 1)": 2, "big": 1, "(big * 4 + 9)": 1, "-w": 1})
    first = program.pick(["0", "1", "2", "w", "n - 1", "-1"])
    read = f"{out}[j] = {x}[{first} + {program.pick(['j', 'j', '(n - 1 - j)'])} * {step}]"
    lines = ["if j < 1:", *indent([read])] if program.chance(0.2) else [read]
    program.work["n",] += 1
    program.tiny_runs = 6
    return nest([f"j in {program.pick(['prange(n)', 'range(n)', 'range(1, n)'])}"], lines)


NEAR_MISSES = {
    bounds_puzzle: 6,
    dependence_puzzle: 4.5,
    shifted_reads: 1.7,
    run_time_steps: 0.6,
    in_place: 0.4,
}
