"""A program's named tuples, dataclasses, plain classes and enums. The oracle is CPython."""

import dataclasses
import enum
import functools
import math
from collections import namedtuple
from dataclasses import InitVar, dataclass, field
from typing import ClassVar, NamedTuple

import numpy as np
import pytest

from kernelctl import CompileError, KernelFault, kernel, prange
from tests.support.agreement import agrees

X = np.arange(1.0, 7.0)


class Vec(NamedTuple):
    x: float
    y: float = 0.5

    def __add__(self, other):
        if not isinstance(other, Vec):
            return NotImplemented
        return Vec(self.x + other.x, self.y + other.y)

    def __mul__(self, k):
        return Vec(self.x * k, self.y * k)

    __rmul__ = __mul__

    def __abs__(self):
        return abs(self.x) + abs(self.y)

    @property
    def norm(self):
        return math.sqrt(self.x**2 + self.y**2)

    @classmethod
    def unit(cls):
        return cls(1.0, 0.0)


class Span(namedtuple("Span", "low high")):
    def __radd__(self, other):
        return self.high - self.low + other.x


@dataclass(frozen=True)
class Spring:
    stiffness: float
    mass: float = 2.0
    GRAVITY: ClassVar[float] = 9.5

    def acceleration(self, position):
        return -self.stiffness * position / self.mass - self.GRAVITY

    def __call__(self, position):
        return self.acceleration(position)

    @staticmethod
    def twice(value):
        return 2 * value


@dataclass(frozen=True)
class Damped(Spring):
    damping: float = 0.25
    rate: float = field(init=False)

    def __post_init__(self):
        object.__setattr__(self, "rate", self.damping / self.mass)

    def acceleration(self, position):
        return super().acceleration(position) * self.rate


@dataclass(order=True, slots=True)
class Version:
    major: int
    minor: int = field(default_factory=int)
    weight: float = field(default=0.0, compare=False, kw_only=True)
    scale: InitVar[int] = 1

    def __post_init__(self, scale):
        self.minor *= scale


class Grid:
    def __init__(self, cells, step=1.0):
        self.cells, self.__step = cells, step
        self.total = 0.0
        for cell in cells:
            self.total += cell

    def __len__(self):
        return len(self.cells)

    def __getitem__(self, i):
        return self.cells[i] * self.__step

    def __setitem__(self, i, value):
        self.cells[i] = value

    def __eq__(self, other):
        return self.total == other.total

    def __deepcopy__(self, memo):
        return type(self)(self.cells.copy(), self.__step)


class Shifted(Grid):
    def __init__(self, cells, step=1.0):
        super().__init__(cells, step=step)
        self.origin = self[0]


class Kind(enum.Enum):
    CALL = 1
    PUT = -1

    def payoff(self, gain):
        return max(gain * self.value, 0.0)


class Weight(enum.Enum):
    LIGHT = 0.5
    HEAVY = 4.0


class Level(enum.IntEnum):
    LOW = 0
    HIGH = 2

    @classmethod
    def _missing_(cls, value):
        return cls.LOW


class Access(enum.Flag):
    READ = 1
    WRITE = 2
    RUN = 4


class Bits(enum.IntFlag):
    A = 1
    B = 2


SPRING, ORIGIN, GRID = Damped(3.0), Vec(1.0, 2.0), Grid(X, 2.0)
BOUND, HALVED = SPRING.acceleration, functools.partial(Spring.twice, value=0.25)


def operators(a, x):
    total = Vec.unit()
    for value in x:
        total += 2 * Vec(value, y=1.0) + a * 0.5
    return total, total.norm, total + Span(1, 4), ORIGIN.norm


def named_tuple_helpers(a):
    b = a._replace(y=3.0)
    x, y = Vec._make((b.y, a.x))
    return b, Vec(x), y, isinstance(b, Vec), isinstance(b, tuple), isinstance((1, 2), Vec), a == b


def methods(spring, x):
    out = np.empty_like(x)
    for i in prange(len(x)):
        out[i] = spring(x[i]) + spring.twice(Spring.GRAVITY) + Spring.acceleration(spring, 1.0)
    return out, isinstance(spring, Damped), isinstance(spring, (int, Spring))


def made_inside(k):
    spring = Damped(k, damping=0.5)
    return dataclasses.replace(spring, mass=4.0), spring(1.0), type(spring)(1.0)


def from_globals(k):
    return SPRING(k), SPRING.acceleration(k), SPRING.rate, GRID[1], BOUND(k), HALVED(), SPRING


def versions(a, n):
    b = Version(1, n, weight=2.0, scale=3)
    return a == b, a != b, Version(1) == Version(1, 0, weight=5.0), a < b, a >= b, b


def grids(grid, x):
    own = Shifted(x * 2, 3.0)
    grid[0] = own[1] + own.origin
    return len(grid), grid[0], own.total, own == grid, own != grid, 1 if own else 0


def enums(kind, weight, k):
    other = Kind.PUT if k > 0 else Kind.CALL
    same = kind is other, kind == Kind.CALL, kind != other, kind in (Kind.PUT,), kind == 1
    same += (kind.name, sum(x.value for x in Weight))
    return same, kind.payoff(k), weight.value, other, Weight(4.0), Kind["PUT"], len(Kind)


def int_enums(level, x):
    best = Level.LOW
    for value in x:
        if value > 3:
            best = level
    return best, x[level] * level, level + 1, best is Level.HIGH, level.value, level < Level.HIGH


def flags(access, bits):
    both = access | Access.RUN
    tests = Access.READ in both, bool(both & Access.WRITE), int(bits | 4), bits == 1
    return both, ~both, both ^ access, both.value, tests, bits & ~Bits.A, Access(3)


@dataclass(frozen=True)
class Operated:
    k: float

    def __imul__(self, other):
        return Operated(self.k + other)

    def __truediv__(self, other):
        return self.k - other

    __floordiv__ = __mod__ = __pow__ = __lshift__ = __rtruediv__ = __rpow__ = __truediv__

    def __invert__(self):
        return -self.k


def operated(a, k):
    a *= k
    return a / 0, a // 0, a % 0, a**-1, a << -1, k / a, k**a, ~a


def matched(item):
    match item:
        case Vec(0.0, y):
            return y
        case Vec(y=0.5):
            return abs(item)
        case Spring(k, mass) if k > 1:
            return mass
    return -1.0


def by_value(k):
    return Kind(k)


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (operators, (Vec(1.0), X)),
        (named_tuple_helpers, (Vec(1.0, 2.0),)),
        (methods, (Spring(2.0), X)),
        (methods, (Damped(2.0), X)),
        (made_inside, (3.0,)),
        (from_globals, (3.0,)),
        (versions, (Version(1, 6), 2)),
        (grids, (Grid(X, 0.5), X)),
        (enums, (Kind.PUT, Weight.HEAVY, -2.0)),
        (enums, (Kind.PUT, Weight.LIGHT, 2.0)),
        (int_enums, (Level.HIGH, X)),
        (flags, (Access.READ, Bits.A | Bits.B)),
        (by_value, (-1,)),
        (operated, (Operated(1.5), 2)),
        *((matched, (x,)) for x in (Vec(0.0, 2.0), Vec(-3.0), Damped(2.0), Spring(0.5))),
    ],
)
def test_a_kernel_means_what_python_does(function, arguments):
    agrees(function, *arguments, number_types=function is not operators)


class Scaling:
    def __rmul__(self, k):
        return k * 0.1


class Outranking(Scaling):
    __array_ufunc__ = None


def test_numpys_own_operator_comes_first():
    single = X.astype(np.float32)
    agrees(lambda x: (x[2] * Scaling(), x[2] * Outranking(), x * Outranking()), single)
    for function in lambda x: x[0] * Vec(1.0), lambda x: x * Scaling():
        with pytest.raises(CompileError, match="NumPy would make an array of a"):
            kernel(function)(single)


def test_a_value_that_is_no_member_faults():
    agrees(by_value, 5, raises=ValueError)
    with pytest.raises(KernelFault, match="5 is not a valid Kind"):
        kernel(by_value)(5)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda: Vec(), "missing the field 'x'"),
        (lambda: Vec(1, z=2), "no field 'z'"),
        (lambda: Spring(1, 2, 3), "too many arguments"),
        (lambda: SPRING.stifness, "a Damped has no attribute 'stifness'"),
        (lambda: Level(7), "which has _missing_"),
        (lambda: Kind.PUTT, "the class 'Kind' has no attribute 'PUTT'"),
    ],
)
def test_mistakes(function, message):
    with pytest.raises(CompileError, match=message):
        kernel(function)()
