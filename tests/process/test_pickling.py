"""A kernel pickles by value, whatever its defaults and its example hold."""

import pickle
from enum import IntEnum

from kernelctl import Const, kernel


def copied(original):
    return pickle.loads(pickle.dumps(original))


def test_defaults_of_local_classes():
    class Mode(IntEnum):
        FAST = 3

    class Metres(float):
        pass

    @kernel
    def scaled(mode: int = Mode.FAST, fixed: Const[int] = Mode.FAST, length=Metres(0.5)):  # noqa: B008
        return mode * fixed * length

    assert copied(scaled)() == copied(scaled.compile())() == 4.5


def test_a_default_that_is_a_function():
    @kernel
    def applied(value: int, step=lambda value: value + 1):
        return step(value)

    @kernel
    def caller(value: int):
        return applied(value)

    assert copied(caller)(1) == 2
    assert copied(applied)(1) == 2


def test_the_example_stays_behind():
    @kernel(example={"value": lambda: 1})
    def negated(value: int):
        return -value

    assert copied(negated)(2) == -2
