"""Passes tell loops apart by identity. A span only says where to report, and decides nothing."""

from dataclasses import replace

import pytest

from kernelctl.ir.gpu import Capabilities
from kernelctl.ir.loops import Loop, loop_id
from kernelctl.ir.printer import format_body
from kernelctl.ir.walk import transform, walk
from kernelctl.passes.cpu.pipeline import run_passes
from kernelctl.passes.gpu.pipeline import map_kernel
from tests.support.language import build
from tests.support.language_files import lowered
from tests.support.passes import AVX2

TILED_THEN_PACKED = """
def f(a: f32[n, k], b: f32[k, m], c: f32[n, m], centres: f32[m, k], near: f32[n]):
    for i in prange(n):
        for j in prange(m):
            s = f32(0)
            for t in range(k):
                s += a[i, t] * b[t, j]
            c[i, j] = s
    for i in prange(n):
        best = f32(1e30)
        for j in range(m):
            s = f32(0)
            for t in range(k):
                s += (a[i, t] - centres[j, t]) ** 2
            best = min(best, s)
        near[i] = best
"""
UPDATES_THAT_DO_NOT_COMMUTE = """
def f(x: f64[n], a: f64[2]):
    for i in prange(n):
        a[i % 2] += x[i]
        a[i % 2] *= 0.5
"""
ONE_UPDATE_IN_TWO_HALVES = """
def f(x: f64[n], a: f64[2]):
    for i in prange(n):
        a[i % 2] = max(x[i], a[i % 2])
"""


def on_one_line(definition):
    """As if a library function had made every statement."""
    body = transform(definition.body, lambda x: (replace(x, span=definition.span),))
    return replace(definition, body=body)


def listing(outcome):
    return format_body(outcome.definition.body, outcome.definition.info.arguments)


def loops(outcome):
    return [x for x in walk(outcome.definition.body) if isinstance(x, Loop)]


def test_tiling_one_loop_does_not_keep_another_on_its_line_from_being_packed():
    definition = lowered(build(TILED_THEN_PACKED))
    apart, together = (
        run_passes(x, AVX2, "pack-rows") for x in (definition, on_one_line(definition))
    )
    notes = " ".join(remark.message for remark in together.remarks)
    assert "in registers" in notes and "short rows of a packed" in notes
    assert listing(together) == listing(apart)


@pytest.mark.parametrize(
    ("source", "parallel"), [(UPDATES_THAT_DO_NOT_COMMUTE, False), (ONE_UPDATE_IN_TWO_HALVES, True)]
)
def test_updates_commute_by_what_they_do_and_not_by_where_they_are(source, parallel):
    definition = on_one_line(lowered(build(source)))
    assert [x.parallel for x in loops(run_passes(definition, AVX2, "guard-conflicts"))] == [
        parallel
    ]


def test_the_versions_of_a_loop_share_an_identity_that_no_other_loop_has():
    kernel = build("""
    def f(x: f32[n], y: f32[m], k: i64):
        for i in range(n):
            x[i] = y[i + k]
        for i in range(m):
            y[i] = 0
    """)
    outcome = run_passes(on_one_line(lowered(kernel)), AVX2, "hoist-checks")
    checked, unchecked, other = map(loop_id, loops(outcome))
    assert checked == unchecked != other


def test_loops_on_one_line_get_one_verdict():
    definition = on_one_line(lowered(build("def f(x: f32[n]):\n    x[:] = x / x.sum()")))
    for outcome in run_passes(definition, AVX2), map_kernel(definition, Capabilities()).outcome:
        (verdict,) = outcome.loops
        assert verdict.threads and verdict.nest_has_lanes
