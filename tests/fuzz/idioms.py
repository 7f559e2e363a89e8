"""Plain nests of the shapes that tiling, transposition and bounds passes look for.

Each takes the program and gives its lines. Those of a reorderable program also run under
`fast_math`.
"""

from tests.fuzz.expressions import is_float
from tests.fuzz.program import Axis, indent


def nest(loops, body):
    for head in reversed(loops):
        body = [f"for {head}:", *indent(body)]
    return body


def new_array(program, stem, type, axes):
    small = program.reorderable and not stem.startswith("small")
    return program.array(f"small_{stem}" if small else stem, type, axes)


def summing(program):
    """The kind of a loop that sums floats."""
    return program.pick(["range", "prange"]) if program.reorderable else "range"


def subscript(program, stem, type, axes, shuffle=0.3):
    """An element of a new array. `axes` pairs each index with its Axis."""
    axes = list(axes)
    if program.chance(shuffle):
        program.random.shuffle(axes)
    array = new_array(program, stem, type, [axis for _, axis in axes])
    return f"{array.name}[{', '.join(index for index, _ in axes)}]"


I, J, P = ("i", Axis("m")), ("j", Axis("n")), ("p", Axis("k"))  # noqa: E741 (the loops' names)


def contraction(program):
    type = program.pick(["f32", "f32", "f64", "i32", "i16", "i64"])
    # Scratch memory has no guard pages, so only a far origin shows that one was forgotten.
    origin = program.pick([0, 0, 10**9])
    depth = (f"p - {origin}" if origin else "p", P[1])
    a = subscript(program, "x", type, [I, depth])
    b = subscript(
        program,
        "x",
        type,
        program.pick([[depth, J], [depth, J], [(f"j + {depth[0]}", Axis("area", 1, 300))]]),
    )
    out = subscript(program, "out", type, [I, J], 0.15)
    step = program.pick(
        [
            *[f"total += {a} * {b}"] * 4,
            f"total += ({a} - {b}) * ({a} - {b})",
            f"total += abs({a} - {b})",
            f"total = min(total, {a} + {b})",
            f"total += {a} * {b} if {a} > 0 else 1",
        ]
    )
    program.work["m", "n", "k"] += 1
    inner = program.weighted(
        {"range(k)": 8, f"{summing(program)}(k)": 4, "range(1, k)": 6, "range(min(i, k))": 1}
    )
    inner = f"range({origin}, {origin} + k)" if origin else inner
    if program.chance(0.25):
        orders = [["j in prange(n)", f"p in {inner}"], [f"p in {inner}", "j in prange(n)"]]
        return nest(["i in prange(m)", *program.pick(orders)], [step.replace("total", out)])
    start = program.pick([f"{type}(0)", "0.0" if is_float(type) else "0", out])
    result = program.pick(["total", "total", f"2 * total + {out}", "max(total, 0)", "total + j"])
    body = [f"total = {start}", *nest([f"p in {inner}"], [step]), f"{out} = {result}"]
    columns = program.weighted({"prange(n)": 8, "range(n)": 2, "prange(min(i + 1, n))": 1})
    return nest([f"i in {program.pick(['prange'] * 4 + ['range'])}(m)", f"j in {columns}"], body)


def product_with_vector(program):
    type = program.pick(["f32", "f64", "i32"])
    a, x = subscript(program, "x", type, [I, J], 0.8), subscript(program, "x", type, [J])
    out = subscript(program, "out", type, [I])
    program.work["m", "n"] += 1
    inner = nest([f"j in {summing(program)}(n)"], [f"total += {a} * {x}"])
    return nest(["i in prange(m)"], [f"total = {type}(0)", *inner, f"{out} = total"])


def transpose(program):
    type = program.type()
    axes = [I, J, P] if program.chance(0.25) else [I, J]
    source = subscript(program, "x", type, axes, 0.2)
    target = subscript(program, "out", program.pick([type, type, program.type()]), axes[::-1], 0.2)
    program.work[tuple(axis.dimension for _, axis in axes)] += 1
    value = program.pick([source, source, f"{source} + 1", f"{source} + {type}(j & 3)"])
    start = program.pick(["", "", "", "1, "])
    return nest([f"{i} in prange({start}{axis})" for i, axis in axes], [f"{target} = {value}"])


def stencil(program):
    type = program.pick(["f32", "f64", "i32", "u8"])
    image = new_array(program, "x", type, [Axis("m"), Axis("n")]).name
    out = new_array(program, "out", type, [Axis("m"), Axis("n")]).name
    radius = program.pick([1, 1, 2])
    slip = int(program.risky and program.chance(0.5))
    row, column, margin = "i + di", "j + dj", ""
    style = program.pick(["interior", "clamped", "guarded", "periodic"])
    if style == "interior":
        margin = f"{radius}, {{}} - {radius - slip}"
    elif style == "clamped":
        row, column = f"min(max({row}, 0), m - 1)", f"max(min({column}, n - {1 - slip}), 0)"
    elif style == "periodic":
        row, column = f"({row}) % m", f"({column}) % n"
    step = [f"total += {image}[{row}, {column}]"]
    if style == "guarded":
        step = [f"if 0 <= {row} < m and 0 <= {column} < n + {slip}:", *indent(step)]
    window = [f"{d} in range(-{radius}, {radius + 1})" for d in ("di", "dj")]
    body = [f"total = {type}(0)", *nest(window, step), f"{out}[i, j] = total"]
    program.work["m", "n"] += (2 * radius + 1) ** 2
    bounds = (margin or "{}").format
    return nest([f"i in prange({bounds('m')})", f"j in prange({bounds('n')})"], body)


def interleaved(program):
    """Small constant strides, as in n x 3 points or packed pixels."""
    type, width = program.type(), program.pick([2, 2, 3, 3, 4, 5, 8])
    flat, in_place = program.chance(0.5), program.chance(0.5)
    axes = [Axis("n", width)] if flat else [Axis("n"), Axis(str(width))]
    x, out = (new_array(program, stem, type, axes).name for stem in ("x", "out"))

    def at(name, field):
        return f"{name}[{width} * j + {field}]" if flat else f"{name}[j, {field}]"

    def any_field():
        return at(program.pick([x, out]) if in_place else x, program.random.randrange(width))

    fields = [field for field in range(width) if program.chance(0.85)] or [0]
    if program.chance(0.3):
        program.random.shuffle(fields)
    body = [f"{at(out, field)} = {any_field()} + {any_field()}" for field in fields]
    if in_place:
        seen = subscript(program, "out", type, [J])
        body.insert(program.random.randint(1, len(body) + 1), f"{seen} = {any_field()}")
    if program.chance(0.25):
        body = [f"if {any_field()} > 1:", *indent(body)]
    program.work["n",] += width
    return nest(["j in prange(n)"], body)


def recurrence(program):
    """A serial loop whose iterations depend on others at some distance, or only seem to."""
    type, reach = program.type(), program.pick([1, 2, 7, 8, 16, 33])
    axes = [Axis("m"), Axis("n", 1, reach)] if program.chance(0.4) else [Axis("n", 1, reach)]
    out = new_array(program, "out", type, axes).name
    row = "i, " * (len(axes) - 1)
    here, there = program.pick(
        [("j", f"j + {reach}"), (f"j + {reach}", "j"), ("j", "j"), ("j", "0")]
    )
    x = subscript(program, "x", type, [J])
    loops = [f"j in {program.pick(['range(n)', 'range(n)', 'range(n - 1, -1, -1)'])}"]
    if row:
        loops.insert(0, f"i in {program.pick(['range', 'prange'])}(m)")
    program.work[tuple(axis.dimension for axis in axes)] += 1
    return nest(loops, [f"{out}[{row}{here}] = {out}[{row}{there}] + {x}"])


def time_steps(program):
    """Two arrays that swap roles around a prange."""
    type = program.pick(["i32", "f32", "u8", "f64"])
    u, v = (new_array(program, "out", type, [Axis("n")]).name for _ in range(2))
    program.work["n",] += 3
    sweep = nest(["j in prange(1, n - 1)"], [f"{v}[j] = {u}[j - 1] + {u}[j + 1]"])
    return nest(["step in range(zero + 3)"], [*sweep, f"{u}, {v} = {v}, {u}"])


def shortest_paths(program):
    """Each iteration of the inner loop reads an element that one of its iterations writes."""
    type = program.pick(["i32", "f32", "i64"])
    d = new_array(program, "out", type, [Axis("n"), Axis("n")]).name
    pivot = program.pick(["p", "p", "p", "p - 1", "n - 1 - p", "i"])
    step = f"{d}[i, j] = min({d}[i, j], {d}[i, {pivot}] + {d}[p, j])"
    program.work["n", "n"] += 3
    return nest(["p in range(0, n, n // 3 + 1)", "i in range(n)", "j in range(n)"], [step])


IDIOMS = {
    shortest_paths: 0.7,
    contraction: 6,
    product_with_vector: 1,
    transpose: 2,
    stencil: 3,
    interleaved: 3.5,
    recurrence: 2,
    time_steps: 0.5,
}
