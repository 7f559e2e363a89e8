"""Python's own functions of sequences, which go element by element."""

import math

from kernelctl.library.iterables import has_truth, product, total
from kernelctl.library.primitives import Value, as_number, at, fold, np, refuse, require, stored
from kernelctl.library.registry import implements


def _vector(a: Value, name: Value) -> Value:
    if not isinstance(a, np.ndarray) or a.ndim != 1:
        refuse(f"{name} takes a 1-D array, not {a!r}", f"use np.{name}, or a loop")
    return a


def _is_vector(a: Value) -> Value:
    return isinstance(a, np.ndarray) and a.ndim == 1


@implements("builtins.sum")
def sum_in_order(iterable: Value, /, start: Value = None) -> Value:
    if start is None and _is_vector(iterable):
        return fold("add", iterable, np.result_type(0, iterable).type(0), order="serial")
    return total(iterable, 0 if start is None else start)


@implements("builtins.any")
def any_true(iterable: Value, /) -> Value:
    if isinstance(iterable, np.ndarray):
        return bool(np.any(_vector(iterable, "any")))
    return has_truth(iterable, True)


@implements("builtins.all")
def all_true(iterable: Value, /) -> Value:
    if isinstance(iterable, np.ndarray):
        return bool(np.all(_vector(iterable, "all")))
    return not has_truth(iterable, False)


def only_element(a: Value) -> Value:
    """What decides whether an array is true."""
    message = "the truth value of an array of {0} elements is ambiguous; use any() or all()"
    require(a.size == 1, message, a.size)
    return at(stored(a), *[0 for _ in a.shape])


def extreme(name: Value, iterable: Value) -> Value:
    """`min` or `max` of one array, which keeps a NaN only if it comes first."""
    a = stored(_vector(iterable, name))
    require(a.shape[0] != 0, f"{name}() of an empty array has no value")
    return fold(name, a, at(a, 0))


def _numbers(items: Value, name: Value) -> Value:
    if not isinstance(items, tuple):
        hint = "pass numbers, or use np.min, np.max or np.prod"
        refuse(f"{name} takes numbers or a tuple of them, not {items!r}", hint)
    return [as_number(item) for item in items]


@implements("math.prod")
def prod(items: Value, /, *, start: Value = 1) -> Value:
    return product(items, start)


@implements("math.dist")
def dist(p: Value, q: Value, /) -> Value:
    if not (isinstance(p, tuple) and isinstance(q, tuple)):
        require(len(p) == len(q), "the two points differ in length: {0} and {1}", len(p), len(q))
        result = 0.0
        for ours, theirs in zip(p, q):  # noqa: B905
            result = math.hypot(result, float(ours) - float(theirs))
        return result
    p, q = _numbers(p, "math.dist"), _numbers(q, "math.dist")
    if len(p) != len(q):
        refuse("the two points differ in length", "give tuples of one length")
    return math.hypot(*[float(p[k]) - float(q[k]) for k in range(len(p))])
