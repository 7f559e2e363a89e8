"""Printed IR parses back to the same records, and bad text is refused by line and cause."""

import math
import struct
from dataclasses import replace
from typing import get_args

import numpy as np
import pytest

import kernelctl
from kernelctl.errors import CompileError
from kernelctl.frontend.lowering.kernel import lower
from kernelctl.ir import nodes
from kernelctl.ir.gpu import Capabilities
from kernelctl.ir.parser import parse_definition, parse_program
from kernelctl.ir.printer import format_definition, format_program
from kernelctl.ir.serialising import serialise
from kernelctl.ir.types import F32, SCALAR_TYPES, limits, unpacked
from kernelctl.ir.walk import walk
from kernelctl.passes.cpu.pipeline import CPU_PASSES, run_passes
from kernelctl.passes.gpu import pipeline as gpu_pipeline
from kernelctl.runtime.binding import bind
from tests.fuzz.cases import HEADER
from tests.fuzz.generator import generate
from tests.support.ir import AVX2, defining, parsed
from tests.support.language import build
from tests.support.language_files import lowered

# Each kind of statement, and each note, as the printer writes them.
EVERYTHING = r"""kernel $'all of it'(a: int, b: u64 {weak}, $'f32': f32, x: read rows f32[m, 2 * n - 1], y: strided bool[y.shape0]) -> (f32[:] {view_of='diagonal'}, float):
    var s.1: f64 {accurate}
    var t.2: i64 = a + -1
    p.3 = allocate(f32[m, 2]) {site=1}
    $'odd-name.4' = table(u8, '00ff')
    for i.5 in prange(0, n, 4) {lanes=4, granule=2, cold, not threads, hot, strips, generated, fusible, origin=2}:
        k.6: i64 = index(i.5 - 1, n) {site=1, not wraps}
        check (k.6 & 1) == 0, k.6, a {site=1}
        reduce t.2 add k.6 {site=1}
        on.7: bool32x4 = broadcast(f32x4, $'f32') < f32x4([0.1, -0.0, inf, nan])
        v.8: f32x4 = x[0, k.6; step 1; mask on.7]
        view(p.3 + (k.6 * 2), f32[8], bytes=[a])[0; step 2] = shuffle(v.8, v.8, [3, 2, 1, 0]) {streaming}
        update p.3[0, 1] max cast(f32, 1) {not shared, spread}
    block done.9:
        while True:
            if any(less(bool8x2, i32x2(0), i32x2([1, 2]))) {rare}:
                leave done.9
            else:
                poll
    for first.10, end.11, worker.12 in threads(n, cycles=1e+20):
        pass
    print('#é\t\\ "it\'s"\n', bitcast(i64, 2.5))
    print(bitcast(i64, 2.5)) {tree='gather'}
    r.17: i64, q.18: pointer = call walk(p.3, m) {site=1, reads=[view(p.3, f32[m])], writes=[view(p.3 + 1, f32[1])], effects=[fault, diverge]}
    s.1 = f64(r.17)
    launch function0[m](p.3)
    return view(p.3, f32[m], strides=[3]), s.1

function walk(p.3: pointer, n.2: i64) -> i64, pointer {extents=[n.2], aliased=[['p.3', 'p.3']]}:
    call $'do nothing'()
    return n.2, p.3

function $'do nothing'():
    return

device function0(p.3: pointer) as all_of_it {residents=2}:
    group.13, thread.14 = workgroups(64)
    tile.15 = shared(f32[64]) {lanes=4}
    a: i64 = i64(group.13)
    barrier
    old.16: u32 = exchange(p.3[thread.14], u32(0), u32(1))
    old.90: u32 = atomic(p.3[thread.14] add u32(1))
    old.91: u32 = atomic(p.3[thread.14] exchange u32(1), old.90) {not shared}

settings {name='all of it', not checked, lanes=4}
specialisation {types=[['x', type(f32[:, :])]], constants=[['k', 0.5]], layouts=[['x', layout(rows)]], serial}
site 0: memory 'no {0} bytes'
site 1: index '{0} is outside' {subject='x', unsigned, calls=[Caller('walk') {times=2}]}
remark warning 'careful' {hint='do less'}
"""  # noqa: E501


def records(value):
    """Every field but the spans, by a route that shares nothing with the printer."""
    return serialise(value, omitted_spans=[])


def assert_round_trip(definition, stage=""):
    text = format_definition(definition)
    is_same = records(parse_definition(text)) == records(definition)
    assert is_same, f"{stage}\n{text}"


def watched(passes, definition):
    """The same passes, with a round trip of each new body that they take or give."""
    seen = [None]

    def check(body, info, stage):
        if body is seen[0]:
            return
        seen[0] = body
        if info == definition.info:
            assert_round_trip(replace(definition, body=body), stage)
        else:
            (function,) = (x for x in definition.functions if x.name == info.name)
            assert_round_trip(replace(definition, functions=(function._replace(body=body),)), stage)

    def watching(step):
        def run(body, context):
            check(body, context.info, f"before {step.name}")
            result = step.run(body, context)
            check(result, context.info, f"after {step.name}")
            return result

        return step._replace(run=run)

    return [watching(step) for step in passes]


def kernel_called(name):
    return kernelctl.load(name) if isinstance(name, str) else build(HEADER + generate(name).source)


@pytest.mark.parametrize("name", ["saxpy", "histogram", "spmv", "softmax", 1, 2, 3])
def test_it_parses_back_around_every_cpu_pass(name):
    definition = lowered(kernel_called(name))
    outcome = run_passes(definition, AVX2, None, watched(CPU_PASSES, definition))
    assert_round_trip(outcome.definition)


RECURSIVE = """
def find(parents, i):
    if parents[i] != i:
        parents[i] = find(parents, parents[i])
    return parents[i]

def root_of_last(parents: i64[n]):
    return find(parents, n - 1)
"""


def test_functions_parse_back_around_every_pass():
    definition = lowered(build(RECURSIVE))
    outcome = run_passes(definition, AVX2, None, watched(CPU_PASSES, definition))
    assert outcome.definition.functions
    assert_round_trip(outcome.definition)


@pytest.mark.parametrize("name", ["dot", "histogram", 4])
def test_it_parses_back_around_every_gpu_pass(name, monkeypatch):
    definition, passes = lowered(kernel_called(name)), gpu_pipeline.gpu_passes
    monkeypatch.setattr(gpu_pipeline, "gpu_passes", lambda x: watched(passes(x), definition))
    program = gpu_pipeline.map_kernel(definition, Capabilities()).program("entry")
    assert records(parse_program(format_program(program, definition))[0]) == records(program)


@pytest.mark.parametrize("seed", range(10, 30))
def test_what_the_front_end_gives_parses_back(seed):
    assert_round_trip(lowered(kernel_called(seed)))


def test_dimensions_keep_their_order():
    assert_round_trip(lowered(build("def f(x: f32[:, n + 2 * m - 1], y: f32[k, n]):\n    pass")))


WEIGHTS = np.ones((300, 300))[:, ::2]


def test_an_interface_that_a_call_decides_parses_back():
    @kernelctl.kernel(fast_math=True)
    def mixed(var, check, nan, big, pair, k: kernelctl.Const[float] = 0.1):
        var[0, 0] = check[0] + nan + k + pair[0][1] + WEIGHTS[0, 1]
        return var.T, big > 0

    arguments = np.ones((3, 4), "f4").T, b"text", True, 1 << 63, (np.ones(2), (1, None))
    assert_round_trip(
        lower(mixed.source, bind(mixed, arguments, {}).specialisation, mixed.settings)
    )


def test_every_statement_is_printed_as_it_was_read():
    program, definition = parse_program(EVERYTHING)
    assert format_program(program, definition) == EVERYTHING
    kinds = {type(x) for x in walk([*program.host, *program.functions[0].body])}
    assert kinds == set(get_args(nodes.Statement))


@pytest.mark.parametrize("type", SCALAR_TYPES, ids=str)
def test_constants_keep_their_bits(type):
    if type.is_float:
        noise = np.random.default_rng(0).bytes(200 * type.size)
        values = [unpacked(noise[k : k + type.size], type) for k in range(0, len(noise), type.size)]
        (payload,) = struct.unpack(">d", bytes.fromhex("7ffc000000000000"))
        values += [0.0, -0.0, math.inf, -math.inf, math.nan, -math.nan, payload]
    else:
        values = [False, True] if type.is_bool else list(limits(type))
    vector = nodes.Constant(type._replace(lanes=len(values)), tuple(values))
    splat = nodes.Constant(type._replace(lanes=4), values[-1])
    constants = [vector, splat, *(nodes.Constant(type, x) for x in values)]
    casts = [nodes.Operation("cast", F32, (x,)) for x in constants]
    empty = parse_definition("kernel f():\n pass")
    assert_round_trip(replace(empty, body=(nodes.Print((*constants, *casts), empty.span),)))


def test_text_by_hand_may_leave_things_out():
    definition = parsed("""
        kernel f(x: f32[:], k: i64):  # a comment
            for i in range(0, k-1):
                j = index(1 + i * 2 - k, x.shape0) {site=2}

                v = x[j]
            for i in range(0, 2):
                var s = i < 1 | 2
    """)
    assert format_definition(definition).splitlines()[:6] == [
        "kernel f(x: f32[x.shape0], k: i64):",
        "    for i.1 in range(0, k - 1):",
        "        j.2: i64 = index((1 + (i.1 * 2)) - k, x.shape0) {site=2}",
        "        v.3: f32 = x[j.2]",
        "    for i.4 in range(0, 2):",
        "        var s.5: bool = i.4 < (1 | 2)",
    ]
    assert len(definition.sites) == 3
    assert [defining(definition, name).span.line for name in "jvs"] == [4, 6, 8]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("a = count + 1", "count is not defined"),
        ("a = n +", "expected an expression, not the end"),
        ("a = n n", "expected the end of the line, not 'n'"),
        ("a: f33 = 1", "expected a type, not 'f33'"),
        ("a = u8(256)", "256 is not a value of u8"),
        ("a = i32(0.5)", "0.5 is not a value of i32"),
        ("a = x[0] + 1", "expected the end of the line, not '+'"),
        ("x[0] = x[1]", "a load is a statement of its own"),
        ("a = min(n)", "min takes 2 operands"),
        ("a = __import__('os')", "unknown operator '__import__'"),
        ("a = table(u8, 'zz')", "bad text in quotes"),
        ("a = index(0, n) {site='one'}", "'one' is not the number of a site"),
        ("x[0] = f32(1) {streamed}", "Store has no note 'streamed'"),
        ("for i in range(0, n) {lanes}:", "lanes takes a value like 1, not True"),
        ("for i in range(0, n):", "expected an indented body"),
        ("leave done", "done is not defined"),
        ("goto done", "no statement starts with 'goto'"),
        ("  poll", "the indentation matches no outer line"),
        pytest.param("a = " + "(" * 9000, "nested too deeply", id="deep"),
    ],
)
def test_an_error_names_the_line_and_the_cause(line, cause):
    with pytest.raises(CompileError) as raised:
        parse_definition(f"kernel f(x: f32[n]):\n    poll\n    {line}\n", "case.ir")
    assert (raised.value.file, raised.value.line) == ("case.ir", 3)
    assert cause in raised.value.message and line.strip() in str(raised.value)


def test_damaged_text_is_read_or_refused_but_never_crashes():
    random, words, refused = np.random.default_rng(0), EVERYTHING.split(" "), 0
    for _ in range(200):
        damaged = list(words)
        damaged[random.integers(len(words))] = words[random.integers(len(words))]
        try:
            parse_program(" ".join(damaged))
        except CompileError as error:
            refused += error.line is not None
    assert refused > 100
