"""How a loop is declared as a case, and the seeded arrays that its inputs are made of."""

import inspect
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

N = 100_000
HELD_OUT_EVERY = 5

_rng = np.random.default_rng(0)
_START = _rng.bit_generator.state


class Case(NamedTuple):
    family: str
    function: Callable[..., Any]
    make: Callable[..., list[Any]]  # its parameters' defaults are the sizes to time
    is_held_out: bool

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def sizes(self) -> list[int]:
        return [x.default for x in inspect.signature(self.make).parameters.values()]

    def arguments(self, sizes: list[int]) -> list[Any]:
        """The same values each time, whichever cases came before."""
        _rng.bit_generator.state = _START
        return self.make(*sizes)


CASES: defaultdict[str, list[Case]] = defaultdict(list)


def case(make: Callable[..., list[Any]]) -> Callable[[Any], Any]:
    """A case's place in its file decides whether it is held out, so add new ones at the end."""

    def add(function: Any) -> Any:
        family = function.__module__.rpartition(".")[2]
        is_held_out = (len(CASES[family]) + 1) % HELD_OUT_EVERY == 0
        CASES[family].append(Case(family, function, make, is_held_out))
        return function

    return add


def doubles(*shape: int, low: float = -1, high: float = 1) -> np.ndarray:
    return _rng.uniform(low, high, shape)


def singles(*shape: int, low: float = -1, high: float = 1) -> np.ndarray:
    return doubles(*shape, low=low, high=high).astype(np.float32)


def integers(dtype: DTypeLike, high: int, *shape: int, low: int = 0) -> np.ndarray:
    return _rng.integers(low, high, shape, dtype)


def flags(share: float, size: int) -> np.ndarray:
    return _rng.random(size) < share


def permutation(size: int) -> np.ndarray:
    return _rng.permutation(size)


def dominant(side: int) -> np.ndarray:
    """A symmetric matrix whose diagonal outweighs the rest, so that no solver needs to pivot."""
    half = doubles(side, side)
    return half + half.T + 2 * side * np.eye(side)


def ragged(nodes: int, most: int) -> tuple[np.ndarray, np.ndarray]:
    """A graph in compressed rows: where each node's edges start, and where each edge leads."""
    start = np.cumsum([0, *integers(np.int32, most + 1, nodes)], dtype=np.int32)
    return start, integers(np.int32, nodes, start[-1])
