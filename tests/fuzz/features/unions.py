"""Variables that may be unset, None, a number, a tuple or an array of either dtype."""

import numpy as np

from tests.fuzz.features import Program

_NAMES = "abc"
_HELPERS = """\
import numpy as np

def find(x, wanted):
    for i in range(len(x)):
        if x[i] == wanted:
            return i

def size(value):
    if value is None:
        return -1
    if isinstance(value, tuple):
        return len(value) + size(value[-1])
    return int(value.sum()) if isinstance(value, np.ndarray) else int(value)

def either(first, second):
    return second if first is None else first
"""
# Each program has one family of values, so that most of its operations mean something.
_VALUES = {
    "numbers": ("{k}", "p + {k}", "find(x, {k})", "int(x[0])", "{v} + 1", "({v} or {k})", "-{v}"),
    "arrays": ("x", "y", "x * {k}", "{v} + y", "{v} * 2", "{v}[::-1]", "x / 2", "{v}.copy()"),
    "tuples": ("(p, {k})", "({k},)", "(None, q)", "(p, find(x, {k}))", "{v}[::-1]", "{v}[:1]"),
}
_USES = {
    "numbers": ("{v}", "{v} * {w}", "max({v}, {k})", "int({v} < {w})", "int({v} == {w})"),
    "arrays": ("int({v}[0])", "len({v})", "{v}.itemsize", "int(({v} * {w}).sum())"),
    "tuples": ("len({v})", "{v}[0]", "{v}[-1]", "int({v} == {w})"),
}
_TESTS = ("p > {k}", "q", "not q", "total % 2", "{v} is None", "{v} is not None", "size({v}) > {k}")
_TESTS += ("isinstance({v}, (tuple, np.ndarray))",)


class _Writer:
    def __init__(self, rng):
        self.rng, self.family = rng, rng.choice(list(_VALUES))

    def fill(self, templates):
        v, w = self.rng.choices(_NAMES, k=2)
        return self.rng.choice(templates).format(v=v, w=w, k=self.rng.randrange(4))

    def test(self):
        first = self.fill(_TESTS)
        return self.rng.choice(
            [first, first, f"{first} {self.fill(['and', 'or'])} {self.fill(_TESTS)}"]
        )

    def value(self):
        own = self.fill(_VALUES[self.family])
        other = self.fill(["None", "{v}", "either({v}, {w})", "find(x, {k})"])
        return self.rng.choice([own, own, own, other, f"{own} if {self.test()} else {other}"])

    def block(self, depth, in_loop=False):
        lines = []
        for _ in range(self.rng.randint(1, 3)):
            lines += self.statement(depth, in_loop)
        return [f"    {line}" for line in lines]

    def statement(self, depth, in_loop):
        kind, name = self.rng.randrange(10 if depth else 5), self.rng.choice(_NAMES)
        use = self.rng.choice(_USES[self.family]).format(v=name, w=name, k=2)
        if kind < 3:
            return [f"{name} = {self.value()}"]
        if kind == 3:
            return [f"if {name} is not None:", f"    total += {use}"]
        if kind == 4:
            exits = ["break", "continue"] * in_loop + [f"return {name}, total"]
            rare = self.rng.choice([*exits, f"total += {self.fill(_USES[self.family])}"])
            return [f"if {self.test()}:", f"    {rare}"]
        if kind < 8:
            otherwise = ["else:", *self.block(depth - 1, in_loop)] if kind == 5 else []
            return [f"if {self.test()}:", *self.block(depth - 1, in_loop), *otherwise]
        return [
            f"for i{depth} in range({self.fill(['p', 'q', '2'])}):",
            *self.block(depth - 1, True),
        ]


def generate(rng):
    writer = _Writer(rng)
    lines = ["def fuzzed(x, y, p, q):", "    total = 0"]
    for name in _NAMES:
        start = f"{name} = {writer.fill([*_VALUES[writer.family][:3], 'None'])}"
        lines += [f"    {start}"] if rng.random() < 0.8 else ["    if p:", f"        {start}"]
    lines += [*writer.block(2), *writer.block(2), "    return size(a) + size(b), c, total"]
    x, y = np.array([2, 0, 1]), np.array([1.0, 4.0, 2.0], np.float32)
    runs = [(x, y, p, q) for p in (0, 1, 3) for q in (0, 2)]
    # What raises on every path that reaches it is refused.
    refusals = ("None", "an int")
    return Program("\n".join([_HELPERS, *lines]), runs, number_types=False, may_refuse=refusals)
