"""Named tuples, dataclasses, plain classes, enums and functions: passed, made, merged, returned."""

import numpy as np

from tests.fuzz.features import Program

_HEADER = """
import dataclasses, enum, typing

class Mode(enum.{enum}):
    UP = {up}
    DOWN = {down}

    def sign(self):
        return 1 if self is Mode.UP else -1

{heading}
    LIMIT{annotation} = {limit}

    def __add__(self, other):
        return Pair(self.a + other.b, self.b - other.a)

    def __call__(self, k):
        return (self.a * k + self.b) % 101

    def __getitem__(self, i):
        return self.a if i == 0 else self.b

    @property
    def gap(self):
        return abs(self.a - self.b)

    @classmethod
    def of(cls, k):
        return cls(k % 7, b=k % 5)

def halved(k, by=2):
    return k // by

def scaler(c):
    return lambda k, d=1: (k * c + d) % 97
"""
_CLASSES = (
    "@dataclasses.dataclass(frozen=True)\nclass Pair:\n    a: int\n    b: int = 3",
    "@dataclasses.dataclass(slots=True)\nclass Pair:\n    a: int\n    b: int = 3\n"
    "    def __post_init__(self):\n        self.a %= 1000",
    "class Pair(typing.NamedTuple):\n    a: int\n    b: int = 3",
)
_ENUMS = (("Enum", 1, 2), ("Enum", 0.5, -2.5), ("IntEnum", 3, -1), ("Flag", 1, 4))
_STEPS = (
    "p = p + q",
    "p, q = q, Pair(p({c}))",
    "q = Pair.of(p.gap + {c}) if x[i] > {c} else q",
    "p = {replace}b=f(p.a) % 50)",
    "mode = Mode.DOWN if p.a % 3 == {c} else mode",
    "total += mode.sign() * p[i % 2]",
    "total += {c} if mode == Mode.UP else f(q.b)",
    "total += 1 if p == q else 2 if isinstance(q, Pair) else 4",
    "x[i] = q(i) + int(mode.value * 2)",
    "x[i + {c}] = p.gap % 9",
    "match mode:\n            case Mode.UP:\n                total += 5",
    "match q:\n            case Pair({c}, b):\n                total += b",
)


def generate(rng):
    heading, (enum, up, down) = rng.choice(_CLASSES), rng.choice(_ENUMS)
    is_tuple = "NamedTuple" in heading
    annotation = "" if is_tuple else ": typing.ClassVar[int]"
    header = _HEADER.format(
        enum=enum, up=up, down=down, heading=heading, annotation=annotation, limit=rng.randrange(9)
    )
    replace = "p._replace(" if is_tuple else "dataclasses.replace(p, "
    steps = [rng.choice(_STEPS) for _ in range(rng.randint(2, 6))]
    lines = ["def fuzzed(x, p, mode, f):", "    q, total = Pair(1), p.LIMIT"]
    lines += ["    for i in range(len(x)):"]
    lines += [f"        {step.format(c=rng.randrange(3), replace=replace)}" for step in steps]
    lines += ["    return (p, total), mode, q"]
    numbers = [(rng.randrange(20), rng.randrange(20), rng.randrange(1, 9)) for _ in range(4)]
    is_closure = rng.random() < 0.5

    def runs(names):
        modes = [*names["Mode"]] * 2
        return [
            (
                np.arange(length) % 4,
                names["Pair"](a, b),
                mode,
                names["scaler"](c) if is_closure else names["halved"],
            )
            for length, (a, b, c), mode in zip((0, 1, 5, 19), numbers, modes, strict=True)
        ]

    return Program(header + "\n".join(lines), runs)
