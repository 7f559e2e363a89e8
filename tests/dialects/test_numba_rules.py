"""Numba's answers, as Numba 0.68 gave them, from compiled code and from the reference."""

import contextlib
import enum
import itertools
import math
import operator
import pickle

import numpy as np
import pytest

from kernelctl import CompileError, kernel
from kernelctl import numba as nb
from kernelctl.ir.types import F16, NUMPY_TYPES
from kernelctl.language import numba_typing as typing
from kernelctl.language.numba_types import SCALARS
from kernelctl.numba import njit, prange
from tests.support.agreement import difference
from tests.support.language import cpu_only

BYTES = np.uint8([200, 200])
SINGLES = np.float32([2**24, 1, 1])


def gives(function, *arguments, expected):
    for engine in function, function.reference:
        copies = [x.copy() if isinstance(x, np.ndarray) else x for x in arguments]
        assert difference(engine(*copies), expected) is None


def test_integers_work_in_64_bits_and_wrap():
    @njit
    def sums(a, big, n):
        wrapped = n * 6364136223846793005
        return a[0] + a[1], a[0] - a[1] - a[1], wrapped, big + 1, -a[0], ~a[0], n**-1, 2**-1

    expected = 400, 2**64 - 200, 645664597830827399, 1 - 2**63, 56, 55, 0, 0.5
    gives(sums, BYTES, 2**63, 3, expected=expected)


def test_literals_are_f64_and_variables_unify():
    @njit
    def totals(x, unsigned, flag):
        total, count = 0, 0
        for value in x:
            total += value
            count += value > 1
        either = unsigned if flag else -1
        return total, count, x[1] * 0.1, x[1] * np.float32(0.1), either, min(len(x), 9.5)

    expected = 2.0**24 + 2, 1, 0.1, float(np.float32(0.1)), 7.0, 3.0
    gives(totals, SINGLES, np.uint64(7), True, expected=expected)


def test_a_constant_argument_leaves_out_no_branch():
    either = njit(lambda n: n if n > 0 else 0.5)
    gives(njit(lambda: either(3)), expected=3.0)


def test_stores_and_casts_wrap():
    @njit
    def stores(a, x):
        a[0], a[1] = 1000, x
        a[1] += 100
        return a, nb.int8(300), int(x), round(x), round(2.675, len(a)), math.floor(-x)

    gives(stores, BYTES, 200.5, expected=(np.uint8([232, 44]), 44, 200, 200, 2.68, -201))


def test_an_array_expression_is_rounded_once():
    @njit
    def expressions(a, x):
        named = a + a
        return (a + a) // a, named // a, a * 2, x * 2, x * 2.0, a // 0, abs(x) / 2.0

    expected = np.uint8([2, 2]), np.uint8([0, 0]), np.int64([400, 400]), SINGLES * 2
    expected += SINGLES * np.float64(2), np.int64([0, 0]), SINGLES / 2
    gives(expressions, BYTES, SINGLES, expected=expected)


def test_error_models():
    def quotients(a, b):
        return a / b, a // b, a % b

    for engine in njit(quotients), njit(quotients).reference:
        with pytest.raises(ZeroDivisionError):
            engine(1.0, 0.0)
    gives(njit(error_model="numpy")(quotients), 1, 0, expected=(math.inf, 0, 0))


def test_bounds_are_checked():
    with pytest.raises(IndexError):
        njit(boundscheck=False)(lambda a: a[2])(BYTES)


def test_type_tests_hints_and_enums():
    class Colour(enum.IntEnum):
        RED = 3

    @njit
    def tests(n: float, x) -> int:
        hinted: np.float32 = 0.1
        return isinstance(n, int), isinstance(x, float), hinted, Colour.RED.value + n

    gives(tests, 2, np.float32(1), expected=(True, False, 0.1, 5))


def test_prange_is_serial_without_the_option():
    @njit
    def horner(x):
        total = 0.0
        for i in prange(len(x)):
            if i == 2:
                break
            total = total * 2 + x[i]
        return total, i

    gives(horner, BYTES.repeat(2), expected=(600.0, 2))


def test_a_parallel_loop_runs_in_order_where_it_must():
    @njit(parallel=True)
    def loops(m):
        scratch, out, scale, total = np.empty((nb.get_num_threads(), 2)), np.empty(len(m)), 1.0, 0
        for i in prange(len(m)):
            own = scratch[nb.get_thread_id()]
            own[:] = m[i] ** 2
            out[i] = 1 / own.sum()
        for i in prange(len(m)):
            scale /= 2
            total += m[i, 0]
        return out, scale, total

    expected = np.array([math.inf, 0.5, 0.25]), 0.125, 3.0
    gives(loops, np.array([[0.0, 0], [1, 1], [2, 0]]), expected=expected)


def test_an_array_that_a_parallel_loop_rebinds_keeps_its_type():
    @njit(parallel=True)
    def columns(m):
        total = np.zeros(2, np.float32)
        for i in prange(len(m)):
            total = total + m[i]
        return total

    gives(columns, np.int64([[1, 2], [3, 4]]), expected=np.float32([4, 6]))


def test_numbers_and_arrays_in_one_unrolled_loop():
    @njit
    def has_nan(*args):
        for item in nb.literal_unroll(args):
            array = np.asarray(item)
            if array.size != 0 and np.isnan(np.min(array)):
                return True
        return False

    gives(has_nan, 1.0, SINGLES, expected=False)
    gives(has_nan, math.nan, SINGLES, expected=True)
    gives(has_nan, 1.0, SINGLES * math.nan, expected=True)


def plain_pair(a):
    return a[0] + a[1]


def plain_product(a, b):
    return a * b % 1000003


def test_each_function_keeps_its_own_rules():
    jitted = njit(plain_pair)

    @njit
    def outer(a, n):
        with_python = plain_pair(a // np.uint8(2) - np.uint8(50)), plain_product(n, n)
        return jitted(a), with_python, plain_pair(a) + 0

    @kernel
    def caller(a, x):
        return x * jitted(a), jitted(a)

    gives(outer, BYTES, 2**62, expected=(400, (100, 2**124 % 1000003), 144))
    gives(caller, BYTES, np.float32(1), expected=(np.float32(400), 400))


def test_rules_survive_pickling_and_tell_cache_entries_apart():
    assert kernel(plain_product)(2**62, 4) == 2**64 % 1000003
    assert pickle.loads(pickle.dumps(njit(plain_product)))(2**62, 4) == 0


def test_real_decorators_keep_their_meaning():
    numba = pytest.importorskip("numba")

    @numba.njit("i4(i8)", locals={"low": numba.uint8})
    def scramble(state):
        low = state
        for _ in numba.prange(2):
            low = low * 3 + numba.int16(1)
        return low * 2654435761

    @kernel
    def caller(state):
        return scramble(state)

    gives(caller, 1000, expected=scramble(1000))
    gives(kernel(scramble), 1000.5, expected=scramble(1000.5))


def test_real_overloads_and_object_mode_are_refused():
    numba = pytest.importorskip("numba")
    from numba.extending import overload

    def stub(x):
        pass

    overload(stub)(lambda x: lambda x: x)
    with pytest.raises(CompileError, match=r"numba\.extending"):
        njit(lambda x: stub(x))(1)
    with pytest.raises(CompileError, match="object mode"):
        kernel(numba.jit(forceobj=True)(plain_pair))(BYTES)


def test_the_tables_are_numbas():
    numba = pytest.importorskip("numba")
    from numba.core.registry import cpu_target

    context = cpu_target.typing_context
    context.refresh()
    theirs = {x: numba.from_dtype(np.dtype(x.numpy_name)) for x in NUMPY_TYPES if x != F16}
    operators = {"subtract": operator.sub, "divide": operator.truediv, "power": operator.pow}
    operators |= {"modulo": operator.mod, "xor": operator.xor, "shift_right": operator.rshift}
    for left, right in itertools.product(theirs, repeat=2):
        a, b = theirs[left], theirs[right]
        assert theirs[typing.unified(left, right)] == context.unify_pairs(a, b)
        level = typing.conversion(SCALARS[left], SCALARS[right])
        wanted = context.can_convert(a, b)
        assert getattr(level, "name", "")[:4].lower() == getattr(wanted, "name", "")[:4]
        for name, function in operators.items():
            if name in ("xor", "shift_right") and (left.is_inexact or right.is_inexact):
                continue
            if name == "modulo" and (left.is_complex or right.is_complex):
                continue
            found = context.resolve_function_type(function, (a, b), {})
            assert theirs[typing.scalar_result(name, left, right)] == found.return_type, name
            with contextlib.suppress(numba.TypingError):  # bits of a u64 and a signed integer
                found = context.resolve_function_type(function, (a[::1], b[::1]), {})
                assert theirs[typing.array_result(name, left, right)] == found.return_type.dtype


@cpu_only
def test_numbers_print_as_pythons(capfd):
    show = njit(lambda a: print((a[0], a[0] / 8), [a[1]]))
    show(BYTES)
    show.reference(BYTES)
    assert capfd.readouterr().out == "(200, 25.0) [200]\n" * 2


@pytest.mark.parametrize("package", ["kernelctl.numba", "numba"])
def test_an_inlined_helper_keeps_none_of_its_options(package):
    numba = pytest.importorskip(package)

    @numba.njit("i4(i4, f4[:])", locals={"total": numba.int8}, inline="always")
    def scaled(n, x):
        total = n * 100
        return total + x[0]

    def caller(n, x):
        return scaled(n, x)

    assert scaled(3, np.float32([0.5])) == 44
    gives(njit(caller), 2**32, np.array([0.5]), expected=100 * 2**32 + 0.5)
    assert numba.njit(caller)(2**32, np.array([0.5])) == 100 * 2**32 + 0.5


def test_a_helper_inherits_the_error_model_unless_it_has_one():
    def ratio(a, b):
        return a / b

    def caller_of(helper):
        return njit(error_model="numpy")(lambda a, b: helper(a, b))

    gives(caller_of(njit(ratio)), 1.0, 0.0, expected=math.inf)
    for own in njit(error_model="python"), njit("f8(f8, f8)"):
        with pytest.raises(ZeroDivisionError):
            caller_of(own(ratio))(1.0, 0.0)


def test_any_callable_with_py_func_stands_for_that_function():
    class Counted:
        def __init__(self, function):
            self.py_func, self.by_type = function, {np.int32: 0}

        def __call__(self, x):
            raise AssertionError

    def double(x):
        return x + x

    assert kernel(lambda f, x: f(x))(Counted(double), 2) == 4
