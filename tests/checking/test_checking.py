import pytest

from kernelctl import dims, f32, i32, kernel, load, prange
from kernelctl.checking import plan as checking
from kernelctl.checking.plan import Tolerance, check_reference
from kernelctl.errors import KernelFault
from kernelctl.inputs import Request, plan_inputs
from kernelctl.runtime.variant import Variant

j, k, m, n = dims("j", "k", "m", "n")


@pytest.fixture(autouse=True)
def _little_patience(monkeypatch):
    monkeypatch.setattr(checking, "PATIENCE_SECONDS", 0.2)


def check(subject, **values):
    cases = []
    plan = plan_inputs(subject, Request(values))
    return check_reference(plan, Tolerance(), on_case=cases.append), cases


def test_shrunk_sizes_cover_full_vectors_tails_and_unequal_dimensions():
    verdict, cases = check(load("transpose"))
    assert verdict.passed and verdict.shrunk
    for sizes in cases:
        assert sizes["m"] != sizes["n"]
        assert all(66 < size < 2048 and size % 2 for size in sizes.values())


def test_what_is_given_never_shrinks():
    verdict, cases = check(load("transpose"), m="2", n="3000")
    assert not verdict.shrunk and cases == [{"m": 2, "n": 3000}]
    verdict, cases = check(load("transpose"), m="70")
    assert verdict.shrunk and {sizes["m"] for sizes in cases} == {70}


def test_a_wrong_tail_is_found_on_shrunk_inputs(monkeypatch):
    launch = Variant.launch

    def skip_the_tail(self, call):
        launch(self, call)
        call.values["out"][call.sizes["n"] // 64 * 64 :] = 0

    monkeypatch.setattr(Variant, "launch", skip_the_tail)
    verdict, _ = check(load("gelu"))
    assert not verdict.passed and "out[64]" in verdict.comparisons[0].describe()


def test_with_many_dimensions_each_is_long_in_turn():
    @kernel(example=dict.fromkeys("jkmn", 75))
    def fill(out: f32[j, k, m, n]):
        for a in prange(j):
            for b in prange(k):
                for c in prange(m):
                    for d in prange(n):
                        out[a, b, c, d] = d

    verdict, cases = check(fill)
    assert verdict.passed
    assert [max(sizes, key=sizes.get) for sizes in cases] == ["j", "k", "m", "n"]
    assert all(max(sizes.values()) > 64 for sizes in cases)


def test_a_kernel_that_needs_round_sizes_gets_them():
    @kernel(example={"n": 1 << 24})
    def swap_pairs(x: f32[n], out: f32[n]):
        for i in prange(n):
            out[i] = x[i ^ 1]

    verdict, _ = check(swap_pairs)
    assert verdict.passed and verdict.sizes["n"] % 64 == 0 and "n=69" in verdict.notices[0]


def test_a_fault_at_every_size_is_raised_for_the_full_one():
    @kernel(checked=False, example={"n": 1 << 20})
    def beyond(x: f32[n]):
        return x[n]

    with pytest.raises(KernelFault, match="1048576"):
        check(beyond)


def test_a_race_is_found():
    @kernel
    def scatter(where: i32[n], out: i32[n]):
        for i in prange(n):
            out[where[i]] = i

    assert check(scatter, where="[2, 0, 1]")[0].passed
    verdict, _ = check(scatter, where="[2, 0, 2]")
    assert not verdict.passed and verdict.race is not None
