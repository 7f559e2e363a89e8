"""The text of `raise`, `assert` and `print` is Python's."""

import enum
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest

from kernelctl import kernel, prange
from tests.support.language import cpu_only

X = np.array([[0.1, 2.5, -3], [4, 1e20, 6]], np.float32)


def function_of(tmp_path, body):
    path = tmp_path / "message.py"
    lines = "".join(f"    {line}\n" for line in body.split("\n"))
    path.write_text(f"def f(x, k, s):\n{lines}", encoding="utf-8")
    scope = {"np": np, "prange": prange}
    exec(compile(path.read_text(encoding="utf-8"), str(path), "exec"), scope)
    return scope["f"]


@pytest.mark.parametrize(
    "body",
    [
        "raise ValueError(f'{x[0, 0]} {x[0, 1]:8.3f} {k!r:>4} {k > 2} {{0}} 100%')",
        "raise ValueError('%d%% of %5.1f, {} %s' % (k, x[1, 0], x.shape))",
        "raise IndexError('{} and {name!r}'.format(x.dtype, name=s) + ': ' + str(x[0, 2]))",
        "raise OSError(k, 'no such thing')",
        "raise KeyError((k, x[0, 1]))",
        "raise KeyError(s[1:] + s[0])",
        "total = 0\nif k > 5:\n    total = 0.5\nraise ValueError(f'{total} {np.uint64(k) - 4}')",
        "text = f'{x[1, 1]:.2e} is too large'\nassert x[1, 1] < 1, text",
        "for i in prange(2):\n    if x[i, 1] > 9:\n        raise ValueError(f'row {i}: {x[i, 1]}')",
        "try:\n    raise KeyError(k)\nexcept KeyError as e:\n    raise OSError(f'{e}') from e",
    ],
)
@pytest.mark.filterwarnings("ignore:overflow")
def test_a_fault_has_pythons_arguments(tmp_path, body):
    function = function_of(tmp_path, body)
    with pytest.raises(Exception) as python:
        function(X, 3, "né")
    for run in kernel(function), kernel(function).reference:
        with pytest.raises(Exception) as ours:
            run(X, 3, "né")
        assert repr(ours.value.args) == repr(python.value.args)
        assert str(python.value) in str(ours.value)


def test_values_past_the_fourth_are_marked(tmp_path):
    function = function_of(
        tmp_path, "raise ValueError(f'{k} {k + 1} {k} {k + 2} {k + 3} {k + 4:d}')"
    )
    with pytest.raises(ValueError, match=r"ValueError: 3 4 3 5 6 \?"):
        kernel(function)(X, 3, "")


@cpu_only
@pytest.mark.parametrize(
    "body",
    [
        "print(x, x[0] > 0, x.T[::2] * 2, x[:0], sep=' | ', end=s)",
        "print(np.arange(3000).reshape(3, 1000), (x[0], np.arange(2000.0)), f'{x!r}')",
        "print(f'{x[0, 0]:.3f} {k:03d} {s!r:>8} {s[0]}', '%5.1f%%' % x[1, 0], s.encode(), s * 2)",
        "print((s, 'a', x[0, 1], k, x[0, 0] > 0, None), *x.shape, x.dtype)",
        "try:\n    assert k < 0, f'{k} {x[0, 1]}'\nexcept AssertionError as e:\n    print(k, e)",
        "y = x * 1\ntext = f'{y}'\ny[0] = 0\nprint(text)",
    ],
)
def test_print(tmp_path, capsys, body):
    function = function_of(tmp_path, body)
    function(X, 3, "né")
    expected = capsys.readouterr().out
    for run in kernel(function), kernel(function).reference:
        run(X, 3, "né")
        assert capsys.readouterr().out == expected


class Colour(enum.Enum):
    RED = 1


class Point(NamedTuple):
    x: float
    name: str


@dataclass
class Tint:
    colour: Colour
    at: Point


@dataclass
class Metres:
    length: float

    def __repr__(self):
        return f"{self.length:.1f} m"


@cpu_only
def test_print_of_objects_and_containers(capsys):
    def report(tint, x):
        print(tint, tint.colour, Metres(2.25), f"{tint.at!r} {(Metres(x[0]),)}")
        print(
            [k * 0.5 for k in range(3)], {"a": (1, x[1]), "b": (2, x[0])}, {7}, tint.at.name.split()
        )

    args = Tint(Colour.RED, Point(1.0, "a b")), X[0]
    report(*args)
    expected = capsys.readouterr().out
    for run in kernel(report), kernel(report).reference:
        run(*args)
        assert capsys.readouterr().out == expected
