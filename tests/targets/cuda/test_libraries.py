"""Arrays of PyTorch, CuPy and JAX. These need a real GPU, and each its library."""

import os

import numpy as np
import pytest

from kernelctl import ArgumentError, dims, f32, kernel, prange
from tests.support.cuda import require_gpu

(n,) = dims("n")
COUNT = 1 << 22
DELAY_CYCLES = 100_000_000


@kernel
def add_one(x: f32[n], out: f32[n]):
    for i in prange(n):
        out[i] = x[i] + 1


@kernel
def doubled(x):
    out = np.empty_like(x)
    for i in prange(len(x)):
        out[i] = 2 * x[i]
    return out, out[::-2], x


@kernel
def total(x: f32[n]):
    result = 0.0
    for i in prange(n):
        result += x[i]
    return result


def library(name):
    require_gpu()
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    return pytest.importorskip(name)


@pytest.fixture
def torch():
    return library("torch")


def test_pytorch_work_before_and_after_is_in_order_on_a_side_stream(torch):
    x, out = torch.zeros(2, COUNT, device="cuda")
    add_one(x, out)
    torch.cuda.synchronize()
    for value in (1, 2, 3):
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(DELAY_CYCLES)
            x.fill_(value)
            add_one(x, out)
            assert out.sum().item() == (value + 1) * COUNT


def test_pytorch_does_not_wait_for_a_kernel_that_cannot_fault(torch):
    x, out = torch.zeros(2, COUNT, device="cuda")
    add_one(x, out)
    torch.cuda._sleep(10 * DELAY_CYCLES)
    add_one(x, out)
    assert not torch.cuda.current_stream().query()


def test_pytorch_views_results_and_mistakes(torch):
    x = torch.arange(24, device="cuda", dtype=torch.float32).reshape(4, 6)
    add_one(x[:, 1], x[:, 2])
    assert x[:, 2].tolist() == [2, 8, 14, 20]
    whole = torch.arange(5, device="cuda")
    twice, backward, same = doubled(whole)
    assert same is whole
    assert twice.is_cuda and twice.tolist() == [0, 2, 4, 6, 8] and backward.tolist() == [8, 4, 0]
    assert doubled(whole[:0])[0].shape == (0,)
    with pytest.raises(ArgumentError, match=r"pass \.detach"):
        total(torch.ones(3, device="cuda", requires_grad=True))
    with pytest.raises(ArgumentError, match="float8"):
        total(torch.ones(3, device="cuda").to(torch.float8_e5m2))


def test_pytorch_bfloat16(torch):
    @kernel
    def scaled(x):
        return x * 1.5 + 1, x[1:], x[2:].view(np.int32)

    x = torch.linspace(-3, 3, 1000, device="cuda").bfloat16()
    result, tail, pairs = scaled(x)
    assert result.dtype == torch.bfloat16 and torch.equal(result, x * 1.5 + 1)
    assert tail.data_ptr() == x[1:].data_ptr() and torch.equal(tail, x[1:])
    assert torch.equal(pairs, x[2:].view(torch.int32))


def test_pytorch_beyond_32_bit_offsets(torch):
    @kernel
    def mark(x):
        for i in prange(len(x)):
            x[i] = i >> 28

    count = (1 << 32) + 5
    if torch.cuda.mem_get_info()[0] < 2 * count:
        pytest.skip("the GPU has too little memory")
    x = torch.full((count,), -1, device="cuda", dtype=torch.int8)
    mark(x)
    assert x[:: 1 << 28].tolist() == list(range(17))
    assert (x.min().item(), x[-1].item()) == (0, 16)


def test_cupy_and_pytorch_arrays_on_different_streams(torch):
    cupy = library("cupy")
    x, out = torch.zeros(COUNT, device="cuda"), cupy.zeros(COUNT, np.float32)
    add_one(x, out)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()), cupy.cuda.Stream(non_blocking=True):
        torch.cuda._sleep(DELAY_CYCLES)
        x.fill_(2)
        add_one(x, out)
        assert (out.get() == 3).all()
        torch.cuda._sleep(DELAY_CYCLES)
        x.fill_(9)
        add_one(out, x)
        assert x.max().item() == 4


def test_cupy_views_and_results():
    cupy = library("cupy")
    with cupy.cuda.Stream(non_blocking=True):
        x, out = cupy.asarray(np.arange(6, dtype=np.float32)), cupy.zeros(6, np.float32)
        add_one(x[::-1], out)
        twice, backward, _ = doubled(out)
        assert isinstance(twice, cupy.ndarray)
        assert twice.tolist() == [12, 10, 8, 6, 4, 2] and backward.tolist() == [2, 6, 10]


def test_jax_arrays_are_read_and_returned_but_never_written():
    jax = library("jax")

    @kernel
    def halved(x: f32[n]):
        out = np.empty(n, f32)
        for i in prange(n):
            out[i] = x[i] / 2
        return out

    x = jax.numpy.ones(COUNT) * 2
    assert total(x) == 2 * COUNT
    result = halved(x)
    assert isinstance(result, jax.Array) and (np.asarray(result) == 1).all()
    with pytest.raises(ArgumentError, match="'out' must be a writable array"):
        add_one(x, result)


@pytest.mark.parametrize("name", ["torch", "cupy"])
def test_a_returned_view_of_an_argument_is_a_view(name):
    @kernel
    def every_other(x: f32[n], backward: bool):
        return x[::-2] if backward else x[1::2]

    module = library(name)
    whole = module.zeros(7, dtype=module.float32, **({"device": "cuda"} if name == "torch" else {}))
    every_other(whole[1:], False)[:] = 1
    assert whole.tolist() == [0, 0, 1, 0, 1, 0, 1]
    if name == "torch":
        with pytest.raises(ArgumentError, match="reversed view"):
            every_other(whole, True)
