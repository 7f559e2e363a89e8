"""Random draws: NumPy's and Python's own in serial code, and Philox in plain Python in a prange.

The front end's table says which pranges take keys. Counter-based draws go through NumPy's and
Python's own classes where those have the algorithm, as for `choice` and `shuffle`, and through
library/random/samplers.py where they do not.
"""

import ctypes
import inspect
import math
import random
import threading
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from kernelctl.boundary.generators import engine_of
from kernelctl.library.random import METHODS, distributions, samplers
from kernelctl.library.random.states import global_state

_LOW = 0xFFFFFFFF
_NO_PARAMETERS = "source", "size", "dtype", "out", "endpoint", "args"
_SAMPLERS = dict.fromkeys(["random", "random_sample", "rand"], "standard_uniform")
_SAMPLERS["randn"] = "standard_normal"
_FROM_PYTHON = {"standard_gamma", "gamma", "beta", "chisquare", "f", "standard_t"}
_FROM_PYTHON |= {"negative_binomial", "dirichlet", "vonmises"}


def philox(counter: tuple[int, ...], key: tuple[int, ...]) -> tuple[int, ...]:
    """Philox4x32-10, on 32-bit words."""
    (a, b, c, d), (first, second) = counter, key
    for _ in range(10):
        p, q = a * 0xD2511F53, c * 0xCD9E8D57
        a, b, c, d = q >> 32 ^ b ^ first, q & _LOW, p >> 32 ^ d ^ second, p & _LOW
        first, second = first + 0x9E3779B9 & _LOW, second + 0xBB67AE85 & _LOW
    return a, b, c, d


class Stream:
    """A source for the samplers."""

    engine, slot = "counter", ""
    log, log1p, exp, pow = np.log, np.log1p, np.exp, np.power
    cos, acos = np.cos, np.arccos

    def __init__(self, key: int, iteration: int) -> None:
        self._key, self._iteration, self._position = key, iteration, 0
        self._words: list[int] = []
        self._normals: list[float] = []

    def __getattr__(self, name: str) -> Any:
        return partial(getattr(samplers, name), self)

    def _block(self) -> tuple[int, int]:
        parts = self._position, self._iteration, self._key
        *counter, first, second = (half for x in parts for half in (x & _LOW, x >> 32))
        a, b, c, d = philox(tuple(counter), (first, second))
        self._position += 1
        return b << 32 | a, d << 32 | c

    def word(self) -> int:
        self._words = self._words or [*self._block()]
        return self._words.pop(0)

    def standard_uniform(self) -> Any:
        return np.float64((self.word() >> 12) / 2**52)

    def standard_uniform_f(self) -> Any:
        return np.float32((self.word() >> 40) / 2**24)

    def standard_normal(self) -> Any:
        if not self._normals:
            first, second = self._block()
            radius = math.sqrt(-2 * math.log(1 - (first >> 12) / 2**52))
            angle = ((second >> 12) / 2**52 - 0.5) * (math.pi / 2)
            pair = [radius * math.cos(angle) * (-1) ** (second & 1), radius * math.sin(angle)]
            self._normals = pair[::-1] if second & 2 else pair
        return np.float64(self._normals.pop(0))

    def bounded(self, low: int, span: int) -> int:
        bits = 32 if span <= _LOW else 64
        while span:
            result, left = divmod((self.word() >> 64 - bits) * (span + 1), 1 << bits)
            if left >= (1 << bits) % (span + 1):
                return low + result
        return low


class _NumbaStream(Stream):
    """Numba's `np.random` has Python's gamma and von Mises, and what follows from them."""

    engine, slot = "legacy", "numba"

    def __init__(self, state: Any) -> None:
        vars(self).update(standard_normal=state.standard_normal, poisson=state.poisson)
        vars(self).update(standard_uniform=state.random_sample)


class _NumbaNumpy:
    family = "legacy"

    def __init__(self) -> None:
        self._state, self.checker = global_state("numba").state, np.random.RandomState(0)
        self.bits = SimpleNamespace(stream=_NumbaStream(self._state))

    def __getattr__(self, name: str) -> Any:
        return partial(_sampled, name, self) if name in _FROM_PYTHON else getattr(self._state, name)

    def seed(self, seed: Any) -> None:
        self._state.seed(seed and seed & _LOW)

    def binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        is_certain = np.ndim(p) == 0 and p in (0, 1)  # and Numba then draws nothing
        return (self.checker if is_certain else self._state).binomial(n, p, size)


class _Bits:
    """A bit generator as NumPy documents one, over whichever `stream` it is given."""

    def __init__(self) -> None:
        self.stream, self.lock = Stream(0, 0), threading.RLock()

        def callback(type: Any, function: Callable[[], Any]) -> Any:
            return ctypes.CFUNCTYPE(type, ctypes.c_void_p)(lambda _: function())

        self._functions = (
            whole := callback(ctypes.c_uint64, lambda: self.stream.word()),
            callback(ctypes.c_uint32, lambda: self.stream.word() >> 32),
            callback(ctypes.c_double, lambda: self.stream.standard_uniform()),
            whole,
        )
        addresses = (ctypes.cast(x, ctypes.c_void_p) for x in self._functions)
        self._record = (ctypes.c_void_p * 5)(None, *addresses)
        new = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)
        self._name = b"BitGenerator"
        self.capsule = new(("PyCapsule_New", ctypes.pythonapi))(self._record, self._name, None)


def _each(stream: Stream, like: Any, draw: Callable[..., Any], *parameters: Any) -> Any:
    """A result of the form of `like`. Each element of an array has a stream of its own."""
    if not np.ndim(like):
        value = draw(stream, *[np.asarray(x)[()] for x in parameters])
        return np.array(value) if isinstance(like, np.ndarray) else type(like)(value)
    key = stream.word() if stream.engine == "counter" else None
    rows = [np.broadcast_to(x, like.shape).flat for x in parameters]
    for k in range(like.size):
        like.flat[k] = draw(stream if key is None else Stream(key, k), *[row[k] for row in rows])
    return like


def _sampled(name: str, own: Any, /, *args: Any, **kwargs: Any) -> Any:
    """NumPy's own method checks the arguments, and gives the result's form."""
    like = getattr(own.checker, name)(*args, **kwargs)
    given = _signature(own.family, name).bind(None, *args, **kwargs)
    given.apply_defaults()
    named = {x: y for x, y in given.arguments.items() if x not in _NO_PARAMETERS}
    stream, parameters = own.bits.stream, [np.asarray(x, float) for x in named.values()]
    if name in ("integers", "randint"):
        low, high = (0, named["low"]) if named["high"] is None else (named["low"], named["high"])
        gap = 1 - given.arguments.get("endpoint", 0)
        bounds = np.asarray(low, object), np.asarray(high, object)
        return _each(
            stream, like, lambda x, a, b: x.bounded(int(a), int(b) - int(a) - gap), *bounds
        )
    if name in ("multinomial", "dirichlet"):
        whole = [np.int64(named["n"]), parameters[1], None] if "n" in named else parameters
        for row in like.reshape(-1, like.shape[-1]):
            getattr(stream, name)(*whole, row)
        return like
    if name == "uniform":
        parameters[1] = parameters[1] - parameters[0]
    if name == "binomial":
        parameters = [np.asarray(named["n"], np.int64), parameters[1], np.zeros(())]
    name = _SAMPLERS.get(name, name)
    if np.dtype(given.arguments.get("dtype", float)) == np.float32:
        name, parameters = f"{name}_f", [x.astype(np.float32) for x in parameters]
    return _each(stream, like, lambda x, *rest: getattr(x, name)(*rest), *parameters)


@cache
def _signature(family: str, name: str) -> inspect.Signature:
    return inspect.signature(METHODS[family][name])


@cache
def _counted_class(family: str) -> type:
    from kernelctl.library.random import choosing

    base = np.random.Generator if family == "modern" else np.random.RandomState
    sampled = [x for x, y in METHODS[family].items() if y.__module__ == distributions.__name__]
    sampled += [x for x, y in METHODS[family].items() if y in (choosing.integers, choosing.randint)]
    members: dict[str, Any] = {x: _method(x) for x in sampled}
    return type(base.__name__, (base,), members | {"family": family})


def _method(name: str) -> Callable[..., Any]:
    return lambda *args, **kwargs: _sampled(name, *args, **kwargs)


class _CountedPython(random.Random):
    bits: _Bits

    def random(self) -> float:
        return float(self.bits.stream.standard_uniform())

    def getrandbits(self, k: int, /) -> int:
        super().getrandbits(k)  # for its checks
        return self.bits.stream.word() >> 64 - k if k else 0

    def _randbelow(self, n: int) -> int:
        return self.bits.stream.bounded(0, n - 1)

    def gauss(self, mu: float = 0.0, sigma: float = 1.0) -> float:
        return mu + float(self.bits.stream.standard_normal()) * sigma

    normalvariate = gauss

    def gammavariate(self, alpha: float, beta: float) -> float:
        random.Random(0).gammavariate(alpha, beta)
        return float(self.bits.stream.standard_gamma(np.float64(alpha))) * beta


class _NumbaPython(random.Random):
    """Numba's `random`, which draws as Python's does from a RandomState."""

    def __init__(self) -> None:
        self._state = global_state("numba_python").state

    def seed(self, a: Any = None) -> None:  # type: ignore[override]
        self._state.seed(a and a & _LOW)

    def random(self) -> float:
        return float(self._state.random_sample())

    def getrandbits(self, k: int, /) -> int:
        words = self._state._bit_generator.random_raw(-(-k // 32)).tolist()
        return int(sum(x >> max(32 * j + 32 - k, 0) << 32 * j for j, x in enumerate(words)))

    def gauss(self, mu: float = 0.0, sigma: float = 1.0) -> float:
        return mu + sigma * float(self._state.standard_normal())

    normalvariate = gauss


_MAKERS = {
    "default_rng": ("modern", np.random.default_rng),
    "RandomState": ("legacy", np.random.RandomState),
    "Random": ("python", random.Random),
}
_GLOBALS: dict[str, Callable[[], Any]] = {
    "numpy": lambda: np.random,
    "python": lambda: random,
    "numba": _NumbaNumpy,
    "numba_python": _NumbaPython,
}


class Handle:
    """A generator as translated code holds it. `depth` counts the pranges around its making."""

    is_random = True

    def __init__(self, draws: "Draws", generator: Any, label: str, family: str) -> None:
        self.draws, self.generator, self.family, self.depth = (
            draws,
            generator,
            family,
            len(draws.loops),
        )
        draws.handles[label] = self

    @property
    def kind(self) -> type:
        kinds = {"modern": np.random.Generator, "legacy": np.random.RandomState}
        return kinds.get(self.family, random.Random)

    def word(self) -> int:
        """Of the generator's own stream."""
        if isinstance(self.generator, Stream):
            return self.generator.word()
        if self.family == "python":
            return int(self.generator.getrandbits(32) << 32 | self.generator.getrandbits(32))
        draw = self.generator.integers if self.family == "modern" else self.generator.randint
        return int(draw(0, 1 << 64, dtype=np.uint64))

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        result = getattr(self.draws.drawer(self), name)(*args, **kwargs)
        return str(result) if isinstance(result, np.str_) else result


class _Loop:
    def __init__(self) -> None:
        self.iteration = 0
        self.keys: dict[Handle, int] = {}
        self.streams: dict[Handle, Stream] = {}


class Draws:
    """The generators of one call, and the pranges that are drawing from them."""

    def __init__(self) -> None:
        self.is_counted = False  # the whole kernel is one iteration, as on a GPU
        self.handles: dict[str, Handle] = {}  # by the front end's labels
        self.loops: list[_Loop] = []
        self._counted: dict[str, Any] = {}

    def given(self, generator: Any, label: str) -> Handle:
        """An argument or a global."""
        if label not in self.handles:
            family = engine_of(type(generator)) or ("python" if "python" in label else "legacy")
            Handle(self, generator, label, family).depth = 0
        return self.handles[label]

    def _in_slot(self, slot: str) -> Handle:
        return self.handles.get(slot) or self.given(_GLOBALS[slot](), slot)

    def function(self, name: str, is_numba: bool, label: str) -> Callable[..., Any]:
        """A member of `np.random` or `random`. `label` names the call."""
        slots = ("numba", "numba_python") if is_numba else ("numpy", "python")
        module, _, member = name.rpartition(".")
        if module.endswith(("Generator", "RandomState")):
            return lambda own, /, *args, **kwargs: own.call(member, *args, **kwargs)
        if member in _MAKERS:
            return partial(self._made, *_MAKERS[member], label)
        handle = self._in_slot(slots[module == "random"])
        if member == "seed":
            return partial(self._seed, handle)
        is_alias = module != "random" and member in ("ranf", "sample")
        return partial(handle.call, "random_sample" if is_alias else member)

    def _seed(self, handle: Handle, seed: Any = None, *, a: Any = None) -> None:
        seed = a if seed is None else seed
        handle.generator.seed(seed if seed is None else int(seed))
        for root in self.loops:
            root.keys[handle] = handle.word()
            root.streams.pop(handle, None)

    def _made(self, family: str, make: Any, label: str, seed: Any = None) -> Handle:
        if isinstance(seed, Handle):
            return seed
        generator = make(seed := int(seed) if isinstance(seed, np.integer) else seed)
        if self.is_counted:
            sequence = np.random.SeedSequence(abs(seed) if isinstance(seed, int) else seed)
            generator = Stream(int(sequence.generate_state(1, np.uint64)[0]), 0)
        return Handle(self, generator, label, family)

    def _stream(self, handle: Handle, loops: list[_Loop]) -> Any:
        """Or outside all loops, the handle."""
        if not loops:
            return handle
        loop = loops[-1]
        if handle not in loop.keys:
            loop.keys[handle] = self._stream(handle, loops[:-1]).word()
        if handle not in loop.streams:
            loop.streams[handle] = Stream(loop.keys[handle], loop.iteration)
        return loop.streams[handle]

    def drawer(self, handle: Handle) -> Any:
        """What has the methods that draw from it here."""
        stream, family = self._stream(handle, self.loops[handle.depth :]), handle.family
        stream = handle.generator if stream is handle else stream
        if not isinstance(stream, Stream):
            return stream
        if family not in self._counted:
            bits = _Bits()
            own: Any = _CountedPython() if family == "python" else _counted_class(family)(bits)
            own.checker = (
                np.random.default_rng(0) if family == "modern" else np.random.RandomState(0)
            )
            own.bits, self._counted[family] = bits, own
        self._counted[family].bits.stream = stream
        return self._counted[family]

    def keyed(self, labels: Iterable[str], items: Iterable[Any]) -> Iterator[Any]:
        """A loop's items. It takes its keys even from generators that it happens not to use."""
        self.loops.append(loop := _Loop())
        try:
            for loop.iteration, item in enumerate(items):
                loop.streams = {}
                yield item
            for label in (wanted := list(labels)):
                handle = self._in_slot(label) if label in _GLOBALS else self.handles.get(label)
                if handle and len(loop.keys) < len(wanted):
                    self._stream(handle, self.loops[handle.depth :])
        finally:
            self.loops.remove(loop)
