"""Runs of array statements that may or may not fuse: shifted views, temporaries and reductions.

Every view has the same shape, so nothing faults but a reduction of no elements. The breadth of
NumPy's functions is left to tests/arrays.
"""

from tests.fuzz.expressions import is_float
from tests.fuzz.idioms import nest
from tests.fuzz.program import Axis

_WINDOWS = {"1:-1": 8, "2:": 2, ":-2": 2, "-2:0:-1": 0.7, "w % 3 : w % 3 + {}": 0.7}


class _Statements:
    def __init__(self, program):
        self.program = program
        self.type = program.pick(["i32", "i32", "f32", "f64", "i64", "u8"])
        self.dimensions = program.pick(["n", "n", "mn"])
        axes = [Axis(dimension, 1, 2) for dimension in self.dimensions]
        self.arrays = [program.array("out", self.type, axes).name for _ in range(3)]
        self.whole = program.chance(0.25)
        self.values, self.parts = [], []  # temporaries, and what broadcasts against them

    def view(self):
        name = self.program.pick(self.arrays)
        if self.whole:
            return f"{name}[{self.program.weighted({':': 8, '::-1': 1})}]"
        windows = (self.program.weighted(_WINDOWS).format(x) for x in self.dimensions)
        return f"{name}[{', '.join(windows)}]"

    def operand(self):
        return self.program.pick([self.view(), self.view(), *self.values[-2:]])

    def expression(self):
        program, left = self.program, self.operand()
        corner = f"{program.pick(self.arrays)}[{', '.join('1' for _ in self.dimensions)}]"
        right = program.pick([self.operand(), self.operand(), "3", corner, *self.parts * 2])
        forms = {f"{left} {sign} {right}": 3 for sign in "+-*"}
        forms |= {left: 2, f"np.where({left} > 1, {self.operand()}, {right})": 1}
        return program.weighted(forms)

    def store(self):
        return [f"{self.view()} {self.program.pick(['=', '=', '+='])} {self.expression()}"]

    def name_value(self):
        line = f"{(name := self.program.name('t'))} = {self.expression()}"
        self.values.append(name)
        return [line]

    def reduce(self):
        program, type = self.program, self.type
        method = program.pick(["max", "min"] + ["sum"] * 2 * (not is_float(type)))
        value, name = f"({self.expression()})", program.name("s")
        if len(self.dimensions) == 2 and program.chance(0.7):
            value = f"{value}.{method}(axis={program.pick([0, 1])}, keepdims=True).astype({type})"
        else:
            value = f"{type}({value}.{method}())"
        self.parts.append(name)
        return [f"{name} = {value} + 0"]  # either zero may be the greater of 0.0 and -0.0

    def set_element(self):
        index = ", ".join(self.program.pick(["0", "1", "-1"]) for _ in self.dimensions)
        return [f"{self.program.pick(self.arrays)}[{index}] += 5"]


def statement_run(program):
    writer = _Statements(program)
    forms = {writer.store: 4, writer.name_value: 3, writer.reduce: 2, writer.set_element: 0.7}
    body = [line for _ in range(program.pick([1, 1, 2, 3])) for line in program.weighted(forms)()]
    body += writer.store()
    program.work[tuple(writer.dimensions)] += 0.2  # NumPy runs these quickly
    program.overlap_chance = 0.4
    first, second, _ = writer.arrays
    if writer.values and program.chance(0.3):
        # A new array each iteration, while an older one is still held.
        start, step = f"u = v = {writer.view()} + 1", f"u, v = u + {writer.values[-1]} * v, u"
        return [start, *nest(["iteration in range(zero + 4)"], [*body, step]), "return u, v"]
    if program.chance(0.2):
        return nest(
            ["iteration in range(zero + 3)"], [*body, f"{first}, {second} = {second}, {first}"]
        )
    if program.chance(0.1):
        return ["if w > 1:", f"    {first} = {second}", *body]
    return [*body, f"return {', '.join([*writer.values[-1:], *writer.parts[-1:]])}".rstrip()]


def views_in_loops(program):
    """Rows, columns and triangles taken as views, by statements and by loops."""
    type = program.pick(["i32", "i32", "i64", "u8", "i16"])
    x, out = (program.array(stem, type, [Axis("m"), Axis("n")]).name for stem in ("x", "out"))
    part = program.pick([":", ":", ": i + 1", "i:", "::2", "::-1", "1:"])
    kind = program.pick(["prange", "range"])
    source = program.pick([x, x, out])
    row = "i" if kind == "prange" else program.pick(["i", "i - 1", "0"])
    body = [f"a, b = {out}[i, {part}], {source}[{row}, {part}]"]
    loop = f"j in {program.pick(['range(len(a))', 'range(1, len(a))'])}"
    steps = [
        *(["a[:] = b + 1"], ["a += b"], ["a[:] = b[::-1]"], ["a[1:] = b[:-1] * 3"]),
        *([f"a -= {type}(b.sum())"], ["t = b * 2", "a[:] = t - 1"], ["a[:] = np.cumsum(b)"]),
        *(nest([loop], [step]) for step in ("a[j] = b[j] * 3", "a[j] += b[j - 1]", "a[0] += b[j]")),
        nest([loop], [f"c = {out}[i, : j + 1]", "c[0] += b[j]"]),
    ]
    program.work["m", "n"] += 1
    body += [line for _ in range(program.pick([1, 1, 2])) for line in program.pick(steps)]
    return nest([f"i in {kind}(m)"], body)


def float_sums(program):
    type = program.pick(["f64", "f64", "f32"])
    a, b = (program.array("small_x", type, [Axis("m"), Axis("n")]).name for _ in range(2))
    value = program.pick([a, f"({a} * {b})", f"({a} - {b}[::-1])", f"{a}[:, 1:]", f"{a}.T"])
    axis = program.pick(["", "", "axis=0", "axis=1"])
    program.work["m", "n"] += 0.2
    program.reorderable = True
    # Either zero may be a sum of zeros.
    results = [f"{value}.sum({axis})"] * 3 + [f"{a} @ {b}.T", f"{a}.T @ {b}[:, 0]"]
    return [f"return {program.pick(results)} + 0"]


ARRAY_STATEMENTS = {statement_run: 6, views_in_loops: 2, float_sums: 1}
