"""`try`, `raise` and `assert`, against untouched CPython."""

import math
import pickle

import numpy as np
import pytest

from kernelctl import CompileError, KernelFault, kernel, prange, vectorize
from tests.support.agreement import agrees
from tests.support.language import cpu_only

X = np.array([4.0, -1.0, 0.0, 9.0, np.nan, 1000.0, -np.inf, 1.0])
KEYS = np.array([0, 3, -2, 17, 2, -9, 1])


class TooSmall(ValueError):
    pass


class Stuck(RuntimeError):
    def __init__(self, steps, residual=0.0):
        super().__init__(f"stuck after {steps} steps at {residual:.1f}")
        self.steps = steps


def checked_root(value):
    if value < 0:
        raise TooSmall("negative")
    return math.sqrt(value)


def clauses(x, keys):
    total, misses, late, step = 0.0, 0, 0, 0
    for key in keys:
        try:
            step += 1
            total += checked_root(x[key])
            step += 10
            assert key != 2
        except (KeyError, LookupError):
            misses += step
        except ValueError:
            total -= 1
        except:  # noqa: E722
            misses -= 100
        else:
            late += 1
    return total, misses, late, step


def leaving(x, keys, log):
    count = 0
    for key in keys:
        try:
            try:
                if key == 3:
                    continue
                if key == -9:
                    break
                count += int(x[key] > 0)
            finally:
                log[0] += 1
                count *= 2
        except IndexError:
            log[1] += count
    try:
        return count
    finally:
        count += 1
        log[2] = count


def rethrown(x, keys):
    seen = 0
    for key in keys:
        try:
            try:
                seen += int(checked_root(x[key]) > 1)
            except ValueError:
                seen += 10
                raise
            except Exception as error:
                if key > 0:
                    raise error
                raise OverflowError("other") from error
        except TooSmall:
            seen += 100
        except IndexError:
            seen += 1000
        except ArithmeticError:
            seen += 10000
    return seen


def partial_sum(x, keys):
    total, done = 0, 0
    try:
        for i in prange(len(keys)):
            total += int(keys[i]) + int(x[keys[i]] > 0)
        done = 1
    except IndexError:
        pass
    return total, done


def in_iterations(x, keys):
    total = 0
    for i in prange(len(keys)):
        try:
            total = total + 5 + int(x[keys[i]] > 0)
        except IndexError:
            total += 1000
    return total


def whole_arrays(x, keys):
    out, failures = np.zeros(len(keys)), 0
    try:
        out[:] = x[keys] + 1
    except IndexError:
        failures += 1
    try:
        out[keys] = 2.0
    except IndexError:
        failures += 10
    try:
        out += x
    except ValueError:
        failures += 100
    return out, failures


@pytest.mark.parametrize(
    "function",
    [clauses, rethrown, partial_sum, in_iterations, whole_arrays],
    ids=lambda f: f.__name__,
)
def test_handlers(function):
    agrees(function, X, KEYS, number_types=False)


def test_finally_runs_on_every_way_out():
    agrees(leaving, X, KEYS, np.zeros(3, np.int64))


OPERATIONS = [
    *("1.0 / float(v)", "1.0 / v", "7.5 % float(v)", "float(v) ** -2", "3.0 ** float(v)"),
    *("math.sqrt(v)", "math.log(v)", "math.exp(v)", "math.log(8, v)", "math.pow(v, -0.5)"),
    *("math.atanh(v)", "math.sin(v)", "math.floor(v)", "7 // int(v)", "np.int8(1) + int(v)"),
]


@cpu_only
@pytest.mark.parametrize("operation", OPERATIONS)
def test_floats_raise_as_pythons_do(operation):
    text = f"""
import math
import numpy as np
def f(x):
    out = np.zeros(len(x), np.int64)
    for i, v in enumerate(x):
        try:
            y = {operation}
        except ZeroDivisionError:
            out[i] = 1
        except OverflowError:
            out[i] = 2
        except ValueError:
            out[i] = 3
    return out
"""
    agrees(text, X)


def test_a_limit_of_the_language_is_not_caught():
    @kernel
    def square(n):
        try:
            return n * n
        except OverflowError:
            return -1

    for run in square, square.reference:
        assert run(3) == 9
    with pytest.raises(OverflowError, match="does not fit 64 bits"):
        square(2**40)


@cpu_only
def test_a_zero_that_may_be_pythons_faults():
    @kernel
    def inverse(x):
        try:
            return 1.0 / math.sqrt(x[2])
        except ZeroDivisionError:
            return -1.0

    with pytest.raises(ZeroDivisionError, match="only if no operand is NumPy's"):
        inverse(X)


def descend(links, node, visits):
    visits[node] += 1
    if links[node] == node:
        raise Stuck(node, residual=2.5)
    if links[node] < 0:
        return links[node:] * 2
    return descend(links, links[node], visits)[1:]


def walk(links, visits):
    total = 0
    for start in range(len(links)):
        try:
            total += len(descend(links, start, visits))
        except IndexError:
            total += 100
    return total


@cpu_only
def test_recursive_functions_return_their_exceptions():
    agrees(walk, np.array([1, 2, -1, 4, 9, 0]), np.zeros(6, int))
    with pytest.raises(Stuck, match=r"stuck after 1 steps at 2.5"):
        kernel(walk)(np.array([1, 1]), np.zeros(2, int))


def test_a_users_class_comes_back_and_pickles():
    @kernel
    def give_up(x, steps):
        raise Stuck(steps, x[0])

    for run in give_up, give_up.reference:
        with pytest.raises(Stuck) as caught:
            run(X.astype(np.float32), 12)
        for fault in caught.value, pickle.loads(pickle.dumps(caught.value)):
            assert isinstance(fault, Stuck) and isinstance(fault, KernelFault)
            assert (fault.steps, fault.args) == (12, ("stuck after 12 steps at 4.0",))
            assert fault.message == "Stuck: stuck after 12 steps at 4.0"


def test_a_bare_raise_needs_a_handler():
    @kernel
    def alone():
        raise

    with pytest.raises(CompileError, match="outside any 'except'"):
        alone()


def test_a_failed_statement_stores_nothing():
    root = vectorize(checked_root)

    @kernel
    def roots(x, out, counts, step):
        try:
            out[:] = root(x)
        except ValueError:
            counts[1] += 1
        try:
            counts[0] += step
        except OverflowError:
            counts[1] += 2

    out, counts = np.zeros(len(X)), np.zeros(2, np.uint8)
    roots(X, out, counts, 300)
    assert not out.any() and counts.tolist() == [0, 3]


def complaint(position, value):
    return TooSmall(position, value) if value < -5 else KeyError(f"item {position}")


@cpu_only
def test_a_handler_reads_its_exception():
    def review(x):
        notes, total = "", 0
        for i, value in enumerate(x):
            try:
                if value < 0:
                    raise complaint(i, value)
            except TooSmall as error:
                total += error.args[0]
            except LookupError as error:
                notes += str(error) if isinstance(error, KeyError) else "?"
        return notes, total

    agrees(review, X)
