"""Passes on a few lines of IR: for each, a case where it fires and one where it must decline."""

from kernelctl.passes.cpu.pipeline import CPU_PASSES
from tests.support.ir import assert_becomes, assert_unchanged

PASSES = {step.name: step.run for step in CPU_PASSES}


def test_constants_and_identities_are_folded():
    assert_becomes(
        PASSES["simplify"],
        """
        kernel f(a: i64) -> i64:
            b = a * (3 - 2)
            return b + 0
        """,
        """
            return a
        """,
    )


def test_adding_zero_to_a_float_stays_since_it_clears_a_negative_zero():
    assert_unchanged(
        PASSES["simplify"],
        """
        kernel f(a: f64) -> f64:
            b = a + 0.0
            return b
        """,
    )


def test_a_common_subexpression_is_computed_once():
    assert_becomes(
        PASSES["simplify"],
        """
        kernel f(a: i64, b: i64) -> (i64, i64):
            return a * b, a * b
        """,
        """
            c = a * b
            return c, c
        """,
    )


def test_a_load_is_repeated_after_a_store_that_may_alias_it():
    assert_unchanged(
        PASSES["simplify"],
        """
        kernel f(x: f32[n], y: f32[n]) -> (f32, f32):
            a = x[0]
            y[0] = f32(1)
            b = x[0]
            return a, b
        """,
    )


RELOAD = """
    kernel f(x: f32[n]) -> (f32, f32):
        a = x[0]
        call g(x) {%s=[view(x, f32[n])]}
        b = x[0]
        return a, b
    function g(x: pointer):
        print('called')
        return
"""


def test_a_load_is_shared_across_a_call_that_only_reads():
    assert_becomes(
        PASSES["simplify"],
        RELOAD % "reads",
        """
        a = x[0]
        call g(x) {reads=[view(x, f32[n])]}
        return a, a
        """,
    )


def test_a_load_is_repeated_after_a_call_that_writes():
    assert_unchanged(PASSES["simplify"], RELOAD % "writes")


def test_an_invariant_leaves_its_loop():
    assert_becomes(
        PASSES["simplify"],
        """
        kernel f(a: f32, x: f32[n]):
            for i in range(0, n):
                x[i] = a * a
        """,
        """
            square = a * a
            for i in range(0, n):
                x[i] = square
        """,
    )


def test_an_invariant_stays_on_a_rare_path():
    assert_unchanged(
        PASSES["simplify"],
        """
        kernel f(a: f32, c: bool, x: f32[n]):
            for i in range(0, n):
                if c {rare}:
                    square = a * a
                    x[i] = square
        """,
    )


def test_a_cheap_branch_is_if_converted():
    assert_becomes(
        PASSES["simplify"],
        """
        kernel f(a: f32, b: f32, c: bool) -> f32:
            var r = a
            if c:
                r = a * b
            return r
        """,
        """
            sum = a * b
            r = select(c, sum, a)
            return r
        """,
    )


def test_a_branch_that_loads_is_not_if_converted():
    assert_unchanged(
        PASSES["simplify"],
        """
        kernel f(x: f32[n], c: bool) -> f32:
            var r = f32(0)
            if c:
                v = x[0]
                r = v
            result = r
            return result
        """,
    )


def test_an_early_exit_becomes_an_else():
    assert_becomes(
        PASSES["restructure"],
        """
        kernel f(x: f32[n], c: bool):
            block done:
                if c:
                    x[0] = f32(1)
                    leave done
                x[1] = f32(2)
        """,
        """
            block done:
                if c:
                    x[0] = f32(1)
                else:
                    x[1] = f32(2)
        """,
    )


def test_a_break_keeps_its_block():
    assert_unchanged(
        PASSES["restructure"],
        """
        kernel f(x: f32[n], c: bool):
            block done:
                for i in range(0, n):
                    if c:
                        leave done
                    x[i] = f32(1)
        """,
    )


def test_an_index_that_is_in_range_loses_its_check():
    assert_becomes(
        PASSES["prove"],
        """
        kernel f(x: f32[n]):
            for i in range(1, n):
                before = i + -1
                k = index(before, n) {site=1}
                x[k] = f32(0)
        """,
        """
            for i in range(1, n):
                before = i + -1
                k = before
                x[k] = f32(0)
        """,
    )


def test_an_index_that_may_pass_the_end_keeps_its_check():
    assert_unchanged(
        PASSES["prove"],
        """
        kernel f(x: f32[n]):
            for i in range(0, n):
                after = i + 1
                k = index(after, n) {site=1, not wraps}
                x[k] = f32(0)
        """,
    )


def test_a_short_loop_is_unrolled():
    assert_becomes(
        PASSES["unroll"],
        """
        kernel f(x: f32[n, 2]):
            for i in range(0, n):
                for j in range(0, 2):
                    x[i, j] = f32(0)
        """,
        """
            for i in range(0, n):
                x[i, 0] = f32(0)
                x[i, 1] = f32(0)
        """,
    )


def test_a_long_loop_is_not_unrolled():
    assert_unchanged(
        PASSES["unroll"],
        """
        kernel f(x: f32[n, 1000]):
            for i in range(0, n):
                for j in range(0, 1000):
                    x[i, j] = f32(0)
        """,
    )


def test_a_small_array_becomes_variables():
    assert_becomes(
        PASSES["scalar-replace"],
        """
        kernel f(a: f32) -> f32:
            t = allocate(f32[2])
            t[1] = a
            v = t[1]
            return v
        """,
        """
            var t0: f32
            var t1: f32
            t1 = a
            v = t1
            return v
        """,
    )


def test_an_array_with_a_variable_index_stays():
    assert_unchanged(
        PASSES["scalar-replace"],
        """
        kernel f(a: f32, k: i64) -> f32:
            t = allocate(f32[2])
            t[1] = a
            v = t[k]
            return v
        """,
    )


def test_a_check_is_made_once_before_its_loop():
    assert_becomes(
        PASSES["hoist-checks"],
        """
        kernel f(x: f32[n], y: f32[m]):
            for i in range(0, m):
                k = index(i, n) {site=1}
                x[k] = f32(0)
        """,
        """
            if not(n + m * -1 >= 0) {rare}:
                for i in range(0, m) {cold}:
                    k = index(i, n) {site=1}
                    x[k] = f32(0)
            else:
                for i in range(0, m):
                    k = i
                    x[k] = f32(0)
        """,
    )


def test_a_check_of_a_loaded_index_stays_in_its_loop():
    assert_unchanged(
        PASSES["hoist-checks"],
        """
        kernel f(x: f32[n], at: read i64[m]):
            for i in range(0, m):
                j = at[i]
                k = index(j, n) {site=1}
                x[k] = f32(0)
        """,
    )


def test_an_update_of_its_own_element_needs_no_atomic():
    assert_becomes(
        PASSES["resolve-updates"],
        """
        kernel f(x: i32[n]):
            for i in prange(0, n):
                update x[i] add i32(1)
        """,
        """
            for i in prange(0, n):
                old = x[i]
                x[i] = old + i32(1)
        """,
    )


def test_an_update_of_a_shared_element_stays_atomic():
    assert_unchanged(
        PASSES["resolve-updates"],
        """
        kernel f(x: i32[n], at: read i64[m]):
            for i in prange(0, m):
                j = at[i]
                update x[j] add i32(1)
        """,
    )


def test_stores_in_both_arms_become_one():
    assert_becomes(
        PASSES["merge-stores"],
        """
        kernel f(x: f32[n], a: f32, b: f32, c: bool):
            for i in prange(0, n):
                if c:
                    x[i] = a
                else:
                    x[i] = b
        """,
        """
            for i in prange(0, n):
                var v: f32
                if c:
                    v = a
                else:
                    v = b
                x[i] = v
        """,
    )


def test_a_store_in_one_arm_stays_there():
    assert_unchanged(
        PASSES["merge-stores"],
        """
        kernel f(x: f32[n], a: f32, c: bool):
            for i in prange(0, n):
                if c:
                    x[i] = a
        """,
    )


def test_an_element_that_a_loop_accumulates_in_is_promoted():
    assert_becomes(
        PASSES["promote"],
        """
        kernel f(x: f32[1], a: f32, count: i64):
            for i in range(0, count):
                old = x[0]
                new = old + a
                x[0] = new
        """,
        """
            if 0 < count:
                first = x[0]
                var held = first
                for i in range(0, count):
                    old = held
                    new = old + a
                    held = new
                x[0] = held
        """,
    )


def test_an_element_that_another_access_may_reach_is_not_promoted():
    assert_unchanged(
        PASSES["promote"],
        """
        kernel f(x: f32[100]):
            for i in range(0, 100):
                old = x[0]
                term = x[i]
                new = old + term
                x[0] = new
        """,
    )


def test_a_nest_that_walks_down_columns_is_interchanged():
    assert_becomes(
        PASSES["interchange"],
        """
        kernel f(x: f32[m, n]):
            for j in prange(0, n):
                for i in prange(0, m):
                    x[i, j] = f32(0)
        """,
        """
            for i in prange(0, m):
                for j in prange(0, n):
                    x[i, j] = f32(0)
        """,
    )


def test_a_nest_that_walks_along_rows_is_not_interchanged():
    assert_unchanged(
        PASSES["interchange"],
        """
        kernel f(x: f32[m, n]):
            for i in prange(0, m):
                for j in prange(0, n):
                    x[i, j] = f32(0)
        """,
    )


def test_a_loop_of_unknown_length_is_polled():
    assert_becomes(
        PASSES["add-polls"],
        """
        kernel f(x: f32[n]):
            for i in range(0, n):
                x[i] = f32(0)
        """,
        """
            for i in range(0, n):
                poll
                x[i] = f32(0)
        """,
    )


def test_a_short_loop_is_not_polled():
    assert_unchanged(
        PASSES["add-polls"],
        """
        kernel f(x: f32[8]):
            for i in range(0, 8):
                x[i] = f32(0)
        """,
    )


def test_fast_math_fuses_a_multiply_and_an_add():
    assert_becomes(
        PASSES["fast-math"],
        """
        kernel f(a: f32, b: f32, c: f32) -> f32:
            product = a * b
            sum = product + c
            return sum
        settings {fast_math}
        """,
        """
            product = a * b
            sum = muladd(a, b, c)
            return sum
        """,
    )


def test_a_quotient_is_exact_without_fast_math():
    assert_unchanged(
        PASSES["fast-math"],
        """
        kernel f(a: f32) -> f32:
            third = a / f32(3)
            return third
        """,
    )


def test_an_invariant_load_leaves_its_loop():
    assert_becomes(
        PASSES["hoist-loads"],
        """
        kernel f(x: read f32[1], count: i64) -> f32:
            var s = f32(0)
            for i in range(0, count):
                v = x[0]
                reduce s add v
            return s
        """,
        """
            var s = f32(0)
            if 0 < count:
                v = x[0]
                for i in range(0, count):
                    reduce s add v
            return s
        """,
    )


def test_a_load_that_the_loop_may_overwrite_stays():
    assert_unchanged(
        PASSES["hoist-loads"],
        """
        kernel f(x: f32[100]):
            for i in range(0, 100):
                v = x[0]
                w = v + v
                x[i] = w
        """,
    )
