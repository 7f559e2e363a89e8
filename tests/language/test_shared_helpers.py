"""A helper that is called from many places means the same, whether or not it is inlined."""

import numpy as np
import pytest

from kernelctl import kernel
from kernelctl.frontend.lowering import functions
from kernelctl.ir.calls import calls_in
from kernelctl.targets import get_target
from tests.support.agreement import agrees
from tests.support.language import assert_like_python, build, cpu_only, sample

HEAP_SORT = """
    def heap_sort(a, lo, hi):
        count = hi - lo
        for step in range(count // 2 + count - 1):
            root, end = count // 2 - 1 - step, count
            if root < 0:
                root, end = 0, count + root
                a[lo], a[lo + end] = a[lo + end], a[lo]
            while 2 * root + 1 < end:
                child = 2 * root + 1
                child += child + 1 < end and a[lo + child] < a[lo + child + 1]
                if a[lo + root] >= a[lo + child]:
                    break
                a[lo + root], a[lo + child], root = a[lo + child], a[lo + root], child
"""


def sorter(calls):
    lines = "".join(f"\n        heap_sort(x[{k}], {k}, x.shape[1])" for k in range(calls))
    return build(f"{HEAP_SORT}\n    def sort(x):{lines}")


def calls_left(kernel, *arguments):
    definition = kernel.compile(*arguments).definition
    return len(calls_in(get_target("cpu").optimise(definition, "simplify").definition.code))


@pytest.mark.parametrize(("calls", "left"), [(1, 0), (2, 0), (6, 6)])
def test_a_long_helper_is_inlined_only_a_few_times(engine, calls, left):
    x = sample("f32", (6, 30))
    assert_like_python(engine, sorter(calls), x)
    assert len(sorter(calls).compile(x).definition.functions) == (calls > 1)
    assert calls_left(sorter(calls), x) == left


def test_sums_as_arguments_share_one_function(engine):
    caller = build("""
        def weigh(x, count):
            total = 0
            for i in range(count):
                total += int(x[i % len(x)]) * count
            return total
        def caller(x, q):
            return weigh(x, q + 1) + weigh(x, q + 2) + weigh(x, q - 1)
    """)
    assert_like_python(engine, caller, np.arange(5), 7)
    assert len(caller.compile(np.arange(5), 7).definition.functions) == 1


@pytest.mark.parametrize("calls", [2, 6])
def test_a_fault_names_its_own_call(engine, calls):
    lines = "".join(f"\n        heap_sort(x, 0, {k + 1})" for k in range(calls))
    sort = build(f"{HEAP_SORT}\n    def sort(x):{lines}")
    with pytest.raises(IndexError) as caught:
        engine(sort, np.ones(calls - 1))
    assert [(x.function, x.span.line) for x in caught.value.calls] == [("heap_sort", 15 + calls)]


@cpu_only
def test_a_helper_in_a_loop_is_inlined_for_its_lanes():
    terms = " + ".join(f"{k}.5 * math.sqrt(v + {k})" for k in range(20))
    loops = "".join(f"\n    for i in range(n):\n        x[{k}, i] = f(x[{k}, i])" for k in range(4))
    apply = build(f"def f(v):\n    return {terms}\ndef apply(x: f32[4, n]):{loops}")
    compiled = apply.compile()
    assert compiled.definition.functions
    assert [loop.lanes > 1 for loop in compiled.metadata.loops] == [True] * 4


@pytest.mark.parametrize(
    ("body", "calls"),
    [
        # Each needs more of its argument than the type.
        ("total += np.sum(x, axis=k)[0]", "f(x, 0) + f(x, 1)"),
        ("total += (x[0, 0] if k else 0.1) * 3", "f(x, 0) + f(x, 1)"),
        ("total += (1 << k) >> (k - 3)", "f(x, 100) + f(x, 90)"),
        ("total += k % 1000", "f(x, len(x) * 2**62) + f(x, len(x) * 2**61)"),
        ("total += k * k >> 40", "f(x, -len(x) & 0xFFFFFFFF) + f(x, len(x) & 0xFFFFFFFF)"),
        ("total += k * len(x) % 1009", "f(x, len(x) * 2**62 + 1) + f(x, len(x) * 2**61 - 1)"),
        ("total = total * 31 + k", "(f(x, 2**61) + f(x, 2**60)) & 0xFFFF"),
    ],
)
def test_sharing_loses_no_meaning(engine, body, calls):
    kernel = build(f"""
        def f(x, k):
            total = 0
            for _ in range(len(x)):
                {body}
            return total
        def caller(x):
            return {calls}
    """)
    assert_like_python(engine, kernel, np.ones((3, 2), "f4"))


def test_a_shared_helper_reads_tables_and_large_globals(engine):
    lookups = build("""
        SMALL, LARGE = np.arange(5), np.arange(200_000)
        def f(x, k):
            for i in range(len(x)):
                x[i] += SMALL[k] + LARGE[-k - i]
        def lookups(x):
            f(x, 1)
            f(x[1:], 3)
    """)
    assert_like_python(engine, lookups, np.zeros(9, "i8"))


class Ledger:
    def __init__(self):
        self.totals, self.order = {}, []

    def post(self, account, amount):
        if account not in self.totals:
            self.order.append(account)
        self.totals[account] = self.totals.get(account, 0) + amount
        return self.totals[account]

    def move(self, source, target, amount):
        return self.post(source, -amount) + self.post(target, amount)


def settle_accounts(accounts, amounts):
    ledger, other, seen = Ledger(), Ledger(), 0
    for k in range(len(accounts) - 2):
        a, b, c, amount = accounts[k], accounts[k + 1], accounts[k + 2], amounts[k]
        seen += ledger.move(a, b, amount) + ledger.move(b, c, amount) + ledger.move(c, a, amount)
        seen += ledger.move(a, c, amount) + ledger.move(a, a, amount) + len(ledger.order)
        other.move(a, b, amount / 2)
    return seen, ledger.totals, ledger.order, other.totals


@cpu_only
def test_a_method_with_many_copies_becomes_a_function(monkeypatch):
    monkeypatch.setattr(functions, "_LARGE_KERNEL", 1000)
    arguments = np.arange(40) * 7 % 13, np.arange(40)
    agrees(settle_accounts, *arguments)
    definition = kernel(settle_accounts).compile(*arguments).definition
    assert "move" in {function.name.partition(".")[0] for function in definition.functions}
