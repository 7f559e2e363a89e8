"""Seeded arrays, written straight into their dtype a piece at a time."""

import math
import re
import zlib
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from kernelctl.errors import ArgumentError, suggest
from kernelctl.inputs.data import CHUNK, cannot_hold, integer_limits, type_name
from kernelctl.inputs.numbers import parse_number, shorten, whole
from kernelctl.ir.dtypes import is_float
from kernelctl.ir.types import BY_NUMPY_NAME

# How each is written, and the operands that it has when it is given none.
GENERATORS: dict[str, tuple[str, tuple[str, ...]]] = {
    "zeros": ("zeros", ()),
    "ones": ("ones", ()),
    "arange": ("arange", ()),
    "uniform": ("uniform(LOW, HIGH)", ("0", "1")),
    "normal": ("normal(MEAN, DEVIATION)", ("0", "1")),
    "randint": ("randint(LOW, HIGH)", ("0", "2")),
}
_TERM_START = re.compile(r"(?<=[\w.])(?<![\d.][eE])(?=[+-])")


class Generator(NamedTuple):
    """An operand is a sum of products of numbers and names, such as `2 * n - 1`."""

    name: str
    operands: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.name}({', '.join(self.operands)})" if self.operands else self.name


ZEROS, UNIFORM = Generator("zeros"), Generator("uniform", ("0", "1"))


def parse_generator(name: str, operands: str | None) -> Generator:
    usage, defaults = GENERATORS[name]
    given = tuple(map(str.strip, operands.split(","))) if operands and operands.strip() else ()
    if len(given) != len(defaults) and (given or name == "randint"):
        raise ArgumentError(f"{name} is written {usage}")
    return Generator(name, given or defaults)


def _evaluate(operand: str, names: Mapping[str, Any]) -> Any:
    def factor(text: str) -> Any:
        sign, rest = (-1, text[1:]) if text.startswith("-") else (1, text.removeprefix("+"))
        value = names[rest] if rest in names else parse_number(rest)
        if value is None:
            hint = suggest(rest, names) or "use numbers and dimensions, with +, - and *"
            raise ArgumentError(f"cannot work out {shorten(operand)}", hint=hint)
        return sign * whole(value)

    terms = _TERM_START.split(re.sub(r"\s*([-+*])\s*", r"\1", operand))
    try:
        total = sum(math.prod(map(factor, term.split("*"))) for term in terms)
        finite = math.isfinite(total)
    except OverflowError:
        finite = False
    if not finite:
        raise ArgumentError(f"{shorten(operand)} is not a finite number")
    return whole(total)


def random_stream(seed: int, name: str) -> Any:
    """Each name has its own, so giving one argument never changes the values of another."""
    return np.random.default_rng([seed, zlib.crc32(name.encode())])


def generate(
    generator: Generator,
    shape: tuple[int, ...],
    dtype: np.dtype,
    names: Mapping[str, Any],
    stream: Callable[[], Any],
) -> np.ndarray:
    operands = [_evaluate(operand, names) for operand in generator.operands]
    if generator.name in ("zeros", "ones") or 0 in shape:
        # np.zeros would leave its page faults for the kernel's first call, which is timed.
        return np.full(shape, generator.name == "ones", dtype)
    if dtype.kind == "c":  # each part is drawn by itself, but a count is real
        is_count = generator.name == "arange"
        extents = shape if is_count else (*shape, 2)
        parts = generate(generator, extents, np.finfo(dtype).dtype, names, stream)
        return parts.astype(dtype) if is_count else parts.view(dtype).reshape(shape)
    _check(generator, operands, math.prod(shape), dtype)
    array = np.empty(shape, dtype)
    flat, random = array.reshape(-1), stream() if operands else None
    for start in range(0, flat.size, CHUNK):
        piece = flat[start : start + CHUNK]
        if generator.name == "arange":
            piece[:] = np.arange(start, start + piece.size)
        else:
            _FILLERS[generator.name](random, piece, *operands)
    return array


def _check(generator: Generator, operands: list[Any], size: int, dtype: np.dtype) -> None:
    if generator.name in ("uniform", "normal") and not is_float(dtype):
        raise ArgumentError(
            f"{generator} makes fractions, {cannot_hold(dtype)}", hint="use randint(LOW, HIGH)"
        )
    first, second = operands or (0, size)
    if generator.name == "normal":
        if second < 0:
            raise ArgumentError(f"{generator} has a negative deviation")
    elif second < first or (second == first and generator.name == "randint"):
        raise ArgumentError(f"{generator} has no values: {second} is not above {first}")
    if is_float(dtype) and max(abs(first), abs(second)) > BY_NUMPY_NAME[dtype.name].format.largest:
        raise ArgumentError(f"{generator} makes values too large for {type_name(dtype)}")
    if generator.name in ("uniform", "normal"):
        return
    if not (isinstance(first, int) and isinstance(second, int)):
        raise ArgumentError(f"{generator} needs whole numbers")
    drawn = _integer_dtype(dtype)
    low, high = integer_limits(drawn)
    if first < low or second - 1 > high:
        value = first if first < low else second - 1
        raise ArgumentError(f"{generator} reaches {value}, {cannot_hold(drawn)}")


def _integer_dtype(dtype: np.dtype) -> np.dtype:
    return np.dtype(np.int64) if is_float(dtype) else dtype


def _drawn_dtype(dtype: np.dtype) -> np.dtype:
    """NumPy draws no storage-only floats."""
    return BY_NUMPY_NAME[dtype.name].computed_in.dtype


def _uniform(random: Any, piece: np.ndarray, low: float, high: float) -> None:
    first, end = piece.dtype.type(low), piece.dtype.type(high)
    shares = random.random(piece.size, _drawn_dtype(piece.dtype))
    # Weighting the ends cannot overflow, as their difference can. Rounding may reach `high`.
    piece[:] = shares if (low, high) == (0, 1) else first * (1 - shares) + end * shares
    np.clip(piece, first, np.nextafter(end, first), out=piece)


def _normal(random: Any, piece: np.ndarray, mean: float, deviation: float) -> None:
    drawn = random.standard_normal(piece.size, _drawn_dtype(piece.dtype))
    piece[:] = drawn * float(deviation) + float(mean)


def _randint(random: Any, piece: np.ndarray, low: int, high: int) -> None:
    piece[:] = random.integers(low, high, piece.size, dtype=_integer_dtype(piece.dtype))


_FILLERS: dict[str, Callable[..., None]] = {
    "uniform": _uniform,
    "normal": _normal,
    "randint": _randint,
}
