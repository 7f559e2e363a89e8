"""Shared memory, barriers, shuffles, atomics and wide accesses, as the mapping asks for them."""

import numpy as np
import pytest

from kernelctl.errors import NOWHERE
from kernelctl.ir.build import apply, cast, constant, integer
from kernelctl.ir.gpu import LocalArray
from kernelctl.ir.nodes import Barrier, Exchange, For, Let, Operation, Update, Variable
from kernelctl.ir.types import BY_NAME, F32, I64, POINTER, U32
from kernelctl.targets import get_target
from tests.support.language import assert_same, sample
from tests.support.vulkan import require_driver
from tests.support.vulkan_functions import GROUP, THREAD, elements, load, run, store

QUAD = F32.with_lanes(4)


def local(name, space, type, count, lanes=1):
    return LocalArray(Variable(name, POINTER), space, type, count, lanes)


def test_vectors_and_scalars_share_local_arrays():
    first = apply("multiply", THREAD, 4)
    wide, again, one = Variable("wide", QUAD), Variable("again", QUAD), Variable("one", F32)
    lanes = [Operation("extract", F32, (again, integer(lane))) for lane in (3, 2, 1)]
    body = [
        load(wide, "x", first),
        store("tile", first, wide),
        store("own", 4, wide),
        Barrier(NOWHERE),
        load(one, "tile", apply("subtract", constant(THREAD.type, 255), THREAD)),
        load(again, "own", 4),
        store("out", first, Operation("pack4", QUAD, (*lanes, one))),
    ]
    x, out = np.arange(256, dtype=np.float32), np.zeros(256, np.float32)
    arrays = [local("tile", "shared", F32, 256, 4), local("own", "private", F32, 8, 4)]
    run(body, workgroup=64, local=arrays, x=x, out=out)
    assert_same(out.reshape(64, 4), np.column_stack([x[3::4], x[2::4], x[1::4], x[:-65:-1]]))


def test_threads_write_neighbouring_lanes_of_a_shared_vector():
    value, wide, first = Variable("value", F32), Variable("wide", QUAD), apply("and", THREAD, 60)
    body = [load(value, "x", THREAD), store("tile", THREAD, value), Barrier(NOWHERE)]
    body += [load(wide, "tile", first), store("out", apply("multiply", THREAD, 4), wide)]
    x, out = np.arange(1, 65, dtype=np.float32), np.zeros(256, np.float32)
    run(body, workgroup=64, local=[local("tile", "shared", F32, 64, 4)], x=x, out=out)
    assert_same(out.reshape(64, 4), x.reshape(16, 4).repeat(4, axis=0))


def test_threads_are_numbered_along_their_subgroups():
    require_driver()
    mask = get_target("vulkan").capabilities.subgroup - 1
    if not mask:
        pytest.skip("the device has no subgroup of a fixed size")
    other = Variable("other", U32)
    shuffle = Let(other, Operation("shuffle_xor", U32, (cast(U32, THREAD),), (mask,)), NOWHERE)
    out = np.zeros(128, np.uint32)
    run([shuffle, store("out", THREAD, other)], workgroup=128, out=out)
    assert out.tolist() == [thread ^ mask for thread in range(128)]


@pytest.mark.parametrize("name", ["i32", "u32", "i64", "u64", "f32", "f64"])
def test_every_atomic_that_the_device_offers(name):
    require_driver()
    type, value = BY_NAME[name], Variable("value", BY_NAME[name])
    offered = sorted(key for key, x in get_target("vulkan").capabilities.atomics if x == type)
    if not offered:
        pytest.skip(f"the device has no atomics on {name}")
    body = [load(value, "x", apply("add", apply("multiply", GROUP, 32), THREAD))]
    for number, key in enumerate(offered):
        body.append(Update(elements("out", type), (integer(number),), key, value, NOWHERE))
    x = sample("i64", 256).astype(type.numpy_name)
    out = np.full(len(offered), 5, x.dtype)
    run(body, groups=8, workgroup=32, x=x, out=out)
    ufuncs = {"add": np.add, "min": np.minimum, "max": np.maximum}
    for key, actual in zip(offered, out, strict=True):
        ufunc = ufuncs.get(key) or getattr(np, f"bitwise_{key}")
        assert actual == ufunc.reduce(x, initial=5, dtype=x.dtype), key


def test_a_load_after_a_loops_last_iteration_is_not_made():
    counter, iterations, value = (
        Variable("counter", I64),
        Variable("iterations", I64),
        Variable("value", I64),
    )
    wild = load(value, "x", apply("multiply", counter, 1 << 40))
    loop = For(counter, integer(0), iterations, (wild, store("x", 1, value)), False, NOWHERE)
    x = np.array([1, 0])
    run([load(iterations, "x", 0), loop], x=x)
    assert x.tolist() == [1, 1]


def test_one_thread_wins_an_exchange():
    seen, mine = Variable("seen", U32), apply("add", cast(U32, THREAD), 1)
    claim = Exchange(seen, elements("word", U32), (integer(0),), constant(U32, 0), mine, NOWHERE)
    word, out = np.zeros(1, np.uint32), np.zeros(64, np.uint32)
    run([claim, store("out", THREAD, seen)], workgroup=64, word=word, out=out)
    assert out.tolist() == [0 if thread + 1 == word[0] else word[0] for thread in range(64)]
